"""Assembles the report page of one run."""

import json
from base64 import b64encode
from copy import copy
from dataclasses import replace
from pathlib import Path

import pandas as pd

from wuglab.analysis.audit.checks import run_audit
from wuglab.analysis.audit.result import CheckStatus
from wuglab.analysis.audit.storage_checks import describe_version_changes, require_matching_objects
from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.data.item_inventory import read_inventory
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.report.methods_section import build_methods_sections
from wuglab.analysis.report.result_sections import (
    build_prediction_table,
    build_result_sections,
    build_training_section,
    describe_measures,
)
from wuglab.analysis.report.statistics_section import describe_statistics
from wuglab.analysis.report.subjects_section import count_subjects_with_data, describe_attrition
from wuglab.analysis.report_model import ReportPage, ReportSection, ReportTable, SampleFrame
from wuglab.common.text_formatting import format_count, format_identifier, format_list
from wuglab.db.gaps import get_trial_tasks
from wuglab.db.reader import fetch_records
from wuglab.protocols.analysis_validation import find_analysis_errors
from wuglab.protocols.column_names import qualify_names
from wuglab.protocols.loading.document import ErrorCollector, read_document
from wuglab.protocols.models.analysis import AnalysisPlan

_MAX_REPEATED_FRAME_COUNT = 12


def load_added_analyses(log: StudyLog, path: Path) -> tuple[AnalysisPlan, list[str]]:
    """Return the plan in `path` merged over the protocol's plan, and the names of the measures that it declares."""
    document = read_document(path)
    errors = ErrorCollector()
    added_plan = document.validate_model(
        AnalysisPlan, {key: value for key, value in document.data.items() if value is not None}
    )
    inherited = {
        key: getattr(log.protocol, key) for key in ("learned", "exclude") if key not in added_plan.model_fields_set
    }
    extended = {key: getattr(log.protocol, key) | getattr(added_plan, key) for key in ("analysis", "display_names")}
    merged = added_plan.model_copy(update=inherited | extended)
    for key_path, message in find_analysis_errors(
        merged, list(log.design_index.conditions.values()), read_inventory(log)
    ):
        # The planned analyses of a stored run cannot be corrected, so only this file's errors count.
        if key_path[0] not in inherited and (key_path[0] != "analysis" or key_path[1] in added_plan.analysis):
            errors.add_error(document.create_error(key_path, message))
    errors.raise_if_any()
    return qualify_names(merged, log.design_index), list(added_plan.analysis)


def list_cautions(log: StudyLog) -> list[str]:
    """Return warnings about unfinished subjects, late extensions of the cohort and software changes."""
    cautions = []
    status = log.subjects["status"]
    if (unfinished := int((status != "complete").sum())) > 0:
        failed = int((status == "failed").sum())
        failures = f", of which {failed} failed" if failed else ""
        cautions.append(
            f"Unfinished: {unfinished} of {format_count(len(status), 'subject')}{failures}. "
            "Each counts with the data that it has, and the verdicts are provisional."
        )
    for extension in log.get_metadata("extensions") or []:
        if extension["after_report"]:
            cautions.append(
                f"The cohort was extended from {extension['from']} to {extension['to']} subjects on "
                f"{extension['date'][:10]}, after a report had been made. "
                "Adding subjects after seeing results makes p values too small."
            )
    return cautions + describe_attrition(log) + describe_version_changes(log)


def load_sample_frames(log: StudyLog) -> list[SampleFrame]:
    """Return the logged example frames, in order. Of many, each condition and trial type keeps one."""
    names = DisplayNames(log)
    rows = fetch_records(log.connection, "SELECT * FROM frames ORDER BY rank")
    if len(rows) > _MAX_REPEATED_FRAME_COUNT:
        rows = list({(row["condition"], row["trial_type"]): row for row in rows}.values())
    frames = []
    for row in rows:
        caption = f"{format_identifier(row['trial_type'])} trial {names.describe_conditions([row['condition']])}"
        frames.append(SampleFrame(b64encode(row["png"]).decode(), row["instruction"], caption.strip()))
    return frames


def format_subtitle(log: StudyLog) -> str:
    """Return the subject count, trial count, size, seed and start date, on one line."""
    trials = log.connection.execute(
        "SELECT coalesce(sum(trials), 0) FROM block_log JOIN subject_log USING (subject) "
        "WHERE task IN (SELECT value FROM json_each(?)) AND status != 'abandoned'",
        (json.dumps(get_trial_tasks(log.connection)),),
    )
    trial_count = trials.fetchone()[0]
    size = log.get_metadata("size")
    parts = [f"{format_count(count_subjects_with_data(log), 'subject')} ({format_list(log.subjects['kind'].unique())})"]
    if trial_count:
        parts.append(format_count(trial_count, "trial"))
    if size:
        parts.append(f"size {size}")
    parts.append(f"seed {log.protocol.seed}")
    if created := log.get_metadata("created"):
        parts.append(f"begun {created[:10]}")
    return " · ".join(parts)


def _build_subject_section(log: StudyLog, excluded: dict[int, str]) -> ReportSection:
    table = log.subjects.reset_index()
    settings = pd.DataFrame([{key: str(value) for key, value in values.items()} for values in table.pop("settings")])
    table["excluded"] = table["subject"].map(excluded)
    varied_keys = [key for key in settings.columns if settings[key].nunique(dropna=False) > 1]
    table = table.assign(**{f"{key} (setting)" if key in table else key: settings[key] for key in varied_keys})
    is_expanded = bool(excluded) or bool((table["status"] != "complete").any())
    section = ReportSection(
        "Subjects", tables=[ReportTable("subjects", "Every subject", table, "SELECT * FROM subjects", is_expanded)]
    )
    return section


def build_report_page(log: StudyLog, analysis_path: Path | None = None) -> ReportPage:
    """Build the report of `log`. `analysis_path` is a YAML file of exploratory analyses to add."""
    require_matching_objects(log)
    added = load_added_analyses(log, analysis_path) if analysis_path else None
    if added:
        log = copy(log)
        log.protocol = log.protocol.model_copy(update={"display_names": added[0].display_names})
    protocol = log.protocol
    planned = StudyAnalysis(log, protocol)
    predictions = build_prediction_table(planned)
    audit = run_audit(log)
    results = [build_training_section(planned), *build_result_sections(planned)]
    analysis_section = ReportSection(
        "Analysis", [*describe_measures(planned), *describe_statistics([planned], results)]
    )
    chapters = {"Methods": [*build_methods_sections(log), analysis_section], "Results": results}
    if protocol.departures:
        chapters["Methods"].append(ReportSection("Departures from the published method", list(protocol.departures)))
    if added and _has_own_analyses(*added, protocol):
        exploratory = StudyAnalysis(log, *added)
        sections = build_result_sections(exploratory)
        note = "This analysis was added after the run. Its predictions are corrected among themselves."
        statistics = [x for x in describe_statistics([exploratory], sections) if x not in analysis_section.paragraphs]
        sections.insert(0, ReportSection("Analysis", [note, *statistics, *describe_measures(exploratory)]))
        chapters["Exploratory analyses"] = [_mark_exploratory(section) for section in sections]
        predictions = pd.concat(
            [table for table in (predictions, build_prediction_table(exploratory)) if len(table)] or [predictions],
            ignore_index=True,
        )
    chapters["Audit"] = [
        ReportSection("Checks", tables=audit.build_tables()),
        _build_subject_section(log, planned.excluded_subjects),
    ]
    cautions = list_cautions(log)
    for result in audit.results:
        if result.status is CheckStatus.FLAG and not result.has_separate_caution:
            cautions.append(f"Audit ({result.name.lower()}): {result.detail}")
    if planned.excluded_subjects:
        cautions.append(f"Declared rules excluded {format_count(len(planned.excluded_subjects), 'subject')}.")
    frames = load_sample_frames(log)
    subtitle = format_subtitle(log)
    return ReportPage(
        protocol.name, protocol.question, subtitle, cautions, predictions, frames, chapters, DisplayNames(log)
    )


def _has_own_analyses(plan: AnalysisPlan, measure_names: list[str], planned: AnalysisPlan) -> bool:
    """Return whether the added `plan`, which declares `measure_names`, does more than rename what is `planned`."""
    has_other_rules = plan.exclude != planned.exclude or plan.learned != planned.learned
    return bool(measure_names or plan.predictions or plan.published or has_other_rules)


def _mark_exploratory(section: ReportSection) -> ReportSection:
    tables = [replace(table, name=f"exploratory.{table.name}") for table in section.tables]
    figures = {f"exploratory.{name}": figure for name, figure in section.figures.items()}
    measure_figures = {reference: f"exploratory.{name}" for reference, name in section.measure_figures.items()}
    measure_figures |= {name: f"exploratory.{name}" for name in section.figures}
    return replace(section, tables=tables, figures=figures, measure_figures=measure_figures, is_exploratory=True)
