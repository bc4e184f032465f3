import pytest


@pytest.fixture
def get_failure_reason(study_runner):
    """Return a function that runs a study in the directory `run`, and returns why its one subject failed."""

    def run_failing_study(text, **options):
        with pytest.raises(AssertionError):
            study_runner.run_study(text, out="run", **options)
        [(reason,)] = study_runner.query_rows(study_runner.directory / "run", "SELECT reason FROM subjects")
        return reason

    return run_failing_study
