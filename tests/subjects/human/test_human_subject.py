"""A real window under Xvfb, with real key presses."""

import os
import subprocess
import sys
import time
from itertools import cycle
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import features

from wuglab.stimuli.rendering import text as text_module
from wuglab.subjects.human import subject

TRIAL_COUNT_QUERY = (
    "SELECT subject, status, (SELECT count(*) FROM trials t WHERE t.subject = s.subject) FROM subjects s"
)


@pytest.fixture(scope="module")
def display_environment():
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "720x760x24", "-noreset"], stdout=subprocess.PIPE, text=True
    )
    yield os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}"}
    server.kill()
    server.communicate()


@pytest.fixture
def run_human_session(study_runner, display_environment):
    def run_session(actions, *flags, withdraw_after=None, run_name="a", **changes):
        """Repeat some xdotool actions until the session ends, or until the log holds `withdraw_after` trials."""
        study = {"subjects__per_condition": 2, "subjects__feedback_seconds": 0, "phases__training__count": 6} | changes
        command = study_runner.build_command(
            "run", study_runner.write_file(), "--subjects", "human", "--out", "a", "--no-report", *flags, **study
        )
        run = subprocess.Popen(
            command,
            cwd=study_runner.directory,
            env=display_environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        deadline = time.monotonic() + 120
        while run.poll() is None:
            assert time.monotonic() < deadline or run.kill()
            logged = (study_runner.directory / run_name / "study.sqlite").exists() and study_runner.query_rows(
                study_runner.directory / run_name, "SELECT count(*) FROM trials"
            )[0][0]
            pressed = "key Escape" if withdraw_after and logged >= withdraw_after else actions
            subprocess.run(
                ["xdotool", "mousemove", "360", "380", *pressed.split(), "sleep", "0.15"],
                env=display_environment,
                check=True,
            )
        return run.returncode, run.communicate()[0]

    return run_session


def test_participants_run_in_order_and_can_withdraw_and_resume(study_runner, run_human_session):
    run, longer = study_runner.directory / "a", {"phases__training__count": 18}
    assert run_human_session("key space key Left", "--pilot", run_name="a/pilot-1")[0] == 0
    status, output = run_human_session("key space key Left", withdraw_after=2, **longer)
    first, second = study_runner.query_rows(run, TRIAL_COUNT_QUERY)
    assert (
        status == 1
        and "--participant 1" in output
        and first[1] == "running"
        and 2 <= first[2] < 18
        and second == (2, "waiting", 0)
    )
    assert run_human_session("mousemove 520 380 click 1", **longer)[0] == 0
    assert study_runner.query_rows(run, TRIAL_COUNT_QUERY) == [first, (2, "complete", 18)]
    assert "every participant has started" in run_human_session("key space", **longer)[1]
    assert run_human_session("key space key 1", "--participant", 1, **longer)[0] == 0
    assert study_runner.query_rows(
        run, "SELECT subject, count(*), avg(side), avg(correct), min(milliseconds) >= 0 FROM trials GROUP BY 1"
    ) == [(1, 18, 0, 0.5, 1), (2, 18, 1, 0.5, 1)]


def test_a_person_walks(study_runner, run_human_session):
    assert (
        run_human_session(
            "key space key Up",
            phases__training__task="navigate",
            phases__training__count=1,
            trials__naming__options__foil=None,
        )[0]
        == 0
    )
    ((moves, side, milliseconds),) = study_runner.query_rows(
        study_runner.directory / "a", "SELECT moves, side, milliseconds FROM trials"
    )
    assert set(moves) == {"0"} and side == 0 and milliseconds > 300


@pytest.mark.parametrize(("correct", "feedback_texts"), [("target", {"Correct", "Wrong"}), (None, set())])
def test_feedback_is_shown_only_on_trials_with_a_correct_answer(study_runner, monkeypatch, correct, feedback_texts):
    texts, keys = [], cycle(["SPACE", "LEFT"])
    window = SimpleNamespace(
        onset_time=0,
        show_screen=lambda text, *_, **__: texts.append(text),
        wait_for_input=lambda seconds=None: None if seconds else (next(keys), 1),
    )
    monkeypatch.setattr(subject, "ParticipantWindow", lambda _: window)
    run = study_runner.run_study(subjects__kind="human", subjects__resolution=42, trials__naming__correct=correct)
    assert (
        study_runner.query_rows(run, "SELECT count(*) FROM trials") == [(60,)]
        and set(texts) & {"Correct", "Wrong"} == feedback_texts
    )


def test_rewards_that_would_mislead_a_person_are_refused(study_runner):
    assert "phases.training.reward: people are told" in study_runner.get_check_error(
        subjects__kind="human", phases__training__reward={"correct": 0}
    )


def test_text_without_a_font_is_refused_by_check(study_runner, monkeypatch):
    monkeypatch.setattr(text_module, "_list_installed_fonts", list)
    study_runner.check_study(subjects__kind="human", trials__naming__say="κώνος {s}")
    assert "trials.naming.say: no font" in study_runner.get_check_error(
        subjects__kind="human", trials__naming__say="猫 {s}"
    )
    assert "training.message: no font" in study_runner.get_check_error(
        subjects__kind="human", phases__training__message="猫"
    )
    monkeypatch.setattr(features, "check", lambda _: False)
    assert "runs right to left" in study_runner.get_check_error(subjects__kind="human", trials__naming__say="חתול {s}")


@pytest.mark.skipif(not features.check("raqm"), reason="needs FriBiDi")
def test_hebrew_starts_on_the_right():
    ink = np.asarray(text_module.render_text("ם י", 40, 200, 60)).sum((0, 2))  # a large letter, then a small one
    assert ink[100:].sum() > 2 * ink[:100].sum()


@pytest.mark.parametrize("text", ["a long instruction " * 9, "unbroken" * 20])
def test_long_text_is_wrapped_and_made_to_fit(text):
    left, top, right, bottom = text_module.render_text(text, 26, 400, 70).getbbox()
    assert top > 0 and bottom < 70 and bottom - top > 35 and right - left > 300


RECORDING_WINDOW = """
from wuglab.subjects.human import subject

class Recording(subject.ParticipantWindow):
    def show_screen(self, text, *rest, **named):
        print("shown:", text, flush=True)
        super().show_screen(text, *rest, **named)

subject.ParticipantWindow = Recording
"""


def test_a_break_comes_between_trials_at_the_set_interval(study_runner, display_environment, run_human_session):
    study_runner.write_file(RECORDING_WINDOW, "recording.py")
    study_runner.write_file(
        "import sys\nif 'wuglab.engine.execution.worker' in sys.orig_argv:\n    import recording\n", "sitecustomize.py"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(display_environment, "PYTHONPATH", str(study_runner.directory))
        status, output = run_human_session("key space key Left", subjects__break_every=2, subjects__fullscreen=True)
    shown = [line.removeprefix("shown: ") for line in output.splitlines() if line.startswith("shown: ")]
    order = "".join("b" if "break" in text else "t" * (text in ("cow", "mug", "hat")) for text in shown)
    assert (status, order) == (0, "ttbttbtt"), output


EARLY_INPUT = """
import subprocess
from wuglab.subjects.human.window import ParticipantWindow

def send_input(actions):
    subprocess.run(["xdotool", "mousemove", "360", "380", *actions.split(), "sleep", "0.1"], check=True)

window = ParticipantWindow(fullscreen=False)
window.show_screen("Correct")
send_input("key Left")
flip = window.window.flip
window.window.flip = lambda: (send_input("key Up click 1"), flip())
window.show_screen("cow")
window.window.flip = flip
send_input("key Right")
pressed, event_time = window.wait_for_input(60)
print(pressed, event_time - window.onset_time > 0.1)
"""


def test_input_before_the_stimulus_is_on_screen_is_discarded(display_environment):
    result = subprocess.run(
        [sys.executable, "-c", EARLY_INPUT], env=display_environment, capture_output=True, text=True
    )
    assert result.stdout.split() == ["RIGHT", "True"], result.stderr


def test_interrupted_block_keeps_its_message_and_instructions_around_probes(study_runner, monkeypatch):
    texts = []
    keys = cycle(["SPACE", "LEFT"])
    window = SimpleNamespace(
        onset_time=0,
        show_screen=lambda text, *_, **__: texts.append(text),
        wait_for_input=lambda seconds=None: None if seconds else (next(keys), 1),
    )
    monkeypatch.setattr(subject, "ParticipantWindow", lambda _: window)
    run = study_runner.run_study(
        subjects={"kind": "human", "per_condition": 1, "resolution": 21},
        trials__other={"say": "anything", "options": {"first": {"shape": "cow"}, "second": {"shape": "mug"}}},
        phases__training__count=6,
        phases__training__message="Welcome",
        phases__training__probes=[{"every": 3, "trials": ["other"], "count": 2}],
    )
    logged = [text for (text,) in study_runner.query_rows(run, "SELECT instruction FROM trials ORDER BY trial")]
    assert texts[0].startswith("Welcome")
    assert [text for text in texts[1:] if text not in ("Correct", "Wrong")] == logged


def test_a_participant_watches_passive_steps_and_answers_with_keys(study_runner, run_human_session):
    steps = [
        {"show": {"sample": {"shape": "$s"}}, "duration": 2, "seconds": 0.1},
        {"options": {"target": {"shape": "$s"}, "foil": {}}, "correct": "target"},
        {"say": "seen before?", "keys": ["old", "new", "unsure"], "correct": "old"},
        {"scale": [0, 6]},
    ]
    changes = {"trials__naming": {"each": {"s": "things"}, "steps": steps}, "phases__training__count": 2}
    assert run_human_session("key space key 2", **changes, subjects__per_condition=1)[0] == 0
    run = study_runner.directory / "a"
    assert study_runner.query_rows(run, "SELECT side, steps FROM trials") == [(1, 5)] * 2
    query = "SELECT choice, correct, rating, milliseconds >= 0 FROM responses WHERE step > 1"
    assert study_runner.query_rows(run, query) == [("new", 0, None, 1), ("2", None, 2, 1)] * 2
