"""Checks that the `place` keys of a protocol leave every object visible."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.seeding import create_rng
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_sampler import TrialSampler
from wuglab.stimuli.room.scene import clear_card_attributes
from wuglab.stimuli.room.visibility import measure_visibility

_SAMPLE_COUNT = 200
_HIDDEN_FRACTION = 0.1  # of an object's silhouette: with less than this in view, it counts as hidden
_FULLY_VISIBLE_FRACTION = 0.95

_visibility_cache: WeakKeyDictionary[StudyResources, dict[str, np.ndarray]] = WeakKeyDictionary()
"""A trial type is measured once for a study, with the sets of the first replicate and phase that use it."""


def check_placement(plan: PhasePlan) -> Iterator[str]:
    """Yield a warning for each object of `plan` that is partly hidden in the first view.

    Raises:
        InputError: An object is hidden in a pointing phase, where the first view is the only one.
    """
    cache = _visibility_cache.setdefault(plan.resources, {})
    for sampler in plan.samplers:
        if not (sampler.fixed_positions or sampler.landmarks):
            continue
        cache_key = repr((sampler.trial_type, sampler.max_object_size))
        if cache_key not in cache:
            cache[cache_key] = _measure_min_visibility(sampler)
        for index, (name, fraction) in enumerate(zip(sampler.object_names, cache[cache_key])):
            problem = f"as little as {fraction:.0%} of {name} is visible from the start"
            if fraction < _HIDDEN_FRACTION and plan.phase.is_pointing:
                raise sampler.bindings.get_error_factory(*sampler.get_key_path(index))(
                    f'{problem}: it is behind another object or outside the frame, and phase "{plan.phase.name}" '
                    "shows no other view. Change a place, make the nearer object smaller, or use task: navigate."
                )
            if fraction < _FULLY_VISIBLE_FRACTION:
                yield f"in {sampler.name}, {problem}"


def _measure_min_visibility(sampler: TrialSampler) -> np.ndarray:
    """Return the smallest visible fraction of each object in a sample of trials, of shape (objects,)."""
    rng = create_rng("placement")
    item_count = len(sampler.items)
    items = rng.permutation(np.resize(rng.permutation(item_count), max(_SAMPLE_COUNT, item_count)))
    objects = sampler.sample_objects(items, rng)
    slots = np.tile(np.arange(sampler.option_count), (len(items), 1))
    if sampler.trial_type.positions == "balanced":
        slots = rng.permuted(slots, axis=1)
    sampler.layout.place_objects(objects, slots, rng)
    clear_card_attributes(objects, sampler.catalogue)
    fractions = np.ones(objects.shape[1])
    for display in sampler.layout.displays:
        fractions[display.objects] = measure_visibility(objects[:, display.objects], sampler.catalogue)
    return fractions
