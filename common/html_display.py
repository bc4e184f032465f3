"""HTML fragments that notebooks display. All text is escaped, because names and claims come from users' files."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from math import isnan
from typing import Any

MAX_ROW_COUNT = 60


def _escape_text(value: object) -> str:
    # Jupyter typesets text between two dollar signs as TeX, unless they are in separate elements.
    return escape(str(value)).replace("$", "<span>$</span>")


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return "" if isnan(value) else f"{value:.6g}"
    return "" if value is None else _escape_text(value)


def render_paragraphs(*texts: str) -> str:
    """Return one paragraph for each of `texts`."""
    return "".join(f"<p>{_escape_text(text)}</p>" for text in texts)


def render_table(records: Sequence[Mapping[Any, Any]]) -> str:
    """Return a table of the first `MAX_ROW_COUNT` of `records`, whose keys are the column names."""
    if not records:
        return ""
    rows = ["".join(f'<th style="text-align: left">{_escape_text(name)}</th>' for name in records[0])]
    for record in records[:MAX_ROW_COUNT]:
        rows.append("".join(f'<td style="text-align: left">{_format_cell(value)}</td>' for value in record.values()))
    table = f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
    if len(records) > MAX_ROW_COUNT:
        table += render_paragraphs(f"The first {MAX_ROW_COUNT} of {len(records):,} rows.")
    return table


def render_image(content: bytes, image_format: str, caption: str) -> str:
    """Return a figure that embeds `content`, the bytes of a file in `image_format` ("png" or "gif")."""
    source = f"data:image/{escape(image_format)};base64,{b64encode(content).decode()}"
    image = f'<img src="{source}" alt="{escape(caption)}" style="max-width: 100%">'
    return f"<figure>{image}<figcaption>{_escape_text(caption)}</figcaption></figure>"
