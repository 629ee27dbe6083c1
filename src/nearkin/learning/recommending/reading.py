"""The door: a model's first rows, which settle what its columns mean, and later ones, which must agree."""

from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.ratings import Ratings
from nearkin.learning.recommending.roles import Columns, Feedback, are_times, find_columns, find_feedback
from nearkin.learning.recommending.rows import Rows
from nearkin.learning.recommending.tastes import Tastes
from nearkin.tables import Table
from nearkin.tables.names import Name, match_names

_STRAY_FACTOR = 10  # the first few ratings need not have reached the top of their scale


def read_first(rows: Rows, chosen: dict[str, Any], feedback: str) -> tuple[Ratings, Columns, Feedback]:
    _require_rows(rows)
    columns = _columns_of(rows, chosen)
    ratings = rows.ratings(columns)
    found = find_feedback(ratings.values, columns.rating, feedback)
    if found == "counts":
        _check_counts(ratings.values, columns.rating)
    return ratings, columns, found


def read_more(rows: Rows, tastes: Tastes, ignore_ratings: bool) -> Ratings:
    _require_rows(rows)
    chosen = _as_fitted(rows.table, tastes.columns) | ({"rating": False} if ignore_ratings else {})
    columns = _columns_of(rows, chosen)
    ratings, name = rows.ratings(columns), columns.rating
    if name is None and tastes.feedback == "ratings":
        raise ValueError("The model holds ratings, but these rows have none. Add a column of them.")
    if tastes.feedback == "likes" and (ratings.values != 1).any():
        raise ValueError(
            f"The model holds plain likes, but column {name!r} has other values than 1. Leave out that "
            "column, and any rows that are not likes."
        )
    if are_times(ratings.values) and not are_times(tastes.ratings.values):
        raise ValueError(f"Column {name!r} holds times, where the model had {tastes.feedback}. Add those.")
    if tastes.feedback == "counts":
        _check_counts(ratings.values, name)
    else:
        _check_scale(ratings.values, tastes.ratings.values, name)
    return ratings


def read_pairs(rows: Rows, tastes: Tastes) -> tuple[Array, Array]:
    """Each row's user and item as the model codes them, or -1."""
    if not len(rows.table):
        return np.empty(0, int), np.empty(0, int)
    columns = _columns_of(rows, _as_fitted(rows.table, tastes.columns) | {"rating": False, "time": False})
    (user_ids, users), (item_ids, items) = rows.ids(columns.user), rows.ids(columns.item)
    return (
        tastes.ratings.user_ids.find(user_ids.values.tolist())[users],
        tastes.ratings.item_ids.find(item_ids.values.tolist())[items],
    )


def _as_fitted(table: Table, fitted: Columns) -> dict[str, Any]:
    """The columns of the fit, where later rows have them. Places say nothing unless the ids' are there."""
    places = match_names(fitted, table.names)
    if not table.named and None in places[:2]:
        return {}
    chosen = {
        role: table.names[at] for role, at in zip(Columns._fields, places, strict=True) if at is not None
    }
    return chosen | ({"time": False} if fitted.time is None else {})


def _columns_of(rows: Rows, chosen: dict[str, Any]) -> Columns:
    if rows.is_matrix:
        return Columns("user", "item", None if chosen.get("rating") is False else "value", None)
    return find_columns(rows.table, chosen)


def _require_rows(rows: Rows) -> None:
    if not len(rows.table):
        raise ValueError("There are no ratings. Give at least one row of a user and an item.")


def _check_counts(values: Array, name: Name) -> None:
    if (is_negative := values < 0).any():
        raise ValueError(
            f"Row {is_negative.argmax()} of {name!r} is {values[is_negative][0]:g}, but a count cannot be "
            "negative. Remove such rows, or pass feedback='ratings'."
        )


def _check_scale(values: Array, known: Array, name: Name) -> None:
    low, high = np.fmin.reduce(known), np.fmax.reduce(known)
    if (is_stray := np.abs(values) > _STRAY_FACTOR * max(-low, high, 1)).any():
        raise ValueError(
            f"Row {is_stray.argmax()} of {name!r} is {values[is_stray][0]:g}, but the ratings held run from "
            f"{low:g} to {high:g}. Correct the cell, or put the ratings on that scale."
        )
