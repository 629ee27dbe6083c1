"""What parts of a table hold, in a form that merges and stays small however many rows there are.

A column's tally counts its distinct values. Past a limit it keeps those with the least hashes, which are a
fair sample, and the same one however the rows are divided. It always keeps the least and greatest value.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from pandas.util import hash_array  # type: ignore[import-untyped]

from nearkin.compiled.tiles import Array
from nearkin.tables import ColumnSpec, Schema, Table
from nearkin.tables.columns import GAP, Column
from nearkin.tables.inference import Profile, infer
from nearkin.tables.names import Name, listing

_MOST_LABELS, _MOST_NUMBERS, _MOST_LETTERS = 2**16, 2**12, 2**22
_GLANCE = 256
_ALL = 2**64 - 1
_ROWS_PER_VALUE = 8  # so many tell any category from an identifier
_TYPES = {"M": "dates", "m": "durations", "O": "text"}


@dataclass(frozen=True)
class Tally:
    column: Column
    """Its values are distinct, and it has no rows."""
    hashes: Array
    counts: Array
    ceiling: int
    """Every value whose hash is at most this is there."""
    ends: Array
    """The least and the greatest, and one that is not whole if there is any."""
    filled: int
    rows: int
    nested: Column | None = None

    @classmethod
    def of(cls, column: Column, spec: ColumnSpec | None = None) -> Self:
        """With a `spec`, the ends are found among texts that spell numbers or dates too."""
        if column.is_nested:  # which is an error unless it is ignored
            return replace(cls.of(Column(np.full(len(column), np.nan))), nested=column.take([0]))
        column = column.coded() if column.is_packed else column
        rows, ends = len(column), _ends(column, spec)
        filled = int(np.count_nonzero(~column.gaps()))
        if _is_a_measurement(column):  # That settles its kind, and spares sorting it.
            column, ceiling = replace(column, values=ends).compact(), 0
        else:
            column, ceiling = column if column.ordered else column.compact(), _ALL
        bare = replace(column, codes=np.empty(0, np.int32))
        return cls(bare, _hashes(column.values), column.counts(), ceiling, ends, filled, rows)._thinned()

    @property
    def is_whole(self) -> bool:
        """Whether it has every distinct value."""
        return self.ceiling == _ALL

    @property
    def holds(self) -> str | None:
        """What sort of values it has, in words, if it has any."""
        if self.column.ordered:
            return f"the ordered levels {listing(self.column.objects())}"
        return _TYPES.get(self.column.values.dtype.kind, "numbers") if self.filled else None

    def joined(self, other: Self) -> Self:
        """Both must hold the same sort of values, if they hold any."""
        totals: Any = {"rows": self.rows + other.rows, "filled": self.filled + other.filled}
        totals["nested"] = self.nested or other.nested
        if not (self.holds and other.holds):
            return replace(self if self.holds else other, **totals)
        if self.column.ordered:
            return replace(self, counts=self.counts + other.counts, **totals)
        hashes, firsts, places = np.unique(
            np.append(self.hashes, other.hashes), return_index=True, return_inverse=True
        )
        column = replace(
            self.column,
            values=np.append(self.column.values, other.column.values)[firsts],
            categorical=self.column.categorical or other.column.categorical,
            spelling=self.column.spelling.or_else(other.column.spelling),
        )
        counts = np.bincount(places, np.append(self.counts, other.counts)).astype(np.int64)
        ends = np.append(self.ends, other.ends)
        ends = ends if column.holds_objects else _ends(Column(ends), None)
        return type(self)(column, hashes, counts, min(self.ceiling, other.ceiling), ends, **totals)._thinned()

    def _thinned(self) -> Self:
        values = self.column.values
        if self.column.ordered:
            return self
        most = _MOST_LABELS if self.column.holds_objects else _MOST_NUMBERS
        order = np.flatnonzero(self.hashes <= self.ceiling)
        available = len(order)
        if available > most:
            order = order[self.hashes[order].argpartition(most)[:most]]
        order = order[self.hashes[order].argsort()]
        if self.column.holds_objects:
            letters = np.cumsum([len(str(value)) for value in values[order]])
            order = order[: 1 + letters.searchsorted(_MOST_LETTERS)]
        return replace(
            self,
            column=replace(self.column, values=values[order]),
            hashes=self.hashes[order],
            counts=self.counts[order],
            ceiling=self.ceiling if len(order) == available else int(self.hashes[order[-1]]),
        )

    def miniature(self) -> Column:
        """A short column that inference judges as it would the whole. A short one is itself, reordered."""
        if self.nested:
            return self.nested
        counts, share = self.counts.astype(np.float64), (self.ceiling + 1) / 2**64
        if len(counts) and not self.is_whole:  # A common value is in the sample or not by chance.
            counts[counts.argmax()] += max(share * self.filled, len(counts)) - counts.sum()
        longest = _ROWS_PER_VALUE * max(_MOST_NUMBERS, len(counts))
        shrink = min(1, longest / max(1, counts.sum()))
        repeats = np.where(self.counts > 0, (counts * shrink).round().clip(min=1), 0).astype(np.int64)
        gaps = min(longest, int(np.ceil((self.rows - self.filled) * share * shrink)))
        values = self.column.values
        if not self.column.ordered:
            ends = np.array(
                [*dict.fromkeys(self.ends[~np.isin(_hashes(self.ends), self.hashes)])], values.dtype
            )
            values, repeats = np.append(values, ends), np.append(repeats, np.ones(len(ends), np.int64))
        codes = np.append(np.arange(len(values)).repeat(repeats), [GAP] * gaps).astype(np.int32)
        column = replace(self.column, values=values, codes=codes)
        is_plain = not (column.holds_objects or column.categorical)
        if is_plain and (cells := column.cells()).dtype != object:
            return replace(column, values=cells, codes=None)
        return column


def _ends(column: Column, spec: ColumnSpec | None) -> Array:
    values = column.values
    if column.holds_objects:
        if spec is None or not spec.scale or not len(values):
            return values[:0]
        numbers = spec.encode(replace(column, codes=np.arange(len(values), dtype=np.int32)))
        order = numbers.argsort()  # with any mark of a gap last
        highest = max(0, int(np.count_nonzero(numbers == numbers)) - 1)
        return np.asarray(values[order[[0, highest, -1]]])
    values = values if column.codes is None else column.compact().values
    if not len(values) or (low := np.fmin.reduce(values)) != low:
        return values[:0]
    ends = [low, np.fmax.reduce(values)]
    for some in (values[:_GLANCE], values) if values.dtype.kind == "f" else ():
        if len(fractions := some[np.floor(some) < some]):
            return np.array([*ends, fractions[0]])
    return np.array(ends)


def _is_a_measurement(column: Column) -> bool:
    """Whether its first cells are fractions that hardly repeat."""
    if column.codes is not None or column.values.dtype.kind != "f":
        return False
    first = np.unique(column.values[:_GLANCE])
    return bool(np.count_nonzero(np.floor(first) < first) > _GLANCE / 2)


def _hashes(values: Array) -> Array:
    """Equal for equal numbers, though one part has them as floats because it has a gap."""
    if values.dtype.kind in "Mm":
        coarse = values.astype(f"{values.dtype.kind}8[us]")  # which, unlike nanoseconds, reach any year
        values = coarse.view(np.int64) * 1000 + (values - coarse).astype("m8[ns]").view(np.int64)
    elif values.dtype.kind == "f":
        is_whole = (np.floor(values) == values) & (abs(values) < 2**63)
        whole = np.where(is_whole, values, 0).astype(np.int64)
        values = np.where(is_whole, whole, values.astype(np.float64).view(np.int64))
    elif values.dtype != object:
        values = values.astype(np.int64)
    return np.asarray(hash_array(values, categorize=False))


class Census(NamedTuple):
    """The tallies of some consecutive parts."""

    first: int
    """The number of the first part that has rows."""
    lengths: tuple[int, ...]
    named: bool
    tallies: dict[Name, Tally]

    @classmethod
    def of(cls, table: Table, number: int, schema: Schema | None) -> Self:
        specs = {spec.name: spec for spec in schema.used} if schema else {}
        tallies = {name: Tally.of(table.column(at), specs.get(name)) for at, name in enumerate(table.names)}
        return cls(number, (len(table),), table.named, tallies)

    def joined(self, later: Self) -> Self:
        lengths = self.lengths + later.lengths
        if not (any(self.lengths) and any(later.lengths)):
            return (self if any(self.lengths) or not any(later.lengths) else later)._replace(lengths=lengths)
        remedy = "Give every shard the same columns, of the same types."
        for one, other in ((self, later), (later, self)):
            if lacking := [name for name in one.tallies if name not in other.tallies]:
                raise ValueError(
                    f"Shard {other.first} lacks {listing(lacking)}, which shard {one.first} has. {remedy}"
                )
        tallies = {}
        for name, tally in self.tallies.items():
            if len({tally.holds, (more := later.tallies[name]).holds} - {None}) > 1:
                raise ValueError(
                    f"Column {name!r} holds {tally.holds} before shard {later.first}, and then {more.holds}. "
                    f"{remedy}"
                )
            tallies[name] = tally.joined(more)
        return self._replace(lengths=lengths, tallies=tallies)

    def witness(self) -> Table:
        """A small table with the whole one's kinds, levels, ranges and gaps. Its rows are not real ones."""
        miniatures = [tally.miniature() for tally in self.tallies.values()]
        shortest = [_one_of_each(column) for column in miniatures]
        length = max(map(len, shortest))
        columns, verdicts = [], []
        for (name, tally), column, rows in zip(self.tallies.items(), miniatures, shortest, strict=True):
            rows = np.resize(rows, length)
            columns.append(column.take(rows))
            try:
                profile = _described(infer(column, name, self.named), tally)
                verdicts.append(profile._replace(column=profile.column.take(rows)))
            except (ValueError, TypeError) as error:  # It is raised unless the column's kind is declared.
                verdicts.append(error)  # type: ignore[arg-type]
        return Table(self.tallies, columns, length, named=self.named, verdicts=verdicts)


def _one_of_each(column: Column) -> Array:
    """A row for each value, and then one for a gap."""
    if column.is_nested:
        return np.zeros(1, np.int64)
    codes = column.coded().codes
    assert codes is not None
    return np.sort(np.unique(codes, return_index=True)[1])


def _described(profile: Profile, tally: Tally) -> Profile:
    """A miniature's counts are not the table's, so no reason may quote them."""
    is_counted = "distinct values in" in profile.reason and len(profile.column) != tally.rows
    return profile._replace(reason="an identifier, with mostly distinct values") if is_counted else profile
