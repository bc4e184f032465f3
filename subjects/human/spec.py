"""The `human` kind of subject, and the checks that only a session with a person needs."""

from collections.abc import Iterator

from wuglab.common.errors import InputError
from wuglab.subjects.human.settings import HumanSettings
from wuglab.subjects.spec import ErrorPath, StageDescription, SubjectSpec
lazy from wuglab.stimuli.rendering.text import find_font
lazy from wuglab.subjects.human.presenter import LABEL_KEYS


class HumanSpec(SubjectSpec):
    def find_stage_errors(self, stage: StageDescription) -> Iterator[tuple[ErrorPath, str]]:
        """Check that the sign of a reward tells whether the response was correct, and that every text has a font."""
        is_sign_informative = stage.correct_reward > 0 >= max(stage.wrong_reward, stage.timeout_reward)
        if stage.gives_feedback and not is_sign_informative:
            message = 'people are told "Correct" after a reward above 0. Let correct, and only correct, be above 0.'
            yield (*stage.path, "reward"), message
        if stage.max_label_count > len(LABEL_KEYS):
            problem = f"a step has {stage.max_label_count} keys or ratings, and a person has {len(LABEL_KEYS)} keys"
            yield (*stage.path, "trials"), f"{problem}. Use fewer."
        for text, path in stage.texts.items():
            try:
                if not text.isascii():
                    find_font(text)
            except InputError as error:
                yield path, str(error)
                return


HUMAN_SPEC = HumanSpec(
    class_path="wuglab.subjects.human.subject:HumanSubject",
    description="people",
    settings_model=HumanSettings,
    tasks=("navigate", "point"),
    is_interactive=True,
    is_copyable=False,
)
