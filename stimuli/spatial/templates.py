"""Spatial templates: the acceptability of each relation at each cell of a grid around a landmark, from 0 to 1."""

import json
import os
import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from wuglab.common.downloads import fetch_cached_file
from wuglab.common.errors import InputError
from wuglab.common.tables import Table, read_table

GridCell = tuple[int, int]
"""A row, from the top, and a column, from the left."""

MAX_GRID_SIZE = 50
_MAX_GRID_INDEX = 10_000

HUMAN_RATINGS_SOURCE = (
    "logan-sadler-1996: the mean ratings of Logan and Sadler's 32 people, as Ghanimifard and Dobnik transcribed them"
)
HUMAN_RATINGS_FILE = "logan_sadler_1996.csv"
HUMAN_RATINGS_SCALE = (1, 9)
NOTEBOOK_URL = (
    "https://raw.githubusercontent.com/GU-CLASP/spatial-composition/72ef47a5f34a779f05bfaee6f2cc809562ef457c/"
    "learn_to_compose_keras-exp1-2-50%2525.ipynb"
)
NOTEBOOK_SHA256 = "57c97e074d9bb1f5af2ddee82475f93e80c5b2bbd05f8120974020b82b1d6ea7"
MAX_NOTEBOOK_BYTE_COUNT = 1_000_000
# In the notebook's order.
RELATIONS = ("above", "below", "over", "under", "next_to", "away_from", "near_to", "far_from", "left_of", "right_of")

# Logan and Sadler's 7 by 7 grid.
_STANDARD_LANDMARK = (3, 3)
_STANDARD_CELLS = [(row, column) for row in range(7) for column in range(7) if (row, column) != _STANDARD_LANDMARK]
_GRID_ROW_PATTERN = re.compile(r"\s+\[(\d\.\d\d(?:, \d\.\d\d){6})\],\s*")
_DOWNLOAD_REMEDY = (
    f"To supply Logan and Sadler's ratings, put {HUMAN_RATINGS_FILE} (columns relation, row, column, rating) in a "
    "directory and set WUGLAB_DATA to that directory; or write templates: geometric, which is not human data."
)


@dataclass(frozen=True)
class SpatialTemplates:
    source: str
    """The provenance, which the report prints after "The templates were"."""
    cells: list[GridCell]
    landmark: tuple[float, float]
    by_relation: dict[str, np.ndarray]
    """For each relation, (len(cells),) acceptabilities from 0 to 1."""


def create_geometric_templates() -> SpatialTemplates:
    """Compute templates for Logan and Sadler's ten relations and grid from angle and distance alone."""
    down, right = (np.array(_STANDARD_CELLS) - _STANDARD_LANDMARK).T
    distance = np.hypot(down, right)
    relative_distance = (distance - 1) / (distance.max() - 1)

    def compute_projective_template(axial_offset: np.ndarray, sharpness: float, distance_decay: float) -> np.ndarray:
        return (1 - distance_decay * relative_distance) / (1 + np.exp(-sharpness * (axial_offset / distance - 0.25)))

    by_relation = {
        "above": compute_projective_template(-down, 6, 0.1),
        "below": compute_projective_template(down, 6, 0.1),
        "over": compute_projective_template(-down, 4, 0.3),
        "under": compute_projective_template(down, 4, 0.3),
        "next_to": (1 - relative_distance) ** 1.5 * (0.75 + 0.25 * np.abs(right) / distance),
        "away_from": relative_distance**0.7,
        "near_to": 1 - relative_distance,
        "far_from": relative_distance,
        "left_of": compute_projective_template(-right, 6, 0.1),
        "right_of": compute_projective_template(right, 6, 0.1),
    }
    # Mean human ratings do not reach either end of the scale.
    by_relation = {relation: 0.05 + 0.9 * template for relation, template in by_relation.items()}
    return SpatialTemplates(
        "geometric: computed from angle and distance, not human data", _STANDARD_CELLS, _STANDARD_LANDMARK, by_relation
    )


def read_template_table(path: Path, scale: tuple[float, float], landmark: GridCell | None = None) -> SpatialTemplates:
    """Read a table with one rating for every relation at every cell.

    Args:
        path: A file with the columns relation, row, column and rating.
        scale: The worst and the best rating, which become 0 and 1.
        landmark: The landmark's cell. The default is the only unrated cell, or else the centre of the grid.
    """
    table = read_table(path, required_columns=["relation", "row", "column", "rating"])
    worst, best = scale
    ratings: dict[str, dict[GridCell, float]] = {}
    first_line_numbers: dict[str, int] = {}
    for row_index, (row, line_number) in enumerate(zip(table.rows, table.line_numbers)):
        location = f"{path}:{line_number}"
        relation = " ".join(row["relation"].split())
        rating = table.parse_number(row_index, "rating")
        cell = (_parse_grid_index(table, row_index, "row"), _parse_grid_index(table, row_index, "column"))
        if not relation:
            raise InputError(f"{location}: relation: the cell is empty. Name the relation on every row.")
        if not min(scale) <= rating <= max(scale):
            raise InputError(
                f"{location}: rating {rating:g} is outside the scale {worst:g} to {best:g}. "
                "Correct the rating or the scale."
            )
        cell_ratings = ratings.setdefault(relation, {})
        if cell in cell_ratings:
            raise InputError(
                f'{location}: "{relation}" is rated twice at {_format_cell(cell)}. Keep one row, with the mean.'
            )
        first_line_numbers.setdefault(relation, line_number)
        cell_ratings[cell] = (rating - worst) / (best - worst)
    cells = sorted({cell for cell_ratings in ratings.values() for cell in cell_ratings})
    # The relation with the fewest ratings is the most likely to be misspelled, so it is reported first.
    for relation in sorted(ratings, key=lambda name: len(ratings[name])):
        missing_cells = [cell for cell in cells if cell not in ratings[relation]]
        if missing_cells:
            raise InputError(
                f'{path}:{first_line_numbers[relation]}: "{relation}" has no rating at '
                f"{_format_cell(missing_cells[0])}, unlike other relations. Add that row, or correct the name."
            )
    if np.ptp(cells, axis=0).max() >= MAX_GRID_SIZE:
        raise InputError(
            f"{path}: the grid is over the limit of {MAX_GRID_SIZE} cells a side. Number its cells 0, 1, 2, ..."
        )
    return SpatialTemplates(
        source=f"the table {path.name}, rated from {worst:g} to {best:g}",
        cells=cells,
        landmark=landmark or _infer_landmark(cells),
        by_relation={relation: np.array([ratings[relation][cell] for cell in cells]) for relation in ratings},
    )


def _infer_landmark(cells: list[GridCell]) -> tuple[float, float]:
    """Return the only cell in the bounding box of `cells` that is not among them, or else the box's centre."""
    top, left = np.min(cells, axis=0).tolist()
    bottom, right = np.max(cells, axis=0).tolist()
    unrated_cells = set(product(range(top, bottom + 1), range(left, right + 1))) - set(cells)
    if len(unrated_cells) == 1:
        return unrated_cells.pop()
    return (top + bottom) / 2, (left + right) / 2


def _parse_grid_index(table: Table, row_index: int, column: str) -> int:
    value = table.parse_number(row_index, column)
    if value % 1 or abs(value) > _MAX_GRID_INDEX:
        location = f"{table.path}:{table.line_numbers[row_index]}: {column}"
        raise InputError(f"{location}: {value:g} is not a grid index. Number the cells 0, 1, 2, ...")
    return int(value)


def _format_cell(cell: GridCell) -> str:
    return f"row {cell[0]}, column {cell[1]}"


def load_logan_sadler_templates(url: str = NOTEBOOK_URL, sha256: str = NOTEBOOK_SHA256) -> SpatialTemplates:
    """Load the human ratings from the directory WUGLAB_DATA or, if that is unset, from a cached download.

    Args:
        url: The location of Ghanimifard and Dobnik's notebook.
        sha256: The notebook's expected digest.
    """
    data_directory = os.environ.get("WUGLAB_DATA")
    if data_directory:
        by_relation = _read_ratings_table(Path(data_directory).expanduser() / HUMAN_RATINGS_FILE)
    else:
        path = fetch_cached_file(url, sha256, "logan_sadler_1996.ipynb", MAX_NOTEBOOK_BYTE_COUNT, _DOWNLOAD_REMEDY)
        by_relation = _read_ratings_notebook(path)
    return SpatialTemplates(HUMAN_RATINGS_SOURCE, _STANDARD_CELLS, _STANDARD_LANDMARK, by_relation)


def _read_ratings_table(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise InputError(f"WUGLAB_DATA: there is no {path}. Put the file there, or unset WUGLAB_DATA to download it.")
    templates = read_template_table(path, HUMAN_RATINGS_SCALE)
    if templates.cells != _STANDARD_CELLS or set(templates.by_relation) != set(RELATIONS):
        raise InputError(
            f"{path}: these are not Logan and Sadler's ten relations on a 7 by 7 grid. "
            "For other ratings, write templates: {table: FILE, scale: [1, 9]}."
        )
    return {relation: templates.by_relation[relation] for relation in RELATIONS}


def _read_ratings_notebook(path: Path) -> dict[str, np.ndarray]:
    """Parse the ratings from the source text of the notebook's fourth cell. No code is run."""
    source_lines = json.loads(path.read_bytes())["cells"][3]["source"]
    matches = map(_GRID_ROW_PATTERN.fullmatch, source_lines)
    grids = np.array([match[1].split(", ") for match in matches if match], float).reshape(len(RELATIONS), 7, 7)
    rows, columns = np.transpose(_STANDARD_CELLS)
    worst, best = HUMAN_RATINGS_SCALE
    return dict(zip(RELATIONS, (grids[:, rows, columns] - worst) / (best - worst)))
