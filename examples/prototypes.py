"""A custom subject: for each word, it learns which colours are in the rewarded half of the frame."""

import numpy as np

from wuglab.subjects import Briefing, Feedback, Settings, State, Subject, View

LEFT, RIGHT = 6, 7  # the moves that point at one of two objects


class Prototypes(Subject):
    class Settings(Settings):
        rate: float = 0.1

    resolution = 32

    def __init__(self, settings: Settings, seed: int) -> None:
        super().__init__(settings, seed)
        self.memory: dict[str, np.ndarray] = {}

    def begin(self, briefing: Briefing) -> None:
        self.instructions = briefing.instructions

    def respond(self, view: View) -> np.ndarray:
        colour_bins = (view.frames // 64) @ [16, 4, 1]
        colours_by_half = [np.eye(64)[half].any((1, 2)) for half in np.split(colour_bins, 2, axis=2)]
        self.words = [self.instructions[index] for index in view.instruction]
        weights = np.array([self.memory.setdefault(word, np.zeros(64)) for word in self.words])
        chooses_right = (weights * (1.0 * colours_by_half[1] - colours_by_half[0])).sum(1) > view.rng.normal(
            0, 0.1, len(weights)
        )
        self.chosen_colours = np.where(chooses_right[:, None], colours_by_half[1], colours_by_half[0])
        return np.where(chooses_right, RIGHT, LEFT)

    def feedback(self, feedback: Feedback) -> None:
        for word, colours, reward in zip(self.words, self.chosen_colours, feedback.reward):
            self.memory[word] += self.settings.rate * colours * (reward - self.memory[word])

    def state(self) -> State:
        return self.memory

    def restore(self, state: State) -> None:
        self.memory = dict(state)
