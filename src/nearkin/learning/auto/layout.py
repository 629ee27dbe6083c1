"""A small table for people to read, in a terminal or a notebook. Whatever its cells hold stays text."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from nearkin.tables import label, printable

_WIDEST_CELL = 18


class Sheet(NamedTuple):
    heading: Sequence[str]
    lines: Sequence[Sequence[Any]]  # the first names the columns
    footing: str = ""


def _shown(value: Any) -> str:
    return printable(
        f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e6 else label(value), _WIDEST_CELL
    )


def as_text(sheet: Sheet) -> str:
    lines = [[_shown(cell) for cell in line] for line in sheet.lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join(filter(None, [*(printable(line, None) for line in sheet.heading), *body, sheet.footing]))


def as_html(sheet: Sheet) -> str:
    def row(line: Sequence[Any], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(_shown(cell))}</{tag}>" for cell in line) + "</tr>"

    rows = "".join(row(line, "td" if at else "th") for at, line in enumerate(sheet.lines))
    # Notebooks would take text between dollar signs for mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{"<br>".join(map(escape, sheet.heading))}</p>'
        f"<table>{rows}</table><p>{escape(sheet.footing)}</p></div>"
    )
