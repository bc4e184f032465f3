"""Runs written by wuglab 0.1.0 must open whole. `format_1/generate.py` wrote the archives and their expected values."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from wuglab import api
from wuglab.analysis.audit.storage_checks import check_gaps, describe_version_changes
from wuglab.analysis.data.study_log import StudyLog
from wuglab.db.reader import open_database
from wuglab.engine.replay import load_replay

ROOM_RUNS = ["finished", "interrupted", "interrupted-probe", "attention", "picture"]
ALL_RUNS = [*ROOM_RUNS, "spatial", "interrupted-spatial"]


@pytest.fixture
def extract_run(tmp_path):
    def extract(name):
        with tarfile.open(Path(__file__).parent / "format_1" / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path / "run"

    return extract


def read_expected_json(run, file_name):
    return json.loads((run.parent / "expected" / file_name).read_text())


def read_view_rows(run, view, columns):
    quoted_columns = ", ".join(f'"{column}"' for column in columns)
    _, *rows = api.stream_sql_rows(run, f"SELECT {quoted_columns} FROM {view}")
    return {json.dumps(row) for row in rows}


def list_state_arrays(subject):
    groups = [group for group in subject.state().values() if isinstance(group, dict)]
    return [value for group in groups for value in group.values() if isinstance(value, np.ndarray)]


def assert_has_stored_weights(subject, run):
    """Compare by value, so that the test does not depend on tensor names."""
    actual = {(array.shape, array.tobytes()) for array in list_state_arrays(subject)}
    with np.load(run.parent / "expected" / "state.npz") as archive:
        expected = {(array.shape, array.tobytes()) for array in archive.values()}
    assert len(expected) > 5
    assert expected <= actual


@pytest.mark.parametrize("name", ALL_RUNS)
def test_every_view_has_the_stored_rows(extract_run, name):
    run = extract_run(name)
    for view, expected in read_expected_json(run, "views.json").items():
        assert read_view_rows(run, view, expected["columns"]) == set(map(json.dumps, expected["rows"])), view


@pytest.mark.parametrize("name", ALL_RUNS)
def test_report_and_export_give_the_stored_values(extract_run, name):
    run = extract_run(name)
    expected_tables = read_expected_json(run, "results.json")["tables"]
    table_name = "fit.subjects" if "spatial" in name else "accuracy.subjects"
    expected_values = [row["value"] for row in expected_tables[table_name]]
    assert api.report(run).tables[table_name]["value"].tolist() == pytest.approx(expected_values)

    view = "ratings" if "spatial" in name else "trials"
    pattern = "*ratings_data.csv" if "spatial" in name else "*subject-*[0-9]_data.csv"
    dataset = api.export(run, run.parent / "dataset")
    row_count = sum(len(pd.read_csv(path)) for path in (dataset / "data").glob(pattern))
    assert row_count == len(read_expected_json(run, "views.json")[view]["rows"])


@pytest.mark.parametrize("name", ROOM_RUNS)
def test_replay_draws_the_stored_frames(extract_run, name):
    run = extract_run(name)
    with np.load(run.parent / "expected" / "frames.npz") as archive:
        for trial, expected in archive.items():
            actual = np.stack(load_replay(run, 1, int(trial), 64).render_frames())
            # OpenGL drivers may rasterise a few edge pixels differently.
            assert np.mean(np.abs(actual.astype(int) - expected) > 2) < 0.002
    assert Image.open(api.replay(run, 1, 1, run.parent / "trial.gif")).n_frames > 1


@pytest.mark.parametrize("name", ALL_RUNS)
def test_checkpoint_has_the_stored_weights(extract_run, name):
    run = extract_run(name)
    assert_has_stored_weights(api.trained_subject(run, 1), run)


def test_dashboard_draws_the_attention_agent(extract_run):
    run = extract_run("attention")
    image = Image.open(api.dashboard(run, 2, run.parent / "dashboard.png", instruction="the mug"))
    assert np.asarray(image).std() > 10


@pytest.mark.parametrize("name", ["finished", "attention", "picture", "spatial"])
def test_enrolled_subject_starts_from_the_stored_weights(study_runner, extract_run, name):
    run = extract_run(name)
    skipped_phases = {"finished": ["training", "walking"], "spatial": ["study"]}.get(name, ["training"])
    overrides = {f"phases__{phase}__skip": True for phase in skipped_phases}
    enrolled_run = study_runner.run_study(
        (run.parent / "study.yaml").read_text(), subjects__enrol={"run": "run"}, **overrides
    )
    assert_has_stored_weights(api.trained_subject(enrolled_run, 1), run)


@pytest.mark.parametrize("name", ["interrupted", "interrupted-probe"])
def test_interrupted_room_run_resumes_without_a_gap(study_runner, extract_run, name):
    run = extract_run(name)
    stored_views = read_expected_json(run, "views.json")
    study_runner.run_study((run.parent / "study.yaml").read_text(), out="run")

    assert study_runner.query_rows(run, "SELECT status FROM subjects") == [("complete",)] * 2
    for view in "trials", "objects":
        stored = stored_views[view]
        assert read_view_rows(run, view, stored["columns"]) > set(map(json.dumps, stored["rows"]))
    query = """SELECT phase, due, count(*), count(DISTINCT serial), max(serial)
        FROM trials WHERE subject = ? GROUP BY 1, 2"""
    assert study_runner.query_rows(run, query.replace("?", "2")) == study_runner.query_rows(
        run, query.replace("?", "1")
    )
    assert study_runner.query_rows(run, "SELECT max(trial) = count(*) FROM trials GROUP BY subject") == [(1,), (1,)]


def test_interrupted_spatial_run_resumes_to_the_uninterrupted_result(study_runner, extract_run):
    run = extract_run("interrupted-spatial")
    protocol_text = (run.parent / "study.yaml").read_text()
    study_runner.run_study(protocol_text, out="run")
    query = "SELECT rating FROM ratings WHERE subject = 2 AND phase = 'test' ORDER BY phrase, row, col"
    resumed = api.sql(run, query)["rating"]
    assert len(resumed) == 480
    np.testing.assert_allclose(resumed, api.sql(study_runner.run_study(protocol_text), query)["rating"], rtol=1e-3)


@pytest.mark.parametrize("name", ["finished", "picture"])
def test_finished_run_can_be_extended(study_runner, extract_run, name):
    run = extract_run(name)
    study_runner.run_study((run.parent / "study.yaml").read_text(), out="run", subjects__per_condition=3)
    assert study_runner.query_rows(run, "SELECT status FROM subjects") == [("complete",)] * 3


def test_changed_picture_beside_the_run_is_refused(extract_run):
    run = extract_run("picture")
    Image.new("RGB", (8, 8), "red").save(run.parent / "flag.png")
    with pytest.raises(api.LogError, match="flag.png: it is missing or does not have the checksum"):
        load_replay(run, 1, 1, 64)


def test_continued_run_gets_copies_of_its_stimuli(study_runner, extract_run):
    run = extract_run("picture")
    expected = load_replay(run, 1, 1, 64).render_frames()
    study_runner.run_study((run.parent / "study.yaml").read_text(), out="run")
    for name in "flag.png", "wedge.obj", "objects.csv":
        (run.parent / name).unlink()
    np.testing.assert_array_equal(load_replay(run, 1, 1, 64).render_frames(), expected)


def test_run_continued_by_this_version_has_a_caution(study_runner, extract_run):
    run = extract_run("picture")
    with open_database(run) as connection:
        assert describe_version_changes(StudyLog(connection)) == []
    study_runner.run_study((run.parent / "study.yaml").read_text(), out="run", subjects__per_condition=3)
    with open_database(run) as connection:
        assert "begun by wuglab 0.1.0" in describe_version_changes(StudyLog(connection))[0]
        assert check_gaps(StudyLog(connection))[1] == "pass"


def test_interrupted_run_without_its_checkpoint_is_refused(study_runner, extract_run):
    run = extract_run("interrupted")
    for path in run.rglob("*.npz"):
        path.unlink()
    with pytest.raises(api.LogError, match="format 1 has no checksums"):
        study_runner.run_study((run.parent / "study.yaml").read_text(), out="run")
