import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

from wuglab.analysis.stats import agreement, item_inference
from wuglab.analysis.stats.influence import FROZEN_COLUMN, INFLUENCE_COLUMN, compute_mean_influence


def build_table(values, *, is_frozen=False, has_nested_items=False):
    """`values` has shape (cells, subjects, items), and every subject has every cell."""
    rows = []
    for cell, subject in np.ndindex(values.shape[:2]):
        item_ids = np.arange(values.shape[2]) + 1000 * cell * has_nested_items
        influence = compute_mean_influence(values[cell, subject], item_ids, not is_frozen)
        row = {"cell": cell, "condition": "all", "subject": subject, "replicate": subject, FROZEN_COLUMN: is_frozen}
        rows.append(row | {"value": values[cell, subject].mean(), INFLUENCE_COLUMN: influence})
    return pd.DataFrame(rows)


@pytest.mark.parametrize("has_nested_items", [False, True])
def test_contrast_equals_clarks_min_f_and_its_interval_agrees(has_nested_items):
    values = np.random.default_rng(0).normal([[[0.4]], [[0]]], size=(2, 6, 9))
    by_subject = stats.ttest_rel(*values.mean(axis=2))
    item_means = values.mean(axis=1)
    by_item = stats.ttest_ind(*item_means, equal_var=False) if has_nested_items else stats.ttest_rel(*item_means)
    f1 = by_subject.statistic**2
    f2 = by_item.statistic**2
    expected_df = (f1 + f2) ** 2 / (f1**2 / by_item.df + f2**2 / by_subject.df)

    table = build_table(values, has_nested_items=has_nested_items)
    result = item_inference.estimate_weighted_contrast(table, [1, -1], 0, True)

    assert result.statistic**2 == pytest.approx(f1 * f2 / (f1 + f2))
    assert result.df == pytest.approx(expected_df)
    assert result.p == pytest.approx(stats.f.sf(f1 * f2 / (f1 + f2), 1, expected_df))
    assert item_inference.estimate_weighted_contrast(table, [1, -1], result.low, True).p == pytest.approx(0.05)


@pytest.mark.parametrize("replicate_count", [1, 20])
def test_replicates_of_a_frozen_model_add_no_evidence(replicate_count):
    item_values = np.random.default_rng(1).normal(size=(3, 1, 12))
    table = build_table(item_values.repeat(replicate_count, axis=1), is_frozen=True)

    result = item_inference.estimate_weighted_contrast(table[table["cell"] < 2], [1, -1], 0, True)
    omnibus = item_inference.estimate_factorial_effect(table, [3], True)
    without_items = item_inference.estimate_weighted_contrast(table.drop(columns=INFLUENCE_COLUMN), [1, -1, 0], 0, True)

    assert result.p == pytest.approx(stats.ttest_rel(*item_values[:2, 0]).pvalue)
    assert (result.n, result.item_count) == (1, 12)
    residuals = item_values[:, 0] - item_values[:, 0].mean(axis=0)
    effects = residuals.mean(axis=1, keepdims=True)
    assert omnibus.statistic == pytest.approx(12 * (effects**2).sum() / (((residuals - effects) ** 2).sum() / 11))
    assert np.isnan(without_items.p)


@pytest.mark.parametrize(
    ("function", "level_count", "compute_expected"),
    [
        (agreement.compute_error_consistency, 2, lambda x, y: cohens_kappa(stats.contingency.crosstab(x, y)[1]).kappa),
        (agreement.compute_rank_correlation, 7, lambda x, y: stats.spearmanr(x, y).statistic),
    ],
)
def test_agreement_and_its_influence_match_a_library_and_the_jackknife(function, level_count, compute_expected):
    rng = np.random.default_rng(2)
    first, noise = (level_count * rng.random((2, 400)) ** 2).astype(int).astype(float)
    second = np.where(rng.random(400) < 0.5, first, noise)

    result = function(first, second)

    assert result.value == pytest.approx(compute_expected(first, second))
    deleted_values = np.array([function(np.delete(first, i), np.delete(second, i)).value for i in range(400)])
    assert result.influence == pytest.approx(deleted_values.mean() - deleted_values, abs=2e-4)
    assert function(first, np.ones(400)) is None
