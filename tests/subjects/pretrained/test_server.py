"""`generate` against a scripted server on loopback, and the checks that need no model."""

import base64
import io
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Barrier, Event, Lock, Thread

import pytest
from PIL import Image
from scipy.stats import spearmanr

from wuglab import api
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measures.spatial.measures import compute_template_fit
from wuglab.db import open_database
from wuglab.protocols.models.spatial_measures import TemplateFit
from wuglab.subjects.pretrained import model_files, server
from wuglab.subjects.pretrained.reply_parsing import parse_reply

KEY = "secret-test-key"
RATING_PROTOCOL = """
name: ratings
subjects:
  kind: pretrained
  per_condition: 1
  model: served
  method: generate
  server: true
  retries: 2
  rating_labels: [1, 2, 3, 4, 5, 6, 7]
  prompt: "{sentence};{x};{y};{grid}"
spatial: {templates: geometric, words: {above: above, below: below}, grammar: [single]}
phases:
  - {name: test, task: rate, phrases: phrases}
"""
KEY_PROTOCOL = """
name: keys
subjects:
  kind: pretrained
  per_condition: 1
  model: served
  method: generate
  server: true
  retries: 2
  labels: [A, B, C]
  prompt: "{instruction}\\n{choices}"
sets:
  words: [red, green, blue]
trials:
  question: {each: {w: words}, say: "{w}", show: {thing: {}}, keys: [red, green, blue], correct: $w}
phases:
  - {name: test, task: point, learning: false, trials: [question], count: 90}
"""


class ScriptedHandler(BaseHTTPRequestHandler):
    """`server.respond` maps a message's content to a reply, or to a status code."""

    def do_POST(self):
        assert (self.path, self.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
        content = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
        self.server.contents.append(content)
        result = self.server.respond(content)
        if result is None:
            return
        is_error = isinstance(result, int)
        body = {"error": f"refused {KEY}"} if is_error else {"choices": [{"message": {"content": result}}]}
        self.send_response(result if is_error else 200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def chat_server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler) as instance:
        instance.contents = []
        Thread(target=instance.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("WUGLAB_SERVER_URL", f"http://127.0.0.1:{instance.server_port}/v1/")
        monkeypatch.setenv("WUGLAB_SERVER_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(server, "BACKOFF_SECONDS", 0)
        yield instance
        instance.shutdown()


def rate_by_height(content):
    sentence, x, y, _ = content.split(";")
    if (sentence, x) == ("above", "2"):
        return f"I cannot say, {KEY}"
    return f"{4 + int(y) if sentence == 'above' else 4 - int(y)}."


def assert_key_is_absent(directory):
    assert not [path for path in directory.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_ratings_resume_without_repeating_a_request(study_runner, get_failure_reason, chat_server):
    chat_server.respond = lambda content: 400 if content.startswith("below;1;0") else rate_by_height(content)
    assert re.search(r"status 400.*refused \[redacted\]", get_failure_reason(RATING_PROTOCOL, save_every=10))
    assert_key_is_absent(study_runner.directory)
    chat_server.respond = rate_by_height
    run = study_runner.run_study(RATING_PROTOCOL, out="run", save_every=10)
    assert (len(chat_server.contents), len(set(chat_server.contents))) == (97, 96)
    dots = ". . . . . . ."
    assert "\n".join([f"above;1;2;{dots}", ". . . . T . .", dots, ". . . L . . .", *[dots] * 3]) in chat_server.contents
    unparsable = "SELECT phrase, col, reply, count(*) FROM replies WHERE unparsable GROUP BY 1, 2, 3"
    assert study_runner.query_rows(run, unparsable) == [("above", 5, "I cannot say, [redacted]", 7)]
    ratings = api.sql(run, "SELECT * FROM ratings")
    assert len(ratings) == 96 - 7
    assert (ratings["rating"] == (7 - ratings["row"]).where(ratings["phrase"] == "above", ratings["row"] + 1)).all()
    correlations = [spearmanr(rows["rating"], rows["expected"]).statistic for _, rows in ratings.groupby("phrase")]
    with open_database(run) as connection:
        result = compute_template_fit(StudyLog(connection), TemplateFit(figures=0))
    assert result.parts["pooled"].table["value"].item() == pytest.approx(sum(correlations) / 2)
    assert_key_is_absent(study_runner.directory)


@pytest.mark.parametrize("feature", ["label", "list_position"])
def test_rotation_puts_a_biased_model_at_chance_and_reveals_its_bias(study_runner, chat_server, feature):
    chat_server.respond = lambda content: "A" if feature == "label" else content.splitlines()[1]
    run = study_runner.run_study(KEY_PROTOCOL)
    biases = api.sql(run, "SELECT * FROM answer_biases ORDER BY value")
    assert biases[biases["feature"] == feature]["chosen"].tolist() == [1, 0, 0]
    assert biases[biases["feature"] != feature]["chosen"].between(0.15, 0.55).all()
    assert biases["chance"].tolist() == pytest.approx([1 / 3] * 6)
    assert 0.15 < study_runner.query_rows(run, "SELECT avg(correct) FROM trials")[0][0] < 0.55


def test_retried_requests_succeed_and_an_unparsable_reply_makes_no_choice(study_runner, chat_server):
    def respond(content):
        word = content.splitlines()[0]
        reply = "A or B" if word == "red" else re.search(rf"(\w)\. {word}", content)[1]
        return [429, 503, reply][chat_server.contents.count(content) - 1]

    chat_server.respond = respond
    run = study_runner.run_study(KEY_PROTOCOL, phases__test__count=12)
    query = """SELECT instruction, choice, correct, unparsable, count(*) FROM trials JOIN replies USING (subject, trial)
        GROUP BY 1, 2, 3, 4"""
    expected = [("blue", "blue", 1, 0, 4), ("green", "green", 1, 0, 4), ("red", None, 0, 1, 4)]
    assert study_runner.query_rows(run, query) == expected


@pytest.mark.parametrize(
    ("status", "request_count", "message"),
    [(500, 3, "status 500"), (401, 1, "status 401. Check"), (302, 1, "status 302"), (None, 3, "no reply")],
)
def test_a_failure_stops_after_bounded_retries(
    study_runner, get_failure_reason, chat_server, status, request_count, message
):
    is_finished = Event()
    chat_server.respond = lambda _: status or (is_finished.wait(30) and None)
    timeout = 30 if status else 0.5
    assert message in get_failure_reason(KEY_PROTOCOL, subjects__concurrency=1, subjects__timeout=timeout)
    is_finished.set()
    assert len(chat_server.contents) == request_count
    assert_key_is_absent(study_runner.directory)


def test_concurrency_is_reached_and_not_exceeded(study_runner, chat_server):
    barrier = Barrier(3)
    lock = Lock()
    active_counts = [0]

    def respond(_):
        with lock:
            active_counts.append(active_counts[-1] + 1)
        barrier.wait(30)
        with lock:
            active_counts.append(active_counts[-1] - 1)
        return "A"

    chat_server.respond = respond
    study_runner.run_study(KEY_PROTOCOL, subjects__concurrency=3, subjects__temperature=1, phases__test__count=12)
    assert (max(active_counts), len(chat_server.contents)) == (3, 12)


def test_options_are_named_by_position_beside_the_frame(study_runner, chat_server):
    chat_server.respond = lambda _: "Right."
    subjects = {"kind": "pretrained", "per_condition": 1, "model": "served", "method": "generate", "server": True}
    subjects |= {"prompt": "{image}{instruction}", "resolution": 32}
    run = study_runner.run_study(subjects=subjects, phases__training__count=4)
    assert study_runner.query_rows(run, "SELECT DISTINCT side FROM trials") == [(1,)]
    query = "SELECT count(*) FROM scores JOIN trials USING (subject, trial) WHERE chosen AND option = choice"
    assert study_runner.query_rows(run, query) == [(4,)]
    image_part, text_part = chat_server.contents[0]
    assert text_part["text"] in ("cow", "mug", "hat")
    assert Image.open(io.BytesIO(base64.b64decode(image_part["image_url"]["url"].split(",")[1]))).size == (32, 32)


@pytest.mark.parametrize(
    ("labels", "expected_by_reply"),
    [
        ("A B", {"B": "B", " **b**": "B", "The answer is: (A)": "A", "B. a dog": "B", "A\nBecause": "A"}),
        ("A B", dict.fromkeys(["", "A dog", "Not A", "A, or B", "A. x\nB. y", "Because", "A's"])),
        ("-1 1 7 10", {"10": "10", "1.": "1", "-1": "-1", "7.5": None, "7/10": None, "17": None, "-7": None}),
        ("no yes", {"Yes, it is.": "yes", "No idea": None, "yes, no": None}),
    ],
)
def test_parse_reply(labels, expected_by_reply):
    labels = labels.split()
    indices = {reply: parse_reply(reply, labels) for reply in expected_by_reply}
    assert {reply: None if index is None else labels[index] for reply, index in indices.items()} == expected_by_reply


@pytest.mark.parametrize(
    ("protocol", "settings", "message"),
    [
        (RATING_PROTOCOL, {"prompt": "{sentence} {x} {colum}"}, 'Did you mean "column"'),
        (RATING_PROTOCOL, {"prompt": "{sentence}"}, "does not describe the cell"),
        (RATING_PROTOCOL, {"rating_labels": []}, "needs rating_labels"),
        (RATING_PROTOCOL, {"per_condition": 2}, "one model giving the same ratings"),
        (RATING_PROTOCOL, {"method": "likelihood"}, "supports only method: generate"),
        (RATING_PROTOCOL, {"method": "likelihood", "server": False, "rating_labels": [1, 10]}, 'that of "10"'),
        (KEY_PROTOCOL, {"labels": ["A", "B"]}, "3 choices, and there are 2 labels"),
        (KEY_PROTOCOL, {"prompt": "{instruction}"}, "must contain {choices}"),
        (KEY_PROTOCOL, {"method": "classify", "server": False, "classes": {"red": [1]}}, '"green" has no entry'),
    ],
    ids=range(9),
)
def test_check_refuses_unsuitable_settings(study_runner, protocol, settings, message):
    overrides = {f"subjects__{name}": value for name, value in settings.items()}
    assert message in study_runner.get_check_error(protocol, **overrides)


def test_check_refuses_steps(study_runner):
    trial = {"steps": [{"show": {"thing": {}}}, {"say": "now", "keys": ["red", "green"]}]}
    assert "must have one step" in study_runner.get_check_error(KEY_PROTOCOL, trials__question=trial)


@pytest.mark.parametrize(("is_served", "message"), [(False, "wuglab[pretrained]"), (True, "WUGLAB_SERVER_URL")])
def test_a_missing_extra_or_address_is_named(get_failure_reason, monkeypatch, is_served, message):
    monkeypatch.setattr(model_files, "find_spec", lambda _: None)
    monkeypatch.delenv("WUGLAB_SERVER_URL", raising=False)
    assert message in get_failure_reason(RATING_PROTOCOL, subjects__server=is_served)
