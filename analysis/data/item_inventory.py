"""The items in a log, against which an analysis that is added after the run is checked."""

import json
from collections.abc import Iterator

from wuglab.analysis.data.study_log import StudyLog
from wuglab.protocols import Condition, Stage
from wuglab.protocols.item_selection import ItemInventory, ItemRow


def read_inventory(log: StudyLog) -> ItemInventory:
    """Return the inventory of the items and labels that `log` holds."""

    def list_items(condition: Condition, stage: Stage) -> Iterator[ItemRow | None]:
        query = """SELECT DISTINCT trial_type, instruction, tags, answer >= 0
            FROM items JOIN subject_log USING (subject) WHERE condition = ?"""
        for trial_type, instruction, tags, has_answer in log.connection.execute(query, (condition.name,)).fetchall():
            if trial_type in stage.phase.trial_weights:
                yield ItemRow(json.loads(tags) | {"trial_type": trial_type, "instruction": instruction}, has_answer)
        if (log.subjects["status"] != "complete").any():
            yield None

    return ItemInventory(list_items, {attribute: list(labels.values()) for attribute, labels in log.labels.items()})
