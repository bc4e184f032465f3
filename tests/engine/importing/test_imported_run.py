import sqlite3
from contextlib import closing
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from wuglab import api, cli

PROTOCOL = """\
name: imported
subjects: {kind: random, per_condition: 1}
sets:
  things: [cow, mug, hat, pig]
trials:
  naming:
    each: {s: things}
    say: "{s}"
    options:
      target: {shape: $s}
      foil: {shape: {from: things, except: $s}}
    correct: target
phases:
  - {name: test, task: point, learning: false, trials: [naming]}
analysis:
  times: {rank_correlation: {of: milliseconds}}
predictions:
  - {claim: People find the same items slow, measure: times, greater_than: 0}
"""
SECONDS = {"p7": [0.5, 0.6, 0.9, 0.7], "p2": [0.4, 0.8, 1.25, 0.5], "p9": [0.7, 0.6, 0.8, 0.5]}
TABLE = "Participant,image,key,rt,part\np7,,space,,welcome\n" + "".join(
    f"{participant},img/{thing}.png,{'f' if time < 0.8 else 'j'},{time},trial\n"
    for participant, times in SECONDS.items()
    for thing, time in zip(["cow", "mug", "hat", "pig"], times)
)
OPTIONS = {
    "match": {"image": "*/{s}.png"},
    "response_column": "key",
    "recode": {"f": "target", "j": "foil"},
    "where": {"part": "trial"},
    "seconds_column": "rt",
    "no_response": "None",
}


def import_table(study_runner, table=TABLE, protocol=PROTOCOL, **options):
    paths = [study_runner.write_file(protocol), study_runner.write_file(table, "people.csv")]
    return api.import_responses(*paths, study_runner.directory / "people", **(OPTIONS | options))


def test_import_logs_only_what_the_table_says(study_runner):
    result = import_table(study_runner, TABLE + "p9,img/cow.png,None,,trial\n")

    query = "SELECT instruction, choice, correct, timed_out, milliseconds FROM trials WHERE subject = 3 ORDER BY trial"
    assert study_runner.query_rows(result, query) == [
        ("cow", "target", 1, 0, 700),
        ("mug", "target", 1, 0, 600),
        ("hat", "foil", 0, 0, 800),
        ("pig", "target", 1, 0, 500),
        ("cow", None, 0, 1, None),
    ]
    query = """SELECT count(*), count(side), count(reward), count(moves), (SELECT count(*) FROM objects),
        (SELECT count(*) FROM frames) FROM trials"""
    assert study_runner.query_rows(result, query) == [(13, 0, 0, 0, 0, 0)]
    page = result.report.path.read_text(encoding="utf-8")
    assert "collected with other software" in page
    assert "pixels" not in page
    expected_rho = np.mean([stats.spearmanr(*pair).statistic for pair in combinations(SECONDS.values(), 2)])
    assert result.report.predictions["estimate"].item() == pytest.approx(expected_rho)
    with pytest.raises(api.InputError, match="imported responses"):
        api.run(study_runner.directory / "study.yaml", result.run_directory, subjects="human")
    with pytest.raises(api.InputError, match="no scenes to replay"):
        api.replay(result.run_directory, subject=1, trial=1, out=study_runner.directory / "trial.png")
    with pytest.raises(api.InputError, match="not an empty directory"):
        import_table(study_runner)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"table": TABLE.replace("p2,img/hat", "p2,img/hut")}, r'people.csv:9: no item has image "img/hut.png"'),
        ({"table": TABLE.replace("0.4,trial", "0.4,Trial")}, 'people.csv:7: part: "Trial" is nearly "trial"'),
        ({"table": TABLE.replace("p2,img/hat", "P2,img/hat")}, 'people.csv:9: participant "P2" is nearly "p2"'),
        ({"where": {}}, r"people.csv:2: no item has(.|\n)*1 row of 13"),
        ({"recode": {"f": "target"}}, r'people.csv:5: the response "j" is not an option'),
        ({"match": {"image": "{word}"}}, 'no item has a tag named "word"'),
        ({"protocol": PROTOCOL.replace("{s: things}", "{s: things, n: [1, 2]}")}, "2 items have"),
        ({"protocol": PROTOCOL.replace("[cow, mug, hat, pig]", "{from: shapes, shuffle: true}")}, "are not known"),
        ({"table": TABLE.replace("0.4", "-0.4")}, r'people.csv:7: rt: "-0.4" is not a response time'),
    ],
)
def test_import_names_what_does_not_match_and_writes_nothing(study_runner, changes, expected):
    with pytest.raises(api.InputError, match=expected):
        import_table(study_runner, **changes)

    assert not (study_runner.directory / "people").exists()


def test_command_assigns_unequal_groups_to_their_conditions(study_runner, monkeypatch):
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    protocol = study_runner.write_file(PROTOCOL + "factors: {age: [child, adult]}\n")
    text = "participant,word,response,age\na,cow,target,adult\nb,mug,foil,child\nc,hat,target,adult\n"
    run = study_runner.directory / "people"
    flags = ["--match", "word={s}", "--condition-column", "age", "--no-report", "--out", str(run)]

    assert cli.main(["import", str(protocol), str(study_runner.write_file(text, "people.csv")), *flags]) == 0

    rows = study_runner.query_rows(run, "SELECT condition, instruction, correct FROM trials ORDER BY subject")
    assert rows == [("child", "mug", 0), ("adult", "cow", 1), ("adult", "hat", 1)]


def test_identifiers_and_table_names_stay_out_of_the_log(study_runner):
    protocol_path = study_runner.write_file(PROTOCOL)
    table_path = study_runner.write_file(TABLE.replace("p7", "secret-id"), "secret-id.csv")
    run = study_runner.directory / "people"
    api.import_responses(protocol_path, table_path, run, report=False, **OPTIONS)

    paths = [path for path in run.rglob("*") if path.is_file() and b"secret-id" in path.read_bytes()]
    assert paths == [run / "participants.sqlite"]
    with closing(sqlite3.connect(paths[0])) as connection:
        rows = connection.execute("SELECT subject, identifier FROM participants ORDER BY subject").fetchall()
    assert rows == [(1, "secret-id"), (2, "p2"), (3, "p9")]
