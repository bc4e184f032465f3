"""Writes a page as one self-contained HTML file, with its tables as JSON and CSV and its figures as image files."""

import json
import re
from base64 import b64encode
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import count, groupby
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.backends.backend_agg import FigureCanvasAgg

from wuglab.analysis.formatting import STATISTIC_SYMBOL
from wuglab.analysis.measure_result import FigureSpec
from wuglab.analysis.plotting.style import use_report_style
from wuglab.analysis.report.markdown_writer import format_markdown
from wuglab.analysis.report.references import find_cited_references
from wuglab.analysis.report.rendered_section import RenderedFigure, RenderedSection
from wuglab.analysis.report.table_layout import TableLayout, create_table_layout
from wuglab.analysis.report_model import ReportPage, ReportSection, ReportTable
from wuglab.common.atomic_write import write_atomically
from wuglab.common.csv_writer import write_csv
from wuglab.common.text_formatting import capitalise_initial

_MAX_FILE_STEM_BYTES = 150
_CHAPTERS_NOT_IN_MARKDOWN = ("Audit",)


@dataclass
class _Answer:
    """Consecutive predictions that share a figure."""

    predictions: list[dict[str, Any]]
    figure: RenderedFigure | None
    is_figure_repeated: bool


def write_report(page: ReportPage, output_directory: Path) -> dict[str, pd.DataFrame]:
    """Write `report.html`, `report.md`, `report.bib`, `results.json`, `tables/` and `figures/`.

    Returns:
        The tables, by file stem.
    """
    writer = _SectionWriter(page, output_directory)
    chapters = {
        chapter: [writer.write_section(x) for x in sections if any(x.paragraphs) or x.tables or x.figures]
        for chapter, sections in page.chapters.items()
    }
    predictions = _convert_to_records(page.predictions)
    results = {
        "name": page.title,
        "question": page.question,
        "cautions": page.cautions,
        "predictions": predictions,
        "tables": writer.records,
    }
    _write_text(output_directory / "results.json", json.dumps(results, ensure_ascii=False, allow_nan=False, indent=1))

    paragraphs = [text for sections in chapters.values() for section in sections for text in section.paragraphs]
    references = find_cited_references(" ".join(paragraphs))
    if references:
        chapters["References"] = [RenderedSection("", [reference.format_apa() for reference in references])]
    _write_text(output_directory / "report.bib", "\n".join(reference.format_bibtex() for reference in references))
    manuscript = {
        chapter: sections for chapter, sections in chapters.items() if chapter not in _CHAPTERS_NOT_IN_MARKDOWN
    }
    _write_text(output_directory / "report.md", format_markdown(page, manuscript, predictions))

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["apa"] = _italicise_symbols
    answers = _group_answers(predictions, writer.measure_figures)
    html = environment.get_template("report.html").render(page=page, chapters=chapters, answers=answers)
    _write_text(output_directory / "report.html", html)
    return writer.tables


class _SectionWriter:
    """Writes the figure and CSV files of a page's sections, and numbers them in order."""

    def __init__(self, page: ReportPage, output_directory: Path) -> None:
        self._display_names = page.display_names
        self._table_directory = output_directory / "tables"
        self._figure_directory = output_directory / "figures"
        self._table_directory.mkdir(parents=True, exist_ok=True)
        self._figure_directory.mkdir(exist_ok=True)
        self._figure_names: list[str] = []
        self.tables: dict[str, pd.DataFrame] = {}
        self.records: dict[str, list[dict[str, Any]]] = {}
        """The rows of each of `tables`, as JSON values."""
        self.measure_figures: dict[str, RenderedFigure] = {}
        """The figure of each measure or part that a prediction may name."""

    def write_section(self, section: ReportSection) -> RenderedSection:
        title = capitalise_initial(section.title)
        figures = {key: self._write_figure(key, spec, title) for key, spec in section.figures.items()}
        self.measure_figures |= figures | {
            reference: figures[key] for reference, key in section.measure_figures.items()
        }
        tables = [
            self._write_table(replace(table, caption=_prefix_caption(title, table.caption)) if figures else table)
            for table in section.tables
        ]
        return RenderedSection(
            title, section.paragraphs, section.is_exploratory, list(figures.values()), tables, section.shows_frames
        )

    def _write_figure(self, key: str, spec: FigureSpec, title: str) -> RenderedFigure:
        name = _create_file_stem(key, self._figure_names)
        self._figure_names.append(name)
        caption = _prefix_caption(title, spec.caption)
        return RenderedFigure(name, len(self._figure_names), caption, _save_figure(spec, self._figure_directory, name))

    def _write_table(self, table: ReportTable) -> TableLayout:
        name = _create_file_stem(table.name, self.tables)
        rows = _normalise_table(table.rows)
        columns = rows.columns.tolist()
        values = _convert_to_lists(rows)
        self.tables[name] = rows
        self.records[name] = [dict(zip(columns, row)) for row in values]
        with (self._table_directory / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(file, [columns, *values])
        if self._display_names:
            rows = self._display_names.rename_levels(rows)
        return create_table_layout(table, rows, name, len(self.tables))


def _prefix_caption(title: str, caption: str) -> str:
    """Start `caption` with its section's `title`, so that it can be read alone."""
    first_sentence, separator, remainder = caption.partition(". ")
    if first_sentence.casefold() in title.casefold():
        return f"{title}{separator}{remainder}"
    return f"{title}. {caption}"


def _group_answers(predictions: list[dict[str, Any]], figures: dict[str, RenderedFigure]) -> list[_Answer]:
    answers: list[_Answer] = []
    for figure, group in groupby(predictions, lambda prediction: figures.get(prediction["measure"])):
        answers.append(_Answer(list(group), figure, any(answer.figure is figure for answer in answers)))
    return answers


def _write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def _create_file_stem(name: str, existing_stems: Collection[str]) -> str:
    """Return a portable file stem for `name` that differs from `existing_stems` even if case is ignored."""
    sanitised = re.sub(r"[^\w.-]+", "-", name).strip("-.")
    stem = sanitised.encode()[:_MAX_FILE_STEM_BYTES].decode(errors="ignore") or "unnamed"
    folded_stems = {existing.casefold() for existing in existing_stems}
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate.casefold() not in folded_stems)


def _normalise_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` without categorical columns, and with NaN for infinite values."""
    categories = {name: object for name, dtype in rows.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)}
    if categories:
        rows = rows.astype(categories)
    return rows.infer_objects().replace([float("inf"), -float("inf")], float("nan"))


def _convert_to_lists(rows: pd.DataFrame) -> list[list[Any]]:
    values = rows.to_numpy(dtype=object, copy=True)
    values[pd.isna(values)] = None
    return values.tolist()


def _convert_to_records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    return [dict(zip(rows.columns, row)) for row in _convert_to_lists(_normalise_table(rows))]


def _save_figure(spec: FigureSpec, directory: Path, name: str) -> str:
    """Save the figure as PNG, SVG and PDF, and return the SVG encoded as base64."""
    with use_report_style():
        figure = spec.create_figure()
        FigureCanvasAgg(figure)
        if layout_engine := figure.get_layout_engine():
            layout_engine.execute(figure)
        # With any layout engine, even "none", savefig draws the figure a second time.
        figure.set_layout_engine(None)
        figure.savefig(directory / f"{name}.png", dpi=150)
        figure.savefig(directory / f"{name}.svg", metadata={"Date": None})
        figure.savefig(directory / f"{name}.pdf", metadata={"CreationDate": None})
    return b64encode((directory / f"{name}.svg").read_bytes()).decode()


def _italicise_symbols(text: str) -> Markup:
    """Escape `text` as HTML, and set the symbols of statistics in italics, on one line with their values."""
    html = STATISTIC_SYMBOL.sub(r"<i>\1</i>", str(escape(text)))
    return Markup(re.sub(r"</i> (=|&lt;|&gt;) ", r"</i>&nbsp;\1&nbsp;", html))
