"""How much sooner does a cohort reach Table 1's ρ than a plain PyTorch loop at the paper's settings?

python benchmarks/spatial.py      # about two minutes; it needs Logan and Sadler's ratings

Times are CPU seconds of single-threaded processes. The cohort's include starting its worker and writing its log.
The plain loop's are of its training alone.
"""

import argparse
import json
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from scipy.stats import spearmanr
from torch import Tensor, nn

from wuglab.api import run, sql
from wuglab.protocols.models.spatial import Spatial
from wuglab.stimuli.spatial.grammar import compute_floor_counts, generate_phrases
from wuglab.stimuli.spatial.templates import load_logan_sadler_templates

TABLE_1 = {"and": 0.87, "neg": 0.72, "or": 0.79, "single": 0.92, "all": 0.83}
RHO_TOLERANCE = 0.05
TARGET_SPEEDUP = 20
PAD, START, END = range(3)


@dataclass(frozen=True)
class TrainingResult:
    seconds: float
    """CPU seconds for one subject."""
    rho: dict[str, float]
    """The final mean ρ by phrase type."""
    seconds_to_target: float | None = None
    """CPU seconds until ρ first reached Table 1, where that is measured."""


class BaselineDecoder(nn.Module):
    """The paper's decoder from stock layers, sharing no code with `spatial-lm`."""

    def __init__(self, vocabulary_size: int, cells: int) -> None:
        super().__init__()
        self.cells = cells
        self.embed = nn.Sequential(nn.Embedding(vocabulary_size, 15), nn.Dropout(0.3))
        self.drop = nn.Dropout(0.1)
        self.lstm = nn.LSTM(15 + cells, 15, batch_first=True)
        self.out = nn.Linear(15, vocabulary_size)

    def forward(self, tokens: Tensor, cells: Tensor) -> Tensor:
        """The cross-entropy of each next word."""
        location_features = (
            nn.functional.one_hot(cells, self.cells).float()[:, None].expand(-1, tokens.shape[1] - 1, -1)
        )
        states, _ = self.lstm(self.drop(torch.cat([self.embed(tokens[:, :-1]), location_features], dim=2)))
        scores = self.out(states).transpose(1, 2)
        return nn.functional.cross_entropy(scores, tokens[:, 1:], ignore_index=PAD, reduction="none")


def average_by_phrase_type(rho: pd.Series) -> dict[str, float]:
    """Mean ρ, from values indexed by type of phrase."""
    means = {**rho.groupby(level=0).mean().to_dict(), "all": rho.mean()}
    return {str(phrase_type): round(float(mean), 3) for phrase_type, mean in means.items()}


def matches_published_rho(rho: dict[str, float]) -> bool:
    return all(rho[phrase_type] >= published - RHO_TOLERANCE for phrase_type, published in TABLE_1.items())


def train_baseline(seed: int, epochs: int = 64) -> TrainingResult:
    torch.manual_seed(seed)
    grammar = Spatial(templates="geometric").grammar
    phrases = list(
        generate_phrases(
            {name: (definition.say, definition.rule) for name, definition in grammar.items()},
            load_logan_sadler_templates().by_relation,
        ).values()
    )
    words = sorted({word for phrase in phrases for word in phrase.text.split()})
    token_sequences = [
        torch.tensor([START, *(3 + words.index(word) for word in phrase.text.split()), END]) for phrase in phrases
    ]
    tokens = nn.utils.rnn.pad_sequence(token_sequences, batch_first=True)
    templates = np.array([phrase.template for phrase in phrases])
    items = torch.arange(templates.size)
    sentence = tokens[items // templates.shape[1]]
    cell = items % templates.shape[1]
    instances = items.repeat_interleave(torch.from_numpy(compute_floor_counts(templates, 5).ravel()))
    instances = instances[torch.randperm(len(instances))[len(instances) // 10 :]]
    model = BaselineDecoder(3 + len(words), templates.shape[1])
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)
    seconds = 0.0
    seconds_to_target = None
    rho = {}
    for _ in range(epochs):
        start = time.process_time()
        model.train()
        for batch in instances[torch.randperm(len(instances))].split(8):
            optimiser.zero_grad()
            model(sentence[batch], cell[batch]).sum(dim=1).mean().backward()
            optimiser.step()
        seconds += time.process_time() - start
        with torch.no_grad():
            ratings = (
                -(model.eval()(sentence, cell) * (sentence[:, 1:] != END)).sum(dim=1).view(templates.shape).numpy()
            )
        rho = average_by_phrase_type(
            pd.Series(
                [spearmanr(*pair)[0] for pair in zip(ratings, templates)], [phrase.phrase_type for phrase in phrases]
            )
        )
        if matches_published_rho(rho) and seconds_to_target is None:
            seconds_to_target = seconds
    return TrainingResult(seconds, rho, seconds_to_target)


def train_cohort(seed: int, subject_count: int) -> TrainingResult:
    """The condition all/plain of spatial-composition, at its desk size."""
    condition_overrides = {f"factors.taught.{phrase_type}": None for phrase_type in ("and", "neg", "or", "single")}
    condition_overrides |= dict.fromkeys(
        ["factors.sentences.frames", "analysis", "learned", "predictions", "published"]
    )
    with TemporaryDirectory() as run_directory:
        start = sum(os.times()[:4])
        overrides = condition_overrides | {"subjects.per_condition": subject_count}
        run("spatial-composition", Path(run_directory), size="desk", seed=seed, set=overrides, jobs=1, report=False)
        seconds = sum(os.times()[:4]) - start
        rows = sql(run_directory, "SELECT phrase_type, ratings, expected FROM templates WHERE phase = 'test'")
    rho = [spearmanr(json.loads(ratings), json.loads(expected))[0] for _, ratings, expected in rows.to_numpy()]
    return TrainingResult(seconds / subject_count, average_by_phrase_type(pd.Series(rho, rows["phrase_type"])))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--subjects", type=int, default=8)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cohort_result = train_cohort(arguments.seed, arguments.subjects)
    baseline = train_baseline(arguments.seed)
    speedup = baseline.seconds / cohort_result.seconds
    is_target_met = matches_published_rho(cohort_result.rho) and speedup >= TARGET_SPEEDUP
    summary = {
        "cohort": asdict(cohort_result),
        "plain": asdict(baseline),
        "times_faster": speedup,
        "met": is_target_met,
    }
    if baseline.seconds_to_target is not None:
        summary["times_faster_than_stopping_early"] = baseline.seconds_to_target / cohort_result.seconds
    print(json.dumps(summary, indent=2))
    return int(not is_target_met)


if __name__ == "__main__":
    raise SystemExit(main())
