"""The buffer for a subject's log rows between two segments."""

from dataclasses import dataclass, field
from typing import Any, Self

from wuglab.db.segments import RowBatches


@dataclass
class LogBuffer:
    """One subject's row counters, and the rows that are not yet written to a segment."""

    subject: int
    block_count: int = 0
    trial_count: int = 0
    item_count: int = 0
    logged_keys: dict[str, int] = field(default_factory=dict)
    """Fingerprints of the sets and items in the log, so that each is written once."""
    rows: RowBatches = field(default_factory=dict)

    def add_rows(self, table: str, batch: Any) -> None:
        """Buffer rows for `table`.

        Args:
            table: The name of a log table.
            batch: A list of row dictionaries, which replace rows with the same primary key; or a dictionary of
                columns, each a (rows,) array or one value for all rows.
        """
        self.rows.setdefault(table, []).append(batch)

    def get_state(self) -> dict[str, Any]:
        """Return the checkpoint form, whose keys must not change."""
        return {
            "subject": self.subject,
            "blocks": self.block_count,
            "trials": self.trial_count,
            "next_item": self.item_count,
            "logged": self.logged_keys,
            "rows": self.rows,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Create an instance from the `state` that `get_state` returned."""
        return cls(
            subject=state["subject"],
            block_count=state["blocks"],
            trial_count=state["trials"],
            item_count=state["next_item"],
            logged_keys=state["logged"],
            rows=state["rows"],
        )
