"""The levels of a column of categories, and finding a query's values among them."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from nearkin.compiled.threads import cached_property
from nearkin.tables.columns import label
from nearkin.tables.names import only_keys
from nearkin.tables.numerals import read_numeral
from nearkin.tables.words import ANSWERS, fold


@dataclass(frozen=True)
class Levels:
    """Distinct values, each known by its position.

    A value matches the level that equals it or, failing that, the only level that means the same:
    20, 20.0, "20" and "020" are one code, saved by different programs. Two strings that no file has
    spelt match only if they are equal, so "1.10" is not "1.1".
    """

    values: tuple[Any, ...]
    any_case: bool = False

    def find(self, values: Sequence[Any], any_case: bool = False) -> list[int | None]:
        """Each value's position, or None. Letter case is forgiven if either side came from a file."""
        found = list(map(self._exact.get, values))
        any_case = any_case or self.any_case
        for at, value in enumerate(values if None in found else ()):
            is_literal = isinstance(value, str) and not any_case
            if found[at] is None and not (is_literal and self._are_strings):
                match = (self._alike_in_any_case if any_case else self._alike).get(_meaning(value, any_case))
                if match is not None and not (is_literal and isinstance(self.values[match], str)):
                    found[at] = match
        return found

    def codes(self, values: Sequence[Any], any_case: bool = False) -> list[int]:
        """Each value's position or, for one that is not a level, a negative number made from the value alone.

        So two tables that are encoded apart still agree on which of their unseen values are the same.
        """
        found: list[Any] = self.find(values, any_case)
        if None not in found:
            return found
        any_case = any_case or self.any_case
        return [
            stranger_code(value if isinstance(value, str) and not any_case else _meaning(value, any_case))
            if at is None
            else at
            for value, at in zip(values, found, strict=True)
        ]

    @cached_property
    def _exact(self) -> dict[Any, int]:
        return dict(zip(self.values, range(len(self.values)), strict=True))

    @cached_property
    def _are_strings(self) -> bool:
        return set(map(type, self.values)) <= {str}

    @cached_property
    def _alike(self) -> dict[Any, int]:
        return only_keys([_meaning(value, False) for value in self.values], range(len(self.values)))

    @cached_property
    def _alike_in_any_case(self) -> dict[Any, int]:
        return only_keys([_meaning(value, True) for value in self.values], range(len(self.values)))


def in_order(values: Collection[Any]) -> tuple[Any, ...]:
    """Values of any mix of types, sorted, so that their codes do not depend on the order of the rows."""
    if (types := set(map(type, values))) <= {str} or types <= {int, float}:
        return tuple(sorted(values))
    return tuple(sorted(values, key=lambda v: (0, v) if isinstance(v, int | float) else (1, label(v))))


def stranger_code(meaning: Any) -> int:
    if not isinstance(meaning, str) and meaning % 1 == 0:
        meaning = int(meaning)  # 1, 1.0 and True are one value
    digest = hashlib.blake2b(ascii(meaning).encode(), digest_size=8).digest()
    return -1 - (int.from_bytes(digest) >> 12)  # 52 bits, which float64 holds exactly


def _meaning(value: Any, any_case: bool) -> Any:
    if isinstance(value, int | float):
        return value
    text = label(value)
    numeral = read_numeral(text)
    if numeral and not numeral.unit:
        return numeral.with_comma if numeral.with_point is None else numeral.with_point
    return ANSWERS.get(text.lower(), fold(text) if any_case else text)
