"""A person at the desktop window, as a subject with a batch size of one."""

import numpy as np

from wuglab.subjects.base import Briefing, Feedback, State, Subject, View
from wuglab.subjects.human.presenter import Control, Controls, Notice, Presenter, PresenterTexts
from wuglab.subjects.human.settings import HumanSettings
from wuglab.subjects.human.window import InputEvent, ParticipantWindow

_CONTROL_HINTS = {
    "point": "Choose an object: click it, or press its number, counting from the left. The arrow keys take either end.",
    "navigate": "Walk up to an object. The arrow keys move and turn; A and D step aside; Q and E bear left and right.",
}
_CONTINUE_HINT = "Press the space bar or click to go on. Escape stops; your answers are kept."


class HumanSubject(Subject):
    Settings = HumanSettings
    settings: HumanSettings
    rooms = 1
    needs_screen_positions = True
    needs_answer_key = True  # only to know whether a trial has a correct answer

    def __init__(self, settings: HumanSettings, seed: int) -> None:
        super().__init__(settings, seed)
        self.resolution = settings.resolution
        self.window = ParticipantWindow(settings.fullscreen)
        self._presenter = Presenter(settings, PresenterTexts(_CONTROL_HINTS))

    def begin(self, briefing: Briefing) -> None:
        self.briefing = briefing
        self._presenter.queue_message(briefing)

    def respond(self, view: View) -> np.ndarray:
        self._view = view
        for notice in self._presenter.take_notices(self.briefing, view):
            self._show_notice(notice)
        controls = self._presenter.get_controls(self.briefing, view)
        self.window.show_screen(self.briefing.instructions[int(view.instruction[0])], view.frames[0], controls.hint)
        if controls.seconds is not None:
            self._wait_for_timeout(controls.seconds)
            return np.array([0])
        while True:
            value, event_time = self._wait_for_input()
            if control := _find_control(controls, value):
                self.response_time_ms = self._presenter.add_response_time(event_time - self.window.onset_time)
                return np.array([control.move])

    def _wait_for_input(self) -> InputEvent:
        event = self.window.wait_for_input()
        assert event is not None  # there is no timeout
        return event

    def _wait_for_timeout(self, seconds: float) -> None:
        while self.window.wait_for_input(seconds):
            pass

    def _show_notice(self, notice: Notice) -> None:
        if notice.seconds is not None:
            self.window.show_screen(notice.text)
            self._wait_for_timeout(notice.seconds)
            return
        self.window.show_screen(notice.text, hint=_CONTINUE_HINT)
        while True:
            value, _ = self._wait_for_input()
            if value == "SPACE" or isinstance(value, float):
                return

    def feedback(self, feedback: Feedback) -> None:
        self._presenter.record_feedback(self.briefing, self._view, feedback)

    def state(self) -> State:
        return {"trials": self._presenter.state.trial_count, "elapsed": self._presenter.state.response_seconds}

    def restore(self, state: State) -> None:
        self._presenter.state.trial_count = state["trials"]
        self._presenter.state.response_seconds = state["elapsed"]


def _find_control(controls: Controls, value: str | float) -> Control | None:
    """Return the control that an `InputEvent.value` selects, or None if it selects none."""
    if isinstance(value, str):
        return next((control for control in controls.buttons if value in control.keys), None)
    distances = {control: abs(control.x - value) for control in controls.buttons if control.x is not None}
    return min(distances, key=distances.__getitem__) if distances and 0 <= value <= 1 else None
