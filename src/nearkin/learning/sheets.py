"""Small tables and phrases for people to read, in a terminal or a notebook. Users' values stay text."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from nearkin.tables import label, printable


def on_one_line(value: Any, width: int | None = 60) -> str:
    """Return a user's value, cut to a width, on one line and with control codes spelled out."""
    return printable(" ".join(label(value).split()), width)


@dataclass(frozen=True, repr=False)
class Sheet:
    heading: Sequence[str]
    lines: Sequence[Sequence[Any]]  # the first names the columns
    footing: str = ""
    widest_cell: int = 18
    notes: Sequence[str] = ()  # whole lines, below the table

    def _cells(self) -> list[list[str]]:
        def shown(value: Any) -> str:
            is_small_float = isinstance(value, float) and abs(value) < 1e6
            return printable(f"{value:.6g}" if is_small_float else label(value), self.widest_cell)

        return [list(map(shown, line)) for line in self.lines]

    def __repr__(self) -> str:
        lines = self._cells()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        heading, notes = ([printable(line, None) for line in part] for part in (self.heading, self.notes))
        return "\n".join(filter(None, [*heading, *body, *notes, self.footing]))

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        rows = "".join(row(cells, "td" if at else "th") for at, cells in enumerate(self._cells()))
        below = "<br>".join(map(escape, [*self.notes, self.footing]))
        # Notebooks would take text between dollar signs for mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{"<br>".join(map(escape, self.heading))}</p>'
            f"<table>{rows}</table><p>{below}</p></div>"
        )
