"""Which subjects a test uses, how they are paired, and how the methods count them."""

import pytest
from pytest import approx
from scipy import stats

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.report.builder import format_subtitle
from wuglab.analysis.report.methods_section import build_methods_sections
from wuglab.db.reader import open_database
from wuglab.protocols.models.analysis import AnalysisPlan

AS_PEOPLE = """UPDATE conditions SET design = json_set(design, '$.subjects.kind', 'human');
UPDATE study SET value = '{"human": {"description": "people", "is_interactive": true}}' WHERE key = 'subject_kinds';"""
DIFFERENCE = {"measure": "bias", "where": "shapes-only", "greater_than": "colours-only"}
SPEED = {"speed": {"trials_to_criterion": {"phase": "training"}}}


def build_analysis(connection, predictions=(), **sections):
    log = StudyLog(connection)
    claims = [{"claim": "c", "needs_learning": False} | prediction for prediction in predictions]
    analyses = AnalysisPlan.model_validate({"analysis": SPEED, "predictions": claims} | sections)
    return StudyAnalysis(log, analyses.model_copy(update={"analysis": log.protocol.analysis | analyses.analysis}))


def build_dropout_script(subject_filter):
    subjects = f"subject IN (SELECT subject FROM subjects WHERE {subject_filter})"
    tables = "recording_log", "object_log", "trial_log", "block_log"
    deletions = "".join(f"DELETE FROM {table} WHERE {subjects};" for table in tables)
    return f"{deletions} UPDATE subject_log SET status = 'waiting' WHERE {subjects};"


def test_people_are_independent_and_are_not_averaged(bias_run, copy_and_modify_log):
    script = AS_PEOPLE + build_dropout_script("condition = 'shapes-only' AND replicate < 2")
    correlation = {"measure": "bias", "correlated_with": "speed", "differs_from": 0}
    with open_database(copy_and_modify_log(bias_run, script)) as connection:
        difference, correlated = build_analysis(connection, [DIFFERENCE, correlation]).prediction_results
    first, second = (cell["value"] for _, cell in difference.rows.groupby("cell"))
    assert (difference.result.n, correlated.result.n) == (10, 16)
    assert difference.result.p == approx(stats.ttest_ind(first, second, equal_var=False).pvalue)


def test_a_machine_without_its_partner_is_kept_and_the_methods_count_who_ran(bias_run, copy_and_modify_log):
    with open_database(
        copy_and_modify_log(bias_run, build_dropout_script("condition = 'shapes-only' AND replicate < 2"))
    ) as connection:
        (verdict,) = build_analysis(connection, [DIFFERENCE]).prediction_results
        text = build_methods_sections(StudyLog(connection))[0].paragraphs[0]
        assert format_subtitle(StudyLog(connection)).startswith("16 subjects")
    means = verdict.rows.groupby("cell")["value"].mean()
    assert (verdict.result.n, verdict.result.estimate) == approx((10, means[0] - means[1]))
    assert "Of 18 planned subjects, 16 gave data and 16 completed" in text
    assert "4 complete subjects of 6 planned in the shapes-only condition" in text


def test_a_claim_about_a_condition_without_data_is_inconclusive(bias_run, copy_and_modify_log):
    with open_database(copy_and_modify_log(bias_run, build_dropout_script("condition = 'shapes-only'"))) as connection:
        (verdict,) = build_analysis(connection, [{"measure": "bias", "less_than": 0}]).prediction_results
    assert verdict.result.p < 0.05
    assert (verdict.verdict, verdict.reason) == ("inconclusive", "No subject has data in shapes-only.")


@pytest.fixture
def capped_run(bias_run, copy_and_modify_log):
    """Only subject 1 is censored, at 8,000 trials. The others meet the criterion at 4,000 plus their number."""
    script = """
    UPDATE block_log SET outcome = 'criterion', trials = 4000 + subject, criterion_at = 4000 + subject WHERE learning;
    UPDATE block_log SET outcome = 'cap', trials = 8000, criterion_at = NULL WHERE learning AND subject = 1;
    """
    return copy_and_modify_log(bias_run, script)


def test_an_exclusion_knows_that_a_censored_time_exceeds_the_cap(capped_run):
    with open_database(capped_run) as connection:
        too_slow = build_analysis(connection, exclude=[{"measure": "speed", "greater_than": 8000}])
        too_fast = build_analysis(connection, exclude=[{"measure": "speed", "less_than": 9000}])
    assert list(too_slow.excluded_subjects) == [1]
    assert list(too_fast.excluded_subjects) == list(range(2, 19))


def test_censoring_cannot_show_that_a_difference_is_small(capped_run):
    prediction = {"measure": "speed", "contrast": {"colours-only": 1, "balanced": -1}, "less_than": 5000}
    with open_database(capped_run) as connection:
        (verdict,) = build_analysis(connection, [prediction]).prediction_results
    assert verdict.verdict == "inconclusive"
    assert "only a difference against 0" in verdict.result.note
