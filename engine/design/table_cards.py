"""Finds the picture files that the cells of a study's tables name as shapes."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath

from wuglab.common.tables import Cell
from wuglab.protocols import Stage
from wuglab.stimuli.rendering.image_decoder import has_image_suffix


def list_shape_columns(stages: Iterable[Stage]) -> set[str]:
    """Return every column name whose cells can become a shape in `stages`, directly or through a set or binding."""
    references = [reference for stage in stages for reference in _list_references(stage)]
    parts = (part for reference in references for part in reference.strip("${}").split(".")[1:])
    return {"name", "shape", *(part.casefold().replace(" ", "_") for part in parts)}


def list_picture_cells(rows: Iterable[Mapping[str, str]], columns: set[str]) -> list[str]:
    """Return the distinct cells of `rows` in `columns` that are relative paths with an image suffix."""
    values = (value for row in rows for column, value in row.items() if column in columns)
    # An item's default name joins all of its cells, and is not a Cell.
    cells = dict.fromkeys(value for value in values if isinstance(value, Cell))
    return [cell for cell in cells if has_image_suffix(cell) and not PureWindowsPath(cell).anchor]


def resolve_cell_path(cell: str, directory: Path) -> Path:
    """Return the file that `cell` names, relative to `directory`. A backslash separates directories, as on Windows."""
    return directory / cell.replace("\\", "/")


def _list_references(stage: Stage) -> Iterator[str]:
    for spec in stage.sets.values():
        for entries in (spec.sources or [], *(spec.zip or spec.product or {}).values()):
            yield from entries
    for trial_type in stage.trials.values():
        for entries in trial_type.each.values():
            yield from entries
        for object_spec in trial_type.objects.values():
            yield from object_spec.shape.sources or []
