"""Which column holds the user, the item, the rating and the time, and what kind of feedback it is."""

import math
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.tables import Table
from nearkin.tables.names import Name, fold_name, listing

Feedback: TypeAlias = Literal["ratings", "counts", "likes"]

_COUNTS = "(play|listen|view|click|purchase|visit)?counts?|plays|listens|views|clicks|purchases|visits|"
_COUNTS += "quantity|qty|hours|minutes|weight"
_RATINGS = "(user|book|movie|item|star|review)?(rating|score)s?|stars|grade|vote|liked?|overall"
_ID = "(id|no|number|key|code|name)?"
_NAMES = {
    "user": f"(user|customer|client|member|reader|viewer|listener|reviewer|visitor|person|account){_ID}|uid",
    "item": f"(item|movie|film|book|product|song|track|artist|game|article|show|anime|recipe|video){_ID}|"
    "iid|isbn|asin|sku|stockcode",
    "rating": f"{_RATINGS}|{_COUNTS}",
    "time": ".*(timestamp|date|datetime)|(unix|review|unixreview|event)?time|ts|when|(created|rated|updated)at",
    "title": "(item|movie|film|book|product|song|track|game)?(title|name)",
}
_WIDEST_SCALE = 100
_EARLIEST_TIME = 10**8  # 1973, in Unix seconds


class Columns(NamedTuple):
    """The name of the column in each role, or None."""

    user: Name
    item: Name
    rating: Name
    time: Name


def named_as(role: str, names: list[Name], as_role: str = "") -> Name:
    """The column whose name says that it has this role, or None."""
    found = [name for name in names if re.fullmatch(_NAMES[role], _bare(name))]
    ids = [name for name in found if _bare(name).endswith("id")]
    if len(found) > 1 and len(ids) != 1:
        role = as_role or role
        raise ValueError(f"The {role} could be any of the columns {listing(found)}. Choose with {role}=.")
    return next(iter(ids or found), None)


def _bare(name: Name) -> str:
    return re.sub(r"\W", "", fold_name(name))


def find_columns(table: Table, given: Mapping[str, Any]) -> Columns:
    """Columns as given, then by their names, then by their order. False is given for a role that none has."""
    chosen = {
        role: table.resolve(name, by_position=True)
        for role, name in given.items()
        if name is not None and name is not False
    }
    if len(set(chosen.values())) < len(chosen):
        raise ValueError(f"One column has two roles in {chosen}. Give each role a column of its own.")

    def spare() -> list[Name]:
        return [name for name in table.names if name not in chosen.values()]

    def is_open(role: str) -> bool:
        return role not in chosen and given.get(role) is not False

    for role in filter(is_open, Columns._fields):
        if (name := named_as(role, spare())) is not None:
            chosen[role] = name
    if "user" in chosen and "item" not in chosen and (name := named_as("title", spare(), as_role="item")) is not None:
        chosen["item"] = name
    for place, role in enumerate(("user", "item")):
        if role in chosen:
            continue
        # A column in its usual place, or the only one left. Beside others, only the names could tell.
        usual = [name for name in table.names[place : place + 1] if name in spare()]
        is_plain = not table.named or (len(table.names) <= len(Columns._fields) and not _is_index(table))
        if len(spare()) != 1 and not (usual and is_plain):
            raise ValueError(
                f"Cannot tell which column holds the {role} among {listing(table.names, 12) or 'none'}. "
                f"Give rows of a user and an item, or name the column with {role}=."
            )
        chosen[role] = (usual or spare())[0]
    for name in spare()[_is_index(table) and table.names[0] in spare() :]:
        if not is_open("rating") and (table.named or not is_open("time")):
            break
        role = _role_by_cells(table, name)
        if role == "rating" and table.named and is_open(role):
            raise ValueError(
                f"Column {name!r} may or may not hold ratings. If it does, pass rating={name!r}. If every "
                "row is simply a like, pass rating=False."
            )
        if role and is_open(role):
            chosen[role] = name
    return Columns(*map(chosen.get, Columns._fields))


def _is_index(table: Table) -> bool:
    """Whether the first column numbers the rows, as when pandas or R saved them."""
    return table.named and bool(table.names) and _bare(table.names[0]) in ("", "id", "index", "unnamed0")


def _role_by_cells(table: Table, name: Name) -> str | None:
    cells = table[name]
    if cells.dtype.kind == "M":
        return "time"
    if cells.dtype.kind not in "biuf":
        # Without a header, words in the rating's place are not passed over in silence.
        return "rating" if not table.named and name == table.names[2] else None
    if are_times(cells):
        return None if table.named else "time"
    return None if table.named and _bare(name).endswith("id") else "rating"


def are_times(values: Array) -> bool:
    known = values[values == values]
    return bool(len(known) and known.min() >= _EARLIEST_TIME)


def find_feedback(values: Array, name: Name, given: str) -> Feedback:
    """What the values of the rating column mean. Those that could be several things are refused."""
    if given not in ("auto", "ratings", "counts"):
        raise ValueError(f"feedback must be 'auto', 'ratings' or 'counts', not {given!r}.")
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if math.isnan(low):
        raise ValueError(f"Column {name!r} is empty. If every row is simply a like, pass rating=False.")
    if given == "ratings" and name is None:
        raise ValueError("feedback is 'ratings', but no column holds them. Name it with rating=.")
    if given != "auto":
        return "ratings" if given == "ratings" else "counts"
    if low < _EARLIEST_TIME and re.fullmatch(_COUNTS, _bare(name)):
        return "counts"
    if low == high == 1:
        return "likes"
    is_named = re.fullmatch(_RATINGS, _bare(name))
    mostly_low = not is_named and high > 2 and low >= 0 and np.nanmedian(values) <= max(1, high / 10)
    if mostly_low or max(high, -low) > _WIDEST_SCALE:
        raise ValueError(
            f"The values of {name!r} run from {low:,.10g} to {high:,.10g}{', mostly low' * bool(mostly_low)}, "
            "which is unlike ratings. Pass feedback='counts' if they count plays or purchases, "
            "feedback='ratings' if they are ratings, or rating=False if they are neither."
        )
    return "ratings"
