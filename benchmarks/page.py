"""Turns a full run into a page of docs/."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import texts
from benchmarks.matrix.cells import SIZES
from benchmarks.results import HEADINGS, Row, quantity, rounded

DOCS = Path(__file__).parents[1] / "docs"


class Page(NamedTuple):
    file: Path
    introduction: str
    method: str = ""


PAGES = {
    "calls": Page(DOCS / "benchmarks.md", texts.CALLS, texts.METHOD),
    "searches": Page(DOCS / "search-benchmarks.md", texts.SEARCHES),
}


class Report(NamedTuple):
    machine: dict[str, str]
    rows: list[Row]
    skipped: dict[str, str]  # case name -> reason


def table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """A Markdown table, without the columns that are empty."""
    columns = [(head, "---", *cells) for head, *cells in zip(headings, *lines, strict=True) if any(cells)]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def summary_line(section: str, rows: list[Row]) -> tuple[str, str]:
    verdicts: dict[str, list[bool]] = {}
    for row in rows:
        for target in row.targets:
            verdicts.setdefault(target.condition, []).append(row.meets(target))
    counts = (f"{sum(met)} of {len(met)} {condition}".strip() for condition, met in verdicts.items())
    return section, "; ".join(counts) or "no target"


def grid(rows: list[Row]) -> str:
    """A line for each job of the matrix, and a column for each size. Any other size goes under the next."""
    sizes = sorted({row.size for row in rows if row.size in SIZES} | {SIZES[-1]})
    lines: dict[str, list[str]] = {}
    for row in rows:
        cells = lines.setdefault(row.case, [""] * len(sizes))
        ratio = f"{rounded(row.ratio)}x" if row.meets(*row.targets) else f"**{rounded(row.ratio)}x**"
        other_size = f"{row.size:,} rows: " * (row.size not in sizes)
        cell = f"{other_size}{ratio}, {quantity(row.ours, row.unit)} ({row.peer})"
        place = bisect_left(sizes, row.size)
        cells[place] = "<br>".join(filter(None, [cells[place], cell]))
    return table(
        ("Job", *(f"{size:,} rows" for size in sizes)), ([job, *cells] for job, cells in lines.items())
    )


def render(page: Page, report: Report, matrix_notes: dict[str, str]) -> str:
    notes = matrix_notes | texts.NOTES
    sections: dict[str, list[Row]] = {section: [] for section in notes}
    for row in report.rows:
        sections.setdefault(row.section, []).append(row)
    sections = {section: rows for section, rows in sections.items() if rows}

    parts = [page.introduction]
    parts.append(table(("Section", "Targets met"), (summary_line(*section) for section in sections.items())))
    parts += ["## Machine", "\n".join(f"- {key}: {value}" for key, value in report.machine.items())]
    for section, rows in sections.items():
        figures = grid(rows) if rows[0].size else table(HEADINGS, map(Row.cells, rows))
        parts += [f"## {section}", notes.get(section, ""), figures]
    if report.skipped:
        parts += ["## Not measured", table(("Case", "Reason"), report.skipped.items())]
    if page.method:
        parts += ["## Method", page.method]
    return "\n\n".join(filter(None, parts)) + "\n"
