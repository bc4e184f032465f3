import subprocess
import sys
from importlib.util import find_spec

import pytest

from wuglab import api

CRASHING_SUBJECT = """\
import ctypes
from wuglab.subjects import Settings, Subject

class CrashSettings(Settings):
    fault: str

class Crashing(Subject):
    Settings = CrashSettings
    resolution = 0

    def respond(self, view):
        if self.settings.fault == "segfault":
            ctypes.string_at(0)
        if self.settings.fault == "exception":
            raise KeyError("missing weight")
        return view.allowed.argmax(1)
"""
DRAW_FRAME = "api.environment('first-words', resolution=21).reset(seed=0)"


def test_signal_name_and_traceback_are_written_to_the_run_directory(study_runner):
    study_runner.write_file(CRASHING_SUBJECT, "crashing.py")
    overrides = {
        "factors": {"fault": ["segfault", "exception", "none"]},
        "subjects": {"kind": "crashing:Crashing", "fault": "$fault", "per_condition": 1},
    }
    result = study_runner.run_cli("run", study_runner.write_file(), "--out", "a", "--no-report", **overrides)
    assert result.returncode == 1
    assert "SIGSEGV" in result.stderr and "a/logs" in result.stderr
    segfault_log, exception_log = (
        path.read_text() for path in sorted((study_runner.directory / "a" / "logs").iterdir())
    )
    assert "SIGSEGV" in segfault_log and 'crashing.py", line 13 in respond' in segfault_log
    assert 'crashing.py", line 15, in respond' in exception_log and "KeyError: 'missing weight'" in exception_log


@pytest.mark.skipif(find_spec("triton") is None, reason="this build of torch does not depend on triton")
@pytest.mark.parametrize("statements", [[DRAW_FRAME, "import triton"], ["import triton", DRAW_FRAME]])
def test_triton_and_mesa_load_in_either_order(statements):
    script = "; ".join(["from wuglab import api", *statements, DRAW_FRAME])
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_progress_shows_the_phase_and_recent_accuracy(study_runner):
    descriptions = set()
    api.run(
        study_runner.write_file(),
        study_runner.directory / "a",
        set={"phases.training.count": 60_000, "phases.training.task": "navigate"},
        report=False,
        progress=lambda progress: descriptions.update(text for text, _ in progress.running.values()),
    )
    assert any(text.startswith("training") and text.endswith("recent accuracy 100%") for text in descriptions)
