import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["OMP_NUM_THREADS"] = "1"

from wuglab import api
from wuglab.engine.execution import local_executor
from wuglab.engine.execution.job import run_job_and_report

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

NAMING_PROTOCOL = """\
name: naming
subjects: {kind: oracle, per_condition: 1}
sets:
  things: [cow, mug, hat]
trials:
  naming:
    each: {s: things}
    say: "{s}"
    options:
      target: {shape: $s}
      foil: {shape: {from: things, except: $s}}
    correct: target
phases:
  - {name: training, task: point, trials: [naming], count: 60}
"""


class InlineExecutor:
    """Runs jobs in the test process, which avoids the cost of starting workers."""

    max_jobs = 1

    def __init__(self, *_):
        self.jobs = []

    def submit_jobs(self, jobs):
        self.jobs += jobs

    def poll_events(self):
        return [run_job_and_report(self.jobs.pop())]

    def close(self):
        pass


class StudyRunner:
    """Writes protocols to a directory and runs them. Keyword arguments are overrides, with `__` for each dot."""

    naming_protocol = NAMING_PROTOCOL
    tiny_a3c_settings = {
        "kind": "a3c",
        "per_condition": 1,
        "resolution": 21,
        "channels": [4, 4, 4],
        "hidden": 16,
        "embedding": 8,
        "rooms": 8,
    }

    def __init__(self, directory):
        self.directory = directory
        self.run_numbers = count()

    def write_file(self, text=NAMING_PROTOCOL, name="study.yaml"):
        (self.directory / name).write_text(text, encoding="utf-8")
        return self.directory / name

    def build_overrides(self, overrides):
        return {key.replace("__", "."): value for key, value in overrides.items()}

    def check_study(self, text=NAMING_PROTOCOL, **overrides):
        return api.check(self.write_file(text), set=self.build_overrides(overrides))

    def get_check_error(self, text=NAMING_PROTOCOL, **overrides):
        with pytest.raises(api.InputError) as error_info:
            self.check_study(text, **overrides)
        return str(error_info.value).replace(f"{self.directory}/", "")

    def run_study(self, text=NAMING_PROTOCOL, out=None, save_every=None, **overrides):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(local_executor, "LocalExecutor", InlineExecutor)
            out = self.directory / (out or f"run-{next(self.run_numbers)}")
            result = api.run(
                self.write_file(text),
                out,
                set=self.build_overrides(overrides),
                report=False,
                jobs=1,
                save_every=save_every,
            )
        assert not result.failed, str(result.failed)
        return result.run_directory

    def build_command(self, *arguments, **overrides):
        flags = [
            part
            for key, value in self.build_overrides(overrides).items()
            for part in ("--set", f"{key}={json.dumps(value)}")
        ]
        return [str(Path(sys.executable).with_name("wuglab")), *map(str, arguments), *flags]

    def run_cli(self, *arguments, env=None, **overrides):
        environment = os.environ | (env or {})
        return subprocess.run(
            self.build_command(*arguments, **overrides),
            cwd=self.directory,
            capture_output=True,
            text=True,
            env=environment,
        )

    @staticmethod
    def query_rows(run, query):
        return list(api.stream_sql_rows(run, query))[1:]

    @staticmethod
    def dump_tables(run):
        """Return the rows of each table of the log, without `study` and without timings."""
        with closing(sqlite3.connect(Path(run) / "study.sqlite")) as log:
            table_names = [
                name
                for (name,) in log.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'study'")
            ]
            tables = {name: log.execute(f"SELECT * FROM {name}").fetchall() for name in table_names}
        return tables | {"block_log": [row[:-1] for row in tables["block_log"]]}


@pytest.fixture
def study_runner(tmp_path):
    return StudyRunner(tmp_path)
