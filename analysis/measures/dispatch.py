"""Calls the function that the registry declares for a measure, and validates what a plug-in returns."""

from dataclasses import replace

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import MeasureResult
from wuglab.common.errors import InputError
from wuglab.protocols.models.analysis import AnalysisPlan
from wuglab.protocols.models.measure_registry import MEASURE_SPECS, is_builtin_measure
from wuglab.protocols.models.measures import Measure


def compute_measure(log: StudyLog, measure: Measure, analysis_plan: AnalysisPlan) -> MeasureResult:
    """Compute `measure` from `log`. A plug-in's `method_text` is extended with its distribution and version.

    Args:
        log: The run, with its exclusions applied.
        measure: The settings of a built-in measure, or of a kind that `analysis_plan` uses.
        analysis_plan: Determines which plug-ins are imported.
    """
    name = _get_registered_name(measure, analysis_plan)
    result = MEASURE_SPECS[name].load_function()(log, measure)
    if is_builtin_measure(name):
        return result
    provider = MEASURE_SPECS.get_provider(name)
    if message := _describe_result_error(log, measure, result):
        raise InputError(f'wuglab.measures: "{name}" {message}. Repair {provider.distribution}.')
    provenance = f"It was computed by {provider.distribution} {provider.version}."
    return replace(result, method_text=f"{result.method_text} {provenance}")


def _get_registered_name(measure: Measure, analysis_plan: AnalysisPlan) -> str:
    candidates = {entry.kind for entry in analysis_plan.analysis.values()}
    candidates.update(filter(is_builtin_measure, MEASURE_SPECS))
    names = sorted(name for name in candidates if MEASURE_SPECS[name].settings_model is type(measure))
    if len(names) > 1:
        raise InputError(
            f"wuglab.measures: {' and '.join(names)} have the same settings_model, {type(measure).__name__}. "
            "Declare a subclass for each."
        )
    return names[0]


def _describe_result_error(log: StudyLog, measure: Measure, result: object) -> str | None:
    """Return how `result` violates the contract of a measure function, or None."""
    if not isinstance(result, MeasureResult):
        return f"returned {type(result).__name__}, not MeasureResult"
    if set(result.parts) != set(measure.parts):
        return f"returned the parts {list(result.parts)}, but its settings_model declares {list(measure.parts)}"
    selected_subjects = set(log.select_subjects(measure))
    for part, values in result.parts.items():
        if missing_keys := [key for key in measure.by if key not in values.by]:
            return f'returned the part "{part}" without grouping it by {missing_keys}'
        keys = ["subject", *values.by]
        if missing_columns := [column for column in [*keys, "value"] if column not in values.table]:
            return f'returned the part "{part}" without the columns {missing_columns}'
        if values.table.duplicated(keys).any():
            return f'returned the part "{part}" with several rows for one value of {keys}'
        if unexpected_subjects := sorted(set(values.table["subject"].tolist()) - selected_subjects):
            return f"returned values for subjects {unexpected_subjects}, which are excluded or not selected by `where`"
    return None
