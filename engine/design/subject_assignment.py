"""Assigns each subject of a cohort its number, condition, seed and drawn settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp, log
from typing import Any

import numpy as np

from wuglab.common.errors import InputError
from wuglab.engine.design.seeding import create_rng
from wuglab.protocols import Condition, Study
from wuglab.subjects.registry import get_subject_spec, load_subject_spec
from wuglab.subjects.spec import SubjectSpec

_CONTINUOUS_SAMPLERS = {
    "uniform": lambda rng, low, high: rng.uniform(low, high),
    "loguniform": lambda rng, low, high: exp(rng.uniform(log(low), log(high))),
    "normal": lambda rng, mean, deviation: rng.normal(mean, deviation),
}
_DISTRIBUTIONS = (*_CONTINUOUS_SAMPLERS, "choice")
_DISTRIBUTION_SYNTAX = (
    "write uniform: [low, high], loguniform: [low, high] above 0, normal: [mean, sd] or choice: [a, b]."
)
_KIND_PATH = ("subjects", "kind")


@dataclass(frozen=True)
class SubjectAssignment:
    """One subject of a cohort. The field names are columns of `subject_log`."""

    subject: int
    condition: str
    replicate: int
    kind: str
    seed: int
    settings: dict[str, Any]

    @property
    def spec(self) -> SubjectSpec:
        """The spec of its kind. A `module:Class` is not imported."""
        return get_subject_spec(self.kind)


def assign_subjects(study: Study, loaded_specs: Mapping[str, SubjectSpec] | None = None) -> list[SubjectAssignment]:
    """Return the cohort replicate by replicate, so that it grows at its end and is balanced whenever it is stopped.

    Args:
        study: The resolved protocol.
        loaded_specs: The result of `load_subject_specs`. Without it a `module:Class` kind's settings are not validated.
    """
    assignments = []
    for replicate in range(max(condition.subjects.per_condition for condition in study.conditions)):
        for rank, condition in enumerate(study.conditions):
            if replicate >= condition.subjects.per_condition:
                continue
            kind_name = condition.subjects.kind
            spec = loaded_specs[kind_name] if loaded_specs else _get_spec(study, kind_name)
            assignment = SubjectAssignment(
                subject=replicate * len(study.conditions) + rank + 1,
                condition=condition.name,
                replicate=replicate,
                kind=kind_name,
                seed=int(create_rng(study.protocol.seed, "subject", condition.name, replicate).integers(2**31)),
                settings=_resolve_settings(study, condition, replicate, spec),
            )
            assignments.append(assignment)
    return assignments


def load_subject_specs(study: Study) -> dict[str, SubjectSpec]:
    """Return the spec of each kind of subject in `study`, by name. This imports users' `module:Class` kinds."""
    kind_names = dict.fromkeys(condition.subjects.kind for condition in study.conditions)
    try:
        return {name: load_subject_spec(name, study.document.protocol_directory) for name in kind_names}
    except InputError as error:
        raise study.document.create_error(_KIND_PATH, str(error)) from error


def _get_spec(study: Study, kind_name: str) -> SubjectSpec:
    try:
        return get_subject_spec(kind_name)
    except InputError as error:
        raise study.document.create_error(_KIND_PATH, str(error)) from None


def _resolve_settings(study: Study, condition: Condition, replicate: int, spec: SubjectSpec) -> dict[str, Any]:
    # The preset's name may be drawn, and so may the settings that it adds.
    written_settings = _sample_settings(study, condition.subjects.model_extra or {}, replicate)
    settings = _sample_settings(study, spec.expand_preset(written_settings), replicate)
    if spec.settings_model is None:
        return settings
    return study.document.validate_model(spec.settings_model, settings, ("subjects",)).model_dump(mode="json")


def _sample_settings(study: Study, values: Mapping[str, Any], replicate: int) -> dict[str, Any]:
    """Return `values` with each distribution replaced by the sample for `replicate`."""
    settings = dict(values)
    for name, value in settings.items():
        if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _DISTRIBUTIONS:
            [(distribution, parameters)] = value.items()
            rng = create_rng(study.protocol.seed, "setting", name, replicate)
            try:
                settings[name] = _sample_setting(distribution, parameters, rng)
            except TypeError, ValueError:
                raise study.document.create_error(("subjects", name), _DISTRIBUTION_SYNTAX) from None
    return settings


def _sample_setting(distribution: str, parameters: Any, rng: np.random.Generator) -> Any:
    if not isinstance(parameters, list):
        raise TypeError
    if distribution == "choice":
        return parameters[rng.integers(len(parameters))]
    return float(_CONTINUOUS_SAMPLERS[distribution](rng, *map(float, parameters)))
