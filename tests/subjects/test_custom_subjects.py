import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from wuglab import api
from wuglab.subjects import Subject

EXAMPLES = Path(__file__).parents[2] / "examples"


class RandomSubject(Subject):
    resolution = 0

    def respond(self, view):
        return (view.allowed * view.rng.random(view.allowed.shape)).argmax(1)


class UnseededSubject(RandomSubject):
    def respond(self, view):
        return (view.allowed * np.random.default_rng().random(view.allowed.shape)).argmax(1)


class UnsavedStateSubject(RandomSubject):
    call_count = 0

    def respond(self, view):
        self.call_count += 1
        return np.full(len(view.rooms), 6 + (self.call_count % 3 == 0))


class InvalidMoveSubject(RandomSubject):
    def respond(self, view):
        return np.zeros(len(view.rooms), int)


class UnserialisableStateSubject(RandomSubject):
    def state(self):
        return {"weights": object()}


@pytest.mark.parametrize(
    ("subject_class", "message"),
    [
        (UnseededSubject, "two different runs"),
        (UnsavedStateSubject, "once restored"),
        (InvalidMoveSubject, "view.allowed rules out"),
        (UnserialisableStateSubject, "not object"),
        (Subject, "neither respond"),
        (int, "not a subclass"),
    ],
)
def test_check_subject_reports_each_violation(subject_class, message):
    with pytest.raises(api.InputError, match=message):
        api.check_subject(subject_class)


def test_example_subject_conforms_and_learns_only_colours(study_runner):
    api.check_subject(runpy.run_path(str(EXAMPLES / "prototypes.py"))["Prototypes"], rate=0.2)
    result = api.run(
        EXAMPLES / "prototypes.yaml", study_runner.directory / "a", set={"subjects.per_condition": 1}, report=False
    )
    accuracy = dict(
        study_runner.query_rows(result, "SELECT condition, avg(correct) FROM trials WHERE phase = 'test' GROUP BY 1")
    )
    assert accuracy["colours"] > 0.8 > 0.7 > accuracy["shapes"]


def test_only_run_imports_subject_code_and_validates_its_settings(study_runner):
    shutil.copy(EXAMPLES / "prototypes.yaml", study_runner.directory)
    study_runner.write_file(
        (EXAMPLES / "prototypes.py").read_text() + "\nopen('imported', 'w').close()\n", "prototypes.py"
    )
    invalid_run = study_runner.run_cli("run", "prototypes.yaml", "--out", "a", subjects__rat=1)
    assert invalid_run.returncode == 2
    assert 'Did you mean "rate"?' in invalid_run.stderr
    assert (
        study_runner.run_cli(
            "run", "prototypes.yaml", "--out", "a", "--no-report", subjects__per_condition=1, phases__training__count=24
        ).returncode
        == 0
    )
    (study_runner.directory / "imported").unlink()
    for command in (
        ("check", "prototypes.yaml"),
        ("report", "a"),
        ("replay", "a", "--subject", 1, "--trial", 1, "--out", "t.png"),
    ):
        assert study_runner.run_cli(*command).returncode == 0
    assert not (study_runner.directory / "imported").exists()
