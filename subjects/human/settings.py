"""The settings of the `human` kind of subject."""

from pydantic import Field

from wuglab.subjects.base import Settings


class HumanSettings(Settings):
    """One person at a time, at a keyboard or mouse."""

    resolution: int = Field(512, ge=21, le=1024)
    """The side of a frame in pixels. 84 shows a person what an agent sees."""
    break_every: int = Field(100, ge=1)
    """Trials between breaks."""
    feedback_seconds: float = Field(0.6, ge=0, le=60)
    """How long "Correct" or "Wrong" is shown, in phases with learning."""
    fullscreen: bool = False
    """Fill the screen."""

    def estimate_step_seconds(self, learning: bool) -> None:
        return None
