"""One subject's log as arrays. Each column is read on first use and cached in the smallest integer type that fits."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from wuglab.analysis.data.columns import Column, format_label
from wuglab.db.reader import fetch_records
from wuglab.protocols.design_index import NUMERIC_ATTRIBUTES, FilterMapping, get_tag
from wuglab.protocols.models.measures import BLOCK_COLUMNS


class BitField(NamedTuple):
    """How a column is packed: `offset` is added to make it non-negative, and the sum occupies `width` bits."""

    offset: int
    width: int


# Small columns that nearly every analysis needs. SQLite returns one long string of packed integers several
# times faster than it returns rows.
PACKED_COLUMNS = {
    "trial_log": {
        "block": BitField(0, 24),
        "item": BitField(0, 26),
        "choice": BitField(1, 7),
        "side": BitField(1, 4),
        "correct": BitField(1, 2),
    },
    "object_log": {
        "rank": BitField(0, 6),
        "position": BitField(1, 4),
        "shape": BitField(0, 20),
        "colour": BitField(1, 20),
        "pattern": BitField(0, 13),
    },
}
CHUNK_SIZE = 250_000
OPTION_ROLES = ("right", "chosen")
"""Names that refer to the correct and the chosen option, unless an object has that name."""


def _downcast_integers(values: np.ndarray) -> np.ndarray:
    magnitude = max(int(values.max(initial=0)) + 1, -int(values.min(initial=0)))
    return values.astype(np.min_scalar_type(-magnitude))


def _build_packing_expression(fields: dict[str, BitField]) -> str:
    terms = []
    shift = 0
    for name, field in fields.items():
        terms.append(f"(({name} + {field.offset}) << {shift})")
        shift += field.width
    return " | ".join(terms)


def _unpack_columns(packed: np.ndarray, fields: dict[str, BitField]) -> dict[str, np.ndarray]:
    columns = {}
    shift = 0
    for name, field in fields.items():
        mask = (1 << field.width) - 1
        columns[name] = _downcast_integers(((packed >> shift) & mask) - field.offset)
        shift += field.width
    return columns


class SubjectHistory:
    """The blocks, items and trials of one subject.

    Args:
        connection: The log.
        subject: The subject's number.
        labels: For each categorical attribute, the label of each stored code.
    """

    def __init__(self, connection: sqlite3.Connection, subject: int, labels: dict[str, dict[int, str]]) -> None:
        self.connection = connection
        self.subject = subject
        self.labels = labels
        self.blocks = self._read_table("block_log", "block", ["tags"])
        self.items = self._read_table("items", "item", ["tags", "meaning", "names"])
        self._raw_columns: dict[str, np.ndarray] = {}
        self._label_columns: dict[tuple[str, str], pd.Categorical] = {}
        self._attribute_codes: dict[tuple[str, str], tuple[np.ndarray, np.ndarray]] = {}

    def _read_table(self, table: str, key: str, json_columns: list[str]) -> pd.DataFrame:
        query = f"SELECT * FROM {table} WHERE subject = ? ORDER BY {key}"
        rows = fetch_records(self.connection, query, self.subject)
        for row in rows:
            row |= {name: json.loads(row[name] or "null") or {} for name in json_columns}
        description = self.connection.execute(f"{query} LIMIT 0", (0,)).description
        return pd.DataFrame(rows, columns=[column[0] for column in description])

    def iterate_chunks(self, table: str, names: Sequence[str]) -> Iterator[dict[str, np.ndarray]]:
        """Yield integer columns in primary-key order, for up to `CHUNK_SIZE` trials at a time.

        Args:
            table: `trial_log` or `object_log`.
            names: The columns to read. If one is in `PACKED_COLUMNS`, all of the table's packed columns are yielded.

        Yields:
            Arrays of shape (chunk_row_count,), by column name.
        """
        fields = PACKED_COLUMNS[table]
        unpacked_names = [name for name in names if name not in fields]
        reads_packed = len(unpacked_names) < len(names)
        expressions = [*unpacked_names, _build_packing_expression(fields)] if reads_packed else unpacked_names
        select_list = ", ".join(f"group_concat({expression})" for expression in expressions)
        query = f"SELECT {select_list} FROM {table} WHERE subject = ? AND trial BETWEEN ? AND ?"
        cursor = self.connection.execute("SELECT max(trial) FROM trial_log WHERE subject = ?", (self.subject,))
        last_trial = cursor.fetchone()[0] or 1
        for first_trial in range(1, last_trial + 1, CHUNK_SIZE):
            texts = self.connection.execute(query, (self.subject, first_trial, first_trial + CHUNK_SIZE - 1)).fetchone()
            arrays = [np.fromstring(text or "", dtype=np.int64, sep=",") for text in texts]
            columns = {name: _downcast_integers(array) for name, array in zip(unpacked_names, arrays)}
            if reads_packed:
                columns |= _unpack_columns(arrays[-1], fields)
            yield columns

    def read_columns(self, table: str, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Return the chunks of `iterate_chunks`, concatenated."""
        chunks = list(self.iterate_chunks(table, names))
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def get_raw_column(self, name: str) -> np.ndarray:
        """Return a column of `trial_log` as stored, shape (trial_count,).

        `block` and `item` are converted to row indices of `self.blocks` and `self.items`.
        """
        if not self._raw_columns:
            self._raw_columns = self.read_columns("trial_log", ["trained", *PACKED_COLUMNS["trial_log"]])
            for key, table in ("block", self.blocks), ("item", self.items):
                row_indices = np.searchsorted(table[key].to_numpy(int), self._raw_columns[key])
                self._raw_columns[key] = _downcast_integers(row_indices)
        if name not in self._raw_columns:
            values = self.read_columns("trial_log", [name])[name]
            # The column is NULL throughout if the responses were imported.
            self._raw_columns[name] = values if len(values) else np.full(len(self._raw_columns["item"]), np.nan)
        return self._raw_columns[name]

    def get_label_column(self, table: str, name: str) -> pd.Categorical:
        """Return the column or tag `name` as labels, one for each row of `table`: "blocks" or "items"."""
        if (table, name) not in self._label_columns:
            rows = getattr(self, table)
            is_logged = name in (BLOCK_COLUMNS if table == "blocks" else ("trial_type", "instruction"))
            values = rows[name] if is_logged else [get_tag(tags, name) for tags in rows["tags"]]
            labels = pd.array([format_label(value) for value in values], dtype="string")
            self._label_columns[table, name] = pd.Categorical(labels)
        return self._label_columns[table, name]

    @cached_property
    def item_ids(self) -> np.ndarray:
        """The `item_id` of each row of `self.items`, as in the view `item_ids`."""
        query = "SELECT trial_type || ' ' || tags FROM items WHERE subject = ? ORDER BY item"
        return np.array([item_id for (item_id,) in self.connection.execute(query, (self.subject,))], object)

    @cached_property
    def object_offsets(self) -> np.ndarray:
        """The index of each trial's first object among the subject's rows of `object_log`, shape (trial_count,)."""
        return _downcast_integers(np.flatnonzero(self.read_columns("object_log", ["rank"])["rank"] == 0))

    def _get_object_ranks(self, object_name: str) -> np.ndarray:
        """Return the object's rank in each trial, or -1 where the trial has no such object."""
        item_indices = self.get_raw_column("item")
        names_by_item = self.items["names"]
        if object_name in OPTION_ROLES and not any(object_name in names for names in names_by_item):
            if object_name == "right":
                return self.items["answer"].to_numpy(int)[item_indices]
            return self.get_raw_column("choice")
        ranks = [names.index(object_name) if object_name in names else -1 for names in names_by_item]
        return np.array(ranks, int)[item_indices]

    def get_object_attribute(self, object_name: str, attribute: str) -> Column:
        """Return an attribute of a named object, or of the `right` or `chosen` option, shape (trial_count,)."""
        if not len(self.object_offsets):
            return np.full(len(self.get_raw_column("item")), np.nan)
        if (object_name, attribute) not in self._attribute_codes:
            ranks = self._get_object_ranks(object_name)
            stored_name = "shape" if attribute == "category" else attribute
            all_codes = self.read_columns("object_log", [stored_name])[stored_name]
            # A rank past the trial's objects is that of a key, which has no attributes.
            is_object = (ranks >= 0) & (ranks < np.diff(self.object_offsets, append=len(all_codes)))
            codes = all_codes[self.object_offsets + ranks * is_object]
            self._attribute_codes[object_name, attribute] = codes, is_object
        codes, is_present = self._attribute_codes[object_name, attribute]
        if attribute in self.labels:
            labels = self.labels[attribute]
            lookup = pd.Categorical([labels.get(code) or None for code in range(max(labels) + 1)])
            category_codes = np.where(is_present & (codes >= 0), lookup.codes[codes], -1)
            return pd.Categorical.from_codes(category_codes, lookup.categories)
        return np.where(is_present, codes / (100 if attribute in NUMERIC_ATTRIBUTES else 1), np.nan)

    def match_blocks(self, where: FilterMapping) -> np.ndarray:
        """Return a mask of shape (len(self.blocks),) of the blocks that pass every filter in `where`."""
        mask = np.ones(len(self.blocks), bool)
        for name, value_filter in where.items():
            labels = self.get_label_column("blocks", name)
            mask &= np.array([value_filter.matches(None if pd.isna(label) else label) for label in labels], bool)
        return mask

    @property
    def trained_count(self) -> int:
        """The number of learning trials in the subject's lifetime, without those of probes."""
        blocks = self.blocks[(self.blocks["learning"] == 1) & (self.blocks["probe"] == 0)]
        return int((blocks["trained_before"] + blocks["trials"]).max()) if len(blocks) else 0
