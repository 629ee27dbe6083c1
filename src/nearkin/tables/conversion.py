"""Making a column's values fit a kind that was declared, or fixed by the training rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.tables.cells import recode
from nearkin.tables.columns import Array, Column, Spelling, label
from nearkin.tables.inference import Profile, check_comparable
from nearkin.tables.kinds import LEFT_OUT, Declaration
from nearkin.tables.levels import Levels
from nearkin.tables.names import Name, listing, quoted
from nearkin.tables.numerals import read_numeral
from nearkin.tables.parsing import Target, attempt
from nearkin.tables.words import FLAGS, fold, marks_gap, merge_spellings

_DECLARED = {
    "identifier": "declared an identifier",
    "ignore": "ignored on request",
}


def declare(column: Column, name: Name, declaration: Declaration) -> Profile:
    """A column under the kind that the user gave it, or a ValueError if its values do not fit."""
    kind, order = declaration
    if kind in LEFT_OUT:
        return Profile(kind, column, reason=_DECLARED[kind], declared=True)
    check_comparable(column, name)
    if kind == "numeric":
        column = parse(column, name, "number")
    elif kind == "date":
        column = parse(spell_out_compact_dates(column), name, "date")
    elif kind == "asymmetric":
        presence(column, name)
    elif kind == "ordered":
        order = order or _own_order(column, name)
        positions(column, name, Levels(order, column.spelling.any_case))
    elif kind != "text" and column.spelling.any_case and column.holds_objects:
        column = merge_spellings(column)
    if kind == "binary" and len(levels := column.compact().objects()) > 2:
        raise ValueError(
            f"Column {name!r} is declared binary but has {len(levels)} values: {listing(levels)}. "
            "Declare it nominal instead."
        )
    return Profile(kind, column, order, declared=True)


def parse(column: Column, name: Name, target: Target, like: Spelling | None = None) -> Column:
    """A column with its text, if it has any, read as numbers or dates."""
    if not column.holds_objects:
        return column
    spelling = column.spelling.or_else(like) if like else column.spelling
    return attempt(column, target, spelling).finish(name, "Correct or empty the cell.")


def presence(column: Column, name: Name) -> Array:
    """An asymmetric column as 1 for present, 0 for absent and NaN for a gap."""
    column = column.compact()
    flags = list(map(_flag, column.objects()))
    if None in flags:
        row, value = column.first_row([at for at, flag in enumerate(flags) if flag is None])
        raise ValueError(
            f"Row {row} of the asymmetric column {name!r} holds {quoted(value)}, which says neither present "
            "nor absent. Use 1 and 0, true and false, or yes and no."
        )
    return column.spread(np.array(flags, np.float64), np.nan)


def positions(column: Column, name: Name, levels: Levels) -> Array:
    """An ordered column as each cell's position among the levels."""
    column = column.compact()
    values = column.objects()
    found = levels.find(values, column.spelling.any_case)
    unknown = [
        at
        for at, value in enumerate(values)
        if found[at] is None and not (type(value) is str and marks_gap(value))
    ]
    if unknown:
        row, value = column.first_row(unknown)
        raise ValueError(
            f"Row {row} of the ordered column {name!r} holds {quoted(value)}, which is not among its levels "
            f"{listing(levels.values, 12)}. Correct the cell, or add the level to the list."
        )
    return column.spread(np.array(found, np.float64), np.nan)


def _flag(value: Any) -> float | None:
    if isinstance(value, str):
        if marks_gap(value):
            return np.nan
        numeral = read_numeral(value)
        value = numeral.with_point if numeral else FLAGS.get(fold(value))
    return float(value) if value in (0, 1) else None


def _own_order(column: Column, name: Name) -> tuple[Any, ...]:
    if column.ordered:
        return tuple(column.objects())
    if column.holds_objects:
        tried = attempt(column, "number", column.spelling)
        if tried.strays:
            raise ValueError(
                f"Column {name!r} holds words, which have no order of their own. Declare its levels from "
                f"lowest to highest, as in kinds={{{name!r}: ['low', 'mid', 'high']}}."
            )
        column = tried.finish(name, "")
    return tuple(sorted(column.compact().objects()))


def spell_out_compact_dates(column: Column) -> Column:
    """20240131 as 2024-01-31. Other numbers, such as years or Unix times, are on an even scale already."""
    if column.values.dtype.kind in "Mm":
        return column
    coded = column.compact()
    texts = list(map(label, coded.objects()))
    if all(len(text) == 8 and text.isdigit() and text[:2] in ("18", "19", "20", "21") for text in texts):
        return recode(coded, [f"{text[:4]}-{text[4:6]}-{text[6:]}" for text in texts])
    if column.holds_objects and all(text.isdigit() for text in texts):
        return replace(parse(column, None, "number"), categorical=False)
    return column
