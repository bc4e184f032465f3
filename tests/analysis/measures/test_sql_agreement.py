"""The SQL that a report prints for each built-in measure reproduces the values that pandas computes.

Some queries return the values. The others return intermediate rows, which a reducer here converts to the values
without calling the measure's code.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, spearmanr
from sklearn.metrics import silhouette_score

from wuglab.analysis.data.columns import format_label
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measures.evaluator import MeasureEvaluator
from wuglab.analysis.stats.curve_fitting import fit_curve
from wuglab.analysis.stats.psychometric_fitting import fit_psychometric_function
from wuglab.api import sql
from wuglab.db.reader import open_database
from wuglab.protocols.models.analysis import MeasureEntry
from wuglab.protocols.models.measure_registry import MEASURE_SPECS, is_builtin_measure

SPATIAL_PROTOCOL = """
name: ratings
subjects: {kind: random, per_condition: 2}
spatial: {templates: geometric, words: {up: above, down: below, near: near_to}}
sets:
  pairs: {from: phrases, where: {type: [and, or]}, split: {held: 0.5, seen: rest}, within: type}
  taught: {from: phrases, except: pairs.held}
phases:
  - name: study
    task: study
    phrases: taught
    until: {at_most: {epochs: 2}}
    probes: [{name: probe, phrases: phrases, every: 1}]
  - {name: test, task: rate, phrases: phrases}
"""
WORD_CLASSES = (
    dict.fromkeys(["cow", "hat", "mug", "key"], "shape")
    | dict.fromkeys(["red", "blue", "green", "pink"], "colour")
    | {"larger": "size"}
)


def select_last_blocks(rows):
    return rows[rows["block"] == rows.groupby("subject")["block"].transform("max")]


def pair_values(rows, result):
    return [(result.parts["value"].table, rows[["subject", *result.parts["value"].by, "value"]])]


def pair_trial_means(rows, result):
    columns = ["subject", *result.parts["value"].by, "value", "trials", "responded"]
    return [(result.parts["value"].table.dropna(subset="trials"), rows[columns])]


def pair_agreement_inputs(rows, result):
    """The SQL of an agreement measure returns its input: each trial's item and value."""
    inputs = rows.groupby("subject", as_index=False).agg(own_mean=("value", "mean"), items=("item_id", "nunique"))
    return [(result.parts["value"].table, inputs)]


def pair_rank_correlations(rows, result):
    correlations = rows.pivot_table("value", "item_id", "subject").corr("spearman")
    partner_means = (correlations.sum() - 1) / (len(correlations) - 1)
    return [(result.parts["value"].table, partner_means.reset_index(name="value"))]


def pair_censored_values(rows, result):
    return [(result.parts["value"].table, rows[["subject", *result.parts["value"].by, "value", "event"]])]


def pair_learning_curves(rows, result):
    if "due" not in rows:
        return [(result.time_series.table, bin_learning_trials(rows, result.time_series.table))]
    points = rows.groupby(["subject", "due"], as_index=False)["hit"].agg(["mean", "sum", "count"])
    midpoints = [
        (subject, fit_curve("logistic", *probes[["due", "sum", "count"]].to_numpy(float).T, 0.5).midpoint)
        for subject, probes in points.groupby("subject")
    ]
    return [
        (result.time_series.table, points[["subject", "due", "mean"]].set_axis(["subject", "clock", "value"], axis=1)),
        (result.parts["midpoint"].table, pd.DataFrame(midpoints, columns=["subject", "value"])),
    ]


def bin_learning_trials(rows, points):
    """Average `rows` in consecutive bins. A bin's width follows from its start and its mean time in `points`."""
    bins = []
    for subject, trials in rows.sort_values("trained").groupby("subject"):
        start = 0
        for clock in points.loc[points["subject"] == subject, "clock"]:
            end = round(2 * clock) - start - 1
            bins.append((subject, trials["trained"].iloc[start:end].mean() + 1, trials["hit"].iloc[start:end].mean()))
            start = end
        assert start == len(trials)
    return pd.DataFrame(bins, columns=["subject", "clock", "value"])


def pair_vocabulary_sizes(rows, result):
    if "acquired" in rows:
        rows = rows.assign(value=rows["acquired"] <= (result.at or np.inf))
    else:
        time = result.at or rows.groupby("subject")["time"].transform("max")
        rows = rows[rows["time"] == time].rename(columns={"known": "value"})
    values = result.parts["value"]
    return [(values.table, rows.groupby(["subject", *values.by], as_index=False)["value"].sum())]


def compute_uncensored_median(ages):
    """Return the earliest time by which half of the words were known, or NaN."""
    return np.sort(ages.to_numpy(float))[ceil(len(ages) / 2) - 1]


def pair_acquisition_ages(rows, result):
    values = result.parts["value"]
    keys = ["subject", *values.by]
    if "known" in rows:
        rows = rows.assign(acquired=rows["time"].where(rows["known"] == 1))
        rows = rows.groupby([*keys, "the_word"], as_index=False)["acquired"].min()
    medians = rows.groupby(keys)["acquired"].agg(compute_uncensored_median).reset_index(name="value")
    return [(values.table.assign(value=values.table["value"].where(values.table["event"])), medians)]


def pair_attention(rows, result):
    rows = select_last_blocks(rows).assign(layer=rows["part"] + 1)
    means = rows[rows["label"].isin(["", *WORD_CLASSES])].pivot_table("value", ["subject", "layer"], "name")
    density = means["attention"] / means["locations"] * means.groupby("subject")["locations"].transform("sum")
    depth = (density * density.index.get_level_values("layer")).groupby("subject").sum()
    depth /= density.groupby("subject").sum()
    parts = {"share": means["attention"], "density": density, "depth": depth}
    return [(result.parts[part].table, values.reset_index(name="value")) for part, values in parts.items()]


def pair_silhouettes(rows, result):
    silhouettes = []
    for subject, recording in select_last_blocks(rows).groupby("subject"):
        vectors = recording.pivot(index="label", columns="part", values="value").loc[list(WORD_CLASSES)]
        silhouettes.append((subject, silhouette_score(vectors, list(WORD_CLASSES.values()), metric="cosine")))
    (table,) = result.tables.values()
    return [(table, pd.DataFrame(silhouettes, columns=["subject", "silhouette"]))]


def average_correlations(rows, by):
    groups = rows.groupby(["subject", *by, "phrase", "frame"])
    correlations = groups.apply(lambda cells: spearmanr(cells["rating"], cells["expected"].round(11)).statistic)
    return correlations.groupby(["subject", *by]).mean().reset_index(name="value")


def pair_template_fits(rows, result):
    rows = select_last_blocks(rows)
    parts = {"pooled": rows, "seen": rows[rows["seen"] == 1], "held_out": rows[rows["held_out"] == 1]}
    by = result.parts["pooled"].by
    return [(result.parts[part].table, average_correlations(part_rows, by)) for part, part_rows in parts.items()]


def pair_compositions(rows, result):
    rows = select_last_blocks(rows)
    rows = rows.assign(phrase=rows["phrase"].str.removeprefix("either ").str.replace(" or ", " and "))
    templates = rows.set_index(["phrase_type", "subject", "phrase", "frame", "row", "col"])[["rating", "expected"]]
    differences = (templates.loc["or"] - templates.loc["and"]).reset_index()
    return [(result.parts["pooled"].table, average_correlations(differences, []))]


def pair_detection_indices(rows, result):
    keys = rows[["subject", *result.parts["d_prime"].by]]
    signal_share = rows["signals"] / (rows["signals"] + rows["noises"])
    hit_z = norm.ppf((rows["hits"] + signal_share) / (rows["signals"] + 2 * signal_share))
    false_alarm_z = norm.ppf((rows["false_alarms"] + 1 - signal_share) / (rows["noises"] + 2 - 2 * signal_share))
    return [
        (result.tables["Response counts"], rows.drop(columns="condition")),
        (result.parts["d_prime"].table, keys.assign(value=hit_z - false_alarm_z)),
        (result.parts["criterion"].table, keys.assign(value=-(hit_z + false_alarm_z) / 2)),
        (result.parts["hit_rate"].table, keys.assign(value=rows["hits"] / rows["signals"])),
    ]


def pair_psychometric_fits(rows, result):
    thresholds = [
        (subject, fit_psychometric_function(*levels[["level", "positives", "responses"]].to_numpy().T, None).threshold)
        for subject, levels in rows.groupby("subject")
    ]
    return [
        (result.tables["Counts by level"], rows.drop(columns="condition")),
        (result.parts["threshold"].table, pd.DataFrame(thresholds, columns=["subject", "value"])),
    ]


@dataclass(frozen=True)
class AgreementCase:
    pair_tables: Callable
    """Maps the SQL rows and the result to pairs of a pandas table and the same table derived from the rows."""
    settings: list[dict]
    run_fixture: str = "classes_run"


CASES = {
    "accuracy": AgreementCase(
        pair_trial_means,
        [
            {"phase": "training", "by": ["class", "stage"], "first": 100, "where": "quick"},
            {"phase": "words", "at": 2000},
            {"phase": "test", "where": {"trial_type": "larger"}, "by": "target.size"},
        ],
    ),
    "score": AgreementCase(pair_trial_means, [{"by": "trial_type", "last": 10}, {"phase": "words", "at": "common"}]),
    "preference": AgreementCase(pair_trial_means, [{"toward": "target", "against": ["foil", "other"], "scale": 10}]),
    "mean": AgreementCase(pair_trial_means, [{"of": "steps", "where": {"serial": {"at_least": 20}}}]),
    "setting": AgreementCase(pair_values, [{"name": "midpoint", "where": "slow"}]),
    "trials_to_criterion": AgreementCase(pair_censored_values, [{}, {"clock": "lifetime"}, {"by": "stage"}]),
    "learning_curve": AgreementCase(
        pair_learning_curves, [{"phase": "words", "where": "slow/flat"}, {"where": "slow/flat", "clock": "lifetime"}]
    ),
    "vocabulary": AgreementCase(
        pair_vocabulary_sizes,
        [{"word": "word", "at": "common", "in_a_row": 20}, {"phase": "words", "word": "word", "by": "class"}],
    ),
    "age_of_acquisition": AgreementCase(
        pair_acquisition_ages, [{"word": "word", "by": "class", "in_a_row": 20}, {"phase": "words"}]
    ),
    "rating": AgreementCase(
        pair_trial_means, [{"phase": "rating", "step": 0, "by": "p.answer", "last": 15}], "detection_run"
    ),
    "signal_detection": AgreementCase(
        pair_detection_indices,
        [
            {"signal": "yes", "phase": ["levels", "detection"], "by": "phase", "last": 300},
            {"signal": "no", "phase": "probe", "at": 1000},
            {"signal": "match", "phase": "n-back", "noise": "lure"},
            {"signal": "match", "phase": "n-back", "step": 4},
        ],
        "detection_run",
    ),
    "psychometric": AgreementCase(
        pair_psychometric_fits,
        [{"phase": "levels", "over": "p.grey", "response": "yes", "first": 500}],
        "detection_run",
    ),
    "choice_share": AgreementCase(pair_trial_means, [{"toward": "c.first", "against": "c.second"}], "item_run"),
    "error_consistency": AgreementCase(pair_agreement_inputs, [{}], "item_run"),
    "rank_correlation": AgreementCase(pair_rank_correlations, [{"of": "correct"}], "item_run"),
    "attention": AgreementCase(pair_attention, [{}]),
    "embeddings": AgreementCase(pair_silhouettes, [{}]),
    "template_fit": AgreementCase(pair_template_fits, [{"by": "phrase_type"}, {"phase": "probe"}], "spatial_run"),
    "composition": AgreementCase(pair_compositions, [{}], "spatial_run"),
}


@pytest.fixture(scope="module")
def spatial_run(run_study):
    return run_study(SPATIAL_PROTOCOL)


@pytest.fixture(scope="module")
def item_run(run_study):
    return run_study("""\
name: items
subjects: {kind: random, per_condition: 4}
sets:
  cues: [{name: ab, first: a, second: b}, {name: bc, first: b, second: c}, {name: aa, first: a, second: a}]
trials:
  choice:
    each: {c: cues, s: [cow, mug]}
    say: "{c}"
    means: {}
    options: {a: {shape: $s}, b: {shape: hat}, c: {shape: pig}}
    correct: $c.first
phases:
  - {name: test, task: point, learning: false, trials: [choice], count: 180}
""")


def index_by_labels(table, keys):
    labels = {key: table[key].map(format_label).astype(str) for key in keys}
    return table.assign(**labels).set_index(keys).sort_index(kind="stable")


def assert_sql_agrees(run_directory, name, settings, excluded_subjects):
    measure = MeasureEntry.model_validate({name: settings}).measure
    with open_database(run_directory) as connection:
        log = StudyLog(connection).exclude_subjects(dict.fromkeys(excluded_subjects, "excluded by the test"))
        result = MeasureEvaluator(log, log.protocol).evaluate_measure(measure)
    for pandas_table, sql_table in CASES[name].pair_tables(sql(run_directory, result.sql), result):
        keys = [key for key in sql_table if key in ("subject", "layer", *measure.by)]
        value_columns = [column for column in sql_table if column not in keys]
        actual = index_by_labels(pandas_table, keys)[value_columns].astype(float)
        expected = index_by_labels(sql_table, keys)[value_columns].astype(float)
        assert actual.notna().any().all()
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-6, atol=1e-9)
    return result


def test_every_builtin_measure_has_an_agreement_case():
    assert {name for name, case in CASES.items() if case.settings} == set(filter(is_builtin_measure, MEASURE_SPECS))


@pytest.mark.parametrize(
    ("name", "settings"), [(name, settings) for name, case in CASES.items() for settings in case.settings], ids=str
)
def test_printed_sql_reproduces_the_pandas_values(request, name, settings):
    assert_sql_agrees(request.getfixturevalue(CASES[name].run_fixture), name, settings, excluded_subjects=[2])


@pytest.mark.parametrize("clock", ["phase", "lifetime"])
def test_criterion_sql_agrees_for_an_overshoot_and_for_unfinished_subjects(classes_run, copy_and_modify_log, clock):
    run_directory = copy_and_modify_log(
        classes_run,
        """
        UPDATE block_log SET criterion_at = criterion_at - 7 WHERE subject = 1;
        UPDATE subject_log SET status = 'failed' WHERE subject IN (2, 3);
        UPDATE block_log SET phase = 'earlier' WHERE subject = 3;
        DELETE FROM block_log WHERE subject = 2 AND json_extract(tags, '$.stage') = 'second';
        """,
    )
    result = assert_sql_agrees(run_directory, "trials_to_criterion", {"clock": clock}, excluded_subjects=[])
    events = result.parts["value"].table.set_index("subject")["event"]
    assert events[1]
    assert not events[2]
    assert (3 in events) == (clock == "lifetime")
