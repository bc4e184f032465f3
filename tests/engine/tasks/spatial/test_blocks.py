import numpy as np
import pytest

from wuglab.api import InputError, check, run, sql
from wuglab.protocols import list_bundled_studies
from wuglab.stimuli.spatial.templates import create_geometric_templates

PROTOCOL = """
name: grid
variables: {grouping: unordered}
subjects: {kind: oracle, per_condition: 2}
spatial: {templates: geometric}
sets:
  pairs: {from: phrases, where: {type: [and, or]}, split: {held: 0.4, seen: rest}, within: type, together: $grouping}
  taught: {from: phrases, except: pairs.held}
phases:
  - {name: study, task: study, phrases: taught, frames: ["{phrase}", "it is {phrase}"], until: {at_most: {epochs: 2}}}
  - {name: test, task: rate, phrases: phrases}
"""
SCRIPTED_SUBJECT_SOURCE = """
from wuglab.subjects import Losses, Subject

class Scripted(Subject):
    resolution, validation_fraction = 0, 0.1

    def study(self, lesson):
        assert lesson.answer_key is None
        return Losses(5.0, [6.0, 4.0, 4.9, 5.0, 7.0, 7.0][lesson.epoch])
"""


@pytest.fixture
def protocol(tmp_path):
    (tmp_path / "grid.yaml").write_text(PROTOCOL)
    return tmp_path / "grid.yaml"


def run_protocol(protocol, **overrides):
    result = run(protocol, protocol.parent / "run", set=overrides, jobs=1, report=False)
    assert not result.failed
    return result.run_directory


def find_held_out_phrases_with_studied_permutation(run_directory):
    rows = sql(run_directory, "SELECT DISTINCT phrase, phrase_type, held_out FROM ratings WHERE subject = 1")
    held = rows[rows["held_out"] == 1]
    assert held["phrase_type"].value_counts().to_dict() == {"and": 36, "or": 36}
    studied = set(sql(run_directory, "SELECT DISTINCT phrase FROM studied WHERE subject = 1")["phrase"])
    assert studied == set(rows["phrase"]) - set(held["phrase"])
    return {frozenset(phrase.split()) for phrase in held["phrase"]} & {frozenset(phrase.split()) for phrase in studied}


def test_log_has_every_instance_and_rating_and_permuted_phrases_are_held_out_together(protocol):
    run_directory = run_protocol(protocol)
    fits = create_geometric_templates().by_relation
    assert not find_held_out_phrases_with_studied_permutation(run_directory)
    rated = sql(run_directory, "SELECT * FROM ratings WHERE subject = 1 ORDER BY row, col")
    assert len(rated) == 200 * 48
    assert (rated["rating"] == rated["expected"]).all()
    either = rated[rated["phrase"] == "either above or near_to"]
    assert either["expected"].to_numpy() == pytest.approx(fits["above"] + (1 - fits["above"]) * fits["near_to"])
    query = "SELECT sum(instances) AS n FROM studied WHERE subject = 1 AND phrase = 'not over' GROUP BY row, col"
    counts = np.floor(5 * (1 - fits["over"]))
    assert sql(run_directory, query)["n"].tolist() == counts.tolist()
    assert set(rated.loc[rated["phrase"] == "not over", "instances"]) == {counts.sum()}
    unstudied = rated[(rated["instances"] == 0) & (rated["held_out"] == 0)]
    assert len(unstudied) and not unstudied["seen"].any()


def test_permuted_phrases_can_be_split_and_instances_sampled(protocol):
    run_directory = run_protocol(protocol, **{"variables.grouping": "none", "phases.study.instances": {"sample": 400}})
    assert find_held_out_phrases_with_studied_permutation(run_directory)
    query = "SELECT sum(instances) / 400.0 AS n FROM studied WHERE phrase = 'over' GROUP BY subject, row, col"
    first, second = sql(run_directory, query)["n"].to_numpy().reshape(2, 48)
    assert first == pytest.approx(create_geometric_templates().by_relation["over"], abs=0.1)
    assert (first != second).any()


def test_study_stops_when_the_validation_loss_rises_to_the_training_loss(protocol):
    (protocol.parent / "scripted_losses.py").write_text(SCRIPTED_SUBJECT_SOURCE)
    until = {"validation_loss": {"rises_to": "training_loss"}, "at_most": {"epochs": 6}}
    changes = {"subjects.kind": "scripted_losses:Scripted", "phases.study.until": until, "phases.test.skip": True}
    run_directory = run_protocol(protocol, **changes)
    assert sql(run_directory, "SELECT DISTINCT trials, outcome FROM blocks").to_numpy().tolist() == [[4, "criterion"]]
    assert sql(run_directory, "SELECT validation_loss AS v FROM losses WHERE subject = 1")["v"].tolist() == [
        6,
        4,
        4.9,
        5,
    ]
    validation_count, total = sql(
        run_directory, "SELECT sum(validation), sum(instances) FROM studied WHERE subject = 1"
    ).iloc[0]
    assert validation_count == total // 10


def test_custom_templates_words_and_grammar(protocol):
    rows = "".join(
        f"{name},0,{column},{rating}\n"
        for name, ratings in [("L", (7, 4, 1)), ("R", (1, 4, 7))]
        for column, rating in enumerate(ratings)
    )
    (protocol.parent / "custom.csv").write_text("relation,row,column,rating\n" + rows)
    grammar = {"single": None, "but": {"say": "{a} aber nicht {b}", "compose": {"product": ["a", {"complement": "b"}]}}}
    spatial = {"templates": {"table": "custom.csv", "scale": [1, 7]}, "words": {"links": "L", "rechts": "R"}}
    run_directory = run_protocol(protocol, spatial=spatial | {"grammar": grammar})
    query = "SELECT phrase_type, expected FROM ratings WHERE subject = 1 AND phrase = 'links aber nicht rechts'"
    assert sql(run_directory, f"{query} ORDER BY col").to_numpy().tolist() == [["but", 1], ["but", 0.25], ["but", 0]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spatial": None}, "needs a spatial section"),
        ({"spatial.templates": "geometrik"}, 'Did you mean "geometric"'),
        ({"spatial.words": {"up": "abve"}}, 'spatial.words.up: no relation named "abve"'),
        ({"spatial.grammar": {"and": {"compose": "prodct"}}}, 'no composition named "prodct"'),
        ({"spatial.grammar": {"custom": {"say": "{a} {a.real}"}}}, "no other braces"),
        ({"phases.test.frames": "it is"}, "must hold {phrase} once"),
        ({"phases.test.phrases": "cells"}, "is not one of the phrases"),
        ({"phases.study.instances": {"floor": 1}}, "this gives 0"),
        ({"phases.study.learning": False}, "study always teaches"),
        ({"analysis.fit": {"template_fit": {"where": {"phrase_type": "singel"}}}}, 'Did you mean "single"'),
        ({"analysis.fit": {"composition": {"of": "xor"}}}, 'no type of phrase named "xor"'),
        ({"subjects.kind": "spatial-lm", "subjects.read_out": "count"}, "set batches: 1"),
    ],
)
def test_check_rejects_invalid_spatial_settings(protocol, changes, message):
    with pytest.raises(InputError, match=message):
        check(protocol, set=changes)


@pytest.mark.parametrize("name", [name for name in list_bundled_studies() if name.startswith("spatial-")])
def test_bundled_studies_are_valid_and_quick_needs_no_ratings(name, tmp_path, monkeypatch):
    monkeypatch.setenv("WUGLAB_DATA", str(tmp_path))
    assert check(name).subject_count
    with pytest.raises(InputError, match="WUGLAB_DATA: there is no"):
        check(name, size="desk")
    assert check(name, size="paper", set={"spatial.templates": "geometric"}).subject_count
