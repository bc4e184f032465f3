"""Connects the runs of a comparison, so that their subjects are compared item by item."""

from copy import copy

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.measures.evaluator import MeasureEvaluator
from wuglab.protocols.models.agreement_measures import ErrorConsistency
from wuglab.protocols.models.analysis import AnalysisPlan
from wuglab.protocols.models.measures import Measure


def analyse_runs(logs: dict[str, StudyLog], analysis_plan: AnalysisPlan) -> tuple[dict[str, StudyAnalysis], str]:
    """Return the analysis of each of `logs`, and the name of the reference run: the first of people, or the first."""
    needs_item_influence = any(log.frozen_conditions for log in logs.values())
    runs = {}
    for name, log in logs.items():
        linked_log = copy(log)
        linked_log.needs_item_influence = needs_item_influence
        runs[name] = StudyAnalysis(linked_log, analysis_plan)
    reference_name = next((name for name, log in logs.items() if log.design_index.interactive_kinds), next(iter(logs)))
    for name, run in runs.items():
        if name != reference_name:
            linked_log = copy(run.evaluator.log)
            linked_log.reference_log = runs[reference_name].evaluator.log
            run.evaluator = MeasureEvaluator(linked_log, analysis_plan)
    return runs, reference_name


def add_error_consistency(measures: dict[str, Measure], logs: dict[str, StudyLog]) -> dict[str, Measure]:
    """Return `measures`, with error consistency if they lack it and the last test is comparable trial by trial."""
    measure = ErrorConsistency(title="Error consistency")
    stages = [stage for log in logs.values() for stage in log.design_index.get_measure_stages(measure)]
    has_shared_scenes = all(getattr(stage.phase, "scenes", None) == "shared" for stage in stages)
    is_comparable = stages and (has_shared_scenes or any(log.is_imported for log in logs.values()))
    if not is_comparable or any(isinstance(declared, ErrorConsistency) for declared in measures.values()):
        return measures
    return {**measures, "error-consistency": measures.get("error-consistency", measure)}
