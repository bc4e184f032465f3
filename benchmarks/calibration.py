"""Measures the false-positive rate of the default tests and the coverage of their intervals by simulation.

    python benchmarks/calibration.py [STUDY_COUNT [items]]

Prints the tables in docs/statistics.md and docs/items.md; with `items`, only the latter.
Simulated subjects differ from one another, and their trials are binomial.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from scipy.special import expit, logit

from wuglab.analysis.stats import agreement, item_inference, survival
from wuglab.analysis.stats.contrasts import estimate_weighted_contrast
from wuglab.analysis.stats.curve_fitting import fit_curve
from wuglab.analysis.stats.inference import (
    adjust_for_skew,
    estimate_contrast,
    estimate_group_mean,
    estimate_spearman_correlation,
    run_equivalence_test,
    run_omnibus_test,
)
from wuglab.analysis.stats.influence import (
    FROZEN_COLUMN,
    INFLUENCE_COLUMN,
    compute_agreement_influence,
    compute_mean_influence,
)
from wuglab.analysis.stats.result import InferenceResult

SAMPLE_SIZES = (4, 8, 16)
SLOW_ROWS = ("Paired difference, a quarter unpaired", "Two times alike, 30% censored", "Two times unlike, 17% censored")
"""Rows that build a table for each study, and so get a quarter of the studies."""
SEED = 2024
LOGIT_SD = 0.8  # between subjects, in logits
LOG_TIME_SD = 0.5  # between subjects, in the log of a time
NORMAL_QUANTILES = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)

Simulation = Callable[[Generator, int], InferenceResult]
"""One simulated study, tested against its true value, which is the result's `reference`."""


def sample_latent_values(rng: Generator, n: int, condition_count: int, correlation: float = 0.5) -> np.ndarray:
    """Return standard normal values, shape (n, condition_count), correlated by `correlation` within a replicate."""
    return np.sqrt(correlation) * rng.normal(size=(n, 1)) + np.sqrt(1 - correlation) * rng.normal(
        size=(n, condition_count)
    )


def sample_proportions(
    rng: Generator, n: int, medians: list[float], correlation: float = 0.5, trial_count: int = 500
) -> np.ndarray:
    """Return observed proportions, shape (n, len(medians)), of subjects with logit-normal true proportions."""
    return (
        rng.binomial(
            trial_count, expit(logit(medians) + LOGIT_SD * sample_latent_values(rng, n, len(medians), correlation))
        )
        / trial_count
    )


@cache
def compute_true_mean(median: float) -> float:
    return float(expit(logit(median) + LOGIT_SD * NORMAL_QUANTILES).mean())


def simulate_accuracy(median: float, rng: Generator, n: int) -> InferenceResult:
    return estimate_group_mean(sample_proportions(rng, n, [median])[:, 0], compute_true_mean(median), (0, 1))


def simulate_bias(median: float, rng: Generator, n: int) -> InferenceResult:
    return estimate_group_mean(
        20 * sample_proportions(rng, n, [median], trial_count=200)[:, 0] - 10,
        20 * compute_true_mean(median) - 10,
        (-10, 10),
    )


def simulate_paired_contrast(medians: list[float], weights: list[float], rng: Generator, n: int) -> InferenceResult:
    values = sample_proportions(rng, n, medians)
    result = estimate_contrast([values @ weights], np.dot(list(map(compute_true_mean, medians)), weights))
    return adjust_for_skew(result, list(zip(weights, values.T)), (0, 1))


def simulate_welch_difference(medians: list[float], rng: Generator, n: int) -> InferenceResult:
    first, second = sample_proportions(rng, n, medians, correlation=0).T
    result = estimate_contrast([first, -second], compute_true_mean(medians[0]) - compute_true_mean(medians[1]))
    return adjust_for_skew(result, [(1, first), (-1, second)], (0, 1))


def simulate_doubled_times(rng: Generator, n: int) -> InferenceResult:
    first, second = ([2, 1] * np.exp(LOG_TIME_SD * sample_latent_values(rng, n, 2))).T
    return adjust_for_skew(
        estimate_contrast([first - second], np.exp(LOG_TIME_SD**2 / 2)), [(1, first), (-1, second)], (0, None)
    )


def simulate_dropouts(rng: Generator, n: int) -> InferenceResult:
    """Simulate paired conditions of which the first loses a quarter of its subjects."""
    values = sample_latent_values(rng, n, 2)
    values[: n // 4, 0] = np.nan
    replicate, condition = np.indices(values.shape).reshape(2, -1)
    table = pd.DataFrame({"replicate": replicate, "condition": condition, "cell": condition, "value": values.ravel()})
    return estimate_weighted_contrast(table, [1, -1], 0, True)


def simulate_repeated_measures(rng: Generator, n: int) -> InferenceResult:
    return run_omnibus_test([sample_proportions(rng, n, [0.7] * 3)], [3])


def simulate_between_subjects(rng: Generator, n: int) -> InferenceResult:
    return run_omnibus_test(
        [
            np.outer(values, cell)
            for values, cell in zip(sample_proportions(rng, n, [0.7] * 3, correlation=0).T, np.eye(3))
        ],
        [3],
    )


def simulate_mixed_design(rng: Generator, n: int) -> InferenceResult:
    return run_omnibus_test([np.kron(cell, sample_proportions(rng, n, [0.6, 0.7, 0.8])) for cell in np.eye(2)], [2, 3])


def simulate_equivalence_at_margin(rng: Generator, n: int) -> InferenceResult:
    first, second = sample_proportions(rng, n, [0.95, 0.85]).T
    margin = compute_true_mean(0.95) - compute_true_mean(0.85)

    def test(reference: float) -> InferenceResult:
        return adjust_for_skew(estimate_contrast([first - second], reference), [(1, first), (-1, second)], (0, 1))

    return replace(run_equivalence_test(test, 0, margin), reference=margin)


def simulate_correlation(correlation: float, rng: Generator, n: int) -> InferenceResult:
    result = estimate_spearman_correlation(*sample_latent_values(rng, n, 2, correlation).T)
    return replace(result, reference=6 / np.pi * np.arcsin(correlation / 2), p=np.nan) if correlation else result


def simulate_holm_family(rng: Generator, n: int) -> InferenceResult:
    values = sample_proportions(rng, n, [0.5] * 3)
    tests = [
        *(estimate_group_mean(column, 0.5, (0, 1)) for column in values.T),
        estimate_contrast([values @ [1, 0, -1]]),
    ]
    # Holm's correction rejects something exactly when its first step does.
    return InferenceResult(p=len(tests) * min(test.p for test in tests))


@cache
def fit_simulated_learners(count: int) -> dict[str, tuple[np.ndarray, float]]:
    """Return, for each curve parameter, the estimates for `count` simulated learners and the true mean."""
    rng = np.random.default_rng(SEED)
    x = (np.arange(60) + 0.5) * 300
    planted = {
        "midpoint": 4000 * np.exp(0.35 * rng.normal(size=count)),
        "rate": 2 * np.exp(0.35 * rng.normal(size=count)),
        "asymptote": expit(2.7 + 0.5 * rng.normal(size=count)),
    }
    fits = [
        fit_curve(
            "logistic",
            x,
            rng.binomial(300, 0.5 + (asymptote - 0.5) * expit(rate * (x - midpoint) / 1000)),
            np.full(60, 300),
            0.5,
        )
        for midpoint, rate, asymptote in zip(*planted.values())
    ]
    estimates = {name: np.array([getattr(fit, name) for fit in fits]) for name in planted}
    return {name: (values[~np.isnan(values)], planted[name].mean()) for name, values in estimates.items()}


def simulate_curve_mean(count: int, name: str, rng: Generator, n: int) -> InferenceResult:
    fits, truth = fit_simulated_learners(count)[name]
    return estimate_group_mean(rng.choice(fits, n), truth, (0, 1 if name == "asymptote" else None))


def simulate_curve_difference(count: int, name: str, rng: Generator, n: int) -> InferenceResult:
    return estimate_contrast([rng.choice(fit_simulated_learners(count)[name][0], (n, 2)) @ [1, -1]])


def simulate_median_time(rng: Generator, n: int) -> InferenceResult:
    times = np.exp(LOG_TIME_SD * rng.normal(size=n))
    return survival.estimate_median(np.minimum(times, 1.3), times <= 1.3, 1)


def simulate_censored_difference(
    median_times: list[float], censoring_time: float, correlation: float, rng: Generator, n: int
) -> InferenceResult:
    times = (median_times * np.exp(LOG_TIME_SD * sample_latent_values(rng, n, 2, correlation))).ravel()
    design = {
        "subject": np.arange(2 * n),
        "replicate": np.arange(2 * n) // 2,
        "cell": [0, 1] * n,
        "condition": [0, 1] * n,
    }
    result = estimate_weighted_contrast(
        pd.DataFrame(design | {"value": np.minimum(times, censoring_time), "event": times <= censoring_time}),
        [1, -1],
        0,
        True,
    )
    first, second = (
        np.minimum(median * np.exp(LOG_TIME_SD * NORMAL_QUANTILES), censoring_time).mean() for median in median_times
    )
    return result if first == second else replace(result, reference=first - second, p=np.nan)


def build_item_table(outcomes: np.ndarray, item_ids: np.ndarray, is_frozen: bool) -> pd.DataFrame:
    """Return the subjects' values of `outcomes` (cells, subjects, items), given `item_ids` (cells, items)."""
    rows = []
    for cell, subject in np.ndindex(outcomes.shape[:2]):
        influence = compute_mean_influence(outcomes[cell, subject], item_ids[cell], not is_frozen)
        design = {"cell": cell, "condition": "all", "subject": subject, "replicate": subject, FROZEN_COLUMN: is_frozen}
        rows.append(design | {"value": outcomes[cell, subject].mean(), INFLUENCE_COLUMN: influence})
    return pd.DataFrame(rows)


def simulate_frozen_accuracy(median: float, rng: Generator, n: int) -> InferenceResult:
    """Simulate three identical replicates of a frozen model, each with four trials of 4 n items."""
    proportions = sample_proportions(rng, 4 * n, [median], trial_count=4).T
    table = build_item_table(proportions[:, None].repeat(3, axis=1), np.arange(4 * n)[None], True)
    return item_inference.estimate_weighted_contrast(table, [1], compute_true_mean(median), True, (0, 1))


def simulate_item_difference(has_random_items: bool, rng: Generator, n: int) -> InferenceResult:
    """Simulate n subjects with ten trials of each item, in two cells that each have n items of their own."""
    logits = LOGIT_SD * (sample_latent_values(rng, n, 2).T[:, :, None] + rng.normal(size=(2, 1, n)))
    table = build_item_table(rng.binomial(10, expit(1 + logits)) / 10, np.arange(2 * n).reshape(2, n), False)
    table = table if has_random_items else table.drop(columns=INFLUENCE_COLUMN)
    return item_inference.estimate_weighted_contrast(table, [1, -1], 0, True)


def sample_correctness(rng: Generator, n: int, item_count: int) -> np.ndarray:
    """Return 0 or 1, shape (n, item_count), for subjects who differ in how much the items' difficulty affects them."""
    logits = 1 + rng.uniform(0.5, 2.5, (n, 1)) * rng.normal(size=item_count)
    return (rng.random((n, item_count)) < expit(logits)).astype(float)


@cache
def compute_true_kappa() -> float:
    rng = np.random.default_rng(SEED)
    pairs = [agreement.compute_error_consistency(*sample_correctness(rng, 2, 2000)) for _ in range(5000)]
    return float(np.mean([pair.value for pair in pairs if pair]))


def simulate_noise_ceiling(rng: Generator, n: int) -> InferenceResult:
    correctness = sample_correctness(rng, n, 100)
    rows = []
    for subject, values in enumerate(correctness):
        pairs = {other: agreement.compute_error_consistency(values, correctness[other]) for other in range(n)}
        pairs = {other: pair for other, pair in pairs.items() if pair and other != subject}
        kappas = pd.Series({other: pair.value for other, pair in pairs.items()})
        item_terms = pd.Series(np.sum([pair.influence for pair in pairs.values()], axis=0))
        influence = compute_agreement_influence(kappas, item_terms, [], subject)
        rows.append({"subject": subject, "replicate": subject, "value": kappas.mean(), INFLUENCE_COLUMN: influence})
    table = pd.DataFrame(rows).assign(cell=0, condition="all")
    return item_inference.estimate_weighted_contrast(table, [1], compute_true_kappa(), False)


ITEM_SIMULATIONS: dict[str, Simulation] = {
    "Frozen model, accuracy of 63%, 4n items": partial(simulate_frozen_accuracy, 0.65),
    "Frozen model, accuracy of 94%, 4n items": partial(simulate_frozen_accuracy, 0.95),
    "Two sets of n items, min F′": partial(simulate_item_difference, True),
    "Two sets of n items, subjects alone": partial(simulate_item_difference, False),
    "Noise ceiling (κ), 100 items": simulate_noise_ceiling,
}
"""Like `SLOW_ROWS`, these get a quarter of the studies."""


def create_simulations(count: int) -> dict[str, Simulation]:
    return {
        "Bias, none": partial(simulate_bias, 0.5),
        "Bias of −4": partial(simulate_bias, 0.28),
        "Bias of −7": partial(simulate_bias, 0.12),
        "Accuracy of 63%": partial(simulate_accuracy, 0.65),
        "Accuracy of 78%": partial(simulate_accuracy, 0.8),
        "Accuracy of 94%": partial(simulate_accuracy, 0.95),
        "Accuracy of 99%": partial(simulate_accuracy, 0.99),
        "Paired difference, none": partial(simulate_paired_contrast, [0.7, 0.7], [1, -1]),
        "Paired difference, none, at 94%": partial(simulate_paired_contrast, [0.95, 0.95], [1, -1]),
        "Paired difference, 94% and 68%": partial(simulate_paired_contrast, [0.95, 0.7], [1, -1]),
        "Paired difference, 97% and 88%": partial(simulate_paired_contrast, [0.98, 0.9], [1, -1]),
        "Welch difference, none": partial(simulate_welch_difference, [0.7, 0.7]),
        "Welch difference, 94% and 68%": partial(simulate_welch_difference, [0.95, 0.7]),
        "Paired difference, a quarter unpaired": simulate_dropouts,
        "Trend over three levels": partial(simulate_paired_contrast, [0.3, 0.5, 0.7], [-0.5, 0, 0.5]),
        "2 × 2 interaction": partial(simulate_paired_contrast, [0.6, 0.8, 0.6, 0.8], [1, -1, -1, 1]),
        "Main effect, three paired levels": simulate_repeated_measures,
        "Main effect, three independent levels": simulate_between_subjects,
        "Mixed 2 × 3 interaction": simulate_mixed_design,
        "Equivalence, truth at the margin": simulate_equivalence_at_margin,
        "Spearman, none": partial(simulate_correlation, 0),
        "Spearman of .58": partial(simulate_correlation, 0.6),
        "Any of four predictions, after Holm": simulate_holm_family,
        **{f"Curve {name}": partial(simulate_curve_mean, count, name) for name in ("midpoint", "rate", "asymptote")},
        **{
            f"Curve {name}, no difference": partial(simulate_curve_difference, count, name)
            for name in ("midpoint", "rate")
        },
        "Paired times, one twice the other": simulate_doubled_times,
        "Median time, 30% censored": simulate_median_time,
        "Two times alike, 30% censored": partial(simulate_censored_difference, [1, 1], 1.3, 0),
        "Two times unlike, 17% censored": partial(simulate_censored_difference, [1.5, 1], 2, 0),
    }


def estimate_error_rates(simulation: Simulation, n: int, count: int) -> tuple[float, float]:
    """Return the false-positive rate and the coverage of the defined intervals, over `count` studies of size `n`."""
    rng = np.random.default_rng([SEED, n])
    results = [simulation(rng, n) for _ in range(count)]
    p, low, high, truth = np.array([[result.p, result.low, result.high, result.reference] for result in results]).T
    covered = ((low <= truth) & ~(high < truth))[~np.isnan(low)]
    rejection_rate = np.nan if np.isnan(p).all() else np.mean(p < 0.05)
    coverage = covered.mean() if len(covered) else np.nan
    return rejection_rate, coverage


# Each takes two columns of normal data, d = 1 apart from the null, and gives our result and the t test's p.
POWER_COMPARISONS = {
    "Bias against 0": lambda a, b: (estimate_group_mean(1.5 * a, 0, (-10, 10)), stats.ttest_1samp(a, 0)),
    "Accuracy against 90%": lambda a, b: (estimate_group_mean(0.9 + a / 100, 0.9, (0, 1)), stats.ttest_1samp(a, 0)),
    "A time against a number": lambda a, b: (
        estimate_group_mean(5000 + 500 * a, 5000, (0, None)),
        stats.ttest_1samp(a, 0),
    ),
    "Paired difference": lambda a, b: (estimate_contrast([a - b]), stats.ttest_rel(a, b)),
    "Independent difference": lambda a, b: (estimate_contrast([a, -b]), stats.ttest_ind(a, b)),
}


def estimate_power(comparison: Callable, n: int, count: int) -> tuple[float, float]:
    rng = np.random.default_rng([SEED, n])
    pairs = (comparison(rng.normal(1, size=n), rng.normal(size=n)) for _ in range(count))
    power, t_test_power = np.mean([[result.p < 0.05, t_test.pvalue < 0.05] for result, t_test in pairs], axis=0)
    return power, t_test_power


def print_table(headings: tuple[str, str], rows: dict[str, Callable[[int], tuple[float, float]]]) -> None:
    print(
        "| |",
        " | ".join(
            f"{heading}, n = {SAMPLE_SIZES[0]} | " + " | ".join(map(str, SAMPLE_SIZES[1:])) for heading in headings
        ),
        "|",
    )
    print("|---" * (1 + 2 * len(SAMPLE_SIZES)) + "|")
    for name, measure in rows.items():
        numbers = np.array([measure(n) for n in SAMPLE_SIZES]).T.ravel()
        print(
            f"| {name} |",
            " | ".join("–" if np.isnan(rate) else f"{100 * rate:.1f}" for rate in numbers),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    study_count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    item_rows = {
        name: partial(estimate_error_rates, simulation, count=study_count // 4)
        for name, simulation in ITEM_SIMULATIONS.items()
    }
    print_table(("rejects", "covers"), item_rows)
    if sys.argv[2:] == ["items"]:
        sys.exit()
    print()
    rows = {
        name: partial(estimate_error_rates, simulation, count=study_count // 4 if name in SLOW_ROWS else study_count)
        for name, simulation in create_simulations(study_count).items()
    }
    print_table(("rejects", "covers"), rows)
    print()
    print_table(
        ("ours", "t test"),
        {
            name: partial(estimate_power, comparison, count=study_count)
            for name, comparison in POWER_COMPARISONS.items()
        },
    )
