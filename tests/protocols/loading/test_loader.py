import json

import jsonschema
import pytest
from PIL import Image
from ruamel.yaml import YAML

from wuglab import api
from wuglab.engine.design.subject_assignment import assign_subjects
from wuglab.protocols import list_bundled_studies, load_study


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "{from: things,",
            "{from: thigns,",
            'study.yaml:11: trials.naming.options.foil.shape: no shape or set named "thigns". Did you mean "things"?',
        ),
        ("count: 60", "cuont: 60", 'study.yaml:14: phases.training.cuont: unknown key "cuont". Did you mean "count"?'),
        (
            "task: point",
            "task: piont",
            'study.yaml:14: phases.training.task: no task named "piont" is installed. Did you mean "point"?',
        ),
        ("count: 60", "count: many", "study.yaml:14: phases.training.count: expected a valid integer"),
        ("correct: target", "correct: goal", 'study.yaml:12: trials.naming.correct: no option named "goal"'),
        (
            "correct: target",
            "correct: target\n    say: again",
            'study.yaml:13: "say" is repeated; it is also on line 8',
        ),
        ("kind: oracle", "kind: orakle", 'study.yaml:2: subjects.kind: no kind named "orakle". Did you mean "oracle"?'),
        ("kind: oracle", "kind: a3c, learnig_rate: 1", 'Did you mean "learning_rate"?'),
        (
            "kind: oracle",
            "kind: spatial-lm",
            "study.yaml:14: phases.training.task: a subject of kind spatial-lm cannot point",
        ),
        ("[naming]", "[namign]", 'study.yaml:14: phases.training.trials: no trial type named "namign"'),
        ('"{s}"', '"{t}"', 'study.yaml:8: trials.naming.say: no binding or variable named "t"'),
        ("count: 60", "count: $n", 'study.yaml:14: phases.training.count: no variable named "n"'),
        ("  things:", "\tthings:", "Indent with spaces, not tabs."),
        ("[cow, mug, hat]", "[cow]", 'study.yaml:6: trials.naming: no trial can be drawn for "cow"'),
        ("count: 60", "count: 60, never_shows: [mug]", "never_shows forbids"),
        (
            "count: 60",
            "count: 60, in_a_row: {at_most: 2}",
            "study.yaml:14: phases.training.in_a_row: one trial_type is too frequent",
        ),
        (
            "[cow, mug, hat]",
            "{from: shapes, split: {a: 30, b: 30}}",
            "study.yaml:4: sets.things.split: the parts need 60 items",
        ),
        ("[cow, mug, hat]", "{from: things}", "study.yaml:4: sets.things: it depends on itself"),
        ("[cow, mug, hat]", "{table: absent.csv}", "absent.csv"),
        ("name: naming", "name: !!python/object/apply:os.getcwd []", "study.yaml:1: YAML tags"),
    ],
)
def test_error_names_file_line_and_remedy(study_runner, old, new, message):
    assert old in study_runner.naming_protocol
    assert message in study_runner.get_check_error(study_runner.naming_protocol.replace(old, new, 1))


def test_all_errors_are_reported_together(study_runner):
    text = (
        study_runner.naming_protocol.replace("say:", "sya:")
        .replace("name: naming", "name: naming\nsede: 3")
        .replace("per_condition: 1", "per_condition: 0")
    )
    assert {line.split(":")[1] for line in study_runner.get_check_error(text).splitlines()} == {"2", "3", "9"}


def test_labels_are_not_coerced(study_runner):
    labels = ["no", "NA", "007", "8:12", "1e3", "1.50", "是", "=1+1", "<b>"]
    run = study_runner.run_study(
        study_runner.naming_protocol.replace(
            "each: {s: things}", f"each: {{s: things, w: [{', '.join(labels)}]}}"
        ).replace('"{s}"', '"{w}"')
    )
    assert {instruction for (instruction,) in study_runner.query_rows(run, "SELECT instruction FROM trials")} == set(
        labels
    )


def test_a_label_that_looks_like_a_sets_name_is_still_a_label(study_runner):
    text = study_runner.naming_protocol.replace(
        "things: [cow, mug, hat]", "balls: [ball]\n  things: {from: shapes, except: [ball]}"
    )
    assert study_runner.check_study(text).phases[0]["items"] == 39


def test_seed_zero_overrides_the_protocol_seed(study_runner):
    assert load_study(study_runner.write_file(study_runner.naming_protocol + "seed: 5\n"), seed=0).protocol.seed == 0
    assert (
        study_runner.dump_tables(study_runner.run_study(seed=0))["object_log"]
        != study_runner.dump_tables(study_runner.run_study(seed=1))["object_log"]
    )


@pytest.mark.parametrize(
    "transform_text",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "---\n" + text.replace("\n", " \n\n"),
    ],
)
def test_byte_order_mark_and_line_endings_have_no_effect(study_runner, transform_text):
    expected_conditions = load_study(study_runner.write_file()).conditions
    (study_runner.directory / "saved.yaml").write_bytes(transform_text(study_runner.naming_protocol).encode())
    assert load_study(study_runner.directory / "saved.yaml").conditions == expected_conditions


def test_input_over_a_limit_is_rejected(study_runner):
    exponential_aliases = "a0: &a0 [x, x]\n" + "".join(
        f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
    )
    assert "counting aliases" in study_runner.get_check_error(exponential_aliases)
    assert "nested more than" in study_runner.get_check_error("a: " + "[" * 500 + "]" * 500)
    assert "bytes at most" in study_runner.get_check_error("#" * 300_000)
    assert "phases between them" in study_runner.get_check_error(
        phases=[{"repeat": 1000, "phases": [{"repeat": 1000, "name": "x", "trials": "naming"}]}]
    )
    assert "items at most" in study_runner.get_check_error(sets__things={"product": {key: "shapes" for key in "abcde"}})


def test_a_size_is_applied_before_set_and_quick_is_the_default(study_runner):
    path = study_runner.write_file(
        study_runner.naming_protocol + "sizes: {quick: {phases.training.count: 6}, desk: {phases.training.count: 600}}"
    )
    counts = [
        api.check(path, **arguments).phases[0]["at_most"]
        for arguments in ({}, {"size": "desk"}, {"set": {"phases.training.count": 12}})
    ]
    assert counts == [6, 600, 12]


@pytest.mark.parametrize(
    ("name", "size"),
    [(study["name"], size) for study in api.list_studies() for size in study["sizes"] or [None]],
)
def test_every_bundled_study_passes_check_at_every_size(name, size, tmp_path, monkeypatch):
    if name == "cue-conflict":  # one frozen model, and pictures that the user supplies
        monkeypatch.setenv("WUGLAB_DATA", str(tmp_path))
        (tmp_path / "style-transfer-preprocessed-512/cat").mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / "style-transfer-preprocessed-512/cat/cat1-dog1.png")
        assert api.check(name, size=size).subject_count == 1
        return
    # The larger spatial sizes use published ratings, which need a download.
    needs_download = name.startswith("spatial-") and size != "quick"
    overrides = {"spatial.templates": "geometric"} if needs_download else {}
    assert api.check(name, size=size, set=overrides).subject_count > 1


@pytest.mark.parametrize("name", ["shape-bias", "negation", "curriculum", "word-classes", "attention"])
def test_the_paper_size_has_the_published_settings(name):
    study = load_study(name, size="paper")
    published = {
        "workers": 32,
        "unroll": 50,
        "channels": [32, 64, 64],
        "embedding": 128,
        "discount": 0.99,
        "gradient_scale": 0.5,
    }
    published |= {
        "gradient_clip": 100,
        "decay": 0.99,
        "epsilon": 0.1,
        "optimiser": "rmsprop",
        "anneal_steps": 640e6,
        "resolution": 84,
    }
    for assignment in assign_subjects(study):
        settings = assignment.settings
        assert published.items() <= settings.items()
        assert 0.5 <= settings["embed_init"] <= 1
        assert 5e-4 <= settings["entropy_cost"] <= 5e-3
        assert 1e-4 <= settings["learning_rate"] <= 2e-3
    for condition in study.conditions:
        assert (condition.subjects.per_condition, condition.world.action_repeat) == (16, 4)
        assert {stage.phase.task for stage in condition.timeline.list_stages(include_probes=True)} == {"navigate"}


def parse_as_json(yaml_text):
    return json.loads(json.dumps(YAML(typ="safe").load(yaml_text)))


def test_schema_accepts_every_bundled_study_and_rejects_a_misspelt_key(study_runner):
    validator = jsonschema.Draft202012Validator(json.loads(json.dumps(api.schema())))
    for path in list_bundled_studies().values():
        errors = validator.iter_errors(parse_as_json(path.read_text()))
        assert [(error.json_path, error.message[-80:]) for error in errors] == [], path
    for key, misspelt_key in ("count", "cuont"), ("say", "sya"):
        assert not validator.is_valid(parse_as_json(study_runner.naming_protocol.replace(key, misspelt_key)))
