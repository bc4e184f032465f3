"""Printed numbers keep the digits that their interval, reference or significance level needs."""

import numpy as np
import pandas as pd
import pytest

from wuglab.analysis.formatting import describe_result, format_interval, format_p_value
from wuglab.analysis.report.writer import write_report
from wuglab.analysis.report_model import ReportPage, ReportSection, ReportTable
from wuglab.analysis.stats.result import InferenceMethod, InferenceResult


@pytest.mark.parametrize(
    ("low", "high", "reference", "expected"),
    [
        (100.2, 100.4, np.nan, "[100.20, 100.40]"),
        (0.99981, 0.99993, np.nan, "[0.99981, 0.99993]"),
        (0.5003, 0.9, 0.5, "[0.5003, 0.9000]"),
        (0.00050012, 0.00050034, np.nan, "[0.00050012, 0.00050034]"),
        (-8.126, -4.7, 0, "[−8.13, −4.70]"),
        (30_500.2, np.nan, np.nan, "[30,500, open]"),
    ],
)
def test_interval_limits_are_distinguishable(low, high, reference, expected):
    assert format_interval(low, high, reference) == expected


@pytest.mark.parametrize(("p", "expected"), [(0.04996, "= .04996"), (0.0504, "= .050"), (0.0232, "= .023")])
def test_rounding_does_not_carry_p_across_the_significance_level(p, expected):
    assert format_p_value(p) == expected


def test_a_sentence_has_the_precision_of_its_interval():
    result = InferenceResult(6, 100.3, 100.2, 100.4, 100.15, InferenceMethod.T, 3.9, 5, p=0.01)
    assert "was 100.30, 95% CI [100.20, 100.40]; against 100.15" in describe_result("the mean", result)


def test_tables_have_the_precision_of_their_intervals(tmp_path):
    tables = [
        ReportTable("means", "Means", pd.DataFrame({"estimate": [100.3], "low": [100.2], "high": [100.4]})),
        ReportTable("subjects", "Subjects", pd.DataFrame({"value": [100.25, 100.37]})),
    ]
    write_report(
        ReportPage("t", "", "", [], pd.DataFrame(), [], {"Results": [ReportSection("s", tables=tables)]}), tmp_path
    )
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    for expected in "100.30", "[100.20, 100.40]", "100.25", "100.37":
        assert f">{expected}<" in html
