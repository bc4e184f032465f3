"""The Stimuli section: trial types and sets, with the counts and examples that the log holds."""

from functools import partial
from pathlib import PurePath

import pandas as pd

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import FigureSpec
from wuglab.analysis.plotting.trial_strip import plot_trial_strip
from wuglab.analysis.report.condition_merging import merge_sentences, merge_values
from wuglab.analysis.report.trial_descriptions import describe_field_filters, describe_trial_type, format_truncated_list
from wuglab.analysis.report_model import ReportSection, ReportTable
from wuglab.common.text_formatting import format_identifier, format_list
from wuglab.protocols import Condition
from wuglab.protocols.models.sets import SetSpec
from wuglab.protocols.models.tasks import TASK_SPECS

_EXAMPLE_COUNT = 3
_BUILT_IN_SETS = (
    "shapes", "colours", "patterns", "sizes", "shades", "relations", "categories", "novel_shapes", "own_shapes",
    "own_colours", "own_patterns",
)  # fmt: skip
_ITEM_QUERY = """SELECT condition, subject, trial_type, count(*) AS item_count
FROM items JOIN subject_log USING (subject) GROUP BY subject, trial_type"""
_INSTRUCTION_QUERY = """SELECT coalesce(s.step, 0), coalesce(s.instruction, i.instruction)
FROM items i LEFT JOIN item_steps s USING (subject, item)
WHERE i.subject = ? AND i.trial_type = ? GROUP BY 1, 2 ORDER BY 1, min(i.item)"""
_SET_QUERY = """SELECT condition, subject, set_name, draw, count(*) AS item_count
FROM assignments JOIN subject_log USING (subject) GROUP BY subject, set_name, draw"""


def build_stimuli_section(log: StudyLog) -> ReportSection:
    """Return the tasks' own materials, a paragraph for each trial type, and tables of the trial types and sets."""
    item_counts = log.query_table(_ITEM_QUERY)
    first_subjects = item_counts.drop_duplicates("trial_type")
    examples = {
        name: _read_example_instructions(log, subject, name)
        for name, subject in zip(first_subjects["trial_type"], first_subjects["subject"].tolist())
    }
    paragraphs = [
        " ".join(merge_sentences(log, partial(_describe_task_materials, log))),
        *merge_sentences(log, partial(_describe_trial_types, log, examples)),
    ]
    trial_types = pd.DataFrame(
        [
            (name, _format_counts(log, rows), _format_examples(examples[str(name)]))
            for name, rows in item_counts.groupby("trial_type", sort=False)
        ],
        columns=["trial_type", "items", "example_instructions"],
    )
    tables = [
        ReportTable(
            "methods.trial-types", "The trial types, and each subject's number of items", trial_types, _ITEM_QUERY
        ),
        _build_set_table(log),
    ]
    return ReportSection(
        "Stimuli",
        list(filter(None, paragraphs)),
        _create_strip_figures(log),
        tables=[x for x in tables if len(x.rows)],
        shows_frames=True,
    )


def _read_example_instructions(log: StudyLog, subject: int, trial_type: str) -> dict[int, list[str]]:
    """Return the first distinct instructions that `subject` had in each step of `trial_type`, by step index."""
    examples: dict[int, list[str]] = {}
    for step, text in log.connection.execute(_INSTRUCTION_QUERY, (subject, trial_type)):
        if text and len(examples.setdefault(step, [])) < _EXAMPLE_COUNT:
            examples[step].append(text)
    return examples


def _format_examples(examples_by_step: dict[int, list[str]]) -> str:
    return ", ".join(dict.fromkeys(f"“{text}”" for texts in examples_by_step.values() for text in texts))


def _create_strip_figures(log: StudyLog) -> dict[str, FigureSpec]:
    figures = {}
    for strip in log.get_metadata("trial_strips") or []:
        images = [frame["png"] for frame in strip["frames"]]
        numbers = [str(frame["number"]) for frame in strip["frames"]]
        instructions = [frame["instruction"] for frame in strip["frames"]]
        caption = (
            f"Numbered observations of a sample {format_identifier(strip['trial_type'])} trial in the "
            f"“{format_identifier(strip['phase'])}” phase, with any instruction below each. Responses are scripted."
        )
        create_figure = partial(plot_trial_strip, images, numbers, instructions)
        figures[f"methods.trial.{strip['phase']}"] = FigureSpec(caption, create_figure)
    return figures


def list_unused_trial_types(log: StudyLog, condition: Condition) -> set[str]:
    """Return the trial types of `condition` of which no subject had an item, if one has completed the study."""
    subjects = log.subjects[log.subjects["condition"] == condition.name]
    if not (subjects["status"] == "complete").any():
        return set()
    query = "SELECT DISTINCT trial_type FROM items JOIN subject_log USING (subject) WHERE condition = ?"
    used_types = {name for (name,) in log.connection.execute(query, (condition.name,))}
    return {name for stage in condition.timeline.list_stages(True) for name in stage.trials} - used_types


def _describe_task_materials(log: StudyLog, condition: Condition) -> list[str]:
    task_names = dict.fromkeys(stage.phase.task for stage in condition.timeline.list_stages(include_probes=True))
    tasks = [TASK_SPECS[name] for name in task_names if name in TASK_SPECS]
    return [sentence for task in tasks for sentence in task.describe_materials(condition, log.connection)]


def _describe_trial_types(log: StudyLog, examples: dict[str, dict[int, list[str]]], condition: Condition) -> list[str]:
    unused_types = list_unused_trial_types(log, condition)
    return [
        describe_trial_type(name, trial_type, {*stage.sets, *_BUILT_IN_SETS}, examples.get(name, {}))
        for stage in condition.timeline.list_stages(True)
        for name, trial_type in stage.trials.items()
        if name not in unused_types
    ]


def _format_counts(log: StudyLog, rows: pd.DataFrame) -> str:
    """Return the value or range of the column `item_count` in each condition."""
    limits = rows.groupby("condition", sort=False)["item_count"].agg(["min", "max"])
    texts = {name: f"{low:,}" if low == high else f"{low:,} to {high:,}" for name, low, high in limits.itertuples()}
    return merge_values(log, texts)


def _build_set_table(log: StudyLog) -> ReportTable:
    definitions: dict[str, dict[str, dict[str, None]]] = {}
    for condition in log.design_index.conditions.values():
        for stage in condition.timeline.list_stages(True):
            for name, spec in stage.sets.items():
                definitions.setdefault(name, {}).setdefault(condition.name, {})[_describe_set(name, spec)] = None
    set_sizes = log.query_table(_SET_QUERY)
    query = "SELECT item FROM assignments WHERE subject = ? AND set_name = ? AND draw = ? ORDER BY rank LIMIT ?"
    sizes_by_set = {str(name): sizes for name, sizes in set_sizes.groupby("set_name")}
    rows = []
    for name, texts in definitions.items():
        definition = merge_values(log, {condition: ", then ".join(text) for condition, text in texts.items()})
        # A set of which no subject had an item is omitted.
        members = {key: sizes for key, sizes in sizes_by_set.items() if key.partition(".")[0] == name}
        if members and name not in members:
            rows.append((format_identifier(name), None, None, definition))
        for key, sizes in members.items():
            parameters = (int(sizes["subject"].iloc[0]), key, int(sizes["draw"].iloc[0]), _EXAMPLE_COUNT)
            examples = ", ".join(item for (item,) in log.connection.execute(query, parameters))
            source = definition if key == name else f"a part of “{format_identifier(name)}”"
            rows.append((format_identifier(key), _format_counts(log, sizes), examples, source))
    table = pd.DataFrame(rows, columns=["set", "items", "examples", "definition"])
    caption = "The stimulus sets, with their size and one subject's first items"
    return ReportTable("methods.sets", caption, table, _SET_QUERY)


def _format_names(names: list[str]) -> str:
    return format_truncated_list(f"“{format_identifier(name)}”" for name in names)


def _describe_set(name: str, spec: SetSpec) -> str:
    if spec.first == 0 or spec.items == []:
        return "empty"
    fields = format_list(
        f"{field} ({_format_names(values)})" for field, values in (spec.zip or spec.product or {}).items()
    )
    sources = {
        "items": format_truncated_list(spec.items or []),
        "sources": f"the built-in {name}" if spec.sources == [name] else _format_names(spec.sources or []),
        "table": f"the rows of {spec.table}",
        "directory": f"the pictures in {PurePath(spec.directory or '').name or spec.directory}",
        "zip": f"pairings of {fields}",
        "product": f"all combinations of {'different ' if spec.distinct else ''}{fields}",
        "nonsense": f"{spec.nonsense} pseudowords",
    }
    parts = [next(text for key, text in sources.items() if getattr(spec, key) is not None)]
    parts += describe_field_filters(spec.where)
    if spec.without:
        parts.append(f"without {_format_names(spec.without)}")
    if spec.shuffle:
        parts.append("shuffled")
    if spec.first:
        parts.append(f"limited to the first {spec.first}")
    if spec.split:
        method = {"rotate": "rotated across subjects", "random": "at random", "fixed": "in order"}[spec.counterbalance]
        parts.append(f"split into parts, {method}")
    if spec.redraw == "block":
        parts.append("redrawn for each block")
    return ", ".join(parts)
