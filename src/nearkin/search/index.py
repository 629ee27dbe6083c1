"""The public face of a search: users' rows are encoded, and each call goes to one view of the store."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from nearkin.compiled.threads import Job, ProcessLocks, count_threads
from nearkin.compiled.tiles import Array
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.base import TooNarrowError
from nearkin.measures.boxes import encode_rectangles, encode_windows, encoded_names, fit_rectangles
from nearkin.measures.formulas import Rows, as_plain
from nearkin.saving import Document, FilePath
from nearkin.search.arguments import allowed_by, checked_ids, checked_k, checked_radii
from nearkin.search.collectors import EVERY_ROW
from nearkin.search.devices import check_device
from nearkin.search.opening import (
    are_new,
    build_on_disk,
    check_algorithm,
    check_size,
    disk_state,
    fresh_state,
    open_store,
)
from nearkin.search.results import by_query, without_own_rows
from nearkin.search.routes import Progress
from nearkin.search.segments import Segments, SegmentStore
from nearkin.search.stores import Listing, Relation, Request, Store, View
from nearkin.search.trees.drawing import draw
from nearkin.tables.table import printable


class _Core(NamedTuple):
    """These change together, in one step, when added rows need a wider form."""

    measure: FittedMeasure
    store: Store


class Index:
    """The rows of a table, ready for exact nearest-row search. Rows can be added and removed.

    Answers never depend on the algorithm, the thread count, the batch or the processor. Rows at equal
    distances are ordered by id. Ids count up from 0 and are never reused, so at first a row's id is its
    position in ``X``. The index keeps its own copy of the rows. Any number of threads may use it at once,
    and each query sees the rows as they were at one moment.

    Parameters
    ----------
    X
        A NumPy array, a list of rows, a SciPy sparse matrix, or a pandas, Polars, Arrow or nearkin table.
    metric
        A name, an object from :mod:`nearkin.measures`, or a function of two rows. "auto" is Euclidean
        when every column is a number and none has a gap, and otherwise Gower. ``measure`` shows which.
    algorithm
        "scan", "kd_tree", "r_tree", "kdb_tree", or "auto" for the quicker of the first two. The attribute
        ``algorithm`` shows which.
    n_jobs
        The threads to use. None means the cores that the process is allowed.
    path
        The file for a "kdb_tree", which is otherwise a temporary one. ``X`` may then also be a memory map,
        or an iterator of blocks of rows. Any file at the path is replaced once the build is complete.
    cache_bytes
        The most memory that a "kdb_tree" keeps pages in. None means 48 MiB.
    device
        "cpu", or "cuda" to search with an NVIDIA GPU. The rows go to it at the first search, and stay there.

    >>> import nearkin as nk
    >>> index = nk.Index({"age": [20, 30, 60], "plan": ["basic", "plus", "basic"]})
    >>> index
    <Index of 3 rows, gower distance, kd_tree>
    >>> index.query({"age": [30], "plan": ["basic"]}, k=2)
    (array([[0.125, 0.375]]), array([[0, 2]]))
    """

    def __init__(
        self,
        X: Any,
        metric: Metric = "auto",
        algorithm: str = "auto",
        n_jobs: int | None = None,
        *,
        path: FilePath | None = None,
        cache_bytes: int | None = None,
        device: str = "cpu",
    ) -> None:
        check_algorithm(algorithm)
        job = Job(count_threads(n_jobs))
        check_device(device, algorithm)
        if algorithm == "kdb_tree" or path is not None or cache_bytes is not None:
            self.__setstate__(build_on_disk(X, metric, algorithm, n_jobs, path, cache_bytes))
        else:
            measure, rows = job.lend(fit_metric, metric, X)
            state = fresh_state(measure, rows, algorithm, n_jobs, device)
            self.__setstate__(state | {"owns_rows": are_new(rows, X)})

    @classmethod
    def from_boxes(cls, low: Any, high: Any, metric: Metric = "euclidean", n_jobs: int | None = None) -> Self:
        """An R-tree of rectangles, from their corners. A distance is that to a rectangle's nearest point.

        >>> import nearkin as nk
        >>> plots = nk.Index.from_boxes([[0, 0], [4, 0]], [[2, 2], [9, 1]])
        >>> plots.query([[1, 1], [6, 4]], k=1)
        (array([[0.], [3.]]), array([[0], [1]]))
        """
        count_threads(n_jobs)
        state = fresh_state(*fit_rectangles(metric, low, high), "r_tree", n_jobs)
        index = object.__new__(cls)
        index.__setstate__(state | {"holds_boxes": True})
        return index

    def __getstate__(self) -> dict[str, Any]:
        # Trees, cells and screens suit one processor, so each process builds its own.
        measure, store = self._core
        if self._is_on_disk:
            return disk_state(store, self.n_jobs)
        with store.reading() as view:
            (ids, rows), issued = view.contents(), view.issued
        return fresh_state(measure, rows, self._algorithm, self.n_jobs, self._device) | {
            "ids": None if len(ids) == issued else ids,
            "issued": issued,
            "holds_boxes": self._holds_boxes,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._core = _Core(state["measure"], open_store(state))
        self.n_jobs: int | None = state["n_jobs"]
        self._algorithm, self._holds_boxes = state["algorithm"], state["holds_boxes"]
        self._device: str = state["device"]
        self._writing = ProcessLocks()
        self._wider: tuple[View, FittedMeasure, Segments] | None = None

    @property
    def measure(self) -> FittedMeasure:
        """The measure, with the kinds and statistics of the first rows. Later rows never move them."""
        return self._core.measure

    @property
    def algorithm(self) -> str:
        """The one in use, which for "auto" is the one chosen."""
        return self._core.store.algorithm

    @property
    def device(self) -> str:
        """Where it searches: "cpu" or "cuda"."""
        return self._device

    @property
    def ids(self) -> Array:
        """The ids of the rows that it holds, in rising order."""
        with self._core.store.reading() as view:
            return view.held_ids()

    def __len__(self) -> int:
        return self._core.store.tally()[1]

    def __repr__(self) -> str:
        try:
            held = f"{len(self):,} {'boxes' if self._holds_boxes else 'rows'}"
        except (OSError, ValueError):
            held = "a closed or unreadable file"
        place = "" if self._device == "cpu" else f" on {self._device}"
        return f"<Index of {held}, {self.measure.name} distance, {self.algorithm}{place}>"

    def add(self, rows: Any) -> Array:
        """Add rows, in any form that a query takes, and return their ids. If it fails, none is added.

        >>> import nearkin as nk
        >>> index = nk.Index([[0], [5]])
        >>> index.add([[2], [9]])
        array([2, 3])
        """
        if self._holds_boxes:
            return self.add_boxes(rows, rows)
        with self._writing.own():
            core = self._core
            try:
                return self._add(core, core.measure.encode(rows))
            except TooNarrowError:
                with core.store.reading() as view:
                    measure, wider = self._widened(core.measure, view)
                return self._add(_Core(measure, SegmentStore(wider)), measure.encode(rows))

    def add_boxes(self, low: Any, high: Any) -> Array:
        """Add rectangles to an index that ``from_boxes`` made, and return their ids."""
        if not self._holds_boxes:
            raise ValueError("This index holds points. For one that holds rectangles, use Index.from_boxes.")
        with self._writing.own():
            return self._add(self._core, encode_rectangles(self.measure, low, high))

    def _add(self, core: _Core, rows: Rows) -> Array:
        issued, held = core.store.tally()
        if count := len(rows):
            check_size(held + count)
            core.store.add(rows, self._job() if count > 1 else Job(1))  # counting cores takes longer than one
            self._core = core
            if self._is_on_disk:  # its file may have had another writer until just now
                issued = core.store.tally()[0] - count
        return np.arange(issued, issued + count)

    def remove(self, ids: Any) -> None:
        """Remove the rows with these ids. If any id has no row, none is removed.

        >>> import nearkin as nk
        >>> index = nk.Index([[0], [5], [7]])
        >>> index.remove([0])
        >>> index.query([[1]], k=1)
        (array([[4.]]), array([[1]]))
        """
        with self._writing.own():
            store = self._core.store
            with store.reading() as view:
                remedy = "For a mask of the rows, pass index.ids[mask]."
                ids = np.unique(checked_ids(ids, view.issued, remedy))
                if len(gone := ids[~view.holds(ids)]):
                    raise ValueError(
                        f"The row with id {gone[0]} has been removed already. ids lists those left."
                    )
            if len(ids):
                store.remove(ids, self._job())

    def query(
        self, Q: Any = None, k: int = 10, *, among: Any = None, progress: Progress | None = None
    ) -> tuple[Array, Array]:
        """The distances and ids of each query's ``k`` nearest rows, both shaped ``(len(Q), k)``.

        With no ``Q``, each row's nearest *other* rows, in the order of ``ids``. A row with no column in
        common with the query has distance NaN and comes last. ``among`` limits the search to some ids, or
        to a mask with a flag for each id. ``progress`` is called with each count of finished queries.

        >>> import nearkin as nk
        >>> nk.Index([[0], [0], [5]]).query(k=1)
        (array([[0.], [0.], [5.]]), array([[1], [0], [0]]))
        """
        measure, store = self._core
        with store.reading() as view:
            request = Request(self._job(), progress, allowed_by(among, view.issued))
            k = checked_k(k, view, request.allowed, among_others=Q is None)
            if Q is not None:
                searched, queries = request.job.lend(self._encode, measure, view, Q)
                return searched.nearest(queries, k, request)
            own, queries = self._own_rows(view)
            return without_own_rows(own, *view.nearest(queries, k + 1, request))

    def query_radius(
        self, Q: Any, r: Any, *, among: Any = None, progress: Progress | None = None
    ) -> tuple[list[Array], list[Array]]:
        """The distances and ids of the rows within ``r`` of each query, nearest first, one array a query.

        A row at exactly ``r`` is included. ``r`` is one radius, or one for each query. With ``Q=None``,
        each row's other rows.

        >>> import nearkin as nk
        >>> nk.Index([[0], [3], [5]]).query_radius([[4], [9]], r=1)
        ([array([1., 1.]), array([], dtype=float64)], [array([1, 2]), array([], dtype=int64)])
        """
        measure, store = self._core
        with store.reading() as view:
            request = Request(self._job(), progress, allowed_by(among, view.issued))
            if Q is None:
                searched, (own, queries) = view, self._own_rows(view)
            else:
                own, (searched, queries) = None, request.job.lend(self._encode, measure, view, Q)
            parts = searched.within(queries, checked_radii(r, len(queries)), request)
        return by_query(parts, len(queries), own)

    def query_box(
        self,
        low: Any,
        high: Any,
        relation: Relation = "intersects",
        *,
        among: Any = None,
        flat: bool = False,
        progress: Progress | None = None,
    ) -> list[Array] | Listing:
        """The ids of the rows in each box, in rising order, one array a box. Edges count as inside.

        ``low`` and ``high`` hold a corner for each box, and None leaves a side open. Of an
        index's rectangles, ``relation`` picks those that touch the box ("intersects"), that lie in it
        ("within"), or that cover it ("contains"). ``flat`` gives two arrays, ``starts`` and ``ids``, which
        is quicker for many small boxes: the i-th holds ``ids[starts[i]:starts[i + 1]]``.

        >>> import nearkin as nk
        >>> nk.Index([[0, 0], [1, 5], [2, 1]]).query_box([[1, 0]], [[None, 3]])
        [array([2])]
        """
        if relation not in get_args(Relation):
            raise ValueError(f"relation must be one of {', '.join(get_args(Relation))}, not {relation!r}.")
        measure, store = self._core
        lows, highs = encode_windows(measure, low, high)
        with store.reading() as view:
            request = Request(self._job(), progress, allowed_by(among, view.issued))
            starts, ids = view.in_boxes(lows, highs, relation, request)
        return Listing(starts, ids) if flat else [ids[start:end] for start, end in pairwise(starts.tolist())]

    def save(self, path: FilePath) -> None:
        """Write the index to a file that ``nearkin.load`` opens, in this release and later ones.

        An old file is replaced all at once, and stays whole if the save fails.
        """
        from nearkin.search.saving import FORMS  # which lists this class

        if self._is_on_disk:
            self.__getstate__()["store"].save(path)
        else:
            Document.of(self, FORMS).save(path)

    def describe(self, depth: int = 3) -> str:
        """The first levels of the structure as text, such as a k-d tree's splits."""
        with self._core.store.reading() as view:
            return view.describe(self._column_names(), depth)

    def plot(self, query: Any = None, k: int = 1, ax: Any = None) -> Any:
        """Draw a two-column k-d tree with Matplotlib, and return the axes.

        With a ``query`` of one row, it also marks the ``k`` nearest rows and shades the leaves visited.
        """
        measure, store = self._core
        names = self._column_names()
        with store.reading() as view:
            if not (isinstance(view, Segments) and store.algorithm == "kd_tree" and len(names) == 2):
                raise ValueError(
                    f'Only an index with algorithm="kd_tree" and 2 columns can be drawn, and this one has '
                    f'algorithm="{store.algorithm}" and {len(names)}. describe() gives its structure as text.'
                )
            (ids, rows), neighbors = view.contents(), np.empty(0, np.int64)
            if query is not None:
                query = as_plain(measure.encode(query))
                if len(query) != 1:
                    raise ValueError(f"A plot shows one query, not {len(query):,}. Pass a table of one row.")
                k = checked_k(k, view, EVERY_ROW, among_others=False)
                neighbors = ids.searchsorted(view.nearest(query, k, Request(self._job()))[1][0])
            return draw(measure.formula, view.trees(self._job()), rows, names, query, neighbors, ax)

    def _column_names(self) -> list[str]:
        return [printable(name) for name in encoded_names(self.measure)]

    def check(self) -> None:
        """Test the structure against its own rules. An AssertionError names the first that it breaks."""
        with self._core.store.reading() as view:
            view.check()

    def close(self) -> None:
        """Let go of a K-D-B tree's file, and of the right to write to it. Other indexes are not affected."""
        self._core.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def _is_on_disk(self) -> bool:
        return bool(self._algorithm == "kdb_tree")  # asking the store would make "auto" choose

    def _own_rows(self, view: View) -> tuple[Array, Rows]:
        if self._holds_boxes:
            raise ValueError("Queries are points, and this index holds rectangles. Pass some points as Q.")
        return view.contents()

    def _encode(self, measure: FittedMeasure, view: View, Q: Any) -> tuple[View, Rows]:
        """The queries, and the view whose rows are in the same form."""
        try:
            return view, measure.encode(Q)
        except TooNarrowError:
            measure, wider = self._widened(measure, view)
            return wider, measure.encode(Q)

    def _widened(self, measure: FittedMeasure, view: View) -> tuple[FittedMeasure, Segments]:
        """The measure and rows in a form that takes any labels. Only flags need it, and no tree has them."""
        assert isinstance(view, Segments)
        known = self._wider
        if known is None or known[0] is not view:
            wider = measure.measure.widen(measure)
            rows = view.converted(wider.formula, partial(measure.measure.widen_rows, measure))
            known = self._wider = view, wider, rows
        return known[1:]

    def _job(self) -> Job:
        return self.measure.job(self.n_jobs, self._device)
