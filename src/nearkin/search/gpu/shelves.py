"""Rows in blocks that fit the card. They stay while it has room, and the rest are sent for each search."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.search.devices import GPU_QUERIES
from nearkin.search.gpu.card import free_bytes, upload, using_card
from nearkin.search.gpu.kernels import TILE, in_tiles
from nearkin.search.gpu.screens import Screen, screen_for

_MOST_ROWS = 2**20
_PIECE_VALUES = 2**22  # are encoded at a time, in float64
_BOUND_BYTES = (
    17 * GPU_QUERIES // TILE
)  # for each row: its part of the tiles' bounds, a mask of them and its count

# Of the memory free at the start, what one shelf may take with its bounds, and what kept ones must leave.
_SHELF_SHARE, _SPARE_SHARE = 1 / 8, 1 / 3


class Contents(NamedTuple):
    ids: Tensor
    points: Tensor
    summary: list[Tensor]


class Shelf:
    """Some distinct rows, with a frame of their own."""

    def __init__(self, screen: Screen, rows: Array, ids: Array) -> None:
        self.screen, self.rows, self.ids = screen, rows, ids
        self.kept: Contents | None = None

    def contents(self, job: Job) -> Contents:
        if self.kept:
            return self.kept
        tiles, step = -(-len(self.ids) // TILE), 1 + _PIECE_VALUES // (TILE * self.rows.shape[1])
        parts: list[Tensor] = []
        for first in range(0, tiles, step):
            job.checkpoint()
            pieces = self._encode(self.ids[first * TILE : (first + step) * TILE], job)
            parts = parts or [piece.new_empty((tiles, *piece.shape[1:])) for piece in pieces]
            for part, piece in zip(parts, pieces, strict=True):
                part[first : first + step] = piece
        return Contents(upload(self.ids), parts[0], parts[1:])

    def _encode(self, ids: Array, job: Job) -> list[Tensor]:
        is_unbroken = ids[-1] - ids[0] + 1 == len(ids)
        rows = upload(self.rows[ids[0] : ids[-1] + 1] if is_unbroken else self.rows.take(ids, axis=0), job)
        points = self.screen.place(rows)
        return [in_tiles(points), *self.screen.summarise(points)]


def shelve(formula: Any, rows: Array, ids: Array, job: Job) -> list[Shelf]:
    kind = screen_for(formula)
    with using_card():
        free, row_bytes = free_bytes(), (rows.shape[1] + 64) * kind.bytes_per_value
        most = min(_MOST_ROWS, max(TILE, int(free * _SHELF_SHARE / (row_bytes + _BOUND_BYTES))))
        shelves = [
            Shelf(kind(formula, rows, part), rows, part) for part in np.array_split(ids, -(-len(ids) // most))
        ]
        for shelf in shelves:
            if free_bytes() - len(shelf.ids) * row_bytes >= free * _SPARE_SHARE:
                shelf.kept = shelf.contents(job)
    return shelves
