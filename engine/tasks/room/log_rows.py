"""The log rows of a room block."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from wuglab.engine.design.seeding import compute_fingerprint
from wuglab.engine.rollout.batched_environment import compute_correctness
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_sampler import TrialItem
from wuglab.engine.tasks.base import BlockContext
from wuglab.engine.tasks.log_buffer import LogBuffer
from wuglab.stimuli.room.scene import OBJECT_DTYPE
from wuglab.subjects.response_details import ResponseDetail


def log_items(log_buffer: LogBuffer, items: list[TrialItem]) -> int:
    """Add `items` to `items` and `item_steps` unless an earlier block did, and return the first item's number."""
    rows = [item.to_row() for item in items]
    step_rows = [
        {"item": item_index, "step": step_index, **asdict(step)}
        for item_index, item in enumerate(items)
        for step_index, step in enumerate(item.steps)
    ]
    fingerprint = compute_fingerprint(rows + step_rows)
    if fingerprint not in log_buffer.logged_keys:
        numbered_rows = [
            {"subject": log_buffer.subject, "item": number, **row}
            for number, row in enumerate(rows, log_buffer.item_count)
        ]
        log_buffer.add_rows("items", numbered_rows)
        if step_rows:
            for row in step_rows:
                row |= {"subject": log_buffer.subject, "item": row["item"] + log_buffer.item_count}
            log_buffer.add_rows("item_steps", step_rows)
        log_buffer.logged_keys[fingerprint] = log_buffer.item_count
        log_buffer.item_count += len(rows)
    return log_buffer.logged_keys[fingerprint]


def log_withheld(context: BlockContext, plan: PhasePlan) -> None:
    """Add the objects and instructions that `plan` withholds to the table `withheld`."""
    defaults = dict.fromkeys(("shape", "colour", "pattern", "instruction"))
    defaults |= {"subject": context.log_buffer.subject, "block": context.block_number}
    rows = [*plan.withheld_objects, *({"instruction": text} for text in plan.withheld_instructions)]
    context.log_buffer.add_rows("withheld", [defaults | row | {"rank": rank} for rank, row in enumerate(rows)])


def log_response_details(context: BlockContext, states: np.ndarray, details: Sequence[ResponseDetail]) -> None:
    """Add `details` to `score_log` and `reply_log`. `states` is (responses,): the room states before the responses."""
    score_rows = []
    reply_rows = []
    for serial, step, detail in zip(states["serial"].tolist(), states["steps"].tolist(), details):
        key = {"subject": context.log_buffer.subject, "block": context.block_number, "serial": serial, "step": step}
        for rank, alternative in enumerate(detail.alternatives):
            columns = dict(vars(alternative))
            columns["chosen"] = columns.pop("is_chosen")
            score_rows.append(key | columns | {"rank": rank})
        if detail.reply is not None:
            reply_rows.append(key | {"reply": detail.reply, "unparsable": detail.is_unparsable})
    context.log_buffer.add_rows("score_log", score_rows)
    context.log_buffer.add_rows("reply_log", reply_rows)


def log_trials(
    context: BlockContext,
    finished_states: np.ndarray,
    items: list[TrialItem],
    first_item: int,
    trained_counts: np.ndarray,
) -> None:
    """Add finished trials to the tables `trial_log`, `rendering_log`, `object_log` and `response_log`.

    Args:
        context: The block's context.
        finished_states: (trials,) the final room states, in order of completion.
        items: The block's items.
        first_item: The number that `log_items` returned.
        trained_counts: (trials,) the number of training trials before each trial.
    """
    log_buffer = context.log_buffer
    trial_count = len(finished_states)
    trial_numbers = log_buffer.trial_count + 1 + np.arange(trial_count)
    log_buffer.trial_count += trial_count
    trials = finished_states["trial"]
    objects = trials["objects"]
    choices = finished_states["choice"]
    is_option = (choices >= 0) & (trials["options"] > 0)
    moves = np.ascontiguousarray(finished_states["moves"])
    trial_columns = {
        "subject": log_buffer.subject,
        "trial": trial_numbers,
        "block": context.block_number,
        "item": trials["item"] + first_item,
        "trained": trained_counts,
        "side": np.where(is_option, objects["position"][np.arange(trial_count), choices * is_option], -1),
        "correct": compute_correctness(finished_states),
        "reward": np.rint(1000 * finished_states["reward"]).astype(int),
        "moves": moves.view(f"S{moves.shape[1]}")[:, 0],
    }
    trial_columns |= {name: finished_states[name] for name in ("serial", "choice", "steps", "milliseconds")}
    trial_columns |= {name: trials[name] for name in ("x", "heading", "room")}
    if "responses" in (finished_states.dtype.names or ()):
        item_indices, inverse = np.unique(trials["item"], return_inverse=True)
        offsets = np.array([items[index].choice_offset for index in item_indices])[inverse]
        trial_columns["choice"] = np.where(choices < 0, -1, choices + offsets)
        has_steps = np.array([bool(items[index].steps) for index in item_indices])[inverse]
        _log_responses(log_buffer, finished_states[has_steps], trial_numbers[has_steps])
    log_buffer.add_rows("trial_log", trial_columns)

    change_indices = np.flatnonzero(np.diff(trials["rendering"], prepend=0))
    rendering_columns = {
        "subject": log_buffer.subject,
        "first_trial": trial_numbers[change_indices],
        "version": trials["rendering"][change_indices],
    }
    log_buffer.add_rows("rendering_log", rendering_columns)

    is_present = objects["shape"] >= 0
    trial_indices, ranks = np.nonzero(is_present)
    object_columns = {"subject": log_buffer.subject, "trial": trial_numbers[trial_indices], "rank": ranks}
    object_columns |= {name: objects[name][is_present] for name in OBJECT_DTYPE.names or ()}
    log_buffer.add_rows("object_log", object_columns)


def _log_responses(log_buffer: LogBuffer, finished_states: np.ndarray, trial_numbers: np.ndarray) -> None:
    is_given = finished_states["responses"]["is_given"]
    responses = finished_states["responses"][is_given]
    trial_indices, steps = np.nonzero(is_given)
    if not len(steps):
        return
    columns = {
        "subject": log_buffer.subject,
        "trial": trial_numbers[trial_indices],
        "step": steps,
        "choice": responses["choice"],
        "answer": finished_states["trial"]["answers"][is_given],
        "role": finished_states["trial"]["roles"][is_given],
        "reward": np.rint(1000 * responses["reward"]).astype(int),
        "milliseconds": responses["milliseconds"],
    }
    log_buffer.add_rows("response_log", columns)
