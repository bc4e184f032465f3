"""A win-stay, lose-shift subject for the bandit task."""

from pydantic import Field

from wuglab.subjects import Settings, Subject, SubjectSpec
from wuglab_bandit.task import BanditObservation


class WinStaySettings(Settings):
    """The settings of the kind `win-stay`."""

    lapse_rate: float = Field(0, ge=0, le=1)
    """The probability of choosing an arm at random."""


class WinStaySubject(Subject):
    """Repeats a rewarded choice, and otherwise switches to another arm."""

    Settings = WinStaySettings
    resolution = 0

    def choose_arm(self, observation: BanditObservation) -> int:
        """Return the index of an arm."""
        rng = observation.rng
        if observation.previous_arm is None or rng.random() < self.settings.lapse_rate:
            return int(rng.integers(observation.arm_count))
        if observation.was_rewarded:
            return observation.previous_arm
        return (observation.previous_arm + int(rng.integers(1, observation.arm_count))) % observation.arm_count


WIN_STAY_SPEC = SubjectSpec(
    class_path="wuglab_bandit.subject:WinStaySubject",
    description="scripted win-stay, lose-shift agents",
    settings_model=WinStaySettings,
    tasks=("bandit",),
)
