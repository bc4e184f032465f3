"""A snapshot of a run's log, as measures read it."""

import json
import sqlite3
from collections.abc import Iterator
from copy import copy
from typing import Any

import pandas as pd
from pydantic import ValidationError

from wuglab.analysis.data.subject_history import SubjectHistory
from wuglab.analysis.data.trial_table import TrialTable
from wuglab.common.errors import InputError
from wuglab.db.reader import fetch_records, get_metadata
from wuglab.protocols import Condition, Protocol
from wuglab.protocols.column_names import qualify_names
from wuglab.protocols.design_index import DesignIndex
from wuglab.protocols.models.measures import Measure


def _parse_stored_protocol(data: Any) -> Protocol:
    """Validate a log's protocol, and raise `InputError` if it uses a measure whose plug-in is not installed."""
    try:
        return Protocol.model_validate(data)
    except ValidationError as error:
        for detail in error.errors():
            match detail["type"], detail["loc"]:
                case "extra_forbidden", ("analysis", name, measure_kind):
                    raise InputError(
                        f'analysis.{name}: this run uses the measure "{measure_kind}", which no installed package '
                        "declares in wuglab.measures. Install the plug-in that provides it."
                    ) from error
        raise


class StudyLog:
    """The design, subjects and trials in the database that `connection` reads. Histories are loaded on demand."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        designs = connection.execute("SELECT design FROM conditions ORDER BY rank")
        conditions = [Condition.model_validate_json(design) for (design,) in designs]
        kind_records = self.get_metadata("subject_kinds") or {}
        self.subject_descriptions: dict[str, str] = {name: row["description"] for name, row in kind_records.items()}
        """The logged `SubjectSpec.description` of each value of `subjects.kind`."""
        interactive_kinds = [name for name, row in kind_records.items() if row["is_interactive"]]
        self.design_index = DesignIndex(conditions, interactive_kinds)
        frozen_kinds = [name for name, row in kind_records.items() if row.get("is_frozen")]
        self.frozen_conditions = {entry.name for entry in conditions if entry.subjects.kind in frozen_kinds}
        """The conditions whose replicates are all one frozen model."""
        self.needs_item_influence = bool(self.frozen_conditions)
        """Whether its subjects may be tested against a frozen model, so that measures must keep items apart."""
        self.reference_log: StudyLog | None = None
        """In a comparison, the other run whose subjects are the reference for measures of agreement."""
        self.is_imported = self.get_metadata("imported") is not None
        """Whether the responses were collected elsewhere, so that no scene is logged."""
        self.protocol = qualify_names(_parse_stored_protocol(self.get_metadata("protocol")), self.design_index)
        """The protocol, with a suffix on each name in its analyses that a logged or report column also has."""
        self.subjects = self.query_table(
            "SELECT subject, condition, replicate, kind, seed, status, reason, settings FROM subjects ORDER BY subject"
        ).set_index("subject")
        is_abandoned = self.subjects["status"] == "abandoned"
        self.abandoned_subjects = self.subjects[is_abandoned]
        """Participants whose slots were refilled. They are not in `subjects`, so no analysis reads them."""
        self.subjects = self.subjects[~is_abandoned]
        self.subjects["settings"] = [json.loads(text or "{}") for text in self.subjects["settings"]]
        self.subject_conditions: dict[int, str] = dict(zip(self.subjects.index.tolist(), self.subjects["condition"]))
        self.excluded_subjects: dict[int, str] = {}
        """Subjects whom no measure reads, with the reason."""
        self.labels: dict[str, dict[int, str]] = {}
        for row in fetch_records(connection, "SELECT * FROM labels ORDER BY code"):
            self.labels.setdefault(row["attribute"], {})[row["code"]] = row["label"]
            if row["attribute"] == "shape":
                self.labels.setdefault("category", {})[row["code"]] = row["category"] or ""
        self._histories: dict[int, SubjectHistory] = {}
        self.rating_score_cache: dict[tuple[Any, ...], pd.DataFrame] = {}
        """The correlations of each block of ratings, which a report reuses for each selection."""

    def exclude_subjects(self, excluded: dict[int, str]) -> StudyLog:
        """Return a copy, with shared caches, whose measures omit `excluded`: a reason for each subject."""
        filtered_log = copy(self)
        filtered_log.excluded_subjects = excluded
        return filtered_log

    def get_metadata(self, key: str) -> Any:
        """Return the decoded value of `key` in the `study` table."""
        return get_metadata(self.connection, key)

    def query_table(self, query: str, *parameters: Any) -> pd.DataFrame:
        """Run `query` with `parameters` bound to its placeholders, and return the rows."""
        return pd.read_sql_query(query, self.connection, params=parameters)

    def select_subjects(self, measure: Measure) -> list[int]:
        """Return the subjects in the conditions that `measure` selects, without the excluded subjects."""
        conditions = set(self.design_index.select_conditions(measure.where))
        return [
            subject
            for subject, condition in self.subject_conditions.items()
            if condition in conditions and subject not in self.excluded_subjects
        ]

    def get_measure_phases(self, measure: Measure) -> list[str]:
        """Return the names of the phases that `measure` reads, over all its conditions."""
        return list(dict.fromkeys(stage.phase.name for stage in self.design_index.get_measure_stages(measure)))

    def get_history(self, subject: int) -> SubjectHistory:
        """Return the cached blocks, items and trials of `subject`."""
        if subject not in self._histories:
            self._histories[subject] = SubjectHistory(self.connection, subject, self.labels)
        return self._histories[subject]

    def iterate_trials(self, measure: Measure) -> Iterator[tuple[int, TrialTable]]:
        """Yield each subject that has trials in the phases of `measure` that pass its `where`, with those trials."""
        phases = {
            name: self.design_index.get_measure_phases(measure, name)
            for name in self.design_index.select_conditions(measure.where)
        }
        for subject in self.select_subjects(measure):
            history = self.get_history(subject)
            trials = TrialTable.from_blocks(
                history, history.blocks["phase"].isin(phases[self.subject_conditions[subject]])
            )
            trials = trials.apply_filters(self.design_index.get_within_subject_filters(measure.where))
            if len(trials):
                yield subject, trials

    def get_probe_clock(self, measure: Measure) -> str | None:
        """Return the column of `blocks` that orders the probes of `measure`, or None if it reads a non-probe phase."""
        stages = self.design_index.get_measure_stages(measure)
        if not stages or not all(stage.is_in_probe for stage in stages):
            return None
        names = {stage.phase.name for stage in stages}
        for condition in self.design_index.conditions.values():
            clocks = [
                probe.clock
                for stage in condition.timeline.list_stages()
                for probe, group in zip(stage.phase.probes, stage.probes)
                if names & {inner.phase.name for inner in group.list_stages()}
            ]
            # On a phase's clock `due` starts again with each block, and so cannot order them.
            if len(clocks) > 1 and "phase" in clocks:
                return "trained_before"
        return "due"
