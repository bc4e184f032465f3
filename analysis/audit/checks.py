"""Runs the audit: checks, from the log alone, that the study followed its protocol."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from wuglab.analysis.audit.result import CheckResult, CheckStatus, create_inapplicable_result
from wuglab.analysis.audit.spatial_holdouts import check_spatial_holdouts
from wuglab.analysis.audit.storage_checks import check_gaps
from wuglab.analysis.audit.tables import AUDIT_CAPTIONS, AUDIT_QUERIES, build_audit_tables
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.report_model import ReportTable
from wuglab.common.text_formatting import format_count, format_list

FAMILYWISE_ALPHA = 0.001
"""The significance level of an imbalance, with Bonferroni's correction over the rows of its table."""
MAX_SIDE_EXCESS = 0.15
MAX_TIMEOUT_FRACTION = 0.1
_MAX_LISTED_LOCATION_COUNT = 6


@dataclass(frozen=True)
class Audit:
    """The result of each check, and the tables of counts that the checks read, by name."""

    results: list[CheckResult]
    count_tables: dict[str, pd.DataFrame]

    def build_tables(self) -> list[ReportTable]:
        """Return the table of checks, followed by each non-empty table of counts."""
        rows = [(result.name, result.status.value, result.detail) for result in self.results]
        summary = pd.DataFrame(rows, columns=["check", "result", "detail"])
        details = [
            ReportTable(f"audit.{name}", AUDIT_CAPTIONS[name], table, AUDIT_QUERIES[name], is_expanded=False)
            for name, table in self.count_tables.items()
            if len(table)
        ]
        return [ReportTable("audit", "Checks made from the log alone", summary), *details]


def run_audit(log: StudyLog) -> Audit:
    """Run every check on `log`."""
    tables = build_audit_tables(log)
    results = [
        *_check_design(tables),
        _check_trials("Leaks into training", tables, "guarded", "leaked", "showed or said what was withheld"),
        check_spatial_holdouts(log),
        _check_trials("One option fits", tables, "judged", "misfit", "had a foil that fits or a target that does not"),
        *_check_responses(_select_nonzero(tables["responses"], "test")),
        check_gaps(log),
        _check_completion(log),
    ]
    return Audit(results, tables)


def audit_log(log: StudyLog) -> list[ReportTable]:
    """Run every check on `log`, and return the tables of `Audit.build_tables`."""
    return run_audit(log).build_tables()


def _check_rows(
    name: str, table: pd.DataFrame, is_flagged: Callable[[pd.DataFrame], pd.Series], pass_text: str, flag_text: str
) -> CheckResult:
    """Flag the check `name` if `is_flagged` selects any row of `table`, and list those rows' phases or sets."""
    if table.empty:
        return create_inapplicable_result(name)
    flagged = table[is_flagged(table)]
    if flagged.empty:
        return CheckResult(name, CheckStatus.PASS, pass_text)
    locations = format_list(flagged["phase" if "phase" in flagged else "set"].unique()[:_MAX_LISTED_LOCATION_COUNT])
    subjects = f" for {format_count(flagged['subject'].nunique(), 'subject')}" if "subject" in flagged else ""
    return CheckResult(name, CheckStatus.FLAG, f"{flag_text}, in {locations}{subjects}.")


def _select_nonzero(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table if table.empty else table[table[column] > 0]


def _is_significant(table: pd.DataFrame) -> pd.Series:
    return table["p"] < FAMILYWISE_ALPHA / len(table)


def _describe_count_range(table: pd.DataFrame) -> str:
    return f"Counts differ by {(table['most'] - table['fewest']).max():,} at most." if len(table) else ""


def _check_design(tables: dict[str, pd.DataFrame]) -> list[CheckResult]:
    """Check the balance and order of trials, the roles of objects and the rotation of sets."""
    balance_results = [
        _check_rows(
            f"Balance of {name}",
            tables[name],
            _is_significant,
            _describe_count_range(tables[name]),
            "Less even than random draws",
        )
        for name in ("positions", "items")
    ]
    order_result = _check_rows(
        "Sequential dependence",
        tables["order"],
        _is_significant,
        "Earlier trials predicted neither the correct position nor the item.",
        "Earlier trials predicted the correct position or the item",
    )
    role_result = _check_rows(
        "Targets serve as foils",
        tables["roles"],
        lambda table: table["one_role_only"].astype(bool),
        "Each had both roles.",
        "Some named objects were nearly always right, or nearly never, so they can be chosen without listening",
    )
    rotated_sets = tables["sets"][tables["sets"]["counterbalance"] == "rotate"]
    rotation_result = _check_rows(
        "Rotation of sets",
        rotated_sets,
        lambda table: table["most"] - table["fewest"] > 1,
        _describe_count_range(rotated_sets),
        "Items did not fill a part equally often",
    )
    return [*balance_results, order_result, role_result, rotation_result]


def _check_trials(
    name: str, tables: dict[str, pd.DataFrame], checked_column: str, violation_column: str, description: str
) -> CheckResult:
    """Flag any violation. The two columns count the checked trials and those to which `description` applies."""
    rows = _select_nonzero(tables["faults"], checked_column)
    if rows.empty:
        return create_inapplicable_result(name)
    text = f"{int(rows[violation_column].sum()):,} of {int(rows[checked_column].sum()):,} trials {description}"
    return _check_rows(name, rows, lambda table: table[violation_column] > 0, f"{text}.", text)


def _check_responses(responses: pd.DataFrame) -> list[CheckResult]:
    """Check the test phases in `responses` for side bias and timeouts."""
    excess = f"more than {100 * MAX_SIDE_EXCESS:g} points above an even share"
    side_result = _check_rows(
        "Side bias at test",
        responses,
        lambda table: _is_significant(table) & (table["share"] - table["if_even"] > MAX_SIDE_EXCESS),
        f"No position was reliably chosen {excess}.",
        f"One position was chosen {excess}",
    )
    timeout_result = _check_rows(
        "Time-outs at test",
        responses,
        lambda table: table["timed_out"] > MAX_TIMEOUT_FRACTION,
        f"At most {responses['timed_out'].max():.1%} of a subject's trials." if len(responses) else "",
        f"More than {MAX_TIMEOUT_FRACTION:.0%} of trials timed out",
    )
    return [side_result, timeout_result]


def _check_completion(log: StudyLog) -> CheckResult:
    status_counts = log.subjects["status"].value_counts()
    counts = format_list(f"{count} {status}" for status, count in status_counts.items())
    detail = f"Of {format_count(len(log.subjects), 'subject')}: {counts}."
    status = CheckStatus.PASS if set(status_counts.index) == {"complete"} else CheckStatus.FLAG
    return CheckResult("Unfinished subjects", status, detail, has_separate_caution=True)
