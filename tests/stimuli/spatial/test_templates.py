import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from wuglab.common.downloads import fetch_cached_file
from wuglab.common.errors import InputError
from wuglab.protocols.models.spatial import Spatial
from wuglab.stimuli.spatial import templates
from wuglab.stimuli.spatial.grammar import compute_floor_counts, distribute_over_frames, generate_phrases
from wuglab.stimuli.spatial.grid_images import render_grid_images

HEADER = "relation,row,column,rating\n"
GRID = [(row, column) for row in range(7) for column in range(7) if (row, column) != (3, 3)]


def compute_synthetic_rating(relation, row, column):
    return 1 + relation / 4 + row / 2 + column / 100


def generate_test_phrases(word_templates, **section):
    grammar = Spatial.model_validate({"templates": "geometric", **section}).grammar
    return generate_phrases({name: (form.say, form.rule) for name, form in grammar.items()}, word_templates)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve a synthetic notebook on the loopback interface. Yields its URL, its checksum and the requested paths."""
    source = ["raise SystemExit('never run')\n"]
    for relation in range(10):
        for row in range(7):
            numbers = (
                0 if (row, column) == (3, 3) else compute_synthetic_rating(relation, row, column) for column in range(7)
            )
            source.append(f"        [{', '.join(f'{number:.2f}' for number in numbers)}],\n")
    body = json.dumps({"cells": [{}, {}, {}, {"source": source}]}).encode()
    requested_paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_response(200 if self.path == "/notebook" else 404)
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.delenv("WUGLAB_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http_server.server_port}/notebook", hashlib.sha256(body).hexdigest(), requested_paths
        http_server.shutdown()


def test_the_ratings_are_downloaded_once_and_read_as_text(server):
    url, checksum, requested_paths = server
    for _ in range(2):
        actual = templates.load_logan_sadler_templates(url, checksum)
        assert actual.cells == GRID
        assert actual.by_relation["over"] == pytest.approx(
            [(compute_synthetic_rating(2, *cell) - 1) / 8 for cell in GRID]
        )
        assert actual.by_relation["right_of"][-1] == pytest.approx((compute_synthetic_rating(9, 6, 6) - 1) / 8)
    assert len(requested_paths) == 1


def test_a_damaged_copy_is_downloaded_again(server, tmp_path):
    url, checksum, requested_paths = server
    templates.load_logan_sadler_templates(url, checksum)
    [cached_path] = (tmp_path / "cache").iterdir()
    cached_path.write_text("{")
    assert len(templates.load_logan_sadler_templates(url, checksum).by_relation) == 10
    assert len(requested_paths) == 2


def test_a_wrong_download_is_rejected_with_a_remedy(server, tmp_path):
    url, checksum, _ = server
    with pytest.raises(InputError, match="checksum.*WUGLAB_DATA.*not human data"):
        templates.load_logan_sadler_templates(url, "0" * 64)
    with pytest.raises(InputError, match="404.*WUGLAB_DATA"):
        templates.load_logan_sadler_templates(url + "-gone", checksum)
    assert list((tmp_path / "cache").iterdir()) == []


def test_download_over_the_size_limit_is_rejected(server, tmp_path, monkeypatch):
    url, checksum, _ = server
    monkeypatch.setattr(templates, "MAX_NOTEBOOK_BYTE_COUNT", 100)
    with pytest.raises(InputError, match="limit of 100 bytes.*WUGLAB_DATA"):
        templates.load_logan_sadler_templates(url, checksum)
    assert list((tmp_path / "cache").iterdir()) == []


def test_unresponsive_server_times_out(server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with pytest.raises(InputError, match="timed out.*Try later"):
            fetch_cached_file(url, "0" * 64, "data.bin", 100, "Try later.", timeout=0.05)


def test_the_data_directory_is_used_instead_of_the_download(server, tmp_path, monkeypatch):
    url, checksum, requested_paths = server
    monkeypatch.setenv("WUGLAB_DATA", str(tmp_path))
    with pytest.raises(InputError, match="there is no .*logan_sadler_1996.csv"):
        templates.load_logan_sadler_templates(url, checksum)
    path = tmp_path / templates.HUMAN_RATINGS_FILE
    path.write_text(HEADER + "above,0,0,3\n")
    with pytest.raises(InputError, match="not Logan and Sadler's"):
        templates.load_logan_sadler_templates(url, checksum)
    rows = [
        f"{name},{row},{column},{compute_synthetic_rating(index, row, column):.2f}\n"
        for index, name in enumerate(templates.RELATIONS)
        for row, column in GRID
    ]
    path.write_text(HEADER + "".join(reversed(rows)))
    assert templates.load_logan_sadler_templates(url, checksum).by_relation["below"][8] == pytest.approx(
        (compute_synthetic_rating(1, 1, 1) - 1) / 8
    )
    assert not requested_paths


def test_geometric_templates_peak_in_their_direction_and_state_their_source():
    geometric = templates.create_geometric_templates()
    best = {name: geometric.cells[template.argmax()] for name, template in geometric.by_relation.items()}
    assert [best[name] for name in ("above", "below", "left_of", "right_of")] == [(2, 3), (4, 3), (3, 2), (3, 4)]
    assert best["far_from"] == (0, 0)
    assert all(((template > 0) & (template < 1)).all() for template in geometric.by_relation.values())
    assert "not human data" in geometric.source


def test_a_table_may_have_any_grid_and_a_reversed_scale(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("Relation;Row;Column;Rating\nin front;1;12;2,5\nin front;1;10;5\n")
    actual = templates.read_template_table(path, (5, 0))
    assert (actual.cells, actual.landmark) == ([(1, 10), (1, 12)], (1, 11))
    assert actual.by_relation["in front"].tolist() == [0, 0.5]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,0,0,1\na,0,1,10", ":3: rating 10 is outside the scale"),
        ("a,0,0,1\na,0,0,2", ':3: "a" is rated twice at row 0, column 0'),
        ("a,0,0,1\na,0,1,1\nb,0,0,1", ':4: "b" has no rating at row 0, column 1'),
        ("up,0,0,1\nup,0,1,1\nUp,0,2,1", ':4: "Up" has no rating'),
        ("a,0.5,0,1", ":2: row: 0.5 is not a grid index"),
        ("a,0,0,1\n,0,1,1", ":3: relation: the cell is empty"),
        ("a,0,0,good", ':2: rating: "good" is not a number'),
        ("a,0,0,1\na,0,5000,1", "limit of 50 cells a side"),
    ],
)
def test_an_invalid_table_is_refused_with_its_line(tmp_path, rows, message):
    (tmp_path / "ratings.csv").write_text(HEADER + rows)
    with pytest.raises(InputError, match=message):
        templates.read_template_table(tmp_path / "ratings.csv", (1, 9))


def test_the_papers_grammar_makes_200_phrases():
    phrase_types = [
        phrase.phrase_type
        for phrase in generate_test_phrases(templates.create_geometric_templates().by_relation).values()
    ]
    assert [phrase_types.count(phrase_type) for phrase_type in ("single", "neg", "and", "or")] == [10, 10, 90, 90]


@pytest.mark.parametrize(
    ("compose", "expected", "symmetric"),
    [
        ("product", 0.16, True),
        ("geometric-mean", 0.4, True),
        ("minimum", 0.2, True),
        ("probabilistic-sum", 0.84, True),
        ("maximum", 0.8, True),
        ({"product": ["a", {"complement": "b"}]}, 0.64, False),
    ],
)
def test_compositions_by_hand(compose, expected, symmetric):
    phrases = generate_test_phrases(
        {"up": np.array([0.8]), "near": np.array([0.2])}, grammar={"custom": {"say": "{a} so {b}", "compose": compose}}
    )
    assert phrases["up so near"].template.tolist() == [expected]
    assert (phrases["up so near"].unordered_key == phrases["near so up"].unordered_key) == symmetric


def test_a_grammar_that_is_ambiguous_or_huge_is_refused():
    with pytest.raises(InputError, match='"not up" is generated twice'):
        generate_test_phrases({"up": np.ones(1), "not up": np.ones(1)})
    with pytest.raises(InputError, match="the limit is 20,000"):
        generate_test_phrases({f"w{number}": np.ones(1) for number in range(200)})


def test_instances_are_floored_as_in_the_papers_example():
    assert compute_floor_counts(np.array([0.58, 0.15, 0.91]), 5).tolist() == [2, 0, 4]
    assert compute_floor_counts(np.array([0.29]), 100).tolist() == [29]


def test_frames_partition_instances_or_repeat_them():
    counts = np.array([[3000, 0], [0, 7]])
    rng = np.random.default_rng(0)
    distributed = distribute_over_frames(counts, 3, False, rng)
    assert distributed.reshape(2, 3, 2).sum(axis=1).tolist() == counts.tolist()
    assert distributed[:3, 0] == pytest.approx(1000, abs=100)
    assert distribute_over_frames(counts, 2, True, rng).tolist() == [[3000, 0], [3000, 0], [0, 7], [0, 7]]


def test_pictures_put_the_ball_at_its_cell():
    images = render_grid_images(templates.create_geometric_templates(), 32).astype(int)
    red = images[..., 0] - images[..., 1] > 60
    centres = np.array([np.argwhere(mask).mean(axis=0) for mask in red])
    for axis in 0, 1:
        assert np.corrcoef(centres[:, axis], np.array(GRID)[:, axis])[0, 1] > 0.99
