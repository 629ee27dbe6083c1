"""What is built to search under each kind of formula."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.compiled.words import WORD
from nearkin.measures.angles import CosineFormula
from nearkin.measures.bits import CountsFormula
from nearkin.measures.coordinatewise import CoordinatewiseFormula
from nearkin.measures.formulas import Formula, Rows
from nearkin.measures.gower import GowerFormula
from nearkin.measures.matching import MismatchFormula
from nearkin.measures.norms import (
    ChebyshevFormula,
    EuclideanFormula,
    ManhattanFormula,
    MinkowskiFormula,
    SquaredFormula,
)
from nearkin.measures.relative import CanberraFormula, RelativeFormula
from nearkin.measures.sized import BrayCurtisFormula, NanEuclideanFormula, TanimotoFormula
from nearkin.measures.sparse import SparseFormula
from nearkin.search.frames import (
    SAMPLE,
    Frames,
    gower_frames,
    label_frames,
    norm_frames,
    scale_free_frames,
    sized_frames,
    unmoved_frames,
)
from nearkin.search.inverted import InvertedSearch
from nearkin.search.routes import Search
from nearkin.search.screens.base import MOST_COLUMNS, Screen
from nearkin.search.screens.euclidean import EuclideanScreen
from nearkin.search.screens.floats import FloatScreen
from nearkin.search.screens.gower import GowerByteScreen, GowerFloatScreen
from nearkin.search.screens.labels import LabelScreen
from nearkin.search.screens.manhattan import ManhattanScreen
from nearkin.search.screens.relative import RelativeScreen
from nearkin.search.screens.terms import TermScreen
from nearkin.search.sliced import BLOCK_ROWS, SlicedSearch


def _by_factors(formula: CoordinatewiseFormula, sample: Array) -> Array:
    return formula.factors


def _by_contrast(formula: CoordinatewiseFormula, sample: Array) -> Array:
    importance: Array = (
        formula.factors
        / formula.factors.max()
        / np.abs(sample).max(axis=0).astype(np.float64).clip(min=1e-290)
    )
    return np.where(sample.any(axis=0), importance, 0)


def _with_size(formula: CoordinatewiseFormula, sample: Array) -> Array:
    """A row's size counts as much as all its other columns, since a cell's largest sets the reach for all."""
    with np.errstate(all="ignore"):
        deviations = np.nan_to_num(np.abs(sample - sample[::-1])).mean(axis=0)
        importance = np.linalg.norm(deviations[:-1] * formula.factors) / deviations[-1]
    return np.append(formula.factors, importance if 1e-100 < importance < 1e100 else 0)


class Family(NamedTuple):
    """Cells and screens, or an index of another kind, or nothing."""

    screens: tuple[type[Screen], ...] = ()  # narrowest first
    frames: Callable[[Any, Array], Frames] = norm_frames
    importance: Callable[[Any, Array], Array] = _by_factors  # of a step along each column, given some rows
    other_index: Callable[[Any, Rows, Array, Job], Search] | None = None
    least_rows: int = 0  # with fewer, the direct search is quicker
    builds_at_once: bool = False  # where the direct search would make the same index, and drop it
    break_even: float = 0  # between a k-d tree and the screens, as `forecast` explains
    most_tree_columns: int = 0

    def with_trees(self, break_even: float, most_columns: int = 64) -> "Family":
        return self._replace(break_even=break_even, most_tree_columns=most_columns)

    @property
    def has_box_bound(self) -> bool:
        """Whether its formulas are bounded ones, which cells and trees both need."""
        return bool(self.screens)

    def screens_for(self, columns: int) -> tuple[type[Screen], ...]:
        """The screens worth trying. On a few columns, float32 is as cheap as 8 bits and takes less memory."""
        return () if columns > MOST_COLUMNS else self.screens if columns >= WORD else self.screens[-1:]


_FAMILIES: dict[type, Family] = {
    BrayCurtisFormula: Family((ManhattanScreen, FloatScreen), sized_frames, _with_size),
    TanimotoFormula: Family((EuclideanScreen, FloatScreen), sized_frames, _with_size),
    NanEuclideanFormula: Family((FloatScreen,), sized_frames, _with_size),
    # These two report squares, which seem to spread in half as many dimensions.
    SquaredFormula: Family((EuclideanScreen, FloatScreen)).with_trees(10),
    CosineFormula: Family((EuclideanScreen, FloatScreen)).with_trees(10),
    EuclideanFormula: Family((EuclideanScreen, FloatScreen)).with_trees(20.5),
    ManhattanFormula: Family((ManhattanScreen, FloatScreen)).with_trees(16.5),
    ChebyshevFormula: Family((FloatScreen,)).with_trees(40),
    MinkowskiFormula: Family((TermScreen,)).with_trees(24),
    CanberraFormula: Family((RelativeScreen,), scale_free_frames, _by_contrast).with_trees(19),
    RelativeFormula: Family((RelativeScreen,), unmoved_frames).with_trees(19),
    MismatchFormula: Family((LabelScreen,), label_frames),
    CoordinatewiseFormula: Family((FloatScreen,)),  # any other is taken to be a norm
    GowerFormula: Family(
        (GowerByteScreen, GowerFloatScreen), gower_frames, lambda formula, sample: formula.slopes
    ).with_trees(15, most_columns=12),
    CountsFormula: Family(other_index=SlicedSearch.build, least_rows=8 * BLOCK_ROWS),
    SparseFormula: Family(other_index=InvertedSearch.build, builds_at_once=True),
    object: Family(),
}


def family_of(formula: Formula) -> Family:
    return _family_of_kind(type(formula))


@functools.lru_cache(maxsize=64)
def _family_of_kind(own: type) -> Family:
    return next(family for kind, family in _FAMILIES.items() if issubclass(own, kind))


def split_importance(formula: Any, rows: Array) -> Array:
    """What a step along each column adds to a tree's bound. A row's size adds nothing to it."""
    sample = rows[:: 1 + len(rows) // SAMPLE]
    importance = family_of(formula).importance
    if importance is _with_size:
        return np.append(formula.factors, 0.0)
    return importance(formula, sample)
