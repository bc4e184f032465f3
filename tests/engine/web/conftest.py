"""A served study, in the test process."""

from contextlib import contextmanager

import pytest

from wuglab.engine.validation.validator import load_and_validate_study
from wuglab.engine.web.server import open_cohort

BROWSER_SECTION = """
browser:
  consent: "You are paid $5 {in all}."
  debriefing: It was about words.
  completion_code: C0DE1234
"""


@pytest.fixture
def open_served_cohort(study_runner):
    """Return a context manager that opens the run `web`, as each start of a server does."""

    @contextmanager
    def open_served_cohort(text=study_runner.naming_protocol, out="web", **overrides):
        overrides = study_runner.build_overrides({"subjects__resolution": 42} | overrides)
        path = study_runner.write_file(text + BROWSER_SECTION)
        study = load_and_validate_study(path, subjects="human", overrides=overrides)
        with open_cohort(study, study_runner.directory / out) as cohort:
            yield cohort

    return open_served_cohort
