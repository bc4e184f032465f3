"""Output stays inside its directory, replaces only earlier output, and leaves nothing stale."""

import json
import os
import shutil

import pytest
from PIL import Image

from wuglab import api
from wuglab.api.output_files import stage_output


def write_output(directory, *names, is_run=False):
    with stage_output(directory, "report", is_run=is_run) as staging:
        for name in names:
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text("output")


def read_tree(directory):
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*.*")}


@pytest.fixture
def external_directory(tmp_path):
    directory = tmp_path / "outside"
    directory.mkdir()
    (directory / "audit.csv").write_text("original")
    yield directory
    assert read_tree(directory) == {"audit.csv": b"original"}


@pytest.mark.parametrize("has_manifest", [True, False])
def test_report_removes_stale_tables_and_keeps_the_users_files(study_runner, external_directory, has_manifest):
    run = study_runner.run_study()
    assert any(
        "extra" in name
        for name in api.report(run, study_runner.write_file("analysis: {extra: {score: {}}}", "x.yaml")).tables
    )
    (run / "tables" / "mine.csv").write_text("mine")
    (run / "tables" / "audit.csv").unlink()
    (run / "tables" / "audit.csv").symlink_to(external_directory / "audit.csv")
    if not has_manifest:
        for name in ".wuglab-report.json", "report.md", "report.bib":  # 0.1.0 wrote none of these
            (run / name).unlink()
    tables = api.report(run).tables
    assert {path.stem for path in (run / "tables").iterdir()} == {*tables, "mine"}
    assert not list(run.rglob("*extra*"))


@pytest.mark.parametrize("name", ["tables", "tables/audit.csv", "report.html", ".wuglab-report.json"])
def test_symbolic_link_in_a_run_is_replaced(tmp_path, external_directory, name):
    run = tmp_path / "run"
    write_output(run, "tables/audit.csv", "report.html", is_run=True)
    (run / name).rename(tmp_path / "moved")
    (run / name).symlink_to(external_directory if name == "tables" else external_directory / "audit.csv")
    write_output(run, "tables/audit.csv", "report.html", is_run=True)
    assert not (run / name).is_symlink()


def test_manifest_cannot_delete_the_log_or_an_outside_file(tmp_path, external_directory):
    run = tmp_path / "run"
    run.mkdir()
    (run / "study.sqlite").touch()
    (run / "figures").symlink_to(external_directory)
    names = ["study.sqlite", "../outside/audit.csv", str(external_directory / "audit.csv"), "figures/audit.csv", 3]
    (run / ".wuglab-report.json").write_text(json.dumps(names))
    write_output(run, "report.html", is_run=True)
    assert (run / "study.sqlite").exists()


@pytest.mark.parametrize("name", [".lock", "logs", "logs/subject-1.log", "spool", "checkpoints", "jobs"])
def test_run_refuses_a_symbolic_link_that_leaves_it(study_runner, external_directory, name):
    run = study_runner.run_study()
    if (run / name).exists():
        (run / name).rename(study_runner.directory / "moved")
    (run / name).parent.mkdir(exist_ok=True)
    (run / name).symlink_to(external_directory / "new.txt" if "." in name else external_directory)
    assert not api.status(run).is_active
    with pytest.raises(api.InputError, match=f"{name}: this is a symbolic link"):
        study_runner.run_study(out=run.name, subjects__per_condition=2)


def test_log_that_is_a_symbolic_link_or_has_a_fifo_journal_is_refused(study_runner):
    run = study_runner.run_study()
    (study_runner.directory / "received").mkdir()
    (study_runner.directory / "received" / "study.sqlite").symlink_to(run / "study.sqlite")
    with pytest.raises(api.LogError, match="outside the run"):
        api.status(study_runner.directory / "received")
    (study_runner.directory / "alias").symlink_to(run)
    assert len(api.status(study_runner.directory / "alias").subjects) == 1
    os.mkfifo(run / "study.sqlite-journal")
    with pytest.raises(api.LogError, match="not a regular file"):
        api.status(run)


def test_compare_overwrites_only_its_own_output(study_runner):
    runs = [study_runner.run_study(), study_runner.directory / "copy"]
    shutil.copytree(*runs)
    output_directory = study_runner.directory / "mine"
    output_directory.mkdir()
    (output_directory / "results.json").write_text("{}")
    with pytest.raises(api.InputError, match="results.json: .* not overwritten"):
        api.compare(runs, output_directory)
    assert read_tree(output_directory) == {"results.json": b"{}"}
    (output_directory / "results.json").unlink()
    assert api.compare(runs, output_directory).path == api.compare(runs, output_directory).path


@pytest.mark.parametrize("name", ["trial.png", "trial.gif"])
def test_replay_overwrites_only_its_own_picture(study_runner, name):
    run = study_runner.run_study()
    path = study_runner.directory / name
    first = api.replay(run, 1, 1, path, 32).read_bytes()
    assert api.replay(run, 1, 2, path, 32).read_bytes() != first
    Image.new("RGB", (2, 2)).save(path)
    with pytest.raises(api.InputError, match="not overwritten"):
        api.replay(run, 1, 1, path, 32)


def test_preview_replaces_only_its_own_pictures(study_runner):
    directory = study_runner.directory / "preview"
    first, second = api.preview(study_runner.write_file(), directory, set={"factors": {"group": ["a", "b"]}}, each=1)
    (directory / "mine.png").write_text("mine")
    api.preview(study_runner.write_file(), directory, set={"factors": {"group": ["a"]}}, each=1)
    assert {path.name for path in directory.glob("*.png")} == {first.name, "mine.png"}
    second.write_text("mine")
    with pytest.raises(api.InputError, match="not overwritten"):
        api.preview(study_runner.write_file(), directory, set={"factors": {"group": ["a", "b"]}}, each=1)
    assert second.read_text() == "mine"


def test_new_overwrites_only_its_own_schema(study_runner):
    api.new(study_runner.directory / "a.yaml")
    api.new(study_runner.directory / "b.yaml")
    schema_path = study_runner.write_file("{}", "wuglab.schema.json")
    with pytest.raises(api.InputError, match="nothing is overwritten"):
        api.new(study_runner.directory / "c.yaml")
    assert schema_path.read_text() == "{}"
    assert not (study_runner.directory / "c.yaml").exists()


def test_failed_export_leaves_no_partial_data_set(study_runner, monkeypatch):
    def write_partially(_, directory):
        (directory / "dataset_description.json").touch()
        raise KeyboardInterrupt

    run = study_runner.run_study()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("wuglab.analysis.psychds_export.write_dataset", write_partially)
        api.export(run, study_runner.directory / "dataset")
    assert (api.export(run, study_runner.directory / "dataset") / "dataset_description.json").stat().st_size
