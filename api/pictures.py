"""Picture files and report figures that display themselves in a notebook."""

import io
from collections.abc import Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path

lazy from matplotlib.figure import Figure

from wuglab.common.html_display import render_image
lazy from wuglab.analysis.measure_result import FigureSpec
lazy from wuglab.analysis.plotting.style import use_report_style


class PicturePath(Path):
    """The path of a PNG or GIF file. A notebook displays the picture."""

    def with_segments(self, *segments: str | PathLike[str]) -> Path:  # type: ignore[override]
        """Return a plain `Path`, since a derived path such as `parent` is not a picture."""
        return Path(*segments)

    def _repr_html_(self) -> str:
        return render_image(self.read_bytes(), self.suffix.lower().removeprefix("."), str(self))


class PictureList(list[PicturePath]):
    """A list of picture files. A notebook displays the pictures."""

    def _repr_html_(self) -> str | None:
        return "".join(path._repr_html_() for path in self) or None


class ReportFigures(Mapping[str, "Figure"]):
    """A report's figures by name. Each lookup creates a new matplotlib `Figure`, which the caller may modify."""

    def __init__(self, specs: Mapping[str, FigureSpec]) -> None:
        self._specs = specs

    def __getitem__(self, name: str) -> Figure:
        with use_report_style():
            figure = self._specs[name].create_figure()
        # IPython has no formatter for a `Figure` until pyplot has activated its inline backend.
        vars(figure)["_repr_png_"] = partial(_encode_png, figure)
        return figure

    def __contains__(self, name: object) -> bool:
        return name in self._specs

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)

    def __repr__(self) -> str:
        return f"<ReportFigures: {', '.join(self)}>"

    def render_html(self, name: str) -> str:
        """Return the figure `name` with its caption, as HTML."""
        return render_image(_encode_png(self[name]), "png", f"{name}: {self._specs[name].caption}")


def _encode_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with use_report_style():
        figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()
