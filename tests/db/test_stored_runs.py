import gzip
import os
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from wuglab import api
from wuglab.db import segments
from wuglab.db.log_file import LOG_FORMAT
from wuglab.db.migration import upgrade_database

VIEWS = {
    "subjects": "subject condition kind seed status",
    "trials": "subject condition phase trial trial_type learning trained instruction "
    "choice correct timed_out score steps",
    "options": "subject trial option position shape colour chosen",
    "ratings": "subject condition phase trained phrase phrase_type frame held_out instances row col rating expected",
}


@pytest.fixture
def format_1_run(tmp_path):
    """A study in format 1: four planted subjects, each with 120 pointing trials and 24 walking."""
    (tmp_path / "study.sqlite").write_bytes(
        gzip.decompress((Path(__file__).parent / "format-1.sqlite.gz").read_bytes())
    )
    return tmp_path


def test_format_1_log_opens_with_all_rows(study_runner, format_1_run):
    assert study_runner.query_rows(
        format_1_run, "SELECT phase, count(*), count(DISTINCT subject) FROM trials GROUP BY 1"
    ) == [
        ("test", 96, 4),
        ("training", 480, 4),
    ]
    assert study_runner.query_rows(format_1_run, "SELECT count(*), sum(chosen) FROM options") == [(1152, 576)]
    assert api.report(format_1_run).predictions["claim"].tolist() == ["They learned"]
    assert api.replay(format_1_run, 2, 130, format_1_run / "t.png").exists()
    for view, columns in VIEWS.items():
        assert set(columns.split()) <= set(api.sql(format_1_run, f"SELECT * FROM {view} LIMIT 0"))


def test_upgrading_runs_alembic_and_rebuilds_the_views(study_runner, format_1_run):
    tables_before = study_runner.dump_tables(format_1_run)
    with closing(sqlite3.connect(format_1_run / "study.sqlite")) as log:
        log.execute("DROP VIEW options")
    upgrade_database(format_1_run / "study.sqlite")
    tables_after = study_runner.dump_tables(format_1_run)
    assert tables_before.pop("alembic_version") == [("1",)]
    assert tables_after["alembic_version"] == [(str(LOG_FORMAT),)]
    for table, rows in tables_before.items():
        # A migration may append columns.
        assert [new[: len(old)] for old, new in zip(rows, tables_after[table], strict=True)] == rows, table
    assert study_runner.query_rows(format_1_run, "SELECT count(*) FROM options") == [(1152,)]


def test_migrated_log_has_the_columns_of_a_new_log(study_runner, format_1_run):
    query = "SELECT m.name, c.name, c.type, c.pk FROM sqlite_master m, pragma_table_info(m.name) c ORDER BY 1, c.cid"
    assert study_runner.query_rows(format_1_run, query) == study_runner.query_rows(study_runner.run_study(), query)


@pytest.mark.parametrize("read_only_name", ["study.sqlite", "."])
def test_read_only_format_1_log_is_migrated_in_a_copy(study_runner, format_1_run, monkeypatch, read_only_name):
    expected_bytes = (format_1_run / "study.sqlite").read_bytes()
    (format_1_run / read_only_name).chmod(0o500)
    try:
        if os.access(format_1_run / read_only_name, os.W_OK):
            # File permissions do not apply to root, so os.access is given the result for the owner's mode bits.
            monkeypatch.setattr(os, "access", lambda path, mode: os.stat(path).st_mode >> 6 & mode == mode)
        assert study_runner.query_rows(
            format_1_run, "SELECT count(*), (SELECT count(*) FROM segment_log) FROM options"
        ) == [(1152, 0)]
    finally:
        (format_1_run / read_only_name).chmod(0o700)
    assert (format_1_run / "study.sqlite").read_bytes() == expected_bytes


def test_a_newer_damaged_or_foreign_file_gets_a_clear_message(format_1_run):
    path = format_1_run / "study.sqlite"
    original_bytes = path.read_bytes()
    newer_format_bytes = original_bytes[:60] + (LOG_FORMAT + 1).to_bytes(4, "big") + original_bytes[64:]
    for data, message in (
        (newer_format_bytes, "Upgrade wuglab"),
        (original_bytes[: len(original_bytes) // 2], "damaged"),
        (b"a,b\n" * 99, "damaged"),
        (b"", "not a wuglab log"),
    ):
        path.write_bytes(data)
        with pytest.raises(api.LogError, match=message):
            api.sql(format_1_run, "SELECT count(*) FROM options")


class FileCreatingPayload:
    """Creates the file at `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("pickle_location", ["file", "part", "array"])
def test_a_checkpoint_with_a_pickle_in_it_is_refused(tmp_path, pickle_location):
    marker, path = tmp_path / "unpickled", tmp_path / "c.npz"
    payload = np.array([FileCreatingPayload(marker)], object)
    if pickle_location == "file":
        path.write_bytes(pickle.dumps(payload))
    elif pickle_location == "part":
        np.savez(path, state=payload)
    else:
        np.savez(path, state=np.frombuffer(b'{"state": {"__array__": "0"}}', np.uint8), **{"0": payload})
    with pytest.raises(api.LogError, match="damaged"):
        segments.read_segment(path, "state")
    assert not marker.exists()
    pickle.loads(pickle.dumps(payload))
    assert marker.exists()
