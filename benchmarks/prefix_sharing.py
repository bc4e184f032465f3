"""Compares the scores and process CPU time of `method: likelihood` with those of minicons, on one thread.

It needs wuglab[pretrained] and minicons. The inputs are the `coordinates` prompts and sentences of spatial-pretrained.
"""

import time
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from minicons.scorer import IncrementalLMScorer

from wuglab.engine.design.subject_assignment import assign_subjects
from wuglab.protocols import load_study
from wuglab.subjects.pretrained.language import LanguageModel
from wuglab.subjects.pretrained.model_files import locate_model
from wuglab.subjects.pretrained.prompts import Prompt, fill_template
from wuglab.subjects.pretrained.settings import PretrainedSettings

OFFSETS = [{"x": str(x), "y": "3"} for x in (-3, -2, -1, 0)]  # the first sheet


def main() -> None:
    torch.set_num_threads(1)
    study = load_study("spatial-pretrained", size="desk")
    settings = PretrainedSettings.model_validate(assign_subjects(study)[0].settings | {"chat": False})
    words = (study.conditions[0].spatial or {})["words"]
    sentences = [f"The ball is {negation}{word} the box." for negation in ("", "not ") for word in words]
    texts = [fill_template(settings.prompt, offset) for offset in OFFSETS]
    model = LanguageModel(locate_model(settings.model, settings.revision, Path()), settings)
    scorer = IncrementalLMScorer(model.network, "cpu", tokenizer=model.tokenizer)
    model.score_continuations([Prompt("Warm")], [["up"]])

    start_time = time.process_time()
    scores = np.ravel(model.score_continuations([Prompt(text) for text in texts], [sentences] * len(texts)))
    wuglab_seconds = time.process_time() - start_time

    start_time = time.process_time()
    expected = []
    for batch in batched(
        [(text, sentence) for text in texts for sentence in sentences], settings.batch_size, strict=False
    ):
        prefixes, stimuli = map(list, zip(*batch))
        expected += scorer.conditional_score(prefixes, stimuli, reduction=lambda values: values.sum().item())
    minicons_seconds = time.process_time() - start_time

    print(f"{len(scores)} scores; largest difference {np.abs(scores - expected).max():.1e}")
    print(f"CPU time of minicons over that of wuglab: {minicons_seconds / wuglab_seconds:.1f}")


if __name__ == "__main__":
    main()
