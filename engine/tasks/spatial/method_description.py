"""The methods text on the templates, phrases and instances of a spatial study."""

from sqlite3 import Connection
from typing import Any

from wuglab.common.text_formatting import format_identifier, format_list, format_template
from wuglab.protocols.models.conditions import Condition
from wuglab.protocols.models.spatial import PhraseType, Spatial
from wuglab.protocols.models.spatial_phases import RatePhase, SpatialPhase, StudyPhase

_MAX_LISTED_WORD_COUNT = 20
_WORD_QUERY = """SELECT source, word, json_array_length(expected) FROM word_log WHERE subject =
    (SELECT min(subject) FROM word_log JOIN subject_log USING (subject) WHERE condition = ?)"""
_DEFINITIONS = (
    "Seen phrases had a training instance. Held-out phrases were in no study phase. Pooled phrases are both, and any "
    "that were set for study but had no instance. The baselines are a subject's ratings before any study (untrained); "
    "its training counts, read as P(phrase | cell); the true template of a phrase's first word; and the average of "
    "its words' true templates."
)


def describe_spatial_materials(condition: Condition, log: Connection) -> list[str]:
    """Return sentences on the `spatial` section and spatial phases of `condition`, with the words that `log` holds."""
    settings = Spatial.model_validate(condition.spatial or {})
    sentences = _describe_templates(condition, log)
    sentences += [_describe_phrase_type(name, phrase_type) for name, phrase_type in settings.grammar.items()]
    phases_by_sentence: dict[str, dict[str, None]] = {}
    for stage in condition.timeline.list_stages(include_probes=True):
        if isinstance(stage.phase, SpatialPhase):
            for text in _describe_phase(stage.phase, uses_every_frame=settings.framing == "every"):
                phases_by_sentence.setdefault(text, {})[f"“{format_identifier(stage.phase.name)}”"] = None
    for text, names in phases_by_sentence.items():
        sentences.append(f"During the {format_list(names)} phase{'s' if len(names) > 1 else ''}, {text}")
    return [*sentences, _DEFINITIONS]


def format_set_names(names: list[str]) -> str:
    """Return "the set" or "the sets", followed by `names`."""
    return f"the set{'s' if len(names) > 1 else ''} {format_list(f'“{format_identifier(name)}”' for name in names)}"


def _describe_templates(condition: Condition, log: Connection) -> list[str]:
    rows = log.execute(_WORD_QUERY, (condition.name,)).fetchall()
    if not rows:
        return []
    source, _, cell_count = rows[0]
    words = format_list(f"“{word}”" for _, word, _ in rows)
    if len(rows) > _MAX_LISTED_WORD_COUNT:
        words = f"{len(rows)} relations"
    if source.startswith("logan-sadler-1996"):
        source = "the mean ratings of Logan and Sadler (1996), as transcribed by Ghanimifard and Dobnik (2017)"
    return [
        f"The spatial templates were {source}.",
        f"They gave the fit s, from 0 to 1, of {words} at each of {cell_count} cells.",
    ]


def _describe_phrase_type(name: str, phrase_type: PhraseType) -> str:
    composition = "" if phrase_type.compose is None else f", and its fit was {_format_rule(phrase_type.rule)}"
    return f"A phrase of the type “{name}” had the form “{format_template(phrase_type.say)}”{composition}."


def _format_rule(rule: str | dict[str, list[Any]]) -> str:
    if isinstance(rule, str):
        return rule
    [(operator, operands)] = rule.items()
    return f"{operator}({', '.join(map(_format_rule, operands))})"


def _describe_phase(phase: SpatialPhase, uses_every_frame: bool) -> list[str]:
    sentences = []
    if isinstance(phase, StudyPhase):
        if phase.instances.floor:
            frequency = f"{phase.instances.floor} × s times, rounded down"
        else:
            frequency = f"once for each success in {phase.instances.sample} draws with probability s"
        sentences.append(f"a phrase was presented at a cell {frequency}.")
    if phase.frames != ["{phrase}"]:
        selection = "every one" if uses_every_frame or isinstance(phase, RatePhase) else "one, drawn for each instance,"
        frames = format_list(f"“{format_template(frame)}”" for frame in phase.frames)
        noun = f"{selection} of the frames" if len(phase.frames) > 1 else "the frame"
        sentences.append(f"phrases were set in {noun} {frames}.")
    if phase.cells != ["cells"]:
        sentences.append(f"the cells were those in {format_set_names(phase.cells)}.")
    return sentences
