"""Formats numbers and statistical results in APA style."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from wuglab.analysis.measure_result import SubjectValues
from wuglab.analysis.stats.result import InferenceMethod, InferenceResult
from wuglab.common.text_formatting import capitalise_initial
from wuglab.protocols.models.predictions import ALPHA

MAX_DECIMALS = 12
STATISTIC_SYMBOL = re.compile(
    r"(?<![^ (])(dz|SD|[tFpdnz])(?=\([\d., ]+\) = | (?:=|<|>|&lt;|&gt;) [−.\d]| (?:test|interval))"
)
"""Matches the symbols that APA style sets in italics, in plain or HTML-escaped text."""


def count_decimals(low: float, high: float, reference: float = np.nan) -> int:
    """Return the decimal count that shows two digits of `high` - `low`, and tells each limit from `reference`."""
    width = high - low
    decimals = 1 - int(np.floor(np.log10(width) + 1e-9)) if 0 < width < np.inf else 0
    for limit in low, high:
        if abs(limit - reference) > 1e-9 * max(abs(reference), 1):
            decimals = max(decimals, -int(np.floor(np.log10(abs(limit - reference)) + 1e-9)))
    return int(np.clip(decimals, 0, MAX_DECIMALS))


def format_number(value: float, min_decimals: int = 0) -> str:
    """Format `value` with about three significant digits, and with at least `min_decimals` decimals."""
    magnitude = abs(value)
    if magnitude >= 1e12:
        text = f"{value:.2g}"
    elif magnitude <= 1e-12:
        text = "0"
    elif magnitude < 0.001:
        text = f"{value:.{max(2, min_decimals + 1 + int(np.floor(np.log10(magnitude))))}g}"
    else:
        text = f"{value:,.{max(min_decimals, 0 if magnitude >= 100 else 2 if magnitude >= 1 else 3)}f}"
    return text.replace("-", "−")


def format_p_value(p: float) -> str:
    """Format `p` with three decimals, or with more where rounding would carry it up to ALPHA."""
    if p < 0.001 or p > 0.999:
        return "< .001" if p < 0.001 else "> .999"
    decimals = next((count for count in range(3, MAX_DECIMALS) if (round(p, count) < ALPHA) == (p < ALPHA)), 3)
    return "= " + f"{p:.{decimals}f}".removeprefix("0")


def is_unit_scale(values: SubjectValues) -> bool:
    """Return whether `values` cannot exceed 1 in magnitude, given their bounds or a correlation's symbol as label."""
    return values.label.startswith(("ρ", "κ")) or all(bound is not None and abs(bound) <= 1 for bound in values.bounds)


def format_estimate(
    value: float, low: float, high: float, reference: float = np.nan, has_unit_scale: bool = False
) -> str:
    """Format `value` with the same decimals as the interval [`low`, `high`], and no leading zero on a unit scale."""
    decimals = count_decimals(low, high, reference)
    magnitude = max(abs(low), abs(high))
    if high > low and 1e-9 < magnitude < 1e12:
        text = f"{value:z,.{max(decimals, 0 if magnitude >= 100 else 2)}f}".replace("-", "−")
    else:
        text = format_number(value, decimals)
    return re.sub(r"^(−?)0\.(?!.*e)", r"\1.", text) if has_unit_scale else text


def format_interval(low: float, high: float, reference: float = np.nan, has_unit_scale: bool = False) -> str:
    """Format an interval precisely enough to show its width and which side of `reference` each limit is on."""
    if np.isnan(low):
        return ""
    low_text, high_text = (
        "open" if np.isnan(limit) else format_estimate(limit, low, high, reference, has_unit_scale)
        for limit in (low, high)
    )
    return f"[{low_text}, {high_text}]"


def format_statistics(result: InferenceResult, p_holm: float = np.nan) -> str:
    """Format a test, such as `t(5) = 4.10, p = .009, d = 1.67`."""
    if np.isnan(result.p):
        return ""
    df = ", ".join(f"{round(degrees, 1):g}" for degrees in (result.df, result.df2) if not np.isnan(degrees))
    value = f"{result.statistic:.2f}".replace("-", "−")
    prefix = "two one-sided " if result.is_equivalence else ""
    if result.test is InferenceMethod.SPEARMAN:
        parts = ["by permutation"]
    elif result.test is InferenceMethod.SIGN or np.isnan(result.statistic):
        parts = [f"{prefix}{result.test} test"]
    elif result.test is InferenceMethod.LOG_MEAN_T:
        parts = [f"{prefix}t({df}) = {value} on the log mean"]
    elif result.test is InferenceMethod.MIN_F_T:
        parts = [f"{prefix}t({df}) = {value} from min F′"]
    else:
        parts = [f"{prefix}{result.test}({df}) = {value}"]
    parts.append(f"p {format_p_value(result.p)}")
    parts += [] if np.isnan(p_holm) else [f"Holm-adjusted p {format_p_value(p_holm)}"]
    if result.effect and result.test is not InferenceMethod.SPEARMAN:
        effect_size = f"{result.effect_size:z.2f}".replace("-", "−")
        parts.append(f"{result.effect} = {effect_size.removeprefix('0') if 'η²' in result.effect else effect_size}")
    return ", ".join(parts)


def describe_result(
    estimand: str, result: InferenceResult, p_holm: float = np.nan, has_unit_scale: bool = False, sd: float = np.nan
) -> str:
    """Describe `result` in prose, omitting undefined values.

    Args:
        estimand: Names the estimated quantity.
        result: The estimate and its test.
        p_holm: The adjusted p value.
        has_unit_scale: Whether the quantity cannot exceed 1 in magnitude.
        sd: The standard deviation of the subjects' values.
    """
    subject = capitalise_initial(estimand)
    statistics = format_statistics(result, p_holm)
    precision = (result.low, result.high, result.reference, has_unit_scale or result.test is InferenceMethod.SPEARMAN)
    if result.test is InferenceMethod.F:
        sentence = f"{subject} gave {statistics} (n = {result.n})."
    elif np.isnan(result.estimate):
        sentence = f"{subject} could not be estimated{f' ({statistics})' if statistics else ''}."
    else:
        sentence = f"{subject} was {format_estimate(result.estimate, *precision)}"
        if sd > 1e-12:
            sentence += f" (SD = {format_estimate(sd, *precision)})"
        if not np.isnan(result.low):
            sentence += f", 95% CI {format_interval(*precision)}"
        if statistics:
            reference_text = f"against {format_estimate(result.reference, *precision)}, " if result.reference else ""
            sentence += f"; {reference_text}{statistics}"
        sentence += f" (n = {result.n})."
    return f"{sentence} {result.note}".strip()


def describe_summary(quantity: str, summary: pd.DataFrame, selections: Sequence[str], has_unit_scale: bool) -> str:
    """Describe each row of `summary`. A note common to all rows is stated once.

    Args:
        quantity: A noun phrase for the measure's value.
        summary: The result of `summarise_groups`.
        selections: For each row, a phrase such as "in the balanced condition".
        has_unit_scale: Whether the quantity cannot exceed 1 in magnitude.
    """
    sentences = []
    notes = summary["note"].fillna("")
    common_note = notes.iloc[0] if notes.nunique() == 1 else ""
    for row, note, selection in zip(summary.to_dict("records"), notes, selections):
        fields = {name: row.get(name, np.nan) for name in ("estimate", "low", "high", "statistic", "df", "p")}
        fields |= {
            "test": InferenceMethod(row["test"]) if pd.notna(row["test"]) else InferenceMethod.NONE,
            "note": "" if common_note else note,
        }
        fields |= {"effect": "d", "effect_size": row["effect_size"]} if pd.notna(row["effect_size"]) else {}
        if sentences:
            estimand = f"{selection}, it"
        else:
            estimand = f"the {'median' if 'censored' in row else 'mean'} {quantity} {selection}".strip()
        result = InferenceResult(row["subjects"], reference=row["chance"], **fields)
        sentences.append(describe_result(estimand, result, has_unit_scale=has_unit_scale, sd=row.get("sd", np.nan)))
        if row.get("responded", 1) < 1:
            sentences.append(f"The response rate was {np.floor(1000 * row['responded']) / 10:g}%.")
    return " ".join([*sentences, common_note]).strip()
