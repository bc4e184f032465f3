"""The loop that passes observations to a subject and its responses back."""

from wuglab.engine.rollout.observation import ObservationSource
from wuglab.subjects.base import Subject


def run_rollout(source: ObservationSource, subject: Subject) -> None:
    """Exchange observations, responses and feedback until `subject.is_ready` or `source` has no observation."""
    while True:
        observation = source.get_observation()
        if observation is None:
            return
        feedback = source.apply_response(observation.request_response(subject))
        if feedback is not None:
            subject.feedback(feedback)
        if subject.is_ready:
            return
