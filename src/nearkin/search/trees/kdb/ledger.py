"""Every point again, in order of id, since the tree can find a point only by its values.

The pages are point pages in which an id has a fixed place. One with no points left is freed.
"""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.search.trees.kdb.pages import SPARE
from nearkin.search.trees.kdb.transactions import Change, Snapshot


def _batches(snapshot: Snapshot, ids: Array) -> Iterator[tuple[list[int], Array, Array, tuple[Array, Array]]]:
    """Some pages' numbers and contents, the positions of their ids among all, and their pages and places."""
    shape, order = snapshot.shape, ids.argsort(kind="stable")
    homes, places = np.divmod(ids[order], shape.places)
    numbers, step = np.unique(homes), shape.batch_pages
    for start in range(0, len(numbers), step):
        batch = numbers[start : start + step].tolist()
        present, data = snapshot.read_present("ledger", batch)
        pages = np.full((len(batch), shape.columns + 1, shape.places), SPARE, "<f8")
        pages[np.searchsorted(batch, present)] = shape.as_pages(data, 0)
        among = slice(*homes.searchsorted([batch[0], batch[-1] + 1]))
        yield batch, pages, order[among], (numbers.searchsorted(homes[among]) - start, places[among])


def holds(snapshot: Snapshot, ids: Array) -> Array:
    held = np.empty(len(ids), bool)
    for _, pages, positions, (page, place) in _batches(snapshot, ids):
        held[positions] = pages[page, -1, place] != SPARE
    return held


def enter(change: Change, points: Array) -> None:
    """Add points that have the next ids."""
    head, shape = change.head, change.shape
    step = shape.places * shape.batch_pages
    for start in range(0, len(points), step):
        block = points[start : start + step]
        first, used = divmod(head.issued, shape.places)
        head.issued, head.rows = head.issued + len(block), head.rows + len(block)
        if used:
            last_page = change.read_present("ledger", [first])[1] or shape.blank_page(0)
            block = np.concatenate([shape.as_pages(last_page, 0)[0, :, :used].T, block])
        pages = shape.point_pages(block, shape.places)
        change.write("ledger", range(first, first + len(pages)), pages)


def strike(change: Change, ids: Array) -> Array:
    """Take out the points with these distinct ids, and return them."""
    points = np.empty((len(ids), change.shape.columns + 1))
    for numbers, pages, positions, (page, place) in _batches(change, ids):
        points[positions], pages[page, :, place] = pages[page, :, place], SPARE
        is_empty = (pages[:, -1] == SPARE).all(axis=1)
        change.write("ledger", list(compress(numbers, ~is_empty)), pages[~is_empty])
        for number in compress(numbers, is_empty):
            change.free("ledger", number)
    if len(gone := ids[points[:, -1] != ids]):
        raise ValueError(
            f"The row with id {gone[0]} has just been removed by another index on the same file."
        )
    change.head.rows -= len(ids)
    return points


def blocks(snapshot: Snapshot) -> Iterator[Array]:
    """All the points, in order of id."""
    shape = snapshot.shape
    numbers, step = range(-(-snapshot.head.issued // shape.places)), shape.batch_pages
    for start in range(0, len(numbers), step):
        yield shape.points_in(snapshot.read_present("ledger", list(numbers[start : start + step]))[1])
