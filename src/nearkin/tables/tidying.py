"""From the raw text of a file's columns to a table: gaps, spellings and kinds."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from nearkin.tables.cells import recode
from nearkin.tables.columns import GAP, Column, Spelling, object_array
from nearkin.tables.dates import day_comes_first
from nearkin.tables.names import Name, quoted
from nearkin.tables.numerals import decimal_mark, read_numeral
from nearkin.tables.parsing import may_hold, sample
from nearkin.tables.words import GAP_MARKERS, fold, marks_gap

_TWO_CAPITALS = re.compile(r"[A-Z]{2}")
_TOTALS = {"total", "totals", "total:", "grand total", "sum"}


def trim(column: Column) -> Column:
    """Text without the spaces and NULs that pad it, and with each accent and line end in one form."""
    if not column.holds_objects:
        return column
    texts = column.values.tolist()
    trimmed = list(map(str.strip, texts))
    joined = "".join(trimmed)
    if "\0" in joined or not joined.isascii():
        whole = (text.encode(errors="replace").decode() for text in trimmed)  # JSON can hold half an emoji.
        trimmed = [unicodedata.normalize("NFC", text).strip("\0\ufeff\u200b").strip() for text in whole]
    if "\r" in joined:
        trimmed = [text.replace("\r\n", "\n").replace("\r", "\n") for text in trimmed]
    return column if trimmed == texts and all(trimmed) else recode(column, [text or None for text in trimmed])


def mark_gaps(
    columns: Sequence[Column],
    markers: Collection[str] | None,
    levels: Sequence[Collection[Any]],
    gaps_among_numbers: Collection[str],
) -> list[Column]:
    """The columns with their gap markers made gaps, except those among a column's known `levels`."""
    texts = {at: column for at, column in enumerate(columns) if column.holds_objects}
    usual = GAP_MARKERS if markers is None else frozenset(markers)
    found = {at: usual.intersection(() if own.is_packed else own.values) for at, own in texts.items()}
    if markers is None and (with_na := [at for at in texts if "NA" in found[at]]):
        numbers = {at for at, column in texts.items() if may_hold(column.values, "number")}
        in_words = [at for at in with_na if at not in numbers]
        # A file that leaves unknown numbers empty, and never has NA for one, means "not applicable" by it.
        leaves_empty = "" in gaps_among_numbers or any(np.any(texts[at].codes == GAP) for at in numbers)
        is_category = leaves_empty and "NA" not in gaps_among_numbers and in_words == with_na
        # Among codes such as EU and ZA, NA is North America or Namibia, unless other text has it as a gap.
        if is_category or all(_holds_letter_codes(columns[at]) for at in in_words):
            levels = [(known or ["NA"]) if at in in_words else known for at, known in enumerate(levels)]
    marked = list(columns)
    for at, column in texts.items():
        if gaps := found[at].difference(levels[at]):
            marked[at] = recode(column, [None if text in gaps else text for text in column.values])
    return marked


def settle_spellings(columns: Sequence[Column], given: Spelling) -> list[Column]:
    """The columns, each with the spelling that was given, or that it proves, or that the others agree on."""
    proved = [_proved_spelling(column) for column in columns]
    shared = Spelling(agreed(own.decimal for own in proved), agreed(own.dayfirst for own in proved))
    settled = {own: given.or_else(own).or_else(shared) for own in set(proved)}
    return [column.spelt(settled[own]) for column, own in zip(columns, proved, strict=True)]


def agreed(opinions: Iterable[Any]) -> Any:
    """The one opinion other than None, or None if there are more or fewer."""
    held = set(opinions) - {None}
    return held.pop() if len(held) == 1 else None


def check_no_second_header(names: Sequence[Name], columns: Sequence[Column]) -> None:
    """Refuse a row that repeats the header, as where files were joined end to end."""
    if len(columns) > 1 and all(column.holds_objects for column in columns):
        repeats = np.ones(len(columns[0]), bool)
        for name, column in zip(names, columns, strict=True):
            repeats &= column.spread(column.values == name, False)
            if not repeats.any():
                return
        raise ValueError(f"Row {repeats.argmax()} repeats the header. Remove that row.")


def check_no_totals(names: Sequence[Name], columns: Sequence[Column]) -> None:
    """Refuse a last row that is labelled as a total and adds up the rows above it."""
    if len(columns[0]) < 3:
        return
    last = ((own.values, own.codes[-1]) for own in columns if own.holds_objects and own.codes is not None)
    if not any(code != GAP and fold(texts[code]) in _TOTALS for texts, code in last):
        return
    for name, column in zip(names, columns, strict=True):
        values = column.values
        if values.dtype.kind in "Mm":
            continue
        if column.holds_objects:
            reading = 1 if column.spelling.decimal == "," else 0
            values = np.array([n[reading] if n else None for n in map(read_numeral, values)], np.float64)
        *above, total = np.nan_to_num(
            column.spread(values.astype(float), np.nan), posinf=0, neginf=0
        ).tolist()
        if total and abs(sum(above) - total) <= 0.005 * abs(total):
            raise ValueError(
                f"Its last row is a total (it adds up column {name!r}), which would distort every "
                "distance. Remove that row."
            )


def check_no_merged_rows(columns: Sequence[Column], separator: str) -> None:
    """Refuse a file in which every cell of several lines could as well be rows between two stray quotes."""
    suspects = []
    for at, column in enumerate(columns):
        if column.holds_objects and not column.is_packed and _has_lines("".join(column.values)):
            for position, text in enumerate(column.values):
                if _has_lines(text):
                    if not _could_be_rows(text, at, columns, separator):
                        return
                    suspects.append((column, position))
    if suspects and len(columns) > 1:
        column, position = suspects[0]
        row, text = column.first_row([position])
        raise ValueError(
            f"Row {row} has a quoted cell ({quoted(text)}) whose lines look like rows, joined by stray "
            "quotation marks. Correct them, or pass quotes=False if they are plain text, or quotes=True "
            "if it is one cell."
        )


def _has_lines(text: str) -> bool:
    return "\n" in text or "\r" in text


def _could_be_rows(text: str, at: int, columns: Sequence[Column], separator: str) -> bool:
    """Whether the text of a cell in column `at`, taken without its quotes, would make whole rows."""
    unquoted = separator * at + text + separator * (len(columns) - 1 - at)
    rows = [line.split(separator) for line in re.split("[\r\n]", unquoted) if line]
    if any(len(row) != len(columns) for row in rows):
        return False
    return not any(
        place != at and _is_word(cell) and (column.holds_numbers or may_hold(column.values, "number"))
        for row in rows
        for place, (cell, column) in enumerate(zip(row, columns, strict=True))
    )


def _is_word(text: str) -> bool:
    return not (marks_gap(text) or may_hold(object_array([text.strip()]), "number"))


def _holds_letter_codes(column: Column) -> bool:
    return len(column.values) >= 4 and all(map(_TWO_CAPITALS.fullmatch, column.values))


def _proved_spelling(column: Column) -> Spelling:
    if not column.holds_objects or column.spelling.decimal:
        return column.spelling
    if may_hold(column.values, "number"):
        return Spelling(decimal=decimal_mark(sample(column.values)) or decimal_mark(column.values))
    if may_hold(column.values, "date"):
        return Spelling(dayfirst=day_comes_first(column.values))
    return Spelling()
