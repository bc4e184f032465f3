"""Compares runs of one protocol on one page, applying the first run's analysis plan to each."""

from dataclasses import replace
from functools import partial

import pandas as pd

from wuglab.analysis.audit.checks import audit_log
from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.group_summaries import summarise_groups, summarise_time_series
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.measure_result import FigureSpec
from wuglab.analysis.measures.agreement import create_agreement_figures
from wuglab.analysis.plotting import figures
from wuglab.analysis.report.agreement_comparison import add_error_consistency, analyse_runs
from wuglab.analysis.report.builder import format_subtitle, list_cautions, load_sample_frames
from wuglab.analysis.report.measure_sections import (
    categorise_table,
    format_estimates_caption,
    format_time_series_caption,
    get_completed_subjects,
    get_group_keys,
)
from wuglab.analysis.report.methods_section import build_methods_sections
from wuglab.analysis.report.result_sections import build_prediction_table
from wuglab.analysis.report.statistics_section import describe_statistics
from wuglab.analysis.report.subjects_section import build_settings_table
from wuglab.analysis.report_model import ReportPage, ReportSection, ReportTable
from wuglab.analysis.stats.inference import Bounds, adjust_p_values_holm
from wuglab.analysis.stats.item_inference import describe_units, estimate_weighted_contrast
from wuglab.common.errors import InputError
from wuglab.protocols.analysis_validation import find_analysis_errors
from wuglab.protocols.models.agreement_measures import AgreementMeasure
from wuglab.protocols.models.measures import Measure


def build_comparison_page(logs: dict[str, StudyLog]) -> ReportPage:
    """Build the comparison of `logs`, keyed by run name. Raise InputError if their protocols are incompatible."""
    first_name, first = next(iter(logs.items()))
    protocol = first.protocol
    for name, log in logs.items():
        errors = find_analysis_errors(protocol, list(log.design_index.conditions.values()))
        if log.protocol.name != protocol.name:
            raise InputError(
                f'{name} ran "{log.protocol.name}" and {first_name} ran "{protocol.name}". Give runs of one protocol.'
            )
        if errors or log.design_index.factors.keys() != first.design_index.factors.keys():
            reason = f"{'.'.join(map(str, errors[0][0]))}: {errors[0][1]}" if errors else "their factors differ."
            raise InputError(f"{name} cannot be given the analysis of {first_name}: {reason}")
    runs, reference_name = analyse_runs(logs, protocol)
    predictions = _concatenate_runs({name: build_prediction_table(run) for name, run in runs.items()}).sort_index(
        kind="stable"
    )
    predictions = predictions.reset_index(drop=True)
    measures = add_error_consistency(runs[first_name].measures, logs)
    results = [_build_measure_comparison(runs, name, measure, reference_name) for name, measure in measures.items()]
    results.append(
        ReportSection(
            "Tests of the predictions",
            tables=[
                ReportTable("predictions", "Each test in full", predictions.drop(columns="sentence"), is_expanded=False)
            ],
        )
    )
    statistics = describe_statistics(list(runs.values()), results)
    method_sections = [*_build_run_methods(logs), ReportSection("Analysis", statistics)]
    checks = [
        ReportTable(
            "audit",
            "Checks made from each log alone",
            _concatenate_runs({name: audit_log(log)[0].rows for name, log in logs.items()}),
        ),
        ReportTable(
            "training-check",
            "The training check",
            _concatenate_runs({name: run.training_check.table for name, run in runs.items()}),
            runs[first_name].training_check.sql,
            False,
        ),
    ]
    cautions = [f"{name}: {text}" for name, log in logs.items() for text in list_cautions(log)]
    cautions += [
        f"{name}: declared rules excluded {len(run.excluded_subjects)}."
        for name, run in runs.items()
        if run.excluded_subjects
    ]
    chapters = {"Methods": method_sections, "Results": results, "Audit": [ReportSection("Checks", tables=checks)]}
    return ReportPage(
        protocol.name,
        protocol.question,
        f"Comparing {', '.join(logs)}",
        cautions,
        predictions,
        load_sample_frames(first),
        chapters,
        DisplayNames(first),
    )


def _build_run_methods(logs: dict[str, StudyLog]) -> list[ReportSection]:
    """Return the methods of the first run, and for each other run the paragraphs and settings that differ."""
    sections: list[ReportSection] = []
    first_paragraphs: list[str] = []
    first_settings = pd.MultiIndex.from_arrays([[], []])
    for name, log in logs.items():
        paragraphs = [text for section in build_methods_sections(log) for text in section.paragraphs if text]
        settings = build_settings_table(log)
        setting_pairs = pd.MultiIndex.from_frame(settings.rows[["setting", "value"]])
        changed_rows = settings.rows[~setting_pairs.isin(first_settings)]
        section = ReportSection(
            f"The run {name}, where it differs" if sections else f"The run {name}",
            [format_subtitle(log), *(text for text in paragraphs if text not in first_paragraphs)],
            tables=[replace(settings, rows=changed_rows)] if len(changed_rows) else [],
            shows_frames=not sections,
        )
        if not sections:
            first_paragraphs = paragraphs
            first_settings = setting_pairs
        sections.append(section)
    return sections


def _concatenate_runs(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables`, adding their keys as the column `run`. Categorical columns keep their order."""
    joined = pd.concat(tables, names=["run"]).reset_index("run")
    ordered = ["run", *(key for table in tables.values() for key in table.select_dtypes("category"))]
    return joined.astype({key: pd.CategoricalDtype(list(dict.fromkeys(joined[key].dropna())), True) for key in ordered})


def _build_measure_comparison(
    runs: dict[str, StudyAnalysis], name: str, measure: Measure, reference_name: str
) -> ReportSection:
    names = DisplayNames(next(iter(runs.values())).log)
    section = ReportSection(names.format_title(name, measure))
    if getattr(measure, "at", None) == "common":
        common_time = min(run.evaluator.evaluate_measure(measure).at or 0 for run in runs.values())
        measure = measure.model_copy(update={"at": common_time})
    results = {label: run.evaluator.evaluate_measure(measure) for label, run in runs.items()}
    first = next(iter(results.values()))
    section.paragraphs.append(first.method_text)
    if isinstance(measure, AgreementMeasure):
        section.paragraphs.append(f"For every run, the reference subjects are those of {reference_name}.")
    groups = get_group_keys(next(iter(runs.values())).evaluator, measure)
    if series_by_run := {label: result.time_series for label, result in results.items() if result.time_series}:
        time_series = next(iter(series_by_run.values()))
        keys = [*groups, *time_series.by]
        tables = {
            label: categorise_table(runs[label].evaluator, measure, result.table, keys)
            for label, result in series_by_run.items()
        }
        means = _concatenate_runs(
            {
                label: summarise_time_series(
                    tables[label], keys, time_series, get_completed_subjects(runs[label].evaluator)
                )
                for label in tables
            }
        )
        create_figure = partial(
            figures.plot_time_series,
            names.rename_levels(_concatenate_runs(tables).reset_index(drop=True)),
            names.rename_levels(means.reset_index(drop=True)),
            keys,
            ["run"],
            time_series,
        )
        section.figures[f"{name}.course"] = FigureSpec(format_time_series_caption(time_series, means), create_figure)
    for part, values in first.parts.items():
        keys = [*groups, *values.by]
        key = name if len(first.parts) == 1 else f"{name}.{part}"
        tables = {
            label: categorise_table(runs[label].evaluator, measure, result.parts[part].table, keys)
            for label, result in results.items()
        }
        table = _concatenate_runs(tables).reset_index(drop=True)
        if not table["value"].notna().any():
            section.paragraphs.append(f"{values.label}: no subject has a value.")
            continue
        means = _concatenate_runs(
            {
                label: summarise_groups(tables[label], keys, result.parts[part].bounds, runs[label].log.design_index)
                for label, result in results.items()
            }
        )
        means = means.astype({column: table[column].dtype for column in keys}).sort_values(
            [*keys, "run"], ignore_index=True
        )
        panels = [(values.label, names.rename_levels(table), names.rename_levels(means))]
        create_figure = partial(figures.plot_estimates, panels, [*keys, "run"], ["run"])
        section.figures[key] = FigureSpec(format_estimates_caption(panels, describe_units(table)), create_figure)
        section.measure_figures[f"{name}.{part}"] = key
        if part == measure.parts[0]:
            section.measure_figures[name] = key
        if isinstance(measure, AgreementMeasure):
            series_labels = table["run"].astype(str)
            if table["condition"].nunique() > 1:
                series_labels += ", " + table["condition"].astype(str)
            for figure in create_agreement_figures(measure, values.label, table, series_labels):
                section.figures[f"{key}.ceiling"] = figure
        caption = f"{values.label}: each run less the first. Exploratory; Holm's correction is over this table"
        section.tables += [
            ReportTable(key, values.label, means, first.sql),
            ReportTable(f"{key}.differences", caption, compute_run_differences(table, keys, values.bounds), first.sql),
        ]
    return replace(section, tables=[table for table in section.tables if len(table.rows)])


def compute_run_differences(table: pd.DataFrame, keys: list[str], bounds: Bounds) -> pd.DataFrame:
    """Test each run against the first, in each cell of `keys`. Subjects of different runs are independent."""
    first, *other_runs = table["run"].cat.categories
    rows = []
    for labels, cell in table.groupby(keys, observed=True):
        for run in other_runs:
            pair = cell[cell["run"].isin([run, first])]
            cell_index = (pair["run"] == first).astype(int)
            pair = pair.assign(
                cell=cell_index, condition=pair["condition"].astype(str) + cell_index.astype(str), subject=pair.index
            )
            result = estimate_weighted_contrast(pair, [1, -1], 0, False, bounds).to_row()
            columns = ("n", "estimate", "low", "high", "test", "statistic", "df", "p", "effect_size", "note")
            rows.append({**dict(zip(keys, labels)), "run": run, **{name: result[name] for name in columns}})
    differences = pd.DataFrame(rows)
    if len(differences):
        differences.insert(list(differences).index("p") + 1, "p_holm", adjust_p_values_holm(differences["p"].tolist()))
    return differences
