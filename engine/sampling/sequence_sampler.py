"""N-back sequences: one object drawn for each position, as a target, a lure or neither."""

from dataclasses import replace

import numpy as np

from wuglab.engine.sampling.trial_sampler import TrialItem, TrialSampler
from wuglab.engine.sampling.trial_steps import LURE_ROLE, NO_ROLE, OTHER_ROLE, TARGET_ROLE, parse_integer
from wuglab.protocols.models.trials import SequenceSpec

_MAX_ROUND_COUNT = 2000  # of redrawing, at one position


class SequenceSampler:
    """Extends the one-object trials of `sampler` to sequences.

    Every position is a target independently of the others, so counting targets predicts nothing.

    Args:
        sampler: Draws single objects under the trial type's constraints.
        spec: The trial type's `sequence`.
    """

    def __init__(self, sampler: TrialSampler, spec: SequenceSpec) -> None:
        self.sampler = sampler
        self.spec = spec
        bindings = sampler.bindings
        create_error = bindings.get_error_factory("sequence", "back")
        lags = [
            parse_integer(bindings.substitute_bindings(row, spec.back, create_error), 1, spec.length - 1, create_error)
            for row in bindings.rows
        ]
        self.lags = np.array(lags, int)
        (name,) = sampler.object_names
        # The trial's row describes the last response, so the last object keeps the written name.
        self.object_names = [*(f"{name}-{number}" for number in range(1, spec.length)), name]
        self.items = [self._extend_item(item, lag) for item, lag in zip(sampler.items, lags)]

    def _extend_item(self, item: TrialItem, lag: int) -> TrialItem:
        (step,) = item.steps
        passive_step = replace(step, response="none", choices=(), seconds=1)
        steps = tuple(
            replace(
                passive_step if index < lag else step,
                objects=(index,),
                exemplars=(index,),
                is_main=index == self.spec.length - 1,
            )
            for index in range(self.spec.length)
        )
        return replace(item, object_names=self.object_names, steps=steps, answer=0, is_sequence=True)

    def sample_sequences(
        self, items: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw a sequence for each of `items` (trials,).

        Returns:
            Three (trials, length) arrays: the objects; the index of the correct key, or -1 at a passive position; and
            the role, such as `LURE_ROLE`.
        """
        spec = self.spec
        shape = (len(items), spec.length)
        objects = self.sampler.sample_objects(np.repeat(items, spec.length), rng).reshape(shape)
        values = objects[spec.attribute]
        answers = np.full(shape, -1)
        roles = np.full(shape, NO_ROLE)
        lags = self.lags[items]
        for position in range(1, spec.length):
            rows = np.flatnonzero(lags <= position)
            target_values = values[rows, position - lags[rows]]
            lure_positions = (position - lags[rows])[:, None] + [-1, 1]
            lure_values = values[rows[:, None], lure_positions.clip(0)]
            can_lure = (lure_positions >= 0) & (lure_positions < position) & (lure_values != target_values[:, None])
            lure_values = np.where(can_lure, lure_values, target_values[:, None])

            is_target = rng.random(len(rows)) < spec.targets
            is_planned_lure = ~is_target & can_lure.any(1) & (rng.random(len(rows)) < (spec.lures or 0))
            lure_columns = (rng.random(can_lure.shape) + can_lure).argmax(1)
            copied_values = np.where(is_target, target_values, lure_values[np.arange(len(rows)), lure_columns])
            excluded_values = target_values[:, None]
            if spec.lures is not None:
                excluded_values = np.column_stack([target_values, lure_values])
            objects[rows, position] = self._sample_position(
                items[rows], is_target | is_planned_lure, copied_values, excluded_values, rng
            )
            answers[rows, position] = ~is_target
            is_lure = (lure_values == values[rows, position, None]).any(1)
            roles[rows, position] = np.select([is_target, is_lure], [TARGET_ROLE, LURE_ROLE], OTHER_ROLE)
        return objects, answers, roles

    def _sample_position(
        self,
        items: np.ndarray,
        is_copy: np.ndarray,
        copied_values: np.ndarray,
        excluded_values: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return (trials,) objects with `copied_values` where `is_copy`, else none of `excluded_values` (trials, n)."""
        attribute = self.spec.attribute
        objects = self.sampler.sample_unconstrained(items, rng)
        pending = np.arange(len(items))
        for _ in range(_MAX_ROUND_COUNT):
            samples = self.sampler.sample_unconstrained(items[pending], rng)
            values = samples[attribute]
            values[:, 0] = np.where(is_copy[pending], copied_values[pending], values[:, 0])
            is_valid = is_copy[pending] | (values != excluded_values[pending]).all(1)
            is_valid &= self.sampler.satisfies_constraints(items[pending], samples)
            objects[pending] = samples
            pending = pending[~is_valid]
            if not len(pending):
                return objects[:, 0]
        raise self.sampler.bindings.get_error_factory("sequence")(
            f"no {attribute} is left for an object that is neither a target nor a lure. Give it at least "
            f"{excluded_values.shape[1] + 1} values."
        )
