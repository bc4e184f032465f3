"""Predictions, the training check, exclusions and added analyses."""

import re
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from wuglab.analysis.hypotheses.prediction_tests import decide_verdict
from wuglab.analysis.stats.result import InferenceResult
from wuglab.common.errors import InputError
from wuglab.protocols import load_study
from wuglab.protocols.analysis_validation import find_analysis_warnings
from wuglab.protocols.models.predictions import Prediction

STUDIES = Path(__file__).parents[1] / "studies"


@pytest.mark.parametrize(
    ("claim", "interval", "p", "verdict"),
    [
        ({"greater_than": 0}, (1, 3), 0.01, "supported"),
        ({"greater_than": 0}, (1, 3), 0.06, "inconclusive"),
        ({"less_than": 0}, (1, 3), 0.01, "contradicted"),
        ({"less_than": 0}, (-1, 3), 0.3, "inconclusive"),
        ({"differs_from": 0}, (-3, -1), 0.01, "supported"),
        ({"greater_than": 0, "smallest_effect": 2}, (-1, 1.5), 0.6, "contradicted"),
        ({"greater_than": 0, "smallest_effect": 2}, (-1, 2.5), 0.6, "inconclusive"),
        ({"less_than": 0, "smallest_effect": 2}, (-1.5, 9), 0.6, "contradicted"),
        ({"differs_from": 0, "smallest_effect": 2}, (-2.5, 1), 0.6, "inconclusive"),
        ({"equivalent_to": 0, "within": 1}, (-0.5, 0.6), 0.01, "supported"),
        ({"equivalent_to": 0, "within": 1}, (1.5, 2), 0.99, "contradicted"),
        ({"equivalent_to": 0, "within": 1}, (0.5, 2), 0.7, "inconclusive"),
    ],
)
def test_verdicts_by_hand(claim, interval, p, verdict):
    result = InferenceResult(6, sum(interval) / 2, *interval, reference=0, p=p)
    assert decide_verdict(Prediction(claim="c", measure="m", **claim), result, p, pd.DataFrame())[0] == verdict


def test_planted_effects_get_their_verdicts(bias_report):
    predictions = bias_report.predictions
    assert predictions["verdict"].tolist() == ["supported", "inconclusive", "contradicted", "supported"]
    bias_by_condition = bias_report.tables["bias.subjects"].groupby("condition")["value"]
    expected = stats.ttest_rel(
        bias_by_condition.get_group("shapes-only").to_numpy(), bias_by_condition.get_group("colours-only").to_numpy()
    )
    assert predictions["p"].iloc[3] == approx(expected.pvalue)
    assert predictions["p_holm"].iloc[3] == approx(4 * expected.pvalue)


def test_each_prediction_type_detects_its_planted_effect(classes_page):
    verdicts = classes_page[0].predictions.set_index("claim")["verdict"]
    planted = [
        "Quick is sooner",
        "Classes are alike",
        "Sorted look deeper",
        "Sorted words cluster",
        "Words come later when slow",
    ]
    assert set(verdicts[planted]) == {"supported"}
    assert verdicts["Flat attend evenly"] == "contradicted"


def test_a_bias_of_subjects_who_did_not_learn_is_inconclusive(bias_run, copy_and_modify_log, analyse_run):
    failing = "subject IN (SELECT subject FROM subjects WHERE condition = 'colours-only' AND replicate < 2)"
    script = f"UPDATE trial_log SET correct = trial % 2 WHERE correct >= 0 AND {failing};"
    run = copy_and_modify_log(bias_run, f"{script} UPDATE block_log SET outcome = 'cap' WHERE learning AND {failing}")
    added_prediction = "{claim: Without them, measure: bias, where: colours-only, less_than: 0}"
    page, tables = analyse_run(run, f"exclude: [{{unlearned: true}}]\npredictions: [{added_prediction}]")
    first, last = page.predictions.iloc[0], page.predictions.iloc[-1]
    assert (first["verdict"], first["n"], first["exploratory"]) == ("inconclusive", 6, False)
    assert first["p"] < 0.001 and "4 of 6 in colours-only" in first["sentence"]
    assert (last["verdict"], last["n"], last["exploratory"]) == ("supported", 4, True)
    assert "removed two subjects" in page.chapters["Exploratory analyses"][0].paragraphs[-1]
    assert tables["bias"].rows["subjects"].tolist() == [6, 6, 6]


def test_a_short_phase_is_judged_by_its_end(run_study, analyse_run):
    changes = {"phases.training.until": {"at_most": {"trials": 600}}, "subjects.per_condition": 1}
    page = analyse_run(run_study("bias", set=changes | {"subjects.midpoint": 380, "subjects.rate": 0.1}))[1]
    assert page["training-check"].rows["learned"].tolist() == [True] * 3


def test_the_manuals_examples_run_as_an_added_analysis(bias_run, bias_report, analyse_run):
    manual = (Path(__file__).parents[3] / "docs" / "analysis.md").read_text(encoding="utf-8")
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    page, tables = analyse_run(
        bias_run, "".join(examples[1:]).partition("departures:")[0].replace("0.95, over", "0.85, over")
    )
    added = page.predictions[page.predictions["exploratory"]]
    assert len(added) == 7 and added["p"].notna().all() and added["verdict"].iloc[2] == "supported"
    pd.testing.assert_frame_equal(page.predictions.iloc[:4], bias_report.predictions, check_dtype=False)
    assert len(tables["exploratory.published"].rows) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("predictions:\n- {claim: c, measure: bais, less_than: 0}", r'added.yaml:2: .*Did you mean "bias"'),
        ("predictions:\n- {claim: c, measure: bias, where: colors-only, less_than: 0}", 'Did you mean "colours-only"'),
        ("analysis:\n  a: {accuracy: {phase: fresh, by: clas}}", r'added.yaml:2: .*Did you mean "class"'),
        ("analysis:\n  a: {preference: {toward: same-shap, against: same-colour}}", 'Did you mean "same-shape"'),
        ("phases: []", 'unknown key "phases"'),
    ],
)
def test_an_error_in_an_added_analysis_is_located(bias_run, analyse_run, text, message):
    with pytest.raises(InputError, match=message):
        analyse_run(bias_run, text)


def test_check_says_when_a_test_can_never_pass():
    def list_warnings(subjects):
        study = load_study(STUDIES / "classes.yaml", overrides={"subjects.per_condition": subjects})
        return find_analysis_warnings(study.protocol, study.conditions)

    assert len(list_warnings(1)) == 10
    assert [text for text in list_warnings(4) if "can never pass" in text and "Late midpoints" in text]
    assert list_warnings(8) == []
