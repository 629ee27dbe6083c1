"""Filling gaps from the nearest rows, with scikit-learn's interface, for any table."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from nearkin.learning.ballots import Flags
from nearkin.learning.estimators.contract import TableEstimator
from nearkin.learning.fillers import Filler, fill, index_donors
from nearkin.learning.parameters import check_n_neighbors
from nearkin.learning.weightings import Floats, Weights, as_weighting
from nearkin.measures import Gower, NanEuclidean
from nearkin.measures.inputs import as_schema
from nearkin.search import TIE_TOLERANCE
from nearkin.tables import Schema, Table, as_table, from_tensor
from nearkin.tables.filling import Patch, patched, without_marker
from nearkin.tables.names import listing, match_names


class KNNImputer(TransformerMixin, TableEstimator):  # type: ignore[misc]
    """Fills each gap from the nearest training rows that have a value in its column.

    A number gets their weighted mean, and a category their vote. A frame comes back as a frame of the same
    library and types, so whole numbers are rounded, and a date or a number written as text gets the
    training value nearest to the mean. Text helps to find donors, but keeps its gaps, as identifiers do.
    A row with no column in common with any donor gets the column's mean or commonest category.

    Parameters
    ----------
    missing_values : default=nan
        A value that marks a gap, besides NaN, None, NA, NaT and blank text.
    n_neighbors : int, default=5
        How many donors are asked, or all of a column's if it has fewer. Ties share the last place.
    weights : {"uniform", "distance", "distance_squared"} or callable, default="uniform"
        As in `KNeighborsClassifier`.
    metric : str, measure or callable, default="auto"
        Any that takes gaps. "auto" is "nan_euclidean" when every column is a number, and otherwise Gower.
    copy : bool, default=True
        Accepted for compatibility; `X` is never written to.
    add_indicator : bool, default=False
        Whether to add a column of flags for each column that had gaps at fit.
    keep_empty_features : bool, default=False
        Whether a column that had no value at fit comes back as zeros. Otherwise it is dropped.
    n_jobs : int, optional
        Threads for the search. None uses the cores that the process is allowed.
    device : {"cpu", "cuda"}, default="cpu"
        "cuda" searches with an NVIDIA GPU, and gives the same answers.

    Examples
    --------
    >>> birds = {"mass": [3.5, None, 5.1, 5.3], "isle": ["Dream", "Dream", "Biscoe", None]}
    >>> KNNImputer(n_neighbors=1).fit_transform(birds)
    {'mass': array([3.5, 3.5, 5.1, 5.3]), 'isle': array(['Dream', 'Dream', 'Biscoe', 'Biscoe'], dtype=object)}
    """

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: Weights = "uniform",
        metric: Any = "auto",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.missing_values = missing_values
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of `X` as donors. `y` is not used."""
        X = from_tensor(X)
        self._check_rows(X)
        table = self._read(X)
        check_n_neighbors(self.n_neighbors, len(table))
        as_weighting(self.weights)
        index, schema = index_donors(table, _choose_metric(self.metric, table), self.n_jobs, self.device)
        if self.add_indicator:
            _check_indicator_names(table, schema)
        self._index, self._schema = index, schema
        self._used = [schema.names.index(spec.name) for spec in schema.used]

        sources, codes = self._sources(table), schema.encode(table)
        gaps = self._gaps(table, sources, codes)
        n_gaps = gaps.sum(axis=0)
        self._empty = n_gaps == len(table)
        self._flagged = np.flatnonzero((n_gaps > 0) & bool(self.add_indicator))
        self._kept = np.flatnonzero(~self._empty | self.keep_empty_features)
        self._columns = {
            at: Filler.of(X, table, sources[at], spec, values, index)
            for at, spec, values in zip(self._used, schema.used, codes.T, strict=True)
            if not self._empty[at] and spec.kind != "text"
        }
        self._describe(index.measure)
        return self

    def transform(self, X: Any) -> Any:
        """Return the training columns of `X`, in their order, with the gaps filled.

        A frame gives a frame, other rows with names a dict of columns, and the rest an array.
        """
        X = from_tensor(X)
        self._check_queries(X)
        table = self._read(X)
        if table.shape == (0, 0):
            return self.transform(np.empty((0, self.n_features_in_)))
        codes, sources = self._schema.encode(table), self._sources(table)
        gaps = self._gaps(table, sources, codes)
        fillers, wanted = list(self._columns.values()), gaps[:, list(self._columns)]
        filled = fill(
            self._index, fillers, table, codes, wanted, self.n_neighbors, as_weighting(self.weights)
        )

        patches = {at: Patch(sources[at], np.empty(0, np.intp), np.empty(0)) for at in self._kept.tolist()}
        for at in self._kept[self._empty[self._kept]]:
            patches[at] = Patch(sources[at], np.arange(len(table)), np.zeros(len(table)))
        for at, (rows, cells) in zip(self._columns, filled, strict=True):
            patches[at] = Patch(sources[at], rows, cells, TIE_TOLERANCE)
        flags = {_indicator(self._schema.names[at]): gaps[:, at] for at in self._flagged}
        return patched(X, table, list(patches.values()), flags)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the names of the columns that `transform` gives."""
        self._check_queries(None)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        flags = [_indicator(name) for name in names[self._flagged]]
        return np.array([*names[self._kept], *flags], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _read(self, X: Any) -> Table:
        marker = self.missing_values
        is_usual = (
            marker is None or (isinstance(marker, float) and marker != marker) or repr(marker) == "<NA>"
        )
        return as_table(X) if is_usual else without_marker(as_table(X), marker)

    def _sources(self, table: Table) -> list[int]:
        """The position in `table` of each training column, those left out of the distance too."""
        names = self._schema.names
        found = match_names(names, table.names) if self._schema.named and table.named else range(len(names))
        if missing := [name for name, at in zip(names, found, strict=True) if at is None]:
            raise ValueError(
                f"The rows lack the training columns {listing(missing)}. Add them, even if empty."
            )
        return [at for at in found if at is not None]

    def _gaps(self, table: Table, sources: list[int], codes: Floats) -> Flags:
        gaps = np.column_stack([table.column(source).gaps() for source in sources])
        gaps[:, self._used] = np.isnan(codes)  # Parsing finds more, such as "n/a" among numbers.
        return gaps


def _indicator(name: Any) -> str:
    return f"missingindicator_{name}"


def _check_indicator_names(table: Table, schema: Schema) -> None:
    clashing = [at for at, name in enumerate(table.names) if _indicator(name) in table.names]
    for at in clashing:
        name, used = table.names[at], [spec.name for spec in schema.used]
        gaps = (
            np.isnan(schema.encode(table)[:, used.index(name)]) if name in used else table.column(at).gaps()
        )
        if gaps.any():
            raise ValueError(
                f"The flags for the gaps in {name!r} would replace the column {_indicator(name)!r}. "
                "Rename that column, or set add_indicator=False."
            )


def _choose_metric(metric: Any, table: Table) -> Any:
    if not (isinstance(metric, str) and metric.lower() == "auto"):
        return metric
    gower = Gower()
    rows, layout = gower.read(table)
    if not all(spec.is_number for spec in as_schema(layout).used):
        return gower.fit_table(table, rows, layout)[0]
    gower.check(rows, layout)
    return NanEuclidean().fit_checked(rows, layout)[0]
