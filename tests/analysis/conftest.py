import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.report.builder import build_report_page
from wuglab.api.results import report
from wuglab.api.runs import run
from wuglab.db.reader import open_database

STUDIES_DIRECTORY = Path(__file__).parent / "studies"


@pytest.fixture(scope="session")
def run_study(tmp_path_factory):
    """Run one of the planted studies, or a protocol's text."""

    def run_to_completion(study, **options):
        directory = tmp_path_factory.mktemp("run")
        path = STUDIES_DIRECTORY / f"{study}.yaml"
        if "\n" in study:
            path = directory / "study.yaml"
            path.write_text(study, encoding="utf-8")
        result = run(path, directory / "run", jobs=1, report=False, **options)
        assert not result.failed
        return result.run_directory

    return run_to_completion


@pytest.fixture(scope="session")
def bias_run(run_study):
    return run_study("bias")


@pytest.fixture(scope="session")
def classes_run(run_study):
    return run_study("classes")


@pytest.fixture(scope="session")
def detection_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("detection")
    for name in "detection.yaml", "observer.py":
        shutil.copy(STUDIES_DIRECTORY / name, directory)
    (directory / "patches").mkdir()
    for grey in range(90, 140, 10):
        Image.new("L", (4, 4), grey).save(directory / "patches" / f"{'yes' if grey > 110 else 'no'}-{grey}.png")
    result = run(directory / "detection.yaml", directory / "run", jobs=1, report=False)
    assert not result.failed
    return result.run_directory


@pytest.fixture(scope="session")
def bias_report(bias_run):
    return report(bias_run)


@pytest.fixture(scope="session")
def analyse_run(tmp_path_factory):
    """Return a run's page and its tables without drawing figures. `text` is an optional added analysis."""

    def analyse(directory, text=None):
        path = tmp_path_factory.mktemp("analysis") / "added.yaml"
        path.write_text(text or "", encoding="utf-8")
        with open_database(directory) as connection:
            page = build_report_page(StudyLog(connection), path if text else None)
        sections = [section for chapter in page.chapters.values() for section in chapter]
        return page, {table.name: table for section in sections for table in section.tables}

    return analyse


@pytest.fixture(scope="session")
def classes_page(classes_run, analyse_run):
    return analyse_run(classes_run)


@pytest.fixture
def copy_and_modify_log(tmp_path):
    """A copy of a run's log after some SQL."""

    def copy_and_modify(directory, script):
        shutil.copy(directory / "study.sqlite", tmp_path)
        with closing(sqlite3.connect(tmp_path / "study.sqlite")) as connection:
            connection.executescript(script)
        return tmp_path

    return copy_and_modify
