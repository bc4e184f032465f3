"""Builds a measure's report section: sentences, figures and tables, in one layout for all measures."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.formatting import describe_summary, is_unit_scale
from wuglab.analysis.hypotheses.group_summaries import summarise_groups, summarise_time_series
from wuglab.analysis.hypotheses.inclusion_criteria import select_fastest_learners
from wuglab.analysis.measure_result import FigureSpec, MeasureResult, TimeSeries
from wuglab.analysis.measures.evaluator import MeasureEvaluator
from wuglab.analysis.plotting import figures
from wuglab.analysis.report_model import ReportSection, ReportTable
from wuglab.analysis.stats.item_inference import describe_units
from wuglab.common.text_formatting import format_list, spell_count
from wuglab.protocols.models.measures import Measure

MAX_SENTENCE_COUNT = 8
MAX_AUTO_EXPANDED_ROW_COUNT = 80  # a longer table is collapsed


def get_group_keys(evaluator: MeasureEvaluator, measure: Measure) -> list[str]:
    """Return the keys that group subjects: the factors in `measure.by`, or else the condition."""
    return [key for key in measure.by if evaluator.design_index.is_between_subjects(key)] or ["condition"]


def categorise_table(
    evaluator: MeasureEvaluator, measure: Measure, table: pd.DataFrame, keys: list[str]
) -> pd.DataFrame:
    """Return the per-subject `table`, sorted, with each of `keys` as a categorical in the protocol's order."""
    table = evaluator.add_design_columns(table, keys)
    orders = {key: pd.CategoricalDtype(evaluator.sort_levels(measure, key, table[key]), True) for key in keys}
    return table.astype(orders).sort_values([*keys, "subject"], kind="stable", ignore_index=True)


def get_completed_subjects(evaluator: MeasureEvaluator) -> set[int]:
    subjects = evaluator.log.subjects
    return set(subjects.index[subjects["status"] == "complete"])


def build_measure_section(evaluator: MeasureEvaluator, name: str, measure: Measure) -> ReportSection:
    """Return the section for `measure`. `name` is the prefix of its table and figure names."""
    result = evaluator.evaluate_measure(measure)
    group_keys = get_group_keys(evaluator, measure)
    section = ReportSection(DisplayNames(evaluator.log).format_title(name, measure))
    if not any(len(values.table) for values in result.parts.values()):
        section.paragraphs.append("No subject has data for this measure.")
        return section
    selections: dict[str, list[int] | None] = {name: None}
    if measure.fastest:
        selections[f"{name}.fastest"] = select_fastest_learners(evaluator, measure.fastest)
    for key, selected_subjects in selections.items():
        selection_text = f"Only each condition's {spell_count(measure.fastest or 0, 'fastest learner')}"
        caption_prefix = "" if selected_subjects is None else f"{selection_text}, a selection on the outcome. "
        if result.time_series:
            _add_time_series(
                section, key, caption_prefix, evaluator, measure, result.time_series, result.sql, selected_subjects
            )
        _add_parts(section, key, caption_prefix, evaluator, measure, result, selected_subjects, group_keys)
    section.figures |= {f"{name}.{number}": figure for number, figure in enumerate(result.figures, 1)}
    for caption, table in result.tables.items():
        rows = evaluator.add_design_columns(table, []).drop(columns="replicate") if "subject" in table else table
        section.tables.append(
            ReportTable(
                f"{name}.{caption.lower().replace(' ', '-')}",
                caption,
                rows,
                result.sql,
                len(rows) <= MAX_AUTO_EXPANDED_ROW_COUNT,
            )
        )
    return section


def _filter_subjects(table: pd.DataFrame, selected_subjects: list[int] | None) -> pd.DataFrame:
    return table if selected_subjects is None else table[table["subject"].isin(selected_subjects)]


def format_time_series_caption(time_series: TimeSeries, means: pd.DataFrame) -> str:
    caption = f"{time_series.label} over training: thick lines are means, and thin lines are subjects."
    if means["low"].notna().any():
        caption += " Bands are 95% confidence intervals across subjects."
    if means["held"].any():
        caption += " Where a mean is dashed, subjects that had finished are held at their last value."
    if time_series.chance is not None:
        caption += " The dotted line is chance."
    return caption


def _add_time_series(
    section: ReportSection,
    name: str,
    caption_prefix: str,
    evaluator: MeasureEvaluator,
    measure: Measure,
    time_series: TimeSeries,
    sql: str,
    selected_subjects: list[int] | None,
) -> None:
    group_keys = get_group_keys(evaluator, measure)
    subject_rows = categorise_table(
        evaluator, measure, _filter_subjects(time_series.table, selected_subjects), [*group_keys, *time_series.by]
    )
    if subject_rows.empty:
        return
    means = summarise_time_series(
        subject_rows, [*group_keys, *time_series.by], time_series, get_completed_subjects(evaluator)
    )
    names = DisplayNames(evaluator.log)
    create_figure = partial(
        figures.plot_time_series,
        *map(names.rename_levels, (subject_rows, means)),
        group_keys,
        time_series.by,
        time_series,
    )
    section.figures[f"{name}.course"] = FigureSpec(
        caption_prefix + format_time_series_caption(time_series, means), create_figure
    )
    section.tables.append(
        ReportTable(f"{name}.course", f"{caption_prefix}{time_series.label} over training", means, sql, False)
    )


def format_estimates_caption(parts: Sequence[tuple[str, pd.DataFrame, pd.DataFrame]], units: str) -> str:
    """Return the caption of `plot_estimates(parts, ...)`, whose intervals generalise over `units`."""
    is_censored = "event" in parts[0][1]
    elements = [f"Diamonds are {'Kaplan-Meier medians' if is_censored else 'means'}"]
    if any(summary["low"].notna().any() for _, _, summary in parts):
        elements.append(f"bars are 95% confidence intervals across {units}")
    elements.append("dots are subjects")
    if is_censored and not parts[0][1]["event"].all():
        elements.append("arrows are censored subjects")
    if any(summary["chance"].notna().any() for _, _, summary in parts):
        elements.append("the dotted line is chance")
    return f"{'; '.join(label for label, _, _ in parts)}. {format_list(elements)}."


def _add_parts(
    section: ReportSection,
    name: str,
    caption_prefix: str,
    evaluator: MeasureEvaluator,
    measure: Measure,
    result: MeasureResult,
    selected_subjects: list[int] | None,
    group_keys: list[str],
) -> None:
    """Add the summary, figures and tables of each part of `result` to `section`."""
    names = DisplayNames(evaluator.log)
    summaries = {}
    part_keys = {}
    subjects = {}
    panels = {}
    for part, values in result.parts.items():
        keys = [*group_keys, *values.by]
        subject_rows = categorise_table(evaluator, measure, _filter_subjects(values.table, selected_subjects), keys)
        subjects[part] = subject_rows
        table = summarise_groups(subject_rows, keys, values.bounds, evaluator.design_index)
        summaries[part] = table
        if not subject_rows["value"].notna().any():
            continue
        part_keys[part] = tuple(keys)
        panels.setdefault(tuple(keys), []).append((values.label, *map(names.rename_levels, (subject_rows, table))))
        if part == measure.parts[0] and 0 < len(table) <= MAX_SENTENCE_COUNT:
            selections = [names.describe_cell(labels) for labels in table[keys].to_dict("records")]
            quantity = names.format_quantity(name, values.label)
            summary_text = describe_summary(quantity, table, selections, is_unit_scale(values))
            section.paragraphs.append(caption_prefix + summary_text)
        if "event" in subject_rows:
            caption = f"{caption_prefix}{values.label}, as Kaplan-Meier curves. A tick is a censored subject."
            renamed_rows = names.rename_levels(subject_rows)
            section.figures[f"{name}.survival"] = FigureSpec(
                caption, partial(figures.plot_survival_curves, renamed_rows, group_keys, values.by, values.label)
            )
    for number, (keys, parts) in enumerate(panels.items()):
        axis_keys = [key for key in keys if key != "condition" or evaluator.design_index.factors] or list(keys)
        hue = group_keys if evaluator.design_index.factors else axis_keys[:1]
        caption = caption_prefix + format_estimates_caption(parts, describe_units(parts[0][1]))
        figure_key = f"{name}.part-{number + 1}" if number else name
        section.figures[figure_key] = FigureSpec(caption, partial(figures.plot_estimates, parts, axis_keys, hue))
        section.measure_figures |= {f"{name}.{part}": figure_key for part in part_keys if part_keys[part] == keys}
    part_labels = "; ".join(values.label for values in result.parts.values())
    if not panels:
        section.paragraphs.append(f"{caption_prefix}No subject has a value. The table says why.")
    rows = _concatenate_parts(summaries)
    is_expanded = len(rows) <= MAX_AUTO_EXPANDED_ROW_COUNT
    has_unit_scale = all(is_unit_scale(values) for values in result.parts.values())
    section.tables.append(
        ReportTable(name, caption_prefix + part_labels, rows, result.sql, is_expanded, has_unit_scale)
    )
    all_subject_rows = _concatenate_parts(subjects).drop(columns="replicate")
    section.tables.append(
        ReportTable(
            f"{name}.subjects",
            f"{caption_prefix}Each subject's values",
            all_subject_rows,
            result.sql,
            measure.each_subject,
        )
    )


def _concatenate_parts(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    if len(parts) == 1:
        return next(iter(parts.values()))
    return pd.concat(parts, names=["part"]).reset_index("part").reset_index(drop=True)
