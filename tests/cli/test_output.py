from math import nan

import pytest

from wuglab.cli.output import format_estimate


@pytest.mark.parametrize(
    ("estimate", "low", "high", "expected"),
    [
        (-6.4, -8.125, -4.7, ": -6.40, 95% CI [-8.12, -4.70]"),
        (100.3, 100.2, 100.4, ": 100.300, 95% CI [100.200, 100.400]"),
        (41_000, 30_500, nan, ": 41,000, 95% CI [30,500, open]"),
        (0.5, nan, nan, ": 0.500"),
        (nan, nan, nan, ""),
    ],
)
def test_estimate_is_printed_with_enough_decimals_for_its_interval(estimate, low, high, expected):
    assert format_estimate({"estimate": estimate, "low": low, "high": high}) == expected
