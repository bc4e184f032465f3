"""A trial type compiled for one subject: its items, and rejection sampling of objects under its constraints."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from wuglab.common.errors import InputError, suggest_name
from wuglab.engine.design.item_sets import ErrorFactory, SetResolver
from wuglab.engine.sampling.bindings import Binding, Bindings, get_binding_tags
from wuglab.engine.sampling.candidate_values import CandidateValues
from wuglab.engine.sampling.instruction_semantics import Meaning, infer_meaning
from wuglab.engine.sampling.trial_steps import ItemStep, TrialLayout, resolve_correct_choices, resolve_item_steps
from wuglab.protocols.loading.document import ErrorCollector
from wuglab.protocols.models.trials import AttributeSpec, ObjectSpec, TrialType
from wuglab.stimuli.catalogue import ATTRIBUTES, COLOURS, PATTERNS, RELATION_OFFSETS, SCALES, SHAPES, Catalogue
from wuglab.stimuli.room.scene import OBJECT_DTYPE

MAX_ATTEMPTS = 50_000  # samples of one trial before its constraints are reported as unsatisfiable
_DEFAULT_SOURCES = {
    "shape": list(SHAPES),
    "colour": list(COLOURS),
    "pattern": list(PATTERNS),
    "relation": list(RELATION_OFFSETS)[1:],
    **{name: list(scale.named_values) for name, scale in SCALES.items() if scale.named_values},
}
# The code that each attribute must have on a card, which shows its picture unchanged.
_CARD_CODES = {"pattern": 0, "shade": 100, "morph": 0, "hue": 0}
_MIN_CHANNEL_RANGE = 24  # of 255: with a smaller range, a hue or a shade is not visible
_COMPARISONS = {"different_from": np.not_equal, "greater_than": np.greater, "less_than": np.less}


@dataclass(frozen=True)
class TrialItem:
    """A row of the log's `items` table."""

    trial_type: str
    instruction: str
    tags: dict[str, str]
    meaning: dict[str, Any] | None
    object_names: list[str]
    option_count: int
    """The number of options, or else of labels, in the main step."""
    answer: int
    """An index into the main step's choices, or -1."""
    steps: tuple[ItemStep, ...] = ()
    """Empty for a trial of one display with options and no exemplar."""
    is_sequence: bool = False
    """Whether the answers vary by trial. `answer` is then 0, and means only that there is one."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The keys or ratings of the main step. They follow the objects in the logged `names`."""
        return next((step.choices for step in self.steps if step.is_main and step.response != "options"), ())

    @property
    def choice_offset(self) -> int:
        """The index of the main step's first choice in the logged `names`."""
        return len(self.object_names) if self.labels else 0

    def list_steps(self) -> tuple[ItemStep, ...]:
        """Return `steps`, or else the one step of the trial."""
        if self.steps:
            return self.steps
        choices = tuple(self.object_names[: self.option_count])
        objects = tuple(range(len(self.object_names)))
        return (ItemStep(self.instruction, "options", choices, self.answer, objects, (), is_main=True),)

    def list_instructions(self) -> list[str]:
        """Return the main step's instruction, and those of the other steps that have one."""
        return [self.instruction, *(step.instruction for step in self.steps if step.instruction and not step.is_main)]

    def to_row(self) -> dict[str, Any]:
        """Return the fields under the column names of the `items` table."""
        return {
            "trial_type": self.trial_type,
            "instruction": self.instruction,
            "tags": self.tags,
            "meaning": self.meaning,
            "names": [*self.object_names, *self.labels],
            "options": self.option_count,
            "answer": -1 if self.answer < 0 or self.is_sequence else self.choice_offset + self.answer,
        }


@dataclass
class AttributeRule:
    """How one attribute of one object is sampled: from `candidates`, or copied from object `source_index`."""

    object_index: int
    attribute: str
    candidates: CandidateValues | None = None
    source_index: int | None = None
    excluded_values: CandidateValues | None = None
    comparisons: list[tuple[str, int]] = field(default_factory=list)


class TrialSampler:
    """Samples the objects of one trial type. Objects are indexed as in `object_names`: the options, then the others.

    Args:
        name: The trial type's name.
        trial_type: Its settings.
        set_resolver: The subject's sets.
        catalogue: Encodes labels.
        withheld: Each combination of attribute codes that `never_shows` forbids.
        max_object_size: The largest size that the layout allows.
    """

    def __init__(
        self,
        name: str,
        trial_type: TrialType,
        set_resolver: SetResolver,
        catalogue: Catalogue,
        withheld: list[dict[str, int]],
        max_object_size: float,
    ) -> None:
        self.name = name
        self.trial_type = trial_type
        self.catalogue = catalogue
        self.max_object_size = max_object_size
        bindings = Bindings(name, trial_type, set_resolver, catalogue)
        self.bindings = bindings
        self.main_step = trial_type.main_step
        self.main_path = trial_type.get_step_path(trial_type.main_step_index)
        self.option_count = len(self.main_step.options)
        self.locations = trial_type.list_object_locations()
        self.object_names = [location.name for location in self.locations]
        for index, object_name in enumerate(self.object_names):
            if (first_index := self.object_names.index(object_name)) < index:
                other = "an option" if first_index < self.option_count else "an earlier object"
                message = f'"{object_name}" is also the name of {other}. Rename either object.'
                raise bindings.get_error_factory(*self.get_key_path(index)[:-1])(message)
        self.withheld: dict[tuple[str, ...], list[int]] = {}
        for codes in withheld:
            self.withheld.setdefault(tuple(codes), []).append(_pack_codes(list(codes.values())))
        meaning_spec = infer_meaning(trial_type) if trial_type.means is None else trial_type.means
        keys = (*self.main_path, "options", self.main_step.correct or "") if trial_type.means is None else ("means",)
        self.errors = ErrorCollector()
        self.meaning = None
        with self.errors.collect_errors():
            self.meaning = Meaning(meaning_spec, bindings, *keys) if meaning_spec else None
        say_texts = self._substitute_for_items(self.main_step.say, *self.main_path, "say")
        self.instructions = [" ".join(text.split()) for text in say_texts]
        correct_options = self._resolve_correct_options()
        tags = {key: self._substitute_for_items(text, "tags", key) for key, text in trial_type.tags.items()}
        self.landmarks: dict[int, int] = {}
        self.fixed_positions: dict[int, tuple[float, float]] = {}
        rules = [rule for name in self.object_names for rule in self._build_object_rules(name)] if bindings.rows else []
        self.errors.raise_if_any()
        steps = [()] * len(bindings.rows) if trial_type.is_simple else resolve_item_steps(trial_type, bindings)
        self.rules = self._sort_rules(rules)
        self._check_cards()
        self.items = [
            self._create_item(
                row,
                self.instructions[index],
                correct_options[index],
                {key: texts[index] for key, texts in tags.items()},
                steps[index],
            )
            for index, row in enumerate(bindings.rows)
        ]
        self.answers = np.array([item.answer for item in self.items], int)

    @cached_property
    def layout(self) -> TrialLayout:
        candidate_lists = [rule.candidates for rule in self.rules if rule.attribute == "relation" and rule.candidates]
        relations = {
            self.catalogue.labels["relation"][code] for candidates in candidate_lists for code in candidates.codes
        }
        return TrialLayout(self.trial_type, self.landmarks, self.fixed_positions, relations, self.max_object_size)

    def _substitute_for_items(self, text: str, *keys: str | int) -> list[str]:
        """Return `text` for each item. After an error it is left unchanged, so that other keys are validated too."""
        texts = [text] * len(self.bindings.rows)
        with self.errors.collect_errors():
            texts = [
                self.bindings.substitute_bindings(row, text, self.bindings.get_error_factory(*keys))
                for row in self.bindings.rows
            ]
        return texts

    def _resolve_correct_options(self) -> list[str]:
        """Return the name of each item's correct option or label, or "" for none."""
        names = []
        with self.errors.collect_errors():
            names = resolve_correct_choices(self.main_step, self.main_path, self.bindings)
        return names

    def _create_item(
        self, row: Binding, instruction: str, correct_option: str, tags: dict[str, str], steps: tuple[ItemStep, ...]
    ) -> TrialItem:
        choices = self.main_step.choices
        answer = choices.index(correct_option) if correct_option else -1
        return TrialItem(
            trial_type=self.name,
            instruction=instruction,
            tags=get_binding_tags(row) | tags,
            meaning=self.meaning.resolve_for_item(row) if self.meaning else None,
            object_names=self.object_names,
            option_count=len(choices),
            answer=0 if self.trial_type.sequence else answer,
            steps=steps,
        )

    def get_key_path(self, object_index: int) -> tuple[str | int, ...]:
        """Return the keys that lead from the trial type to an object."""
        location = self.locations[object_index]
        return *self.trial_type.get_step_path(location.step_index), location.section, location.name

    def _build_object_rules(self, name: str) -> Iterator[AttributeRule]:
        """Yield the attribute rules of the object `name`, and record its landmark or fixed position."""
        index = self.object_names.index(name)
        object_spec = self._get_object_spec(index)
        placement = object_spec.place
        if placement and placement.at:
            self.fixed_positions[index] = placement.at
        elif placement:
            landmark_name = placement.to or ""
            scenery = self.trial_type.list_steps()[self.locations[index].step_index].scenery
            landmark = scenery.get(landmark_name)
            if landmark is None or (landmark.place and landmark.place.to):
                create_error = self.bindings.get_error_factory(*self.get_key_path(index), "place", "to")
                hint = suggest_name(landmark_name, scenery)
                self.errors.add_error(create_error(f'"{landmark_name}" must be scenery that has no place.to. {hint}'))
            else:
                self.landmarks[index] = self.object_names.index(landmark_name)
        for attribute in ATTRIBUTES:
            spec = (placement and placement.relation) if attribute == "relation" else getattr(object_spec, attribute)
            if spec:
                with self.errors.collect_errors():
                    yield self._build_attribute_rule(index, attribute, spec)

    def _get_object_spec(self, object_index: int) -> ObjectSpec:
        return self.locations[object_index].spec

    def _get_other_index(self, object_index: int, name: str, create_error: ErrorFactory) -> int:
        """Return the index of the object `name`, which must differ from `object_index`."""
        other_names = [other for other in self.object_names if other != self.object_names[object_index]]
        if name not in other_names:
            raise create_error(f'no other object named "{name}". {suggest_name(name, other_names)}')
        return self.object_names.index(name)

    def _build_attribute_rule(self, object_index: int, attribute: str, spec: AttributeSpec) -> AttributeRule:
        attribute_keys = ("place", attribute) if attribute == "relation" else (attribute,)
        create_error = self.bindings.get_error_factory(*self.get_key_path(object_index), *attribute_keys)
        if spec.same_as:
            source_index = self._get_other_index(object_index, spec.same_as, create_error)
            return AttributeRule(object_index, attribute, source_index=source_index)
        if (spec.greater_than or spec.less_than) and attribute not in SCALES:
            raise create_error(f"{attribute} is unordered, so it has no greater_than or less_than. Use different_from.")
        sources = _DEFAULT_SOURCES.get(attribute) if spec.sources is None else spec.sources
        if sources is None:
            raise create_error(f"{attribute} has no default values. List them, as in {{from: [0.1, 0.2]}}.")
        # Bindings in `except` are excluded by rejection sampling, so that all items can use one candidate list.
        excluded_references = [entry for entry in spec.without if entry.startswith("$")]
        excluded_labels = [entry for entry in spec.without if entry not in excluded_references]
        candidates = self.bindings.build_candidates(attribute, sources, create_error, excluded_labels, spec.where)
        if not candidates.counts.all():
            instruction = self.instructions[int(candidates.counts.argmin())]
            raise create_error(f'no {attribute} is left to draw for "{instruction}". Check from, where and except.')
        if attribute == "size" and candidates.codes.max() > round(100 * self.max_object_size):
            largest_size = candidates.codes.max() / 100
            raise create_error(f"objects this large would overlap. Add world: {{largest: {largest_size:g}}}.")
        names_by_operator = {
            "different_from": spec.different_from,
            "greater_than": [spec.greater_than],
            "less_than": [spec.less_than],
        }
        comparisons = [
            (operator, self._get_other_index(object_index, name, create_error))
            for operator, names in names_by_operator.items()
            for name in names
            if name
        ]
        excluded_values = None
        if excluded_references:
            excluded_values = self.bindings.build_candidates(attribute, excluded_references, create_error)
        return AttributeRule(
            object_index, attribute, candidates, excluded_values=excluded_values, comparisons=comparisons
        )

    def _sort_rules(self, rules: list[AttributeRule]) -> list[AttributeRule]:
        """Sort `rules` topologically, so that each `same_as` follows its source."""
        ordered: list[AttributeRule] = []
        while rules:
            unresolved = {(rule.object_index, rule.attribute) for rule in rules}
            resolvable_rules = [rule for rule in rules if (rule.source_index, rule.attribute) not in unresolved]
            if not resolvable_rules:
                raise self.bindings.get_error_factory(*self.get_key_path(rules[0].object_index))(
                    "same_as forms a cycle. Give one of its objects a value."
                )
            ordered += resolvable_rules
            rules = [rule for rule in rules if (rule.source_index, rule.attribute) in unresolved]
        return ordered

    def _find_source_rule(self, object_index: int, attribute: str) -> AttributeRule | None:
        """The rule that draws this attribute's value, following `same_as`; None where it keeps its default."""
        rule = next(
            (rule for rule in self.rules if (rule.object_index, rule.attribute) == (object_index, attribute)), None
        )
        return (
            rule if rule is None or rule.source_index is None else self._find_source_rule(rule.source_index, attribute)
        )

    def _has_explicit_colour(self, object_index: int) -> bool:
        return "colour" in self._get_object_spec(object_index).model_fields_set

    def _check_cards(self) -> None:
        """Reject an attribute that would be logged for a picture card, but not rendered on it."""
        for object_index, name in enumerate(self.object_names if self.catalogue.cards else ()):
            shape = self._find_source_rule(object_index, "shape")
            if shape is None or shape.candidates is None:
                continue
            has_card = shape.candidates.contains_any(self.catalogue.is_card[shape.candidates.codes])
            invalid_attributes = ["colour"] if self._has_explicit_colour(object_index) and has_card.any() else []
            for attribute, code in _CARD_CODES.items():
                rule = self._find_source_rule(object_index, attribute)
                if (
                    rule
                    and rule.candidates
                    and (has_card & rule.candidates.contains_any(rule.candidates.codes != code)).any()
                ):
                    invalid_attributes.append(attribute)
            problem = f"{name} can be a picture card, which is always drawn as its file shows it"
            for attribute in invalid_attributes:
                remedy = f"Remove {attribute}, or give each variant a separate picture."
                self.errors.add_error(
                    self.bindings.get_error_factory(*self.get_key_path(object_index), attribute)(f"{problem}. {remedy}")
                )
            if (
                not invalid_attributes
                and object_index < self.option_count
                and has_card.any()
                and _refers_to_colour(self.meaning)
            ):
                self.errors.add_error(
                    self.bindings.get_error_factory("means")(f"{problem}, and has no colour. Remove colour from means.")
                )
        self.errors.raise_if_any()

    @cached_property
    def _colour_modifiers(self) -> list[tuple[int, str]]:
        """The (object index, attribute) of each hue, and of each shade whose colour is not set by the protocol."""
        return [
            (rule.object_index, rule.attribute)
            for rule in self.rules
            if rule.attribute == "hue" or (rule.attribute == "shade" and self._has_default_colour(rule.object_index))
        ]

    def _has_default_colour(self, object_index: int) -> bool:
        source = self._find_source_rule(object_index, "colour")
        return source is not None and not self._has_explicit_colour(source.object_index)

    def _evaluate_colour_visibility(self, objects: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        for object_index, attribute in self._colour_modifiers:
            channels = self.catalogue.colour_channels[objects["colour"][:, object_index]]
            code = objects[attribute][:, object_index]
            if attribute == "hue":
                is_visible = (code == 0) | (np.ptp(channels, axis=1) >= _MIN_CHANNEL_RANGE)
            else:
                is_visible = (code <= 100) | (255 - channels.min(1) >= _MIN_CHANNEL_RANGE)
            name = self.object_names[object_index]
            yield f"{name}'s {attribute} would not be visible on white, grey or black", is_visible

    def sample_unconstrained(self, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return (trials, objects) records for `items` (trials,), sampled without regard to the constraints."""
        objects = np.zeros((len(items), len(self.object_names)), OBJECT_DTYPE)
        for attribute, scale in SCALES.items():
            objects[attribute] = round(100 * scale.default)
        for rule in self.rules:
            column = objects[rule.attribute]
            column[:, rule.object_index] = (
                rule.candidates.sample_codes(items, rng) if rule.candidates else column[:, rule.source_index]
            )
        return objects

    def evaluate_constraints(self, items: np.ndarray, objects: np.ndarray) -> Iterator[tuple[str, Any]]:
        """Yield each constraint's failure description, and a (trials,) mask of the trials that satisfy it.

        Args:
            items: (trials,) indices into `self.items`.
            objects: (trials, objects) records of OBJECT_DTYPE.
        """
        for rule in self.rules:
            column = objects[rule.attribute]
            object_name = self.object_names[rule.object_index]
            if rule.excluded_values:
                yield (
                    f"{object_name}'s {rule.attribute} is always excluded by except",
                    ~rule.excluded_values.contains(items, column[:, rule.object_index]),
                )
            for operator, other_index in rule.comparisons:
                other_name = self.object_names[other_index]
                description = f"{object_name}'s {rule.attribute} cannot be {operator.replace('_', ' ')} {other_name}'s"
                yield description, _COMPARISONS[operator](column[:, rule.object_index], column[:, other_index])
        yield from self._evaluate_colour_visibility(objects)
        for attributes, forbidden in self.withheld.items():
            is_withheld = np.isin(
                _pack_codes([objects[attribute].astype(np.int64) for attribute in attributes]), forbidden
            )
            yield f"it needs a {' and '.join(attributes)} that the phase's never_shows forbids", ~is_withheld.any(1)
        if self.meaning:
            is_match = self.meaning.match_options(items, objects[:, : self.option_count])
            answer = self.answers[items, None]
            is_correct = np.arange(self.option_count) == answer
            yield "the correct option does not match `means`", (is_match | ~is_correct).all(1)
            yield "a foil also matches the instruction", (~is_match | is_correct | (answer < 0)).all(1)

    def satisfies_constraints(self, items: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """Return a (trials,) mask of the rows of `objects` (trials, objects) that satisfy every constraint."""
        return np.all(
            [
                np.ones(len(items), bool),
                *(is_satisfied for _, is_satisfied in self.evaluate_constraints(items, objects)),
            ],
            0,
        )

    def sample_objects(self, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return (trials, objects) records for `items` (trials,), uniform over those that satisfy the constraints.

        Raises:
            InputError: MAX_ATTEMPTS samples of one trial were all rejected.
        """
        objects = self.sample_unconstrained(items, rng)
        failed_rows = np.flatnonzero(~self.satisfies_constraints(items, objects))
        attempt_count = 1
        while len(failed_rows):
            # Attempts double each round, for fewer trials at a time, so unsatisfiable constraints are detected early.
            attempt_count = min(2 * attempt_count, MAX_ATTEMPTS)
            batch_rows = failed_rows[: max(1, MAX_ATTEMPTS // attempt_count)]
            repeated_items = np.repeat(items[batch_rows], attempt_count)
            samples = self.sample_unconstrained(repeated_items, rng)
            is_valid = self.satisfies_constraints(repeated_items, samples).reshape(len(batch_rows), attempt_count)
            has_valid_sample = np.asarray(is_valid.any(1))
            if attempt_count == MAX_ATTEMPTS and not has_valid_sample[0]:
                raise self._create_unsatisfiable_error(repeated_items, samples)
            objects[batch_rows[has_valid_sample]] = samples.reshape(len(batch_rows), attempt_count, -1)[
                has_valid_sample, is_valid[has_valid_sample].argmax(1)
            ]
            failed_rows = np.concatenate([batch_rows[~has_valid_sample], failed_rows[len(batch_rows) :]])
            if len(batch_rows) < len(failed_rows) + has_valid_sample.sum() and has_valid_sample.all():
                attempt_count = max(1, attempt_count // 4)
        return objects

    def _create_unsatisfiable_error(self, items: np.ndarray, objects: np.ndarray) -> InputError:
        """Return an error that names the constraint that rejects the last remaining sample in `objects`."""
        is_valid = np.ones(len(items), bool)
        cause = ""
        for description, is_satisfied in self.evaluate_constraints(items, objects):
            is_valid &= is_satisfied
            if not is_valid.any():
                cause = description
                break
        instruction = self.items[items[0]].instruction
        return self.bindings.get_error_factory()(
            f'no trial can be drawn for "{instruction}": {cause}. Add candidate values, or remove a constraint.'
        )


def _refers_to_colour(meaning: Meaning | None) -> bool:
    return meaning is not None and ("colour" in meaning.spec or _refers_to_colour(meaning.negated))


def _pack_codes(codes: list[Any]) -> Any:
    """Combine integer codes, or arrays of them, into one key with 20 bits per code."""
    return sum(code << (20 * index) for index, code in enumerate(codes))
