"""The blocks of `study` and `rate`, which pair sentences with the cells of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from wuglab.engine.design.seeding import create_rng
from wuglab.engine.rollout.observation import Observation
from wuglab.engine.tasks.base import Block, BlockContext
from wuglab.engine.tasks.spatial.dataset import SpatialDataset
from wuglab.subjects.base import Briefing, Lesson, Losses, Sheet, Subject
from wuglab.subjects.response_details import ResponseDetail

INSTANCES_PER_STEP = 100
"""The number of instances or ratings that count as one step towards the checkpoint interval."""
_MAX_COSTED_REPEATS = 5  # further instances of one sentence at one cell cost almost nothing


def compute_epoch_work(instance_counts: np.ndarray) -> int:
    """Return the work, in steps, of one epoch over the (sentences, cells) `instance_counts`."""
    return 1 + int(instance_counts.clip(max=_MAX_COSTED_REPEATS).sum()) // INSTANCES_PER_STEP


@dataclass
class StudyObservation(Observation[Losses]):
    lesson: Lesson

    def request_response(self, subject: Subject) -> Losses:
        return subject.study(self.lesson)


class RateResponse(NamedTuple):
    ratings: np.ndarray
    """(sentences, cells)"""
    details: Sequence[ResponseDetail] = ()
    """Empty, or one entry for each rating, in row-major order."""


@dataclass
class RateObservation(Observation[RateResponse]):
    sheet: Sheet

    def request_response(self, subject: Subject) -> RateResponse:
        ratings = subject.rate(self.sheet)
        return RateResponse(ratings, subject.response_details)


class SpatialBlock(Block):
    """The dataset and logging that `StudyBlock` and `RateBlock` have in common."""

    def __init__(self, context: BlockContext) -> None:
        super().__init__(context)
        self.dataset = SpatialDataset(context.resources, context.condition, context.stage, context.set_resolver)
        self._uncommitted_work = 0

    def get_briefing(self) -> Briefing:
        phase = self.context.stage.phase
        return Briefing(phase.task, phase.is_learning, self.dataset.sentences, phase.message)

    def start(self) -> None:
        logged_keys = self.context.log_buffer.logged_keys
        if "language" in logged_keys:
            return
        logged_keys["language"] = self.context.block_number
        language = self.dataset.language
        cell_rows = [
            {"cell": index, "row": row, "col": column} for index, (row, column) in enumerate(language.templates.cells)
        ]
        self._log_rows("cell_log", cell_rows)
        word_rows = [
            {"word": word, "source": language.templates.source, "expected": template.round(12).tolist()}
            for word, template in language.word_templates.items()
        ]
        self._log_rows("word_log", word_rows)
        phrase_rows = [
            {
                "phrase": phrase.text,
                "phrase_type": phrase.phrase_type,
                "words": phrase.words,
                "expected": phrase.template.tolist(),
            }
            for phrase in language.phrases.values()
        ]
        self._log_rows("phrase_log", phrase_rows)

    def commit_responses(self) -> int:
        work = self._uncommitted_work
        self._uncommitted_work = 0
        return work

    def _create_sheet(self, cell_slice: slice = slice(None)) -> Sheet:
        dataset = self.dataset
        requirements = self.context.requirements
        answer_key = None
        if requirements.needs_answer_key:
            answer_key = dataset.templates[:, cell_slice].repeat(len(dataset.frames), axis=0)
        coordinates = np.array(dataset.language.templates.cells)
        return Sheet(
            sentences=dataset.sentences,
            vocabulary=dataset.vocabulary,
            cells=dataset.cells[cell_slice],
            rows=coordinates[:, 0],
            columns=coordinates[:, 1],
            landmark=dataset.language.templates.landmark,
            pictures=dataset.language.get_pictures(requirements.resolution),
            rng=create_rng(*self.context.rng_key, "subject", self.trial_count),
            answer_key=answer_key,
        )

    def _log_rows(self, table: str, rows: list[dict[str, Any]]) -> None:
        log_buffer = self.context.log_buffer
        log_buffer.add_rows(table, [{"subject": log_buffer.subject} | row for row in rows])

    def _log_sentence_rows(self, table: str, **columns: list[Any]) -> None:
        """Log one row for each sentence. Each of `columns` has one value for each sentence."""
        rows = []
        for index, (phrase, frame) in enumerate(self.dataset.phrase_frame_pairs):
            key_columns = {"block": self.context.block_number, "phrase": phrase.text, "frame": frame}
            rows.append(key_columns | {name: values[index] for name, values in columns.items()})
        self._log_rows(table, rows)


class StudyBlock(SpatialBlock):
    """One observation for each epoch. The response is the epoch's training and validation loss."""

    def __init__(self, context: BlockContext) -> None:
        super().__init__(context)
        rule = context.stage.phase.until
        assert rule and rule.at_most.epochs
        self.max_epoch_count = rule.at_most.epochs
        self.has_loss_criterion = rule.validation_loss is not None
        rng = create_rng(*context.rng_key, "instances")
        counts = self.dataset.sample_instance_counts(rng)
        validation_size = int(context.requirements.validation_fraction * counts.sum())
        self.validation_counts = rng.multivariate_hypergeometric(counts.ravel(), validation_size).reshape(counts.shape)
        self.training_counts = counts - self.validation_counts
        self.was_validation_loss_lower = False

    def start(self) -> None:
        super().start()
        self._log_sentence_rows(
            "study_log",
            instances=(self.training_counts + self.validation_counts).sum(axis=1).tolist(),
            taught=self.training_counts.sum(axis=1).tolist(),
            training=self.dataset.expand_to_grid(self.training_counts),
            validation=self.dataset.expand_to_grid(self.validation_counts),
        )

    def get_observation(self) -> StudyObservation | None:
        if self.outcome:
            return None
        lesson = Lesson(
            **vars(self._create_sheet()),
            training=self.training_counts,
            validation=self.validation_counts,
            epoch=self.trial_count,
            epochs=self.max_epoch_count,
        )
        return StudyObservation(lesson)

    def apply_response(self, response: Losses) -> None:
        training_loss, validation_loss = response
        epoch = self.trial_count + 1
        losses = {"training_loss": training_loss, "validation_loss": validation_loss}
        if not all(loss is None or np.isfinite(loss) for loss in losses.values()):
            raise FloatingPointError(f"the loss is not finite in epoch {epoch}. Lower subjects.learning_rate.")
        self.trial_count = epoch
        self.step_count += int(self.training_counts.sum())
        self._uncommitted_work += compute_epoch_work(self.training_counts)
        self._log_rows("loss_log", [{"block": self.context.block_number, "epoch": epoch} | losses])
        # Dropout makes the training loss the higher one at first, so only a crossing from below meets the criterion.
        if self.has_loss_criterion and training_loss is not None and validation_loss is not None:
            if self.was_validation_loss_lower and validation_loss >= training_loss:
                self.outcome = "criterion"
                self.criterion_at = epoch
            self.was_validation_loss_lower |= validation_loss < training_loss
        if epoch >= self.max_epoch_count and not self.outcome:
            self.outcome = "cap" if self.has_loss_criterion else "count"

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"been_below": self.was_validation_loss_lower}

    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        self.was_validation_loss_lower = state["been_below"]


class RateBlock(SpatialBlock):
    """One observation for each `cells_per_sheet` cells. The ratings are logged when all cells have them."""

    def __init__(self, context: BlockContext) -> None:
        super().__init__(context)
        self._ratings = np.zeros((len(self.dataset.sentences), 0))
        """(sentences, rated cells), with NaN for an unparsable reply."""

    @property
    def progress_fraction(self) -> float:
        return self.trial_count / (len(self.dataset.sentences) * len(self.dataset.cells))

    def _get_cell_slice(self) -> slice:
        start = self._ratings.shape[1]
        return slice(start, start + (self.context.requirements.cells_per_sheet or len(self.dataset.cells)))

    def get_observation(self) -> RateObservation | None:
        return None if self.outcome else RateObservation(self._create_sheet(self._get_cell_slice()))

    def apply_response(self, response: RateResponse) -> None:
        cells = self.dataset.cells[self._get_cell_slice()]
        ratings = np.array(response.ratings, float)
        shape = (len(self.dataset.sentences), len(cells))
        is_unparsable = np.zeros(shape, bool)
        if response.details:
            is_unparsable.flat = [detail.is_unparsable for detail in response.details]
        if ratings.shape != shape or not (np.isfinite(ratings) | is_unparsable).all():
            raise ValueError(f"rate must return a finite number for each sentence and cell: an array of shape {shape}.")
        ratings[is_unparsable] = np.nan
        self._log_replies(cells, response.details)
        self._ratings = np.hstack([self._ratings, ratings])
        self.trial_count = self._ratings.size
        self.step_count = self._ratings.size
        self._uncommitted_work += 1 + ratings.size // INSTANCES_PER_STEP
        if self._ratings.shape[1] == len(self.dataset.cells):
            values = self._ratings.astype(object)
            values[np.isnan(self._ratings)] = None
            self._log_sentence_rows("rating_log", ratings=self.dataset.expand_to_grid(values))
            self.outcome = "count"

    def _log_replies(self, cells: np.ndarray, details: Sequence[ResponseDetail]) -> None:
        rows = [
            {
                "block": self.context.block_number,
                "phrase": phrase.text,
                "frame": frame,
                "cell": cell,
                "reply": detail.reply,
                "unparsable": detail.is_unparsable,
            }
            for detail, ((phrase, frame), cell) in zip(
                details, product(self.dataset.phrase_frame_pairs, cells.tolist())
            )
            if detail.reply is not None
        ]
        if rows:
            self._log_rows("rating_reply_log", rows)

    def get_state(self) -> dict[str, Any]:
        is_partial = self._ratings.size and not self.outcome
        return super().get_state() | ({"ratings": self._ratings} if is_partial else {})

    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        self._ratings = state.get("ratings", self._ratings)
