"""An R-tree of rectangles or points. It is packed at first, and then changes as an R*-tree."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job, ProcessLocks
from nearkin.compiled.tiles import Array, as_plain_float64, count_tiles
from nearkin.measures.formulas import Formula
from nearkin.search.collectors import Matches
from nearkin.search.detours import FEW_QUERIES, has_long_detours
from nearkin.search.driving import find_nearest, find_within
from nearkin.search.families import split_importance
from nearkin.search.stores import Listing, Relation, Request
from nearkin.search.trees.kd_order import Splits, balanced_order
from nearkin.search.trees.nodes import PointLeaves, Tree, with_firsts
from nearkin.search.trees.r_edits import NEVER, Editor
from nearkin.search.trees.r_inspection import check_tree, describe_tree, ids_of, rows_of
from nearkin.search.trees.walk import TreeSearch
from nearkin.search.trees.windows import find_in_boxes

_PACKED_ROWS = TILE * 7 // 8  # in full leaves, nearly every early insertion would split one
_PACKED_PER_CHANGED = 8  # rows that are packed in the time that one is inserted or removed
_IDS_PER_PACKED = 16  # packing also clears a word for each id ever issued
_MOST_QUEUED = 512
_TASK_ROWS = 2**16


class _Form(NamedTuple):
    formula: Formula
    holds_boxes: bool


class _Packing(NamedTuple):
    form: _Form
    importance: Array
    splits: Splits  # after changes they only put queries in a helpful order


@dataclass(eq=False, slots=True)
class RTreeView:
    """One version of the tree. Its tiles are not used again for as long as anything holds ``tree``."""

    packing: _Packing
    tree: Tree
    count: int
    issued: int
    version: int  # 0 as packed
    departures: Array  # for each id, the first version without its row
    queue: list[bytes]  # the single rows added since, which are no part of this view

    def __len__(self) -> int:
        return self.count

    def holds(self, ids: Array) -> Array:
        is_held: Array = self.departures[ids] > self.version
        return is_held

    def held_ids(self) -> Array:
        return ids_of(self.tree)

    def contents(self) -> tuple[Array, Array]:
        ids, rows = rows_of(self.tree)
        order = ids.argsort()
        return ids[order], rows.take(order, axis=0)

    def nearest(self, queries: Array, k: int, request: Request) -> tuple[Array, Array]:
        view = self._without_detours(queries, k, request) if len(request.allowed) else self
        return find_nearest(view._search(), queries, k, request)

    def within(self, queries: Array, radii: Array, request: Request) -> list[Matches]:
        return find_within(self._search(), queries, radii, request)

    def in_boxes(self, lows: Array, highs: Array, relation: Relation, request: Request) -> Listing:
        return find_in_boxes(self.tree, lows, highs, relation, request)

    def check(self) -> None:
        check_tree(self.tree, np.flatnonzero(self.holds(np.arange(self.issued))))

    def describe(self, names: list[str], depth: int) -> str:
        return f"R-tree of {self.count:,} rows\n{describe_tree(self.tree, names, depth)}"

    def _without_detours(self, queries: Array, k: int, request: Request) -> "RTreeView":
        """Itself, or a tree of the allowed rows if these queries would pass over many others."""

        def nearest_ids(probes: Array, depth: int) -> Array:
            return self.nearest(probes, depth, Request(request.job))[1]

        if len(queries) <= FEW_QUERIES:  # which would not repay even counting the allowed rows
            return self
        count = int(np.count_nonzero(request.allowed & (self.departures[: self.issued] > self.version)))
        if not has_long_detours(nearest_ids, queries, k, request.allowed, count, self.count):
            return self
        ids, rows = rows_of(self.tree)
        stays = request.allowed[ids]
        return _packed(self.packing.form, rows[stays], ids[stays], self.issued, request.job)

    def _search(self) -> TreeSearch:
        return TreeSearch(self.packing.form.formula, self.tree, self.packing.splits)


class RTree:
    """A store. With ``holds_boxes``, each row is a low corner and then a high one.

    Each change ends by publishing a new view, which shares all untouched tiles with the last. So a change
    that fails, or is cut short by a fork, has touched nothing that queries read. Publishing costs several
    insertions, so single rows queue until there are many, or until anyone reads.
    """

    algorithm = "r_tree"

    def __init__(
        self, formula: Formula, rows: Array, ids: Array, issued: int, holds_boxes: bool, job: Job
    ) -> None:
        self._form = _Form(formula, holds_boxes)
        self._queueing = ProcessLocks()  # only while rows queue can a reader change the tree
        self._editor: Editor | None = None
        self._view = _packed(self._form, rows, ids, issued, job)

    def tally(self) -> tuple[int, int]:
        view = self._view
        queued = len(view.queue)
        return view.issued + queued, view.count + queued

    def reading(self) -> AbstractContextManager[RTreeView]:
        return nullcontext(self._settled())

    def add(self, rows: Array, job: Job) -> None:
        if len(rows) == 1:
            if len(self._view.queue) == _MOST_QUEUED:
                self._settled()
            with self._queueing.own():
                self._view.queue.append(rows.astype(np.float64, copy=False).tobytes())
        elif self._is_large(len(rows), view := self._settled()):
            ids, held = rows_of(view.tree)
            ids = np.concatenate([ids, view.issued + np.arange(len(rows))])
            self._repack(np.concatenate([held, rows]), ids, view.issued + len(rows), job)
        else:
            self._insert(as_plain_float64(rows), job)

    def remove(self, ids: Array, job: Job) -> None:
        view = self._settled()
        count = view.count - len(ids)
        is_mostly_unused = len(view.tree.leaves) > TILE + 16 * count_tiles(count)
        if is_mostly_unused or self._is_large(len(ids), view):
            held, rows = rows_of(view.tree)
            stays = np.isin(held, ids, invert=True)
            self._repack(rows[stays], held[stays], view.issued, job)
        else:
            editor = self._take_editor(job)
            editor.remove(ids, job)
            self._publish(editor, count, view.issued)

    def close(self) -> None:
        """It has no file."""

    def _settled(self) -> RTreeView:
        """The view with every row that has been added."""
        if self._view.queue:
            with self._queueing.own():
                if queue := self._view.queue:
                    self._insert(np.frombuffer(bytearray().join(queue)).reshape(len(queue), -1), Job(1))
        return self._view

    @staticmethod
    def _is_large(batch: int, view: RTreeView) -> bool:
        return batch > TILE and batch * _PACKED_PER_CHANGED > view.count + view.issued // _IDS_PER_PACKED

    def _insert(self, rows: Array, job: Job) -> None:
        view, editor = self._view, self._take_editor(job)
        editor.add(rows, view.issued, job)
        self._publish(editor, view.count + len(rows), view.issued + len(rows))

    def _take_editor(self, job: Job) -> Editor:
        """It comes back only with a finished change."""
        view, editor, self._editor = self._view, self._editor, None
        if editor is not None:
            return editor
        if view.version:  # the last change failed, and with it went the record of free tiles
            ids, rows = rows_of(view.tree)
            view = _packed(self._form, rows, ids, view.issued, job)
        return Editor(view.tree, view.departures, view.packing.importance)

    def _publish(self, editor: Editor, count: int, issued: int) -> None:
        old, version = self._view, editor.version
        view = RTreeView(old.packing, editor.finish(), count, issued, version, editor.departures, [])
        self._editor, self._view = editor, view

    def _repack(self, rows: Array, ids: Array, issued: int, job: Job) -> None:
        self._editor, self._view = None, _packed(self._form, rows, ids, issued, job)


def _packed(form: _Form, rows: Array, ids: Array, issued: int, job: Job) -> RTreeView:
    rows = centres = as_plain_float64(rows)
    if form.holds_boxes:
        centres = np.empty((len(rows), rows.shape[1] // 2))
        job.run_slices(lambda part: _find_centres(rows[part], centres[part]), len(rows), _TASK_ROWS)
    importance = split_importance(form.formula, centres if len(rows) else np.ones((1, centres.shape[1])))
    order, splits = balanced_order(centres, np.arange(len(rows)), importance, job, leaf=_PACKED_ROWS)
    leaves = PointLeaves(len(rows), rows.shape[1], _PACKED_ROWS, form.holds_boxes, room=2)
    tree = leaves.pack(rows, order, job)
    if len(rows) and not np.array_equal(ids, np.arange(len(rows))):
        numbers = tree.rows[: len(tree.rows) // 2]
        numbers[:] = np.append(ids, -1)[numbers]
    tree = with_firsts(tree, len(tree.rows) // 2)
    departures = np.zeros(issued, np.int64)
    departures[ids] = NEVER
    return RTreeView(_Packing(form, importance, splits), tree, len(rows), issued, 0, departures, [])


@kernel
def _find_centres(boxes: Array, centres: Array) -> None:
    columns = centres.shape[1]
    for row in range(len(boxes)):
        for column in range(columns):
            centres[row, column] = boxes[row, column] / 2 + boxes[row, columns + column] / 2
