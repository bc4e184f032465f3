"""Merges the sections of many undeclared probe measures, so that they share one figure."""

from dataclasses import replace
from functools import partial

import pandas as pd

from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.measure_result import FigureSpec
from wuglab.analysis.plotting.figures import plot_estimates
from wuglab.analysis.report.measure_sections import format_estimates_caption, get_group_keys
from wuglab.analysis.report_model import ReportSection

MAX_SEPARATE_PROBE_COUNT = 12
_PROBE_COLUMN = "_probe"


def group_probe_measures(analysis: StudyAnalysis) -> dict[str, list[str]]:
    """Return the names of the measures `NAME-in-PROBE` by `NAME`, where they exceed `MAX_SEPARATE_PROBE_COUNT`."""
    groups: dict[str, list[str]] = {}
    for name, measure in analysis.measures.items():
        if name not in analysis.analysis_plan.analysis and measure.phase and name.endswith(f"-in-{measure.phase[0]}"):
            groups.setdefault(name.removesuffix(f"-in-{measure.phase[0]}"), []).append(name)
    return {stem: names for stem, names in groups.items() if len(names) > MAX_SEPARATE_PROBE_COUNT}


def merge_probe_sections(analysis: StudyAnalysis, stem: str, sections: dict[str, ReportSection]) -> ReportSection:
    """Return one section with every table of `sections`, which are keyed by measure name, and a row for each probe."""
    tables = {
        table.name: replace(table, caption=f"{section.title}. {table.caption}", is_expanded=False)
        for section in sections.values()
        for table in section.tables
    }
    text = f"The tables give the values of each of the {len(sections):,} probes, and their course over training."
    merged = ReportSection(f"{stem} in the probes, at equal exposure", [text], tables=list(tables.values()))
    probes = {analysis.measures[name].phase[0]: name for name in sections if name in tables}
    if not probes:
        return merged
    measure = analysis.measures[next(iter(probes.values()))]
    values = analysis.evaluator.evaluate_measure(measure).parts[measure.parts[0]]
    group_keys = get_group_keys(analysis.evaluator, measure) if analysis.log.design_index.factors else []

    def concatenate_tables(suffix: str) -> pd.DataFrame:
        rows = pd.concat({probe: tables[name + suffix].rows for probe, name in probes.items()}, names=[_PROBE_COLUMN])
        return DisplayNames(analysis.log).rename_levels(rows.reset_index(_PROBE_COLUMN).reset_index(drop=True))

    subject_rows = concatenate_tables(".subjects")
    if subject_rows["value"].notna().any():
        parts = [(values.label, subject_rows, concatenate_tables(""))]
        merged.figures[f"{stem}.probes"] = FigureSpec(
            format_estimates_caption(parts, "items" if analysis.log.frozen_conditions else "subjects"),
            partial(plot_estimates, parts, [_PROBE_COLUMN, *group_keys, *values.by], group_keys),
        )
    return merged
