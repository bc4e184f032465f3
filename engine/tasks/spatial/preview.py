"""Renders sample pairs of a sentence and a cell, with the cell as the subject receives it."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from wuglab.engine.tasks.spatial.dataset import SpatialDataset
from wuglab.engine.tasks.spatial.stage_validation import create_dataset
from wuglab.engine.tasks.task import PreviewRequest, PreviewSample, StageContext
from wuglab.protocols.models.spatial_phases import RatePhase, StudyPhase

_MIN_GRID_PIXELS = 84
_INACTIVE_CELL_VALUE = 90
_ACTIVE_CELL_VALUE = 255


def render_study_preview(context: StageContext[StudyPhase], request: PreviewRequest) -> Iterator[PreviewSample]:
    """Yield training instances of each phrase type, in proportion to their frequency."""
    dataset = create_dataset(context)
    return _sample_pairs(dataset, dataset.sample_instance_counts(request.rng), request)


def render_rate_preview(context: StageContext[RatePhase], request: PreviewRequest) -> Iterator[PreviewSample]:
    """Yield uniformly sampled test pairs of each phrase type."""
    dataset = create_dataset(context)
    return _sample_pairs(dataset, np.ones((len(dataset.sentences), len(dataset.cells))), request)


def _sample_pairs(dataset: SpatialDataset, weights: np.ndarray, request: PreviewRequest) -> Iterator[PreviewSample]:
    """Sample in proportion to `weights`, of shape (sentences, cells)."""
    language = dataset.language
    cell_names = list(language.cell_indices)
    phrase_types = np.array([phrase.phrase_type for phrase, _ in dataset.phrase_frame_pairs])
    for phrase_type in dict.fromkeys(phrase_types[weights.any(axis=1)].tolist()):
        # Test pairs are uniform and training pairs are not, so each task has separate, labelled samples.
        label = f"{phrase_type} ({dataset.stage.phase.task})"
        if label in request.skipped_types:
            continue
        type_weights = (weights * (phrase_types == phrase_type)[:, None]).ravel()
        flat_indices = request.rng.choice(weights.size, request.sample_count, p=type_weights / type_weights.sum())
        for sentence_index, column in zip(*np.unravel_index(flat_indices, weights.shape)):
            cell = int(dataset.cells[column])
            if request.subject_settings.get("place") == "picture":
                frame = language.get_pictures(request.resolution)[cell]
            else:
                frame = _render_one_hot_grid(np.array(language.templates.cells), cell)
            yield PreviewSample(label, dataset.sentences[sentence_index], [cell_names[cell]], frame)


def _render_one_hot_grid(coordinates: np.ndarray, active_cell: int) -> np.ndarray:
    """Draw the cells at `coordinates`, of shape (cells, 2), with `active_cell` highlighted."""
    coordinates = coordinates - coordinates.min(axis=0)
    side = coordinates.max() + 1
    grid = np.zeros((side, side, 3), np.uint8)
    grid[*coordinates.T] = _INACTIVE_CELL_VALUE
    grid[*coordinates[active_cell]] = _ACTIVE_CELL_VALUE
    scale = ceil(_MIN_GRID_PIXELS / side)
    return grid.repeat(scale, axis=0).repeat(scale, axis=1)
