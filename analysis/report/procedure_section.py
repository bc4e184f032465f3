"""The Procedure section: each task's own text, the phases in order, and the trial counts that the log holds."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from wuglab.analysis.data.sql_builder import build_in_clause
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.report.condition_merging import merge_sentences
from wuglab.analysis.report.materials_section import list_unused_trial_types
from wuglab.analysis.report.trial_descriptions import format_truncated_list
from wuglab.analysis.report_model import ReportSection, ReportTable
from wuglab.common.text_formatting import format_count, format_identifier, format_list, spell_count
from wuglab.db.gaps import get_trial_tasks
from wuglab.protocols import Condition, Stage, StageGroup
from wuglab.protocols.models.phases import Phase, StoppingRule
from wuglab.protocols.models.tasks import TASK_SPECS, MethodDescription

_MAX_EXPANDED_ROW_COUNT = 30
_PHASE_QUERY = """SELECT phase, condition, count(*) AS subjects, avg(block_count) AS mean_blocks,
       round(avg(trial_count)) AS mean_trials, min(trial_count) AS fewest_trials, max(trial_count) AS most_trials
FROM (SELECT phase, condition, count(*) AS block_count, sum(trials) AS trial_count, min(block) AS first_block
      FROM blocks WHERE task {} AND subject IN (SELECT subject FROM subjects WHERE status != 'abandoned')
      GROUP BY subject, phase)
GROUP BY phase, condition ORDER BY min(min(first_block)) OVER (PARTITION BY phase), phase"""


def describe_phase_method(phase: Phase, condition: Condition) -> MethodDescription:
    """Return the text that the task of `phase` provides, or a placeholder if its plug-in is not installed."""
    if phase.task not in TASK_SPECS:
        return MethodDescription("the procedure was that of a plug-in that is not installed", "the plug-in's material")
    return TASK_SPECS[phase.task].describe_method(phase, condition)


def build_procedure_section(log: StudyLog) -> ReportSection:
    """Return a paragraph on the tasks, one for each distinct phase, and the table of trial counts."""
    # A trial type that only some conditions lack is marked in the Stimuli section, so their phases read alike.
    unused_types = set.intersection(*(list_unused_trial_types(log, x) for x in log.design_index.conditions.values()))
    paragraphs = [
        " ".join(merge_sentences(log, _describe_tasks)),
        *merge_sentences(log, lambda x: _TimelineDescriber(x, unused_types).describe_group(x.timeline)),
    ]
    section = ReportSection("Procedure", paragraphs)
    query = _PHASE_QUERY.format(build_in_clause(get_trial_tasks(log.connection)))
    rows = log.query_table(query)
    if len(rows):
        caption = "The number of trials that a subject completed in each phase"
        section.tables.append(ReportTable("methods.phases", caption, rows, query, len(rows) <= _MAX_EXPANDED_ROW_COUNT))
    return section


def _describe_tasks(condition: Condition) -> list[str]:
    """Return a sentence for each procedure. Those of a task that has several also name their phases."""
    phase_names: dict[tuple[str, str], dict[str, None]] = {}
    for stage in condition.timeline.list_stages(include_probes=True):
        phase = stage.phase
        key = (phase.task, describe_phase_method(phase, condition).procedure)
        phase_names.setdefault(key, {})[f"“{format_identifier(phase.name)}”"] = None
    procedure_counts = Counter(task for task, _ in phase_names)
    sentences = []
    for (task, procedure), names in phase_names.items():
        scope = f" ({format_truncated_list(names)})" if procedure_counts[task] > 1 else ""
        sentences.append(f"In the “{task}” task{scope}, {procedure}.")
    return sentences


def _describe_stopping_rule(until: StoppingRule) -> str:
    cap = format_list((spell_count(value, unit.removesuffix("s")) for unit, value in until.at_most if value), "or")
    window = f"over the last {until.over:,} trials{' of each type' if until.each_type else ''}"
    if until.accuracy is not None:
        rule = f"accuracy {window} reached {100 * until.accuracy:g}%"
    elif until.score is not None:
        rule = f"the mean score {window} reached {until.score:g}"
    elif until.validation_loss:
        rule = "validation loss rose to meet training loss"
    else:
        return f"ran for {cap}"
    consequence = ", after which the subject stopped" if until.otherwise == "stop" else ""
    return f"ran until {rule}, or for at most {cap}{consequence}"


def _describe_length(phase: Phase) -> str:
    if phase.until:
        return _describe_stopping_rule(phase.until)
    if phase.trial_count is None:
        return "made one complete pass through them"
    return f"had {spell_count(phase.trial_count, 'trial')}"


@dataclass(frozen=True)
class _TimelineDescriber:
    condition: Condition
    unused_types: Collection[str]

    def describe_group(self, group: StageGroup, inherited_tags: Collection[str] = ()) -> list[str]:
        """Return one paragraph for each phase, however often it repeats, and sentences on the order of blocks."""
        stages_by_text: dict[tuple[str, str, str], list[Stage]] = {}
        for stage in group.list_stages():
            key = (stage.phase.name, self._describe_phase(stage.phase), self._describe_probes(stage))
            stages_by_text.setdefault(key, []).append(stage)
        paragraphs = []
        for (name, text, probe_text), stages in stages_by_text.items():
            sentences = [f"The “{format_identifier(name)}” phase {text}", _describe_loop(stages, inherited_tags)]
            paragraphs.append(" ".join(filter(None, [*sentences, probe_text])))
        return paragraphs + _describe_block_orders(group)

    def _describe_phase(self, phase: Phase) -> str:
        """Return the predicate of a sentence about `phase`, and the task's further sentences."""
        if weights := {name: weight for name, weight in phase.trial_weights.items() if name not in self.unused_types}:
            phase = phase.model_copy(update={"trials": weights})
        method = describe_phase_method(phase, self.condition)
        mode = f"“{phase.task}” task, {'with' if phase.is_learning else 'without'} learning"
        return " ".join([f"({mode}) used {method.material}, and {_describe_length(phase)}.", *method.details])

    def _describe_probes(self, stage: Stage) -> str:
        """Return sentences on the probes of `stage`. Probes that differ only in name are described together."""
        unit = describe_phase_method(stage.phase, self.condition).progress_unit
        names_by_text: dict[tuple[str, str], list[str]] = {}
        for probe, group in zip(stage.phase.probes, stage.probes):
            origin = "the start of the study" if probe.clock == "lifetime" else "the start of the phase"
            schedule = f"Every {probe.every:,} {unit} from {origin}, a temporary copy of the subject was probed."
            first_stage, *other_stages = group.list_stages()
            if other_stages or first_stage.probes:
                names_by_text[" ".join([schedule, *self.describe_group(group, stage.tags)]), ""] = []
            else:
                key = (schedule, self._describe_phase(first_stage.phase))
                names_by_text.setdefault(key, []).append(f"“{format_identifier(first_stage.phase.name)}”")
        sentences = []
        for (schedule, text), names in names_by_text.items():
            sentences.append(schedule)
            if len(names) > 1:
                sentences.append(
                    f"Each of the {format_count(len(names), 'probe')} {format_truncated_list(names)} {text}"
                )
            elif names:
                sentences.append(f"The probe {names[0]} {text}")
        return " ".join(sentences)


def _describe_loop(stages: list[Stage], inherited_tags: Collection[str]) -> str:
    """Return a sentence on how often a phase was given and with which values, or an empty string."""
    clauses = [
        f"{format_identifier(tag)} {format_truncated_list(dict.fromkeys(x.tags.get(tag, '') for x in stages))}"
        for tag in stages[0].tags
        if tag not in inherited_tags and tag != "repeat"
    ]
    parts = [spell_count(len(stages), "time")] if len(stages) > 1 else []
    if clauses:
        parts.append(f"with {'; '.join(clauses)}")
    return f"It was given {', '.join(parts)}." if parts else ""


def _describe_block_orders(group: StageGroup) -> list[str]:
    phase_names = [f"“{format_identifier(stage.phase.name)}”" for stage in group.list_stages()]
    distinct_names = list(dict.fromkeys(phase_names))
    methods = {"latin": "followed a balanced Latin square", "random": "was drawn for each replicate"}
    sentences = []
    if method := methods.get(group.counterbalance):
        sentences.append(f"The order of the blocks of {format_list(distinct_names)} {method}.")
    elif 1 < len(distinct_names) < len(phase_names) and phase_names == distinct_names * (
        len(phase_names) // len(distinct_names)
    ):
        sentences.append(f"The phases {format_list(distinct_names)} were repeated in that order.")
    for child in group.children:
        if isinstance(child, StageGroup):
            sentences += _describe_block_orders(child)
    return sentences
