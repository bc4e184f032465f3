"""Property tests over random designs and randomly mutated protocols."""

import re
from collections import Counter
from copy import deepcopy

from hypothesis import event, given, settings
from hypothesis import strategies as st

from wuglab import api
from wuglab.protocols.loading.yaml_parser import parse_yaml

FULL_PROTOCOL = """\
name: rich
variables: {length: 12}
factors: {group: {few: {n: 2}, many: {n: 3}}}
subjects: {kind: oracle, per_condition: 1}
world: {time_limit: 30}
stimuli: {colours: {olive: "#808000"}, novel_shapes: 2}
sets:
  pool: {from: shapes, where: {category: tool}, except: [key], split: {seen: 4, held: rest}}
  things: {from: pool.seen, first: $n}
  lexicon: {zip: {word: [dax, wug], colour: [olive, red]}, shuffle: true, redraw: block}
trials:
  naming:
    each: {s: things, w: lexicon, gap: [40, 10]}
    say: "{w.word} {s}"
    means: {shape: $s}
    tags: {word: $w.word}
    scenery: {box: {shape: box, place: {at: [0, 5]}}}
    options:
      target: {shape: $s, colour: $w.colour, size: {greater_than: foil}, place: {relation: left_of, to: box}}
      foil: {shape: {from: things, except: $s}, size: sizes, hue: $gap}
    correct: target
phases:
  - for_each: {k: [a, b]}
    counterbalance: latin
    phases:
      - name: training
        task: point
        trials: {naming: 1}
        never_shows: [pool.held]
        in_a_row: {of: word, at_most: 2}
        reward: {noise: 0.1}
        until: {accuracy: 0.9, over: 10, at_most: {trials: $length}}
        probes: [{trials: naming, count: 4, every: 10}]
      - {name: test, task: point, learning: false, trials: naming, staircase: {over: gap}, count: 8}
"""
LOCATION_PATTERN = re.compile(r"(\S+study\.yaml:\d+|--set): ")


def list_key_paths(value, path=()):
    if not isinstance(value, dict | list):
        return
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, key)
        yield from list_key_paths(child, (*path, key))


PROTOCOL_DATA = parse_yaml(FULL_PROTOCOL, "rich")[0]
MUTATION_VALUES = [
    None,
    "",
    "0",
    "-1",
    "2",
    "0.5",
    "cow",
    "things",
    "$s",
    "$n",
    "{s}",
    "rest",
    [],
    {},
    ["cow"],
    [[]],
    {"a": "b"},
]


@settings(max_examples=100)
@given(path=st.sampled_from(list(list_key_paths(PROTOCOL_DATA))), value=st.sampled_from(MUTATION_VALUES))
def test_mutated_protocol_runs_or_is_rejected_with_a_location(study_runner, path, value):
    data = deepcopy(PROTOCOL_DATA)
    parent = data
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    changes = {path[0]: data[path[0]]}
    try:
        study_runner.check_study(FULL_PROTOCOL, **changes)
    except api.InputError as error:
        event("refused")
        assert all(LOCATION_PATTERN.match(line) for line in str(error).splitlines())
        return
    run = study_runner.run_study(FULL_PROTOCOL, **changes | {"subjects__kind": "oracle", "subjects__per_condition": 1})
    assert study_runner.query_rows(run, "SELECT DISTINCT status FROM subjects") == [("complete",)]
    assert study_runner.query_rows(run, "SELECT count(*) FROM trials WHERE correct = 0") == [(0,)]


@settings(max_examples=20)
@given(
    subjects=st.integers(1, 6),
    orders=st.integers(2, 4),
    pool=st.integers(4, 6),
    taught=st.integers(2, 3),
    count=st.integers(1, 14),
    seed=st.integers(0, 100),
)
def test_logged_design_is_balanced_if_and_only_if_check_has_no_note(
    study_runner, subjects, orders, pool, taught, count, seed
):
    loop_settings = {"for_each": {"k": range(orders)}, "counterbalance": "latin", "never_shows": "pool.held"}
    changes = {
        "seed": seed,
        "subjects__per_condition": subjects,
        "sets__pool": {"from": "shapes", "first": pool, "split": {"seen": taught, "held": "rest"}},
        "sets__things": {"from": "pool.seen"},
        "phases": [{"name": "p", "task": "point", "trials": "naming", "count": count} | loop_settings],
    }
    notes = " ".join(study_runner.check_study(**changes).notes)
    run = study_runner.run_study(**changes)

    def compute_count_range(cells, cell_count):
        counts = Counter(cells)
        return max(counts.values()) - (min(counts.values()) if len(counts) == cell_count else 0)

    query = "SELECT DISTINCT subject, item FROM assignments WHERE set_name = 'pool.seen'"
    assigned_items = [item for _, item in study_runner.query_rows(run, query)]
    assert compute_count_range(assigned_items, pool) == ("every part equally often" in notes)
    sequences = {}
    for subject, tags in study_runner.query_rows(run, "SELECT subject, tags FROM blocks ORDER BY subject, block"):
        sequences[subject] = (*sequences.get(subject, ()), tags)
    assert compute_count_range(sequences.values(), orders * (1 + orders % 2)) == ("orders of phases" in notes)
    blocks = {}
    query = "SELECT subject, block, shape, position FROM trials JOIN options USING (subject, trial)"
    for subject, block, *cell in study_runner.query_rows(run, f"{query} WHERE option = 'target'"):
        blocks.setdefault((subject, block), []).append(tuple(cell))
    assert len(blocks) == subjects * orders
    assert {compute_count_range(cells, 2 * taught) for cells in blocks.values()} == {
        "every position equally often" in notes
    }
