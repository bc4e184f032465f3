import numpy as np

from wuglab.subjects import Subject


class NoisyObserver(Subject):
    """Gives the first key if the frame's grey level plus noise exceeds 112, and the second key in any sequence."""

    resolution = 4
    rooms = 200

    def begin(self, briefing):
        self.is_sequence = any("match" in response_format.labels for response_format in briefing.formats)

    def respond(self, view):
        evidence = view.frames[:, 0, 0, 0] + view.rng.normal(0, 10, len(view.rooms))
        return np.where(view.allowed[:, 1] & ((evidence <= 112) | self.is_sequence), 1, 0)
