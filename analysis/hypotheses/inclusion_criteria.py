"""The training check, exclusion rules and the selection of the fastest learners."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wuglab.analysis.measures.evaluator import MeasureEvaluator
from wuglab.protocols import Condition
from wuglab.protocols.models.filters import create_filter
from wuglab.protocols.models.measures import Accuracy, TrialsToCriterion
from wuglab.protocols.models.predictions import Exclusion

LEARNED_THRESHOLD_FRACTION = 0.6
"""The default accuracy threshold of the training check, as a fraction of the distance from chance to 1."""
_TRAINING_COLUMNS = ["subject", "condition", "phase", "value", "needed", "outcome", "learned"]


@dataclass(frozen=True)
class TrainingCheck:
    """Which subjects learned their training task."""

    table: pd.DataFrame
    """One row of `_TRAINING_COLUMNS` for each subject that has begun and to which the rule applies."""
    description: str
    """The rule, as a clause for the methods section."""
    sql: str


def list_training_phases(condition: Condition) -> list[str]:
    """Return the names of the learning phases in which a response can be correct or incorrect."""
    names = []
    for stage in condition.timeline.list_stages():
        trial_types = [trial_type for name, trial_type in stage.trials.items() if name in stage.phase.trial_weights]
        if stage.phase.is_learning and (
            stage.phase.yoke_source
            or any(trial_type.has_answer and len(trial_type.main_step.choices) > 1 for trial_type in trial_types)
        ):
            names.append(stage.phase.name)
    return names


def get_final_window_size(evaluator: MeasureEvaluator, phase: str) -> int:
    """Return how many final trials of `phase` to score. The window shrinks so as to omit a short phase's start."""
    rule = evaluator.analysis_plan.learned
    query = """SELECT sum(trials) AS taken FROM block_log JOIN subject_log USING (subject)
        WHERE phase = ? AND status != 'abandoned' GROUP BY subject"""
    max_trial_count = max(evaluator.log.query_table(query, phase)["taken"], default=0)
    return rule.over or int(np.clip(max_trial_count // 4, 20, 500))


def evaluate_training_check(evaluator: MeasureEvaluator) -> TrainingCheck:
    """Apply the analysis plan's `learned` rule to each subject that has begun a block."""
    log = evaluator.log
    started_subjects = {
        subject: condition
        for subject, condition in log.subject_conditions.items()
        if len(log.get_history(subject).blocks)
    }
    measure_name = evaluator.analysis_plan.learned.measure
    if measure_name:
        return _check_training_by_measure(evaluator, measure_name, started_subjects)
    return _check_training_by_accuracy(evaluator, started_subjects)


def _check_training_by_measure(evaluator: MeasureEvaluator, name: str, subjects: dict[int, str]) -> TrainingCheck:
    rule = evaluator.analysis_plan.learned
    values, sql = evaluator.get_subject_values(name, rule.where)
    value_by_subject = values.table.set_index("subject")["value"]
    conditions = evaluator.design_index.select_conditions(rule.where)
    rows = []
    for subject, condition in subjects.items():
        if condition in conditions:
            value = value_by_subject.get(subject, np.nan)
            rows.append([subject, condition, None, value, rule.at_least, None, value >= rule.at_least])
    return TrainingCheck(
        pd.DataFrame(rows, columns=_TRAINING_COLUMNS), f"its {name} was at least {rule.at_least:g}", sql
    )


def _group_conditions_by_training_phase(evaluator: MeasureEvaluator) -> dict[str, list[str]]:
    """Return the conditions that are checked in each phase: `learned.phase`, or else their last training phase."""
    declared_phase = evaluator.analysis_plan.learned.phase
    conditions_by_phase: dict[str, list[str]] = {}
    for name, condition in evaluator.design_index.conditions.items():
        if declared_phase:
            phases = [
                stage.phase.name for stage in condition.timeline.list_stages() if stage.phase.name == declared_phase
            ]
        else:
            phases = list_training_phases(condition)
        if phases:
            conditions_by_phase.setdefault(phases[-1], []).append(name)
    return conditions_by_phase


def _check_training_by_accuracy(evaluator: MeasureEvaluator, subjects: dict[int, str]) -> TrainingCheck:
    rule = evaluator.analysis_plan.learned
    rows = []
    queries = []
    windows = []
    for phase, conditions in _group_conditions_by_training_phase(evaluator).items():
        window_size = get_final_window_size(evaluator, phase)
        windows.append(f"{window_size:,} trials of {phase}")
        measure = Accuracy(phase=[phase], last=window_size, where={"condition": create_filter(*conditions)})
        result = evaluator.evaluate_measure(measure)
        table = result.parts["value"].table.set_index("subject")
        queries.append(result.sql)
        for subject, condition in subjects.items():
            if condition not in conditions:
                continue
            blocks = evaluator.log.get_history(subject).blocks
            outcome = next(iter(blocks.loc[blocks["phase"] == phase, "outcome"].iloc[-1:]), None)
            value, chance = table[["value", "chance"]].reindex([subject]).to_numpy(float)[0]
            threshold = chance + LEARNED_THRESHOLD_FRACTION * (1 - chance) if rule.accuracy is None else rule.accuracy
            has_learned = bool(value >= threshold - 1e-12) or (rule.accuracy is None and outcome == "criterion")
            rows.append([subject, condition, phase, value, threshold, outcome, has_learned])
    description = f"its accuracy over the last {' or '.join(windows)} was at least "
    if rule.accuracy is None:
        description += f"{LEARNED_THRESHOLD_FRACTION:.0%} of the way from chance to perfect"
        description = f"it met the phase's criterion, or {description}"
    else:
        description += f"{100 * rule.accuracy:g}%"
    table = pd.DataFrame(sorted(rows), columns=_TRAINING_COLUMNS)
    return TrainingCheck(table, description, "\nUNION ALL\n".join(queries))


def describe_exclusion_rule(rule: Exclusion) -> str:
    limits = ("below", rule.less_than), ("above", rule.greater_than)
    limit_text = " or ".join(f"{side} {limit:g}" for side, limit in limits if limit is not None)
    description = "did not learn the training task" if rule.unlearned else f"{rule.measure} {limit_text}"
    return f"{rule.reason} ({description})" if rule.reason else description


def find_excluded_subjects(evaluator: MeasureEvaluator, training_table: pd.DataFrame) -> dict[int, str]:
    """Return each excluded subject with a description of the first rule that excludes it."""
    reasons: dict[int, str] = {}
    for rule in evaluator.analysis_plan.exclude:
        if rule.measure:
            table = evaluator.get_subject_values(rule.measure, rule.where)[0].table
            lower_limit = -np.inf if rule.less_than is None else rule.less_than
            upper_limit = np.inf if rule.greater_than is None else rule.greater_than
            # A censored time exceeds its logged value by an unknown amount.
            is_censored = table["event"].eq(False) if "event" in table else pd.Series(False, table.index)
            is_excluded = (table["value"] < lower_limit) & ~is_censored
            is_excluded |= (table["value"] > upper_limit) | (is_censored & (table["value"] == upper_limit))
        else:
            table = training_table
            is_excluded = ~training_table["learned"].astype(bool)
        reasons = dict.fromkeys(table.loc[is_excluded, "subject"].tolist(), describe_exclusion_rule(rule)) | reasons
    return dict(sorted(reasons.items()))


def select_fastest_learners(evaluator: MeasureEvaluator, count: int) -> list[int]:
    """Return `count` subjects of each condition, ranked by lifetime trials to criterion, then training accuracy."""
    times = evaluator.evaluate_measure(TrialsToCriterion(clock="lifetime")).parts["value"].table
    criterion_times = times[times["event"].astype(bool)].set_index("subject")["value"]
    phases = list(
        dict.fromkeys(
            phase
            for condition in evaluator.design_index.conditions.values()
            for phase in list_training_phases(condition)
        )
    )
    table = evaluator.add_design_columns(evaluator.evaluate_measure(Accuracy(phase=phases)).parts["value"].table, [])
    table = table.assign(time=table["subject"].map(criterion_times)).sort_values(
        ["time", "value"], ascending=[True, False]
    )
    return table.groupby("condition").head(count)["subject"].tolist()


def compute_accuracy_by_subject(evaluator: MeasureEvaluator) -> tuple[pd.DataFrame, str]:
    """Return accuracy by subject and trial type, over each test and each learning phase's end; and the SQL."""
    stages = [
        stage for condition in evaluator.design_index.conditions.values() for stage in condition.timeline.list_stages()
    ]
    phases = {stage.phase.name: stage.phase.is_learning for stage in stages if stage.phase.task in Accuracy.tasks}
    tables = []
    queries = []
    for phase, is_learning in phases.items():
        last = get_final_window_size(evaluator, phase) if is_learning else None
        result = evaluator.evaluate_measure(Accuracy(phase=[phase], by=["trial_type"], last=last))
        table = evaluator.add_design_columns(result.parts["value"].table, []).assign(phase=phase)
        if len(table):
            tables.append(table[["subject", "condition", "phase", "trial_type", "trials", "value", "responded"]])
            queries.append(result.sql)
    table = pd.concat(tables).sort_values("subject", kind="stable") if tables else pd.DataFrame()
    return table.rename(columns={"value": "accuracy"}).reset_index(drop=True), "\nUNION ALL\n".join(queries)
