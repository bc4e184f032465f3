"""Renders the pictures of gallery.md, as `wuglab preview` does: python docs/gallery.py [STUDY ...]"""

import sys
from itertools import groupby, zip_longest
from pathlib import Path

from PIL import Image

from wuglab.engine.validation.preview import render_preview_trials
from wuglab.engine.validation.validator import load_and_validate_study
from wuglab.protocols import list_bundled_studies
from wuglab.stimuli.rendering.contact_sheet import add_caption, create_contact_sheet

OUTPUT_DIRECTORY = Path(__file__).parent / "images" / "gallery"
TILE_COUNT = 3
COLOUR_COUNT = 128


def render_picture(study_name: str) -> Image.Image:
    """Return sample trials of the study's first condition, from its last trial types, which are usually the tests."""
    study = load_and_validate_study(study_name, overrides={"subjects.per_condition": 1})
    _, samples = next(groupby(render_preview_trials(study, TILE_COUNT), lambda sample: sample.condition))
    samples_by_type = [list(group) for _, group in groupby(samples, lambda sample: sample.trial_type)]
    interleaved = [sample for group in zip_longest(*samples_by_type[-TILE_COUNT:]) for sample in group if sample]
    tiles = [
        add_caption(sample.frame, f"“{sample.instruction}”", sample.trial_type) for sample in interleaved[:TILE_COUNT]
    ]
    return create_contact_sheet(tiles, TILE_COUNT).quantize(COLOUR_COUNT, Image.Quantize.MAXCOVERAGE)


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for name in sys.argv[1:] or list_bundled_studies():
        render_picture(name).save(OUTPUT_DIRECTORY / f"{name}.png", optimize=True)
