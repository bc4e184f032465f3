"""Power, comparing runs, and export."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.power import TTestPower

from wuglab.analysis.data.column_descriptions import COLUMN_DESCRIPTIONS
from wuglab.analysis.power_analysis import compute_power_curve
from wuglab.analysis.psychds_export import VIEWS
from wuglab.analysis.stats.contrasts import estimate_weighted_contrast
from wuglab.analysis.stats.inference import (
    estimate_contrast,
    estimate_spearman_correlation,
    run_equivalence_test,
    run_omnibus_test,
)
from wuglab.api.queries import sql
from wuglab.api.results import compare, export, power
from wuglab.common.errors import InputError
from wuglab.db.reader import open_database
from wuglab.protocols.models.predictions import Prediction


def test_power_agrees_with_statsmodels(bias_run, bias_report):
    result = power(bias_run, 0.9)
    # The forecast is that of the t test with the same p in the six pilot subjects.
    effect_size = stats.t.isf(bias_report.predictions["p"][1] / 2, 5) / np.sqrt(6)
    assert effect_size == approx(abs(bias_report.predictions["effect_size"][1]), rel=0.03)
    assert result["needed"][1] == np.ceil(TTestPower().solve_power(effect_size, alpha=0.05 / 4, power=0.9))
    assert result["needed"][1] < result["cautious"][1] and result["needed"][3] <= 3
    assert pd.isna(result["needed"][2]) and "not in the predicted direction" in result["note"][2]


def simulate_censored_contrast(rng, n):
    times = rng.exponential(np.repeat([2.5, 1], n))
    condition, replicate = np.divmod(np.arange(2 * n), n)
    design = {"condition": condition, "cell": condition, "replicate": replicate}
    return estimate_weighted_contrast(
        pd.DataFrame(design | {"value": np.minimum(times, 3), "event": times < 3}), [1, -1], 0, False
    )


def simulate_equivalence_test(rng, n):
    values = rng.normal(0.1, size=n)
    return run_equivalence_test(lambda reference: estimate_contrast([values], reference), 0, 0.8)


@pytest.mark.parametrize(
    ("claim", "study"),
    [
        ({"depends_on": "x"}, lambda rng, n: run_omnibus_test([rng.normal([0, 0.4, 0.9], size=(n, 3))], [3])),
        (
            {"greater_than": 0},
            lambda rng, n: estimate_spearman_correlation(*(rng.normal(size=(2, n)) + 1.2 * rng.normal(size=n))),
        ),
        ({"greater_than": 0}, simulate_censored_contrast),
        ({"equivalent_to": 0, "within": 0.8}, simulate_equivalence_test),
    ],
)
def test_forecast_power_is_what_simulation_gives(claim, study):
    rng = np.random.default_rng(3)
    forecast = compute_power_curve(Prediction(claim="c", measure="m", **claim), study(rng, 1000), 1000, 0.05)[16 - 2]
    assert forecast == approx(np.mean([study(rng, 16).p < 0.05 for _ in range(300)]), abs=0.1)


def test_compare_sets_runs_side_by_side(bias_run, bias_report, run_study, tmp_path):
    changes = {"subjects.per_condition": 3, "phases.training.until.at_most.trials": 1500}
    result = compare([bias_run, run_study("bias", subjects="random", set=changes)], tmp_path)
    first, second = result.predictions["run"].unique()
    verdicts = result.predictions.groupby("run", observed=True)["verdict"].agg(list)
    assert verdicts[first] == bias_report.predictions["verdict"].tolist() and set(verdicts[second]) == {"inconclusive"}
    rows = result.tables["bias"].query("condition == 'colours-only'")[["estimate", "sd", "subjects"]].to_numpy()
    expected = stats.ttest_ind_from_stats(*rows[1], *rows[0], equal_var=False)
    difference = result.tables["bias.differences"].iloc[0]
    assert (difference["statistic"], difference["p"]) == approx((expected.statistic, expected.pvalue))
    # The planted run's subjects all had a probe at 2,000 trials; these stopped before theirs.
    assert "the probe at 0 trials" in result.path.read_text(encoding="utf-8")
    assert "scripted controls that chose at random" in result.path.read_text(encoding="utf-8")


def test_compare_refuses_what_it_cannot_or_must_not_do(bias_run, classes_run, copy_and_modify_log, tmp_path):
    with pytest.raises(InputError, match="runs of one protocol"):
        compare([bias_run, classes_run], tmp_path / "out")
    with pytest.raises(InputError, match="two or more different runs"):
        compare([bias_run, bias_run], tmp_path / "out")
    with pytest.raises(InputError, match="its own report"):
        compare([bias_run, copy_and_modify_log(bias_run, "")], bias_run)


def test_export_keeps_the_rules_of_psych_ds(classes_run, tmp_path):
    output_directory = export(classes_run, tmp_path)
    description = json.loads((output_directory / "dataset_description.json").read_text(encoding="utf-8"))
    assert (description["@context"], description["@type"]) == ("https://schema.org/", "Dataset")
    assert description["name"] and description["description"]
    declared = {variable["name"] for variable in description["variableMeasured"] if variable["description"]}
    tables = {path.name: pd.read_csv(path) for path in (output_directory / "data").iterdir()}
    assert all(re.fullmatch(r"[a-z]+-[a-zA-Z0-9]+(_[a-z]+-[a-zA-Z0-9]+)*_data\.csv", name) for name in tables)
    assert {column for table in tables.values() for column in table} == declared
    logged = sql(classes_run, "SELECT trial, instruction, choice, score FROM trials WHERE subject = 7 ORDER BY trial")
    pd.testing.assert_frame_equal(tables["study-plantedclasses_subject-07_data.csv"][list(logged)], logged)
    with pytest.raises(InputError, match="not an empty directory"):
        export(classes_run, tmp_path)


def test_every_exportable_column_has_a_description(classes_run):
    with open_database(classes_run) as connection:
        cursors = [
            connection.execute(f"SELECT * FROM {x} LIMIT 0") for x in ("subjects", "blocks", "assignments", *VIEWS)
        ]
        columns = {column[0] for cursor in cursors for column in cursor.description}
    assert columns == COLUMN_DESCRIPTIONS.keys()
