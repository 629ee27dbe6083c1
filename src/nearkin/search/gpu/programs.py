"""What a kernel does for a pair of rows, as traced from each family of formulas."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from nearkin.compiled.tiles import Array
from nearkin.measures.bits import CountsFormula
from nearkin.measures.coordinatewise import CoordinatewiseFormula
from nearkin.measures.gower import GowerFormula
from nearkin.search.gpu.card import upload
from nearkin.search.gpu.kernels import add_shared_ones
from nearkin.search.gpu.tracing import INEXACT, Listing, Symbol, on_symbols, where

#: (two totals, the query's value, the row's, and the column's two settings) to the first totals or both.
Step = Callable[[Sequence[Symbol], Symbol, Symbol, Sequence[Symbol]], Sequence[Any]]

#: (two totals, the query's last value, the row's) to the result.
Finish = Callable[[Sequence[Symbol], Symbol, Symbol], Any]


class Program(NamedTuple):
    """A pair has two running totals. Each column takes a step on them, and then they are finished."""

    step: Any
    finish: Any
    settings: Tensor  # for each column: two numbers, and which kind of step it takes
    totals: str  # their type
    is_exact: bool = True  # whether it has only operations that round alike on the card and the processor
    depth: int = 2  # of a block of pairs. Few and narrow totals leave registers for more
    stride: int = 1  # every so-manyth column has running totals of its own,
    join: Any = None  # which this adds to the whole

    @classmethod
    def trace(
        cls,
        dtype: str,
        steps: Sequence[Step],
        finish: Finish,
        settings: Sequence[Array],
        has_gaps: bool = True,
    ) -> "Program":
        # The finish goes first, since it may be what says which totals are needed.
        ending = Listing(dtype)
        *totals, x, y = taken = ending.symbols("first second x y")
        finished = ending.compiled(taken, [finish(_as_floats(totals), *_as_floats([x, y]))])

        listing = Listing(dtype, has_gaps)
        first, second, x, y, *own, _ = taken = listing.symbols("first second x y one other kind")
        for kind, step in enumerate(steps):
            if len(steps) > 1:
                listing.write(f"if kind == {kind}:")
                listing.indent += 1
            listing.assign([first, second], step([first, second], x, y, own))
            listing.indent = 1
        table = np.zeros((len(settings[0]), 3), dtype)
        table[:, : len(settings)] = np.transpose(settings)
        is_exact = not any(name in line for line in ending.lines + listing.lines for name in INEXACT)
        return cls(listing.compiled(taken, [first, second]), finished, upload(table), dtype, is_exact)


def _as_floats(symbols: Sequence[Symbol]) -> list[Symbol]:
    return [symbol.listing.note(f"{{}}.to(tl.{symbol.listing.dtype})", symbol) for symbol in symbols]


def column_step(formulas: Sequence[Any]) -> Step:
    """The step of each of these coordinate-wise formulas, whose factor is the first setting."""

    def step(totals: Sequence[Symbol], x: Symbol, y: Symbol, settings: Sequence[Symbol]) -> list[Any]:
        gaps = [each.gap(y, x) * settings[0] if each.weighted else each.gap(y, x) for each in formulas]
        return [
            each.combine(total, each.term(gap))
            for each, total, gap in zip(formulas, totals, gaps, strict=False)
        ]

    return step


def gower_steps(formula: GowerFormula, step: Callable[..., Sequence[Any]]) -> tuple[list[Step], Array]:
    """A step for each kind of column that occurs, given first whether it is nominal and asymmetric."""
    kinds, numbers = np.unique(
        np.column_stack([formula.nominal, formula.asymmetric]), axis=0, return_inverse=True
    )
    return [lambda *taken, kind=kind: step(*kind, *taken) for kind in kinds.tolist()], numbers.ravel()


@dataclass
class _Row:
    """Stands for a query, or a tile of rows, in ``tile_distances``. Each total that it asks for is listed."""

    size: Symbol
    totals: Sequence[Symbol]
    asked: list[Any]

    def __len__(self) -> int:
        return 1  # so that its size is its only field

    def __getitem__(self, last: Any) -> Symbol:
        return self.size

    def total(self, formula: Any) -> Symbol:
        self.asked.append(formula)
        return self.totals[len(self.asked) - 1]


def _coordinatewise_distance(formula: CoordinatewiseFormula, unknown: float) -> Program:
    traced, asked = on_symbols(formula), list[Any]()

    def finish(totals: Sequence[Symbol], x: Symbol, y: Symbol) -> Any:
        distances = traced.tile_distances(_Row(x, totals, asked), _Row(y, totals, asked), 0)
        return where(distances == distances, distances, unknown)

    program = Program.trace("float64", [column_step(asked)], finish, [formula.factors])
    listing = Listing("float64")
    first, second, *parts = taken = listing.symbols("first second one other")
    listing.assign(taken, [each.combine(*pair) for each, *pair in zip(asked, taken, parts, strict=False)])
    return program._replace(stride=formula.stride(), join=listing.compiled(taken, [first, second]))


def _gower_distance(formula: GowerFormula) -> Program:
    traced = on_symbols(formula)

    def step(nominal: bool, asymmetric: bool, totals: Any, x: Symbol, y: Symbol, settings: Any) -> list[Any]:
        term, weight = traced.column_sums(y, x, nominal, asymmetric, *settings)
        return [totals[0] + term, totals[1] + weight]

    steps, kinds = gower_steps(formula, step)
    settings = [formula.weights, formula.ranges, kinds]
    return Program.trace("float64", steps, lambda totals, x, y: traced.from_sums(*totals), settings)


def _counts_distance(formula: CountsFormula, words: int) -> Program:
    traced = on_symbols(formula)
    program = Program.trace(
        "float64", [], lambda totals, x, y: traced.from_ones(totals[0], y, x), [np.zeros(words)]
    )
    return program._replace(step=add_shared_ones, totals="int32", depth=4)


def distance_program(formula: Any, width: int, unknown: float = math.nan) -> Program:
    """What ``tile_distances`` gives, for encoded rows of this width, with ``unknown`` in place of NaN."""
    if isinstance(formula, CountsFormula):
        return _counts_distance(formula, width - 1)
    return (
        _gower_distance(formula)
        if isinstance(formula, GowerFormula)
        else _coordinatewise_distance(formula, unknown)
    )
