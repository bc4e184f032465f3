"""Validates a `study` or `rate` stage by building its dataset without a subject."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wuglab.engine.design.seeding import create_rng
from wuglab.engine.tasks.spatial.blocks import INSTANCES_PER_STEP, compute_epoch_work
from wuglab.engine.tasks.spatial.dataset import SpatialDataset
from wuglab.engine.tasks.task import StageContext, StageSummary
from wuglab.protocols.models.spatial_phases import RatePhase, StudyPhase


@dataclass(frozen=True, kw_only=True)
class SpatialStageSummary(StageSummary):
    step_count: int
    """The work of one block that runs to its cap."""


def create_dataset(context: StageContext[Any]) -> SpatialDataset:
    """Return the sentences and cells of a spatial stage."""
    return SpatialDataset(context.resources, context.condition, context.stage, context.set_resolver)


def validate_study_stage(context: StageContext[StudyPhase]) -> SpatialStageSummary:
    """Sample the instances of the stage, and return its summary or raise an InputError."""
    dataset = create_dataset(context)
    until = context.phase.until
    assert until and until.at_most.epochs
    if not context.phase.learning:
        raise context.create_error("learning", "study always teaches. To test, use task: rate.")
    if until.has_trial_criterion or until.at_most.trials or until.at_most.steps:
        raise context.create_error("until", "study has no trials. Stop it by epochs and validation_loss alone.")
    validation_fraction = (context.condition.subjects.model_extra or {}).get("validation")
    if until.validation_loss and validation_fraction in ("0", "0.0"):
        raise context.create_error("until", "validation_loss needs instances set aside. Raise subjects.validation.")
    counts = dataset.sample_instance_counts(create_rng(context.resources.seed, "rehearsal"))
    counts_by_phrase = counts.reshape(len(dataset.phrases), -1).sum(axis=1)
    note = (
        f"{context.condition.name}: {context.phase.name}: {counts.sum():,} instances of {len(dataset.phrases):,} "
        f"phrases, of which {np.sum(counts_by_phrase == 0):,} have none."
    )
    return SpatialStageSummary(
        item_count=len(dataset.sentences),
        max_trial_count=until.at_most.epochs,
        notes=[note],
        step_count=until.at_most.epochs * compute_epoch_work(counts),
    )


def validate_rate_stage(context: StageContext[RatePhase]) -> SpatialStageSummary:
    """Return the summary of the stage, or raise an InputError."""
    dataset = create_dataset(context)
    rating_count = len(dataset.sentences) * len(dataset.cells)
    return SpatialStageSummary(
        item_count=len(dataset.sentences),
        max_trial_count=rating_count,
        step_count=1 + rating_count // INSTANCES_PER_STEP,
    )
