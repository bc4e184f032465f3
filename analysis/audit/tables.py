"""The tables that the audit checks: counts of positions, items, roles, sets, responses and rule violations."""

from collections.abc import Callable
from functools import partial
from itertools import batched

import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc

from wuglab.analysis.audit.scene_verifier import SceneVerifier
from wuglab.analysis.audit.sequential_dependence import pool_sequences, tabulate_sequences
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.data.subject_history import SubjectHistory
from wuglab.analysis.data.trial_table import TrialTable
from wuglab.protocols import Condition
from wuglab.protocols.loading.substitution import walk_strings
from wuglab.protocols.models.room_phases import RoomPhase

_SOURCE_FIELDS = {"sources", "zip", "product", "without"}
_SUBJECT_BATCH_SIZE = 16

AUDIT_QUERIES = {
    "positions": """SELECT subject, phase, trial_type, option, position, count(*) AS trials
FROM trials JOIN options USING (subject, trial) GROUP BY 1, 2, 3, 4, 5""",
    "items": """SELECT subject, block, trial_type, instruction, tags, count(*) AS trials
FROM trials GROUP BY 1, 2, 3, 4, 5""",
    "order": """-- The series of positions at lag 1.
SELECT phase, avg(position = previous) AS repeated FROM (
  SELECT phase, position, lag(position) OVER (PARTITION BY subject, block ORDER BY serial) AS previous
  FROM trials t JOIN options o USING (subject, trial) WHERE o.correct) GROUP BY 1""",
    "roles": """-- And likewise for colour and pattern.
SELECT subject, phase, shape, sum(o.correct) AS as_target, sum(NOT o.correct) AS as_foil
FROM trials t JOIN options o USING (subject, trial) WHERE learning AND meaning LIKE '%"shape"%' GROUP BY 1, 2, 3""",
    "sets": """SELECT condition, set_name, item, count(*) AS subjects
FROM assignments JOIN subjects USING (subject) WHERE draw = 0 AND set_name LIKE '%.%' GROUP BY 1, 2, 3""",
    "responses": """SELECT subject, phase, side, count(*) AS trials, sum(timed_out) AS timed_out
FROM trials GROUP BY 1, 2, 3""",
    "faults": """SELECT t.subject, t.phase, count(DISTINCT t.trial) AS leaked
FROM trials t JOIN objects o USING (subject, trial) JOIN withheld w USING (subject, block)
WHERE coalesce(w.shape = o.shape, 1) AND (w.colour IS NULL OR w.colour = o.colour)
  AND coalesce(w.pattern = o.pattern, 1) AND coalesce(w.instruction = t.instruction, 1) GROUP BY 1, 2""",
}
_LABEL_TRIAL_TYPE_QUERY = """SELECT DISTINCT trial_type FROM items JOIN item_steps USING (subject, item)
WHERE subject = ? AND is_main AND response != 'options'"""
AUDIT_CAPTIONS = {
    "positions": "The fewest and most trials with the right option (or else the first) in any one position",
    "items": "The fewest and most trials of an item, in each phase's least even block",
    "order": "How often a trial repeats the correct position or the item of an earlier one, at the least random lag",
    "roles": "How often a named shape, colour or pattern was the right option when shown in learning trials",
    "sets": "How many subjects had each item in each part of a split",
    "responses": "Time-outs, and the position chosen most often (0 is leftmost)",
    "faults": "Trials checked against what was withheld, and against the instruction's meaning",
}


def build_audit_tables(log: StudyLog) -> dict[str, pd.DataFrame]:
    """Return a table, possibly empty, for each key of `AUDIT_CAPTIONS`."""
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in AUDIT_CAPTIONS}
    summarisers: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
        "positions": _count_positions,
        "items": _count_items,
        "order": pd.DataFrame,
        "responses": pd.DataFrame,
        "faults": _count_violations,
        "roles": partial(_count_roles, log.labels),
    }
    # A pandas operation costs about the same for one subject's counts as for a batch's.
    for subjects in batched(log.subject_conditions, _SUBJECT_BATCH_SIZE, strict=False):
        counts = {subject: _collect_subject_counts(log, log.get_history(subject)) for subject in subjects}
        for name, summarise in summarisers.items():
            if subject_tables := {subject: tables[name] for subject, tables in counts.items() if name in tables}:
                rows = pd.concat(subject_tables, names=["subject"]).reset_index("subject").reset_index(drop=True)
                table = summarise(rows)
                table.insert(1, "condition", table["subject"].map(log.subject_conditions))
                parts[name].append(table)
    parts["sets"] = [_count_set_assignments(log)]
    tables = {
        name: pd.concat(subject_tables, ignore_index=True) if subject_tables else pd.DataFrame()
        for name, subject_tables in parts.items()
    }
    return tables | {"order": pool_sequences(tables["order"])}


def _collect_subject_counts(log: StudyLog, history: SubjectHistory) -> dict[str, pd.DataFrame]:
    """Return one subject's non-empty input to each table."""
    verifier = SceneVerifier(history)
    counts = verifier.compute_counts()
    if not counts:
        return {}
    blocks, items = history.blocks, history.items
    for table in counts.values():
        table["phase"] = blocks["phase"].to_numpy()[table["block"]]
        for name in ("trial_type", "options") if "item" in table else ():
            table[name] = items[name].to_numpy()[table["item"]]
    stages = log.design_index.conditions[log.subject_conditions[history.subject]].timeline.list_stages(True)
    room_phases = [stage.phase for stage in stages if isinstance(stage.phase, RoomPhase)]
    adaptive = {phase.name for phase in room_phases if phase.staircase or phase.yoke}
    trial_types = {name: trial_type for stage in stages for name, trial_type in stage.trials.items()}
    fixed = {name for name, trial_type in trial_types.items() if trial_type.positions == "fixed"}
    # These are read from the log, because the trial types of a yoked phase are not in its condition.
    fixed |= {name for (name,) in log.connection.execute(_LABEL_TRIAL_TYPE_QUERY, (history.subject,))}
    fixed |= {
        name
        for name, trial_type in trial_types.items()
        if any(option.place and option.place.at for option in trial_type.main_step.options.values())
    }
    positions = counts["positions"]
    tables = {
        "positions": positions[(positions["options"] > 1) & ~positions["trial_type"].isin(fixed)],
        "items": positions[~positions["phase"].isin(adaptive)],
        "order": tabulate_sequences(history, np.concatenate(verifier.position_chunks), stages),
        "responses": _count_responses(history),
        "faults": counts["violations"],
    }
    if "roles" in counts:
        roles = counts["roles"]
        tables["roles"] = roles[(blocks["learning"].to_numpy()[roles["block"]] == 1) & (roles["options"] > 1)]
    return {name: table for name, table in tables.items() if len(table)}


def _test_uniformity(counts: pd.Series, keys: list[str], cells: str | None = None) -> pd.DataFrame:
    """Return each group's range and chi-square p value. `cells` is the index level with the number of cells."""
    table = counts.groupby(keys, sort=False).agg(trials="sum", fewest="min", most="max", cells="size")
    squares = (counts.astype(float) ** 2).groupby(keys, sort=False).sum()
    size = table.index.get_level_values(cells).to_numpy() if cells else table["cells"]
    table["fewest"] *= table["cells"] == size
    table["p"] = chdtrc(np.maximum(size - 1, 1), np.maximum(squares * size / table["trials"] - table["trials"], 0))
    return table.reset_index()


def _count_positions(positions: pd.DataFrame) -> pd.DataFrame:
    keys = ["subject", "phase", "trial_type", "options"]
    return _test_uniformity(positions.groupby([*keys, "position"])["count"].sum(), keys, "options").drop(
        columns="cells"
    )


def _count_items(positions: pd.DataFrame) -> pd.DataFrame:
    keys = ["subject", "phase", "trial_type", "block"]
    table = _test_uniformity(positions.groupby([*keys, "item"])["count"].sum(), keys).rename(columns={"cells": "items"})
    return table.sort_values("p", kind="stable").drop_duplicates(keys[:3]).sort_index().drop(columns="block")


def _count_violations(violations: pd.DataFrame) -> pd.DataFrame:
    counts = violations[["guarded", "leaked", "judged", "misfit"]].mul(violations["count"], axis=0)
    return counts.groupby([violations["subject"], violations["phase"]], sort=False).sum().reset_index()


def _count_roles(labels: dict[str, dict[int, str]], roles: pd.DataFrame) -> pd.DataFrame:
    label_keys = ["subject", "phase", "attribute", "code"]
    # With three options, an unbiased label is a foil twice as often as it is the target.
    weight = np.where(roles["right"], 1, 1 / np.maximum(roles["options"] - 1, 1)) * roles["count"]
    sums = roles.assign(target=weight * roles["right"], all=weight).groupby([*label_keys, "named"])
    sums = sums[["target", "all", "count"]].sum().reset_index()
    sums["share"] = sums["target"] / sums["all"]
    # A label that has only the opposite role where its attribute is not named cannot be chosen without listening.
    unnamed = sums.loc[~sums["named"], [*label_keys, "share"]]
    sums = sums[sums["named"]].merge(unnamed, how="left", on=label_keys, suffixes=("", "_unnamed"))
    has_opposite_role = (sums["share"] - sums["share_unnamed"]).abs() > 0.8
    sums["has_single_role"] = ((sums["share"] - 0.5).abs() > 0.4) & (sums["count"] >= 30) & ~has_opposite_role
    sums["single_role_label"] = [
        labels[attribute][code] if has_single_role else ""
        for attribute, code, has_single_role in zip(sums["attribute"], sums["code"], sums["has_single_role"])
    ]
    return sums.groupby(label_keys[:3], as_index=False).agg(
        labels=("share", "size"),
        least_share=("share", "min"),
        most_share=("share", "max"),
        one_role_only=("single_role_label", lambda names: ", ".join(filter(None, names))),
    )


def _count_responses(history: SubjectHistory) -> pd.DataFrame:
    rows = []
    options = history.items["options"].to_numpy(np.int8)
    for phase, blocks in history.blocks.groupby("phase", sort=False):
        trials = TrialTable.from_blocks(history, history.blocks["phase"] == phase)
        if not len(trials):
            continue
        side = trials.get_raw_column("side")
        option_counts = options[trials.get_raw_column("item")]
        is_free_choice = (side >= 0) & (option_counts > 1)
        side_counts = np.bincount(side[is_free_choice], minlength=1)
        modal_side = int(side_counts.argmax())
        choice_count = max(int(side_counts.sum()), 1)
        sizes = np.bincount(option_counts[is_free_choice], minlength=2)
        expected_fraction = (sizes[modal_side + 1 :] / np.arange(modal_side + 1, len(sizes))).sum() / choice_count
        is_test = not blocks["learning"].any() and not blocks["probe"].any()
        p = bdtrc(side_counts.max() - 1, choice_count, expected_fraction) if side_counts.max() else 1
        rows.append(
            [
                phase,
                is_test,
                len(trials),
                np.mean(trials.get_raw_column("choice") < 0),
                modal_side,
                side_counts.max() / choice_count,
                expected_fraction,
                p,
            ]
        )
    return pd.DataFrame(rows, columns=["phase", "test", "trials", "timed_out", "side", "share", "if_even", "p"])


def _get_counterbalance_methods(condition: Condition) -> dict[str, str]:
    """Return each set's `counterbalance`. Rotation cannot balance a set whose items vary, so that is marked."""
    named_specs = [pair for stage in condition.timeline.list_stages(True) for pair in stage.sets.items()]
    specs = dict(named_specs)
    variable_names = {name for name, spec in named_specs if spec != specs[name] or spec.shuffle or spec.nonsense}

    def is_variable(name: str) -> bool:
        sources = {text.partition(".")[0] for _, text in walk_strings(specs[name].model_dump(include=_SOURCE_FIELDS))}
        return name in variable_names or any(
            specs[source].split or is_variable(source) for source in sources & specs.keys() - {name}
        )

    return {name: "varying whole" if is_variable(name) else spec.counterbalance for name, spec in specs.items()}


def _count_set_assignments(log: StudyLog) -> pd.DataFrame:
    table = log.query_table(AUDIT_QUERIES["sets"])
    rows = []
    methods = {name: _get_counterbalance_methods(condition) for name, condition in log.design_index.conditions.items()}
    for (condition, set_name), parts in table.groupby(
        ["condition", table["set_name"].map(lambda name: str(name).rpartition(".")[0])]
    ):
        counts = parts.pivot(index="item", columns="set_name", values="subjects").fillna(0).astype(int)
        method = methods[str(condition)].get(str(set_name))
        rows += [
            [condition, part, method, len(subject_counts), subject_counts.min(), subject_counts.max()]
            for part, subject_counts in counts.items()
        ]
    return pd.DataFrame(rows, columns=["condition", "set", "counterbalance", "items", "fewest", "most"])
