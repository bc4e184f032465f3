"""The best accuracy that a subject could reach without understanding the instruction."""

from itertools import islice, permutations
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.seeding import create_rng
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_order import compute_type_weights
from wuglab.engine.sampling.trial_sampler import TrialSampler
from wuglab.engine.tasks.room.simulated_history import SimulatedHistory
from wuglab.engine.tasks.task import NoInstructionAccuracy
from wuglab.stimuli.catalogue import ATTRIBUTES, SCALES

_PAIR_BUDGET = 200_000  # the approximate number of pairs of a scene and an item that are evaluated
_MAX_ORDER_COUNT = 720
# The keys of a phase that the estimate depends on.
_RELEVANT_PHASE_KEYS = {
    "trials", "balance", "never_shows", "count", "until", "order", "in_a_row", "staircase", "learning", "feedback",
}  # fmt: skip

_estimate_cache: WeakKeyDictionary[StudyResources, dict[str, NoInstructionAccuracy | None]] = WeakKeyDictionary()


class _Explanations(NamedTuple):
    """Each way in which a trial type could have generated a scene, as parallel arrays."""

    scene_indices: np.ndarray
    item_indices: np.ndarray
    correct_positions: np.ndarray
    probabilities: np.ndarray


def get_no_instruction_accuracy(plan: PhasePlan) -> NoInstructionAccuracy | None:
    """Return the estimate for `plan`, which is computed once for all equivalent stages of a study."""
    cache = _estimate_cache.setdefault(plan.resources, {})
    cache_key = plan.stage.model_dump_json(include={"phase": _RELEVANT_PHASE_KEYS, "trials": True, "sets": True})
    cache_key += str(plan.repeat_pool.size if plan.repeat_pool else None)
    if cache_key not in cache:
        cache[cache_key] = estimate_no_instruction_accuracy(plan, create_rng(0, "blind"))
    return cache[cache_key]


def estimate_no_instruction_accuracy(plan: PhasePlan, rng: np.random.Generator) -> NoInstructionAccuracy | None:
    """Apply Bayes's rule to a sample of scenes and orders. Return None without correct options."""
    trial_count = plan.balanced_count
    if trial_count == 0 or all(item.answer < 0 for item in plan.items):
        return None
    # The estimate is over the positions of options, which keys do not have.
    if not all(sampler.option_count for sampler in plan.samplers):
        return None
    history = SimulatedHistory(plan, trial_count)
    picture_only, with_history = _score_scenes(plan, history, rng)
    if plan.repeat_pool and trial_count:
        history = SimulatedHistory(plan, trial_count * plan.repeat_pool.size)
    return NoInstructionAccuracy(picture_only, max(picture_only, with_history, history.score_without_picture()))


def _get_object_counts(sampler: TrialSampler) -> tuple[int, int]:
    """Return the numbers of options and of all objects. Trial types that differ in them cannot be confused."""
    return sampler.option_count, len(sampler.object_names)


def _score_scenes(plan: PhasePlan, history: SimulatedHistory, rng: np.random.Generator) -> tuple[float, float]:
    """Return the accuracy from the picture alone, and from the picture with the history."""
    priors: dict[TrialSampler, np.ndarray] = {}
    for sampler, type_weight in zip(plan.samplers, compute_type_weights(plan.schedules, plan.phase.balance)):
        prior = type_weight * (sampler.answers >= 0) / len(sampler.items)
        if prior.any():
            priors[sampler] = prior
    total_prior = sum(prior.sum() for prior in priors.values())
    accuracies = np.zeros(2)
    for object_counts in {_get_object_counts(sampler) for sampler in priors}:
        confusable = {sampler: priors[sampler] for sampler in priors if _get_object_counts(sampler) == object_counts}
        orders = list(islice(permutations(range(object_counts[0])), _MAX_ORDER_COUNT))
        scene_budget = int(np.clip(_PAIR_BUDGET / len(orders) / sum(map(len, confusable.values())), 10, 2000))
        weights = {sampler: prior / _estimate_acceptance_rates(sampler, rng) for sampler, prior in confusable.items()}
        for sampler, prior in confusable.items():
            scene_count = max(4, round(scene_budget * prior.sum() / total_prior))
            # Evenly spaced over the items, so that a rare informative word is neither missed nor counted twice.
            items = np.searchsorted(prior.cumsum() / prior.sum(), (np.arange(scene_count) + 0.5) / scene_count)
            scenes, trials = _sample_scenes(plan, history, sampler, items, rng)
            posteriors = _compute_posteriors(plan, history, weights, scenes, trials, orders)
            accuracies += prior.sum() / total_prior * np.mean(posteriors.max(2) / posteriors.sum(2), 1)
    return float(accuracies[0]), float(accuracies[1])


def _sample_scenes(
    plan: PhasePlan, history: SimulatedHistory, sampler: TrialSampler, items: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a scene for each of `items`, with options from left to right, and its trial index in `history` or -1."""
    type_index = plan.samplers.index(sampler)
    option_count = sampler.option_count
    scenes = sampler.sample_objects(items, rng)
    for option in range(option_count):
        x, z = _get_fixed_position(sampler, option)
        scenes["x"][:, option] = x
        scenes["z"][:, option] = z
    trials = history.sample_trials(plan.item_offsets[type_index] + items, rng)
    slots = plan.schedules[type_index].sample_slots(len(items), rng)
    slots = np.where(trials[:, None] >= 0, history.trials.slots[trials, :option_count], slots)
    scenes[:, :option_count] = np.take_along_axis(scenes, slots.argsort(1), 1)
    return scenes, trials


def _compute_posteriors(
    plan: PhasePlan,
    history: SimulatedHistory,
    weights: dict[TrialSampler, np.ndarray],
    scenes: np.ndarray,
    trials: np.ndarray,
    orders: list[tuple[int, ...]],
) -> np.ndarray:
    """Return unnormalised posteriors of the correct position, (2, scenes, options): without and with history."""
    posteriors = np.zeros((2, len(scenes), len(orders[0])))
    for sampler, item_weights in weights.items():
        scene_indices, items, positions, probabilities = _find_explanations(sampler, item_weights, scenes, orders)
        item_offset = plan.item_offsets[plan.samplers.index(sampler)]
        scene_trials = trials[scene_indices]
        factors = history.compute_cell_weights(scene_trials, item_offset + items, positions, not plan.repeat_pool)
        np.add.at(posteriors[0], (scene_indices, positions), probabilities)
        np.add.at(posteriors[1], (scene_indices, positions), probabilities * np.where(scene_trials >= 0, factors, 1))
    return posteriors


def _get_fixed_position(sampler: TrialSampler, option: int) -> tuple[int, int]:
    """Return an option's `place: {at}` in centimetres, which identifies it in any picture; (0, 0) if it has none."""
    right, ahead = sampler.fixed_positions.get(option, (0, 0))
    return round(100 * right), round(100 * ahead)


def _estimate_acceptance_rates(sampler: TrialSampler, rng: np.random.Generator) -> np.ndarray:
    """Return the proportion of unconstrained samples that satisfy every constraint, of shape (items,)."""
    sample_count = int(np.clip(_PAIR_BUDGET // 4 // len(sampler.items), 50, 5000))
    items = np.repeat(np.arange(len(sampler.items)), sample_count)
    is_accepted = sampler.satisfies_constraints(items, sampler.sample_unconstrained(items, rng))
    return is_accepted.reshape(-1, sample_count).mean(1).clip(0.5 / sample_count)


def _find_explanations(
    sampler: TrialSampler, item_weights: np.ndarray, scenes: np.ndarray, orders: list[tuple[int, ...]]
) -> _Explanations:
    """Return the probability that `sampler` generates each scene, for each item and order of options that can."""
    orders = orders if sampler.trial_type.positions == "balanced" else orders[:1]
    rules = {(rule.object_index, rule.attribute): rule for rule in sampler.rules}
    candidate_counts = [rule.candidates.counts.astype(float) for rule in sampler.rules if rule.candidates]
    item_probabilities = item_weights / np.prod(candidate_counts, 0) / len(orders)
    fixed_positions = [_get_fixed_position(sampler, option) for option in range(sampler.option_count)]
    object_count = len(sampler.object_names)
    explanations = []
    for order in orders:
        objects = scenes[:, [*order, *range(sampler.option_count, object_count)]]
        scene_indices, items = np.divmod(np.arange(len(scenes) * len(item_weights)), len(item_weights))
        option_positions = np.stack([objects["x"], objects["z"]], 2)[:, : sampler.option_count]
        matches = (option_positions == fixed_positions).all((1, 2))[scene_indices]
        scene_indices = scene_indices[matches]
        items = items[matches]
        for object_index in range(object_count):
            for attribute in ATTRIBUTES:
                codes = objects[attribute][scene_indices, object_index]
                rule = rules.get((object_index, attribute))
                if rule is None:
                    matches = codes == (round(100 * SCALES[attribute].default) if attribute in SCALES else 0)
                elif rule.candidates:
                    matches = rule.candidates.contains(items, codes)
                else:
                    matches = codes == objects[attribute][scene_indices, rule.source_index]
                scene_indices = scene_indices[matches]
                items = items[matches]
        matches = sampler.satisfies_constraints(items, objects[scene_indices])
        items = items[matches]
        correct_positions = np.array(order)[sampler.answers[items]]
        explanations.append((scene_indices[matches], items, correct_positions, item_probabilities[items]))
    return _Explanations(*map(np.concatenate, zip(*explanations)))
