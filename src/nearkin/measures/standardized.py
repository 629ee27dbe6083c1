"""Euclidean distance after taking out each column's spread, or the columns' covariance too."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import Array, as_plain_float64
from nearkin.measures.base import LAWS, Fit, Measure
from nearkin.measures.inputs import Layout, as_schema
from nearkin.measures.norms import EuclideanFormula
from nearkin.measures.preparation import Prepare
from nearkin.measures.statistics import Statistics, ratio
from nearkin.measures.weights import KeepColumns, Weights, column_weights, weightless
from nearkin.tables import from_tensor

__all__ = ["Mahalanobis", "StandardizedEuclidean"]

_EPSILON = np.finfo(np.float64).eps


def _given(values: Any, name: str, layout: Layout, axes: int) -> Array:
    """A user's vector or matrix for the columns in use, matched by label where it has labels."""
    schema = as_schema(layout)
    used = [column.name for column in schema.used]
    if hasattr(values, "items"):  # a dict, or a pandas Series or DataFrame
        entries = {schema.resolve(label): entry for label, entry in values.items()}
        if missing := [column for column in used if column not in entries]:
            raise ValueError(f"{name} has nothing for column {missing[0]!r}.")
        values = [
            entries[column] if axes == 1 else _given(entries[column], name, layout, 1) for column in used
        ]
    array = np.asarray(from_tensor(values), np.float64)
    if array.shape == (len(schema.names),) * axes:
        array = array[np.ix_(*[[schema.names.index(column) for column in used]] * axes)]
    if array.shape != (len(used),) * axes:
        raise ValueError(
            f"{name} must have shape {(len(used),) * axes}, like the columns, not {array.shape}."
        )
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity. Give finite numbers.")
    return array


@dataclass(frozen=True)
class StandardizedEuclidean(Measure):
    """Euclidean distance between z-scores. A constant column adds no distance.

    ``variances`` replaces the fitted ones, which use the divisor n - 1.

    >>> import nearkin as nk
    >>> nk.pairwise([[1, 7], [2, 7], [3, 7]], metric="seuclidean", condensed=True)
    array([1., 2., 1.])
    """

    variances: Any = None
    weights: Weights = None

    names = ("seuclidean", "se", "s")

    @property
    def laws(self) -> frozenset[str]:
        return LAWS - {"identity"} if weightless(self.variances) else LAWS

    @property
    def needs_a_table(self) -> bool:
        return self.variances is None

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        if self.variances is None:
            statistics = Statistics.of_checked(rows, layout)
            # Only extreme columns are rescaled, so that float32 rows can stay float32.
            multipliers = np.where(np.abs(np.log2(statistics.shrinks)) > 400, statistics.shrinks, 1)
            deviations = statistics.shrunk_deviations * (multipliers / statistics.shrinks)
        else:
            variances = _given(self.variances, "variances", layout, 1)
            if (variances < 0).any():
                raise ValueError(f"variances must be 0 or more, but one is {variances.min()}.")
            multipliers, deviations = np.ones(len(variances)), np.sqrt(variances)
        factors = ratio(np.sqrt(column_weights(self.weights, layout)), deviations)
        kept = factors > 0
        if not kept.any():  # every row is then the same single 0
            kept[0], factors[0], multipliers[0] = True, 1, 0
        return EuclideanFormula(factors[kept], 2.0), KeepColumns(kept, multipliers[kept])


@record
class _Whiten(NamedTuple):
    """BLAS would round a row differently alone and in a batch."""

    width: int
    shrinks: Array
    origins: Array
    matrix: Array

    def prepare(self, row: Array, out: Array) -> bool:
        for column in range(self.width):
            out[column] = 0
        for inner in range(len(self.matrix)):
            value = row[inner] * self.shrinks[inner] - self.origins[inner]
            for column in range(self.width):
                out[column] += value * self.matrix[inner, column]
        return True


@dataclass(frozen=True)
class Mahalanobis(Measure):
    """Euclidean distance after whitening by the covariance, so that related columns count once.

    The covariance is fitted, unless it or its inverse is given. Where it is singular, the distances
    are those without the redundant columns, whatever the columns' units.

    >>> import nearkin as nk
    >>> nk.pairwise([[-2, 0], [2, 0], [0, -1], [0, 1]], metric="mahalanobis")[0] ** 2
    array([0., 6., 3., 3.])
    """

    covariance: Any = None
    inverse_covariance: Any = None

    names = ("mahalanobis", "mahal", "mah")

    def __post_init__(self) -> None:
        if self.covariance is not None and self.inverse_covariance is not None:
            raise ValueError("Give covariance or inverse_covariance, not both.")

    @property
    def laws(self) -> frozenset[str]:
        return LAWS if self.needs_a_table else LAWS - {"identity"}  # a given matrix may be singular

    @property
    def needs_a_table(self) -> bool:
        return self.covariance is None and self.inverse_covariance is None

    def fit_width(self, columns: int) -> None:
        """Even with a given covariance, the rows decide where whitened rows keep their digits."""

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        if self.needs_a_table:
            statistics = Statistics.of_checked(rows, layout)
            shrinks, matrix = statistics.shrinks, _fitted_whitening(statistics, rows)
        else:
            name = "covariance" if self.covariance is not None else "inverse_covariance"
            given = _given(getattr(self, name), name, layout, 2)
            shrinks, matrix = np.ones(len(given)), _given_whitening(given, name)
        # Whitened rows are rounded, and keep most digits when they are near 0. No outlier moves a median.
        sample = np.sort(rows[:: 1 + len(rows) // 1000], axis=0)
        whiten = _Whiten(
            matrix.shape[1], shrinks, sample[len(sample) // 2] * shrinks, as_plain_float64(matrix)
        )
        return EuclideanFormula(np.ones(matrix.shape[1]), 2.0, weighted=False), Prepare(whiten)


def _fitted_whitening(statistics: Statistics, rows: Array) -> Array:
    """Gram-Schmidt on the z-scores, passing over each column that the earlier ones explain up to rounding.

    The finest columns go first, so a coarse one can remove only itself. Working on the scores, and not
    their covariance, keeps twice the digits for telling a small spread from none.
    """
    columns = rows.shape[1]
    per_deviation = ratio(np.ones(columns), statistics.shrunk_deviations)
    steps = np.finfo(rows.dtype).eps * statistics.shrunk_sizes  # between one value and the next
    exact = (rows == np.rint(rows)).all(axis=0) & (steps / 2 < statistics.shrinks)
    rounding = np.where(exact, 0, steps * per_deviation) + 100 * _EPSILON
    scores = np.linalg.qr(statistics.z_scores(), mode="r") / np.sqrt(max(1, len(rows) - 1))
    recipes = np.zeros((columns, 0))  # each column says how to mix z-scores into one white column
    for column in rounding.argsort(kind="stable"):
        recipe = np.eye(1, columns, column)[0]
        for _ in range(2):  # the second pass takes out what rounding left of the first
            recipe -= recipes @ ((scores @ recipe) @ scores @ recipes)
        spread = np.linalg.norm(scores @ recipe)
        if spread > np.linalg.norm(recipe * rounding):
            recipes = np.column_stack([recipes, recipe / spread])
    return _at_least_one_column(per_deviation[:, None] * recipes)


def _given_whitening(matrix: Array, name: str) -> Array:
    scales = np.sqrt(np.abs(matrix.diagonal()))
    per_scale = ratio(np.ones(len(scales)), scales)
    unitless = matrix * per_scale * per_scale[:, None]
    sizes, axes = np.linalg.eigh(unitless)
    if np.abs(unitless - unitless.T).max() > 1e-6 or sizes[0] < -1e-6 or matrix[scales == 0].any():
        raise ValueError(f"{name} must be symmetric, with no negative eigenvalue.")
    real = sizes > 100 * _EPSILON * len(sizes) * sizes[-1]
    if name == "covariance":
        return _at_least_one_column(per_scale[:, None] * axes[:, real] / np.sqrt(sizes[real]))
    return _at_least_one_column(scales[:, None] * axes[:, real] * np.sqrt(sizes[real]))


def _at_least_one_column(matrix: Array) -> Array:
    return matrix if matrix.size else np.zeros((len(matrix), 1))
