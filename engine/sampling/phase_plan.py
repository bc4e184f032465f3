"""A pointing or walking stage compiled for one subject."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from wuglab.common.errors import suggest_name
from wuglab.engine.design.item_sets import ErrorFactory, SetResolver
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.sampling.repeat_pools import RepeatPool, find_repeat_pool
from wuglab.engine.sampling.sequence_sampler import SequenceSampler
from wuglab.engine.sampling.trial_order import (
    TrialTypeSchedule,
    compute_chunk_unit,
    compute_cycle_length,
    compute_type_weights,
)
from wuglab.engine.sampling.trial_sampler import TrialItem, TrialSampler
from wuglab.protocols import Condition, Stage
from wuglab.protocols.loading.document import ErrorCollector
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.stimuli.room.layout import sample_start_poses
from wuglab.stimuli.room.scene import (
    OBJECT_DTYPE,
    RENDERING_VERSION,
    assign_colours,
    clear_card_attributes,
    create_empty_scenes,
)

MAX_CYCLE_LENGTH = 1_000_000


def create_trial_dtype(object_count: int, step_count: int = 0) -> np.dtype:
    """Return the record type of a trial. `item` indexes its source's items; `swapped` marks swapped rewards.

    With a `step_count`, it also has each step's correct choice in `answers`, and its role in a sequence in `roles`.
    """
    step_fields = [(name, np.int8, (step_count,)) for name in ("answers", "roles") if step_count]
    integer_fields = ("item", "options", "answer", "swapped", "x", "heading", "room", "rendering")
    return np.dtype(
        [*((name, np.int32) for name in integer_fields), ("objects", OBJECT_DTYPE, (object_count,)), *step_fields]
    )


def tabulate_step_answers(items: list[TrialItem], step_count: int) -> np.ndarray:
    """Return (items, step_count) the index of each step's correct choice, or -1."""
    answers = np.full((len(items), step_count), -1, np.int8)
    for row, item in zip(answers, items):
        steps = item.list_steps()
        row[: len(steps)] = [step.answer for step in steps]
    return answers


class PhasePlan:
    """The samplers of a stage's trial types. `items` concatenates their items, starting at `item_offsets`."""

    def __init__(
        self, resources: StudyResources, condition: Condition, stage: Stage, set_resolver: SetResolver
    ) -> None:
        self.resources = resources
        self.stage = stage
        self.phase = stage.get_phase(RoomPhase)
        self.set_resolver = set_resolver
        self.condition = condition
        self.max_object_size = resources.get_max_object_size(condition)
        self.withheld_objects = self._resolve_withheld_objects()
        codes = [
            {key: resources.catalogue.encode_label(key, label) or 0 for key, label in row.items()}
            for row in self.withheld_objects
        ]
        errors = ErrorCollector()
        samplers = []
        for name, weight in self.phase.trials.items():
            with errors.collect_errors():
                if weight:
                    samplers.append(self._create_sampler(name, codes))
        errors.raise_if_any()
        self.samplers = [sampler for sampler in samplers if sampler.items]
        if not self.samplers:
            raise self.get_error_factory("trials")(
                "no trial type has any item. Fill their sets, or give the phase skip: true."
            )
        self.sequence_samplers = {
            sampler: SequenceSampler(sampler, spec)
            for sampler in self.samplers
            if (spec := sampler.trial_type.sequence)
        }
        self.items: list[TrialItem] = [
            item for sampler in self.samplers for item in (self.sequence_samplers.get(sampler) or sampler).items
        ]
        self.item_offsets = np.cumsum([0, *(len(sampler.items) for sampler in self.samplers)])
        first_items = [self.items[offset] for offset in self.item_offsets[:-1]]
        self.max_object_count = max(len(item.object_names) for item in first_items)
        self.max_step_count = max(len(item.steps) for item in first_items)
        """0 if no item has `steps`."""
        self.trial_dtype = create_trial_dtype(self.max_object_count, self.max_step_count)
        self.withheld_instructions = [
            instruction
            for name in self.phase.never_shows
            if name in stage.trials
            for item in self._create_sampler(name, []).items
            for instruction in item.list_instructions()
        ]
        instructions = {text for item in self.items for text in item.list_instructions()}
        if conflicts := instructions.intersection(self.withheld_instructions):
            raise self.get_error_factory("never_shows")(
                f'the phase\'s trials also say "{min(conflicts)}". Remove it from trials or from never_shows.'
            )
        if compute_chunk_unit(self.schedules, self.phase.balance) > MAX_CYCLE_LENGTH:
            raise self.get_error_factory("trials")(
                f"one balanced block would have over {MAX_CYCLE_LENGTH:,} trials. Lower the weights."
            )

    def get_error_factory(self, *keys: str) -> ErrorFactory:
        """Return a factory of InputErrors located at `keys` inside this phase."""
        return lambda message: self.resources.document.create_error((*self.stage.path, *keys), message)

    def _create_sampler(self, name: str, withheld: list[dict[str, int]]) -> TrialSampler:
        return TrialSampler(
            name, self.stage.trials[name], self.set_resolver, self.resources.catalogue, withheld, self.max_object_size
        )

    def _resolve_withheld_objects(self) -> list[dict[str, str]]:
        """Return each shape, colour, pattern or combination that `never_shows` forbids."""
        create_error = self.get_error_factory("never_shows")
        catalogue = self.resources.catalogue
        rows = []
        attributes = ("shape", "colour", "pattern")
        entries = [name for name in self.phase.never_shows if name not in self.stage.trials]
        for item in self.set_resolver.resolve_entries(entries, create_error):
            row = {key: item[key] for key in attributes if key in item}
            single_attributes = [
                {key: item["name"]} for key in attributes if catalogue.encode_label(key, item["name"]) is not None
            ]
            if not (row or single_attributes) or any(
                catalogue.encode_label(key, label) is None for key, label in row.items()
            ):
                known_names = [*self.set_resolver.list_names(), *self.resources.study.protocol.trials]
                hint = suggest_name(item["name"], known_names)
                raise create_error(f'"{item["name"]}" is not a shape, colour, pattern or trial type. {hint}')
            rows += [row] if row else single_attributes
        return rows

    @cached_property
    def schedules(self) -> list[TrialTypeSchedule]:
        return [
            TrialTypeSchedule(
                # Keys have no positions to balance, so they are scheduled as a single option.
                sampler.answers if sampler.option_count else sampler.answers.clip(max=0),
                max(sampler.option_count, 1),
                self.phase.trials[sampler.name],
                sampler.trial_type.positions == "balanced",
            )
            for sampler in self.samplers
        ]

    def restrict_schedules(self, item_mask: np.ndarray) -> tuple[list[TrialTypeSchedule], list[np.ndarray]]:
        """Return the non-empty schedules under `item_mask` (items,), and each one's indices into `self.items`."""
        item_indices = [
            start + np.flatnonzero(item_mask[start:end]) for start, end in zip(self.item_offsets, self.item_offsets[1:])
        ]
        schedules = [
            replace(schedule, answers=schedule.answers[indices - start])
            for schedule, indices, start in zip(self.schedules, item_indices, self.item_offsets)
        ]
        return [schedule for schedule in schedules if len(schedule.answers)], [
            indices for indices in item_indices if len(indices)
        ]

    @property
    def cycle_length(self) -> int:
        return compute_cycle_length(self.schedules, self.phase.balance)

    @property
    def default_count(self) -> int:
        """The default trial count: one pass for `order: fixed`, and otherwise each item once in each position."""
        return sum(compute_type_weights(self.schedules, "items")) if self.phase.order == "fixed" else self.cycle_length

    @property
    def balanced_count(self) -> int | None:
        """The number of trials to balance exactly; None where the subject's answers decide which trials are given."""
        if self.phase.until or self.phase.staircase:
            return None
        return self.default_count if self.phase.count is None else self.phase.count

    @cached_property
    def repeat_pool(self) -> RepeatPool | None:
        """The repeats over which positions are balanced; None where this stage is balanced alone."""
        count = self.balanced_count
        return find_repeat_pool(self.condition, self.stage, max(count, len(self.items))) if count else None

    def list_staircase_levels(self) -> np.ndarray:
        """Return (items,) the level of each item on the phase's staircase, from 0."""
        assert self.phase.staircase
        binding = self.phase.staircase.over
        for sampler in self.samplers:
            if binding not in sampler.trial_type.each or sampler.answers.min() < 0:
                hint = suggest_name(binding, sampler.trial_type.each)
                raise self.get_error_factory("staircase")(
                    f'"{sampler.name}" needs a correct option and a binding "{binding}". {hint}'
                )
        labels = [row[binding]["name"] for sampler in self.samplers for row in sampler.bindings.rows]
        levels = {label: level for level, label in enumerate(dict.fromkeys(labels))}
        return np.array([levels[label] for label in labels])

    @cached_property
    def _step_answers(self) -> np.ndarray:
        return tabulate_step_answers(self.items, self.max_step_count)

    def generate_trials(self, items: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Sample the objects, layout and start pose of each trial.

        Args:
            items: (trials,) indices into `self.items`.
            slots: (trials, at least the largest option count) the position of each option, from the left.
            rng: The source of randomness.

        Returns:
            (trials,) records of `create_trial_dtype`.
        """
        trials = np.zeros(len(items), self.trial_dtype)
        trials["item"] = items
        trials["objects"] = create_empty_scenes(1, self.max_object_count)
        if self.max_step_count:
            trials["answers"] = self._step_answers[items]
        for sampler, start, end in zip(self.samplers, self.item_offsets, self.item_offsets[1:]):
            rows = np.flatnonzero((items >= start) & (items < end))
            if not len(rows):
                continue
            if sequence_sampler := self.sequence_samplers.get(sampler):
                objects, answers, roles = sequence_sampler.sample_sequences(items[rows] - start, rng)
                trials["answers"][rows, : answers.shape[1]] = answers
                trials["roles"][rows, : roles.shape[1]] = roles
                trials["answer"][rows] = answers[:, -1]
            else:
                objects = sampler.sample_objects(items[rows] - start, rng)
                trials["answer"][rows] = sampler.answers[items[rows] - start]
            assign_colours(objects, self.resources.catalogue, rng)
            # Each object of a sequence is laid out as a trial of its own.
            scenes = objects.reshape(-1, len(sampler.object_names), copy=False)
            sampler.layout.place_objects(scenes, slots[rows, : sampler.option_count], rng)
            clear_card_attributes(objects, self.resources.catalogue)
            trials["objects"][rows, : objects.shape[1]] = objects
            trials["room"][rows] = sampler.layout.room_half_width
            trials["options"][rows] = sampler.option_count
        trials["x"], trials["heading"] = sample_start_poses(len(items), rng)
        trials["rendering"] = RENDERING_VERSION
        trials["swapped"] = rng.random(len(items)) < self.phase.reward.noise
        return trials
