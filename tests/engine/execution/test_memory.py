from types import SimpleNamespace

import pytest

from wuglab import api
from wuglab.engine.execution import local_executor, memory


def test_available_memory_respects_the_limit_of_an_ancestor_cgroup(tmp_path, monkeypatch):
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "job" / "memory.max").write_text("3000\n")
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    (tmp_path / "cgroup").write_text("0::/job/step\n")
    monkeypatch.setattr(memory, "_CGROUP_LIMIT_FILES", {tmp_path: "memory.max"})
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP_FILE", tmp_path / "cgroup")
    assert memory.get_available_memory() == 3000


@pytest.mark.parametrize(
    ("subjects", "expected"),
    [({"kind": "oracle"}, 8), ({"kind": "a3c"}, 7), ({"kind": "a3c", "rooms": 256, "unroll": 50}, 1)],
)
def test_default_job_count_follows_the_subjects_settings(study_runner, monkeypatch, subjects, expected):
    sizes = []

    def create_executor(size, _):
        sizes.append(size)
        return SimpleNamespace()

    monkeypatch.setattr(memory, "cpu_count", lambda: 64)
    monkeypatch.setattr(memory, "get_available_memory", lambda: 8 * 10**9)
    monkeypatch.setattr(local_executor, "LocalExecutor", create_executor)
    monkeypatch.setattr("wuglab.engine.execution.scheduler.Scheduler.run_jobs", lambda *_: None)
    api.run(study_runner.write_file(), study_runner.directory / "a", set={"subjects": subjects}, report=False)
    assert sizes == [expected]
