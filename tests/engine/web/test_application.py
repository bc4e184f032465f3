"""The HTTP interface, called in process by scripted participants."""

import asyncio
import errno
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx2
import pytest

from wuglab import api
from wuglab.db import segments
from wuglab.engine.web import cohort as cohort_module
from wuglab.engine.web.application import MAX_BODY_BYTES, create_application
from wuglab.stimuli.rendering import text as text_module

SIX_TRIALS = {"phases__training__count": 6}
TWO_CONDITIONS = SIX_TRIALS | {"factors": {"group": ["red-team", "blue-team"]}, "subjects__per_condition": 2}


class Client:
    """Sends each request through an event loop in the test's thread, which owns the OpenGL context."""

    def __init__(self, cohort):
        self.transport = httpx2.ASGITransport(create_application(cohort))

    def send_request(self, method, path, token="", **options):
        async def send():
            async with httpx2.AsyncClient(transport=self.transport, base_url="http://127.0.0.1") as client:
                return await client.request(method, path, headers={"Authorization": f"Bearer {token}"}, **options)

        return asyncio.run(send())

    def join_study(self, identifier, token=None):
        token = token or self.send_request("GET", "/api/study").json()["token"]
        body = {"consent": True, "identifier": identifier}
        return token, self.send_request("POST", "/api/session", token, json=body).json()

    def get_state(self, token):
        return self.send_request("GET", "/api/session", token).json()

    def send_response(self, token, number, control=0, **changes):
        body = {"number": number, "control": control, "milliseconds": 100.0 + number, "device": "mouse"}
        body |= {"focus_losses": 0, "resumed": False} | changes
        return self.send_request("POST", "/api/response", token, json=body)

    def finish_study(self, token):
        state = self.get_state(token)
        while "screen" in state:
            state = self.send_response(token, state["screen"]["number"]).json()
        return state


@pytest.fixture
def clock(monkeypatch):
    """A list whose one element is the cohort's time in seconds."""
    times = [0]
    monkeypatch.setattr(cohort_module, "monotonic", lambda: times[0])
    return times


def test_restart_after_every_response_repeats_the_screen_and_stores_each_response_once(
    open_served_cohort, study_runner
):
    overrides = {
        "phases__training__count": 3,
        "phases__training__message": "Welcome",
        "phases__training__probes": [{"every": 2, "trials": ["naming"], "count": 1}],
        "subjects__break_every": 4,
    }
    controls = [0, 1, 1, 0, 1]
    with open_served_cohort(**overrides) as cohort:
        token, state = Client(cohort).join_study("person-1")
    screens = []
    for number, control in enumerate(controls, 1):
        # The spool is never drained, as after a kill.
        with open_served_cohort(**overrides) as cohort:
            client = Client(cohort)
            assert client.get_state(token) == state
            assert "C0DE1234" not in json.dumps(state) + client.send_request("GET", "/api/study").text
            screens.append(state["screen"])
            assert client.send_response(token, number + 1).json() == state
            state = client.send_response(token, number, control).json()
            assert client.send_response(token, number, 1 - control).json() == state
    with open_served_cohort(**overrides) as cohort:
        assert Client(cohort).get_state(token) == state
    assert state == {"completion": {"debriefing": "It was about words.", "code": "C0DE1234", "url": ""}}

    run = study_runner.directory / "web"
    rows = study_runner.query_rows(
        run, "SELECT side, milliseconds, instruction, probe, correct FROM trials ORDER BY trial"
    )
    assert [row[:3] for row in rows] == [
        (control, 100 + screen["number"], screen["instruction"]) for control, screen in zip(controls, screens)
    ]
    assert study_runner.query_rows(run, "SELECT trial FROM inputs") == [(1,), (2,), (3,), (4,), (5,)]
    notices = [[notice["text"] for notice in screen["preceding"]] for screen in screens]
    feedback = [[] if is_probe else ["Correct" if correct else "Wrong"] for *_, is_probe, correct in rows]
    assert notices[0][0].startswith("Welcome")
    assert notices[1:] == [*feedback[:3], [*feedback[3], "Take a break."]]
    assert not any(name in json.dumps([screen | {"frame": ""} for screen in screens]) for name in ("target", "foil"))


STEPPED_TRIAL = {
    "steps": [
        {"show": {"sample": {"shape": "cow"}}, "say": "猫", "seconds": 0.5},
        {"duration": 4, "seconds": 2},
        {"show": {"probe": {"shape": "mug"}}, "keys": ["same", "different"], "correct": "different"},
        {"say": "How sure?", "scale": [0, 10]},
        {"say": "Rest", "seconds": 1},
    ]
}


def test_timed_steps_arrive_with_the_next_response_and_survive_restarts(open_served_cohort, study_runner, monkeypatch):
    monkeypatch.setattr(text_module, "_list_installed_fonts", list)
    overrides = {"trials__naming": STEPPED_TRIAL, "phases__training__count": 2}
    with open_served_cohort(**overrides) as cohort:
        token, state = Client(cohort).join_study("person-1")
    screens = []
    for number, control in enumerate([1, 10, 0, 3], 1):
        with open_served_cohort(**overrides) as cohort:
            client = Client(cohort)
            assert client.get_state(token) == state
            screens.append(state["screen"])
            state = client.send_response(token, number, control).json()
            cohort.drain_spool()
    assert "completion" in state
    displays = [
        [(display.get("instruction", display.get("text")), display["seconds"]) for display in screen["preceding"]]
        for screen in screens
    ]
    assert displays == [
        [("猫", 0.5), ("", 2)],
        [("Correct", 0.6)],
        [("", 0.25), ("Rest", 1), ("猫", 0.5), ("", 2)],
        [("Wrong", 0.6)],
    ]
    assert [button["keys"] for button in screens[1]["controls"]["buttons"]] == [[key] for key in "0123456789A"]
    run = study_runner.directory / "web"
    assert study_runner.query_rows(run, "SELECT trial, choice, milliseconds FROM responses ORDER BY trial, step") == [
        (1, "different", 101),
        (1, "10", 102),
        (2, "same", 103),
        (2, "3", 104),
    ]
    assert study_runner.query_rows(run, "SELECT trial FROM inputs") == [(1,), (1,), (2,), (2,)]
    assert study_runner.query_rows(run, "SELECT status FROM subjects") == [("complete",)]


def test_abandoned_slot_is_refilled_and_its_data_are_marked_and_not_analysed(open_served_cohort, study_runner, clock):
    run = study_runner.directory / "web"
    overrides = TWO_CONDITIONS | {"analysis": {"score": {"accuracy": {"phase": "training"}}}}
    with open_served_cohort(**overrides) as cohort:
        client = Client(cohort)
        tokens = [client.join_study(f"secret-id-{index}")[0] for index in range(4)]
        assert client.join_study("secret-id-4")[1] == {"refusal": "full"}
        assert client.send_request("GET", "/api/study").json()["is_full"]
        client.send_response(tokens[0], 1)
        client.finish_study(tokens[1])
        clock[0] = 29 * 60
        client.send_response(tokens[2], 1)
        client.send_response(tokens[3], 1)
        clock[0] = 31 * 60
        asyncio.run(cohort.synchronise_log())
        assert client.send_response(tokens[0], 2).json() == {"refusal": "expired"}
        assert client.join_study("secret-id-0")[1] == {"refusal": "duplicate"}
    clock[0] = 10**6  # downtime expires no session
    with open_served_cohort(**overrides) as cohort:
        client = Client(cohort)
        asyncio.run(cohort.synchronise_log())
        assert client.get_state(tokens[0]) == {"refusal": "expired"}
        for token in client.join_study("secret-id-4")[0], *tokens[1:]:
            assert "completion" in client.finish_study(token)
        cohort.drain_spool()

    query = """SELECT subject, s.condition, replicate, status, count(*)
    FROM subjects s JOIN trials USING (subject) GROUP BY 1"""
    assert study_runner.query_rows(run, query) == [
        (1, "red-team", 0, "abandoned", 1),
        (2, "blue-team", 0, "complete", 6),
        (3, "red-team", 1, "complete", 6),
        (4, "blue-team", 1, "complete", 6),
        (100_001, "red-team", 0, "complete", 6),
    ]
    report = api.report(run)
    page = report.path.read_text(encoding="utf-8")
    assert "1 in red-team" in page and "Unfinished:" not in page and "t.subject NOT IN (1)" in page
    assert set(api.load_trials(run)["subject"]) == {2, 3, 4, 100_001}
    export_directory = api.export(run, study_runner.directory / "dataset")
    assert len(list(export_directory.glob("data/*_subject-000001_status-abandoned_data.csv"))) == 1
    assert len(list(export_directory.glob("data/*_description-inputs_data.csv"))) == 5
    files = [path for path in study_runner.directory.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"secret-id" in path.read_bytes()] == ["participants.sqlite"]
    assert not any(tokens[1].encode() in path.read_bytes() for path in files)
    assert (run / "participants.sqlite").stat().st_mode & 0o077 == 0

    with open_served_cohort(**overrides | {"subjects__per_condition": 3}) as cohort:
        assert "screen" in Client(cohort).join_study("secret-id-5")[1]
    with pytest.raises(api.InputError, match="holds participants of `wuglab serve`"):
        api.run(study_runner.directory / "study.yaml", run, subjects="oracle")
    with pytest.raises(api.InputError, match="desktop window cannot ask for consent"):
        api.run(study_runner.directory / "study.yaml", run, subjects="human")


def test_arrival_takes_the_least_filled_condition(open_served_cohort, study_runner, clock):
    with open_served_cohort(**TWO_CONDITIONS | {"subjects__per_condition": 3}) as cohort:
        client = Client(cohort)
        tokens = [client.join_study(f"early-{index}")[0] for index in range(4)]
        clock[0] = 31 * 60
        client.send_response(tokens[0], 1)
        client.send_response(tokens[2], 1)
        asyncio.run(cohort.synchronise_log())
        for index in range(3):
            client.join_study(f"late-{index}")
    with closing(sqlite3.connect(study_runner.directory / "web" / "participants.sqlite")) as store:
        rows = store.execute("SELECT subject FROM participants WHERE identifier LIKE 'late%' ORDER BY identifier")
        assert rows.fetchall() == [(100_002,), (100_004,), (5,)]


def test_response_is_acknowledged_only_once_stored_and_a_reader_delays_none(
    open_served_cohort, study_runner, monkeypatch
):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run = study_runner.directory / "web"
    with open_served_cohort(phases__training__count=2) as cohort:
        client = Client(cohort)
        token, _ = client.join_study("person-1")
        with closing(sqlite3.connect(run / "study.sqlite", isolation_level=None)) as other_connection:
            other_connection.execute("BEGIN EXCLUSIVE")
            state = client.send_response(token, 1).json()
        with monkeypatch.context() as patch:
            patch.setattr(segments, "write_segment", raise_disk_full)
            assert client.send_response(token, 2, 0).status_code == 503
        assert client.get_state(token) == state
        assert "completion" in client.send_response(token, 2, 1).json()
        cohort.drain_spool()
    assert study_runner.query_rows(run, "SELECT side FROM trials ORDER BY trial") == [(0,), (1,)]


def test_invalid_requests_are_refused_and_store_nothing(open_served_cohort, study_runner, clock):
    with open_served_cohort(**TWO_CONDITIONS, browser__arrivals_per_minute=2) as cohort:
        client = Client(cohort)
        token, state = client.join_study("person-1")
        assert client.join_study("person-1", token)[1] == state
        other_token, reply = client.join_study(" person-1 ")
        assert reply == {"refusal": "duplicate"}
        assert client.join_study(" ")[1] == {"refusal": "missing_identifier"}
        for invalid_token in other_token, "", "1", "person-1":
            assert client.send_response(invalid_token, 1).status_code == 401
        for body in {"identifier": "person-2"}, {"consent": False, "identifier": "person-2"}, []:
            assert client.send_request("POST", "/api/session", other_token, json=body).status_code == 422
        for changes in {"control": 2}, {"control": -1}, {"milliseconds": -1}, {"milliseconds": 1e99}, {"device": "=1"}:
            assert client.send_response(token, 1, **changes).status_code == 422
        assert client.send_response(token, 1, device="x" * MAX_BODY_BYTES).status_code == 413
        for path in "/study.sqlite", "/participants.sqlite", "/static/client.js", "/%2e%2e/study.yaml":
            assert client.send_request("GET", path, token).status_code == 404
        assert client.get_state(token) == state
        assert "screen" in client.join_study("person-2")[1]
        assert client.join_study("person-3")[1] == {"refusal": "rate_limited"}
        clock[0] = 61
        assert "screen" in client.join_study("person-3")[1]
        cohort.drain_spool()
    assert study_runner.query_rows(study_runner.directory / "web", "SELECT count(*) FROM inputs") == [(0,)]


@pytest.mark.parametrize(
    ("overrides", "options", "expected_message"),
    [
        ({"browser.consent": " "}, {}, "browser.consent: serve needs a consent form"),
        ({"browser.completion_url": "javascript:alert(1)"}, {}, "completion_url.*is not a web address"),
        ({}, {"port": 70_000}, "--port: expected a number"),
        ({}, {"host": ""}, "--host: the address is empty"),
    ],
)
def test_start_up_error_creates_no_run(study_runner, overrides, options, expected_message):
    path = study_runner.write_file(f"{study_runner.naming_protocol}browser: {{consent: I agree.}}")
    with pytest.raises(api.InputError, match=expected_message):
        api.serve(path, study_runner.directory / "web", set=overrides, **{"port": 0} | options)
    assert not (study_runner.directory / "web").exists()


def test_manual_protocol_is_valid_and_check_estimates_a_participants_minutes(study_runner):
    page = (Path(__file__).parents[3] / "docs" / "browser.md").read_text(encoding="utf-8")
    path = study_runner.write_file(re.search(r"(?ms)^```yaml\n(.*?)^```", page)[1])
    overrides = {"phases.practice.count": 400}
    # 400 trials with 0.6 s of feedback and 24 without, at 2 s a response, and 42 words at 200 a minute.
    assert "A participant needs about 19 minutes" in " ".join(api.check(path, subjects="human", set=overrides).notes)
    assert "participant" not in " ".join(api.check(path, subjects="oracle").notes)
