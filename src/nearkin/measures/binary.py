"""Distances between rows of 0 and 1, each a formula over four counts."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector, maximum
from nearkin.measures.base import Fit, FittedMeasure, Measure
from nearkin.measures.bits import (
    CountsFormula,
    Odds,
    SparseCounts,
    UnpackedCounts,
    as_flags,
    as_words,
    pack,
    with_counts,
)
from nearkin.measures.formulas import Formula, Rows
from nearkin.measures.inputs import (
    Layout,
    fit_layout,
    refuse_cells,
    refuse_empty,
    refuse_other_width,
    with_origins,
)
from nearkin.measures.sparse import SparseRows
from nearkin.tables import Table, as_matrix, as_table, from_tensor

__all__ = ["Dice", "Jaccard", "RogersTanimoto", "RussellRao", "SokalSneath", "Yule"]


def _packed_array(data: Any) -> Array:
    data = from_tensor(data)
    if not isinstance(data, np.ndarray) or data.ndim != 2 or data.dtype.kind not in "iu":
        raise TypeError(
            "Packed rows must be a 2-D NumPy array of integers, such as numpy.packbits(flags, axis=1) gives, "
            "since its type says how many bits each number holds."
        )
    return np.asarray(data)


@dataclass(frozen=True)
class BinaryMeasure(Measure):
    """Rows hold 0 and 1, booleans, or in a table words such as yes and no.

    With ``packed``, they are integers whose bits are the columns. Give the number of bits in a row, or
    True if all of them are in use.
    """

    _: KW_ONLY
    packed: bool | int = False

    is_complement = True

    def __post_init__(self) -> None:
        if not isinstance(self.packed, Integral) or self.packed < 0:
            raise ValueError(
                f"packed must be True, False or the number of bits in a row, not {self.packed!r}."
            )

    @abstractmethod
    def counts_formula(self, bits: int) -> CountsFormula: ...

    def read(self, X: Any) -> tuple[Array, Layout]:
        rows = _packed_array(X) if self.packed else as_flags(X)
        if rows is not None:
            refuse_empty(rows)
            return rows, rows.shape[1]
        if as_matrix(X) is not None:
            return fit_layout(X)
        table = as_table(X)
        return fit_layout(table, self.kinds_for(table))

    def kinds_for(self, table: Table) -> dict[Any, str]:
        """Words must say present or absent. Numbers are left to ``check``."""
        ignored = table.ignored
        used = [name for name in table.names if name not in ignored]
        return {name: "asymmetric" for name in used if table[name].dtype.kind not in "biuf"}

    def read_more(self, data: Any, layout: Layout) -> Rows:
        rows = _packed_array(data) if self.packed else as_flags(data) if type(layout) is int else None
        if rows is None:
            return super().read_more(data, layout)
        assert isinstance(layout, int)
        refuse_other_width(rows.shape[1], layout)
        return rows

    def check(self, rows: Rows, layout: Layout) -> None:
        if isinstance(rows, np.ndarray) and rows.dtype.kind != "f":
            return
        Measure.check(self, rows, layout)
        problem = (
            f"holds {{}}, but {self.name} distance takes only 0 and 1. Turn amounts into those first, or use "
            'metric="tanimoto".' + " For packed bits, give the measure packed=True." * (type(layout) is int)
        )
        refuse_cells(with_origins(rows, layout), layout, lambda cells: (cells != 0) & (cells != 1), problem)

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        if not self.packed:
            return self.counts_formula(rows.shape[1]), pack
        room = 8 * rows[0].nbytes
        bits = room if self.packed is True else int(self.packed)
        if not room - 8 * rows.itemsize < bits <= room:
            raise ValueError(
                f"packed is {bits}, but these rows hold {room} bits. Give the number in use, or True."
            )
        return self.counts_formula(bits), _ReadPacked(rows.itemsize, bits, _in_use(_packed_words(rows)))

    def fit_sparse(self, rows: SparseRows) -> Fit:
        if self.packed:
            raise TypeError("Sparse rows cannot be packed too. Leave out packed.")
        return SparseCounts.fit(rows, inner=self.counts_formula(rows.width)), with_counts

    def for_pairs(self, fitted: FittedMeasure) -> tuple[Formula, None] | None:
        return None if self.packed else (UnpackedCounts(self.counts_formula(len(fitted.columns))), None)


def _packed_words(rows: Array) -> Array:
    return as_words(np.ascontiguousarray(rows, rows.dtype.newbyteorder("=")).view(np.uint8))


def _in_use(words: Array) -> Array:
    bits: Array = np.bitwise_or.reduce(words[:, :-1].view(np.uint64))
    return bits


@dataclass(frozen=True, eq=False)
class _ReadPacked:
    itemsize: int
    bits: int
    in_use: Array  # by any fitted row

    def __call__(self, rows: Array) -> Array:
        if rows.itemsize != self.itemsize:
            raise ValueError(
                f"These rows are packed in {8 * rows.itemsize}-bit numbers, but the fitted rows in "
                f"{8 * self.itemsize}-bit ones. Give both the same type."
            )
        words = _packed_words(rows)
        if np.bitwise_count(_in_use(words) | self.in_use).sum() > self.bits:
            raise ValueError(
                f"packed is {self.bits}, but more bits than that are in use. Pack all rows in one "
                "order, with the spare bits 0."
            )
        return words


def weighted_odds(match_weight: float, mismatch_weight: float) -> Odds:
    for name, weight in (("match_weight", match_weight), ("mismatch_weight", mismatch_weight)):
        if not isinstance(weight, Real) or not 1e-100 <= weight <= 1e100:
            raise ValueError(f"{name} must be a positive number between 1e-100 and 1e100, not {weight!r}.")
    return Odds(float(match_weight), float(mismatch_weight))


@dataclass(frozen=True)
class Jaccard(BinaryMeasure):
    """The share of mismatches among the columns where either row has a 1. Two rows of zeros are 0 apart.

    The weights multiply the counts of shared ones and of mismatches. If a mismatch weighs less than a
    match, it breaks the triangle law.

    >>> import nearkin as nk
    >>> nk.distance([1, 1, 0, 0], [1, 0, 1, 0], metric=nk.measures.Jaccard(mismatch_weight=2))
    0.8
    """

    mismatch_weight: float = 1
    match_weight: float = 1

    names = ("jaccard", "jacc", "ja", "j")

    def __post_init__(self) -> None:
        super().__post_init__()
        weighted_odds(self.match_weight, self.mismatch_weight)

    @property
    def laws(self) -> frozenset[str]:
        return super().laws - ({"triangle"} if self.mismatch_weight < self.match_weight else set())

    def counts_formula(self, bits: int) -> CountsFormula:
        return CountsFormula(bits, weighted_odds(self.match_weight, self.mismatch_weight))


class Dice(BinaryMeasure):
    """Jaccard's distance with shared ones counted twice.

    >>> import nearkin as nk
    >>> nk.distance([1, 1, 0, 0], [1, 0, 1, 0], metric=nk.measures.Dice())
    0.5
    """

    names = ("dice",)
    breaks = frozenset({"triangle"})

    def counts_formula(self, bits: int) -> CountsFormula:
        return CountsFormula(bits, Odds(agreement=2.0))


class SokalSneath(BinaryMeasure):
    """Jaccard's distance with mismatches counted twice."""

    names = ("sokalsneath",)

    def counts_formula(self, bits: int) -> CountsFormula:
        return CountsFormula(bits, Odds(difference=2.0))


class RogersTanimoto(BinaryMeasure):
    """The simple matching distance with mismatches counted twice."""

    names = ("rogerstanimoto", "sokalmichener")

    def counts_formula(self, bits: int) -> CountsFormula:
        return CountsFormula(bits, Odds(difference=2.0), zeros_agree=1.0)


class RussellRao(BinaryMeasure):
    """The share of all columns that are not a shared 1. Only a row of ones is 0 from itself."""

    names = ("russellrao",)
    breaks = frozenset({"identity"})

    def counts_formula(self, bits: int) -> CountsFormula:
        return CountsFormula(bits, zeros_differ=1.0)


@record
class YuleFormula(CountsFormula):
    def from_counts(self, both: Vector, only_x: Vector, only_y: Vector, neither: Vector) -> Vector:
        return maximum(2 * (only_x * only_y) / (both * neither + only_x * only_y), 0.0)  # 0 for 0 / 0


class Yule(BinaryMeasure):
    """One minus Yule's Q, from 0 to 2. It is 0 whenever one row's ones are all among the other's."""

    names = ("yule",)
    breaks = frozenset({"identity", "triangle"})

    def counts_formula(self, bits: int) -> CountsFormula:
        return YuleFormula(bits)
