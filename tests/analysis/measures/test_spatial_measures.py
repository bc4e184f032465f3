import sqlite3
import warnings
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import spearmanr

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measures.spatial.measures import compute_template_fit
from wuglab.analysis.measures.spatial.ratings import compute_rowwise_spearman, compute_spearman_p_values
from wuglab.api import run, sql
from wuglab.protocols.models.spatial_measures import TemplateFit
from wuglab.stimuli.spatial.templates import create_geometric_templates

STUDY = """
name: raters
factors:
  who:
    oracle: {kind: oracle}
    random: {kind: random}
    blind: {kind: "blind_raters:Blind"}
    eager: {kind: "blind_raters:Eager"}
subjects: {kind: $kind, per_condition: 2}
spatial: {templates: geometric, words: {up: above, down: below, near: near_to, "<b>$x$": left_of}}
sets:
  pairs: {from: phrases, where: {type: [and, or]}, split: {held: 0.5, seen: rest}, within: type}
  taught: {from: phrases, except: pairs.held}
  places: {from: cells, split: {new: 12, old: rest}}
phases:
  - name: study
    task: study
    phrases: taught
    cells: places.old
    until: {at_most: {epochs: 2}}
    probes: [{name: probe, phrases: phrases, every: 1}]
  - {name: test, task: rate, phrases: phrases}
analysis:
  fit: {template_fit: {by: phrase_type}}
  new: {template_fit: {cells: new, where: random}}
  early: {template_fit: {phase: probe, where: {who: random, trained: 1}}}
  connectives: {composition: {}}
"""
RATERS = """
import numpy as np
from wuglab.subjects import Subject

class Blind(Subject):
    needs_answer_key = True
    resolution = 0
    gain = 1

    def rate(self, sheet):
        templates = dict(zip(sheet.sentences, sheet.answer_key))
        means = [
            np.mean([templates[word] for word in text.split() if word in templates], axis=0) for text in templates
        ]
        gains = [self.gain if " or " in text else 1 for text in templates]
        return np.array([mean.round(11) * gain for mean, gain in zip(means, gains)])

class Eager(Blind):
    gain = 2
"""


@settings(derandomize=True, max_examples=60, deadline=None)
@given(arrays(int, st.tuples(st.just(2), st.integers(3, 30)), elements=st.integers(0, 4)))
def test_rho_and_p_agree_with_scipy_with_ties_and_constants(pair):
    with warnings.catch_warnings(action="ignore"):
        expected = spearmanr(*pair)
    rho = compute_rowwise_spearman(pair[:1], pair[1:])
    assert (rho[0], compute_spearman_p_values(rho, pair.shape[1])[0]) == pytest.approx(
        tuple(expected), nan_ok=True, abs=1e-7
    )


@pytest.fixture(scope="module")
def run_result(tmp_path_factory):
    directory = tmp_path_factory.mktemp("raters")
    (directory / "raters.yaml").write_text(STUDY)
    (directory / "blind_raters.py").write_text(RATERS)
    return run(directory / "raters.yaml", directory / "run", jobs=1)


def compute_scipy_mean_rho(rows):
    rho = rows.groupby(["subject", "phrase"]).apply(lambda cells: spearmanr(cells["rating"], cells["expected"])[0])
    return rho.groupby("subject").mean().mean()


def get_table_row(run_result, table, **where):
    rows = run_result.report.tables[table]
    return rows.loc[(rows[list(where)] == list(where.values())).all(axis=1)].squeeze()


def test_each_part_equals_scipy_on_the_ratings_view(run_result):
    rows = sql(
        run_result, "SELECT * FROM ratings WHERE phase = 'test' AND condition = 'random' AND phrase_type = 'and'"
    )
    actual = get_table_row(run_result, "fit.mean-rho-and-median-p", condition="random", phrase_type="and")
    parts = [rows[rows["instances"] > 0], rows[rows["held_out"] == 1], rows]
    assert actual[["seen", "held out", "pooled"]].tolist() == pytest.approx(
        [compute_scipy_mean_rho(part) for part in parts]
    )
    assert actual["n without instances"] > 0
    assert actual["n seen"] + actual["n without instances"] == actual["n held out"] == 6
    assert actual[["share held out", "share of those with a seen twin"]].tolist() == [0.5, 0]


def test_new_cells_and_a_single_probe_can_be_selected(run_result):
    random = "SELECT * FROM ratings r WHERE condition = 'random'"
    new = "(subject, row, col) NOT IN (SELECT subject, row, col FROM studied)"
    for name, predicate in ("new", f"phase = 'test' AND {new}"), ("early", "phase = 'probe' AND trained = 1"):
        actual = get_table_row(run_result, f"{name}.mean-rho-and-median-p", condition="random")["pooled"]
        assert actual == pytest.approx(compute_scipy_mean_rho(sql(run_result, f"{random} AND {predicate}")))


@pytest.mark.parametrize("cells", ["all", "new"])
def test_figure_marks_the_cells_when_rho_uses_a_subset(run_result, cells):
    with closing(sqlite3.connect(run_result.run_directory / "study.sqlite")) as connection:
        [figure] = compute_template_fit(StudyLog(connection), TemplateFit(cells=cells, figures=1)).figures
    query = "SELECT col, row FROM ratings WHERE subject = 1 EXCEPT SELECT col, row FROM studied WHERE subject = 1"
    new = sorted(sql(run_result, query).to_numpy().tolist())
    assert len(new) == 12
    assert sorted(figure.create_figure().axes[0].lines[0].get_xydata().tolist()) == (new if cells == "new" else [])
    assert ("Dots mark" in figure.caption) == (cells == "new")


def test_baselines_equal_independent_computations(run_result):
    single = get_table_row(run_result, "fit.baselines", condition="random", phrase_type="single", phrases="seen")
    before = "SELECT * FROM ratings WHERE condition = 'random' AND trained = 0 AND phrase_type = 'single'"
    assert single["untrained"] == pytest.approx(compute_scipy_mean_rho(sql(run_result, before)))
    studied = sql(run_result, "SELECT * FROM studied WHERE condition = 'random'")
    studied["rating"] = studied["training"] / studied.groupby(["subject", "row", "col"])["training"].transform("sum")
    counts = sql(run_result, before).drop(columns="rating").merge(studied, "left", ["subject", "phrase", "row", "col"])
    assert single["counts"] == pytest.approx(compute_scipy_mean_rho(counts.fillna({"rating": 0})))
    blind = get_table_row(run_result, "fit.baselines", condition="blind", phrase_type="or", phrases="pooled")
    assert blind["model"] == pytest.approx(blind["average"])
    fits = [
        create_geometric_templates().by_relation[name].round(11) for name in ("above", "below", "near_to", "left_of")
    ]
    first_word_correlations = [spearmanr(a, (a + b - a * b).round(10))[0] for a in fits for b in fits if a is not b]
    assert blind["first-word"] == pytest.approx(np.mean(first_word_correlations), abs=1e-3)


def test_a_constant_template_is_counted_and_never_zero(run_result):
    held_out = get_table_row(run_result, "fit.baselines", condition="oracle", phrase_type="or", phrases="held out")
    assert held_out["model"] == pytest.approx(1)
    assert np.isnan(held_out["counts"]) and held_out["n with constant counts"] == 6


def test_only_real_composition_beats_chance(run_result):
    oracle, blind, eager = (
        get_table_row(run_result, "connectives", condition=condition, part="pooled")
        for condition in ("oracle", "blind", "eager")
    )
    assert oracle["estimate"] == pytest.approx(1, abs=0.005) and oracle["chance"] < 0.9
    assert np.isnan(blind["estimate"])
    assert eager["estimate"] == pytest.approx(eager["chance"])


def test_the_report_names_the_templates_and_keeps_words_as_text(run_result):
    page = run_result.report.path.read_text()
    assert "not human data" in page and "Predicted and true templates" in page
    assert "&lt;b&gt;$x$" in page and "<b>$x$" not in page


def test_trained_model_exceeds_the_untrained_baseline(tmp_path):
    overrides = {"subjects.per_condition": 1, "phases.study.until.at_most.epochs": 32, "predictions": None}
    run_result = run("spatial-grounding", tmp_path, set=overrides | {"phases.study.probes.probe.every": 16}, jobs=1)
    actual = get_table_row(run_result, "fit.baselines", phrases="seen")
    assert actual["model"] > 0.75 and abs(actual["untrained"]) < 0.2
    assert "Loss and pooled ρ by epoch" in run_result.report.path.read_text()
