"""A selection of one subject's trials, with filtering and grouping by any column, tag or object attribute."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.data.columns import Column, to_categorical, to_float_array
from wuglab.analysis.data.key_chance import get_chance_by_trial
from wuglab.analysis.data.subject_history import OPTION_ROLES, SubjectHistory
from wuglab.protocols.design_index import OBJECT_ATTRIBUTES, FilterMapping
from wuglab.protocols.models.measures import BLOCK_COLUMNS, TRIAL_COLUMNS


class TrialTable:
    """Some of one subject's trials, in order of completion. Every column has shape (len(self),).

    Args:
        history: All of the subject's trials.
        row_indices: The selected rows of `history`, shape (trial_count,).
    """

    def __init__(self, history: SubjectHistory, row_indices: np.ndarray) -> None:
        self.history = history
        self.row_indices = row_indices

    @classmethod
    def from_blocks(cls, history: SubjectHistory, block_mask: Any) -> TrialTable:
        """Return the trials of the blocks that `block_mask`, of shape (len(history.blocks),), selects."""
        return cls(history, np.flatnonzero(np.asarray(block_mask, bool)[history.get_raw_column("block")]))

    def __len__(self) -> int:
        return len(self.row_indices)

    def get_raw_column(self, name: str) -> np.ndarray:
        """Return a column of `trial_log`, encoded as `SubjectHistory.get_raw_column` describes."""
        return self.history.get_raw_column(name)[self.row_indices]

    def get_block_column(self, name: str) -> np.ndarray:
        """Return the `block_log` column `name` of each trial's block."""
        return self.history.blocks[name].to_numpy()[self.get_raw_column("block")]

    def get_item_column(self, name: str) -> np.ndarray:
        """Return the `items` column `name` of each trial's item."""
        return self.history.items[name].to_numpy()[self.get_raw_column("item")]

    def select_rows(self, index: Any) -> TrialTable:
        """Return the trials that `index`, a NumPy mask, index array or slice, selects."""
        return TrialTable(self.history, self.row_indices[index])

    def get_column(self, name: str) -> Column:
        """Return a column of the `trials` view, a tag, or an object's attribute such as `target.size`."""
        if name in TRIAL_COLUMNS:
            return self._decode_logged_column(name)
        block_labels = self.history.get_label_column("blocks", name)
        item_labels = self.history.get_label_column("items", name)
        is_block_tag = len(block_labels.categories) > 0
        is_item_tag = len(item_labels.categories) > 0
        if name in BLOCK_COLUMNS or (is_block_tag and not is_item_tag):
            return block_labels.take(self.get_raw_column("block"))
        object_name, _, attribute = name.rpartition(".")
        if object_name and attribute in OBJECT_ATTRIBUTES and (not is_item_tag or self._shadows_binding(object_name)):
            return self.history.get_object_attribute(object_name, attribute).take(self.row_indices)
        if not is_block_tag:
            return item_labels.take(self.get_raw_column("item"))
        categories = item_labels.categories.union(block_labels.categories)
        item_codes = item_labels.set_categories(categories).codes[self.get_raw_column("item")]
        block_codes = block_labels.set_categories(categories).codes[self.get_raw_column("block")]
        return pd.Categorical.from_codes(np.where(item_codes >= 0, item_codes, block_codes), categories)

    def _shadows_binding(self, object_name: str) -> bool:
        """Return whether `object_name` is both a binding and an object, whose attributes then take precedence."""
        items = self.history.items
        if not any(object_name in tags for tags in items["tags"]):
            return False
        names_by_item = items["names"].iloc[np.unique(self.get_raw_column("item"))]
        return object_name in OPTION_ROLES or any(object_name in names for names in names_by_item)

    def _decode_logged_column(self, name: str) -> Column:
        if name == "timed_out":
            return (self.get_raw_column("choice") < 0).astype(float)
        if name == "score":
            correct = to_float_array(self._decode_logged_column("correct"))
            return np.where(self.get_raw_column("choice") < 0, 0, 20 * correct - 10)
        if name == "choice":
            return self._decode_choices()
        values = self.get_raw_column(name).astype(float)
        return values / 1000 if name == "reward" else np.where(values < 0, np.nan, values)

    def _decode_choices(self) -> pd.Categorical:
        names_by_item = self.history.items["names"]
        # Each item's row is padded with None, so that a time-out's choice of -1 indexes None.
        width = max(map(len, names_by_item), default=0) + 1
        lookup = pd.Categorical([name for names in names_by_item for name in [*names, *[None] * (width - len(names))]])
        return lookup.take(self.get_raw_column("item").astype(int) * width + self.get_raw_column("choice") % width)

    def apply_filters(self, where: FilterMapping) -> TrialTable:
        """Return the trials that pass every filter in `where`. A missing value passes no filter."""
        trials = self
        for name, value_filter in where.items():
            column = trials.get_column(name)
            if isinstance(column, pd.Categorical):
                codes = column.codes
                values = column.categories
            else:
                value_filter = value_filter.resolve_degrees(name.rpartition(".")[2])
                codes, values = pd.factorize(column)
            trials = trials.select_rows(np.array([*map(value_filter.matches, values), False])[codes])
        return trials

    def group_by(self, by: Sequence[str]) -> Iterator[tuple[dict[str, str], TrialTable]]:
        """Yield each combination of the `by` columns' labels with its trials. Trials that lack a label are omitted."""
        if not by:
            yield {}, self
            return
        column = to_categorical(self.get_column(by[0]))
        order = np.argsort(column.codes, kind="stable")
        boundaries = np.searchsorted(column.codes[order], np.arange(len(column.categories) + 1))
        for label, start, end in zip(column.categories, boundaries, boundaries[1:]):
            if end > start:
                for cell, cell_trials in self.select_rows(order[start:end]).group_by(by[1:]):
                    yield {by[0]: label} | cell, cell_trials

    def select_answerable(self) -> TrialTable:
        """Return the trials that have a correct answer."""
        return self.select_rows(self.get_raw_column("correct") >= 0)

    @property
    def chance_accuracy(self) -> float:
        """The expected accuracy of a subject who always responds, uniformly at random."""
        return float(np.mean(1 / self.get_item_column("options")))

    @property
    def bias_adjusted_chance(self) -> float:
        """`chance_accuracy` for a guesser that chooses each key as often as this subject did."""
        chance = get_chance_by_trial(self.history)
        return self.chance_accuracy if chance is None else float(np.mean(chance[self.row_indices]))
