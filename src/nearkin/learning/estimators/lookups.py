"""scikit-learn's parameters for an index, and its methods for looking rows up."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from nearkin.learning.ballots import Integers
from nearkin.learning.estimators.keeping import Keeper
from nearkin.learning.parameters import (
    check_mode,
    check_n_neighbors,
    checked_radius,
    choose_algorithm,
    choose_metric,
)
from nearkin.learning.positions import run_positions
from nearkin.learning.radii import find_within
from nearkin.learning.weightings import Floats
from nearkin.search import FixedIndex


class Lookup(Keeper):
    """An estimator whose rows are in an index, under the measure that its parameters name."""

    algorithm: str
    device: str
    metric: Any
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None
    p: float

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _index(self, X: Any) -> FixedIndex:
        self._check_rows(X)
        metric = choose_metric(self.metric, self.p, self.metric_params)
        index = FixedIndex(X, metric, choose_algorithm(self.algorithm), self.n_jobs, device=self.device)
        self._check_settings(len(index))
        return index

    def _check_settings(self, n_rows: int) -> None:
        """Each subclass refuses bad values of its own parameters."""

    def _graph(self, sizes: Integers, distances: Floats, ids: Integers, mode: str) -> Any:
        """A line for each query and a column for each id. Zeros are stored, and lines stay nearest first."""
        edges = distances if mode == "distance" else np.ones(len(ids))
        starts = np.concatenate([[0], sizes.cumsum()])
        # By way of a matrix, which takes 32-bit indices where it can: much of scikit-learn needs them.
        graph = sparse.csr_matrix((edges, ids, starts), shape=(len(sizes), len(self._roster.present)))
        return sparse.csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph


class NearestLookup(Lookup):
    n_neighbors: int

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Return the distances and ids of the nearest training rows, each of shape (queries, k).

        Neighbours are ordered by distance, then id. With no `X`, each row in `ids_` gets its nearest
        other rows. A row with no column in common with the query comes last, at distance NaN.
        """
        roster = self._roster_for(X)
        distances, positions = roster.index.query(
            X, k=self.n_neighbors if n_neighbors is None else n_neighbors
        )
        ids = roster.ids_of(positions)
        return (distances, ids) if return_distance else ids

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a sparse matrix of ones or distances, with a column for each id.

        A pair with no column in common has no edge.
        """
        check_mode(mode)
        distances, ids = self.kneighbors(X, n_neighbors)
        known = ~np.isnan(distances)
        return self._graph(known.sum(axis=1), distances[known], ids[known], mode)

    def _check_settings(self, n_rows: int) -> None:
        super()._check_settings(n_rows)
        check_n_neighbors(self.n_neighbors, n_rows)


class RadiusLookup(Lookup):
    radius: float

    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """Return the distances and ids of the rows within a radius, as arrays of one array for each query.

        `radius` is one distance, or one for each query, and a row at exactly that distance is included.
        Neighbours are ordered by distance, then id, whatever `sort_results` says. With no `X`, each row
        in `ids_` gets its other rows.
        """
        roster = self._roster_for(X)
        distances, positions = roster.index.query_radius(X, self.radius if radius is None else radius)
        ids = _ragged([roster.ids_of(each) for each in positions])
        return (_ragged(distances), ids) if return_distance else ids

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """Return `radius_neighbors` as a sparse matrix of ones or distances, with a column for each id."""
        check_mode(mode)
        roster = self._roster_for(X)
        found = find_within(roster.index, X, self.radius if radius is None else radius)
        in_order = run_positions(found.ends, found.sizes)
        return self._graph(found.sizes, found.distances[in_order], roster.ids_of(found.ids[in_order]), mode)

    def _check_settings(self, n_rows: int) -> None:
        super()._check_settings(n_rows)
        checked_radius(self.radius)


def _ragged(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return np.fromiter(arrays, dtype=object, count=len(arrays))
