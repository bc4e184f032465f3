"""The four methods by which a pretrained model chooses among alternatives and rates sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wuglab.common.errors import InputError
from wuglab.subjects.base import ResponseFormat, Sheet
from wuglab.subjects.pretrained.prompts import (
    ChoiceList,
    Prompt,
    create_choice_list,
    create_prompt,
    describe_cell,
    fill_template,
    get_position_names,
)
from wuglab.subjects.pretrained.reply_parsing import parse_reply
from wuglab.subjects.pretrained.settings import PretrainedSettings
from wuglab.subjects.response_details import ResponseDetail

if TYPE_CHECKING:
    from wuglab.subjects.pretrained.language import LanguageModel
    from wuglab.subjects.pretrained.server import ChatServer
    from wuglab.subjects.pretrained.vision import VisionModel


@dataclass(frozen=True)
class Trial:
    """One room of a view. Each frame is (resolution, resolution, 3) uint8."""

    instruction: str
    frame: np.ndarray
    response_format: ResponseFormat
    alternative_count: int
    option_frames: Sequence[np.ndarray] = ()
    """Each option alone, from left to right; only for `similarity`."""
    exemplar_frame: np.ndarray | None = None


@dataclass(frozen=True)
class Evaluation:
    """A method's result for one trial: `scores`, or else a `reply` and the index of its answer, if any."""

    scores: np.ndarray | None = None
    """(alternatives,)"""
    choice_list: ChoiceList | None = None
    reply: str | None = None
    parsed_index: int | None = None


type RatingResult = tuple[np.ndarray, Sequence[ResponseDetail]]
"""(sentences, cells) ratings, and either no details or one for each rating in row-major order."""


@dataclass
class Method:
    settings: PretrainedSettings

    def evaluate_trials(self, trials: Sequence[Trial], rng: np.random.Generator) -> list[Evaluation]:
        """Return an evaluation of each of `trials`."""
        raise NotImplementedError

    def rate_sheet(self, sheet: Sheet) -> RatingResult:
        """Rate each sentence of `sheet` at each of its cells."""
        raise NotImplementedError


@dataclass
class ClassifyMethod(Method):
    """A key's score is the mean probability of its classes."""

    model: VisionModel

    def evaluate_trials(self, trials: Sequence[Trial], rng: np.random.Generator) -> list[Evaluation]:
        probabilities = self.model.compute_class_probabilities([trial.frame for trial in trials])
        class_count = probabilities.shape[1]
        scores_by_key = {}
        for key, classes in self.settings.classes.items():
            if max(classes) >= class_count:
                raise InputError(
                    f"subjects.classes.{key}: the model has no class {max(classes)}. Use 0 to {class_count - 1}."
                )
            scores_by_key[key] = probabilities[:, classes].mean(axis=1)
        return [
            Evaluation(np.array([scores_by_key[key][row] for key in trial.response_format.labels]))
            for row, trial in enumerate(trials)
        ]


@dataclass
class SimilarityMethod(Method):
    """A score is the cosine of an option with the exemplar or instruction, or of the frame with a key or sentence."""

    model: VisionModel

    def evaluate_trials(self, trials: Sequence[Trial], rng: np.random.Generator) -> list[Evaluation]:
        frame_groups = [_list_frames(trial) for trial in trials]
        embeddings = self.model.embed_images([frame for frames in frame_groups for frame in frames])
        groups = np.split(embeddings, np.cumsum([len(frames) for frames in frame_groups])[:-1])
        return [Evaluation(self._compute_cosines(trial, group)) for trial, group in zip(trials, groups)]

    def _compute_cosines(self, trial: Trial, image_embeddings: np.ndarray) -> np.ndarray:
        if keys := trial.response_format.labels:
            texts = [self._format_text("key", key=key, instruction=trial.instruction) for key in keys]
            return self.model.embed_texts(texts) @ image_embeddings[0]
        if trial.exemplar_frame is not None:
            return image_embeddings[:-1] @ image_embeddings[-1]
        if not trial.instruction:
            raise InputError("subjects.method: similarity needs an exemplar or an instruction. Add show: or say:.")
        text = self._format_text("instruction", instruction=trial.instruction)
        return image_embeddings @ self.model.embed_texts([text])[0]

    def rate_sheet(self, sheet: Sheet) -> RatingResult:
        texts = [self._format_text("sentence", sentence=sentence) for sentence in sheet.sentences]
        return self.model.embed_texts(texts) @ self.model.embed_images(sheet.pictures[sheet.cells]).T, ()

    def _format_text(self, default_name: str, **values: str) -> str:
        return fill_template(self.settings.prompt, values) if self.settings.prompt else values[default_name]


def _list_frames(trial: Trial) -> Sequence[np.ndarray]:
    if trial.response_format.labels:
        return [trial.frame]
    return trial.option_frames if trial.exemplar_frame is None else [*trial.option_frames, trial.exemplar_frame]


@dataclass
class LikelihoodMethod(Method):
    """A score is the log-probability of a label or sentence after the prompt."""

    model: LanguageModel

    def evaluate_trials(self, trials: Sequence[Trial], rng: np.random.Generator) -> list[Evaluation]:
        prompts, choice_lists = _create_trial_prompts(self.settings, trials, rng)
        scores = self.model.score_continuations(prompts, [choices.labels for choices in choice_lists])
        return [Evaluation(trial_scores, choices) for trial_scores, choices in zip(scores, choice_lists)]

    def rate_sheet(self, sheet: Sheet) -> RatingResult:
        labels = self.settings.rating_labels
        if not labels:
            prompts = _create_rating_prompts(self.settings, sheet, [""])
            return np.array(self.model.score_continuations(prompts, [sheet.sentences] * len(prompts))).T, ()
        prompts = _create_rating_prompts(self.settings, sheet, sheet.sentences)
        scores = np.array(self.model.score_continuations(prompts, [labels] * len(prompts)))
        probabilities = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        return (probabilities @ np.arange(1, len(labels) + 1)).reshape(len(sheet.sentences), -1), ()


@dataclass
class GenerateMethod(Method):
    """The response is the label that a generated reply starts with."""

    model: LanguageModel | ChatServer

    def evaluate_trials(self, trials: Sequence[Trial], rng: np.random.Generator) -> list[Evaluation]:
        prompts, choice_lists = _create_trial_prompts(self.settings, trials, rng)
        return [
            Evaluation(None, choices, reply, parse_reply(reply, choices.labels))
            for reply, choices in zip(self.model.generate_replies(prompts, rng), choice_lists)
        ]

    def rate_sheet(self, sheet: Sheet) -> RatingResult:
        replies = self.model.generate_replies(_create_rating_prompts(self.settings, sheet, sheet.sentences), sheet.rng)
        indices = [parse_reply(reply, self.settings.rating_labels) for reply in replies]
        ratings = np.array([np.nan if index is None else index + 1 for index in indices])
        details = [ResponseDetail(reply=reply, is_unparsable=index is None) for reply, index in zip(replies, indices)]
        return ratings.reshape(len(sheet.sentences), -1), details


def _create_trial_prompts(
    settings: PretrainedSettings, trials: Sequence[Trial], rng: np.random.Generator
) -> tuple[list[Prompt], list[ChoiceList]]:
    prompts = []
    choice_lists = []
    for trial in trials:
        names = trial.response_format.labels or get_position_names(trial.alternative_count)
        if trial.response_format.kind == "scale":
            choices = create_choice_list(names, [], None)
        else:
            choices = create_choice_list(names, settings.labels, rng)
        choice_lists.append(choices)
        values = {"instruction": trial.instruction, "choices": choices.text}
        prompts.append(create_prompt(settings.prompt, values, trial.frame))
    return prompts, choice_lists


def _create_rating_prompts(settings: PretrainedSettings, sheet: Sheet, sentences: Sequence[str]) -> list[Prompt]:
    """Return a prompt for each of `sentences` at each cell, in row-major order."""
    values_by_cell = {cell: describe_cell(sheet, cell) for cell in sheet.cells}
    return [
        create_prompt(settings.prompt, values | {"sentence": sentence}, sheet.pictures[cell])
        for sentence in sentences
        for cell, values in values_by_cell.items()
    ]
