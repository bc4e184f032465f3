"""A frozen pretrained model as a `Subject`."""

from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
lazy import torch

from wuglab.common.errors import InputError
from wuglab.stimuli.room.movement import POSITION_TO_MOVE
from wuglab.subjects.base import Briefing, Sheet, State, Subject, View
from wuglab.subjects.pretrained.compatibility import (
    STEPS_ERROR,
    SettingError,
    find_label_count_errors,
    find_pointing_errors,
    find_rating_errors,
)
from wuglab.subjects.pretrained.methods import (
    ClassifyMethod,
    Evaluation,
    GenerateMethod,
    LikelihoodMethod,
    Method,
    SimilarityMethod,
    Trial,
)
from wuglab.subjects.pretrained.model_files import LIBRARIES, ModelFiles, locate_model
from wuglab.subjects.pretrained.settings import PretrainedSettings
from wuglab.subjects.response_details import Alternative, ResponseDetail
lazy from wuglab.subjects.pretrained.language import LanguageModel
lazy from wuglab.subjects.pretrained.server import ChatServer
lazy from wuglab.subjects.pretrained.vision import VisionModel

_CELLS_PER_SHEET = 4  # enough to share a prompt's opening, and few enough to report progress often


class PretrainedSubject(Subject):
    """Its state is the model's name and revision. The model is loaded at the first response."""

    Settings = PretrainedSettings
    settings: PretrainedSettings

    def __init__(self, settings: PretrainedSettings, seed: int) -> None:
        super().__init__(settings, seed)
        self.resolution = settings.resolution if settings.uses_images else 0
        self.rooms = settings.batch_size
        self.needs_object_frames = settings.method == "similarity"
        self.cells_per_sheet = 1 if settings.method == "generate" else _CELLS_PER_SHEET
        self._protocol_directory = Path()
        self._cache_directory: Path | None = None
        self._restored_revision: str | None = None

    def set_run_directories(self, protocol_directory: Path, cache_directory: Path) -> None:
        self._protocol_directory = protocol_directory
        self._cache_directory = cache_directory

    @cached_property
    def _files(self) -> ModelFiles:
        settings = self.settings
        files = locate_model(settings.model, self._restored_revision or settings.revision, self._protocol_directory)
        if self._restored_revision not in (None, files.revision):
            raise InputError(
                f"subjects.model: the files of {settings.model} have changed since this subject started. "
                "Restore them, or start a new run."
            )
        return files

    @cached_property
    def _method(self) -> Method:
        settings = self.settings
        if settings.server:
            assert self._cache_directory, "set_run_directories must be called first"
            return GenerateMethod(settings, ChatServer(settings, self._cache_directory))
        files = self._files  # before the lazy imports, since it reports a missing extra
        torch.set_num_threads(settings.threads)
        match settings.method:
            case "classify":
                return ClassifyMethod(settings, VisionModel(files, settings))
            case "similarity":
                return SimilarityMethod(settings, VisionModel(files, settings))
            case "likelihood":
                return LikelihoodMethod(settings, LanguageModel(files, settings))
            case "generate":
                return GenerateMethod(settings, LanguageModel(files, settings))

    def state(self) -> State:
        return {"model": self.settings.model, "revision": None if self.settings.server else self._files.revision}

    def restore(self, state: State) -> None:
        self._restored_revision = state["revision"]

    def describe_model(self) -> dict[str, str]:
        if self.settings.server:
            return {"model": self.settings.model}
        return self.state() | {library: version(library) for library in LIBRARIES}

    def begin(self, briefing: Briefing) -> None:
        self._briefing = briefing
        if briefing.has_steps:
            raise InputError(f"subjects.kind: {STEPS_ERROR}")
        if briefing.task == "rate":
            _raise_first_error(find_rating_errors(self.settings))
        else:
            _raise_first_error(find_pointing_errors(self.settings, briefing.formats))

    def respond(self, view: View) -> np.ndarray:
        trials = [self._create_trial(view, row) for row in range(len(view.rooms))]
        moves = []
        details = []
        for trial, evaluation in zip(trials, self._method.evaluate_trials(trials, view.rng)):
            choice = _choose_alternative(evaluation, view.rng)
            details.append(self._create_detail(trial, evaluation, choice))
            index = choice or 0  # the move of an unparsable reply is ignored
            moves.append(index if trial.response_format.labels else POSITION_TO_MOVE[trial.alternative_count, index])
        self.response_details = details
        return np.array(moves)

    def rate(self, sheet: Sheet) -> np.ndarray:
        ratings, self.response_details = self._method.rate_sheet(sheet)
        return ratings

    def _create_trial(self, view: View, row: int) -> Trial:
        response_format = self._briefing.get_format(view, row)
        alternative_count = int(view.allowed[row].sum())
        if self.settings.is_prompted and response_format.kind == "options":
            _raise_first_error(find_label_count_errors(self.settings, alternative_count))
        option_frames, exemplar_frame = view.object_frames[row] if view.object_frames else ((), None)
        instruction = self._briefing.instructions[int(view.instruction[row])]
        return Trial(instruction, view.frames[row], response_format, alternative_count, option_frames, exemplar_frame)

    def _create_detail(self, trial: Trial, evaluation: Evaluation, choice: int | None) -> ResponseDetail:
        keys = trial.response_format.labels
        choices = evaluation.choice_list
        is_rotated = "{choices}" in self.settings.prompt and trial.response_format.kind != "scale"
        alternatives = [
            Alternative(
                key=keys[index] if keys else None,
                position=None if keys else index,
                label=choices.labels[index] if choices else None,
                list_position=choices.list_positions[index] if choices and is_rotated else None,
                score=None if evaluation.scores is None else float(evaluation.scores[index]),
                is_chosen=index == choice,
            )
            for index in range(trial.alternative_count)
        ]
        return ResponseDetail(alternatives, evaluation.reply, is_unparsable=choice is None)


def _choose_alternative(evaluation: Evaluation, rng: np.random.Generator) -> int | None:
    """Return the index of the parsed answer or of the highest score. A tie is broken at random."""
    scores = evaluation.scores
    if scores is None:
        return evaluation.parsed_index
    if not np.isfinite(scores).all():
        raise FloatingPointError(f"the model gave the scores {scores}. Use subjects.precision: fp32.")
    return int(rng.choice(np.flatnonzero(scores == scores.max())))


def _raise_first_error(errors: Iterable[SettingError]) -> None:
    for name, message in errors:
        raise InputError(f"subjects.{name}: {message}")
