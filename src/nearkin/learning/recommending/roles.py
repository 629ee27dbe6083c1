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
    "time": ".*(timestamp|date|datetime)|(unix)?(review|event)?time|ts|when|(created|rated|updated)at",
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
        role: None if name is False else table.resolve(name, by_position=True)
        for role, name in given.items()
        if name is not None
    }
    taken = [name for name in chosen.values() if name is not None]
    if len(set(taken)) < len(taken):
        raise ValueError(f"Column {max(taken, key=taken.count)!r} has two roles. Give each its own column.")

    def spare() -> list[Name]:
        return [name for name in table.names[_is_index(table) :] if name not in chosen.values()]

    for role in Columns._fields:
        if role not in chosen and (name := named_as(role, spare())) is not None:
            chosen[role] = name
    for role in ("user", "item"):
        if chosen.get(role) is None:
            chosen[role] = _by_order(role, table, spare())
    for name in spare():
        if "rating" in chosen and (table.named or "time" in chosen):
            break
        guess = _role_by_cells(table, name)
        if guess == "rating" and table.named:
            raise ValueError(
                f"Column {name!r} may or may not hold ratings. If it does, pass rating={name!r}. If every "
                "row is simply a like, pass rating=False."
            )
        if guess:
            chosen.setdefault(guess, name)
    return Columns(*map(chosen.get, Columns._fields))


def _by_order(role: str, table: Table, spare: list[Name]) -> Name:
    """The only column left, or the one in the usual place. Among many, order says nothing."""
    if len(spare) == 1 and len(table.names) > 1:
        return spare[0]
    if role == "item" and (title := named_as("title", spare, as_role="item")) is not None:
        return title
    names, place = table.names[_is_index(table) :], Columns._fields.index(role)
    if place < len(names) <= len(Columns._fields) and names[place] in spare:
        return names[place]
    raise ValueError(
        f"Cannot tell which column holds the {role} among {listing(table.names, 12)}. Give rows of a user "
        f"and an item, or choose the column with {role}=. A grid of users by items must be a sparse matrix."
    )


def _is_index(table: Table) -> bool:
    """Whether the first column numbers the rows, as when pandas or R saved them."""
    return table.named and len(table.names) > 2 and _bare(table.names[0]) in ("", "index", "unnamed0")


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
    return bool(_EARLIEST_TIME <= np.fmin.reduce(values) < math.inf)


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
        spread = f"from {low:,.12g} to {high:,.12g}" + " and are mostly low" * bool(mostly_low)
        raise ValueError(
            f"The values of {name!r} run {spread}, which is unlike ratings. Pass feedback='counts' if they "
            "count plays or purchases, feedback='ratings' if they are ratings, or rating=False if neither."
        )
    return "ratings"
