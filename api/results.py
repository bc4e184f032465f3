"""A run's results. Each function needs only the log, and works during the run."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

lazy import pandas as pd

from wuglab.api.output_files import stage_output
from wuglab.api.pictures import ReportFigures
from wuglab.common.errors import InputError
from wuglab.common.html_display import render_paragraphs, render_table
from wuglab.db.reader import LOG_FILE_NAME, find_log_path, open_database
lazy from wuglab.analysis import psychds_export
lazy from wuglab.analysis.audit import checks
lazy from wuglab.analysis.data.study_log import StudyLog
lazy from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
lazy from wuglab.analysis.power_analysis import estimate_sample_sizes
lazy from wuglab.analysis.report.builder import build_report_page
lazy from wuglab.analysis.report.run_comparison import build_comparison_page
lazy from wuglab.analysis.report.writer import write_report
lazy from wuglab.analysis.report_model import ReportPage

_DISPLAYED_FIGURE_COUNT = 3

# An alias is evaluated on demand, whereas `dataclass` would resolve the lazy import of pandas.
type Table = pd.DataFrame


@dataclass(frozen=True, repr=False)
class Report:
    """A written report. A notebook displays its cautions, its verdicts and its first figures."""

    path: Path
    """The HTML file. `results.json`, `tables/` and `figures/` are beside it."""
    predictions: Table
    """Each prediction's `claim`, `verdict`, `estimate`, `low`, `high`, `p`, `p_holm` and `sentence`."""
    cautions: list[str]
    """Warnings that qualify the verdicts, such as unfinished subjects, an extended cohort or audit flags."""
    tables: dict[str, Table]
    """Every table, by the name of its CSV file."""
    figures: ReportFigures
    """Every figure by name. Each lookup creates a matplotlib `Figure`."""

    def __repr__(self) -> str:
        verdicts = ", ".join(f"{count} {name}" for name, count in self.predictions["verdict"].value_counts().items())
        return f"<Report {self.path}: {verdicts or 'no predictions'}, {len(self.cautions)} cautions>"

    def _repr_html_(self) -> str:
        cautions = render_paragraphs(*(f"Caution: {caution}" for caution in self.cautions))
        verdicts = render_table(self.predictions[["claim", "verdict", "sentence"]].to_dict("records"))
        figures = "".join(map(self.figures.render_html, islice(self.figures, _DISPLAYED_FIGURE_COUNT)))
        return cautions + verdicts + figures + render_paragraphs(f"Full report: {self.path}")


def _collect_figures(page: ReportPage) -> ReportFigures:
    sections = [section for chapter in page.chapters.values() for section in chapter]
    return ReportFigures({name: spec for section in sections for name, spec in section.figures.items()})


def report(run: str | Path, analysis: str | Path | None = None) -> Report:
    """Write a run's report in its directory. `analysis` is a YAML file of further analyses, marked exploratory."""
    run_directory = find_log_path(Path(run)).parent
    with open_database(run) as connection:
        page = build_report_page(StudyLog(connection), Path(analysis) if analysis else None)
    with stage_output(run_directory, "report", is_run=True) as staging:
        tables = write_report(page, staging)
    return Report(run_directory / "report.html", page.predictions, page.cautions, tables, _collect_figures(page))


def audit(run: str | Path) -> pd.DataFrame:
    """Check a log's balance, leaks, side bias, time-outs and unfinished subjects, and write nothing. Each `check` has
    a `result` (`pass`, `flag` or `not applicable`) and a `detail`. The report has the underlying tables."""
    with open_database(run) as connection:
        return checks.audit_log(StudyLog(connection))[0].rows


def power(run: str | Path, power: float = 0.8) -> pd.DataFrame:
    """Estimate from a pilot run how many subjects per condition support each prediction with probability `power`.

    `needed` takes the pilot's effect as true, or the prediction's `smallest_effect`. `cautious` uses the effect's
    lower 80% confidence limit. The column `power` is the power at the pilot's own sample size.
    """
    if not 0.05 < power < 1:
        raise InputError(f"--power: expected a probability between 0.05 and 1, such as 0.8; found {power}.")
    with open_database(run) as connection:
        log = StudyLog(connection)
        if not log.protocol.predictions:
            raise InputError(f"{run}: its protocol makes no predictions. Add some, and run the pilot again.")
        return estimate_sample_sizes(StudyAnalysis(log, log.protocol), power)


def compare(runs: Sequence[str | Path], out: str | Path | None = None) -> Report:
    """Write one report on several runs of a protocol, in the directory `out` (by default `comparison`).

    The first run's analysis is applied to all, and each later run is tested against it.
    """
    run_directories = list(dict.fromkeys(find_log_path(Path(run)).parent.resolve() for run in runs))
    if len(run_directories) < 2:
        raise InputError("give two or more different runs to compare.")
    output_directory = Path(out or "comparison")
    if output_directory.is_file() or (output_directory / LOG_FILE_NAME).exists():
        raise InputError(
            f"{output_directory}: this is a file, or a run with its own report. Give --out another directory."
        )
    names = [path.name for path in run_directories]
    if len(set(names)) < len(names):
        names = [os.path.relpath(path, os.path.commonpath(run_directories)) for path in run_directories]
    with ExitStack() as stack:
        page = build_comparison_page(
            {name: StudyLog(stack.enter_context(open_database(path))) for name, path in zip(names, run_directories)}
        )
    with stage_output(output_directory, "comparison") as staging:
        tables = write_report(page, staging)
    return Report(output_directory / "report.html", page.predictions, page.cautions, tables, _collect_figures(page))


def export(run: str | Path, out: str | Path | None = None) -> Path:
    """Write a run as a Psych-DS data set in a new or empty directory (by default `dataset`), and return it."""
    output_directory = Path(out or "dataset")
    with open_database(run) as connection:
        if output_directory.is_file() or (output_directory.is_dir() and any(output_directory.iterdir())):
            raise InputError(f"{output_directory}: this is not an empty directory. Give --out a new one.")
        output_directory.mkdir(parents=True, exist_ok=True)
        # An interrupted export must not leave files that pass for the whole data set.
        with TemporaryDirectory(prefix=".wuglab-", dir=output_directory) as staging:
            psychds_export.write_dataset(StudyLog(connection), Path(staging))
            for path in list(Path(staging).iterdir()):
                path.rename(output_directory / path.name)
    return output_directory
