"""The result of an estimate and its test."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

import numpy as np


class InferenceMethod(StrEnum):
    """A statistical test. The value is its name in tables."""

    NONE = ""
    T = "t"
    PAIRED_T = "paired t"
    WELCH_T = "Welch t"
    JACKKNIFE_T = "jackknife t"
    ITEM_T = "by-item t"
    MIN_F_T = "t from min F′"
    LOG_MEAN_T = "t on the log mean"
    KORN_GRAUBARD = "Korn-Graubard"
    SIGN = "sign"
    EXACT = "exact permutation"
    SPEARMAN = "Spearman, permuted"
    F = "F"


@dataclass(frozen=True)
class InferenceResult:
    """NaN marks what the data cannot give, and `note` then says why.

    Where there is both an interval and a p, p < ALPHA exactly when the interval excludes `reference`; or, if
    `is_equivalence`, exactly when the interval lies inside the margin.
    """

    n: int = 0
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    reference: float = np.nan
    test: InferenceMethod = InferenceMethod.NONE
    statistic: float = np.nan
    df: float = np.nan
    df2: float = np.nan
    p: float = np.nan
    effect: str = ""
    effect_size: float = np.nan
    note: str = ""
    is_equivalence: bool = False
    item_count: int = 0
    """The number of items, if they were treated as random."""

    @property
    def direction(self) -> float:
        return float(np.sign(self.estimate - self.reference if np.isnan(self.statistic) else self.statistic))

    def to_row(self) -> dict[str, Any]:
        """Return the fields as a table row, with `test` as plain text."""
        row = asdict(self)
        prefix = "two one-sided " if row.pop("is_equivalence") else ""
        return row | {"test": f"{prefix}{self.test}"}
