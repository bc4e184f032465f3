"""`means`: which objects match an instruction."""

from typing import Any

import numpy as np

from wuglab.common.errors import suggest_name
from wuglab.engine.sampling.bindings import Binding, Bindings
from wuglab.engine.sampling.candidate_values import CandidateValues
from wuglab.protocols.models.trials import ObjectSpec, TrialType
from wuglab.stimuli.catalogue import ATTRIBUTES, SCALES

_EXTREME_SIGNS = {"greatest": 1, "least": -1}


def infer_meaning(trial_type: TrialType) -> dict[str, Any]:
    """Return the default `means`: the attributes that the correct option takes from bindings, or {} for none."""
    step = trial_type.main_step
    correct_option = step.options.get(step.correct or "")
    if correct_option is None:
        return {}
    references = {}
    for attribute in ("shape", "colour", "pattern"):
        spec = getattr(correct_option, attribute)
        if spec and len(spec.sources or ()) == 1 and spec.sources[0].startswith("$"):
            references[attribute] = spec.sources[0]
    binding_names = [reference[1:].strip("{}").partition(".")[0] for reference in references.values()]
    instruction = step.say
    if not any(f"{{{name}" in instruction or instruction.partition(".")[0] == f"${name}" for name in binding_names):
        return {}
    # If a foil has all these attributes too, the instruction must distinguish the options by something else.
    foils = [option for option in step.options.values() if option is not correct_option]
    return {} if any(_has_same_attributes(foil, references) for foil in foils) else references


def _has_same_attributes(foil: ObjectSpec, references: dict[str, str]) -> bool:
    """Return whether `foil` takes each attribute in `references` from the same binding or through `same_as`."""
    for attribute, reference in references.items():
        spec = getattr(foil, attribute)
        if not spec or not (spec.same_as or spec.sources == [reference]):
            return False
    return True


class Meaning:
    """A compiled `means`. `spec` is its YAML value, and `keys` its location inside the trial type."""

    def __init__(self, spec: Any, bindings: Bindings, *keys: str | int) -> None:
        if not isinstance(spec, dict):
            raise bindings.get_error_factory(*keys)("expected attributes and their values, such as {shape: $s}.")
        self.bindings = bindings
        self.spec = spec
        self.keys = keys
        self.negated = Meaning(spec["not"], bindings, *keys, "not") if "not" in spec else None
        self.extremes: dict[str, int] = {}
        self.candidates: list[tuple[str, CandidateValues]] = []
        self.entries: dict[str, list[str]] = {}
        for key, value in spec.items():
            create_error = bindings.get_error_factory(*keys, key)
            if key == "not":
                continue
            if key not in (*ATTRIBUTES, "category"):
                raise create_error(
                    f'"{key}" is not an attribute. {suggest_name(key, [*ATTRIBUTES, "category", "not"])}'
                )
            entries = value if isinstance(value, list) else [value]
            if not all(isinstance(entry, str) for entry in entries):
                raise create_error("expected a label, a binding or a list of them.")
            if key in SCALES and isinstance(value, str) and value in _EXTREME_SIGNS:
                self.extremes[key] = _EXTREME_SIGNS[value]
                continue
            self.entries[key] = entries
            if key == "category":
                set_names = ["shapes", "own_shapes"] if bindings.catalogue.custom_categories else ["shapes"]
                shape_names = [item["name"] for name in set_names for item in bindings.set_resolver.built_in_sets[name]]
                self.candidates.append(
                    (
                        "shape",
                        bindings.build_candidates("shape", shape_names, create_error, where={"category": entries}),
                    )
                )
            else:
                self.candidates.append((key, bindings.build_candidates(key, entries, create_error)))

    def match_options(self, items: np.ndarray, options: np.ndarray) -> np.ndarray:
        """Return a (trials, options) mask of the `options` that match the meanings of `items` (trials,)."""
        is_match = ~self.negated.match_options(items, options) if self.negated else np.ones(options.shape, bool)
        for attribute, candidates in self.candidates:
            is_match &= candidates.contains(items[:, None], options[attribute])
        for attribute, sign in self.extremes.items():
            is_match &= sign * options[attribute] == (sign * options[attribute]).max(1, keepdims=True)
        return is_match

    def resolve_for_item(self, row: Binding) -> dict[str, Any]:
        """Return the meaning with the bindings in `row` substituted, as JSON for the log."""
        resolved = {**self.spec, **({"not": self.negated.resolve_for_item(row)} if self.negated else {})}
        for key, entries in self.entries.items():
            create_error = self.bindings.get_error_factory(*self.keys, key)
            items = self.bindings.resolve_items(key, entries, row, create_error)
            values: list[Any] = [item.get(key, item["name"]) for item in items]
            if key in SCALES:
                values = [code / 100 for code in self.bindings.encode_items(key, items, create_error)]
            resolved[key] = values[0] if len(values) == 1 else values
        return resolved
