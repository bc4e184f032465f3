"""A planted learner that also has planted attention and word embeddings."""

import numpy as np

from wuglab.subjects.scripted import PlantedSettings, PlantedSubject

CLASSES = [["cow", "hat", "mug", "key"], ["red", "blue", "green", "pink"], ["larger", "smaller"]]


class LearnerSettings(PlantedSettings):
    apart: float = 0
    depth: float = 0


class Learner(PlantedSubject):
    Settings = LearnerSettings
    rooms = 64

    def get_recordings(self, name):
        rng = np.random.default_rng(self.seed)
        if name == "embeddings":
            centres = self.settings.apart * np.eye(8)
            return {
                name: {word: centres[at] + rng.normal(size=8) for at, words in enumerate(CLASSES) for word in words}
            }
        sizes = np.array([400.0, 81, 49])
        weights = sizes * np.exp(self.settings.depth * np.arange(3) + 0.05 * rng.normal(size=3))
        return {name: {word: weights / weights.sum() for words in CLASSES for word in words}, "locations": {"": sizes}}
