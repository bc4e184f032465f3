"""The audit flags each route by which a held-out phrase or cell can reach training."""

import pytest

from wuglab.api.results import audit

PROTOCOL = """\
name: holdouts
subjects: {kind: oracle, per_condition: 1}
spatial: {templates: geometric, words: {up: above, down: below, near: near_to}}
sets:
  pairs: {from: phrases, where: {type: [and, or]}, split: {held: 0.5, seen: rest}, within: type}
  taught: {from: phrases, except: pairs.held}
  grid: {from: cells, split: {new: 12, old: rest}}
phases:
  - {name: before, task: rate, phrases: phrases}
  - {name: study, task: study, phrases: taught, cells: grid.old, until: {at_most: {epochs: 1}}}
  - {name: test, task: rate, phrases: phrases}
"""
HELD_OUT_PHRASE = "(SELECT min(item) FROM assignments WHERE set_name = 'pairs.held')"
HELD_OUT_CELL = """(SELECT min(cell) FROM cell_log JOIN assignments ON item = 'r' || row || 'c' || col
    WHERE set_name = 'grid.new')"""
STUDY_HELD_OUT_PHRASE = f"UPDATE study_log SET phrase = {HELD_OUT_PHRASE} WHERE phrase = 'up';"


def get_holdout_result(run_directory):
    return audit(run_directory).set_index("check").loc["Spatial hold-outs"]


@pytest.fixture(scope="module")
def spatial_run(run_study):
    return run_study(PROTOCOL)


def test_a_log_without_leaks_passes(spatial_run):
    assert get_holdout_result(spatial_run)["result"] == "pass"


def test_a_studied_reversal_passes_if_the_split_permits_it(run_study):
    run_directory = run_study(PROTOCOL.replace("within: type", "within: type, together: none"))
    assert get_holdout_result(run_directory)["result"] == "pass"


@pytest.mark.parametrize(
    ("script", "expected_detail"),
    [
        (STUDY_HELD_OUT_PHRASE, 'the phrase "'),
        (
            f"""UPDATE study_log SET validation = training, training = validation, taught = 0 WHERE phrase = 'up';
            {STUDY_HELD_OUT_PHRASE}""",
            'the phrase "',
        ),
        (f"UPDATE study_log SET training = json_set(training, '$[' || {HELD_OUT_CELL} || ']', 1)", "the cell r"),
        (f"UPDATE study_log SET validation = json_set(validation, '$[' || {HELD_OUT_CELL} || ']', 1)", "the cell r"),
        (f"UPDATE study_log SET frame = {HELD_OUT_PHRASE} || ' is not {{phrase}}'", "through the frame"),
        (
            # The split itself separates a phrase from its reversal, and training follows the split.
            f"""{STUDY_HELD_OUT_PHRASE}
            UPDATE assignments SET item = {HELD_OUT_PHRASE} WHERE set_name = 'taught' AND item = 'up';
            UPDATE assignments SET set_name = 'pairs.seen', rank = 1000
            WHERE set_name = 'pairs.held' AND item = {HELD_OUT_PHRASE}""",
            '", as "',
        ),
    ],
    ids=["phrase", "phrase-validation", "cell", "cell-validation", "frame", "reversal"],
)
def test_a_leak_is_flagged(spatial_run, copy_and_modify_log, script, expected_detail):
    result = get_holdout_result(copy_and_modify_log(spatial_run, script))
    assert result["result"] == "flag"
    assert expected_detail in result["detail"]
