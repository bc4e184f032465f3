import re
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import logistic, norm

from wuglab import api
from wuglab.analysis.stats.psychometric_fitting import fit_psychometric_function
from wuglab.analysis.stats.signal_detection import compute_detection_indices

LEVELS = np.arange(1.0, 8.0)


def test_detection_indices_match_hand_worked_values():
    # 20.5 / 21 and 0.5 / 21 have the z scores +1.98075 and -1.98075.
    assert compute_detection_indices(20, 20, 0, 20) == pytest.approx((3.9615, 0), abs=1e-4)
    # 7.5 / 10 and 4.5 / 10 have the z scores +0.67449 and -0.12566.
    assert compute_detection_indices(7, 9, 4, 9) == pytest.approx((0.80015, -0.27441), abs=1e-5)
    # (9 + 0.25) / 10.5 and (3 + 0.75) / 31.5 have the z scores +1.17976 and -1.17976.
    assert compute_detection_indices(9, 10, 3, 30) == pytest.approx((2.35952, 0), abs=1e-4)


@settings(max_examples=30)
@given(st.integers(1, 500), st.integers(1, 500))
def test_a_constant_response_has_no_sensitivity(signal_count, noise_count):
    always_no = compute_detection_indices(0, signal_count, 0, noise_count)
    always_yes = compute_detection_indices(signal_count, signal_count, noise_count, noise_count)
    assert always_no.d_prime == always_yes.d_prime == 0
    assert always_no.criterion > 0 > always_yes.criterion


@pytest.mark.parametrize(("family", "link"), [("normal", "Probit"), ("logistic", "Logit")])
def test_a_fit_without_lapses_equals_binomial_regression(family, link):
    positive_counts = np.array([38, 35, 31, 17, 12, 3, 1])
    fit = fit_psychometric_function(LEVELS, positive_counts, np.full(7, 40), None, family, max_lapse_rate=0)
    outcomes = np.column_stack([positive_counts, 40 - positive_counts])
    model = sm.GLM(outcomes, sm.add_constant(LEVELS), sm.families.Binomial(getattr(sm.families.links, link)()))
    intercept, coefficient = model.fit().params
    density = (norm if family == "normal" else logistic).pdf(0)
    assert (fit.threshold, fit.slope) == pytest.approx((-intercept / coefficient, coefficient * density), rel=1e-3)


@pytest.mark.parametrize(("guess_rate", "scale"), [(0.5, 1), (0.25, 1e-3), (None, 1e4)])
def test_a_fit_recovers_planted_parameters_in_any_unit(guess_rate, scale):
    lower_asymptote = 0.03 if guess_rate is None else guess_rate
    probabilities = lower_asymptote + (0.97 - lower_asymptote) * norm.cdf(LEVELS, 3.4, 0.8)
    fit = fit_psychometric_function(LEVELS * scale, 1000 * probabilities, np.full(7, 1000), guess_rate)
    expected = (3.4 * scale, (0.97 - lower_asymptote) * norm.pdf(0, 0, 0.8 * scale), 0.03)
    assert (fit.threshold, fit.slope, fit.lapse_rate) == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize(
    ("positive_counts", "expected_threshold", "expected_note"),
    [
        ([51, 47, 55, 49, 52, 45, 50], np.nan, "no detectable change"),
        ([100] * 7, np.nan, "no detectable change"),
        ([85, 93, 97, 99, 100, 100, 100], np.nan, "outside the levels"),
        ([50, 50, 50, 100, 100, 100, 100], 3.5, "too steep"),
        ([50, 100], np.nan, "fewer than 3"),
    ],
)
def test_unidentified_values_are_missing(positive_counts, expected_threshold, expected_note):
    count = len(positive_counts)
    fit = fit_psychometric_function(LEVELS[:count], np.array(positive_counts), np.full(count, 100), 0.5)
    assert fit.threshold == pytest.approx(expected_threshold, nan_ok=True)
    assert np.isnan(fit.slope)
    assert expected_note in fit.note


def test_a_planted_observer_is_recovered_from_a_run(detection_run, analyse_run):
    page, tables = analyse_run(detection_run)

    def get_values(name, part):
        rows = tables[f"{name}.subjects"].rows
        return rows.loc[rows["part"] == part, "value"].tolist()

    # The standard errors are about 0.07 for d', 0.035 for c, 0.4 for the threshold and 4% for the slope.
    assert get_values("detection", "d_prime") == pytest.approx([2] * 3, abs=0.25)
    assert get_values("detection", "criterion") == pytest.approx([0.2] * 3, abs=0.12)
    assert get_values("curve", "threshold") == pytest.approx([112] * 3, abs=1.5)
    assert get_values("curve", "slope") == pytest.approx([norm.pdf(0, 0, 10)] * 3, rel=0.15)
    assert get_values("n-back", "d_prime") == [0] * 3
    ratings = tables["rating.subjects"].rows.groupby("p.answer", observed=True)["value"].mean()
    expected_ratings = [1 + norm.cdf(112, greys, 10).mean() for greys in ([90, 100, 110], [120, 130])]
    assert [ratings["no"], ratings["yes"]] == pytest.approx(expected_ratings, abs=0.15)
    counts = tables["n-back.response-counts"].rows
    assert (counts["signals"] + counts["noises"]).tolist() == [60 * 6] * 3
    figures = {
        name: spec for chapter in page.chapters.values() for part in chapter for name, spec in part.figures.items()
    }
    assert len(figures["curve.1"].create_figure().axes[0].lines) == 3


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ({"signal_detection": {"signal": "yess"}}, 'no key or option named "yess" here. Did you mean "yes"?'),
        ({"signal_detection": {"signal": ["yes", "no"]}}, "includes every response"),
        ({"signal_detection": {"signal": "yes", "noise": "lure"}}, "needs a trial type with a sequence"),
        ({"rating": {"phase": "rating"}}, "several scales. Set step to 0 or 1"),
        ({"rating": {}}, "no trial here has a scale"),
        ({"psychometric": {"over": "p.gray"}}, 'no item of p has the field "gray"'),
        ({"psychometric": {"over": "p.answer"}}, '"p.answer" is never a number'),
        ({"psychometric": {"over": "p.grey", "by": "p.grey"}}, "Remove it from by"),
    ],
)
def test_invalid_settings_are_refused(detection_run, measure, expected):
    with pytest.raises(api.InputError, match=re.escape(expected)):
        api.check(detection_run.parent / "detection.yaml", set={"analysis.curve": measure})


def test_the_manual_example_recovers_the_planted_accuracy(study_runner, analyse_run):
    page = (Path(__file__).parents[3] / "docs" / "psychophysics.md").read_text(encoding="utf-8")
    run = study_runner.run_study(re.findall(r"(?ms)^```yaml\n(.*?)^```", page)[0], subjects__per_condition=2)
    rows = analyse_run(run)[1]["detection.subjects"].rows
    assert rows.loc[rows["part"] == "d_prime", "value"].mean() == pytest.approx(2 * norm.ppf(0.8), abs=0.35)
