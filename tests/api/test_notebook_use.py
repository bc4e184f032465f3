"""Protocols as dicts, subject classes in `__main__`, and the objects that a notebook displays."""

import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from wuglab import api
from wuglab.api.pictures import PicturePath, ReportFigures
from wuglab.engine.execution.subject_code import compute_code_checksums

CELL = """
import numpy as np
lazy import side_module
from wuglab.subjects import Settings, Subject

OFFSETS = np.zeros(2, int)
WORDS = {"cow", "mug", "hat"}
UNUSED = 1

def choose(allowed, depth=1):
    return choose(allowed, depth - 1) if depth else allowed.argmax(1) + OFFSETS[side_module.SIDE]

class Base(Subject):
    resolution = 0

class Mine(Base):
    class Settings(Settings):
        rate: float = 0.5

    def begin(self, briefing):
        super().begin(briefing)
        assert all(word in WORDS for word in briefing.instructions)

    def respond(self, view):
        return choose(view.allowed)
"""


@pytest.fixture
def execute_cell(study_runner, monkeypatch):
    """Return a function that executes source in a new `__main__`, as after a kernel restart, and returns `Mine`."""
    study_runner.write_file("SIDE = 0\n", "side_module.py")
    monkeypatch.syspath_prepend(study_runner.directory)

    def execute(source=CELL):
        module = ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", module)
        exec(compile(source, f"<cell-{id(module)}>", "exec"), vars(module))
        return module.Mine

    yield execute
    sys.modules.pop("side_module", None)


def test_checksum_changes_only_with_what_the_class_uses(execute_cell, tmp_path):
    def compute_checksums(source):
        execute_cell(source)
        return compute_code_checksums("__main__:Mine", tmp_path)

    expected = compute_checksums(CELL)
    assert expected.keys() == {"__main__", "side_module"}
    assert compute_checksums("# A comment.\n" + CELL.replace("UNUSED = 1", "UNUSED = 2")) == expected
    edits = {
        "argmax": "argmin",
        "np.zeros": "np.ones",
        '"hat"': '"cap"',
        "depth=1": "depth=2",
        "resolution = 0": "resolution = 8",
        "0.5": "0.25",
        "all(": "any(",
    }
    for old_text, new_text in edits.items():
        assert compute_checksums(CELL.replace(old_text, new_text)) != expected, old_text


def test_main_class_resumes_unless_it_is_edited(execute_cell, study_runner):
    run = study_runner.run_study(out="run", subjects__kind=execute_cell())
    study_runner.run_study(out="run", subjects__kind=execute_cell(), subjects__per_condition=2)
    assert study_runner.query_rows(run, "SELECT count(*), max(side) FROM trials") == [(120, 0)]
    edited_class = execute_cell(CELL.replace("np.zeros", "np.ones"))
    with pytest.raises(api.InputError, match="the subject's class, .* has changed"):
        study_runner.run_study(out="run", subjects__kind=edited_class, subjects__per_condition=3)
    study_runner.write_file("SIDE = 1\n", "side_module.py")
    with pytest.raises(api.InputError, match="side_module.py: it has changed"):
        study_runner.run_study(out="run", subjects__kind=execute_cell(), subjects__per_condition=3)


def test_unusable_main_class_is_refused(execute_cell, study_runner):
    stale_class = execute_cell()
    current_class = execute_cell()
    with pytest.raises(api.InputError, match="has been redefined"):
        api.check(study_runner.write_file(), subjects=stale_class)
    with pytest.raises(api.InputError, match="Move the class to a module"):
        api.run(study_runner.write_file(), study_runner.directory / "run", subjects=current_class, on="submitit")
    with pytest.raises(api.InputError, match="cannot be sent to a worker process"):
        study_runner.run_study(subjects__kind=execute_cell(f"{CELL}\nimport threading\nWORDS = threading.Lock()"))
    cached_class = execute_cell(f"{CELL}\nimport functools\nchoose = functools.cache(choose)")
    with pytest.raises(api.InputError, match="the decorator of choose"):
        study_runner.run_study(subjects__kind=cached_class)


def test_dict_protocol_is_read_like_its_file(study_runner):
    protocol = YAML(typ="safe").load(study_runner.naming_protocol)
    protocol["sets"]["things"] = np.array(protocol["sets"]["things"])
    assert api.check(protocol, set={"phases.training.count": 12}) == study_runner.check_study(
        phases__training__count=12
    )
    assert protocol["phases"][0]["count"] == 60
    protocol["phases"][0]["cuont"] = 1
    with pytest.raises(api.InputError, match="^protocol: phases.training.cuont: "):
        api.check(protocol)


def test_trials_have_factors_and_tags_as_columns(study_runner):
    run = study_runner.run_study(
        factors={"group": ["a", "b"]},
        trials__naming__tags={"gap": 0.5, "code": "007", "side": "left"},
        phases__training__count=6,
    )
    trials = api.load_trials(run)
    assert (trials["s"] == trials["instruction"]).all()
    assert trials["group"].tolist() == ["a"] * 6 + ["b"] * 6
    assert trials[["gap", "code", "side (tag)"]].drop_duplicates().to_numpy().tolist() == [[0.5, "007", "left"]]
    assert set(trials["side"]) == {0, 1}
    with pytest.raises(api.InputError, match='Did you mean "training"'):
        api.load_trials(run, "trainig")


def test_displayed_text_is_escaped(study_runner):
    markup = "<script>x</script>"
    design = study_runner.check_study(name=markup, factors={"group": ["<script>", "b"]})
    subject = {"subject": 1, "condition": markup, "status": "failed", "phase": markup, "trials": 0, "reason": markup}
    predictions = pd.DataFrame([{"claim": markup, "verdict": "supported", "sentence": markup}])
    report = api.Report(study_runner.directory / markup, predictions, [markup], {}, ReportFigures({}))
    result = api.RunResult(study_runner.directory, [subject] * 1000, False, report, False)
    picture = PicturePath(study_runner.write_file("", '"><script>.png'))
    for value in design, result, report, picture:
        assert "<script" not in value._repr_html_()
        assert "&lt;script&gt;" in value._repr_html_()
        assert len(repr(value)) < 250
    assert not hasattr(picture.parent, "_repr_html_")
