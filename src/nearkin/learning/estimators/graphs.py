"""Neighbours without a target: scikit-learn's search estimator, and its transformers from rows to graphs."""

from collections.abc import Mapping
from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearkin.learning.estimators.lookups import Lookup, NearestLookup, RadiusLookup
from nearkin.learning.parameters import check_mode
from nearkin.learning.roster import Roster


class NearestNeighbors(NearestLookup, RadiusLookup):
    """Finds the nearest rows of any table, or those within a radius.

    `n_neighbors` and `radius` are the defaults of its methods. The other parameters, and the attributes,
    are those of `KNeighborsRegressor`.

    Examples
    --------
    >>> model = NearestNeighbors(n_neighbors=1).fit({"size": [1, 2, 9], "colour": ["red", "red", "blue"]})
    >>> model.kneighbors_graph().toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 1., 0.]])
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "auto",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of `X`, whose ids are their positions. `y` is not used."""
        self._adopt(Roster.of(self._index(X)))
        return self


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Lookup):  # type: ignore[misc]
    mode: str

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of `X`, each of which becomes a column of the graph. `y` is not used."""
        self._adopt(Roster.of(self._index(X)))
        self._n_features_out = self.n_samples_fit_
        return self

    def _check_settings(self, n_rows: int) -> None:
        super()._check_settings(n_rows)
        check_mode(self.mode)


class KNeighborsTransformer(_GraphTransformer, NearestLookup):
    """Turns rows into a sparse graph of their nearest training rows, for `metric="precomputed"` elsewhere.

    `mode` is "distance" or "connectivity". As in scikit-learn, a training row counts as its own neighbour,
    so "distance" stores `n_neighbors + 1` rows. The other parameters are those of `KNeighborsRegressor`.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "auto",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device

    def transform(self, X: Any) -> Any:
        """Return a CSR matrix of shape (queries, training rows), with each line stored nearest first."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, RadiusLookup):
    """Turns rows into a sparse graph of the training rows within `radius`, that distance included.

    `mode` is "distance" or "connectivity". The other parameters are those of `KNeighborsRegressor`.

    Examples
    --------
    >>> RadiusNeighborsTransformer(mode="connectivity").fit_transform([[0], [1], [5]]).toarray()
    array([[1., 1., 0.],
           [1., 1., 0.],
           [0., 0., 1.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "auto",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.mode = mode
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device

    def transform(self, X: Any) -> Any:
        """Return a CSR matrix of shape (queries, training rows), with each line stored nearest first."""
        return self.radius_neighbors_graph(X, mode=self.mode)
