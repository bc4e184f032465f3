"""The output of `check` for a valid study: its design table, notes on imbalance, and estimated cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, lcm
from typing import TypedDict

from wuglab.common.html_display import render_paragraphs, render_table
from wuglab.common.text_formatting import format_nearest_multiples
from wuglab.engine.design.counterbalancing import compute_rotation_period, count_latin_orders
from wuglab.engine.validation.participant_time import describe_participant_time
from wuglab.engine.validation.validator import DryRunResult, ValidatedStudy
from wuglab.protocols import StageGroup
from wuglab.protocols.analysis_validation import find_analysis_warnings
from wuglab.subjects.registry import get_subject_spec

_BYTES_PER_ROW = 150
_ENGINE_SECONDS_PER_STEP = 1e-5


class DesignRow(TypedDict):
    """One phase or probe of one condition."""

    condition: str
    subjects: int
    phase: str
    tags: dict[str, str]
    task: str
    learning: bool
    items: int
    at_most: float | None
    """The maximum number of trials or epochs; None if only steps are capped."""
    no_instruction_accuracy: float | None
    """The best accuracy without understanding the instruction, from the picture and the earlier trials."""
    picture_only: float | None
    """The same, from the picture alone."""


@dataclass(frozen=True, repr=False)
class DesignSummary:
    """The design and cost of a valid study."""

    name: str
    question: str
    size: str | None
    subject_count: int
    phases: list[DesignRow]
    notes: list[str]
    cpu_seconds: float | None
    """Processor time if every phase runs to its cap; None if the speed of a kind of subject is unknown."""
    log_byte_count: float

    def format_table(self) -> list[dict[str, str]]:
        """Return the design table as text. The repetitions of a phase share one row, with their highest baseline."""
        repetitions: dict[tuple[tuple[str, str], ...], list[DesignRow]] = {}
        for row in self.phases:
            repetitions.setdefault(tuple(_format_design_row(row).items()), []).append(row)
        table = []
        for cells, rows in repetitions.items():
            record = dict(cells)
            if len(rows) > 1:
                record["phase"] += f" ×{len(rows)}"
            baselines = [row["no_instruction_accuracy"] for row in rows if row["no_instruction_accuracy"] is not None]
            record["without instruction"] = f"{max(baselines):.1%}" if baselines else ""
            table.append(record)
        return table

    def __repr__(self) -> str:
        return f"<DesignSummary of {self.name}: subject_count={self.subject_count}, {len(self.notes)} notes>"

    def _repr_html_(self) -> str:
        notes = [f"Note: {note}" for note in self.notes]
        title = f"{self.name} is valid. Subjects: {self.subject_count:,}."
        return render_paragraphs(title) + render_table(self.format_table()) + render_paragraphs(*notes)


def _format_design_row(row: DesignRow) -> dict[str, str]:
    tags = [f"{name}={value}" for name, value in row["tags"].items() if name != "repeat"]
    return {
        "condition": row["condition"],
        "subjects": str(row["subjects"]),
        "phase": " ".join([row["phase"], *tags]),
        "task": row["task"],
        "learns": "yes" if row["learning"] else "no",
        "items": f"{row['items']:,}",
        "at most": f"{row['at_most']:,}" if row["at_most"] else "",
    }


def summarise_design(validated_study: ValidatedStudy) -> DesignSummary:
    """Return the design table, notes and cost of `validated_study`."""
    study = validated_study.resources.study
    notes = [*study.notes, *_find_counterbalancing_notes(validated_study), *describe_participant_time(validated_study)]
    cpu_seconds = 0.0
    log_byte_count = 0.0
    for dry_run in validated_study.dry_runs:
        notes += dry_run.summary.notes
        cost = dry_run.task.estimate_cost(dry_run.context, dry_run.summary)
        block_count = dry_run.max_repetitions * dry_run.condition.subjects.per_condition
        step_count = cost.step_count * block_count
        assignment = validated_study.get_first_assignment(dry_run.condition.name)
        spec = get_subject_spec(assignment.kind)
        step_seconds = spec.estimate_step_seconds(assignment.settings, dry_run.stage.phase.is_learning)
        cpu_seconds += inf if step_seconds is None else step_count * (step_seconds + _ENGINE_SECONDS_PER_STEP)
        log_byte_count += cost.row_count * block_count * _BYTES_PER_ROW + step_count
    interactive_kinds = {
        assignment.kind for assignment in validated_study.assignments if assignment.spec.is_interactive
    }
    notes += find_analysis_warnings(study.protocol, study.conditions, interactive_kinds)
    return DesignSummary(
        name=study.protocol.name,
        question=study.protocol.question,
        size=study.size,
        subject_count=len(validated_study.assignments),
        phases=[_create_design_row(dry_run) for dry_run in validated_study.dry_runs],
        notes=list(dict.fromkeys(notes)),
        cpu_seconds=cpu_seconds if cpu_seconds < inf else None,
        log_byte_count=log_byte_count,
    )


def _create_design_row(dry_run: DryRunResult) -> DesignRow:
    phase = dry_run.stage.phase
    summary = dry_run.summary
    baseline = dry_run.task.estimate_baseline(dry_run.context, summary)
    return DesignRow(
        condition=dry_run.condition.name,
        subjects=dry_run.condition.subjects.per_condition,
        phase=phase.name,
        tags=dry_run.stage.tags,
        task=phase.task,
        learning=phase.is_learning,
        items=summary.item_count,
        at_most=None if summary.max_trial_count == inf else summary.max_trial_count,
        no_instruction_accuracy=baseline.overall if baseline else None,
        picture_only=baseline.picture_only if baseline else None,
    )


def _find_counterbalancing_notes(validated_study: ValidatedStudy) -> Iterator[str]:
    for condition in validated_study.resources.study.conditions:
        subject_count = condition.subjects.per_condition
        for group in _walk_groups(condition.timeline):
            if group.counterbalance != "latin":
                continue
            order_count = count_latin_orders(len(group.children)) or 1
            if subject_count % order_count:
                yield (
                    f"{subject_count} subjects a condition cannot share {order_count} orders of phases evenly; "
                    f"{format_nearest_multiples(subject_count, order_count)} can. The remainder is drawn at random."
                )
    for dry_run in validated_study.dry_runs:
        subject_count = dry_run.condition.subjects.per_condition
        for name, splits in dry_run.context.set_resolver.rotations.items():
            period = lcm(*map(compute_rotation_period, splits))
            if subject_count % period:
                yield (
                    f"{subject_count} subjects a condition cannot put every item of {name} in every part equally "
                    f"often; {format_nearest_multiples(subject_count, period)} can. Items are spread as evenly as "
                    f"{subject_count} allow."
                )


def _walk_groups(group: StageGroup) -> Iterator[StageGroup]:
    yield group
    for child in group.children:
        for inner_group in [child] if isinstance(child, StageGroup) else child.probes:
            yield from _walk_groups(inner_group)
