"""Lists of items as rows and columns, which print well and convert to a frame."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.likes import Ranking
from nearkin.learning.recommending.titles import Catalogue
from nearkin.learning.sheets import Sheet
from nearkin.tables import label
from nearkin.tables.columns import object_array, ranked
from nearkin.tables.names import locate

_SHOWN_ROWS, _SHOWN_WIDTH = 30, 100


class Recommendations:
    """A row for each item, best first for each user. `result["item"]` is a column, and a loop gives dicts.

    The columns are `user` (or `similar_to`, or neither for a new user), `rank`, `item`, `title` if there are
    titles, and `score`. Recommendations also have `source`, which is "similar" or "popular", `because`,
    the ids of up to three likes that added most to the score, and `reason`, which says that in words.
    """

    def __init__(self, columns: dict[str, Array], reasons: Array | None, catalogue: Catalogue) -> None:
        self._columns, self._reasons, self._catalogue = columns, reasons, catalogue
        self._told: dict[str, Array] = {}  # the reasons' columns, each made when it is wanted

    @classmethod
    def of(cls, queries: dict[str, Array], ranking: Ranking, catalogue: Catalogue) -> Self:
        """`queries` has any columns that tell the lists apart. Similar items have no reasons."""
        best = ranking.best
        is_filled = np.arange(best.columns.shape[1]) < best.counts[:, None]
        (rows, places), items = np.nonzero(is_filled), best.columns[is_filled]
        columns = {name: cells[rows] for name, cells in queries.items()}
        columns |= {"rank": places + 1, "item": catalogue.ids.values[items]}
        if catalogue.titles is not None:
            columns["title"] = catalogue.titles[items]
        columns["score"] = best.values[is_filled]
        return cls(columns, None if ranking.reasons is None else ranking.reasons[is_filled], catalogue)

    @property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return [*self._columns, *(() if self._reasons is None else _TELLERS)]

    @cached_property
    def columns(self) -> dict[str, Array]:
        """Every column by its name, as any library's data frame takes them."""
        return {name: self[name] for name in self.names}

    def __len__(self) -> int:
        return len(self._columns["rank"])

    def __getitem__(self, name: str) -> Array:
        name = self.names[locate(name, self.names)]
        if self._reasons is None or name in self._columns:
            return self._columns[name]
        if name not in self._told:
            self._told[name] = _TELLERS[name](self._reasons, self._catalogue)
        return self._told[name]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        rows = zip(*(cells.tolist() for cells in self.columns.values()), strict=True)
        return (dict(zip(self.columns, row, strict=True)) for row in rows)

    def to_frame(self) -> Any:
        """The rows as a pandas data frame."""
        import pandas  # type: ignore[import-untyped]

        return pandas.DataFrame(self.columns)

    def __repr__(self) -> str:
        if not len(self):
            return "No items"
        first = slice(_SHOWN_ROWS)
        reasons = None if self._reasons is None else self._reasons[first]
        head = Recommendations(
            {name: cells[first] for name, cells in self._columns.items()}, reasons, self._catalogue
        )
        shown = {name: head[name].tolist() for name in head.names if name not in ("source", "because")}
        shown["score"] = [f"{score:.3f}" for score in shown["score"]]
        footing = f"and {len(self) - len(head):,} more rows" * (len(self) > len(head))
        lines = [list(shown), *(list(map(label, row)) for row in zip(*shown.values(), strict=True))]
        return repr(Sheet([], lines, footing, _SHOWN_WIDTH))


def _sources(reasons: Array, _: Catalogue) -> Array:
    return object_array(["popular", "similar"]).take((reasons >= 0).any(axis=1))


def _liked_ids(reasons: Array, catalogue: Catalogue) -> Array:
    ids = iter(catalogue.ids.values[reasons[reasons >= 0]].tolist())
    return object_array([tuple(islice(ids, count)) for count in (reasons >= 0).sum(axis=1).tolist()])


def _in_words(reasons: Array, catalogue: Catalogue) -> Array:
    """A row's codes of -1 come after its others."""
    used, places = ranked(reasons.ravel())
    names = [None if code < 0 else catalogue.name(code) for code in used.tolist()]
    openings = object_array(["popular" if name is None else f"because you liked {name}" for name in names])
    additions = object_array(["" if name is None else f"; {name}" for name in names])
    first, *later = places.reshape(reasons.shape).T
    return np.asarray(sum(map(additions.take, later), openings.take(first)))


_TELLERS = {"source": _sources, "because": _liked_ids, "reason": _in_words}
