"""The sentences, cells and instance counts of a `study` or `rate` stage."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from wuglab.common.errors import InputError, suggest_name
from wuglab.engine.design.item_sets import SetResolver
from wuglab.engine.design.resources import StudyResources
from wuglab.protocols import Condition, Stage
from wuglab.protocols.models.spatial_phases import SpatialPhase
from wuglab.stimuli.spatial.grammar import compute_floor_counts, distribute_over_frames

MAX_SENTENCE_CELL_COUNT = 2_000_000  # sentences times cells
MAX_INSTANCE_COUNT = 20_000_000
PHRASE_PLACEHOLDER = "{phrase}"


class SpatialDataset:
    """The sentences and cells that a stage selects. There is one sentence for each phrase and frame.

    Raises:
        InputError: The stage's `frames`, `phrases` or `cells` are invalid, or the protocol has no `spatial` section.
    """

    def __init__(
        self, resources: StudyResources, condition: Condition, stage: Stage, set_resolver: SetResolver
    ) -> None:
        self.document = resources.document
        self.stage = stage
        self.set_resolver = set_resolver
        if condition.spatial is None:
            raise self.create_error(
                "task",
                f"{stage.phase.task} needs a spatial section. Add one, such as spatial: {{templates: geometric}}.",
            )
        self.language = resources.get_language(condition)
        self.frames = list(dict.fromkeys(stage.get_phase(SpatialPhase).frames))
        for frame in self.frames:
            if frame.count(PHRASE_PLACEHOLDER) != 1:
                raise self.create_error(
                    "frames",
                    f'"{frame}" must hold {PHRASE_PLACEHOLDER} once, as in "it is {PHRASE_PLACEHOLDER} the box".',
                )
        self.phrases = self._select_values("phrases", self.language.phrases)
        self.cells = np.array(self._select_values("cells", self.language.cell_indices))
        """(cells,) indices into the cells of the whole grid."""
        self.phrase_frame_pairs = list(product(self.phrases, self.frames))
        sentence_cell_count = len(self.phrase_frame_pairs) * len(self.language.cell_indices)
        if sentence_cell_count > MAX_SENTENCE_CELL_COUNT:
            raise self.create_error(
                "phrases",
                f"phrases times frames times cells is {sentence_cell_count:,}; the maximum is "
                f"{MAX_SENTENCE_CELL_COUNT:,}. Use fewer phrases or frames.",
            )
        self.sentences = [frame.replace(PHRASE_PLACEHOLDER, phrase.text) for phrase, frame in self.phrase_frame_pairs]
        frame_words = {word for text in self.sentences for word in text.split()} - set(self.language.vocabulary)
        self.vocabulary = [*self.language.vocabulary, *sorted(frame_words)]
        self.templates = np.array([phrase.template[self.cells] for phrase in self.phrases])
        """(phrases, cells) the true fit of each phrase to each cell."""

    def create_error(self, key: str, message: str) -> InputError:
        """Return an error located at the phase's `key`."""
        return self.document.create_error((*self.stage.path, key), message)

    def _select_values[T](self, key: str, values_by_name: Mapping[str, T]) -> list[T]:
        """Return the values that the phase's `key` names, in the order of `values_by_name`, whatever a set's order."""
        items = self.set_resolver.get_items(
            getattr(self.stage.phase, key), lambda message: self.create_error(key, message)
        )
        names = {item["name"] for item in items}
        unknown_names = names - values_by_name.keys()
        if unknown_names:
            name = min(unknown_names)
            raise self.create_error(key, f'"{name}" is not one of the {key}. {suggest_name(name, values_by_name)}')
        if not names:
            raise self.create_error(key, "these sets are empty. Name other sets, or omit the phase with skip: true.")
        return [value for name, value in values_by_name.items() if name in names]

    def sample_instance_counts(self, rng: np.random.Generator) -> np.ndarray:
        """Return the (sentences, cells) instance counts that the phase's `instances` specifies."""
        rule = self.stage.get_phase(SpatialPhase).instances
        if rule.floor:
            counts = compute_floor_counts(self.templates, rule.floor)
        else:
            counts = rng.binomial(rule.sample or 0, self.templates)
        counts = distribute_over_frames(counts, len(self.frames), self.language.spec.framing == "every", rng)
        if not 0 < counts.sum() <= MAX_INSTANCE_COUNT:
            raise self.create_error(
                "instances",
                f"this gives {counts.sum():,} instances; expected 1 to {MAX_INSTANCE_COUNT:,}. Change floor or sample.",
            )
        return counts

    def expand_to_grid(self, values: np.ndarray) -> list[list[Any]]:
        """Expand (sentences, cells) `values` to all cells of the grid, with None at cells outside `self.cells`."""
        grid = np.full((len(values), len(self.language.cell_indices)), None)
        grid[:, self.cells] = values
        return grid.tolist()
