"""Column names: checking them, and finding the one that a person meant."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

Name = Any
"""A column's name: text, a position in unnamed input, or any other label that a frame allows."""


def check_unique(names: Sequence[Name]) -> None:
    if len(set(names)) < len(names):
        [(name, count)] = Counter(names).most_common(1)
        raise ValueError(f"{count} columns are named {name!r}. Give each column a name of its own.")


def fold_name(name: Name) -> str:
    """A name without its letter case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def locate(typed: Name, names: Sequence[Name], *, by_position: bool = False) -> int:
    """The position of the column that `typed` means, or a ValueError that suggests the nearest."""
    if isinstance(typed, Hashable) and typed in names:
        return names.index(typed)
    if by_position and isinstance(typed, Integral) and 0 <= int(typed) < len(names):
        return int(typed)
    alike = [at for at, name in enumerate(names) if fold_name(name) == fold_name(typed)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        options = listing([names[at] for at in alike])
        raise ValueError(f"{typed!r} could mean any of the columns {options}. Give the exact name.")
    raise ValueError(f"There is no column {typed!r}. {suggestion(typed, names)}")


def match_names(wanted: Sequence[Name], given: Sequence[Name]) -> list[int | None]:
    """For each wanted name, its position in `given`: the same name, or else the only one like it."""
    spare = {name: at for at, name in enumerate(given)}
    found = [spare.pop(name, None) for name in wanted]
    if spare and None in found:
        folded = only_keys([fold_name(name) for name in spare], list(spare.values()))
        lacking = [at for at, position in enumerate(found) if position is None]
        for key, at in only_keys([fold_name(wanted[at]) for at in lacking], lacking).items():
            found[at] = folded.get(key)
    return found


def only_keys(keys: Sequence[Any], values: Sequence[int]) -> dict[Any, int]:
    """A dict of the keys that occur once, since a repeated key points nowhere in particular."""
    counts = Counter(keys)
    return {key: value for key, value in zip(keys, values, strict=True) if counts[key] == 1}


def suggestion(typed: Any, options: Sequence[Any], noun: str = "columns") -> str:
    """A sentence that offers the option nearest to what was typed, or else lists the options."""
    from difflib import get_close_matches

    folded = {fold_name(option): option for option in options}
    for nearest in get_close_matches(fold_name(typed), folded, n=1):
        return f"Did you mean {folded[nearest]!r}?"
    return f"The {noun} are {listing(options, 12)}."


def listing(items: Sequence[Any], limit: int = 6) -> str:
    shown = ", ".join(map(quoted, items[:limit]))
    return shown + (f" and {len(items) - limit} more" if len(items) > limit else "")


def quoted(value: Any) -> str:
    """A user's value for a message: of bounded length, with control characters escaped."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"
