"""Property tests: p < .05 exactly when the 95% interval excludes the reference, or lies inside the margin."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from wuglab.analysis.stats import survival
from wuglab.analysis.stats.contrasts import estimate_weighted_contrast
from wuglab.analysis.stats.inference import estimate_group_mean, estimate_spearman_correlation, run_equivalence_test

BOUNDS = [(None, None), (0, None), (0, 1)]


def draw_shares(rng, shape):
    """Draw skewed, often bimodal shares with ties, zeros and ones."""
    return rng.binomial(20, rng.beta(*rng.uniform(0.2, 5, 2), shape)) / 20


def assert_agreement(results):
    tested = [result for result in results if not np.isnan(result.p) and not np.isnan(result.low)]
    for result in tested:
        assert (result.p < 0.05) == (result.reference < result.low or result.reference > result.high), result
        assert not (result.estimate < result.low or result.estimate > result.high), result
    assert 0.03 < np.mean([result.p < 0.05 for result in tested]) < 0.97


def assert_equivalence_agreement(test, reference):
    """Check margins just short of and just beyond the interval's farther limit."""
    result = test(reference)
    distance = max(result.high - reference, reference - result.low)
    if not np.isnan(distance):
        assert run_equivalence_test(test, reference, 1.001 * distance).p < 0.05, result
        assert run_equivalence_test(test, reference, 0.999 * distance).p > 0.05, result


@pytest.mark.parametrize("bounds", BOUNDS)
def test_mean_agrees_with_its_interval(bounds):
    rng = np.random.default_rng(0)
    results = []
    for _ in range(100):
        test = partial(estimate_group_mean, draw_shares(rng, rng.integers(2, 13)), bounds=bounds)
        limits = np.array([test().low, test().high])
        results += map(test, [0, 0.25, 0.5, 1, rng.random(), *(limits - 1e-6), *(limits + 1e-6)])
        assert_equivalence_agreement(test, 0.5)
    assert_agreement(results)


@pytest.mark.parametrize("weights", [[1], [1, -1], [-0.5, 0, 0.5], [2, -1]])
def test_contrast_agrees_with_its_interval(weights):
    rng = np.random.default_rng(1)
    results = []
    for index in range(12):
        replicate, condition = np.indices((rng.integers(3, 10), 2 * len(weights))).reshape(2, -1)
        table = pd.DataFrame({"replicate": replicate, "condition": condition, "cell": condition // 2})
        table = table.assign(subject=table.index, value=draw_shares(rng, len(table))).iloc[rng.integers(3) :]
        if index % 4 == 3:
            table = table.assign(value=table["value"].clip(upper=0.8), event=table["value"] < 0.8)
        test = partial(estimate_weighted_contrast, table, weights, paired=index % 4 != 0, bounds=BOUNDS[index % 3])
        result = test(0)
        results += [result, *map(test, [result.low - 1e-6, result.low + 1e-6, result.high - 1e-6, result.high + 1e-6])]
        if "event" not in table:
            assert_equivalence_agreement(test, 0)
    assert_agreement(results)


def test_spearman_agrees_with_its_interval():
    rng = np.random.default_rng(2)
    results = []
    for _ in range(400):
        x = rng.normal(size=rng.choice([4, 5, 6, 7, 7, 12]))
        y = rng.choice([-3, -1, 1, 3]) * x + rng.normal(size=len(x))
        results.append(estimate_spearman_correlation(x, y.round(rng.choice([0, 9]))))
    assert_agreement(results)


def test_censored_median_agrees_with_its_interval():
    rng = np.random.default_rng(3)
    results = []
    for _ in range(150):
        times = rng.integers(1, 7, rng.integers(6, 20)).astype(float)
        event = rng.random(len(times)) < rng.uniform(0.5, 1.2)
        results += [survival.estimate_median(times, event, reference) for reference in (1, 2, 2.5, 5, 6)]
    assert_agreement(results)
