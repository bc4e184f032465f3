"""The accuracy that a subject without memory can reach in trials with several steps.

Lookup tables from features of the main step's display to the correct choice are fitted on half of a sample of trials,
and the best is scored on the rest. The result is attainable, and is the maximum unless the answer depends on several
attributes together.
"""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.seeding import create_rng
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_order import sample_order
from wuglab.stimuli.catalogue import ATTRIBUTES

_OBJECT_BUDGET = 120_000  # the number of objects, or of choices, in the sample
_HASH_MULTIPLIER = 1_000_003

_estimate_cache: WeakKeyDictionary[StudyResources, dict[str, float]] = WeakKeyDictionary()
"""Equivalent stages are estimated once for a study, with the sets of the first replicate."""


def describe_memoryless_accuracy(plan: PhasePlan) -> list[str]:
    """Return a note for each trial type of `plan` that has several steps and a correct response.

    Trial types with the same choices are estimated together, since one display may not tell them apart.
    """
    groups: dict[tuple[int, tuple[str, ...]], list[int]] = {}
    for index, sampler in enumerate(plan.samplers):
        item = plan.items[plan.item_offsets[index]]
        if len(item.steps) > 1 and sampler.answers.max() >= 0:
            groups.setdefault((item.option_count, item.labels), []).append(index)
    notes = []
    for (choice_count, _), type_indices in groups.items():
        cache = _estimate_cache.setdefault(plan.resources, {})
        relevant_keys = {"phase": {"trials", "balance", "never_shows"}, "trials": True, "sets": True}
        cache_key = f"{plan.stage.model_dump_json(include=relevant_keys)} {type_indices}"
        if cache_key not in cache:
            cache[cache_key] = estimate_memoryless_accuracy(plan, type_indices, create_rng(0, "memoryless"))
        names = ", ".join(plan.samplers[index].name for index in type_indices)
        notes.append(
            f"in {names}, a subject with no memory of earlier steps can score about {cache[cache_key]:.0%} "
            f"(guessing scores {1 / choice_count:.0%})"
        )
    return notes


def estimate_memoryless_accuracy(plan: PhasePlan, type_indices: list[int], rng: np.random.Generator) -> float:
    """Return the estimate for the trial types `type_indices` of `plan`, which have the same number of choices."""
    type_sizes = np.diff(plan.item_offsets)
    item_mask = np.repeat(np.isin(np.arange(len(type_sizes)), type_indices), type_sizes)
    item_mask &= [item.answer >= 0 for item in plan.items]
    schedules, item_indices = plan.restrict_schedules(item_mask)
    choice_count = plan.items[item_indices[0][0]].option_count
    trial_count = _OBJECT_BUDGET // max(plan.max_object_count, choice_count)
    order = sample_order(schedules, plan.phase.balance, trial_count, shuffled=True, exact=False, rng=rng)
    trials = plan.generate_trials(np.concatenate(item_indices)[order.items], order.slots.astype(int), rng)
    is_correct = np.arange(choice_count) == trials["answer"][:, None]
    tables = [_score_lookup(features, is_correct, rng) for features in _list_features(plan, trials, choice_count)]
    # The table is selected and scored on separate trials, so that taking a maximum adds no bias.
    best_table = max(tables, key=lambda hits: hits[::2].mean())
    return float(best_table[1::2].mean())


def _list_features(plan: PhasePlan, trials: np.ndarray, choice_count: int) -> Iterator[np.ndarray]:
    """Yield (trials, choices) integer codes, each a description of a choice that needs only the main step."""
    is_visible = np.zeros((len(plan.items), plan.max_object_count), bool)
    for row, item in zip(is_visible, plan.items):
        row[list(next(step.objects for step in item.list_steps() if step.is_main))] = True
    is_visible = is_visible[trials["item"]]
    instructions = np.unique([item.instruction for item in plan.items], return_inverse=True)[1][trials["item"], None]
    objects = trials["objects"]
    has_options = trials["options"][0] > 0
    identities = objects["position"][:, :choice_count] if has_options else np.arange(choice_count)[None]
    identities = np.broadcast_to(identities, (len(trials), choice_count))
    is_shown = is_visible & (objects["position"] < 0)
    descriptions = [identities]
    for attribute in ATTRIBUTES:
        values = np.where(is_visible, objects[attribute], -1)
        if len(np.unique(values[is_visible])) < 2:
            continue
        own_values = values[:, :choice_count] if has_options else identities
        sorted_values = np.sort(values, 1)
        descriptions += [own_values, _combine_codes(own_values, *sorted_values.T[..., None])]
        if has_options:
            is_equal = own_values[:, :, None] == values[:, None]
            descriptions += [is_equal.sum(2), (is_equal & is_shown[:, None]).sum(2)]
            descriptions.append((own_values[:, :, None] > own_values[:, None]).sum(2))
        else:
            repeat_counts = ((np.diff(sorted_values) == 0) & (sorted_values[:, 1:] >= 0)).sum(1, keepdims=True)
            descriptions.append(_combine_codes(identities, repeat_counts))
    for description in descriptions:
        yield description
        if np.ptp(instructions):
            yield _combine_codes(description, instructions)


def _combine_codes(*columns: np.ndarray) -> np.ndarray:
    """Hash integer arrays that broadcast into one. The arithmetic wraps around."""
    codes = np.zeros(np.broadcast_shapes(*(column.shape for column in columns)), np.int64)
    for column in columns:
        codes = codes * _HASH_MULTIPLIER + column
    return codes


def _score_lookup(features: np.ndarray, is_correct: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fit P(correct | feature) on the first half of (trials, choices), and return the hits on the second half."""
    codes = np.unique(features, return_inverse=True)[1].reshape(features.shape)
    half = len(codes) // 2
    counts = np.bincount(codes[:half].ravel(), minlength=codes.max() + 1)
    hits = np.bincount(codes[:half].ravel(), is_correct[:half].ravel(), len(counts))
    rates = ((hits + 1 / codes.shape[1]) / (counts + 1))[codes[half:]]
    choices = (rates + 1e-9 * rng.random(rates.shape)).argmax(1)
    return is_correct[half:][np.arange(len(choices)), choices]
