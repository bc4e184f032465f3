"""A condition's resolved `spatial:` section: templates, phrases and their built-in sets."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wuglab.common.errors import InputError, suggest_name
from wuglab.engine.design.item_sets import SetItem
from wuglab.protocols.loading.document import Document
from wuglab.protocols.models.spatial import RatingTable, Spatial
from wuglab.stimuli.spatial import templates
from wuglab.stimuli.spatial.grammar import SLOTS, generate_phrases
from wuglab.stimuli.spatial.grid_images import render_grid_images


class SpatialLanguage:
    """The templates and phrases of `section`, the YAML value of `spatial:` in `document`."""

    def __init__(self, document: Document, section: dict[str, Any]) -> None:
        spec = document.validate_model(Spatial, section, ("spatial",))
        self.spec = spec
        self.files: list[Path] = []
        if isinstance(spec.templates, RatingTable):
            self.files.append(document.protocol_directory / spec.templates.table)
            self.templates = templates.read_template_table(self.files[0], spec.templates.scale, spec.templates.landmark)
        elif spec.templates == "geometric":
            self.templates = templates.create_geometric_templates()
        else:
            self.templates = templates.load_logan_sadler_templates()
        relation_templates = self.templates.by_relation
        for word, relation in spec.words.items():
            if relation not in relation_templates:
                message = f'no relation named "{relation}". {suggest_name(relation, relation_templates)}'
                raise document.create_error(("spatial", "words", word), message)
        self.word_templates = {
            word: relation_templates[relation] for word, relation in spec.words.items()
        } or relation_templates
        try:
            self.phrases = generate_phrases(
                {name: (form.say, form.rule) for name, form in spec.grammar.items()}, self.word_templates
            )
        except InputError as error:
            raise document.create_error(("spatial", "grammar"), str(error)) from None
        self.cell_indices = {f"r{row}c{column}": index for index, (row, column) in enumerate(self.templates.cells)}
        self._pictures = {0: np.zeros((len(self.cell_indices), 0, 0, 3), np.uint8)}

    @cached_property
    def vocabulary(self) -> list[str]:
        return sorted({word for text in self.phrases for word in text.split()})

    @cached_property
    def sets(self) -> dict[str, list[SetItem]]:
        cells = zip(self.cell_indices, self.templates.cells)
        return {
            "relations": [{"name": word} for word in self.word_templates],
            "cells": [{"name": name, "row": str(row), "col": str(column)} for name, (row, column) in cells],
            "phrases": [
                {"name": text, "type": phrase.phrase_type, "unordered": phrase.unordered_key}
                | dict(zip(SLOTS, (*phrase.words, "", "")))
                for text, phrase in self.phrases.items()
            ],
        }

    def get_pictures(self, resolution: int) -> np.ndarray:
        """Return (cells, resolution, resolution, 3) uint8 images of the target in each grid cell."""
        if resolution not in self._pictures:
            self._pictures[resolution] = render_grid_images(self.templates, resolution)
        return self._pictures[resolution]
