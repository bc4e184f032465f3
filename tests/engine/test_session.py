"""A session that is driven without a subject logs the same rows as one that `SessionDriver` runs."""

from collections import defaultdict
from itertools import count

import numpy as np
import pytest

from wuglab.db import segments
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.driver.session_driver import SessionDriver
from wuglab.engine.rollout.observation import SubjectRequirements
from wuglab.engine.rollout.room_rollout import RoomObservation, RoomResponse
from wuglab.engine.session import Session, SessionContext
from wuglab.engine.tasks.log_buffer import LogBuffer
from wuglab.engine.tasks.spatial.blocks import RateResponse, StudyObservation
from wuglab.protocols import load_study
from wuglab.subjects import Losses, Settings, Subject

ROOM_PROTOCOL = """
name: room
world: {time_limit: 4, action_repeat: 16}
sets:
  objects: [cow, mug, hat]
trials:
  naming:
    each: {s: objects}
    say: "{s}"
    options:
      target: {shape: $s}
      foil: {shape: {from: objects, except: $s}}
    correct: target
phases:
  - name: training
    task: point
    trials: [naming]
    until: {accuracy: 0.75, over: 12, at_most: {trials: 90}}
    probes: [{every: 10, trials: [naming], count: 6}]
  - {name: test, task: navigate, learning: false, trials: [naming], count: 6}
"""
SPATIAL_PROTOCOL = """
name: spatial
spatial: {templates: geometric}
sets:
  few: {from: phrases, first: 4}
phases:
  - {name: study, task: study, phrases: few, until: {at_most: {epochs: 3}}}
  - {name: test, task: rate, phrases: few}
"""
REQUIREMENTS = SubjectRequirements(resolution=0, batch_size=3, needs_answer_key=True)


def choose_moves(view):
    """Move towards the correct option with probability 0.8, and otherwise towards the other one."""
    answer_key = view.answer_key
    options = np.where(view.rng.random(len(view.rooms)) < 0.8, answer_key.answer, 1 - answer_key.answer)
    return answer_key.moves[np.arange(len(options)), options]


def compute_losses(lesson):
    return Losses(lesson.rng.random(), None)


def compute_ratings(sheet):
    return sheet.answer_key + sheet.rng.random(sheet.answer_key.shape)


def compute_response(observation):
    if isinstance(observation, RoomObservation):
        return RoomResponse(choose_moves(observation.view))
    if isinstance(observation, StudyObservation):
        return compute_losses(observation.lesson)
    return RateResponse(compute_ratings(observation.sheet))


class StatelessSubject(Subject):
    resolution = 0
    rooms = 3
    needs_answer_key = True
    respond = staticmethod(choose_moves)
    study = staticmethod(compute_losses)
    rate = staticmethod(compute_ratings)


@pytest.fixture
def create_session(study_runner, tmp_path):
    resources_by_protocol = {}

    def create_session(protocol, log_buffer=None):
        if protocol not in resources_by_protocol:
            study = load_study(study_runner.write_file(f"{protocol}subjects: {{kind: oracle}}"))
            resources_by_protocol[protocol] = StudyResources(study)
        resources = resources_by_protocol[protocol]
        condition = resources.study.conditions[0]
        context = SessionContext(resources, condition, 0, log_buffer or LogBuffer(1), tmp_path, REQUIREMENTS)
        return Session(context, condition.timeline)

    return create_session


def collect_tables(row_batches):
    """Return the rows of each table, independent of how they were batched, and without durations."""
    tables = defaultdict(list)
    for table, batch in row_batches:
        if isinstance(batch, dict):
            columns = [column.tolist() for column in np.broadcast_arrays(*batch.values())]
            batch = [dict(zip(batch, values)) for values in zip(*columns)]
        if batch:
            tables[table] += batch
    tables["block_log"] = {row["block"]: row | {"seconds": None} for row in tables["block_log"]}
    # Each batch of trials restates its rendering version.
    tables["rendering_log"] = {row["version"] for row in tables["rendering_log"]}
    return tables


def take_row_batches(session):
    session.flush()
    log_buffer = session.context.log_buffer
    row_batches = [(table, batch) for table, batches in log_buffer.rows.items() for batch in batches]
    log_buffer.rows = {}
    return row_batches


def run_with_driver(session):
    driver = SessionDriver(session, StatelessSubject(Settings(), 0))
    while not session.is_finished:
        driver.advance()
    return collect_tables(take_row_batches(session))


@pytest.mark.parametrize(
    ("protocol", "response_table"),
    [(ROOM_PROTOCOL, "trial_log"), (SPATIAL_PROTOCOL, "rating_log")],
    ids=["room", "grid"],
)
def test_session_without_subject_logs_same_rows_as_driver(create_session, protocol, response_table):
    session = create_session(protocol)
    while (observation := session.get_observation()) is not None:
        session.apply_response(compute_response(observation))
    tables = collect_tables(take_row_batches(session))
    assert tables[response_table]
    assert tables == run_with_driver(create_session(protocol))


@pytest.mark.parametrize("protocol", [ROOM_PROTOCOL, SPATIAL_PROTOCOL], ids=["room", "grid"])
def test_session_restored_after_every_response_logs_same_rows_as_driver(create_session, protocol, tmp_path):
    segments.get_spool_directory(tmp_path).mkdir()
    session = create_session(protocol)
    row_batches = []
    for segment_number in count(1):
        observation = session.get_observation()
        if observation is None:
            break
        session.apply_response(compute_response(observation))
        row_batches += take_row_batches(session)
        state = {"ledger": session.context.log_buffer.get_state(), "course": session.get_state()}
        segments.write_segment(tmp_path, 1, segment_number, {}, state, False)
        stored_state = segments.load_latest_checkpoint(tmp_path, 1)["state"]
        session = create_session(protocol, LogBuffer.from_state(stored_state["ledger"]))
        session.restore_state(stored_state["course"])
    row_batches += take_row_batches(session)
    assert collect_tables(row_batches) == run_with_driver(create_session(protocol))


def test_room_protocol_covers_probes_criterion_and_multi_step_trials(create_session):
    tables = run_with_driver(create_session(ROOM_PROTOCOL))
    assert tables["block_log"][1]["outcome"] == "criterion"
    assert sum(row["probe"] for row in tables["block_log"].values()) >= 2
    assert max(row["steps"] for row in tables["trial_log"]) > 1


def test_repeated_observations_and_invalid_responses_do_not_change_log(create_session):
    session = create_session(ROOM_PROTOCOL)
    while session.get_observation() is not None:
        room_count = len(session.get_observation().view.rooms)
        with pytest.raises(ValueError, match="allowed rules out"):
            session.apply_response(RoomResponse(np.full(room_count, 8)))
        with pytest.raises(ValueError, match=f"must return {room_count} integers"):
            session.apply_response(RoomResponse(np.zeros(room_count + 1, int)))
        session.apply_response(compute_response(session.get_observation()))
    with pytest.raises(ValueError, match="session is finished"):
        session.apply_response(RoomResponse(np.zeros(3, int)))
    assert collect_tables(take_row_batches(session)) == run_with_driver(create_session(ROOM_PROTOCOL))
