"""What is in a page: a table of float64, a field at a time, so that it suits vectors of any width.

In memory, a *point* is a row's values and then its id, and a *child* is what a region page knows of a page
below it. Points are ordered along a column by their *key* and then by id, so no two are equal. A key is the
value, or infinity for a gap.
"""

from typing import Final, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.tiles import Array, as_plain_float64

#: The places in a region page. It is a multiple of every processor's TILE, and one bit each fills a word.
SLOTS: Final = 64

#: A child's fields are its lowest keys, its highest keys, and these. The size counts its points or children.
LEAST_ID, GREATEST_ID, NUMBER, SIZE = range(-4, 0)

#: A region page has these fields too: a cut's column, key and id, and the children below it.
CUT_FIELDS: Final = 4

#: What every field of a spare place holds.
SPARE: Final = -1.0

#: A page's number is a serial number times this, plus its level. Point pages are at level 0.
LEVELS: Final = 32

_BATCH_BYTES = 2**20


def level_of(number: float) -> int:
    return int(number) % LEVELS


@inlined
def key_of(value: float) -> float:
    return value if value == value else np.inf


def keys_of(values: Array) -> Array:
    keys: Array = np.fmin(values, np.inf)
    return keys


class Shape(NamedTuple):
    """All of a file's pages have one size, which follows from the columns."""

    columns: int
    fanout: int = SLOTS  # a smaller one leaves part of each page unused, which makes a deep tree of few rows

    @property
    def child_fields(self) -> int:
        return 2 * self.columns - LEAST_ID

    @property
    def places(self) -> int:
        """Those of a point page: the fewest that make it as large as a region page."""
        return SLOTS * -(-(self.child_fields + CUT_FIELDS) // (self.columns + 1))

    @property
    def capacity(self) -> int:
        """The most points in a page."""
        return self.places * self.fanout // SLOTS

    @property
    def page_bytes(self) -> int:
        return 8 * self.places * (self.columns + 1)

    @property
    def batch_pages(self) -> int:
        """Those that are read or written together, and stay in the processor's cache meanwhile."""
        return 1 + _BATCH_BYTES // self.page_bytes

    def blank_page(self, level: int) -> Array:
        page: Array = self.as_pages(np.full(self.page_bytes // 8, SPARE), level)[0]
        return page

    def point_pages(self, points: Array, length: int) -> Array:
        """Pages that take so many of the points each."""
        whole, rest = divmod(len(points), length)
        pages = np.empty((whole + bool(rest), self.columns + 1, self.places), "<f8")
        by_point = pages.transpose(0, 2, 1)
        by_point[:whole, length:] = by_point[whole:, rest:] = SPARE
        by_point[:whole, :length] = points[: whole * length].reshape(whole, length, self.columns + 1)
        by_point[whole:, :rest] = points[whole * length :]
        return pages

    def as_pages(self, data: bytes | Array, level: int) -> Array:
        """An array of pages, fields and places."""
        places = SLOTS if level else self.places
        return np.frombuffer(data, "<f8").reshape(-1, self.page_bytes // 8 // places, places)

    def points_in(self, data: bytes) -> Array:
        """The points in some point pages."""
        places = self.as_pages(data, 0).transpose(0, 2, 1)
        points: Array = places[places[:, :, -1] != SPARE]
        return points


@kernel
def _number_rows(rows: Array, first_id: int, points: Array) -> None:
    """NumPy copies rows of a few columns several times as slowly."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            points[row, column] = rows[row, column]
        points[row, -1] = first_id + row


def as_points(rows: Array, first_id: int) -> Array:
    points = np.empty((len(rows), rows.shape[1] + 1))
    _number_rows(as_plain_float64(rows), first_id, points)
    return points


def child_over(children: Array, number: int) -> Array:
    """What a parent knows of the region page with these children."""
    columns = (children.shape[1] + LEAST_ID) // 2
    child: Array = children.max(axis=0)
    child[:columns], child[LEAST_ID] = children[:, :columns].min(axis=0), children[:, LEAST_ID].min()
    child[NUMBER], child[SIZE] = number, len(children)
    return child
