"""The tests agree with independent implementations, and say so plainly when the data allow none."""

from functools import partial

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats.oneway import anova_oneway
from statsmodels.stats.proportion import proportion_confint

from wuglab.analysis.formatting import describe_result
from wuglab.analysis.stats import survival
from wuglab.analysis.stats.contrasts import estimate_correlation, estimate_factorial_effect, estimate_weighted_contrast
from wuglab.analysis.stats.inference import (
    adjust_p_values_holm,
    estimate_contrast,
    estimate_group_mean,
    estimate_spearman_correlation,
    run_equivalence_test,
)

VALUES = np.random.default_rng(1).normal([0.2, 1, 0.5, 2], [1, 2, 0.5, 1], (9, 4))
A, B = VALUES.T[:2]

# Freireich et al. (1963), weeks of remission. The expected values below are from lifelines 0.30.3.
DRUG = np.array([6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35.0])
PLACEBO = np.array([1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23.0])
RELAPSED = np.arange(21) < 9


def build_table(values, conditions=None, **extra_columns):
    """A matrix of replicates by cells as a table. By default each cell is a condition."""
    replicate, cell = (index.ravel() for index in np.indices(values.shape))
    condition = cell if conditions is None else np.array(conditions)[cell]
    columns = {"subject": 100 * condition + replicate, "replicate": replicate, "cell": cell, "condition": condition}
    return pd.DataFrame(
        columns | {"value": values.ravel()} | {name: column.ravel() for name, column in extra_columns.items()}
    )


def get_first_row(table):
    return {name.replace("-", "_"): value for name, value in table.iloc[0].items()}


@pytest.mark.parametrize(
    ("compute_actual", "compute_expected"),
    [
        (lambda: estimate_group_mean(A, 0.5), lambda: pingouin.ttest(A, 0.5)),
        (
            lambda: estimate_weighted_contrast(build_table(VALUES[:, :2]), [1, -1], 0, True),
            lambda: pingouin.ttest(A, B, paired=True),
        ),
        (
            lambda: estimate_weighted_contrast(build_table(VALUES[:, :2]), [1, -1], 0, False),
            lambda: pingouin.ttest(A, B, correction=True),
        ),
    ],
)
def test_t_tests_agree_with_pingouin(compute_actual, compute_expected):
    result, table = compute_actual(), compute_expected()
    expected = get_first_row(table)
    assert (result.statistic, result.df, result.p) == approx((expected["T"], expected["dof"], expected["p_val"]))
    assert [result.low, result.high] == approx(list(table.filter(like="CI95").iloc[0, 0]), abs=0.006)
    assert abs(result.effect_size) == approx(
        abs((A - B).mean()) / (A - B).std(ddof=1) if result.effect == "dz" else expected["cohen_d"]
    )


def test_equivalence_agrees_with_pingouin():
    result = run_equivalence_test(partial(estimate_contrast, [A - B]), 0, 2)
    assert result.p == approx(2 * pingouin.tost(A, B, bound=2, paired=True)["pval"].iloc[0])


def test_repeated_measures_agree_with_pingouin():
    table = build_table(VALUES)
    result = estimate_factorial_effect(table, [4], paired=True)
    expected = get_first_row(pingouin.rm_anova(table, "value", "cell", "replicate", correction=True, effsize="np2"))
    assert (result.statistic, result.p, result.effect_size) == approx(
        (expected["F"], expected["p_GG_corr"], expected["np2"])
    )


def test_independent_groups_agree_with_brown_and_forsythe():
    result, expected = (
        estimate_factorial_effect(build_table(VALUES), [4], paired=False),
        anova_oneway(VALUES.T, use_var="bf"),
    )
    assert (result.statistic, result.p) == approx((expected.statistic, expected.pvalue))


def test_a_mixed_interaction_agrees_with_pingouin():
    table = build_table(VALUES, [0, 0, 1, 1])
    expected = pingouin.mixed_anova(table.assign(level=table["cell"] % 2), "value", "level", "subject", "condition")
    assert estimate_factorial_effect(table, [2, 2], paired=False).statistic ** 2 == approx(expected["F"].iloc[2])


def test_pooled_conditions_count_equally_and_a_replicate_once():
    table = build_table(VALUES[:, :3]).assign(cell=lambda rows: (rows["cell"] == 2).astype(int))
    result = estimate_weighted_contrast(table, [1, -1], 0, True)
    assert (result.n, result.p) == approx((9, stats.ttest_rel((A + B) / 2, VALUES[:, 2]).pvalue))


def test_a_missing_partner_discards_no_other_subject():
    def estimate_difference(kept):
        return A[kept[kept > 0]].mean() - B[kept].mean()

    replicates = np.arange(9)
    deleted = np.array([estimate_difference(np.delete(replicates, index)) for index in replicates])
    standard_error = np.sqrt(8 * deleted.var())
    result = estimate_weighted_contrast(build_table(VALUES[:, :2]).iloc[1:], [1, -1], 0, True)
    assert (result.n, result.df, result.estimate) == approx((17, 7, estimate_difference(replicates)))
    assert result.p == approx(2 * stats.t.sf(abs(result.estimate) / standard_error, 7))
    assert estimate_factorial_effect(build_table(VALUES).iloc[1:], [4], True).n == 35


def test_a_correlation_keeps_incomplete_replicates():
    table = build_table(VALUES, [0, 0, 1, 1]).assign(cell=lambda rows: rows["cell"] % 2)
    expected = stats.spearmanr(VALUES[:, 0] + VALUES[:, 2], VALUES[:, 1] + VALUES[:, 3]).statistic
    assert estimate_correlation(table, True).estimate == approx(expected)
    assert estimate_correlation(table.iloc[2:], True).n == 9
    assert estimate_correlation(table, False).estimate == approx(
        stats.spearmanr(VALUES[:, ::2].ravel(), VALUES[:, 1::2].ravel()).statistic
    )


@pytest.mark.parametrize("paired", [True, False])
def test_two_constant_groups_get_the_exact_test(paired):
    result = estimate_weighted_contrast(build_table(np.tile([1, 0.5], (4, 1))), [1, -1], 0, paired, (0, 1))
    assert result.p == approx(stats.fisher_exact([[4, 0], [0, 4]]).pvalue)
    assert "exact permutation test, p = .029" in describe_result("the difference", result)


@pytest.mark.parametrize("first_row", [0, 5])
def test_between_subjects_partial_eta_squared_agrees_with_pingouin(first_row):
    table = build_table(VALUES).iloc[first_row:]
    expected = pingouin.anova(table, "value", "cell", effsize="np2")["np2"].iloc[0]
    assert estimate_factorial_effect(table, [4], paired=False).effect_size == approx(expected)


def test_mixed_partial_eta_squared_agrees_with_pingouin():
    table = build_table(np.c_[VALUES, VALUES[::-1, :2]], [0, 0, 0, 1, 1, 1])
    expected = pingouin.mixed_anova(table.assign(level=table["cell"] % 3), "value", "level", "subject", "condition")
    assert estimate_factorial_effect(table, [2, 3], paired=False).effect_size == approx(expected["np2"].iloc[2])


def test_a_bounded_mean_has_the_korn_graubard_interval():
    values = np.array([0.15, 0.47, 0.63, 0.82, 0.83, 0.98])
    mean = values.mean()

    def get_limits(alpha):
        size = mean * (1 - mean) / stats.sem(values) ** 2 * (stats.norm.isf(alpha / 2) / stats.t.isf(alpha / 2, 5)) ** 2
        return np.array(proportion_confint(mean * size, size, alpha, method="beta"))

    result = estimate_group_mean(values, 0.25, (0, 1))
    assert [result.low, result.high] == approx(get_limits(0.05))
    assert get_limits(result.p)[0] == approx(0.25)
    assert result.p < 0.05 and result.low > 0.25
    mirrored = estimate_group_mean(10 - 20 * values, 5, (-10, 10))
    assert (mirrored.p, mirrored.high) == approx((result.p, 10 - 20 * result.low))


def test_a_positive_mean_agrees_with_a_gamma_model():
    fit = GLM(PLACEBO / 10, np.ones(21), family=families.Gamma(families.links.Log())).fit(use_t=True)
    result = estimate_group_mean(PLACEBO / 10, 1, (0, None))
    assert [result.low, result.high, result.p] == approx([*np.exp(fit.conf_int()[0]), fit.pvalues[0]], rel=1e-5)


def test_spearman_agrees_with_an_exact_permutation_test():
    x, y = np.round(A[:6]), B[:6]
    ranks = stats.rankdata(y) - 3.5
    size = lambda permuted, axis: abs(permuted @ ranks)  # noqa: E731
    exact = stats.permutation_test([stats.rankdata(x)], size, permutation_type="pairings", alternative="greater")
    result = estimate_spearman_correlation(x, y)
    assert (result.estimate, result.p) == approx((pingouin.corr(x, y, method="spearman")["r"].iloc[0], exact.pvalue))


def test_holm_by_hand():
    assert adjust_p_values_holm([0.01, 0.04, np.nan, 0.03]) == approx([0.04, 0.09, np.nan, 0.09], nan_ok=True)


def test_survival_agrees_with_lifelines():
    assert (survival.compute_median_time(DRUG, RELAPSED), survival.compute_median_time(PLACEBO, PLACEBO > 0)) == (23, 8)
    assert survival.compute_pseudo_values(DRUG, RELAPSED, 23).mean() == approx(17.909244)


def test_censored_times_are_compared_by_their_restricted_means():
    table = build_table(np.c_[np.minimum(DRUG, 20), np.minimum(PLACEBO, 20)], event=np.c_[DRUG < 20, PLACEBO < 20])
    expected = stats.ttest_ind(np.minimum(DRUG, 20), np.minimum(PLACEBO, 20), equal_var=False)
    result = estimate_weighted_contrast(table, [1, -1], 0, False)
    assert (result.p, result.low, result.high) == approx((expected.pvalue, *expected.confidence_interval()))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.integers(0, 200), min_size=2, max_size=10).filter(lambda hits: len(set(hits)) > 1))
def test_an_interval_holds_its_mean_stays_on_its_scale_and_agrees_with_the_test_of_chance(hits):
    result = estimate_group_mean(np.array(hits) / 200, 0.5, (0, 1))
    assert 0 <= result.low <= result.estimate <= result.high <= 1
    assert (result.p < 0.05) == (not result.low <= 0.5 <= result.high)


def test_one_subject_who_did_not_learn_does_not_hide_seven_who_did():
    assert estimate_group_mean(np.array([0.99, 0.98, 1, 1, 0.99, 0.98, 1, 0.5]), 0.5, (0, 1)).p < 0.05


@pytest.mark.parametrize(
    ("compute_result", "expected_text", "p"),
    [
        (lambda: estimate_group_mean(np.array([]), 0), "No subject", np.nan),
        (lambda: estimate_group_mean(np.array([0.9]), 0.5, (0, 1)), "One subject", np.nan),
        (lambda: estimate_group_mean(np.ones(3), 0.5, (0, 1)), "do not vary", 0.25),
        (lambda: estimate_group_mean(np.full(6, 0.5), 0.5, (0, 1)), "do not vary", 1),
        (lambda: estimate_weighted_contrast(build_table(np.ones((4, 2))), [1, -1], 0, True, (0, 1)), "do not vary", 1),
        (lambda: estimate_factorial_effect(build_table(np.ones((4, 3))), [3], True), "do not vary", np.nan),
        (lambda: estimate_factorial_effect(build_table(VALUES[:1]), [4], True), "One subject", np.nan),
        (lambda: estimate_spearman_correlation(A, np.ones(9)), "does not vary", np.nan),
        (lambda: survival.estimate_median(np.full(4, 9.0), np.zeros(4, bool)), "Every subject was censored", np.nan),
        (
            lambda: estimate_weighted_contrast(
                build_table(VALUES[:, :2] + 9, event=np.zeros((9, 2), bool)), [1, -1], 0, True
            ),
            "Every",
            np.nan,
        ),
    ],
)
def test_degenerate_data_give_a_plain_sentence_and_no_interval(compute_result, expected_text, p):
    result = compute_result()
    sentence = describe_result("the mean", result)
    assert expected_text in sentence and "nan" not in sentence and "CI" not in sentence
    assert result.p == approx(p, nan_ok=True)


def test_a_censored_time_is_no_evidence_of_being_early():
    result = survival.estimate_median(np.array([1, 5, 5, 5, 5, 5, 5, 5.0]), np.arange(8) < 1, reference=10)
    assert result.p == 1
