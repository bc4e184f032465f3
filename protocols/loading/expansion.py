"""Expands a protocol to one condition: substitutes variables, unrolls loops and validates every part."""

import json
from itertools import product
from math import prod
from typing import Any

from pydantic import BaseModel

from wuglab.common.errors import InputError, suggest_name
from wuglab.protocols.loading.document import Document, ErrorCollector
from wuglab.protocols.loading.phase_models import select_phase_model, validate_probe_keys
from wuglab.protocols.loading.substitution import (
    find_key_collisions,
    find_unresolved_variables,
    substitute_variables,
    walk_strings,
)
from wuglab.protocols.models.base import KeyPath
from wuglab.protocols.models.cohort import Subjects, World
from wuglab.protocols.models.conditions import Condition, Stage, StageGroup
from wuglab.protocols.models.phases import Loop, Phase, Probe
from wuglab.protocols.models.protocol import Protocol
from wuglab.protocols.models.sets import SetSpec
from wuglab.protocols.models.trials import TrialType

MAX_STAGE_COUNT = 5000  # over all conditions

Variables = dict[str, Any]
Tags = dict[str, str]


class ConditionExpander:
    """Expands the conditions of a protocol in turn. Each error is added to `errors`, and expansion continues."""

    def __init__(self, document: Document, protocol: Protocol, errors: ErrorCollector) -> None:
        self.document = document
        self.protocol = protocol
        self.errors = errors
        self.is_complete = True
        """False once a phase or trial type has been omitted because it is invalid."""
        self._stage_count = 0
        self._phase_paths: dict[str, KeyPath] = {}
        self._validated_models: dict[tuple[KeyPath, str], Any] = {}

    def expand_condition(self, levels: dict[str, str], variables: Variables) -> Condition | None:
        """Return the condition with these factor `levels` and `variables`, or None if a section is invalid."""
        protocol = self.protocol
        self._phase_paths = {}
        subjects = self._expand_model(Subjects, protocol.subjects, ("subjects",), variables)
        world = self._expand_model(World, protocol.world, ("world",), variables)
        timeline = self._expand_group(protocol.phases, ("phases",), variables, {})
        spatial = self._substitute_variables(protocol.spatial, ("spatial",), variables)
        if subjects is None or world is None or not self._check_resolved(spatial, ("spatial",), variables):
            self.is_complete = False
            return None
        return Condition(
            name="/".join(levels.values()) or "all",
            levels=levels,
            variables=variables,
            subjects=subjects,
            world=world,
            spatial=spatial,
            timeline=timeline,
        )

    def validate_unused_definitions(self, variables: Variables) -> None:
        """Validate the sets and trial types that no phase refers to."""
        validated_paths = {path[:2] for path, _ in self._validated_models}
        for section, model in ("sets", SetSpec), ("trials", TrialType):
            for name, raw in getattr(self.protocol, section).items():
                data = substitute_variables(raw, variables)
                bindings = data.get("each") or {} if isinstance(data, dict) else {}
                unresolved_names = (reference for _, reference in find_unresolved_variables(data))
                if (section, name) not in validated_paths and all(key in bindings for key in unresolved_names):
                    self._validate_model(model, data, (section, name))

    def _add_error(self, path: KeyPath, message: str) -> None:
        self.errors.add_error(self.document.create_error(path, message))

    def _check_resolved(self, data: Any, path: KeyPath, variables: Variables) -> bool:
        """Add an error for each `$name` that remains in `data`, and return whether there is none."""
        unresolved = list(find_unresolved_variables(data))
        for inner_path, name in unresolved:
            self._add_error((*path, *inner_path), f'no variable named "{name}". {suggest_name(name, variables)}')
        return not unresolved

    def _substitute_variables(self, raw: Any, path: KeyPath, variables: Variables) -> Any:
        for inner_path, key in find_key_collisions(raw, variables):
            self._add_error((*path, *inner_path), f'another variable here is also "{key}". Keep one.')
        return substitute_variables(raw, variables)

    def _expand_model[M: BaseModel](self, model: type[M], raw: Any, path: KeyPath, variables: Variables) -> M | None:
        data = self._substitute_variables(raw, path, variables)
        if path[0] == "trials":
            # In a trial type, a `$name` that remains after substitution is a binding.
            self._check_binding_names(raw, path, variables)
        elif not self._check_resolved(data, path, variables):
            return None
        return self._validate_model(model, data, path)

    def _check_binding_names(self, raw: Any, path: KeyPath, variables: Variables) -> None:
        """Reject a binding with the name of a variable, for which `$name` and `{name}` would differ."""
        if not isinstance(raw, dict) or not isinstance(raw.get("each"), dict):
            return
        used_names = {name for inner_path, name in find_unresolved_variables(raw) if inner_path[0] != "each"}
        for name, values in raw["each"].items():
            if name in variables and name in used_names and values != f"${name}":
                message = f'"{name}" is also a factor or variable, so ${name} could be either. Rename one.'
                self._add_error((*path, "each", name), message)

    def _validate_model[M: BaseModel](self, model: type[M], data: Any, path: KeyPath) -> M | None:
        cache_key = ((*path, model.__name__), json.dumps(data))
        if cache_key not in self._validated_models:
            self._validated_models[cache_key] = None
            with self.errors.collect_errors():
                self._validated_models[cache_key] = self.document.validate_model(model, data, path)
        return self._validated_models[cache_key]

    def _expand_group(self, entries: list[Any], path: KeyPath, variables: Variables, tags: Tags) -> StageGroup:
        children = (self._expand_loop(raw, (*path, index), variables, tags) for index, raw in enumerate(entries))
        return StageGroup(children=[child for child in children if child], path=path)

    def _expand_loop(self, raw: Any, path: KeyPath, variables: Variables, tags: Tags) -> StageGroup | None:
        """Expand one entry of a `phases` list: a phase or a group of phases, with any loop keys."""
        if not isinstance(raw, dict):
            self.is_complete = False
            self._add_error(path, "expected a phase, such as {name: test, trials: [...]}.")
            return None
        is_group = isinstance(raw.get("phases"), list)
        loop_data = {key: raw[key] for key in raw if key != "phases" and (is_group or key in Loop.model_fields)}
        loop = self._expand_model(Loop, loop_data, path, variables)
        self.is_complete &= loop is not None
        if loop is None or loop.skip:
            return None
        if loop.counterbalance != "fixed" and not (is_group or loop.for_each):
            self.is_complete = False
            self._add_error(path, "counterbalance orders for_each or phases. Add one.")
            return None
        self._check_tag_names(loop, loop_data, path, tags)
        self._stage_count += loop.repeat * prod(len(values) for values in loop.for_each.values())
        if self._stage_count > MAX_STAGE_COUNT:
            message = f"the conditions have more than {MAX_STAGE_COUNT:,} phases between them."
            raise self.document.create_error(path, message)

        def expand_iteration(values: Variables, repetition: int) -> Stage | StageGroup | None:
            inner_tags = tags | {name: _format_tag(value) for name, value in values.items()}
            if "repeat" in loop.model_fields_set:
                inner_tags["repeat"] = f"{tags['repeat']}.{repetition}" if "repeat" in tags else str(repetition)
            if not is_group:
                phase_data = {key: raw[key] for key in raw if key not in loop_data}
                return self._expand_stage(phase_data, path, variables | values, inner_tags)
            group = self._expand_group(raw["phases"], (*path, "phases"), variables | values, inner_tags)
            return group if loop.for_each else group.model_copy(update={"counterbalance": loop.counterbalance})

        combinations = [dict(zip(loop.for_each, values)) for values in product(*loop.for_each.values())]
        order = loop.counterbalance if loop.for_each else "fixed"
        repetitions: list[StageGroup] = []
        for repetition in range(1, loop.repeat + 1):
            children = (expand_iteration(values, repetition) for values in combinations)
            repetitions.append(StageGroup(children=list(filter(None, children)), counterbalance=order, path=path))
        return StageGroup(children=[*repetitions], path=path) if any(group.children for group in repetitions) else None

    def _check_tag_names(self, loop: Loop, loop_data: dict[str, Any], path: KeyPath, tags: Tags) -> None:
        for name in loop.for_each:
            is_refined = any(reference == name for _, reference in find_unresolved_variables(loop_data["for_each"]))
            if (name in tags and not is_refined) or (name == "repeat" and "repeat" in loop.model_fields_set):
                message = f'another loop also logs "{name}", and one would replace the other. Rename one.'
                self._add_error((*path, "for_each", name), message)

    def _expand_phase(self, raw: dict[str, Any], path: KeyPath, variables: Variables) -> Phase | None:
        data = self._substitute_variables(raw, path, variables)
        # The phases of a probe may have loop variables, which are substituted when the probe is expanded.
        has_unresolved = any(
            inner_path[:1] != ("probes",) or inner_path[2:3] != ("phases",)
            for inner_path, _ in find_unresolved_variables(data)
        )
        if has_unresolved and not self._check_resolved(data, path, variables):
            return None
        with self.errors.collect_errors():
            return self._validate_model(select_phase_model(self.document, data, path), data, path)
        return None

    def _expand_stage(self, raw: dict[str, Any], path: KeyPath, variables: Variables, tags: Tags) -> Stage | None:
        phase = self._expand_phase(raw, path, variables)
        if phase is None:
            self.is_complete = False
            return None
        first_path = self._phase_paths.setdefault(phase.name, path)
        if first_path != path:
            location = self.document.format_location(first_path)
            self._add_error(path, f'"{phase.name}" is also the name of {location}. Rename one.')
        for name in phase.trial_weights:
            if name not in self.protocol.trials:
                message = f'no trial type named "{name}". {suggest_name(name, self.protocol.trials)}'
                self._add_error((*path, "trials"), message)

        references = phase.list_references()
        raw_trials = {
            name: data
            for name, data in self.protocol.trials.items()
            if name in phase.trial_weights or name in references
        }
        trials = {
            name: self._expand_model(TrialType, data, ("trials", name), variables) for name, data in raw_trials.items()
        }
        set_names = self._find_referenced_sets([substitute_variables(raw_trials, variables), references], variables)
        sets = {
            name: self._expand_model(SetSpec, self.protocol.sets[name], ("sets", name), variables) for name in set_names
        }
        probe_groups = [
            self._expand_probe(probe, phase, (*path, "probes", index), variables, tags)
            for index, probe in enumerate(phase.probes)
        ]
        if phase.probes:
            phase = phase.model_copy(
                update={"probes": list(map(_normalise_probe, phase.probes, probe_groups, strict=True))}
            )

        valid_weights = {name: weight for name, weight in phase.trial_weights.items() if trials.get(name)}
        if not (all(sets.values()) and all(trials.values()) and valid_weights == phase.trial_weights):
            self.is_complete = False
            if not (all(sets.values()) and any(valid_weights.values())):
                return None
            phase = phase.restrict_trial_types(valid_weights)
        return Stage(
            phase=phase,
            tags=tags,
            path=path,
            trials={name: trial_type for name, trial_type in trials.items() if trial_type},
            sets={name: spec for name, spec in sets.items() if spec},
            probes=probe_groups,
        )

    def _expand_probe(self, probe: Probe, parent: Phase, path: KeyPath, variables: Variables, tags: Tags) -> StageGroup:
        settings = probe.get_phase_settings()
        if probe.phases:
            group = self._expand_group(probe.phases, (*path, "phases"), variables, tags)
            if settings or probe.task or any(stage.probes for stage in group.list_stages()):
                self._add_error(path, "with phases, a probe takes only every and clock, and its phases have no probes.")
            return group
        settings |= {"name": probe.name or f"{parent.name}-probe", "task": probe.task or parent.probe_task}
        if settings["task"] == parent.task:
            settings = parent.model_dump(mode="json", include=set(parent.inherited_keys), exclude_unset=True) | settings
        try:
            validate_probe_keys(self.document, settings, path)
        except InputError as error:
            self.errors.add_error(error)
            self.is_complete = False
            return StageGroup(children=[], path=path)
        stage = self._expand_stage(settings | {"learning": False}, path, variables, tags)
        return StageGroup(children=[stage] if stage else [], path=path)

    def _find_referenced_sets(self, data: Any, variables: Variables) -> list[str]:
        """Return the names of the sets that `data` refers to, directly or through other sets."""
        set_names: dict[str, None] = {}
        pending = [data]
        while pending:
            for _, text in walk_strings(pending.pop()):
                name = text.partition(".")[0]
                if name in self.protocol.sets and name not in set_names:
                    set_names[name] = None
                    pending.append(substitute_variables(self.protocol.sets[name], variables))
        return list(set_names)


def _format_tag(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _normalise_probe(probe: Probe, group: StageGroup) -> Probe:
    """Replace the task-specific values of `probe`, which are raw YAML, by those that its phase model parsed."""
    stages = group.list_stages()
    if not (probe.model_extra and stages):
        return probe
    parsed_values = stages[0].phase.model_dump(by_alias=True, exclude_unset=True, include=set(probe.model_extra))
    return probe.model_copy(update=parsed_values)
