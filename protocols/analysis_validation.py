"""Static validation of the analysis sections, and warnings about predictions that cannot be supported."""

from collections.abc import Iterable, Iterator
from math import factorial

from wuglab.common.errors import suggest_name
from wuglab.protocols.column_names import REPORT_COLUMNS, SUBJECT_COLUMNS, describe_conflict
from wuglab.protocols.design_index import TAG_SUFFIX, DesignIndex, FilterMapping, intersect_filters
from wuglab.protocols.item_selection import ItemInventory, ItemSelection
from wuglab.protocols.models.agreement_measures import AgreementMeasure, RankCorrelation
from wuglab.protocols.models.analysis import AnalysisPlan
from wuglab.protocols.models.base import KeyPath
from wuglab.protocols.models.conditions import Condition
from wuglab.protocols.models.filters import ValueFilter, parse_label
from wuglab.protocols.models.measures import Accuracy, ChoiceShare, Embeddings, Measure, WordKnowledgeMeasure
from wuglab.protocols.models.predictions import ALPHA, Prediction
from wuglab.protocols.models.spatial_measures import Composition
from wuglab.protocols.pairing import can_pair

AnalysisError = tuple[KeyPath, str]
"""The key path and message of an error."""
ColumnValues = dict[str, list[str] | None]
"""The possible values of each column, or None where the protocol does not list them."""


def find_analysis_errors(
    protocol: AnalysisPlan, conditions: list[Condition], inventory: ItemInventory | None = None
) -> list[AnalysisError]:
    """Return an error for each unknown measure, phase, condition, level, option, tag or field in `protocol`.

    Args:
        protocol: The analysis sections to validate.
        conditions: The expanded conditions of the study.
        inventory: The study's items. If None, item fields and values are not validated.
    """
    validator = _AnalysisValidator(protocol, DesignIndex(conditions), inventory or ItemInventory())
    return list(dict.fromkeys(validator.find_errors()))


class _AnalysisValidator:
    def __init__(self, analyses: AnalysisPlan, design: DesignIndex, inventory: ItemInventory) -> None:
        self.analyses = analyses
        self.design = design
        self.inventory = inventory
        self.invalid_measures: set[str] = set()
        self.columns_by_measure: dict[str, ColumnValues] = {}

    def find_errors(self) -> Iterator[AnalysisError]:
        analyses = self.analyses
        for name, entry in analyses.analysis.items():
            path = ("analysis", name, entry.kind)
            errors = list(self.validate_measure(name, entry.measure, path))
            errors = errors or self.validate_items(entry.measure, {}, path)
            if errors:
                self.invalid_measures.add(name)
            yield from errors
        for index, prediction in enumerate(analyses.predictions):
            yield from self.validate_prediction(prediction, ("predictions", index))
        for index, rule in enumerate(analyses.exclude):
            if rule.measure:
                yield from self.validate_cell(rule.measure, rule.where, ("exclude", index))
        for index, published in enumerate(analyses.published):
            filter_key = "values" if published.values else "where"
            for where, value in self.design.list_published_values(published):
                yield from self.validate_cell(
                    published.measure, where, ("published", index), filter_key, needs_single_value=value is not None
                )
        if analyses.learned.measure:
            yield from self.validate_cell(analyses.learned.measure, analyses.learned.where, ("learned",))
        if analyses.learned.phase:
            yield from self.validate_phases(Measure(phase=[analyses.learned.phase]), ("learned",))
        yield from self.validate_display_names()

    def validate_display_names(self) -> Iterator[AnalysisError]:
        display_names = self.analyses.display_names
        known_names = [*self.design.factors]
        for name, entry in self.analyses.analysis.items():
            known_names += [name, *(f"{name}.{part}" for part in entry.measure.parts)]
        for factor, levels in self.design.factors.items():
            keys = {level: f"{factor}.{level}" for level in levels}
            known_names += [*keys, *keys.values()]
            used_keys = [key if key in display_names else level for level, key in keys.items()]
            texts = [display_names.get(key, key) for key in used_keys]
            for key, text in zip(used_keys, texts):
                if key in display_names and texts.count(text) > 1:
                    yield ("display_names", key), f'two levels of {factor} would be shown as "{text}". Rename one.'
        for key in display_names:
            if key not in known_names:
                yield (
                    ("display_names", key),
                    f'no factor, level or measure named "{key}". {suggest_name(key, known_names)}',
                )

    def validate_phases(self, measure: Measure, path: KeyPath) -> Iterator[AnalysisError]:
        tasks = {
            stage.phase.name: stage.phase.task
            for condition in self.design.conditions.values()
            for stage in condition.timeline.list_stages(include_probes=True)
        }
        for name in measure.phase:
            if name not in tasks:
                yield (*path, "phase"), f'no phase or probe named "{name}". {suggest_name(name, tasks)}'
            elif tasks[name] not in measure.tasks:
                yield (*path, "phase"), f'"{name}" is a {tasks[name]} phase. Name a {" or ".join(measure.tasks)} phase.'
        if not measure.phase and not self.design.get_measure_stages(measure, self.design.conditions):
            yield path, f"this measure has no default phase here. Name one with `phase`. {suggest_name('', tasks)}"

    def validate_measure(self, name: str, measure: Measure, path: KeyPath) -> Iterator[AnalysisError]:
        errors = list(self.validate_phases(measure, path))
        errors += self.validate_filters(self.design.get_between_subject_filters(measure.where), {}, (*path, "where"))
        if errors:
            yield from errors
            return
        columns = self.design.get_measure_columns(measure)
        self.columns_by_measure[name] = columns
        filter_keys = [(key, ("where", key)) for key in measure.where if key != "condition"]
        for key, location in [*filter_keys, *_list_named_keys(measure)]:
            if conflict := describe_conflict(self.design, measure, key):
                yield (*path, *location), conflict
        yield from self.validate_filters(measure.where, columns, (*path, "where"))
        for key, message in measure.find_errors(self.design.get_measure_stages(measure)):
            yield (*path, key), message
        yield from self.validate_named_columns(measure, columns, path)
        if isinstance(measure, Composition):
            phrase_types = columns.get("phrase_type") or []
            for key, phrase_type in ("of", measure.of), ("minus", measure.minus):
                if phrase_type not in phrase_types:
                    message = f'no type of phrase named "{phrase_type}". {suggest_name(phrase_type, phrase_types)}'
                    yield (*path, key), message
        if isinstance(measure, AgreementMeasure):
            yield from self.validate_filters(measure.reference, {}, (*path, "with"))
        if isinstance(measure, Embeddings):
            yield from self.validate_embedding_tags(measure, path)

    def validate_named_columns(self, measure: Measure, columns: ColumnValues, path: KeyPath) -> Iterator[AnalysisError]:
        for key, location in _list_named_keys(measure):
            if location == ("by",) and self.design.is_between_subjects(key):
                if key in SUBJECT_COLUMNS:
                    yield (*path, "by"), f'the report has its own column "{key}". Give the factor another name.'
            elif not _has_column(columns, key):
                yield (*path, *location), self.describe_unknown_column(key, columns)
            elif location == ("by",) and key in REPORT_COLUMNS:
                yield (*path, "by"), f'the report has its own column "{key}". Give the tag another name.'
        if len(set(measure.by)) < len(measure.by):
            yield (*path, "by"), "a column is named twice. Remove the duplicate."

    def validate_embedding_tags(self, measure: Embeddings, path: KeyPath) -> Iterator[AnalysisError]:
        trial_types = [
            trial_type
            for condition in self.design.conditions.values()
            for stage in condition.timeline.list_stages()
            for trial_type in stage.trials.values()
        ]
        tag_names = {tag for trial_type in trial_types for tag in (*trial_type.tags, *trial_type.each)}
        tags = sorted(tag_names | {"trial_type"})
        all_items = ItemSelection(self.design, self.inventory, Accuracy(phase=_list_phase_names(self.design)), {})
        for key, column in ("classes", measure.classes), ("word", measure.word):
            if message := all_items.describe_field_error(column):
                yield (*path, key), message
        if measure.classes not in tags and measure.classes.partition(".")[0] not in tags:
            yield (*path, "classes"), f'no tag named "{measure.classes}". {suggest_name(measure.classes, tags)}'
        if not {measure.word, measure.word.partition(".")[0]} & {*tags, "word", "instruction"}:
            yield (*path, "word"), f'no tag named "{measure.word}". {suggest_name(measure.word, tags)}'

    def validate_items(self, measure: Measure, where: FilterMapping, path: KeyPath) -> list[AnalysisError]:
        """Report unknown fields and labels, and a selection without items. `where` narrows `measure.where`."""
        selection = ItemSelection(self.design, self.inventory, measure, intersect_filters(measure.where, where))
        named_keys = _list_named_keys(measure)
        filter_path = path if where else (*path, "where")
        errors = []
        for key, value_filter in (where or measure.where).items():
            if message := selection.describe_field_error(key) or selection.describe_label_error(key, value_filter):
                errors.append(((*filter_path, key), message))
        if not where:
            for key, location in named_keys:
                if message := selection.describe_field_error(key):
                    errors.append(((*path, *location), message))
        if errors:
            return errors
        # A prediction regroups the measure, so it does not need the columns of `measure.by`.
        required_keys = [key for key, location in named_keys if not where or location != ("by",)]
        message = selection.describe_empty_selection(required_keys)
        return [(path, message)] if message else []

    def describe_unknown_column(self, key: str, columns: ColumnValues) -> str:
        return f'no factor, tag or column named "{key}" here. {suggest_name(key, [*self.design.factors, *columns])}'

    def validate_filters(self, where: FilterMapping, columns: ColumnValues, path: KeyPath) -> Iterator[AnalysisError]:
        design = self.design
        all_levels = [level for levels in design.factors.values() for level in levels]
        are_labels_valid = True
        for key, value_filter in where.items():
            if not design.is_between_subjects(key) and not _has_column(columns, key):
                yield (*path, key), self.describe_unknown_column(key, columns)
                continue
            if key == "condition":
                valid_labels = list(dict.fromkeys([*design.conditions, *all_levels]))
                description = "condition or level"
            else:
                valid_labels = design.factors.get(key, columns.get(key))
                description = f"level of {key}"
            for label in [*(value_filter.one_of or []), *value_filter.none_of]:
                factors = design.find_factors_with_level(label)
                if valid_labels is not None and parse_label(label) not in map(parse_label, valid_labels):
                    are_labels_valid = False
                    yield (*path, key), f'no {description} named "{label}". {suggest_name(label, valid_labels)}'
                elif key == "condition" and len(factors) > 1:
                    yield path, f'"{label}" is a level of {" and ".join(factors)}. Write {{{factors[0]}: {label}}}.'
        if are_labels_valid and not design.select_conditions(where):
            yield path, "no condition has all these levels. Remove or widen a filter."

    def validate_cell(
        self,
        reference: str,
        where: FilterMapping,
        path: KeyPath,
        filter_key: str = "where",
        measure_key: str = "measure",
        needs_single_value: bool = True,
    ) -> Iterator[AnalysisError]:
        """Validate a reference to the values of a measure that `where` selects.

        Args:
            reference: A measure's name, optionally with a part, as in `curve.rate`.
            where: The filters that select the cell.
            path: The key path of the entry that contains the reference.
            filter_key: The key of that entry at which errors in `where` are reported.
            measure_key: The key of that entry at which errors in `reference` are reported.
            needs_single_value: Whether the cell must have one value for each subject.
        """
        design = self.design
        name = reference.partition(".")[0]
        measure_path = (*path, measure_key)
        filter_path = (*path, filter_key)
        if name not in self.analyses.analysis:
            suggestion = suggest_name(name, self.analyses.analysis)
            yield measure_path, f'no measure named "{name}" under analysis. {suggestion}'
            return
        measure, part = self.analyses.resolve_measure(reference)
        if part not in measure.parts:
            yield measure_path, f'{name} has no part "{part}". {suggest_name(part, measure.parts)}'
            return
        if name in self.invalid_measures:
            return
        errors: list[AnalysisError] = []
        for column, value_filter in where.items():
            if column == "condition" and value_filter.one_of:
                continue
            if conflict := describe_conflict(design, measure, column):
                errors.append(((*filter_path, column), conflict))
        errors = errors or list(self.validate_filters(where, self.columns_by_measure[name], filter_path))
        if not errors and design.get_within_subject_filters(where):
            errors = self.validate_items(measure, where, filter_path)
        yield from errors
        if not errors and set(design.select_conditions(where)).isdisjoint(design.select_conditions(measure.where)):
            yield filter_path, f"analysis.{name} excludes these conditions with where. Select other conditions."
        if needs_single_value:
            for key in measure.get_required_keys(part):
                if key not in where and key not in measure.where:
                    yield filter_path, f"{reference} has a value for each {key}. Choose one, as in {{{key}: 1}}."

    def validate_prediction(self, prediction: Prediction, path: KeyPath) -> list[AnalysisError]:
        design = self.design
        relation_path = (*path, prediction.relation)
        varied_keys = prediction.varied_keys
        errors: list[AnalysisError] = []
        if prediction.contrast:
            for _, reference, where in design.list_contrast_terms(prediction):
                errors += self.validate_cell(reference, where, path, "contrast")
        else:
            where = {key: ValueFilter.model_validate({}) for key in varied_keys} | prediction.where
            for error_path, message in self.validate_cell(prediction.measure, where, path):
                errors.append((relation_path if error_path[-1] in varied_keys else error_path, message))
        if not errors and isinstance(prediction.reference, dict):
            first_cell, second_cell = (where for _, _, where in design.list_contrast_terms(prediction))
            errors += self.validate_cell(prediction.measure, second_cell, path, prediction.relation)
            if not errors and self.is_same_cell(first_cell, second_cell):
                errors.append((relation_path, "this compares a cell with itself. Name a different cell."))
        if prediction.correlated_with:
            where = design.get_between_subject_filters(prediction.where)
            errors += self.validate_cell(prediction.correlated_with, where, path, measure_key="correlated_with")
        if errors:
            return errors
        condition_names = design.select_conditions(prediction.where)
        for key in varied_keys:
            levels = {design.conditions[name].levels.get(key, name) for name in condition_names}
            if design.is_between_subjects(key) and len(levels) < 2:
                errors.append(
                    (relation_path, f"{key} has one level here, and {prediction.relation} needs two or more.")
                )
        return errors

    def is_same_cell(self, first: FilterMapping, second: FilterMapping) -> bool:
        if self.design.select_conditions(first) != self.design.select_conditions(second):
            return False
        return self.design.get_within_subject_filters(first) == self.design.get_within_subject_filters(second)


def _list_phase_names(design: DesignIndex) -> list[str]:
    stages = (stage for condition in design.conditions.values() for stage in condition.timeline.list_stages())
    return list(dict.fromkeys(stage.phase.name for stage in stages))


def _list_named_keys(measure: Measure) -> list[tuple[str, KeyPath]]:
    """Return each column that `measure` groups by or reads, with the key under which it is written."""
    keys: list[tuple[str, KeyPath]] = [(key, ("by",)) for key in measure.by]
    keys += [(measure.of, ("of",))] if isinstance(measure, RankCorrelation) else []
    if isinstance(measure, ChoiceShare):
        keys += [(measure.toward, ("toward",)), (measure.against, ("against",))]
    if numeric_column := measure.get_numeric_column():
        key, column = numeric_column
        keys.append((column, (key,)))
    return keys + ([(measure.word, ("word",))] if isinstance(measure, WordKnowledgeMeasure) else [])


def _has_column(columns: ColumnValues, key: str) -> bool:
    # A binding's fields, as in `n.word`, are checked against its items by `validate_items`.
    return key.removesuffix(TAG_SUFFIX) in columns or ("." in key and columns.get(key.partition(".")[0], []) is None)


def find_analysis_warnings(
    protocol: AnalysisPlan, conditions: list[Condition], interactive_kinds: Iterable[str] = ()
) -> list[str]:
    """Return warnings about predictions that the cohort sizes cannot support or that compare with a level name.

    `protocol` must have passed `find_analysis_errors`. `interactive_kinds` is passed to `DesignIndex`.
    """
    design = DesignIndex(conditions, interactive_kinds)
    warnings = []
    strictest_alpha = ALPHA / max(len(protocol.predictions), 1)
    for number, prediction in enumerate(protocol.predictions, 1):
        label = f'Prediction {number} ("{prediction.claim}")'
        cells = [design.select_conditions(where) for _, _, where in design.list_contrast_terms(prediction)]
        sizes = [[design.conditions[condition].subjects.per_condition for condition in cell] for cell in cells]
        min_size = min((size for cell in sizes for size in cell), default=0)
        min_p_value = 0.0
        if prediction.correlated_with:
            is_paired = prediction.paired and can_pair(design, cells[0])
            min_p_value = 2 / factorial(min(min_size if is_paired else sum(sizes[0]), 20))
        remedy = "Raise subjects.per_condition."
        if min_size < 2:
            warnings.append(f"{label} cannot be tested with one subject per condition. {remedy}")
        elif min_p_value >= strictest_alpha:
            # Holm's threshold runs from ALPHA / m, for the smallest p of m, up to ALPHA for the largest.
            if min_p_value >= ALPHA:
                outcome = "can never pass"
            else:
                outcome = "can pass Holm's correction only when other predictions do"
            cause = f"with {min_size} subjects per condition p is at least {min_p_value:.3f}"
            warnings.append(f"{label} {outcome}: {cause}. {remedy}")
        reference_text = f"{prediction.reference:g}" if isinstance(prediction.reference, float) else "0"
        for factor in design.find_factors_with_level(reference_text):
            if reference_text != "0" and factor in design.expand_condition_filter(prediction.where):
                hint = f"For the level, write {{{factor}: {reference_text}}}."
                warnings.append(f"{label} compares with the number {reference_text}. {hint}")
    return warnings
