"""The trials that a `TrialSelectionMeasure` reads, after `at`, `first` and `last`, as arrays and as SQL."""

from collections.abc import Iterator
from typing import NamedTuple

from wuglab.analysis.data.sql_builder import build_column_expression, build_in_clause, build_row_query
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.data.trial_table import TrialTable
from wuglab.analysis.measures.clocks import select_probe_time
from wuglab.protocols.models.measures import TrialSelectionMeasure


class TrialCell(NamedTuple):
    keys: dict[str, int | str]
    """`subject`, and the label of each `by` column."""
    trials: TrialTable | None
    """None if the subject had no probe at the selected time."""


class TrialSelection:
    """The trials of `log` that `measure` reads."""

    def __init__(self, log: StudyLog, measure: TrialSelectionMeasure) -> None:
        self.log = log
        self.measure = measure
        self.trials_by_subject: dict[int, TrialTable] = {}
        """The trials of every probe, without `first` or `last` applied."""
        for subject, trials in log.iterate_trials(measure):
            selected_trials = trials.select_answerable() if measure.needs_answer else trials
            if len(selected_trials):
                self.trials_by_subject[subject] = selected_trials
        # A protocol that groups or filters by `due` has already selected its probes.
        self.clock = None if "due" in (*measure.by, *measure.where) else log.get_probe_clock(measure)
        self.target_time = self._resolve_target_time()

    def _resolve_target_time(self) -> int | None:
        """Return `measure.at`, with "common" replaced by the last probe time that every subject reached."""
        if self.measure.at != "common":
            return self.measure.at
        if self.clock is None:
            return None
        last_times = (int(trials.get_block_column(self.clock).max()) for trials in self.trials_by_subject.values())
        return min(last_times, default=0)

    @property
    def missing_probe_note(self) -> str:
        """The `note` of a cell that has no trials."""
        return f"had no probe at {self.target_time:,} trials"

    def iterate_cells(self) -> Iterator[TrialCell]:
        """Yield each subject's trials in each `by` cell."""
        measure = self.measure
        row_slice = slice(-measure.last, None) if measure.last else slice(measure.first)
        for subject, trials in self.trials_by_subject.items():
            has_probe = True
            if self.clock:
                times = trials.get_block_column(self.clock)
                probe_time = select_probe_time(times, self.target_time)
                has_probe = probe_time is not None
                trials = trials.select_rows(times == probe_time) if has_probe else trials
            for cell, cell_trials in trials.group_by(measure.by):
                yield TrialCell({"subject": subject, **cell}, cell_trials.select_rows(row_slice) if has_probe else None)

    def describe(self) -> str:
        """Return the sentences on `at`, `first` and `last` to append to a methods text, each after a space."""
        measure = self.measure
        text = ""
        if self.clock and self.target_time is None:
            text += " It was taken from each subject's last probe."
        elif self.clock:
            text += f" It was taken from the probe at {self.target_time:,} trials."
        if measure.first or measure.last:
            text += f" Only the {'last' if measure.last else 'first'} {measure.first or measure.last:,} trials counted."
        return text

    def build_query(self, columns: list[str]) -> tuple[str, str]:
        """Return a `build_row_query` of `columns`, and the predicate on its rows that applies `first` or `last`."""
        log = self.log
        measure = self.measure
        clock = self.clock
        predicates = ["t.correct IS NOT NULL"] if measure.needs_answer else []
        if clock:
            phases = build_in_clause(log.get_measure_phases(measure))
            probes = f"FROM blocks b WHERE b.subject = t.subject AND b.phase {phases}"
            upper_bound = "" if self.target_time is None else f" AND b.{clock} <= {self.target_time}"
            probe_time = f"(SELECT max(b.{clock}) {probes}{upper_bound})"
            predicates.append(f"t.block IN (SELECT b.block {probes}\n    AND b.{clock} = {probe_time})")
            if self.target_time is not None:
                predicates.append(f"(SELECT max(b.{clock}) {probes}) >= {self.target_time}")
        trial_limit = measure.first or measure.last
        if trial_limit:
            partition = ", ".join(["t.subject", *(build_column_expression(log, measure, key) for key in measure.by)])
            order = "t.trial DESC" if measure.last else "t.trial"
            columns = [*columns, f"row_number() OVER (PARTITION BY {partition} ORDER BY {order}) AS _rank"]
        return build_row_query(log, measure, columns, *predicates), f"_rank <= {trial_limit}" if trial_limit else ""
