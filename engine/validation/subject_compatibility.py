"""Asks the spec of a condition's subjects whether they can take a stage."""

from typing import Any

from wuglab.common.text_formatting import format_list
from wuglab.engine.tasks.task import TASKS, StageContext, StageSummary
from wuglab.protocols import Condition, Stage
from wuglab.protocols.loading.document import Document, ErrorCollector
from wuglab.subjects.registry import SUBJECT_SPECS
from wuglab.subjects.spec import StageDescription, SubjectSpec


def validate_task_support(document: Document, condition: Condition, stage: Stage) -> None:
    """Raise an InputError if the subjects of `condition` are of a registered kind that lacks the task of `stage`."""
    kind_name = condition.subjects.kind
    task_name = stage.phase.task
    if kind_name not in SUBJECT_SPECS or _supports_task(SUBJECT_SPECS[kind_name], task_name):
        return
    supported_tasks = format_list(name for name in TASKS if _supports_task(SUBJECT_SPECS[kind_name], name))
    message = f"a subject of kind {kind_name} cannot {task_name}. It can {supported_tasks or 'do no installed task'}."
    raise document.create_error((*stage.path, "task"), message)


def validate_stage_for_subject(context: StageContext[Any], summary: StageSummary) -> None:
    """Raise an InputError with the errors that `SubjectSpec.find_stage_errors` yields for the stage."""
    kind_name = context.condition.subjects.kind
    if kind_name not in SUBJECT_SPECS:
        return
    stage = context.stage
    reward = summary.feedback_reward
    # A browser draws text with its own fonts, so this machine needs none.
    is_served = SUBJECT_SPECS[kind_name].is_interactive and context.resources.study.protocol.browser.consent
    description = StageDescription(
        path=stage.path,
        gives_feedback=reward is not None,
        correct_reward=reward.correct if reward else 0,
        wrong_reward=reward.wrong if reward else 0,
        timeout_reward=reward.timeout if reward else 0,
        texts={} if is_served else {stage.phase.message: (*stage.path, "message"), **summary.displayed_texts},
        max_label_count=summary.max_label_count,
        formats=summary.formats,
        has_steps=summary.has_steps,
        task=stage.phase.task,
        settings=context.condition.subjects.model_extra or {},
        subject_count=context.condition.subjects.per_condition,
    )
    errors = ErrorCollector()
    for path, message in SUBJECT_SPECS[kind_name].find_stage_errors(description):
        errors.add_error(context.resources.document.create_error(path, message))
    errors.raise_if_any()


def _supports_task(spec: SubjectSpec, task_name: str) -> bool:
    return task_name in spec.tasks if spec.tasks is not None else TASKS[task_name].response_type in spec.responses
