"""Estimates how long a person needs for a study."""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil, isfinite

from wuglab.common.text_formatting import format_count
from wuglab.engine.validation.validator import ValidatedStudy

_WORDS_PER_MINUTE = 200


def describe_participant_time(validated_study: ValidatedStudy) -> Iterator[str]:
    """Yield a note on the longest condition of interactive subjects, if there is one and its tasks give an estimate."""
    browser = validated_study.resources.study.protocol.browser
    seconds_by_condition: defaultdict[str, float] = defaultdict(float)
    for dry_run in validated_study.dry_runs:
        assignment = validated_study.get_first_assignment(dry_run.condition.name)
        if not assignment.spec.is_interactive:
            continue
        cost = dry_run.task.estimate_cost(dry_run.context, dry_run.summary)
        if cost.participant_seconds is None:
            return
        seconds = cost.participant_seconds + _estimate_reading_seconds(dry_run.stage.phase.message)
        if dry_run.summary.feedback_reward:
            seconds += cost.row_count * assignment.settings.get("feedback_seconds", 0)
        seconds_by_condition[dry_run.condition.name] += seconds * dry_run.max_repetitions
    if not seconds_by_condition:
        return
    seconds = max(seconds_by_condition.values()) + _estimate_reading_seconds(f"{browser.consent} {browser.debriefing}")
    if isfinite(seconds):
        yield (
            f"A participant needs about {format_count(ceil(seconds / 60), 'minute')} without breaks, if every phase "
            "runs to its cap. This assumes typical response times, so confirm it with a pilot."
        )


def _estimate_reading_seconds(text: str) -> float:
    return 60 * len(text.split()) / _WORDS_PER_MINUTE
