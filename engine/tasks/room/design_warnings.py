"""Warnings about room phases that are valid but probably unintended."""

from collections.abc import Iterator

from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.protocols.loading.substitution import walk_strings
from wuglab.protocols.models.trials import Step

_RELATION_KEYS = ("same_as", "different_from", "greater_than", "less_than", "to")


def find_design_warnings(plan: PhasePlan, max_trial_count: float) -> Iterator[str]:
    """Yield warnings about `plan`, a phase that starts at most `max_trial_count` trials."""
    until = plan.phase.until
    if until and until.has_trial_criterion and until.over > max_trial_count:
        yield f"the criterion is over {until.over:,} trials and the cap is {max_trial_count:,}, so it can never be met"
    for sampler in plan.samplers:
        step = sampler.main_step
        empty_count = sampler.instructions.count("")
        if step.say.strip() and empty_count:
            yield f"in {sampler.name}, the instruction is empty for {empty_count:,} of {len(sampler.items):,} items"
        if len(set(sampler.instructions)) > 1 and sampler.meaning is None and _has_independent_answer(step):
            yield f"in {sampler.name}, the instruction varies but {step.correct} is drawn without regard to it"


def _has_independent_answer(step: Step) -> bool:
    """Return whether the correct option is fixed, and depends on no binding and no other object."""
    correct_option = step.options.get(step.correct or "")
    if correct_option is None:
        return False
    texts = (text for _, text in walk_strings(correct_option.model_dump(exclude_defaults=True)))
    return not any("$" in text or text in _RELATION_KEYS for text in texts)
