import pytest
from PIL import Image

from wuglab import api
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.db.reader import open_database

RESPONSES = {
    "cat1-dog1": ["cat", "cat"],
    "cat2-car1": ["cat", "car"],
    "car1-cat1": ["cat", "na"],
    "dog10-cat2": ["dog", "oven"],
    "dog1-dog2": ["dog", "dog"],
}


def test_imported_keys_give_the_hand_counted_shape_bias(study_runner, monkeypatch):
    monkeypatch.delenv("WUGLAB_DATA", raising=False)
    with pytest.raises(api.InputError, match="WUGLAB_DATA is not set"):
        api.check("cue-conflict", size="paper")
    monkeypatch.setenv("WUGLAB_DATA", str(study_runner.directory))
    lines = ["participant,image,response"]
    for name, responses in RESPONSES.items():
        path = study_runner.directory / "style-transfer-preprocessed-512" / name[:3] / f"{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(path)
        lines += [f"{participant},07_{name}.png,{response}" for participant, response in enumerate(responses)]
    table = study_runner.write_file("\n".join(lines), "people.csv")
    run = study_runner.directory / "people"
    options = {"match": {"image": "*_{stimulus}.png"}, "no_response": "na", "size": "paper", "report": False}

    api.import_responses("cue-conflict", table, run, **options)

    with open_database(run) as connection:
        log = StudyLog(connection)
        values, sql = StudyAnalysis(log, log.protocol).evaluator.get_subject_values("shape-bias", {})
    assert values.table["value"].tolist() == api.sql(run, sql)["value"].tolist() == [3 / 4, 1 / 2]
    query = "SELECT choice, expected, correct FROM responses WHERE subject = 2 AND trial IN (2, 3)"
    assert study_runner.query_rows(run, query) == [("car", "cat", 0), (None, "car", 0)]
