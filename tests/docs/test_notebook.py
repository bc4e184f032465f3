"""Executes the example notebook in a real kernel, with real worker processes."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

from wuglab import api

NOTEBOOK_PATH = Path(__file__).parents[2] / "examples" / "notebook.ipynb"


def test_example_notebook_learns_and_displays_its_results(tmp_path):
    notebook = nbformat.read(NOTEBOOK_PATH, as_version=4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code_cells)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}, startup_timeout=600).execute()
    design, preview, result, trials, figure = (cell.outputs[-1].data for cell in code_cells[1:])
    assert "without instruction</th>" in design["text/html"]
    assert preview["text/html"].count("<img") == 2
    assert result["text/plain"] == "<RunResult of runs/colour-learner: 8 complete>"
    assert ">supported</td>" in result["text/html"]
    assert "<img" in result["text/html"]
    assert "<table" in trials["text/html"]
    assert "image/png" in figure
    run = tmp_path / "runs" / "colour-learner"
    accuracy = api.load_trials(run, "test").groupby("words")["correct"].mean()
    assert accuracy["colours"] > 0.8 > 0.7 > accuracy["shapes"]
    assert not any(b"cloudpickle" in path.read_bytes() for path in run.rglob("*") if path.is_file())
