"""The plug-in measure of docs/analysis.md works from its entry point, and a faulty plug-in gets a clear error."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from wuglab import api
from wuglab.common import registry
from wuglab.protocols.models.measure_registry import MEASURE_SPECS

MANUAL = (Path(__file__).parents[3] / "docs" / "analysis.md").read_text(encoding="utf-8")
MODULES = dict(re.findall(r"```python\n# (slowest_\w+)\.py\n(.*?)```", MANUAL, re.DOTALL))
ANALYSIS = {"longest": {"slowest": {"scale": 3, "by": "instruction"}}}


def reset_registry():
    registry._scan_entry_points.cache_clear()
    MEASURE_SPECS.__dict__.pop("_entry_points", None)
    MEASURE_SPECS._loaded_plugins.pop("slowest", None)
    for name in MODULES:
        sys.modules.pop(name, None)


@pytest.fixture
def plugin_directory(tmp_path, monkeypatch):
    """Install the manual's plug-in in a directory on `sys.path`."""
    directory = tmp_path / "site-packages"
    metadata_directory = directory / "slowest-1.5.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: slowest\nVersion: 1.5\n")
    (metadata_directory / "entry_points.txt").write_text("[wuglab.measures]\nslowest = slowest_spec:SLOWEST\n")
    for name, source in MODULES.items():
        (directory / f"{name}.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(directory)
    reset_registry()
    yield directory
    reset_registry()


def replace_text(path, old_text, new_text):
    source = path.read_text(encoding="utf-8")
    assert old_text in source
    path.write_text(source.replace(old_text, new_text), encoding="utf-8")


def test_plugin_reads_another_view_and_gets_tables_figures_and_verdicts(
    plugin_directory, study_runner, copy_and_modify_log
):
    replace_text(plugin_directory / "slowest_measure.py", 'view="trials"', 'view="plugin_view"')
    prediction = {"claim": "It is long", "measure": "longest", "greater_than": 0, "needs_learning": False}
    run_directory = study_runner.run_study(analysis=ANALYSIS, predictions=[prediction], subjects__per_condition=4)
    view = """CREATE VIEW plugin_view AS
        SELECT subject, condition, phase, tags, instruction, 100 + subject AS steps FROM trials"""
    report = api.report(copy_and_modify_log(run_directory, view))
    assert report.tables["longest"]["estimate"].tolist() == pytest.approx([3 * 102.5] * 3)
    assert report.tables["predictions"]["verdict"].tolist() == ["supported"]
    page = report.path.read_text(encoding="utf-8")
    assert "It was computed by slowest 1.5." in page
    assert "Diamonds are means" in page


def test_plugin_has_suggestions_and_a_schema_without_its_function_being_imported(plugin_directory, study_runner):
    assert 'Did you mean "slowest"?' in study_runner.get_check_error(analysis={"longest": "slowst"})
    assert 'Did you mean "scale"?' in study_runner.get_check_error(analysis={"longest": {"slowest": {"scal": 3}}})
    study_runner.check_study(analysis=ANALYSIS)
    assert "A factor on the number of steps." in str(api.schema())
    assert "slowest_measure" not in sys.modules


def test_broken_plugin_affects_only_protocols_that_use_it(plugin_directory, study_runner):
    (plugin_directory / "slowest_spec.py").write_text("import no_such_module\n")
    study_runner.check_study(analysis={"result": "accuracy"})
    assert "Repair or uninstall slowest" in study_runner.get_check_error(analysis=ANALYSIS)


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected"),
    [
        ("def compute_slowest", "def compute_other", "function_path .* cannot be imported"),
        ("return MeasureResult", "MeasureResult", "returned NoneType"),
        ('{"value": values}', '{"other": values}', "returned the parts"),
        ('"Steps", measure.by', '"Steps"', "without grouping it by"),
        ("AS value", "AS other", "without the columns"),
        ("query_table(query)", "query_table(query).assign(instruction='cow')", "several rows"),
        ("query_table(query)", "query_table(query).assign(subject=9)", r"subjects \[9\]"),
    ],
)
def test_invalid_result_is_refused(plugin_directory, study_runner, analyse_run, old_text, new_text, expected):
    replace_text(plugin_directory / "slowest_measure.py", old_text, new_text)
    with pytest.raises(api.InputError, match=expected):
        analyse_run(study_runner.run_study(analysis=ANALYSIS))


def test_report_names_a_measure_that_is_no_longer_installed(plugin_directory, study_runner):
    run_directory = study_runner.run_study(analysis=ANALYSIS)
    (plugin_directory / "slowest-1.5.dist-info" / "entry_points.txt").unlink()
    reset_registry()
    with pytest.raises(api.InputError, match='analysis.longest: .* "slowest".* Install the plug-in'):
        api.report(run_directory)


def test_loading_every_spec_imports_neither_pandas_nor_analysis():
    script = """
import sys
from wuglab.protocols.models.measure_registry import build_entry_model
assert build_entry_model().model_fields
assert not {"pandas", "wuglab.analysis"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
