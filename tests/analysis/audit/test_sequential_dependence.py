"""The audit's test of sequential dependence."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from wuglab.analysis.audit.sequential_dependence import count_matches, pool_sequences
from wuglab.api.results import audit
from wuglab.engine.sampling import trial_order, trial_sequence


def get_result(run):
    return audit(run).set_index("check")["result"]["Sequential dependence"]


def test_the_moments_match_an_enumeration_of_every_order():
    values = np.array([0, 0, 0, 1, 1, 2, 2])
    orders = np.array(list(permutations(values)))
    for lag, _, _, mean, variance in count_matches(values, np.zeros(7, int)):
        matches = (orders[:, lag:] == orders[:, :-lag]).sum(1)
        assert (mean, variance) == pytest.approx((matches.mean(), matches.var()))


@pytest.mark.parametrize(("value_count", "group_size"), [(2, 400), (2, 4), (40, 400)])
def test_p_values_are_not_too_small_under_random_order(value_count, group_size):
    rng = np.random.default_rng(0)
    groups = np.arange(400) // group_size
    values = (np.arange(400) % value_count).reshape(-1, group_size)
    rows = [
        (replicate, "training", "item", *counts)
        for replicate in range(500)
        for counts in count_matches(rng.permuted(values, axis=1).ravel(), groups)
    ]
    columns = ["condition", "phase", "series", "lag", "pairs", "matches", "expected", "variance"]
    p_values = pool_sequences(pd.DataFrame(rows, columns=columns))["p"]
    assert len(p_values) == 500
    assert np.mean(p_values < 0.05) < 0.07


@pytest.mark.parametrize("item_count", [2, 20])
def test_balance_in_blocks_of_one_cycle_is_flagged(study_runner, monkeypatch, item_count):
    changes = {"sets__things": {"from": "shapes", "first": item_count}, "phases__training__count": 400}
    assert get_result(study_runner.run_study(**changes)) == "pass"
    draw_order = trial_order.sample_order

    def draw_in_cycles(decks, balance, count, **options):
        blocks = [draw_order(decks, balance, 2 * item_count, **options) for _ in range(count // (2 * item_count))]
        return trial_order.TrialOrder(*map(np.concatenate, zip(*blocks)))

    monkeypatch.setattr(trial_sequence, "sample_order", draw_in_cycles)
    assert get_result(study_runner.run_study(**changes)) == "flag"


@pytest.mark.parametrize(
    ("phase", "expected"),
    [
        ({"in_a_row": {"of": "position", "at_most": 2}}, "flag"),
        ({"in_a_row": {"of": "instruction", "at_most": 1}}, "pass"),
        ({"order": "fixed"}, "pass"),
        ({"staircase": {"over": "s"}}, "pass"),
        ({"count": 12, "repeat": 50}, "pass"),
    ],
)
def test_a_protocols_own_order_is_flagged_only_if_it_constrains_positions(study_runner, phase, expected):
    changes = {f"phases__training__{key}": value for key, value in ({"count": 600} | phase).items()}
    assert get_result(study_runner.run_study(**changes)) == expected
