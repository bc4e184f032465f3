"""Verifies a subject's logged objects in one pass. It shares no code with the trial generator."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.data.subject_history import SubjectHistory
from wuglab.db.reader import fetch_records
from wuglab.protocols.design_index import NUMERIC_ATTRIBUTES

LABEL_ATTRIBUTES = ("shape", "colour", "pattern")
_ITEM_STRIDE = 1 << 24


def _list_attributes(meaning: dict[str, Any]) -> Iterator[str]:
    for key, value in meaning.items():
        yield from _list_attributes(value) if key == "not" else ["shape" if key == "category" else key]


def _get_structure(meaning: dict[str, Any]) -> dict[str, Any]:
    """Return `meaning` without its labels, so that items with the same structure can be checked together."""
    structure: dict[str, Any] = {}
    for key, value in meaning.items():
        if key == "not":
            structure[key] = _get_structure(value)
        else:
            structure[key] = value if key in NUMERIC_ATTRIBUTES and value in ("greatest", "least") else None
    return structure


def _count_combinations(**columns: np.ndarray) -> pd.DataFrame:
    """Count each combination of `columns`, which are equally long arrays of small non-negative integers."""
    sizes = [int(values.max(initial=0)) + 1 for values in columns.values()]
    counts = pd.Series(np.ravel_multi_index(list(columns.values()), sizes)).value_counts(sort=False)
    return pd.DataFrame(
        {**dict(zip(columns, np.unravel_index(counts.index.to_numpy(), sizes))), "count": counts.to_numpy()}
    )


class SceneVerifier:
    """Compares each trial in `history` with the meaning of its instruction and with its block's `never_shows`."""

    def __init__(self, history: SubjectHistory) -> None:
        self.history = history
        items = history.items
        self.answers = items["answer"].to_numpy(int)
        self.position_chunks: list[np.ndarray] = []
        """Filled by `compute_counts`: the position of each trial's correct option, or else of its first."""
        self.codes: dict[str, dict[str, list[int]]] = {}
        for attribute, labels in history.labels.items():
            for code, label in labels.items():
                self.codes.setdefault(attribute, {}).setdefault(label, []).append(code)
        self.meanings_by_structure: dict[str, dict[int, Any]] = {}
        for row, meaning in enumerate(items["meaning"]):
            if meaning and self.answers[row] >= 0:
                self.meanings_by_structure.setdefault(json.dumps(_get_structure(meaning)), {})[row] = meaning
        step_query = "SELECT item, instruction FROM item_steps WHERE subject = ? AND duration AND instruction != ''"
        self.step_instructions = history.connection.execute(step_query, (history.subject,)).fetchall()
        self.blocks_by_rules: dict[tuple[Any, ...], list[int]] = {}
        query = "SELECT * FROM withheld WHERE subject = ? ORDER BY block, rank"
        withheld: dict[int, list[tuple[Any, ...]]] = {}
        for row in fetch_records(history.connection, query, history.subject):
            withheld.setdefault(row["block"], []).append(tuple(row[key] for key in (*LABEL_ATTRIBUTES, "instruction")))
        for row, block in enumerate(history.blocks["block"]):
            if block in withheld:
                self.blocks_by_rules.setdefault(tuple(withheld[block]), []).append(row)

    def compute_counts(self) -> dict[str, pd.DataFrame]:
        """Return the tables `positions`, `violations` and `roles`. `block` and `item` are rows of the history."""
        history = self.history
        start = 0
        attributes = {
            attribute
            for meanings in self.meanings_by_structure.values()
            for attribute in _list_attributes(next(iter(meanings.values())))
        }
        tables: dict[str, list[pd.DataFrame]] = {"positions": [], "violations": [], "roles": []}
        for objects in history.iterate_chunks(
            "object_log", ["rank", "position", *LABEL_ATTRIBUTES, *sorted(attributes - {*LABEL_ATTRIBUTES})]
        ):
            trial_starts = np.flatnonzero(objects["rank"] == 0)
            if not len(trial_starts):
                continue
            block, item = (
                history.get_raw_column(name)[start : start + len(trial_starts)] for name in ("block", "item")
            )
            start += len(trial_starts)
            trial = np.cumsum(objects["rank"] == 0) - 1
            objects |= {"trial": trial, "item": item[trial].astype(np.int64), "block": block[trial]}
            # A trial that is answered with keys has no options, and counts as position 0.
            has_options = objects["position"][trial_starts] >= 0
            position = objects["position"][trial_starts + np.maximum(self.answers[item], 0) * has_options].clip(0)
            self.position_chunks.append(position)
            tables["positions"].append(_count_combinations(block=block, item=item, position=position))
            is_option = objects["position"] >= 0
            right = objects["rank"] == self.answers[objects["item"]]
            judged = np.zeros(len(trial_starts), bool)
            misfit = np.zeros(len(trial_starts), bool)
            for meanings in self.meanings_by_structure.values():
                rows = np.flatnonzero(is_option & np.isin(objects["item"], list(meanings)))
                options = {name: values[rows] for name, values in objects.items()}
                judged[options["trial"]] = True
                misfit[options["trial"][self._match_meanings(meanings, options) != right[rows]]] = True
                named_attributes = {*_list_attributes(next(iter(meanings.values())))}
                for attribute in attributes & {*LABEL_ATTRIBUTES}:
                    counts = _count_combinations(
                        block=options["block"], item=options["item"], code=options[attribute], right=right[rows]
                    )
                    tables["roles"].append(counts.assign(attribute=attribute, named=attribute in named_attributes))
            guarded = np.isin(block, [row for rows in self.blocks_by_rules.values() for row in rows])
            leaked = self._find_leaks(objects, block, item)
            tables["violations"].append(
                _count_combinations(block=block, judged=judged, misfit=misfit, guarded=guarded, leaked=leaked)
            )
        return {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items() if parts}

    def _match_meanings(self, meanings: dict[int, Any], options: dict[str, np.ndarray]) -> np.ndarray:
        """Return a mask, shape (option_count,), of the `options` that match their item's entry in `meanings`."""
        is_match = np.ones(len(options["item"]), bool)
        for key, extreme in _get_structure(next(iter(meanings.values()))).items():
            if key == "not":
                is_match &= ~self._match_meanings({row: meaning["not"] for row, meaning in meanings.items()}, options)
                continue
            values = options["shape" if key == "category" else key].astype(np.int64)
            if extreme:
                signed = pd.Series(values if extreme == "greatest" else -values)
                is_match &= (signed == signed.groupby(options["trial"]).transform("max")).to_numpy()
                continue
            allowed = [
                row * _ITEM_STRIDE + code
                for row, meaning in meanings.items()
                for label in (meaning[key] if isinstance(meaning[key], list) else [meaning[key]])
                for code in (
                    [round(100 * float(label))] if key in NUMERIC_ATTRIBUTES else self.codes[key].get(label, [])
                )
            ]
            is_match &= pd.Series(options["item"] * _ITEM_STRIDE + values).isin(allowed).to_numpy()
        return is_match

    def _find_leaks(self, objects: dict[str, np.ndarray], block: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Return a mask, shape (trial_count,), of the trials with an object or instruction that is withheld."""
        leaked = np.zeros(len(block), bool)
        for rules, blocks in self.blocks_by_rules.items():
            instructions = {rule[-1] for rule in rules if rule[-1] is not None}
            items = self.history.items
            step_items = [number for number, text in self.step_instructions if text in instructions]
            is_withheld_instruction = items["instruction"].isin(instructions) | items["item"].isin(step_items)
            leaked |= np.isin(block, blocks) & is_withheld_instruction.to_numpy()[item]
            forbidden: dict[tuple[str, ...], list[int]] = {}
            for rule in rules:
                if labels := {key: label for key, label in zip(LABEL_ATTRIBUTES, rule) if label is not None}:
                    codes = [
                        self.codes[key].get(label, [-1])[0] << 20 * index
                        for index, (key, label) in enumerate(labels.items())
                    ]
                    forbidden.setdefault(tuple(labels), []).append(sum(codes))
            rows = np.flatnonzero(np.isin(objects["block"], blocks))
            for keys, codes in forbidden.items():
                object_codes = sum(objects[key][rows].astype(np.int64) << 20 * index for index, key in enumerate(keys))
                leaked[objects["trial"][rows[pd.Series(object_codes).isin(codes)]]] = True
        return leaked
