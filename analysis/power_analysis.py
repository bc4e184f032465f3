"""Estimates the subjects per condition that each prediction needs, taking a pilot's effects and variance as true."""

import numpy as np
import pandas as pd
from scipy.special import factorial, ndtri
from scipy.stats import f as fisher
from scipy.stats import ncf, nct, norm
from scipy.stats import t as student

from wuglab.analysis.hypotheses.prediction_tests import DIRECTIONS
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.stats.result import InferenceMethod, InferenceResult
from wuglab.protocols.models.predictions import ALPHA, Prediction

MAX_SAMPLE_SIZE = 1000
CAUTIOUS_Z = float(ndtri(0.8))
"""A pilot overstates an effect by more than this many standard errors one time in five."""


def compute_power_curve(
    prediction: Prediction, result: InferenceResult, pilot_size: float, alpha: float, shrinkage: float = 0
) -> np.ndarray:
    """Return the power for 2 to `MAX_SAMPLE_SIZE` subjects per condition, shape (MAX_SAMPLE_SIZE - 1,).

    Args:
        prediction: The prediction to test.
        result: Its test in the pilot.
        pilot_size: The pilot's subject count per condition.
        alpha: The two-sided significance level.
        shrinkage: The number of standard errors by which to make the pilot's estimate less favourable.
    """
    n = np.arange(2, MAX_SAMPLE_SIZE + 1)
    growth = n / pilot_size
    statistic = abs(result.statistic)
    if result.test is InferenceMethod.SPEARMAN:
        rho = prediction.smallest_effect or abs(result.estimate)
        units = np.maximum(growth * result.n, 3)
        z = np.arctanh(min(rho, 0.99)) - (
            0 if prediction.smallest_effect else shrinkage / np.sqrt(max(result.n - 3, 1))
        )
        reachable = 2 / factorial(np.minimum(units, 20).astype(int)) < alpha
        return reachable * norm.sf(norm.isf(alpha / 2) - max(z, 0) * np.sqrt((units - 3) / (1 + rho**2 / 2)))
    if result.test is InferenceMethod.F:
        df2 = result.df2 * (n - 1) / (pilot_size - 1)
        shift = max(np.sqrt(statistic * result.df) - shrinkage, 1e-9) ** 2
        return ncf.sf(fisher.isf(alpha, result.df, df2), result.df, df2, np.minimum(shift * growth, 1e6))
    df = result.df * (n - 1) / (pilot_size - 1)
    # An interval may be asymmetric, and the half that faces the reference is the one that is tested.
    half_width = result.estimate - result.low if result.estimate > result.reference else result.high - result.estimate
    standard_error = half_width / student.isf(ALPHA / 2, result.df)
    if np.isnan(statistic):  # The test has no t statistic, so use the one with the same p.
        statistic = student.isf(result.p / 2, result.df)

    def compute_one_sided_power(shift: float | np.ndarray, tail: float) -> np.ndarray:
        return nct.sf(student.isf(tail, df), df, np.clip(shift * np.sqrt(growth), 0, 1000))

    if prediction.within:
        distance = abs(result.estimate - result.reference) + shrinkage * standard_error
        return sum(
            compute_one_sided_power((prediction.within + sign * distance) / standard_error, alpha / 2)
            for sign in (1, -1)
        ) - np.ones(len(n))
    return compute_one_sided_power(
        prediction.smallest_effect / standard_error if prediction.smallest_effect else statistic - shrinkage, alpha / 2
    )


def _describe_unusable_pilot(prediction: Prediction, result: InferenceResult) -> str:
    if result.item_count:
        return "The test treats items as random, so more subjects alone may not give it power."
    if np.isnan(result.p) or result.test in (InferenceMethod.SIGN, InferenceMethod.EXACT):
        return f"The pilot gives no estimate of the spread. {result.note}".strip()
    if prediction.within and abs(result.estimate - result.reference) >= prediction.within:
        return "The pilot's difference is outside the margin."
    if not prediction.smallest_effect and DIRECTIONS.get(prediction.relation, result.direction) != result.direction:
        return "The pilot's effect is not in the predicted direction."
    return ""


def estimate_sample_sizes(analysis: StudyAnalysis, target_power: float) -> pd.DataFrame:
    """Return the sample size that gives each prediction `target_power`, at the strictest step of Holm's method."""
    alpha = ALPHA / max(len(analysis.prediction_results), 1)
    rows = []
    for tested in analysis.prediction_results:
        prediction = tested.prediction
        result = tested.result
        subject_counts = tested.rows.dropna(subset="value").groupby("condition")["subject"].nunique()
        pilot_size = int(subject_counts.min()) if len(subject_counts) else 0
        row = {"claim": prediction.claim, "pilot": pilot_size, "estimate": result.estimate}
        note = _describe_unusable_pilot(prediction, result)
        if not note and pilot_size < 2:
            note = "A pilot needs two subjects a condition."
        if note:
            rows.append(row | {"note": note})
            continue
        curves = {
            name: compute_power_curve(prediction, result, pilot_size, alpha, shrinkage)
            for name, shrinkage in (("needed", 0), ("cautious", CAUTIOUS_Z))
        }
        row |= {
            name: int(np.argmax(curve >= target_power)) + 2
            for name, curve in curves.items()
            if curve[-1] >= target_power
        }
        notes = []
        if "cautious" not in row:
            qualifier = " on the cautious figure" if "needed" in row else ""
            notes.append(f"More than {MAX_SAMPLE_SIZE:,} are needed{qualifier}.")
        if tested.is_blocked:
            notes.append(tested.reason)
        rows.append(row | {"power": curves["needed"][min(pilot_size, MAX_SAMPLE_SIZE) - 2], "note": " ".join(notes)})
    columns = ["claim", "pilot", "estimate", "power", "needed", "cautious", "note"]
    return pd.DataFrame(rows, columns=columns).astype({"needed": "Int64", "cautious": "Int64"})
