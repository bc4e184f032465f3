import subprocess
import sys

import pytest


@pytest.mark.parametrize("arguments", [["list"], ["check", "first-words"], ["sql", "run", "SELECT 1"]])
def test_quick_commands_import_no_heavy_library(study_runner, arguments):
    study_runner.run_study(out="run")
    script = f"""
import sys
from wuglab.cli import main
assert main({arguments!r}) == 0
heavy_modules = {{"matplotlib", "pandas", "pyglet.gl", "scipy.stats", "torch", "transformers"}} & set(sys.modules)
assert not heavy_modules, heavy_modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=study_runner.directory, check=True)
