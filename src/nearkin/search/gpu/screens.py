"""Lower bounds on the card: each family's points, its program, and the bars that results must be within.

The float32 screens are the processor's, in the same frames, and their proofs are in ``search/screens``.
Rounding a bar to a result's type is safe, since rounding keeps order.
"""

import math
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nearkin.compiled.decorators import kernel
from nearkin.compiled.strips import number, single
from nearkin.compiled.tiles import Array
from nearkin.measures.gower import GowerFormula
from nearkin.measures.norms import ChebyshevFormula, EuclideanFormula, ManhattanFormula, MinkowskiFormula
from nearkin.measures.relative import JensenShannonFormula
from nearkin.measures.sized import SizedFormula
from nearkin.search.families import family_of
from nearkin.search.frames import CLAMP, SAMPLE
from nearkin.search.gpu.card import download, upload
from nearkin.search.gpu.kernels import TILE, Sides, least_by_products, least_by_terms, padded_width
from nearkin.search.gpu.programs import Program, column_step, distance_program, gower_steps
from nearkin.search.gpu.tracing import Symbol, maximum, on_symbols, where
from nearkin.search.screens import base
from nearkin.search.screens.base import EPSILON, TINY, widened

_HALF_ROUNDING, _SMALLEST_HALF, _LARGEST_HALF = 2.0**-11, 2.0**-14, 65504.0

_drift: Final = base.drift.py_func  # type: ignore[attr-defined]


class Block(NamedTuple):
    """Some queries, on the processor and as points on the card."""

    queries: Array
    points: Tensor


class Screen:
    """The very distances, in float64, so the bars are the limits. ASK_AGAIN is below them all."""

    bytes_per_value = 8

    def __init__(self, formula: Any, rows: Array, ids: Array) -> None:
        self.formula = formula
        self.program = self._trace(rows[np.random.default_rng(0).choice(ids, SAMPLE)])

    def _trace(self, sample: Array) -> Program:
        return distance_program(self.formula, sample.shape[1], unknown=math.inf)

    def place(self, rows: Tensor) -> Tensor:
        return rows.double() if rows.is_floating_point() else rows

    def summarise(self, points: Tensor) -> tuple[Tensor, ...]:
        """Whatever else ``least`` needs of some rows, by tile."""
        return ()

    def program_for(self, block: Block) -> Program:
        return self.program

    def least(self, block: Block, sides: Sides, summary: Sequence[Tensor], program: Program) -> Tensor:
        """For each query and tile, a bound for all its rows."""
        return least_by_terms(program, sides)

    def bars(self, block: Block, limits: Array) -> Tensor:
        """For each query, what the program's result is within, for any row within its limit."""
        return upload(limits)

    def tile_bars(self, block: Block, bars: Tensor) -> Tensor:
        """The same for ``least``."""
        return bars


@kernel
def _ceilings(formula: Any, queries: Array, limits: Array, out: Array) -> None:
    for query in range(len(queries)):
        out[query] = formula.ceiling(limits[query], queries[query], limits[:0])  # see screen_for


class TotalScreen(Screen):
    """For powers and logarithms: the formula's own total in float64, against a tree's ceiling.

    The ceiling's slack is far more than the card's functions differ from the processor's.
    """

    def _trace(self, sample: Array) -> Program:
        step = column_step([on_symbols(self.formula)])
        return Program.trace(
            "float64", [step], lambda totals, x, y: maximum(totals[0], 0.0), [self.formula.factors]
        )

    def bars(self, block: Block, limits: Array) -> Tensor:
        ceilings = np.empty(len(limits))
        _ceilings(self.formula, block.queries, limits, ceilings)
        return upload(ceilings)


class _FramedScreen(Screen):
    bytes_per_value = 4

    def _trace(self, sample: Array) -> Program:
        centres, scales, (self.unit,) = family_of(self.formula).frames(self.formula, sample[:, None])
        self._half_centre, self._twice_scales = upload(centres * 0.5), upload(scales * 2)
        return self._trace_in_frame()

    def _trace_in_frame(self) -> Program:
        raise NotImplementedError

    def place(self, rows: Tensor) -> Tensor:
        """As ``frames.place`` does."""
        half_gaps = (rows.double() * 0.5).sub_(self._half_centre)
        return half_gaps.mul_(self._twice_scales).float().clamp_(-CLAMP, CLAMP)


@kernel
def _norm_bars(formula: Any, queries: Array, limits: Array, unit: float, lengths: Array) -> None:
    """Each query's length gives way to its bar."""
    for query in range(len(queries)):
        reach = single(formula.reach(limits[query], queries[query], limits[:0]) * unit)  # see screen_for
        lengths[query] = number(formula.term(widened(reach, single(lengths[query]), queries.shape[1])))


class NormScreen(_FramedScreen):
    """A norm's own terms. No norm of a point exceeds the sum of its sizes, which so serves as its length."""

    def _trace_in_frame(self) -> Program:
        step = column_step([on_symbols(self.formula._replace(weighted=False))])  # the frame has the weights
        program = Program.trace("float32", [step], lambda totals, x, y: totals[0], [self.formula.factors * 0])
        return program._replace(depth=8)

    def bars(self, block: Block, limits: Array) -> Tensor:
        bars = download(block.points.abs().nansum(1, dtype=torch.float64))
        _norm_bars(self.formula, block.queries, limits, self.unit, bars)
        return upload(bars)


def _halves(points: Tensor) -> tuple[Tensor, Tensor]:
    """Points in float16, and their squared lengths. Subnormals become 0, as matrix units may make them."""
    halves = points.clamp(-_LARGEST_HALF, _LARGEST_HALF).half()
    halves.masked_fill_(halves.abs() < _SMALLEST_HALF, 0)
    padding = padded_width(points.shape[1]) - points.shape[1]
    return torch.nn.functional.pad(halves, (0, padding)), halves.double().square_().sum(1)


class ProductScreen(NormScreen):
    """Euclidean distance, whose tiles are first bounded by float16 dot products on the matrix units.

    Let the points p and q, of n columns, be at most R apart. Clamping takes them no further apart. Rounding
    then moves each by at most h = 2**-11 of its length, and t = 2**-14 sqrt(n) for what is made 0. As
    |p| <= |q| + R, the rounded points v and u are at most R (1 + h) + 2 h |q| + 2 t apart, and
    |q| <= (|u| + t) / (1 - h).

    Products of float16 are exact in float32. The units add them in any order and may truncate, so each of n
    additions is allowed to lose 2**-22 of the products' summed sizes, which is at most (|v|^2 + |u|^2) / 2.
    With d = ``drift(n)``, which is above n 2**-23 by enough for the two roundings that are left,

        |v - u|^2 / 2  >=  (1/2 - d) |v|^2  -  computed(v . u)  +  (1/2 - d) |u|^2.
    """

    bytes_per_value = 6

    def summarise(self, points: Tensor) -> tuple[Tensor, ...]:
        halves, squares = _halves(torch.nn.functional.pad(points, (0, 0, 0, -len(points) % TILE)))
        offsets = (squares * (0.5 - _drift(points.shape[1]))).float()
        return halves.unflatten(0, (-1, TILE)), offsets.view(-1, TILE)

    def least(self, block: Block, sides: Sides, summary: Sequence[Tensor], program: Program) -> Tensor:
        halves, offsets = summary
        return least_by_products(
            _halves(block.points)[0], halves, offsets.flatten().where(sides.alive, math.inf)
        )

    def tile_bars(self, block: Block, bars: Tensor) -> Tensor:
        columns, squares = block.points.shape[1], _halves(block.points)[1]
        flushed = _SMALLEST_HALF * math.sqrt(columns)
        length = (squares.sqrt() + flushed) / (1 - _HALF_ROUNDING)
        radius = bars.sqrt() * (1 + _HALF_ROUNDING) + 2 * (_HALF_ROUNDING * length + flushed)
        return radius.square() / 2 - squares * (0.5 - _drift(columns))


class GowerScreen(_FramedScreen):
    """The formula in float32, with ``GowerFloatScreen``'s allowances. A point's last column is its error.

    Weights are in the frame's units, and no less than TINY in the denominator, which only lowers a result.
    """

    def _trace_in_frame(self) -> Program:
        self._rows_have_gaps = False
        self._is_number = upload(~self.formula.nominal)
        self._without_gaps = None if self.formula.asymmetric.any() else self._trace_gower(has_gaps=False)
        return self._trace_gower(has_gaps=True)

    def _trace_gower(self, has_gaps: bool) -> Program:
        traced, mismatches = on_symbols(self.formula), self.formula.weights * self.unit
        weights = mismatches.clip(min=TINY)

        def step(nominal: bool, asymmetric: bool, totals: Any, x: Symbol, y: Symbol, own: Any) -> list[Any]:
            term = traced.column_sums(y, x, nominal, asymmetric, own[0] if nominal else 1, 1)[0]
            weight = traced.column_sums(y, x, nominal, asymmetric, own[1], 1)[1]
            if asymmetric:  # so that only rows with no column in common have no weight
                weight += traced.column_sums(y, x, nominal, False, TINY, 1)[1]
            return [totals[0] + term, totals[1] + weight] if has_gaps else [totals[0] + term]

        def finish(totals: Sequence[Symbol], error: Symbol, _: Symbol) -> Any:
            least = totals[0] - error
            return where(totals[1] > 0, least / totals[1], math.inf) if has_gaps else least

        steps, kinds = gower_steps(self.formula, step)
        self._all_weights = weights.sum()
        program = Program.trace("float32", steps, finish, [mismatches, weights, kinds], has_gaps)
        return program if has_gaps else program._replace(depth=4)

    def place(self, rows: Tensor) -> Tensor:
        points = super().place(rows)
        lengths = (points.abs() * self._is_number).nansum(1, keepdim=True)
        return torch.cat([points, lengths * (2 * EPSILON) + TINY], 1)

    def summarise(self, points: Tensor) -> tuple[Tensor, ...]:
        self._rows_have_gaps |= bool(points.isnan().any())
        return ()

    def program_for(self, block: Block) -> Program:
        """With no gaps, every pair has the same denominator, which the bars then take."""
        has_gaps = self._rows_have_gaps or np.isnan(block.queries).any()
        return self.program if has_gaps else self._without_gaps or self.program

    def bars(self, block: Block, limits: Array) -> Tensor:
        denominator = 1.0 if self.program_for(block) is self.program else self._all_weights
        return upload((limits * (1 + 2 * _drift(block.queries.shape[1])) + 2.0**-126) * denominator)


def screen_for(formula: Any) -> type[Screen]:
    """A bound from the rows' high corner would be blunt over a whole shelf, so no screen here has one."""
    if isinstance(formula, SizedFormula):
        return Screen
    if isinstance(formula, MinkowskiFormula | JensenShannonFormula):
        return TotalScreen
    if isinstance(formula, ManhattanFormula | ChebyshevFormula):
        return NormScreen
    if isinstance(formula, EuclideanFormula):
        return ProductScreen
    return GowerScreen if isinstance(formula, GowerFormula) else Screen
