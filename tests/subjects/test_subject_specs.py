"""General code follows a subject's spec, whatever the name of its kind."""

import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from unittest.mock import Mock

import pytest

from wuglab import api
from wuglab.analysis.data.study_log import StudyLog
from wuglab.common.registry import Registry
from wuglab.db.reader import open_database
from wuglab.protocols.pairing import can_pair
from wuglab.subjects import SubjectSpec, registry, scripted


@pytest.fixture
def change_oracle_spec(monkeypatch):
    import_module("wuglab.engine.execution.study_run")  # before the patch, so that no module keeps the patched registry

    def replace_spec(**changes):
        monkeypatch.setattr(scripted, "ORACLE_SPEC", replace(scripted.ORACLE_SPEC, **changes))
        monkeypatch.setattr(registry, "SUBJECT_SPECS", Registry("wuglab.subjects", SubjectSpec))

    return replace_spec


def test_loading_every_spec_loads_neither_torch_nor_opengl():
    code = """import sys
from wuglab.subjects.registry import SUBJECT_SPECS
print(len(list(SUBJECT_SPECS.values())) >= 6, {"torch", "pyglet.gl"} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True set()\n"


@pytest.mark.parametrize("is_interactive", [False, True])
def test_interactive_subjects_run_singly_and_are_logged_as_unpaired(study_runner, change_oracle_spec, is_interactive):
    change_oracle_spec(is_interactive=is_interactive, description="volunteers")
    run_directory = study_runner.run_study(factors={"group": ["x", "y"]})
    statuses = [row["status"] for row in api.status(run_directory).subjects]
    assert statuses == ["complete", "waiting" if is_interactive else "complete"]
    with open_database(run_directory) as connection:
        log = StudyLog(connection)
    assert log.subject_descriptions == {"oracle": "volunteers"}
    assert can_pair(log.design_index, ["x", "y"]) != is_interactive


@pytest.mark.parametrize(("changes", "expected"), [({}, 1), ({"is_copyable": False}, 0), ({"is_frozen": True}, 0)])
def test_spec_determines_whether_a_test_runs_on_a_copy(
    study_runner, change_oracle_spec, monkeypatch, changes, expected
):
    change_oracle_spec(**changes)
    copy_subject = Mock(side_effect=lambda: scripted.OracleSubject(None, 0))
    monkeypatch.setattr(scripted.OracleSubject, "copy", copy_subject)
    study_runner.run_study(phases__training__learning=False)
    assert copy_subject.call_count == expected


def test_yoked_participant_waits_for_the_source_participant(study_runner, change_oracle_spec):
    change_oracle_spec(is_interactive=True)
    levels = {"yoked": {"types": [], "link": {"condition": "source"}}, "source": {"types": "naming", "link": None}}
    overrides = {"factors": {"group": levels}, "phases.training.trials": "$types", "phases.training.yoke": "$link"}
    with pytest.raises(api.InputError, match="participant 1 is yoked to participant 2"):
        api.run(study_runner.write_file(), study_runner.directory / "run", set=overrides, participant=1)
    run_directory = study_runner.run_study(out="run", **overrides)
    assert [row["status"] for row in api.status(run_directory).subjects] == ["waiting", "complete"]
