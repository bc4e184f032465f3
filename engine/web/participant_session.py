"""One participant's session, advanced by one response at a time and saved after each."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from wuglab.db import segments
from wuglab.db.recovery import create_unrecoverable_error
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.stimulus_files import check_files_unchanged
from wuglab.engine.execution.executor import Job
from wuglab.engine.execution.job import SESSION_KEY, create_session, save_session
from wuglab.engine.execution.segment_writer import SegmentWriter
from wuglab.engine.rollout.observation import SubjectRequirements
from wuglab.engine.rollout.room_rollout import RoomObservation, RoomResponse
from wuglab.engine.session import SessionEvent
from wuglab.engine.web.messages import (
    MAX_RESPONSE_MILLISECONDS,
    InvalidResponseError,
    ResponseRequest,
    Screen,
    TimedFrame,
)
from wuglab.protocols.models.browser import BrowserText
from wuglab.subjects.base import View
from wuglab.subjects.human.presenter import Notice, Presenter, PresenterState, PresenterTexts
from wuglab.subjects.human.settings import HumanSettings

_MIN_ANIMATION_FRAME_SECONDS = 0.1


def _create_presenter_texts(text: BrowserText) -> PresenterTexts:
    hints = {"point": text.point_hint, "navigate": text.navigate_hint, "keys": text.keys_hint, "scale": text.scale_hint}
    return PresenterTexts(hints, correct=text.correct, wrong=text.wrong, rest=text.rest, move_labels=text.moves)


def _append_timed_frame(displays: list[Notice | TimedFrame], timed_frame: TimedFrame, is_step_onset: bool) -> None:
    """Append `timed_frame`, or extend the step's previous frame if that is equal or too brief to be timed."""
    previous = displays[-1] if displays and not is_step_onset else None
    if isinstance(previous, TimedFrame) and (
        previous.seconds < _MIN_ANIMATION_FRAME_SECONDS or np.array_equal(previous.frame, timed_frame.frame)
    ):
        displays[-1] = replace(previous, seconds=previous.seconds + timed_frame.seconds)
    elif timed_frame.seconds:
        displays.append(timed_frame)


class ParticipantSession:
    """The session of `job`, from its latest checkpoint.

    A checkpoint precedes the notices and timed frames of a screen, so a restored session builds the same screen.
    """

    def __init__(self, resources: StudyResources, job: Job) -> None:
        if job.logged_segments:
            raise create_unrecoverable_error(job.run_directory, job.subject, "they are a person's responses")
        check_files_unchanged(job.file_checksums)
        settings = HumanSettings.model_validate(job.assignment.settings)
        requirements = SubjectRequirements(settings.resolution, needs_answer_key=True, needs_screen_positions=True)
        checkpoint = segments.load_latest_checkpoint(job.run_directory, job.subject)
        self._session = create_session(job, resources, requirements, checkpoint)
        self._segment_writer = SegmentWriter(job, checkpoint)
        self._presenter = Presenter(settings, _create_presenter_texts(resources.study.protocol.browser.text))
        self._response_count = 0
        self._is_saved_as_finished = False
        if checkpoint:
            state = checkpoint["state"][SESSION_KEY]
            self._session.restore_state(state)
            self._presenter.state = PresenterState(**state["presenter"])
            self._response_count = state["responses"]
            self._is_saved_as_finished = self._session.is_finished
        self.screen = self._build_screen()
        """The screen that awaits a response, or None once the finished session is stored."""

    def apply_response(self, response: ResponseRequest) -> None:
        """Apply `response` to `screen`, store it, and build the next screen.

        Raises:
            InvalidResponseError: `screen` has no such control. After any other error, discard the instance.
        """
        assert self.screen
        if response.control >= len(self.screen.controls.buttons):
            raise InvalidResponseError
        log_buffer = self._session.context.log_buffer
        self._session.flush()  # counts any trial that a timed frame ended
        input_row = {
            "subject": log_buffer.subject,
            "response": response.number,
            "trial": log_buffer.trial_count + 1,
            "milliseconds": round(response.milliseconds),
        }
        details = response.model_dump(include={"device", "focus_losses", "resumed"})
        log_buffer.add_rows("input_log", [input_row | details])
        seconds = response.milliseconds / 1000
        milliseconds = min(self._presenter.add_response_time(seconds), MAX_RESPONSE_MILLISECONDS)
        self._apply_move(self.screen.controls.buttons[response.control].move, milliseconds, seconds)
        self._response_count += 1
        self._advance_to_view()
        self._save_checkpoint()
        self.screen = self._build_screen()

    def _apply_move(self, move: int, milliseconds: int | None, elapsed_seconds: float) -> None:
        view = self._advance_to_view()
        assert view
        briefing = self._session.get_active_block().get_briefing()
        feedback = self._session.apply_response(RoomResponse(np.array([move]), milliseconds), elapsed_seconds)
        if feedback:
            self._presenter.record_feedback(briefing, view, feedback)

    def _advance_to_view(self) -> View | None:
        """Return the view that awaits a response, or None if the session is finished."""
        while (event := self._session.advance()) is not SessionEvent.FINISHED:
            if event is SessionEvent.BLOCK_STARTED:
                self._presenter.queue_message(self._session.get_active_block().get_briefing())
            elif event is SessionEvent.AWAITING_RESPONSE:
                observation = self._session.get_active_block().get_observation()
                if observation:
                    assert isinstance(observation, RoomObservation)
                    return observation.view
                self._session.commit_responses()
        return None

    def _build_screen(self) -> Screen | None:
        """Collect what is shown up to the next response, so that the page can time it all without a request."""
        preceding: list[Notice | TimedFrame] = []
        while view := self._advance_to_view():
            briefing = self._session.get_active_block().get_briefing()
            preceding += self._presenter.take_notices(briefing, view)
            instruction = briefing.instructions[int(view.instruction[0])]
            frame = view.frames[0].copy()
            controls = self._presenter.get_controls(briefing, view)
            if controls.seconds is None:
                progress = self._session.progress_fraction
                return Screen(self._response_count + 1, preceding, instruction, frame, controls, progress)
            _append_timed_frame(preceding, TimedFrame(instruction, frame, controls.seconds), view.step_onsets[0])
            self._apply_move(0, None, controls.seconds)
        if not self._is_saved_as_finished:
            self._save_checkpoint()
        return None

    def _save_checkpoint(self) -> None:
        save_session(self._session, self._segment_writer, self._get_state)
        self._is_saved_as_finished = self._session.is_finished

    def _get_state(self) -> dict[str, Any]:
        additions = {"presenter": asdict(self._presenter.state), "responses": self._response_count}
        return self._session.get_state() | additions
