"""Common protocol errors: each is either interpreted as intended or rejected with a remedy."""

import unicodedata

import pytest
from openpyxl import Workbook

from wuglab import api

FOIL = "{shape: {from: things, except: $s}}"
TABLE_PROTOCOL = """\
name: listed
subjects: {kind: oracle, per_condition: 1}
sets: {rows: {table: list.csv}}
trials:
  naming:
    each: {t: rows}
    say: "{t.word}"
    options: {left: {shape: $t.shape, hue: $t.turn}, right: {shape: rows.shape}}
    correct: $t.answer
phases: [{name: training, task: point, trials: naming, order: fixed}]
"""
TABLE_HEADER = "Word,Shape,Turn,Answer\ndax,cow,0,left\n\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"{s}"', "{s}", ':8: trials.naming.say: expected a valid string; found a mapping. Put it in quotes: "{s}".'),
        ('"{s}"', "{s} please", "Put the instruction in quotes"),
        ('"{s}"', "the $s", ":8: trials.naming.say: inside longer text, write {s} for $s."),
        ('"{s}"', "$s please", "inside longer text, write {s} for $s."),
        ('"{s}"', "a $sise {s}", ':8: trials.naming.say: no variable named "sise"'),
        ('"{s}"', '"the {s"', ":8: trials.naming.say: a brace is unmatched"),
        ("{shape: $s}", "{shape: ${s}}", "Put text that contains ${...} in quotes."),
        ("{shape: $s}", "{shape: s}", ':10: trials.naming.options.target.shape: "s" is not a shape. For the binding'),
        ("{shape: $s}", "{colour: #ff0000}", "A bare # starts a comment"),
        ("except: $s", "except: target", "Write same_as: target or different_from: target."),
        ("[cow, mug, hat]", "[cow, mgu]", ':10: trials.naming.options.target.shape: no shape or set named "mgu"'),
        ("[cow, mug, hat]", "[shapes, mug]", '"shapes" is a set, but is used here as an item'),
        ("[cow, mug, hat]", "{from: shapes, except: [bal]}", ':4: sets.things.except: no item has the value "bal"'),
        ("[cow, mug, hat]", "{from: shapes, where: {category: [animal, tools]}}", 'Did you mean "tool"?'),
        (FOIL, "{shape: {where: {category: {not: animls}}}}", 'Did you mean "animal"?'),
        ("sets:", "factors: {s: [cow, mug]}\nsets:", ':8: trials.naming.each.s: "s" is also a factor or variable'),
        ("sets:", "factors: {group: []}\nsets:", ":3: factors.group: it is empty"),
        ("count: 60", "count: 1,000", "a comma ends a value"),
        ("count: 60", "count:60", 'Write "count: 60".'),
        ("count: 60", "until: {accuracy: 0.9, at_most: 600}", "with any of: trials, steps, epochs."),
        ("kind: oracle", "kind: a3c, channels: [16]", ":2: subjects.channels: the list has too few values (1)"),
        ("per_condition", "per_conditon", 'Did you mean "per_condition"?'),
        ("[cow, mug, hat]", "{from: shapes, sheet: a}", ":4: sets.things: sheet requires table"),
        ("sets:", "question: Which: this or that?\nsets:", "Put text that contains a colon in quotes."),
        ("name: naming", "```yaml\nname: naming", "Delete the lines of ```"),
        ("name: naming", "name:\xa0naming", "Replace the no-break spaces"),
    ],
)
def test_invalid_protocol_is_rejected_with_a_remedy(study_runner, old, new, message):
    assert old in study_runner.naming_protocol
    assert message in study_runner.get_check_error(study_runner.naming_protocol.replace(old, new, 1))


@pytest.mark.parametrize(
    ("replacements", "expected_line_numbers"),
    [
        (
            {'"{s}"': '"{x}"', "{shape: $s}": "{colour: rde}", "from: things": "from: thing", ": target": ": traget"},
            [8, 10, 11, 12],
        ),
        ({"per_condition": "per_conditon", "[naming]": "[naming, nameing]", "{shape: $s}": "{size: 9}"}, [2, 10, 14]),
        ({"name: naming": "name: naming\nsede: 3", ": target": ": traget"}, [2, 13]),
        ({"60}": "60}\n  - {name: test, task: piont}", ": target": ": traget"}, [12, 15]),
    ],
)
def test_schema_and_semantic_errors_are_reported_together_in_line_order(
    study_runner, replacements, expected_line_numbers
):
    text = study_runner.naming_protocol
    for old, new in replacements.items():
        text = text.replace(old, new, 1)
    assert [
        int(line.split(":")[1]) for line in study_runner.get_check_error(text).splitlines()
    ] == expected_line_numbers
    for command in api.run, api.preview:
        with pytest.raises(api.InputError) as error_info:
            command(study_runner.write_file(text), study_runner.directory / "out")
        assert len(str(error_info.value).splitlines()) == len(expected_line_numbers)


@pytest.mark.parametrize(
    ("old", "new"),
    [("stimuli", "stimli"), ("#808000", "#80"), ("point", "piont"), ("say", "sya"), ("[cow, mug, hat]", "{form: a}")],
)
def test_cascading_errors_are_not_reported(study_runner, old, new):
    text = study_runner.naming_protocol.replace("{shape: $s}", "{shape: $s, colour: olive}")
    text += 'stimuli: {colours: {olive: "#808000"}}\nanalysis: {a: {accuracy: {phase: training}}}\n'
    study_runner.check_study(text)
    assert len(study_runner.get_check_error(text.replace(old, new, 1)).splitlines()) == 1


def test_filter_may_name_a_value_absent_from_the_set(study_runner):
    shape_names = ["cow", "mug", "hat", "balloon"]
    assert (
        study_runner.check_study(sets__things={"items": shape_names, "except": ["ball", "hat"]}).phases[0]["items"] == 3
    )
    rows = [{"name": name, "list": "list-1"} for name in shape_names]
    assert (
        study_runner.check_study(sets__things={"items": rows, "where": {"list": {"not": "list-2"}}}).phases[0]["items"]
        == 4
    )


@pytest.mark.parametrize(("say", "shape"), [("$s", "$s"), ("${s}", "${s}"), ("{s}", "${s}")])
def test_foil_never_matches_the_instruction_for_any_binding_syntax(study_runner, say, shape):
    options = {"target": {"shape": shape}, "foil": {"shape": "things"}}
    run = study_runner.run_study(trials__naming__say=say, trials__naming__options=options)
    query = "SELECT option, avg(shape = instruction) FROM trials JOIN options USING (subject, trial) GROUP BY 1"
    assert study_runner.query_rows(run, query) == [("foil", 0), ("target", 1)]


def test_a_count_may_have_an_exponent(study_runner):
    assert study_runner.check_study(phases__training__count="1.5e3").phases[0]["at_most"] == 1500


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("wug,Mug,0,left", 'Did you mean "mug"? It comes from list.csv:4, column shape.'),
        ("wug,mug,n/a,left", "It comes from list.csv:4, column turn."),
        ("wug,mug,0,lfet", 'Did you mean "left"? It comes from list.csv:4, column answer.'),
        ("Total,,30,", "It comes from list.csv:4, column shape, which is empty."),
    ],
)
def test_invalid_cell_error_names_table_line_and_column(study_runner, row, message):
    study_runner.write_file(TABLE_HEADER + row, "list.csv")
    assert message in study_runner.get_check_error(TABLE_PROTOCOL)


def test_sheet_is_required_when_several_sheets_contain_tables(study_runner):
    workbook = Workbook()
    workbook.active.title = "Read me"
    workbook.active.append(["Two lists of shapes"])
    for title, shapes in ("List A", ["cow", "mug"]), ("List B", ["hat", "fork", "key"]):
        sheet = workbook.create_sheet(title)
        for cell in "shape", *shapes:
            sheet.append([cell])
        workbook.save(study_runner.directory / f"to {title}.xlsx")
    assert study_runner.check_study(sets__things={"table": "to List A.xlsx"}).phases[0]["items"] == 2
    table_spec = {"table": "to List B.xlsx"}
    assert "sheets: List A, List B. Name one beside table" in study_runner.get_check_error(sets__things=table_spec)
    assert study_runner.check_study(sets__things=table_spec | {"sheet": "list b"}).phases[0]["items"] == 3
    assert 'Did you mean "List B"?' in study_runner.get_check_error(sets__things=table_spec | {"sheet": "Lst B"})
    study_runner.write_file(TABLE_HEADER, "list.csv")
    assert "only an .xlsx file has sheets" in study_runner.get_check_error(
        sets__things={"table": "list.csv", "sheet": "a"}
    )


def test_totals_row_is_rejected_but_the_label_total_is_accepted(study_runner):
    rows = f"{TABLE_HEADER}wug,mug,12.5,left\nriff,hat,7.5,left\n"
    study_runner.write_file(rows + "Total,cow,20,left", "list.csv")
    assert "list.csv:6: this is a row of totals" in study_runner.get_check_error(TABLE_PROTOCOL)
    study_runner.write_file(rows + "total,cow,30,left", "list.csv")
    assert study_runner.check_study(TABLE_PROTOCOL).phases[0]["items"] == 4


def test_a_filter_finds_cells_with_a_decimal_comma_or_a_no_break_space(study_runner):
    study_runner.write_file(
        "word;shape;turn;answer\na\xa0b;cow;7,5;left\na b;mug;７．５;left\nc;hat;7,5;left\n", "list.csv"
    )
    for where in {"turn": 7.5}, {"word": "a b"}:
        assert study_runner.check_study(TABLE_PROTOCOL, sets__rows__where=where).phases[0]["items"] == 2


def test_check_notes_an_instruction_that_an_empty_cell_leaves_empty(study_runner):
    study_runner.write_file(TABLE_HEADER + ",mug,0,left", "list.csv")
    assert "the instruction is empty for 1 of 2 items" in " ".join(study_runner.check_study(TABLE_PROTOCOL).notes)


def test_accents_and_minus_signs_are_normalised(study_runner):
    decomposed = unicodedata.normalize("NFD", "café")
    study_runner.write_file(f"{TABLE_HEADER}café,mug,−30,left\n{decomposed},hat,-30,left\n", "list.csv")
    run = study_runner.run_study(TABLE_PROTOCOL.replace("{t.word}", f"{{t.word}} {decomposed}"))
    query = "SELECT DISTINCT instruction, hue FROM trials JOIN objects USING (subject, trial) WHERE hue < 0"
    assert study_runner.query_rows(run, query) == [("café café", -30)]


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"phases__training__until": {"accuracy": 0.9, "at_most": {"trials": 600}}}, "it can never be met"),
        ({"sets__things": {"from": "shapes", "split": {"a": 3}}}, "in every part equally often; 40 can"),
        ({"trials__naming__options__target": {"shape": "things"}}, "target is drawn without regard to it"),
    ],
)
def test_check_warns_about_suspicious_settings(study_runner, changes, note):
    assert note in " ".join(study_runner.check_study(phases__training__count=None, **changes).notes)


@pytest.mark.parametrize(
    "changes",
    [
        {"options": {"target": {"shape": {"different_from": "foil"}}, "foil": {"shape": "$s"}}},
        {"options": {"target": {"shape": "things"}, "foil": {"shape": "things"}}, "means": {"shape": "$s"}},
        {"options": {"target": {"shape": "ball"}, "foil": {"shape": "$s"}}, "say": "ball"},
    ],
)
def test_check_accepts_a_target_that_follows_its_instruction_indirectly(study_runner, changes):
    assert study_runner.check_study(**{f"trials__naming__{key}": value for key, value in changes.items()}).notes == []


def test_shuffled_set_has_no_counterbalancing_warning(study_runner):
    shuffled = {"from": "shapes", "shuffle": True, "split": {"a": 3}}
    assert study_runner.check_study(phases__training__count=None, sets__things=shuffled).notes == []


@pytest.mark.parametrize(
    "target", ["{<<: {shape: things}, $part: $s}", "{$part: $s, shape: things}", "{shape: things, $part: $s}"]
)
def test_variable_key_overrides_a_literal_key(study_runner, target):
    run = study_runner.run_study(
        study_runner.naming_protocol.replace("{shape: $s}", target) + "variables: {part: shape}\n"
    )
    query = "SELECT DISTINCT instruction = shape FROM trials JOIN options o USING (subject, trial) WHERE o.correct"
    assert study_runner.query_rows(run, query) == [(1,)]


def test_two_variables_cannot_name_one_key(study_runner):
    text = (
        study_runner.naming_protocol.replace("{shape: $s}", "{$part: $s, $other: things}")
        + "variables: {part: shape, other: shape}\n"
    )
    assert study_runner.get_check_error(text).startswith(
        "study.yaml:10: trials.naming.options.target.$other: another variable"
    )


def test_errors_sort_by_line_number_whatever_the_file_name_contains(study_runner):
    text = study_runner.naming_protocol.replace('"{s}"', '"{x}"').replace("60}", "60}\nsede: 3")
    path = study_runner.write_file(text, "draft:1: naming.yaml")
    with pytest.raises(api.InputError) as error_info:
        api.check(path)
    lines = str(error_info.value).splitlines()
    assert [line.removeprefix(str(path)).split(":")[1] for line in lines] == ["8", "15"]
