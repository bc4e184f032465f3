"""Control subjects whose behaviour is known. They are given the answer key, and need no rendering."""

from typing import Any

import numpy as np
from pydantic import Field

from wuglab.subjects.base import AnswerKey, Settings, Sheet, State, Subject, View
from wuglab.subjects.spec import ResponseType, SubjectSpec


class ScriptedSubject(Subject):
    """Chooses an option at the start of each step, and makes the moves that lead to it."""

    needs_answer_key = True
    resolution = 0
    rooms = 256

    def __init__(self, settings: Any, seed: int) -> None:
        super().__init__(settings, seed)
        self.goals = np.zeros(self.rooms, int)

    def choose_options(self, answer_key: AnswerKey, guesses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return (rooms,) option indices, given (rooms,) `guesses` drawn uniformly from each trial's options."""
        raise NotImplementedError

    def respond(self, view: View) -> np.ndarray:
        assert view.answer_key
        guesses = view.rng.integers((view.answer_key.moves >= 0).sum(1))
        goals = np.where(
            view.step_onsets, self.choose_options(view.answer_key, guesses, view.rng), self.goals[view.rooms]
        )
        self.goals[view.rooms] = goals
        return view.answer_key.moves[np.arange(len(goals)), goals]

    def state(self) -> State:
        return {"goals": self.goals}

    def restore(self, state: State) -> None:
        self.goals = state["goals"]


class RandomSubject(ScriptedSubject):
    def choose_options(self, answer_key: AnswerKey, guesses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return guesses

    def rate(self, sheet: Sheet) -> np.ndarray:
        return sheet.rng.random((len(sheet.sentences), len(sheet.cells)))


class OracleSubject(ScriptedSubject):
    def choose_options(self, answer_key: AnswerKey, guesses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(answer_key.answer >= 0, answer_key.answer, guesses)

    def rate(self, sheet: Sheet) -> np.ndarray:
        assert sheet.answer_key is not None
        return sheet.answer_key


class PlantedSettings(Settings):
    """A learner whose curve and bias are known, to check an analysis against."""

    midpoint: float = 2000
    """The trial at which accuracy is half way from chance to the asymptote."""
    rate: float = Field(0.003, ge=0)
    """The slope of the logistic curve, per trial."""
    asymptote: float = Field(1.0, ge=0, le=1)
    """Final accuracy, with two options."""
    bias: float = Field(0.0, ge=-1, le=1)
    """On two-option trials with no correct answer: the probability of choosing `favourite`, minus the other's."""
    favourite: str | None = None
    """The name of the option that `bias` favours; by default the first."""


class PlantedSubject(ScriptedSubject):
    rooms = 16
    Settings = PlantedSettings
    settings: PlantedSettings

    def choose_options(self, answer_key: AnswerKey, guesses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        settings = self.settings
        option_counts = (answer_key.moves >= 0).sum(1)
        has_answer = answer_key.answer >= 0
        progress = (1 + np.tanh(settings.rate * (answer_key.trained_count - settings.midpoint) / 2)) / 2
        favourites = np.array(
            [names.index(settings.favourite) if settings.favourite in names else 0 for names in answer_key.option_names]
        )
        targets = np.where(has_answer, answer_key.answer, favourites)
        # With probability |strength| the target is chosen (if positive) or avoided (if negative). Otherwise it guesses.
        strengths = np.where(has_answer, progress * (2 * settings.asymptote - 1), settings.bias)
        non_targets = (targets + 1 + rng.integers(np.maximum(option_counts - 1, 1))) % option_counts
        is_guided = rng.random(len(targets)) < abs(strengths)
        return np.where(is_guided, np.where(strengths > 0, targets, non_targets), guesses)


RANDOM_SPEC = SubjectSpec(
    class_path=f"{__name__}:RandomSubject",
    description="scripted controls that chose at random",
    responses=frozenset(ResponseType),
)
ORACLE_SPEC = SubjectSpec(
    class_path=f"{__name__}:OracleSubject",
    description="scripted controls that were given the answers",
    responses=frozenset(ResponseType),
)
PLANTED_SPEC = SubjectSpec(
    class_path=f"{__name__}:PlantedSubject",
    description="scripted controls with a planted learning curve and bias",
    settings_model=PlantedSettings,
)
