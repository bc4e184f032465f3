"""Spatial phrases: their generation from a grammar, their composed templates and their instance counts."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import permutations
from math import perm
from typing import Any

import numpy as np

from wuglab.common.errors import InputError

MAX_PHRASE_COUNT = 20_000
SLOTS = "abc"
SLOT_PATTERN = re.compile(r"\{([^{}]*)\}")

# Each maps (operands, cells) to (cells,), and is commutative.
COMPOSITIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "product": lambda templates: templates.prod(axis=0),
    "geometric-mean": lambda templates: templates.prod(axis=0) ** (1 / len(templates)),
    "minimum": lambda templates: templates.min(axis=0),
    "probabilistic-sum": lambda templates: 1 - (1 - templates).prod(axis=0),
    "maximum": lambda templates: templates.max(axis=0),
    "complement": lambda templates: 1 - templates[0],
}

CompositionRule = str | dict[str, list[Any]]
"""A slot, or one composition's name with the rules that it combines."""


@dataclass(frozen=True)
class Phrase:
    text: str
    phrase_type: str
    words: tuple[str, ...]
    """The words in the slots a, b and c."""
    unordered_key: str
    """The same for phrases of a type that differ only by an order that does not change their meaning."""
    template: np.ndarray
    """(cells,): acceptability from 0 to 1."""


def generate_phrases(
    forms: Mapping[str, tuple[str, CompositionRule]], word_templates: Mapping[str, np.ndarray]
) -> dict[str, Phrase]:
    """Fill the slots of each form with every permutation of distinct words, and return the phrases by text.

    Args:
        forms: For each phrase type, its format string and its composition rule.
        word_templates: For each word, its (cells,) template.
    """
    slots_by_type = {name: sorted(set(SLOT_PATTERN.findall(wording))) for name, (wording, _) in forms.items()}
    phrase_count = sum(perm(len(word_templates), len(slots)) for slots in slots_by_type.values())
    if phrase_count > MAX_PHRASE_COUNT:
        raise InputError(
            f"the grammar generates {phrase_count:,} phrases, and the limit is {MAX_PHRASE_COUNT:,}. Use fewer words."
        )
    phrases: dict[str, Phrase] = {}
    for phrase_type, (wording, rule) in forms.items():
        slots = slots_by_type[phrase_type]
        for words in permutations(word_templates, len(slots)):
            slot_words = dict(zip(slots, words))
            text = " ".join(wording.format_map(slot_words).split())
            if text in phrases:
                raise InputError(
                    f'"{text}" is generated twice, by {phrases[text].phrase_type} and by {phrase_type}. '
                    "Reword one of them."
                )
            expression, template = _evaluate_rule(rule, slot_words, word_templates)
            # Rounding gives mathematically equal values the same rank.
            phrases[text] = Phrase(text, phrase_type, words, f"{phrase_type}: {expression}", template.round(12))
    return phrases


def _evaluate_rule(
    rule: CompositionRule, slot_words: dict[str, str], word_templates: Mapping[str, np.ndarray]
) -> tuple[str, np.ndarray]:
    """Return `rule` as an expression with sorted operands, and its (cells,) template."""
    if isinstance(rule, str):
        return slot_words[rule], word_templates[slot_words[rule]]
    [(composition, operand_rules)] = rule.items()
    operands = [_evaluate_rule(operand_rule, slot_words, word_templates) for operand_rule in operand_rules]
    expressions, templates = zip(*sorted(operands, key=lambda operand: operand[0]))
    return f"{composition}({', '.join(expressions)})", COMPOSITIONS[composition](np.array(templates))


def compute_floor_counts(templates: np.ndarray, max_count: int) -> np.ndarray:
    """Return floor(max_count * templates), rounded first so that 100 * 0.29 gives 29 despite floating-point error."""
    return np.floor((max_count * templates).round(9)).astype(np.int64)


def distribute_over_frames(
    counts: np.ndarray, frame_count: int, use_every_frame: bool, rng: np.random.Generator
) -> np.ndarray:
    """Assign instances to sentence frames, and return (phrases * frame_count, cells) counts.

    Args:
        counts: (phrases, cells) instance counts.
        frame_count: The number of sentence frames.
        use_every_frame: Whether each instance is repeated in every frame. Otherwise it gets one random frame.
        rng: The source of the random frames.
    """
    if use_every_frame:
        return counts.repeat(frame_count, axis=0)
    frame_counts = rng.multinomial(counts, np.full(frame_count, 1 / frame_count))
    return frame_counts.transpose(0, 2, 1).reshape(-1, counts.shape[1])
