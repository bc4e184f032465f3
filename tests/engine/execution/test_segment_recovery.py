"""A run whose log, checkpoints and spool disagree ends as an unbroken run does, or is refused."""

import random
import shutil
import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest

from wuglab import api
from wuglab.analysis.audit.checks import audit_log
from wuglab.analysis.audit.storage_checks import check_gaps
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.report.builder import list_cautions
from wuglab.db import segments
from wuglab.db.reader import open_database
from wuglab.db.writer import LogWriter
from wuglab.engine.execution import job, segment_writer
from wuglab.subjects.human import subject as subject_module

STUDY = {"subjects": {"kind": "random", "per_condition": 2}, "phases__training__count": 1500, "save_every": 200}

UNREPEATABLE_SUBJECT = """
import numpy as np
from wuglab.subjects import Subject

class Unrepeatable(Subject):
    resolution = 0
    def respond(self, view):
        return (np.random.default_rng().random(view.allowed.shape) * view.allowed).argmax(1)
"""


def record_snapshots(study_runner, name, **study):
    """Run `study`, and return the run and a copy of it as each segment reached the spool."""
    snapshots = []
    write_segment = segments.write_segment

    def write_and_copy_segment(run, *arguments):
        if len(snapshots) % 3 != 2:
            LogWriter(run).ingest_segments(wait=True)
        write_segment(run, *arguments)
        snapshots.append(shutil.copytree(run, study_runner.directory / f"{name}-{len(snapshots)}"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "write_segment", write_and_copy_segment)
        run = study_runner.run_study(out=name, **study)
    return run, snapshots


def interrupt_run(study_runner, out, segment_count, **study):
    write_segment = segments.write_segment

    def write_segment_and_interrupt(run, subject, number, *arguments):
        write_segment(run, subject, number, *arguments)
        if number == segment_count:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(segments, "write_segment", write_segment_and_interrupt)
        study_runner.run_study(out=out, **study)
    return study_runner.directory / out


def read_files(run):
    return {path: path.read_bytes() for path in run.rglob("*.npz")}


def execute_sql(run, statement):
    with closing(sqlite3.connect(run / "study.sqlite", autocommit=True)) as log:
        log.execute(statement)


def damage_run(run, sources, rng):
    """Apply one random failure mode. `sources` are snapshots of this run and of another."""
    paths = sorted(run.rglob("*.npz"))
    path = rng.choice(paths) if paths else segments.get_checkpoint_path(run, 1)
    data = bytearray(path.read_bytes() if paths else b"not a segment")
    source = rng.choice(sources)
    failure_mode = rng.choice(
        ["delete", "truncate", "corrupt", "overwrite", "swap checkpoints", "merge spool", "swap log"]
    )
    if failure_mode == "delete":
        path.unlink(missing_ok=True)
    elif failure_mode == "truncate":
        path.write_bytes(data[: rng.randrange(len(data) + 1)])
    elif failure_mode == "corrupt" and data:
        data[rng.randrange(len(data))] ^= 0xFF
        path.write_bytes(data)
    elif failure_mode == "overwrite":
        shutil.copy(rng.choice(sorted(source.rglob("*.npz"))), path)
    elif failure_mode == "swap log":
        shutil.copy(source / "study.sqlite", run)
    else:
        name = "spool" if failure_mode == "merge spool" else "checkpoints"
        shutil.copytree(source / name, run / name, dirs_exist_ok=True)
    return failure_mode


def test_any_combination_of_damage_gives_the_log_of_an_unbroken_run(study_runner):
    unbroken_run, snapshots = record_snapshots(study_runner, "unbroken", **STUDY)
    _, foreign_snapshots = record_snapshots(study_runner, "foreign", **STUDY)
    expected = study_runner.dump_tables(unbroken_run)
    assert len(snapshots) >= 10
    for seed in range(20):
        rng = random.Random(seed)
        run = shutil.copytree(rng.choice(snapshots), study_runner.directory / f"damaged-{seed}")
        failure_modes = [damage_run(run, snapshots * 2 + foreign_snapshots, rng) for _ in range(rng.randint(1, 4))]
        study_runner.run_study(out=run.name, **STUDY)
        assert study_runner.dump_tables(run) == expected, (seed, failure_modes)


@pytest.mark.parametrize("save_every", [50, 900])
def test_deleted_checkpoint_is_recomputed_at_any_save_interval(study_runner, caplog, save_every):
    study = STUDY | {"subjects": study_runner.tiny_a3c_settings, "phases__training__count": 240, "save_every": 60}
    run = interrupt_run(study_runner, "run", 2, **study)
    segments.get_checkpoint_path(run, 1).unlink()
    study_runner.run_study(out="run", **study | {"save_every": save_every})
    unbroken_run = study_runner.run_study(**study)
    assert study_runner.dump_tables(run)["trial_log"] == study_runner.dump_tables(unbroken_run)["trial_log"]
    actual, expected = (api.trained_subject(one, 1).state()["tensors"] for one in (run, unbroken_run))
    assert all((actual[name] == expected[name]).all() for name in expected)
    assert "Recomputing from segment 1" in caplog.text


def test_rejected_segment_is_kept_and_reported(study_runner, caplog):
    run = interrupt_run(study_runner, "run", 2, **STUDY)
    segments.get_spool_path(run, 1, 3).write_bytes(b"truncated")
    (segments.get_spool_directory(run) / "1-3 (conflicted copy).npz").write_bytes(b"unrelated")
    study_runner.run_study(out="run", **STUDY)
    assert [path.read_bytes() for path in sorted((run / "rejected").iterdir())] == [b"unrelated", b"truncated"]
    assert "1-3.npz: the file is damaged" in caplog.text


def test_log_from_before_an_extension_does_not_adopt_the_later_checkpoints(study_runner):
    run = study_runner.run_study(out="run")
    older_log = (run / "study.sqlite").read_bytes()
    expected = study_runner.dump_tables(study_runner.run_study(out="run", subjects__per_condition=2))
    (run / "study.sqlite").write_bytes(older_log)
    assert study_runner.dump_tables(study_runner.run_study(out="run", subjects__per_condition=2)) == expected


def test_failure_after_the_last_segment_leaves_the_subject_complete(study_runner, monkeypatch):
    monkeypatch.setattr(job.SessionDriver, "close", lambda self: 1 / 0)
    assert study_runner.query_rows(study_runner.run_study(), "SELECT status FROM subjects") == [("complete",)]


def test_unrepeatable_subject_fails_and_leaves_the_log_unchanged(study_runner):
    study_runner.write_file(UNREPEATABLE_SUBJECT, "unrepeatable.py")
    study = STUDY | {"subjects": {"kind": "unrepeatable:Unrepeatable", "per_condition": 1}}
    run = interrupt_run(study_runner, "run", 2, **study)
    expected = study_runner.dump_tables(run)["trial_log"]
    segments.get_checkpoint_path(run, 1).unlink()
    with pytest.raises(AssertionError, match="failed"):
        study_runner.run_study(out="run", **study)
    assert "segment 1 came out differently" in api.status(run).failed[0]["reason"]
    assert study_runner.dump_tables(run)["trial_log"] == expected


def test_asynchronous_subject_without_its_checkpoint_is_refused(study_runner):
    # In a phase without learning the workers are not started, which keeps the test fast.
    study = STUDY | {
        "subjects": study_runner.tiny_a3c_settings | {"workers": 2},
        "phases__training__learning": False,
        "save_every": 8,
    }
    run = interrupt_run(study_runner, "run", 2, **study)
    segments.get_checkpoint_path(run, 1).write_bytes(b"damaged")
    with pytest.raises(api.LogError, match="asynchronous workers are not repeatable"):
        study_runner.run_study(out="run", **study)
    assert segments.get_checkpoint_path(run, 1).read_bytes() == b"damaged"


def test_writer_raises_on_a_segment_that_does_not_continue_the_log(study_runner):
    _, snapshots = record_snapshots(study_runner, "unbroken", **STUDY)
    run = snapshots[1]
    shutil.rmtree(segments.get_spool_directory(run))
    shutil.copytree(segments.get_spool_directory(snapshots[4]), segments.get_spool_directory(run))
    expected_files = read_files(run)
    with pytest.raises(api.LogError, match="does not continue the 1 segments"):
        LogWriter(run).ingest_segments(wait=True)
    assert read_files(run) == expected_files


def test_stale_or_foreign_checkpoint_is_not_taken_for_the_trained_subject(study_runner):
    run, snapshots = record_snapshots(study_runner, "unbroken", **STUDY)
    for source, message in (
        (segments.get_checkpoint_path(snapshots[1], 1), "older than the log"),
        (segments.get_checkpoint_path(run, 2), "another run or subject"),
        (segments.get_checkpoint_path(study_runner.run_study(**STUDY), 1), "another run or subject"),
    ):
        shutil.copy(source, segments.get_checkpoint_path(run, 1))
        with pytest.raises(api.LogError, match=message):
            api.trained_subject(run, 1)


def test_checkpoint_linked_from_outside_the_run_is_not_read(study_runner):
    run = study_runner.run_study()
    path = segments.get_checkpoint_path(run, 1)
    path.symlink_to(path.rename(study_runner.directory / "outside.npz"))
    with pytest.raises(api.LogError, match="outside the run"):
        api.trained_subject(run, 1)


def test_checkpoint_of_a_later_version_is_refused_and_kept(study_runner, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(segments, "CHECKPOINT_VERSION", 99)
        run = interrupt_run(study_runner, "run", 1, **STUDY)
    with pytest.raises(api.LogError, match="checkpoint version 99.*Upgrade wuglab"):
        study_runner.run_study(out="run", **STUDY)
    assert segments.get_checkpoint_path(run, 1).exists()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DELETE FROM trial_log WHERE subject = 2 AND trial = 7", "subject 2 has 1,499 trials numbered up to 1,500"),
        (
            "DELETE FROM trial_log WHERE subject = 1 AND trial > 900",
            "900 trials numbered up to 900, and its blocks count 1,500",
        ),
        ("DELETE FROM segment_log WHERE subject = 1 AND segment = 2", "segments"),
    ],
)
def test_gap_is_flagged_by_the_audit_and_refused_by_run(study_runner, statement, message):
    run = study_runner.run_study(out="run", **STUDY)
    with open_database(run) as connection:
        assert check_gaps(StudyLog(connection))[1] == "pass"
    execute_sql(run, statement)
    if "trial_log" in statement:
        with pytest.raises(api.LogError, match="do not hold the same trials"):
            api.report(run)
        execute_sql(run, statement.replace("trial_log", "object_log"))
    with open_database(run) as connection:
        row = audit_log(StudyLog(connection))[0].rows.set_index("check").loc["Gaps in the log"]
    assert row["result"] == "flag"
    assert message in row["detail"]
    with pytest.raises(api.LogError, match="the log has gaps"):
        study_runner.run_study(out="run", **STUDY)


def test_change_of_library_versions_is_a_caution(study_runner, monkeypatch):
    run = interrupt_run(study_runner, "run", 2, **STUDY)
    versions = segment_writer.get_library_versions()
    with open_database(run) as connection:
        assert not any("Software changed" in caution for caution in list_cautions(StudyLog(connection)))
    monkeypatch.setattr(segment_writer, "get_library_versions", lambda: versions | {"torch": "99.0"})
    study_runner.run_study(out="run", **STUDY)
    with open_database(run) as connection:
        (caution,) = list_cautions(StudyLog(connection))
    assert f"torch {versions['torch']} and 99.0." in caution


class TestPeople:
    STUDY = {"subjects": {"kind": "human", "per_condition": 2}, "phases__training__count": 6}

    @pytest.fixture(autouse=True)
    def respond_without_a_window(self, monkeypatch):
        monkeypatch.setattr(subject_module, "ParticipantWindow", lambda *arguments: Mock())
        monkeypatch.setattr(subject_module.HumanSubject, "respond", lambda self, view: view.allowed.argmax(1))
        monkeypatch.setattr(subject_module.HumanSubject, "feedback", lambda self, feedback: None)

    @pytest.mark.parametrize("failure_mode", ["older log", "damaged spool"])
    def test_possible_loss_of_responses_is_refused(self, study_runner, failure_mode):
        _, snapshots = record_snapshots(study_runner, "unbroken", **self.STUDY)
        run = snapshots[4]
        if failure_mode == "older log":
            shutil.copy(snapshots[0] / "study.sqlite", run)
        else:
            segments.get_spool_path(run, 1, 5).write_bytes(b"truncated")
        expected_log, expected_files = study_runner.dump_tables(run), read_files(run)
        with pytest.raises(api.LogError, match="responses of participant 1 .* cannot be recomputed"):
            study_runner.run_study(out=run.name, **self.STUDY)
        assert study_runner.dump_tables(run) == expected_log
        assert read_files(run) == expected_files

    def test_participant_without_a_checkpoint_cannot_return_and_the_next_can_begin(self, study_runner):
        run = interrupt_run(study_runner, "run", 3, **self.STUDY)
        segments.get_checkpoint_path(run, 1).unlink()
        with pytest.raises(api.LogError, match="a person's responses"):
            api.run(study_runner.write_file(), run, set=study_runner.build_overrides(self.STUDY), participant=1)
        study_runner.run_study(out="run", **self.STUDY)
        assert study_runner.query_rows(run, "SELECT subject, count(*) FROM trials GROUP BY 1") == [(1, 3), (2, 6)]
