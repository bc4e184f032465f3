"""The `browser` section of a protocol, which only `wuglab serve` reads."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, HttpUrl, TypeAdapter, ValidationError

from wuglab.protocols.models.base import PositiveCount, ProtocolModel

Label = Annotated[str, Field(min_length=1)]


def _validate_completion_url(value: Any) -> Any:
    try:
        return value and str(TypeAdapter(HttpUrl).validate_python(value))
    except ValidationError:
        raise ValueError(f'"{value}" is not a web address. Give one that begins with https://') from None


class BrowserText(ProtocolModel):
    """Every fixed text of the participant's page."""

    title: Label = "Study"
    """The page's title. The study's name is not shown, because it may reveal the hypothesis."""
    agree: Label = "I agree to take part"
    """The button that gives consent."""
    decline: Label = "I do not agree"
    """The button that refuses consent."""
    declined: Label = "You have not joined the study, and nothing was stored. You can close this page."
    """Shown after consent is refused."""
    proceed: Label = "Continue"
    """The button that ends a message, a break or the debriefing."""
    proceed_hint: str = "Press the space bar or the button."
    """Shown below a message or a break."""
    point_hint: str = "Choose an object: click or tap it, or press its number, counting from the left."
    """Explains pointing."""
    navigate_hint: str = (
        "Walk up to an object with the arrow keys or the buttons. A and D step aside; Q and E bear left and right."
    )
    """Explains walking."""
    keys_hint: str = "Choose an answer: click or tap it, or press the key shown beside it."
    """Explains `keys`."""
    scale_hint: str = "Choose a number: click or tap it, or press its key."
    """Explains `scale`."""
    moves: tuple[Label, Label, Label, Label, Label, Label, Label, Label] = (
        "Bear left",
        "Forward",
        "Bear right",
        "Turn left",
        "Back",
        "Turn right",
        "Step left",
        "Step right",
    )
    """The labels of the eight walking buttons."""
    frame: Label = "The current scene"
    """The frame's alternative text."""
    progress: Label = "Progress"
    """The progress bar's accessible name."""
    correct: Label = "Correct"
    """Feedback after a rewarded response."""
    wrong: Label = "Wrong"
    """Feedback after any other response."""
    rest: Label = "Take a break."
    """Shown every `subjects.break_every` trials."""
    complete: Label = "Thank you. Your responses are stored."
    """Shown above the debriefing."""
    completion_code: Label = "Your completion code:"
    """Shown above the completion code."""
    full: Label = "This study is full. Nothing was stored."
    """Shown when no slot is free."""
    duplicate: Label = "You have already started this study. To continue, use the browser in which you started."
    """Shown when the identifier already has a session."""
    expired: Label = "Your session has ended after a long period with no response."
    """Shown after `timeout_minutes`."""
    missing_identifier: Label = "This link is incomplete. Please use the link in your invitation."
    """Shown when the address lacks `id_parameter`."""
    reconnecting: Label = "Waiting for the server. Please keep this page open."
    """Shown while a request is being retried."""


class Browser(ProtocolModel):
    """What participants in a browser are told, and how they are identified. Other subjects ignore it."""

    consent: str = ""
    """The consent form, as plain text. `serve` requires it."""
    debriefing: str = ""
    """Shown once the last response is stored."""
    completion_code: str = ""
    """Shown with the debriefing."""
    completion_url: Annotated[str, AfterValidator(_validate_completion_url)] = ""
    """Opened after the debriefing, or at once if there is neither a debriefing nor a code."""
    id_parameter: str = "PROLIFIC_PID"
    """The URL parameter that identifies a participant. With `""`, participants are anonymous."""
    timeout_minutes: float = Field(30, gt=0, le=100_000)
    """The time without a response after which a session is abandoned and its slot is refilled."""
    arrivals_per_minute: PositiveCount = 120
    """The maximum number of new sessions in any minute. Further arrivals wait."""
    language: str = Field("en", pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*$")
    """The language tag of the texts, such as `de` or `pt-BR`."""
    direction: Literal["ltr", "rtl"] = "ltr"
    """The direction of the texts. Options and their buttons always run from left to right."""
    text: BrowserText = Field(default_factory=lambda: BrowserText.model_validate({}))
    """Replacements for the page's English texts."""
