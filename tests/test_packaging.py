"""The wheel holds every file of every package."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]


def test_wheel_contains_every_package_file(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    source_directory = tmp_path / "source"
    for package in project["tool"]["pyright"]["include"]:
        shutil.copytree(ROOT / package, source_directory / package, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    source_files = [path for path in source_directory.rglob("*") if path.is_file()]
    expected = {f"wuglab/{path.relative_to(source_directory).as_posix()}" for path in source_files}
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, source_directory)

    build_script = "import sys; from setuptools import build_meta; build_meta.build_wheel(sys.argv[1])"
    subprocess.run([sys.executable, "-c", build_script, tmp_path], cwd=source_directory, check=True)

    (wheel_path,) = tmp_path.glob("*.whl")
    with ZipFile(wheel_path) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
