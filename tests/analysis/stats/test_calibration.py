"""A small, seeded version of benchmarks/calibration.py. Its limits allow for the error of so few studies."""

from pathlib import Path
from runpy import run_path

import numpy as np
import pytest

benchmark = run_path(str(Path(__file__).parents[3] / "benchmarks" / "calibration.py"))
STUDIES = benchmark["create_simulations"](150)


@pytest.mark.parametrize("name", STUDIES)
def test_true_nulls_are_kept_and_intervals_cover(name):
    count = 100 if name in benchmark["SLOW_ROWS"] else 400
    rejects, covers = benchmark["estimate_error_rates"](STUDIES[name], 8, count)
    slack = 2.5 * np.sqrt(0.065 * 0.935 / count)
    assert not (np.isnan(rejects) and np.isnan(covers))
    assert not rejects > 0.065 + slack and not covers < 0.93 - slack


@pytest.mark.parametrize("name", benchmark["POWER_COMPARISONS"])
def test_power_is_near_the_t_tests(name):
    ours, theirs = benchmark["estimate_power"](benchmark["POWER_COMPARISONS"][name], 8, 200)
    assert theirs > 0.3 and ours > theirs - 0.07
