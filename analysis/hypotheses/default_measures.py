"""The measures that a report includes although the protocol does not declare them."""

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.inclusion_criteria import list_training_phases
from wuglab.protocols.models.measures import Accuracy, LearningCurve, Measure, TrialMeanMeasure
from wuglab.protocols.models.phases import Phase


def add_default_measures(log: StudyLog, declared: dict[str, Measure]) -> dict[str, Measure]:
    """Return `declared`, or else a learning curve and accuracy, plus measures for each probe that these omit."""
    measures = declared or _create_basic_measures(log)
    measured_phases = {phase for measure in measures.values() for phase in log.get_measure_phases(measure)}
    stages = [
        stage for condition in log.design_index.conditions.values() for stage in condition.timeline.list_stages(True)
    ]
    probes = {
        stage.phase.name: stage.phase
        for stage in stages
        if stage.is_in_probe and not stage.phase.is_learning and stage.phase.trial_weights
    }
    all_measures = dict(measures)
    for probe in (phase for name, phase in probes.items() if name not in measured_phases):
        for name, measure in _select_probe_measures(log, measures, probe).items():
            title = f"{measure.title or name} in {probe.name}, at equal exposure"
            changes = {"phase": [probe.name], "at": "common", "title": title, "each_subject": False}
            all_measures.setdefault(f"{name}-in-{probe.name}", measure.model_copy(update=changes))
    return all_measures


def _create_basic_measures(log: StudyLog) -> dict[str, Measure]:
    phases = dict.fromkeys(
        phase for condition in log.design_index.conditions.values() for phase in list_training_phases(condition)
    )
    curve: dict[str, Measure] = {"curve": LearningCurve(phase=list(phases))} if phases else {}
    return curve | _create_accuracy_measure(log, [])


def _select_probe_measures(log: StudyLog, measures: dict[str, Measure], probe: Phase) -> dict[str, Measure]:
    """Return the test measures whose trial types `probe` also presents, or else accuracy."""
    matching_measures: dict[str, Measure] = {}
    for name, measure in measures.items():
        phases = (stage.phase for stage in log.design_index.get_measure_stages(measure))
        has_matching_trials = all(
            not phase.is_learning and phase.trial_weights.keys() <= probe.trial_weights.keys() for phase in phases
        )
        if has_matching_trials and isinstance(measure, TrialMeanMeasure):
            matching_measures[name] = measure
    return matching_measures or _create_accuracy_measure(log, [probe.name])


def _create_accuracy_measure(log: StudyLog, phases: list[str]) -> dict[str, Measure]:
    """Return accuracy by name, or an empty mapping if no trial type in `phases` has a correct option."""
    stages = log.design_index.get_measure_stages(Accuracy(phase=phases))
    has_correct_option = any(stage.trials[name].has_answer for stage in stages for name in stage.phase.trial_weights)
    return {"accuracy": Accuracy()} if has_correct_option else {}
