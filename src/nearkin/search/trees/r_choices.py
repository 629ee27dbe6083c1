"""The R*-tree's three choices: the child for an entry, the entries to evict, and where to split.

They follow Beckmann, Kriegel, Schneider and Seeger (1990), but for how a side is measured. Plain areas are
all zero for flat boxes, infinite for gaps, and overflow on many columns. Here a side counts as its share of
the node's longest, times ``sharpness``, plus one. An area is then the chance that a small window meets the
box, up to a factor, and flat boxes compare by their margins. No choice can change an answer.
"""

from typing import Final, NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.processor import TILE
from nearkin.compiled.ranks import greatest, least, summed
from nearkin.compiled.tiles import (
    Array,
    first_lane,
    float64_tile,
    int64_tile,
    lane_bits,
    load,
    store,
    tiled_zeros,
)
from nearkin.compiled.vectors import Vector, maximum, minimum, ones_in, where
from nearkin.search.trees.r_shelves import Shelf
from nearkin.search.trees.windows import CONTAINS, lanes_in_box

LEAST_FILL: Final = TILE * 2 // 5

#: The paper evicts 30%. With a sixth, inserts are a fifth quicker and a window meets no more leaves.
EVICTED: Final = TILE // 6

_SHARPNESS = 256.0
_RIVALS = 2  # the children of least growth, whose overlaps are compared. More made no better a tree

# The scratch tiles: the entries as boxes; and, in lane i, the boxes around those before and from the i-th.
_ENTRIES, _HEADS, _TAILS = range(3)


@record
class Judge(NamedTuple):
    importance: Array  # of a step along each column, at most 1
    sharpness: float
    scales: Array  # from a side to its length, within the tile in hand
    scratch: Array
    imbalance: Array  # of a cut before each lane; infinite if it would leave a part too small
    ranks: Array  # scratch
    order: Array  # the result of a choice among a full tile's lanes

    @classmethod
    def weighing(cls, importance: Array) -> Self:
        columns, cuts = len(importance), np.arange(TILE)
        sharpness = min(_SHARPNESS, (2 ** (900 / columns) - 1) / 2)  # so that no area overflows
        imbalance = np.where(np.minimum(cuts, TILE - cuts) >= LEAST_FILL, abs(cuts - TILE / 2), np.inf)
        scratch = tiled_zeros(3, 2 * columns, np.float64)
        importance, ranks = importance / (importance.max() or 1), np.empty((2, TILE), np.int64)
        return cls(importance, sharpness, np.empty(columns), scratch, imbalance, ranks, cuts)

    def focus(self, boxes: Array, tile: int, box: Array) -> None:
        """Take the scale from the finite sides of a tile of boxes, and one more."""
        columns, longest = len(self.scales), 1e-300
        for column in range(columns):
            lows = minimum(load(boxes, tile, column), box[column] if box[column] > -np.inf else np.inf)
            high = box[columns + column]
            highs = maximum(load(boxes, tile, columns + column), high if high < np.inf else -np.inf)
            side = greatest(where(highs < np.inf, highs, -np.inf)) - least(
                where(lows > -np.inf, lows, np.inf)
            )
            if side * self.importance[column] > longest:
                longest = side * self.importance[column]
        for column in range(columns):
            self.scales[column] = self.importance[column] * self.sharpness / longest

    def length(self, lows: Vector, highs: Vector, column: int) -> Vector:
        """An unbounded side is twice the longest."""
        return minimum((highs - lows) * self.scales[column], 2 * self.sharpness)

    def shared(self, lows: Vector, highs: Vector, column: int) -> Vector:
        """The factor that a side of an intersection adds to its area."""
        return where(lows <= highs, self.length(lows, highs, column) + 1, 0.0)

    def best_lane(self, costs: Vector, tiebreak: Vector) -> int:
        tied = where(costs == least(costs), tiebreak, np.inf)
        lane: int = first_lane(lane_bits(tied == least(tied))[0])
        return lane

    def choose_child(self, nodes: Shelf, node: int, box: Array, minds_overlap: bool) -> int:
        """The lane that gains least overlap, if that is minded, then least area; then the smallest."""
        columns = len(self.scales)
        covering = lanes_in_box(nodes.tiles, node, box[:columns], box[columns:], CONTAINS)
        if ones_in(covering) == 1:
            return first_lane(covering)  # type: ignore[no-any-return]
        self.focus(nodes.tiles, node, box)
        areas, gains = float64_tile(1.0), float64_tile(0.0)
        for column in range(columns):
            lows, highs = load(nodes.tiles, node, column), load(nodes.tiles, node, columns + column)
            old = self.length(lows, highs, column)
            new = self.length(minimum(lows, box[column]), maximum(highs, box[columns + column]), column)
            gains, areas = gains * (new + 1) + areas * (new - old), areas * (old + 1)
        if nodes.sizes[node] == 1:
            return 0
        gains = where(load(nodes.numbers, node, 0) >= 0, gains, np.inf)
        chosen, least_overlap = 0, np.inf
        for _ in range(_RIVALS):
            lane = self.best_lane(gains, areas)
            overlap = (
                self.overlap_gain(nodes.tiles, node, lane, box) if minds_overlap and not covering else 0.0
            )
            if overlap < least_overlap:
                chosen, least_overlap = lane, overlap
            gains = where(gains > least(gains), gains, np.inf)
            if overlap == 0 or least(gains) == np.inf:
                break
        return chosen

    def overlap_gain(self, boxes: Array, node: int, lane: int, box: Array) -> float:
        """The area that a child would newly share with its siblings, if it took in a box."""
        columns = len(self.scales)
        before = after = float64_tile(1.0)
        for column in range(columns):
            lows, highs = load(boxes, node, column), load(boxes, node, columns + column)
            low, high = boxes[node, column, lane], boxes[node, columns + column, lane]
            before = before * self.shared(maximum(lows, low), minimum(highs, high), column)
            low, high = min(low, box[column]), max(high, box[columns + column])
            after = after * self.shared(maximum(lows, low), minimum(highs, high), column)
        gain: float = summed(after - before)
        return gain

    def examine(self, tiles: Array, tile: int, box: Array) -> None:
        """Take up a full tile of points or boxes, which a box would overflow."""
        columns = len(self.scales)
        for column in range(columns):
            lows, highs = load(tiles, tile, column), load(tiles, tile, tiles.shape[1] - columns + column)
            store(self.scratch, _ENTRIES, column, where(lows == lows, lows, -np.inf))
            store(self.scratch, _ENTRIES, columns + column, where(highs == highs, highs, np.inf))
        self.focus(self.scratch, _ENTRIES, box)

    def sort_by(self, tile: int, field: int) -> None:
        """Order the lanes by a field of a scratch tile. Counting the lesser keys takes no branch."""
        keys, lesser, ranks, tied = (
            load(self.scratch, tile, field),
            int64_tile(0),
            self.ranks[0],
            self.ranks[1],
        )
        for lane in range(TILE):
            lesser, tied[lane] = where(keys > self.scratch[tile, field, lane], lesser + 1, lesser), 0
        store(ranks, 0, 0, lesser)
        for lane in range(TILE):
            self.order[ranks[lane] + tied[ranks[lane]]] = lane
            tied[ranks[lane]] += 1

    def order_from_centre(self) -> None:
        columns, distances = len(self.scales), float64_tile(0.0)
        for column in range(columns):
            lows, highs = load(self.scratch, _ENTRIES, column), load(self.scratch, _ENTRIES, columns + column)
            offsets = (lows - least(lows) + (highs - greatest(highs))) * self.scales[column]
            distances += maximum(offsets * offsets, 0.0)  # an unbounded side gives NaN, which becomes 0
        store(self.scratch, _HEADS, 0, distances)
        self.sort_by(_HEADS, 0)

    def sweep(self, field: int) -> float:
        """Order the entries by a field, and bound the two parts of every cut. Returns the sum of margins."""
        self.sort_by(_ENTRIES, field)
        columns, scratch, margins = len(self.scales), self.scratch, float64_tile(0.0)
        for column in range(columns):
            lows, highs = scratch[_ENTRIES, column], scratch[_ENTRIES, columns + column]
            head_low, head_high, tail_low, tail_high = np.inf, -np.inf, np.inf, -np.inf
            for cut in range(TILE - LEAST_FILL + 1):
                scratch[_HEADS, column, cut], scratch[_HEADS, columns + column, cut] = head_low, head_high
                first, last = self.order[cut], self.order[TILE - 1 - cut]
                head_low, head_high = min(head_low, lows[first]), max(head_high, highs[first])
                tail_low, tail_high = min(tail_low, lows[last]), max(tail_high, highs[last])
                scratch[_TAILS, column, TILE - 1 - cut] = tail_low
                scratch[_TAILS, columns + column, TILE - 1 - cut] = tail_high
            for part in (_HEADS, _TAILS):
                margins += self.length(
                    load(scratch, part, column), load(scratch, part, columns + column), column
                )
        total: float = summed(where(load(self.imbalance, 0, 0) < np.inf, margins, 0.0))
        return total

    def choose_split(self, fields: int) -> int:
        """Order the entries along the side of least margins. Returns the cut of least overlap, then area."""
        best_field, least_margins = 0, np.inf
        for field in range(fields + 1):  # the last turn goes back to the best
            margins = self.sweep(field if field < fields else best_field)
            if field < fields and margins < least_margins:
                best_field, least_margins = field, margins
        columns, imbalance = len(self.scales), load(self.imbalance, 0, 0)
        heads = tails = overlaps = float64_tile(1.0)
        for column in range(columns):
            low, high = load(self.scratch, _HEADS, column), load(self.scratch, _HEADS, columns + column)
            lows, highs = load(self.scratch, _TAILS, column), load(self.scratch, _TAILS, columns + column)
            heads = heads * (self.length(low, high, column) + 1)
            tails = tails * (self.length(lows, highs, column) + 1)
            overlaps = overlaps * self.shared(maximum(low, lows), minimum(high, highs), column)
        overlaps = where(imbalance < np.inf, overlaps, np.inf)
        return self.best_lane(where(overlaps == least(overlaps), heads + tails, np.inf), imbalance)
