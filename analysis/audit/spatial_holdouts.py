"""Checks that held-out phrases and cells had no instance in any earlier `study` block.

The analysis derives its hold-outs from `study_log`, so a leaked phrase would be scored as seen without notice. This
check therefore compares `study_log` with the sets in `assignments`, and with the text of the studied sentences.
Validation instances count, since they can end training.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from wuglab.analysis.audit.result import CheckResult, CheckStatus, create_inapplicable_result
from wuglab.analysis.data.study_log import StudyLog
from wuglab.common.text_formatting import format_count
from wuglab.db.reader import fetch_records
from wuglab.protocols import Stage
from wuglab.protocols.models.spatial_phases import SpatialPhase

CHECK_NAME = "Spatial hold-outs"
_MAX_LISTED_LEAK_COUNT = 4

type AssignedSets = dict[str, dict[str, dict[str, str]]]
"""The fields of each item, by set name and item name, over all of a subject's draws."""


@dataclass
class _Material:
    """Phrases and cells, by name."""

    phrases: set[str] = field(default_factory=set)
    cells: set[str] = field(default_factory=set)

    def __ior__(self, other: _Material) -> _Material:
        self.phrases |= other.phrases
        self.cells |= other.cells
        return self


@dataclass
class _StudyRecord:
    """The content of one `study` block."""

    permitted: _Material
    """What the phase's sets contain."""
    presented: _Material
    """What had a training or validation instance."""
    sentences: set[tuple[str, str]]
    """The phrase and frame of each sentence with an instance."""


def check_spatial_holdouts(log: StudyLog) -> CheckResult:
    """Flag any instance, before a `rate` block, of a phrase or cell that the block rated as held out."""
    held_out_count = 0
    leaks_by_subject: dict[int, list[str]] = {}
    for (subject,) in log.connection.execute("SELECT DISTINCT subject FROM study_log ORDER BY 1").fetchall():
        count, leaks = _audit_subject(log, subject)
        held_out_count += count
        if leaks:
            leaks_by_subject[subject] = leaks
    if leaks_by_subject:
        examples = [f"subject {subject}, {leak}" for subject, leaks in leaks_by_subject.items() for leak in leaks]
        detail = f"Held-out material was studied by {format_count(len(leaks_by_subject), 'subject')}: "
        detail += "; ".join(examples[:_MAX_LISTED_LEAK_COUNT])
        if len(examples) > _MAX_LISTED_LEAK_COUNT:
            detail += f"; and {len(examples) - _MAX_LISTED_LEAK_COUNT:,} more"
        return CheckResult(CHECK_NAME, CheckStatus.FLAG, f"{detail}.")
    if not held_out_count:
        return create_inapplicable_result(CHECK_NAME)
    detail = f"0 of {held_out_count:,} held-out phrases and cells, summed over subjects, had an earlier instance."
    return CheckResult(CHECK_NAME, CheckStatus.PASS, detail)


def _audit_subject(log: StudyLog, subject: int) -> tuple[int, list[str]]:
    """Return the count of the subject's held-out phrases and cells, and a description of each leak."""
    connection = log.connection
    stages = log.design_index.conditions[log.subject_conditions[subject]].timeline.list_stages(include_probes=True)
    sets: AssignedSets = defaultdict(dict)
    for row in fetch_records(connection, "SELECT set_name, item, fields FROM assignments WHERE subject = ?", subject):
        sets[row["set_name"]][row["item"]] = json.loads(row["fields"])
    cell_rows = connection.execute("SELECT row, col FROM cell_log WHERE subject = ? ORDER BY cell", (subject,))
    cell_names = np.array([f"r{row}c{column}" for row, column in cell_rows])
    records: dict[int, _StudyRecord] = {}
    for block in log.get_history(subject).blocks.query("task == 'study'").to_dict("records"):
        block_stages = [
            stage
            for stage in stages
            if stage.phase.name == block["phase"] and stage.tags.items() <= block["tags"].items()
        ]
        records[block["block"]] = _read_study_block(log, subject, block["block"], block_stages, sets, cell_names)
    held_out = _Material()
    leaks: set[str] = set()
    for study_blocks, rated in _read_rated_material(log, subject, cell_names).items():
        permitted = _Material()
        presented = _Material()
        sentences: set[tuple[str, str]] = set()
        for number in study_blocks:
            permitted |= records[number].permitted
            presented |= records[number].presented
            sentences |= records[number].sentences
        phrases = rated.phrases - permitted.phrases
        cells = rated.cells - permitted.cells
        held_out |= _Material(phrases, cells)
        leaks.update(f'the phrase "{phrase}"' for phrase in phrases & presented.phrases)
        leaks.update(f"the cell {cell}" for cell in cells & presented.cells)
        leaks.update(_find_frame_leaks(phrases, sentences))
        leaks.update(_find_separated_groups(stages, sets, phrases, permitted.phrases, presented.phrases))
    return len(held_out.phrases) + len(held_out.cells), sorted(leaks)


def _read_rated_material(log: StudyLog, subject: int, cell_names: np.ndarray) -> dict[tuple[int, ...], _Material]:
    """Return what the subject rated, grouped by the numbers of the `study` blocks that preceded the rating."""
    earlier_blocks = defaultdict(list)
    query = "SELECT block, lesson FROM lessons WHERE subject = ? ORDER BY 1, 2"
    for block, study_block in log.connection.execute(query, (subject,)):
        earlier_blocks[block].append(study_block)
    rated: dict[tuple[int, ...], _Material] = defaultdict(_Material)
    # All sentences of a block are rated at the same cells, so any one row of `ratings` identifies them.
    query = "SELECT block, json_group_array(phrase), ratings FROM rating_log WHERE subject = ? GROUP BY block"
    for block, phrases, ratings in log.connection.execute(query, (subject,)):
        if block in earlier_blocks:
            is_rated = ~np.isnan(np.array(json.loads(ratings), float))
            material = _Material(set(json.loads(phrases)), set(cell_names[is_rated].tolist()))
            rated[tuple(earlier_blocks[block])] |= material
    return rated


def _read_study_block(
    log: StudyLog, subject: int, block: int, stages: list[Stage], sets: AssignedSets, cell_names: np.ndarray
) -> _StudyRecord:
    """Read one block. `stages` are those with its phase name and tags; `cell_names` has shape (cell_count,)."""
    query = "SELECT phrase, frame, training, validation FROM study_log WHERE subject = ? AND block = ?"
    rows = log.connection.execute(query, (subject, block)).fetchall()
    counts = np.array([[json.loads(training), json.loads(validation)] for *_, training, validation in rows], float)
    counts = counts.reshape(len(rows), 2, len(cell_names))
    has_instance = (counts > 0).any(axis=1)
    sentences = {(row[0], row[1]) for row, is_presented in zip(rows, has_instance.any(axis=1)) if is_presented}
    presented = _Material({phrase for phrase, _ in sentences}, set(cell_names[has_instance.any(axis=0)].tolist()))
    listed = _Material({row[0] for row in rows}, set(cell_names[~np.isnan(counts).all(axis=(0, 1))].tolist()))
    permitted = _Material() if stages else listed
    for stage in stages:
        phase = stage.get_phase(SpatialPhase)
        permitted.phrases |= _resolve_references(phase.phrases, stage, sets, listed.phrases)
        permitted.cells |= _resolve_references(phase.cells, stage, sets, listed.cells)
    # A set that is redrawn may contain, over all draws, items that this block did not list.
    permitted.phrases &= listed.phrases
    permitted.cells &= listed.cells
    return _StudyRecord(permitted, presented, sentences)


def _resolve_references(references: list[str], stage: Stage, sets: AssignedSets, default: set[str]) -> set[str]:
    """Return the item names in `references`, or `default` if one is not in `assignments`, as for a built-in set."""
    if all(reference in sets and reference.partition(".")[0] in stage.sets for reference in references):
        return {name for reference in references for name in sets[reference]}
    return default


def _find_frame_leaks(held_out_phrases: set[str], sentences: set[tuple[str, str]]) -> Iterator[str]:
    """Describe each held-out phrase that a studied sentence contains through the words of its frame.

    An occurrence entirely inside the studied phrase is intended: a word may be held out and its compounds studied.
    """
    for phrase, frame in sentences:
        prefix, _, suffix = frame.partition("{phrase}")
        tokens = f"{prefix}{phrase}{suffix}".split()
        phrase_start = len(prefix.split())
        phrase_end = phrase_start + len(phrase.split())
        for start in range(len(tokens)):
            for end in range(start + 1, len(tokens) + 1):
                text = " ".join(tokens[start:end])
                if (start < phrase_start or end > phrase_end) and text in held_out_phrases:
                    yield f'the phrase "{text}", through the frame "{frame}"'


def _find_separated_groups(
    stages: list[Stage], sets: AssignedSets, held_out: set[str], permitted: set[str], presented: set[str]
) -> Iterator[str]:
    """Describe each held-out phrase that was presented in a form, such as its reversal, that `together` withholds."""
    group_fields = defaultdict(set)
    for stage in stages:
        for name, spec in stage.sets.items():
            group_fields[name].add(spec.together if spec.split else "none")
    for name, (group_field, *conflicting_fields) in group_fields.items():
        if group_field == "none" or conflicting_fields:
            continue
        parts = [items for set_name, items in sets.items() if set_name.startswith(f"{name}.")]
        presented_by_group = {
            fields[group_field]: phrase
            for items in parts
            for phrase, fields in items.items()
            if phrase in presented and group_field in fields
        }
        for items in parts:
            if not permitted.isdisjoint(items):
                continue
            for phrase in held_out.intersection(items) - presented:
                if variant := presented_by_group.get(items[phrase].get(group_field, "")):
                    yield f'the phrase "{phrase}", as "{variant}"'
