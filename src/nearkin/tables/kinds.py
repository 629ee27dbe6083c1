"""The kinds of column, and how a user declares them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, Literal, NamedTuple, get_args

from nearkin.tables.cells import plain_value
from nearkin.tables.names import Name, locate, suggestion

Kind = Literal[
    "numeric", "nominal", "binary", "asymmetric", "date", "ordered", "identifier", "text", "ignore"
]
KINDS: tuple[Kind, ...] = get_args(Kind)
LEFT_OUT = frozenset({"identifier", "ignore"})

Kinds = Mapping[Any, str | Sequence[Any]]
"""Declared kinds: for each column's name or position, a kind or a list of ordered levels."""


class Declaration(NamedTuple):
    kind: Kind
    order: tuple[Any, ...] = ()


def declarations(kinds: Kinds | None, names: Sequence[Name]) -> dict[int, Declaration]:
    """A user's `kinds`, checked, by column position."""
    if kinds is None:
        return {}
    if not isinstance(kinds, Mapping):
        raise TypeError(f"kinds must be a dict such as {{'zip': 'nominal'}}, not a {type(kinds).__name__}.")
    declared: dict[int, Declaration] = {}
    for typed, kind in kinds.items():
        at = locate(typed, names, by_position=True)
        if at in declared:
            raise ValueError(f"kinds names the column {names[at]!r} twice. Keep one of them.")
        declared[at] = _declaration(kind, names[at])
    return declared


def _declaration(kind: Any, name: Name) -> Declaration:
    if isinstance(kind, str):
        word = kind.strip().lower()
        if word not in KINDS:
            raise ValueError(
                f"Column {name!r} has the unknown kind {kind!r}. {suggestion(kind, KINDS, 'kinds')}"
            )
        return Declaration(word)
    if isinstance(kind, Set | Mapping) or not isinstance(kind, Iterable):
        raise TypeError(
            f"The kind of column {name!r} must be a word such as 'nominal', or a list of levels from "
            f"lowest to highest, not a {type(kind).__name__}."
        )
    order = tuple(map(plain_value, kind))
    if not order or None in order or len(set(order)) < len(order):
        raise ValueError(f"The levels of column {name!r} must list each level once, with no gap among them.")
    return Declaration("ordered", order)
