"""Measures recover the known parameters of simulated subjects."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import cosine_distances

from wuglab.analysis.data import subject_history
from wuglab.analysis.hypotheses.group_summaries import summarise_time_series
from wuglab.analysis.measure_result import TimeSeries
from wuglab.analysis.measures.embeddings import compute_silhouettes
from wuglab.analysis.plotting.style import use_report_style
from wuglab.analysis.stats.curve_fitting import fit_curve
from wuglab.api.queries import sql

BIN_TIMES = (np.arange(60) + 0.5) * 200
TRIAL_COUNTS = np.full(60, 2000)


def fit_simulated_curve(family, accuracy):
    return fit_curve(family, BIN_TIMES, np.random.default_rng(0).binomial(TRIAL_COUNTS, accuracy), TRIAL_COUNTS, 0.5)


@pytest.mark.parametrize(
    ("family", "rise_fraction", "midpoint", "rate"),
    [
        ("logistic", 1 / (1 + np.exp(-(BIN_TIMES - 3000) / 500)), 3000, 2),
        ("exponential", 1 - np.exp(-BIN_TIMES / 1000), 693, 1),
    ],
)
def test_curve_parameters_are_recovered(family, rise_fraction, midpoint, rate):
    fit = fit_simulated_curve(family, 0.5 + 0.4 * rise_fraction)
    assert (fit.midpoint, fit.rate, fit.asymptote) == approx((midpoint, rate, 0.9), rel=0.08)


def test_power_curve_has_an_exponent_but_no_asymptote():
    fit = fit_simulated_curve("power", 1 - 0.5 * (1 + BIN_TIMES) ** -0.1)
    assert fit.rate == approx(0.1, rel=0.05) and np.isnan(fit.asymptote)


@pytest.mark.parametrize(
    ("accuracy", "note"),
    [
        (0.5, "never learned"),
        (1.0, "at its best from the start"),
        (0.5 + 0.5 / (1 + np.exp((14000 - BIN_TIMES) / 1500)), "stopped before"),
    ],
)
def test_failed_fit_has_a_note_with_the_cause(accuracy, note):
    fit = fit_simulated_curve("logistic", accuracy)
    assert fit.note.startswith(note) and np.isnan(fit.midpoint)


def test_a_step_has_a_midpoint_but_no_rate():
    fit = fit_simulated_curve("logistic", np.where(BIN_TIMES > 3000, 0.95, 0.5))
    assert fit.is_step and fit.midpoint == approx(3000, abs=50)
    assert not fit_simulated_curve("logistic", 0.5 + 0.45 / (1 + np.exp((3000 - BIN_TIMES) / 200))).is_step


def test_planted_parameters_are_recovered_end_to_end(bias_run, bias_report):
    planted = pd.DataFrame(map(json.loads, sql(bias_run, "SELECT settings FROM subjects ORDER BY subject")["settings"]))
    recovered = bias_report.tables["bias.subjects"].sort_values("subject")
    assert recovered["value"].to_numpy() == approx(10 * planted["bias"].to_numpy(), abs=1)
    curves = bias_report.tables["curve.subjects"].pivot(index="subject", columns="part", values="value")
    assert curves["midpoint"].to_numpy() == approx(planted["midpoint"].to_numpy(), rel=0.15)
    assert (curves["rate"].to_numpy() / planted["rate"] / 1000).median() == approx(1, abs=0.15)
    assert curves["asymptote"].to_numpy() == approx(planted["asymptote"].to_numpy(), abs=0.03)


def test_timeout_counts_as_incorrect_but_not_as_a_choice(bias_run, bias_report, copy_and_modify_log, analyse_run):
    is_test = "block IN (SELECT block FROM blocks WHERE subject = trial_log.subject AND phase IN ('fresh', 'test'))"
    timeout_predicate = f"{is_test} AND (subject = 1 OR (subject = 2 AND serial % 2))"
    run = copy_and_modify_log(
        bias_run, f"UPDATE trial_log SET choice = -1, side = -1, correct = min(correct, 0) WHERE {timeout_predicate}"
    )
    page, tables = analyse_run(run)
    subject_rows = tables["bias.subjects"].rows.set_index("subject")
    query = "SELECT avg(20 * (choice = 'same-shape') - 10) FROM trials WHERE phase = 'test' AND subject = 2"
    assert np.isnan(subject_rows["value"][1]) and subject_rows["value"][2] == approx(sql(run, query).iloc[0, 0])
    assert subject_rows["responded"][[1, 2, 3]].tolist() == [0, 0.5, 1]
    # The comparison keeps the partner of subject 1, and so counts subjects in place of replicates.
    assert page.predictions["n"].tolist() == [5, 6, 6, 11]
    assert set(tables["accuracy-by-subject"].rows.query("subject == 1 and phase == 'fresh'")["accuracy"]) == {0}


def test_only_completed_subjects_are_carried_forward_in_the_mean():
    table = pd.DataFrame(
        {"condition": "a", "subject": [1, 1, 2, 2, 2], "clock": [0, 1, 0, 1, 2], "value": [0.5, 1, 0.5, 0.6, 0.6]}
    )
    time_series = TimeSeries(table, "Accuracy", "Trials")
    held = summarise_time_series(table, ["condition"], time_series, completed_subjects={1, 2})
    assert held["estimate"].tolist() == approx([0.5, 0.8, 0.8]) and held["held"].tolist() == [0, 0, 1]
    assert summarise_time_series(table, ["condition"], time_series, completed_subjects={2})["clock"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("classes", ["class"]),
        ("pooled", ["stage"]),
        ("sizes", ["target.size"]),
        ("steps", []),
        ("speed", []),
        ("planted", []),
    ],
)
def test_report_table_equals_its_printed_sql(classes_run, classes_page, name, keys):
    table = classes_page[1][f"{name}.subjects"]
    actual, expected = (
        rows.astype(dict.fromkeys(keys, str)).sort_values(["subject", *keys])
        for rows in (table.rows, sql(classes_run, table.sql))
    )
    assert len(actual) and actual["value"].tolist() == approx(expected["value"].tolist())


def test_at_common_selects_the_last_probe_that_all_subjects_reached(bias_run, analyse_run):
    table = analyse_run(bias_run)[1]["bias-in-training-probe.subjects"]
    common = "SELECT min(last) FROM (SELECT max(due) AS last FROM blocks GROUP BY subject)"
    query = f"SELECT avg(20 * (choice = 'same-shape') - 10) AS v FROM trials WHERE due = ({common}) GROUP BY subject"
    assert table.rows.sort_values("subject")["value"].tolist() == approx(sql(bias_run, query)["v"].tolist())
    assert sql(bias_run, table.sql)["value"].tolist() == approx(sql(bias_run, query)["v"].tolist())


def test_every_tables_sql_runs(classes_run, classes_page):
    queries = {query for table in classes_page[1].values() for query in table.sql.split(";\n\n") if query}
    assert len(queries) > 15
    assert all(len(sql(classes_run, f"SELECT * FROM ({query}) LIMIT 1").columns) for query in queries)


def test_vocabulary_and_age_use_consecutive_correct_trials(classes_run, classes_page):
    rows = sql(
        classes_run, "SELECT instruction, trained, correct FROM trials WHERE subject = 1 AND learning ORDER BY trial"
    )

    def compute_acquisition_times(run_length):
        is_known = rows.groupby("instruction")["correct"].transform(
            lambda hits: hits.rolling(run_length).sum() == run_length
        )
        return rows[is_known.astype(bool)].groupby("instruction")["trained"].min() + 1

    tables = classes_page[1]
    common = sql(classes_run, "SELECT max(trained) + 1 AS n FROM trials WHERE learning GROUP BY subject")["n"].min()
    assert (
        tables["rule.subjects"].rows.query("subject == 1")["value"].item()
        == (compute_acquisition_times(50) <= common).sum()
    )
    age = tables["order.subjects"].rows.query("subject == 1").set_index("class")["value"]
    assert (
        age["shape"] == sorted(compute_acquisition_times(20)[["cow", "hat", "mug", "key"]])[1]
        and age["size"] == compute_acquisition_times(20)["larger"]
    )
    assert tables["probed"].rows["estimate"].tolist() == approx([9, 9, 0, 0], abs=0.5)


def test_subject_that_reached_the_trial_limit_is_censored(classes_run, classes_page):
    capped = sql(classes_run, "SELECT subject FROM blocks WHERE outcome = 'cap'")["subject"]
    rows = classes_page[1]["speed.subjects"].rows
    assert len(capped) and set(rows.loc[~rows["event"], "subject"]) == set(capped)


def test_the_fastest_are_labelled_and_are_the_first_to_criterion(classes_page):
    tables = classes_page[1]
    fastest = tables["speed.subjects"].rows.query("event and condition == 'slow/flat'").nsmallest(2, "value")
    selected = tables["curve.fastest.subjects"].rows.query("condition == 'slow/flat'")
    assert set(selected["subject"]) == set(fastest["subject"])
    assert "selection on the outcome" in tables["curve.fastest"].caption


def test_attention_density_is_normalised_by_layer_size(classes_page):
    density = classes_page[1]["layers"].rows.query("part == 'density'").set_index("condition")["estimate"]
    planted = np.exp(np.arange(3))
    assert density["quick/flat"].tolist() == approx([1, 1, 1], abs=0.08)
    assert density["quick/sorted"].tolist() == approx(planted * 530 / (planted @ [400, 81, 49]), rel=0.08)


def test_published_attention_claim_is_compared_with_each_layer(classes_page):
    shares = classes_page[1]["layers"].rows.query("part == 'share' and condition == 'quick/sorted'")["estimate"]
    assert classes_page[1]["published"].rows["estimate"].tolist() == approx(shares.tolist())


def test_an_early_rise_in_a_long_run_is_found(run_study, analyse_run):
    overrides = {"factors.vocabulary": {"one": {"n_shapes": 8, "n_colours": 8, "lean": 0}}, "subjects.per_condition": 1}
    overrides |= {"subjects.midpoint": 600, "subjects.rate": 0.008, "predictions": [], "published": []}
    overrides |= {"phases.training.until": {"at_most": {"trials": 60_000}}, "phases.training.probes": []}
    fit = analyse_run(run_study("bias", set=overrides))[1]["curve.subjects"].rows.set_index("part")["value"]
    assert fit["midpoint"] == approx(600, rel=0.2) and fit["rate"] == approx(8, rel=0.5)


def test_embeddings_cluster_only_where_that_was_planted(classes_page):
    rows = classes_page[1]["clusters.permutation-test-for-each-subject"].rows
    is_clustered = rows["condition"].str.endswith("sorted")
    assert rows.loc[is_clustered, "p"].max() < 0.02 and rows.loc[~is_clustered, "p"].median() > 0.1


def test_silhouettes_agree_with_scikit_learn():
    points = np.random.default_rng(0).normal(size=(9, 4))
    labels = np.array([0, 0, 0, 1, 1, 1, 1, 2, 0])
    assert compute_silhouettes(cosine_distances(points), labels[None])[0] == approx(
        silhouette_score(points, labels, metric="cosine")
    )


def test_results_do_not_depend_on_chunk_size(classes_run, classes_page, analyse_run, monkeypatch):
    monkeypatch.setattr(subject_history, "CHUNK_SIZE", 1700)
    for name, table in analyse_run(classes_run)[1].items():
        pd.testing.assert_frame_equal(table.rows, classes_page[1][name].rows)


def test_every_figure_type_renders(classes_page):
    figures = {
        name: figure for section in classes_page[0].chapters["Results"] for name, figure in section.figures.items()
    }
    with use_report_style():
        for name in "curve.course", "curve.1", "order.survival", "order", "rule.course", "layers", "clusters.1":
            assert any(panel.lines for panel in figures[name].create_figure().axes)
