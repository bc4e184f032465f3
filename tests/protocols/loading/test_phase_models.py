import pytest

from wuglab.protocols import Condition, load_study
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.protocols.models.spatial_phases import RatePhase, StudyPhase

SPATIAL_PROTOCOL = """\
name: grid
subjects: {kind: oracle, per_condition: 1}
spatial: {templates: geometric}
phases:
  - {name: study, task: study, phrases: phrases, until: {at_most: {epochs: 2}}, probes: [{every: 1, phrases: phrases}]}
"""


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"task": "pont"}, 'phases.training.task: no task named "pont" is installed. Did you mean "point"?'),
        ({"task": ["point"]}, "phases.training.task: expected one of navigate, point, rate or study."),
        ({"phrases": "all"}, "phrases is not a setting of a point phase. Remove it, or set task to rate or study."),
        (
            {"probes": [{"every": 5, "trials": "naming", "feedback": False}]},
            'probes.0.feedback: unknown key "feedback"',
        ),
        ({"probes": [{"every": 5, "trials": "naming", "clok": "phase"}]}, 'Did you mean "clock"?'),
        ({"probes": [{"evry": 5, "trials": "naming"}]}, 'Did you mean "every"?'),
        ({"probes": [{"every": 5, "trials": "naming", "count": "many"}]}, "probes.0.count: expected"),
    ],
)
def test_keys_are_validated_against_the_task(study_runner, overrides, expected):
    overrides = {f"phases__training__{key}": value for key, value in overrides.items()}
    assert expected in study_runner.get_check_error(**overrides)


def test_stored_design_restores_the_model_of_each_task(study_runner):
    protocols = {study_runner.naming_protocol: [RoomPhase], SPATIAL_PROTOCOL: [StudyPhase, RatePhase]}
    for text, expected_models in protocols.items():
        [condition] = load_study(study_runner.write_file(text)).conditions
        restored = Condition.model_validate_json(condition.model_dump_json(by_alias=True, exclude_unset=True))
        assert [type(stage.phase) for stage in restored.timeline.list_stages(include_probes=True)] == expected_models
        assert restored == condition
