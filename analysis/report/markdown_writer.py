"""Formats a report's method and results as Markdown, for use in a manuscript."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from wuglab.analysis.formatting import STATISTIC_SYMBOL
from wuglab.analysis.report.rendered_section import RenderedSection
from wuglab.analysis.report.table_layout import TableLayout
from wuglab.analysis.report_model import ReportPage

_INLINE_SYNTAX = re.compile(r"[\\`*_|$@~^{}]|<(?! )|&(?! )|\](?=[(\[:])")
_BLOCK_SYNTAX = re.compile(r"^(\d+(?=[.)] )|(?=[#>+=:-]))")


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with a backslash before each character that would start Markdown or HTML syntax."""
    return _BLOCK_SYNTAX.sub(r"\1\\", _INLINE_SYNTAX.sub(r"\\\g<0>", " ".join(text.split())))


def _format_prose(text: str) -> str:
    return STATISTIC_SYMBOL.sub(r"*\1*", escape_markdown(text))


def format_markdown(
    page: ReportPage, chapters: Mapping[str, Sequence[RenderedSection]], predictions: Sequence[Mapping[str, Any]]
) -> str:
    """Return the text, figures and expanded tables of `chapters`, with the verdicts at the start of the results."""
    blocks = [f"# {escape_markdown(page.title)}", escape_markdown(page.question)]
    blocks += [f"> {escape_markdown(caution)}" for caution in page.cautions]
    table_numbers = count(1)
    for chapter, sections in chapters.items():
        blocks.append(f"## {chapter}")
        if chapter == "Results" and predictions:
            blocks += ["### Predictions", *map(_format_prediction, predictions)]
        for section in sections:
            content = list(_format_section(section, table_numbers))
            if content and section.title:
                blocks.append(f"### {escape_markdown(section.title)}")
            blocks += content
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_prediction(prediction: Mapping[str, Any]) -> str:
    kind = "exploratory prediction" if prediction["exploratory"] else "prediction"
    run = f" in the run {prediction['run']}" if "run" in prediction else ""
    return _format_prose(
        f"The {kind} “{prediction['claim']}” was {prediction['verdict']}{run}. {prediction['sentence']}"
    )


def _format_section(section: RenderedSection, table_numbers: Iterator[int]) -> Iterator[str]:
    yield from map(_format_prose, section.paragraphs)
    for figure in section.figures:
        yield f"![Figure {figure.number}](figures/{figure.name}.png)"
        yield f"**Figure {figure.number}.** {_format_prose(figure.caption)}"
    for table in section.tables:
        if table.is_expanded and table.rows:
            yield f"**Table {next(table_numbers)}.** {escape_markdown(table.caption)}"
            yield _format_table(table)
            yield " ".join(f"({number}) {escape_markdown(note)}" for number, note in enumerate(table.notes, 1))
            if table.omitted_row_count:
                yield escape_markdown(f"{table.omitted_row_count} more rows are in tables/{table.name}.csv.")


def _format_table(table: TableLayout) -> str:
    rows = [[escape_markdown(cell.text) for cell in row] for row in (table.headings, *table.rows)]
    rows.insert(1, ["--:" if heading.is_numeric else "---" for heading in table.headings])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
