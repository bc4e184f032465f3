"""The conditions under which a phase has the same items and scenes for every subject."""

from wuglab.engine.sampling.phase_plan import PhasePlan

MAX_SHARED_TRIAL_COUNT = 200_000  # all of a phase's shared scenes are held in memory


def describe_varying_set(plan: PhasePlan) -> str | None:
    """Return a sentence on the first set that `plan` uses and that is drawn for each subject, or None."""
    resolver = plan.set_resolver
    for name in resolver.resolved_sets:
        if (spec := resolver.specs.get(name)) is None:
            continue
        if spec.nonsense:
            return f'the set "{name}" has other nonsense words for each subject. List the words instead.'
        if spec.shuffle:
            return f'the set "{name}" is shuffled for each subject. Remove its shuffle.'
        if spec.split and spec.counterbalance != "fixed":
            return f'the set "{name}" is split differently for each subject. Give it counterbalance: fixed.'
    return None


def validate_shared_scenes(plan: PhasePlan) -> None:
    """Raise InputError if the phase has `scenes: shared`, and its scenes cannot be the same for all subjects."""
    if plan.phase.scenes != "shared":
        return
    create_error = plan.get_error_factory("scenes")
    if message := describe_varying_set(plan):
        raise create_error(f"scenes cannot be shared, because {message}")
    if (plan.balanced_count or 0) > MAX_SHARED_TRIAL_COUNT:
        raise create_error(f"at most {MAX_SHARED_TRIAL_COUNT:,} scenes can be shared. Lower the phase's count.")
