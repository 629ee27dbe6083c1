"""The public face of a search: check what users give, and shape what they get."""

from collections.abc import Iterator
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from nearkin.compiled.threads import Job, count_threads
from nearkin.compiled.tiles import Array
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.base import TooNarrowError
from nearkin.measures.formulas import Rows, joined
from nearkin.measures.inputs import refuse_empty
from nearkin.search.collectors import Matches
from nearkin.search.copies import find_copies
from nearkin.search.neighborhoods import Neighborhoods, NeighborhoodSearch
from nearkin.search.routes import Progress
from nearkin.search.scan import Scan

MOST_ROWS = 2**31 - 1
_ALGORITHMS = ("auto", "scan")


class Index:
    """The rows of a table, ready for exact nearest-row search.

    Answers never depend on the thread count, the batch or the processor. Rows at equal distances are
    ordered by id, which is the row's position in ``X``. The index keeps its own copy of the rows, and
    any number of threads may query it at once.

    Parameters
    ----------
    X
        A NumPy array, a list of rows, a SciPy sparse matrix, or a pandas, Polars, Arrow or nearkin table.
    metric
        A name, an object from :mod:`nearkin.measures`, or a function of two rows. "auto" is Euclidean
        when every column is a number and none has a gap, and otherwise Gower. ``measure`` shows which.
    algorithm
        "auto" or "scan".
    n_jobs
        The threads to use. None means the cores that the process is allowed.

    >>> import nearkin as nk
    >>> index = nk.Index({"age": [20, 30, 60], "plan": ["basic", "plus", "basic"]})
    >>> index
    <Index of 3 rows, gower distance>
    >>> index.query({"age": [30], "plan": ["basic"]}, k=2)
    (array([[0.125, 0.375]]), array([[0, 2]]))
    """

    measure: FittedMeasure

    def __init__(
        self, X: Any, metric: Metric = "auto", algorithm: str = "auto", n_jobs: int | None = None
    ) -> None:
        if algorithm not in _ALGORITHMS:
            raise ValueError(f"Unknown algorithm {algorithm!r}. The choices are {', '.join(_ALGORITHMS)}.")
        count_threads(n_jobs)
        measure, rows = fit_metric(metric, X)
        self.__setstate__({"measure": measure, "rows": rows, "n_jobs": n_jobs})

    def __getstate__(self) -> dict[str, Any]:
        # Cells and screens suit one processor, so each process builds its own.
        return {"measure": self.measure, "rows": self._scan.rows, "n_jobs": self.n_jobs}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (count := len(state["rows"])) > MOST_ROWS:
            raise ValueError(f"An index holds at most {MOST_ROWS:,} rows, not {count:,}. Split the table.")
        self.measure, self.n_jobs = state["measure"], state["n_jobs"]
        self._scan = Scan(self.measure.formula, _own_copy(state["rows"], self._job()))
        self._wider_scan: Scan | None = None

    def __len__(self) -> int:
        return len(self._scan.rows)

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} rows, {self.measure.name} distance>"

    def extended(self, X: Any) -> Self:
        """A new index of these rows and then those of ``X``, under the same fitted measure."""
        measure, rows, more = self.measure.encode_beside(self._scan.rows, X)
        return self._like(measure, joined(rows, more))

    def take(self, positions: Array) -> Self:
        """A new index of some of the rows, in this order, under the same fitted measure."""
        rows = self._scan.rows[positions]
        refuse_empty(rows)
        return self._like(self.measure, rows)

    def _like(self, measure: FittedMeasure, rows: Rows) -> Self:
        index = object.__new__(type(self))
        index.__setstate__({"measure": measure, "rows": rows, "n_jobs": self.n_jobs})
        return index

    def query(self, Q: Any = None, k: int = 10, *, progress: Progress | None = None) -> tuple[Array, Array]:
        """The distances and ids of each query's ``k`` nearest rows, both shaped ``(len(Q), k)``.

        With no ``Q``, each row's nearest *other* rows. A row with no column in common with the query
        has distance NaN and comes last. ``progress`` is called with each count of finished queries.

        >>> import nearkin as nk
        >>> nk.Index([[0], [0], [5]]).query(k=1)
        (array([[0.], [0.], [5.]]), array([[1], [0], [0]]))
        """
        k = self._checked_k(k, among_others=Q is None)
        if Q is not None:
            scan, queries = self._encode(Q)
            return scan.nearest(queries, k, self._job(), progress)
        return _without_own_rows(*self._scan.nearest(self._scan.rows, k + 1, self._job(), progress))

    def query_radius(
        self, Q: Any, r: Any, *, progress: Progress | None = None
    ) -> tuple[list[Array], list[Array]]:
        """The distances and ids of the rows within ``r`` of each query, nearest first, one array a query.

        A row at exactly ``r`` is included. ``r`` is one radius, or one for each query. With ``Q=None``,
        each row's other rows.

        >>> import nearkin as nk
        >>> nk.Index([[0], [3], [5]]).query_radius([[4], [9]], r=1)
        ([array([1., 1.]), array([], dtype=float64)], [array([1, 2]), array([], dtype=int64)])
        """
        scan, queries = (self._scan, self._scan.rows) if Q is None else self._encode(Q)
        distances, ids = [np.empty(0)] * len(queries), [np.empty(0, np.int64)] * len(queries)
        for part in scan.within(queries, _checked_radii(r, len(queries)), self._job(), progress):
            if Q is None:
                part = Matches(*(field[part.ids != part.queries] for field in part))
            starts = np.flatnonzero(np.diff(part.queries, prepend=-1, append=-1))
            for query, start, end in zip(
                part.queries[starts[:-1]].tolist(), starts[:-1], starts[1:], strict=True
            ):
                distances[query], ids[query] = part.distances[start:end], part.ids[start:end]
        return distances, ids

    def neighborhoods(
        self, Q: Any = None, k: int = 10, *, rows: Array | None = None, progress: Progress | None = None
    ) -> tuple[int, Iterator[Neighborhoods]]:
        """For votes: the number of queries, and batches of their ``k`` nearest rows with all ties.

        Identical rows share one entry. Rows with no column in common with the query are left out.
        With no ``Q``, the queries are the index's own ``rows``, or all of them, each among the others.
        """
        k = self._checked_k(k, among_others=Q is None)
        chosen = slice(None) if rows is None else rows
        scan, queries = (self._scan, self._scan.rows[chosen]) if Q is None else self._encode(Q)
        own = self.first_copies[chosen] if Q is None else None
        search = NeighborhoodSearch(scan, queries, self._copy_counts, own, self._job())
        return len(queries), search.batches(k, progress)

    @cached_property
    def first_copies(self) -> Array:
        """For each row, the id of the first row whose encoded values are the same, bit for bit."""
        return self._scan.planner.copies(self._job()).firsts()

    @cached_property
    def _copy_counts(self) -> Array:
        return np.bincount(self.first_copies)

    def first_copies_among(self, Q: Any) -> Array:
        """The same for some queries."""
        return find_copies(self._encode(Q)[1], self._job()).firsts()

    def _encode(self, Q: Any) -> tuple[Scan, Rows]:
        """The queries, and the scan whose rows are in the same form."""
        try:
            return self._scan, self.measure.encode(Q)
        except TooNarrowError:
            kind = self.measure.measure
            wider = kind.widen(self.measure)
            self._wider_scan = self._wider_scan or Scan(
                wider.formula, kind.widen_rows(self.measure, self._scan.rows)
            )
            return self._wider_scan, wider.encode(Q)

    def _job(self) -> Job:
        return self.measure.job(self.n_jobs)

    def _checked_k(self, k: int, among_others: bool) -> int:
        if not isinstance(k, Integral) or isinstance(k, bool):
            raise TypeError(f"k must be a whole number of neighbours, not {k!r}.")
        available = len(self) - among_others
        if not 1 <= k <= available:
            rows = f"{available:,} other rows" if among_others else f"{available:,} rows"
            raise ValueError(f"k is {k}, but it must be at least 1 and at most the {rows} to choose from.")
        return int(k)


def _own_copy(rows: Rows, job: Job) -> Rows:
    """A copy that the caller cannot overwrite. Most of its cost is page faults, which threads share."""
    if not isinstance(rows, np.ndarray):
        return rows
    copy = np.empty(rows.shape, rows.dtype)
    step = 1 + 2**20 // rows.shape[1]
    job.run_slices(lambda part: np.copyto(copy[part], rows[part]), len(rows), step)
    return copy


def _without_own_rows(distances: Array, ids: Array) -> tuple[Array, Array]:
    """Take each row out of its own neighbours, or else the last one: k + 1 copies may come before it."""
    rows, k = len(ids), ids.shape[1] - 1
    # The results close up within their own memory, a block at a time.
    kept = [found.ravel()[: rows * k].reshape(rows, k) for found in (distances, ids)]
    step = 1 + 2**16 // k
    for start in range(0, rows, step):
        block = slice(start, min(start + step, rows))
        others = ids[block] != np.arange(block.start, block.stop)[:, None]
        others[others.all(axis=1), -1] = False
        kept[0][block], kept[1][block] = (
            distances[block][others].reshape(-1, k),
            ids[block][others].reshape(-1, k),
        )
    return kept[0], kept[1]


def _checked_radii(r: Any, queries: int) -> Array:
    radii = np.asarray(r)
    if radii.dtype.kind not in "iuf" or not (radii >= 0).all():
        raise ValueError(f"r must be a distance of 0 or more, or one for each query, not {r!r}.")
    if radii.shape not in ((), (queries,)):
        raise ValueError(
            f"Got radii of shape {radii.shape} for {queries} queries. Give one, or one for each query."
        )
    return np.broadcast_to(radii.astype(np.float64), queries)
