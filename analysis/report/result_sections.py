"""The text and tables that present a `StudyAnalysis`."""

import math

import pandas as pd

from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.formatting import describe_result, is_unit_scale
from wuglab.analysis.hypotheses.inclusion_criteria import describe_exclusion_rule
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.report.measure_sections import build_measure_section
from wuglab.analysis.report.probe_sections import group_probe_measures, merge_probe_sections
from wuglab.analysis.report.trial_descriptions import format_truncated_list
from wuglab.analysis.report_model import ReportSection, ReportTable
from wuglab.common.text_formatting import capitalise_initial, format_count, format_identifier, format_list, spell_count
from wuglab.protocols.models.measures import Measure, Setting

PREDICTION_COLUMNS = [
    "claim", "verdict", "estimate", "low", "high", "p", "p_holm", "reference", "n", "test", "statistic", "df", "df2",
    "effect", "effect_size", "measure", "exploratory", "sentence",
]  # fmt: skip


def build_prediction_table(analysis: StudyAnalysis) -> pd.DataFrame:
    """Return one row of `PREDICTION_COLUMNS` for each prediction."""
    rows = []
    for tested in analysis.prediction_results:
        measure, part = analysis.analysis_plan.resolve_measure(tested.prediction.measure)
        values = analysis.evaluator.evaluate_measure(measure).parts[part]
        has_unit_scale = is_unit_scale(values) and not (tested.prediction.contrast or tested.prediction.varied_keys[1:])
        p_holm = tested.p_holm if len(analysis.prediction_results) > 1 else math.nan
        description = describe_result(tested.estimand, tested.result, p_holm, has_unit_scale)
        columns = {
            "claim": tested.prediction.claim,
            "verdict": tested.verdict.value,
            "p_holm": tested.p_holm,
            "measure": tested.prediction.measure,
            "exploratory": analysis.is_exploratory,
            "sentence": f"{description} {tested.reason}".strip(),
        }
        rows.append(tested.result.to_row() | columns)
    return pd.DataFrame(rows, columns=PREDICTION_COLUMNS)


def describe_measures(analysis: StudyAnalysis) -> list[str]:
    """Return a methods paragraph for each measure, for the training check and for the exclusions."""
    plan = analysis.analysis_plan
    probe_groups = group_probe_measures(analysis)
    grouped_names = {name for names in probe_groups.values() for name in names}
    paragraphs = [
        _describe_measure(analysis, name, measure)
        for name, measure in analysis.measures.items()
        if name not in grouped_names
    ]
    for stem, names in probe_groups.items():
        paragraphs.append(
            f"The measure “{stem}” was also read from each of {len(names):,} probes, at the last time that all "
            "subjects took that probe."
        )
    if len(analysis.training_check.table):
        text = f"A subject had learned its training task if {analysis.training_check.description}."
        if plan.learned.share:
            percentage = 100 * plan.learned.share
            text += f" A prediction about a condition in which fewer than {percentage:g}% had learned was inconclusive."
        paragraphs.append(text)
    if plan.exclude:
        rules = format_list(f"“{describe_exclusion_rule(rule)}”" for rule in plan.exclude)
        excluded_count = spell_count(len(analysis.excluded_subjects), "subject")
        paragraphs.append(f"Exclusion for {rules} removed {excluded_count}.")
    else:
        paragraphs.append("No subject was excluded.")
    return paragraphs


def _describe_measure(analysis: StudyAnalysis, name: str, measure: Measure) -> str:
    names = DisplayNames(analysis.log)
    method_text = analysis.evaluator.evaluate_measure(measure).method_text
    text = f"{capitalise_initial(names.format_title(name, measure))}. {method_text}"
    if isinstance(measure, Setting):
        return text
    phases = [f"“{format_identifier(phase)}”" for phase in analysis.log.get_measure_phases(measure)]
    parts = [f"It was read from the {format_truncated_list(phases)} phase{'s' if len(phases) > 1 else ''}"]
    parts.append(names.describe_selection(measure.where))
    if measure.by:
        parts.append(f"separately for each {format_list(map(names.format_key, measure.by))}")
    return f"{text} {', '.join(filter(None, parts))}."


def build_result_sections(analysis: StudyAnalysis) -> list[ReportSection]:
    """Return a section for each measure, for the published values and for the predictions."""
    by_name = {name: build_measure_section(analysis.evaluator, name, x) for name, x in analysis.measures.items()}
    probe_sections = [
        merge_probe_sections(analysis, stem, {name: by_name.pop(name) for name in names})
        for stem, names in group_probe_measures(analysis).items()
    ]
    sections = [*by_name.values(), *probe_sections]
    if analysis.analysis_plan.published:
        table = ReportTable(
            "published", "Published results and the present estimates", *analysis.compare_published_values()
        )
        sections.append(ReportSection("Comparison with published results", tables=[table]))
    if analysis.prediction_results:
        sql = ";\n\n".join(dict.fromkeys(tested.sql for tested in analysis.prediction_results))
        rows = build_prediction_table(analysis).drop(columns=["sentence", "exploratory"])
        table = ReportTable("predictions", "Each test in full", rows, sql, is_expanded=False)
        sections.append(ReportSection("Tests of the predictions", tables=[table]))
    return sections


def build_training_section(analysis: StudyAnalysis) -> ReportSection:
    """Return the section with the training check and each subject's accuracy."""
    section = ReportSection("Training check")
    rows = analysis.training_check.table
    if len(rows):
        groups = rows["learned"].astype(bool).groupby(rows["condition"], sort=False)
        names = DisplayNames(analysis.log)
        counts = format_list(
            f"{learned.sum()} of {len(learned)} {names.describe_conditions([str(condition)])}".strip()
            for condition, learned in groups
            if not learned.all()
        )
        text = f"The training task was learned by {rows['learned'].sum():,} of {format_count(len(rows), 'subject')}"
        section.paragraphs.append(f"{text}, including {counts}." if counts and groups.ngroups > 1 else f"{text}.")
        has_failures = not rows["learned"].all()
        sql = analysis.training_check.sql
        section.tables.append(ReportTable("training-check", "The training check", rows, sql, is_expanded=has_failures))
    accuracy, sql = analysis.compute_subject_accuracy()
    if len(accuracy):
        caption = (
            "Every subject's accuracy on each trial type, time-outs counted: in all of a test, and at the end "
            "of a learning phase"
        )
        section.tables.append(ReportTable("accuracy-by-subject", caption, accuracy, sql, is_expanded=False))
    return section
