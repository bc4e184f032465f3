"""Loads logged trials as a trial source, for yoked subjects and for replays."""

import json
from sqlite3 import Connection
from typing import Any

import numpy as np

from wuglab.common.errors import InputError
from wuglab.db.reader import fetch_records, find_matching_subject, get_metadata, open_database
from wuglab.engine.sampling.phase_plan import create_trial_dtype, tabulate_step_answers
from wuglab.engine.sampling.trial_sampler import TrialItem
from wuglab.engine.sampling.trial_sources import TrialSource
from wuglab.engine.sampling.trial_steps import ItemStep
from wuglab.engine.tasks.base import BlockContext
from wuglab.stimuli.catalogue import Catalogue
from wuglab.stimuli.room.scene import NO_COLOUR, OBJECT_DTYPE, create_empty_scenes

_RENDERING_VERSION_SQL = """coalesce((SELECT r.version FROM rendering_log r
    WHERE r.subject = t.subject AND r.first_trial <= t.trial ORDER BY r.first_trial DESC LIMIT 1), 1)"""
_TRIAL_COLUMNS = {
    "item": "t.item",
    "x": "t.x",
    "heading": "t.heading",
    "room": "t.room",
    "rendering": _RENDERING_VERSION_SQL,
}
"""The SQL expression for each logged field of a trial record."""


def load_logged_trials(
    connection: Connection, catalogue: Catalogue, subject: int, filter_sql: str, *filter_parameters: Any
) -> TrialSource:
    """Return one subject's trials, in the order in which they started.

    Args:
        connection: The log.
        catalogue: The catalogue whose codes the returned objects use.
        subject: The subject's number.
        filter_sql: An SQL condition on `t`, a row of `trial_log`.
        filter_parameters: The values of the placeholders in `filter_sql`.
    """
    if get_metadata(connection, "imported"):
        raise InputError("the run was imported, so it has no scenes to replay or yoke to. Name another run.")
    clauses = f"WHERE t.subject = ? AND {filter_sql} ORDER BY t.block, t.serial"
    parameters = (subject, *filter_parameters)
    trial_query = f"SELECT {', '.join(_TRIAL_COLUMNS.values())} FROM trial_log t {clauses}"
    trial_rows = np.array(connection.execute(trial_query, parameters).fetchall(), int)
    if not len(trial_rows):
        return TrialSource([], np.zeros(0, create_trial_dtype(1)))

    item_numbers, item_indices = np.unique(trial_rows[:, 0], return_inverse=True)
    items = _load_items(connection, subject, item_numbers.tolist())
    step_count = max(len(item.steps) for item in items)
    object_fields = OBJECT_DTYPE.names or ()
    object_query = f"""SELECT o.rank, o.{", o.".join(object_fields)}
        FROM trial_log t JOIN object_log o USING (subject, trial) {clauses}, o.rank"""
    object_rows = np.fromiter(connection.execute(object_query, parameters), (np.int32, len(object_fields) + 1))
    ranks = object_rows[:, 0]
    trial_indices = (ranks == 0).cumsum() - 1
    max_object_count = ranks.max() + 1
    trials = np.zeros(len(trial_rows), create_trial_dtype(max_object_count, step_count))
    trials["objects"] = create_empty_scenes(1, max_object_count)
    for column, name in enumerate(object_fields, 1):
        codes = _translate_codes(connection, catalogue, name, object_rows[:, column])
        trials["objects"][name][trial_indices, ranks] = codes

    trial_rows[:, 0] = item_indices
    for column, name in enumerate(_TRIAL_COLUMNS):
        trials[name] = trial_rows[:, column]
    trials["options"] = np.array([0 if item.labels else item.option_count for item in items])[item_indices]
    trials["answer"] = np.array([item.answer for item in items])[item_indices]
    if step_count:
        trials["answers"] = tabulate_step_answers(items, step_count)[item_indices]
        response_query = f"""SELECT dense_rank() OVER (ORDER BY t.block, t.serial) - 1, r.step, r.answer, r.role
            FROM trial_log t LEFT JOIN response_log r USING (subject, trial) {clauses}"""
        response_rows = [row for row in connection.execute(response_query, parameters) if row[1] is not None]
        trial_indices, steps, answers, roles = np.array(response_rows, int).T
        trials["answers"][trial_indices, steps] = answers
        trials["roles"][trial_indices, steps] = roles
        main_steps = np.array([[step.is_main for step in item.list_steps()].index(True) for item in items])
        trials["answer"] = trials["answers"][np.arange(len(trials)), main_steps[item_indices]]
    return TrialSource(items, trials)


def _load_items(connection: Connection, subject: int, item_numbers: list[int]) -> list[TrialItem]:
    rows = {row["item"]: row for row in fetch_records(connection, "SELECT * FROM items WHERE subject = ?", subject)}
    steps: dict[int, list[ItemStep]] = {}
    for row in fetch_records(connection, "SELECT * FROM item_steps WHERE subject = ? ORDER BY item, step", subject):
        fields = {name: row[name] for name in ("instruction", "response", "answer", "duration", "seconds")}
        fields |= {name: tuple(json.loads(row[name])) for name in ("choices", "objects", "exemplars")}
        steps.setdefault(row["item"], []).append(ItemStep(**fields, is_main=bool(row["is_main"])))
    role_query = """SELECT DISTINCT item FROM response_log JOIN trial_log USING (subject, trial)
        WHERE subject = ? AND role > 0"""
    sequence_items = {number for (number,) in connection.execute(role_query, (subject,))}
    return [
        _parse_item_row(rows[number], tuple(steps.get(number, ())), number in sequence_items) for number in item_numbers
    ]


def _parse_item_row(row: dict[str, Any], steps: tuple[ItemStep, ...], is_sequence: bool) -> TrialItem:
    json_values = [json.loads(row[column] or "null") for column in ("tags", "meaning", "names")]
    tags, meaning, object_names = json_values
    answer = row["answer"]
    if steps:
        object_names = object_names[: sum(len(step.objects) for step in steps)]
        answer = 0 if is_sequence else next(step.answer for step in steps if step.is_main)
    return TrialItem(
        row["trial_type"], row["instruction"], tags, meaning, object_names, row["options"], answer, steps, is_sequence
    )


def _translate_codes(connection: Connection, catalogue: Catalogue, attribute: str, codes: np.ndarray) -> np.ndarray:
    """Translate the log's `codes` for `attribute` to the codes that `catalogue` has for the same labels."""
    if attribute not in catalogue.labels:
        return codes
    labels = dict(connection.execute("SELECT code, label FROM labels WHERE attribute = ?", (attribute,)))
    unique_codes, inverse = np.unique(codes, return_inverse=True)
    translated_codes = []
    for code in unique_codes.tolist():
        translated_code = code if code == NO_COLOUR else catalogue.encode_label(attribute, labels[code])
        if translated_code is None:
            raise InputError(f'the logged trials show the {attribute} "{labels[code]}". Add it under stimuli.')
        translated_codes.append(translated_code)
    return np.array(translated_codes)[inverse]


def load_yoked_trials(context: BlockContext) -> TrialSource:
    """Return the trials of the leader, the subject that the phase's `yoke` matches with this one."""
    stage = context.stage
    yoke = stage.phase.yoke_source
    assert yoke
    document = context.resources.document
    run_directory = document.protocol_directory / yoke.run if yoke.run else context.run_directory
    phase_name = yoke.phase or stage.phase.name
    with open_database(run_directory) as connection:
        leader_row = find_matching_subject(
            connection, run_directory, yoke.condition, context.condition.name, context.replicate
        )
        leader = leader_row["subject"]
        block_query = "SELECT block, tags FROM block_log WHERE subject = ? AND phase = ?"
        block_rows = fetch_records(connection, block_query, leader, phase_name)
        # Inside a loop, only the leader's blocks with the same loop variables match.
        block_numbers = [row["block"] for row in block_rows if stage.tags.items() <= json.loads(row["tags"]).items()]
        filter_sql = "t.block IN (SELECT value FROM json_each(?))"
        source = load_logged_trials(
            connection, context.resources.catalogue, leader, filter_sql, json.dumps(block_numbers)
        )
    if not source.items:
        raise document.create_error(
            (*stage.path, "yoke"),
            f'subject {leader} of {run_directory} has no trials in "{phase_name}". Check yoke.phase.',
        )
    return source
