"""Inputs that a study reads and a run does not copy: the runs named by `enrol` and `yoke`, and published ratings."""

import sqlite3

from wuglab.db.provenance import get_run_id
from wuglab.db.reader import get_metadata, open_database
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.seeding import compute_fingerprint

_PUBLISHED_RATINGS = "logan-sadler-1996"
_RATING_DECIMALS = 9


def identify_linked_inputs(resources: StudyResources) -> dict[str, str]:
    """Return an identifier of each input's content, by the name that the protocol gives it."""
    identifiers = {}
    for condition in resources.study.conditions:
        links = [
            condition.subjects.enrol,
            *(stage.phase.yoke_source for stage in condition.timeline.list_stages(include_probes=True)),
        ]
        for name in {link.run for link in links if link and link.run} - identifiers.keys():
            with open_database(resources.document.protocol_directory / name) as log:
                identifiers[name] = get_run_id(log)
        if condition.spatial is not None and resources.get_language(condition).spec.templates == _PUBLISHED_RATINGS:
            fits = resources.get_language(condition).templates.by_relation
            ratings = {relation: values.round(_RATING_DECIMALS).tolist() for relation, values in fits.items()}
            identifiers[_PUBLISHED_RATINGS] = compute_fingerprint(ratings)
    return identifiers


def find_changed_inputs(identifiers: dict[str, str], log: sqlite3.Connection) -> list[str]:
    """Return the names in `identifiers` whose value differs from that in `log`. Format 1 recorded none."""
    expected = get_metadata(log, "linked_inputs") or {}
    return [name for name, identifier in identifiers.items() if expected.get(name, identifier) != identifier]
