"""A run whose log is locked by a reader, and a job whose run has exited."""

import logging
import sqlite3
import threading
from contextlib import closing

import pytest

from wuglab import api
from wuglab.db import segments, writer
from wuglab.engine.execution.backpressure import MAX_SPOOLED_SEGMENTS, wait_for_spool_capacity
from wuglab.engine.execution.job import run_job_and_report
from wuglab.engine.execution.local_executor import LocalExecutor
from wuglab.engine.execution.run_lock import lock_run_directory


def test_run_names_the_lock_of_an_open_reader_and_continues_when_it_closes(study_runner, monkeypatch, caplog):
    run = study_runner.run_study()
    monkeypatch.setattr(writer, "_BLOCKED_WARNING_COUNT", 1)
    with closing(sqlite3.connect(run / "study.sqlite", check_same_thread=False)) as reader:
        cursor = reader.execute("SELECT * FROM trial_log")
        cursor.fetchone()
        monkeypatch.setattr(logging.getLogger(writer.__name__), "filters", [lambda _: cursor.close() or True])
        timeout = threading.Timer(60, cursor.close)
        timeout.start()
        study_runner.run_study(out=run.name, subjects__per_condition=2)
        timeout.cancel()
    assert "study.sqlite: waiting for a lock" in caplog.text
    assert study_runner.query_rows(run, "SELECT count(*) FROM trials") == [(120,)]


def test_job_without_a_run_stops_at_the_spool_limit_and_loses_nothing(study_runner, monkeypatch):
    jobs = []

    def start_and_exit(_, submitted_jobs):
        jobs.extend(submitted_jobs)
        raise KeyboardInterrupt

    run = study_runner.directory / "a"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalExecutor, "submit_jobs", start_and_exit)
        api.run(study_runner.write_file(), run, set={"phases.training.count": 30_000}, save_every=1000)
    for _ in range(2):  # the second is a requeue
        event = run_job_and_report(jobs[0], limit_spool=True)
        assert event.event_type == "lost" and "no run is reading" in event.message
        assert len(segments.list_spooled_segments(run)) == MAX_SPOOLED_SEGMENTS
    with lock_run_directory(run):
        wait_for_spool_capacity(run, 1, on_wait=writer.LogWriter(run).ingest_segments)
    assert segments.list_spooled_segments(run) == []
    resumed, unbroken = (
        study_runner.run_study(out=name, save_every=1000, phases__training__count=30_000) for name in "ab"
    )
    assert study_runner.dump_tables(resumed) == study_runner.dump_tables(unbroken)
