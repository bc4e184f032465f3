"""What a person is shown around each observation, and which input makes which move. It needs no window.

The desktop window and the browser both present a session through this module.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase

from wuglab.stimuli.room import movement
from wuglab.subjects.base import Briefing, Feedback, ResponseFormat, View
from wuglab.subjects.human.settings import HumanSettings

LABEL_KEYS = "1234567890" + ascii_uppercase
"""The key of each label of a step, in order."""
_BLANK_SECONDS = 0.25  # after a response inside a trial, so that two equal displays are seen as two

# In the order of `PresenterTexts.move_labels`.
_NAVIGATION_KEYS = {
    movement.FORWARD_LEFT: ("Q",),
    movement.FORWARD: ("UP", "W"),
    movement.FORWARD_RIGHT: ("E",),
    movement.TURN_LEFT: ("LEFT",),
    movement.BACK: ("DOWN", "S"),
    movement.TURN_RIGHT: ("RIGHT",),
    movement.STEP_LEFT: ("A",),
    movement.STEP_RIGHT: ("D",),
}


@dataclass(frozen=True)
class PresenterTexts:
    hints: Mapping[str, str]
    """How to respond, by `Controls.kind`. Without one for `keys` or `scale`, the hint lists each label and its key."""
    correct: str = "Correct"  # not "Right", which could be read as the side to choose
    wrong: str = "Wrong"
    rest: str = "Take a break."
    move_labels: Sequence[str] = ("",) * len(_NAVIGATION_KEYS)


@dataclass(frozen=True)
class Notice:
    """A screen of text between two observations."""

    text: str
    seconds: float | None = None
    """How long it is shown. None means until the person dismisses it."""


@dataclass(frozen=True)
class Control:
    """One way to respond to an observation."""

    move: int
    label: str
    keys: tuple[str, ...]
    """The names of its keys: a digit, a capital letter, SPACE, UP, DOWN, LEFT or RIGHT."""
    x: float | None = None
    """An option's horizontal position in the frame, from 0 to 1. A click on the frame selects the nearest."""


@dataclass(frozen=True)
class Controls:
    kind: str
    """`point`, `navigate`, `keys`, `scale`, or `none` for a passive step."""
    hint: str
    buttons: list[Control]
    seconds: float | None = None
    """In a passive step, which has no buttons: how long the frame is shown before move 0 is made."""


@dataclass
class PresenterState:
    """The field names are keys of a browser session's checkpoint."""

    trial_count: int = 0
    response_seconds: float = 0
    """The sum of the response times in the current step."""
    pending_feedback: str = ""
    pending_messages: list[str] = field(default_factory=list)
    previous_task: str = ""
    previous_kind: str = "none"
    """The `ResponseFormat.kind` of the previous observation."""


class Presenter:
    """For each observation of one room, call `take_notices`, `get_controls`, `add_response_time`, `record_feedback`."""

    def __init__(self, settings: HumanSettings, texts: PresenterTexts) -> None:
        self.settings = settings
        self.texts = texts
        self.state = PresenterState()

    def queue_message(self, briefing: Briefing) -> None:
        """Queue the message of a block that starts. It is shown before the next trial, which may be a probe's."""
        if briefing.message:
            self.state.pending_messages.append(briefing.message)

    def take_notices(self, briefing: Briefing, view: View) -> list[Notice]:
        """Return the feedback, messages and break that precede `view`. Call it once for each observation."""
        state = self.state
        # Feedback waits for the next observation, so that the response is on disk before any delay.
        notices = [Notice(state.pending_feedback, self.settings.feedback_seconds)] if state.pending_feedback else []
        state.pending_feedback = ""
        follows_response = state.previous_kind != "none"
        state.previous_kind = briefing.get_format(view, 0).kind
        if view.step_onsets[0]:
            state.response_seconds = 0
        if not view.first[0]:
            return notices or [Notice("", _BLANK_SECONDS)] * bool(view.step_onsets[0] and follows_response)
        # A block with the same task and no message starts without a screen, so that a probe is not announced.
        if state.pending_messages or briefing.task != state.previous_task:
            paragraphs = [*state.pending_messages, self.get_controls(briefing, view).hint]
            notices.append(Notice("\n\n".join(paragraphs).strip()))
        elif state.trial_count and state.trial_count % self.settings.break_every == 0:
            notices.append(Notice(self.texts.rest))
        state.pending_messages = []
        state.previous_task = briefing.task
        state.trial_count += 1
        return [notice for notice in notices if notice.text]

    def get_controls(self, briefing: Briefing, view: View) -> Controls:
        """Return the responses that `view` allows. They reveal neither the answer nor an option's name."""
        response_format = briefing.get_format(view, 0)
        if response_format.kind == "none":
            assert view.seconds is not None
            return Controls("none", "", [], float(view.seconds[0]))
        if response_format.labels:
            return _create_label_controls(response_format, self.texts.hints.get(response_format.kind))
        if briefing.task == "navigate":
            labelled_keys = zip(_NAVIGATION_KEYS.items(), self.texts.move_labels)
            buttons = [Control(move, label, keys) for (move, keys), label in labelled_keys]
        else:
            buttons = _list_pointing_controls(view)
        return Controls(briefing.task, self.texts.hints[briefing.task], buttons)

    def add_response_time(self, seconds: float) -> int:
        """Add the `seconds` from a frame's onset to its response, and return the milliseconds to log."""
        self.state.response_seconds += seconds
        return round(1000 * self.state.response_seconds)

    def record_feedback(self, briefing: Briefing, view: View, feedback: Feedback) -> None:
        """Queue the verdict on the response to `view`, if the step has a correct answer and gives feedback."""
        has_correct_answer = view.answer_key is not None and view.answer_key.answer[0] >= 0
        is_passive = briefing.get_format(view, 0).kind == "none"
        has_responded = not is_passive and (feedback.ended[0] or feedback.next.step_onsets[0])
        if has_responded and briefing.feedback and has_correct_answer:
            self.state.pending_feedback = self.texts.correct if feedback.reward[0] > 0 else self.texts.wrong


def _create_label_controls(response_format: ResponseFormat, hint: str | None) -> Controls:
    """Give each label a key. A rating of one digit has that digit, and two labels also have the arrow keys."""
    kind, labels = response_format
    own_keys = {label for label in labels if len(label) == 1} if kind == "scale" else set()
    spare_keys = (key for key in LABEL_KEYS if key not in own_keys)
    keys = [label if label in own_keys else next(spare_keys) for label in labels]
    extra_keys = {1: [("SPACE",)], 2: [("LEFT",), ("RIGHT",)]}.get(len(labels), [()] * len(labels))
    buttons = [Control(move, label, (keys[move], *extra_keys[move])) for move, label in enumerate(labels)]
    key_list = "    ".join(f"[{key}]" if key == label else f"[{key}] {label}" for key, label in zip(keys, labels))
    return Controls(kind, key_list if hint is None else hint, buttons)


def _list_pointing_controls(view: View) -> list[Control]:
    assert view.screen_positions is not None
    option_count = int(view.allowed[0].sum())
    positions_by_key = {str(position + 1): position for position in range(option_count)}
    positions_by_key |= {"LEFT": 0, "RIGHT": option_count - 1}
    if option_count == 1:
        positions_by_key["SPACE"] = 0
    return [
        Control(
            move=int(movement.POSITION_TO_MOVE[option_count, position]),
            label=str(position + 1),
            keys=tuple(key for key, key_position in positions_by_key.items() if key_position == position),
            x=float(view.screen_positions[0, position]),
        )
        for position in range(option_count)
    ]
