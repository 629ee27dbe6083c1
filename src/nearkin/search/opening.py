"""An index's state, and from it the store that its algorithm names."""

from typing import Any, Final, cast

import numpy as np

from nearkin.measures import FittedMeasure, Metric
from nearkin.measures.bits import CountsFormula
from nearkin.measures.boxes import has_column_measures
from nearkin.measures.formulas import Rows
from nearkin.measures.sparse import SparseFormula
from nearkin.saving import FilePath
from nearkin.search.devices import check_measure
from nearkin.search.families import family_of
from nearkin.search.segments import SegmentStore
from nearkin.search.stores import Store

ALGORITHMS: Final = ("auto", "scan", "kd_tree", "kdb_tree", "r_tree")

MOST_ROWS: Final = 2**31 - 1


def check_algorithm(algorithm: str) -> None:
    if algorithm not in ALGORITHMS:
        raise ValueError(f"Unknown algorithm {algorithm!r}. The choices are {', '.join(ALGORITHMS)}.")


def check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        raise ValueError(f"An index holds at most {MOST_ROWS:,} rows, not {rows:,}. Split the table.")


def refuse_unsound(measure: FittedMeasure, algorithm: str) -> None:
    """A tree skips a box by the distance to its nearest point, and would lose rows without that bound."""
    if algorithm in ("auto", "scan") or family_of(measure.formula).has_box_bound:
        return
    if "text" in measure.kinds.values():
        reason = "texts have too many words for boxes"
    elif isinstance(measure.formula, SparseFormula):
        reason = "sparse rows have too many columns for boxes"
    elif isinstance(measure.formula, CountsFormula):
        reason = f"{measure.name} distance on flags counts packed bits, which have no boxes"
    elif has_column_measures(measure):
        reason = "columns with measures of their own give no bound for a box"
    else:
        reason = "nothing proves that your own measure is least at a box's nearest point"
    raise ValueError(
        f"algorithm={algorithm!r} cannot serve this index. A tree skips boxes of rows, and {reason}. "
        'Use algorithm="auto", which is as exact.'
    )


def build_on_disk(
    X: Any, metric: Metric, algorithm: str, n_jobs: int | None, path: FilePath | None, cache_bytes: int | None
) -> dict[str, Any]:
    """The state of an index in a new K-D-B tree."""
    from nearkin.search.trees.kdb.store import KdbStore, Settings  # no other index needs SQLite
    from nearkin.search.trees.kdb.streams import fit_in_blocks

    if algorithm != "kdb_tree":
        raise ValueError(
            f'path and cache_bytes are for algorithm="kdb_tree", and algorithm={algorithm!r} keeps its rows '
            "in memory. To write such an index to a file, call its save."
        )
    settings = Settings(n_jobs).with_cache(cache_bytes)
    measure, blocks = fit_in_blocks(metric, X)
    refuse_unsound(measure, algorithm)
    return disk_state(KdbStore.build(measure, blocks, path, settings), n_jobs)


def fresh_state(
    measure: FittedMeasure, rows: Rows, algorithm: str, n_jobs: int | None, device: str = "cpu"
) -> dict[str, Any]:
    """The state of an index whose ids are its rows' positions."""
    return {
        "measure": measure,
        "rows": rows,
        "ids": None,
        "issued": len(rows),
        "algorithm": algorithm,
        "n_jobs": n_jobs,
        "device": device,
        "holds_boxes": False,
    }


def are_new(rows: Rows, given: Any) -> bool:
    """Whether encoding made these rows. If not, they are the user's array or a view of the user's memory."""
    return isinstance(rows, np.ndarray) and rows is not given and rows.flags.owndata


def disk_state(store: Any, n_jobs: int | None) -> dict[str, Any]:
    """A K-D-B tree is its own state, since its rows may not fit in memory."""
    fixed = {"algorithm": "kdb_tree", "holds_boxes": False, "device": "cpu"}
    return {"measure": store.measure, "store": store, "n_jobs": n_jobs} | fixed


def open_store(state: dict[str, Any]) -> Store:
    if "store" in state:
        return cast(Store, state["store"])
    measure, rows, algorithm = state["measure"], state["rows"], state["algorithm"]
    check_size(len(rows))
    refuse_unsound(measure, algorithm)
    check_measure(state["device"], measure)
    if state["device"] == "cuda":
        algorithm = "scan"
    ids, job = range(len(rows)) if state["ids"] is None else state["ids"], measure.job(state["n_jobs"])
    if algorithm == "r_tree":
        ids = np.arange(len(rows)) if isinstance(ids, range) else ids
        from nearkin.search.trees.r_tree import RTree

        return RTree(measure.formula, rows, ids, state["issued"], state["holds_boxes"], job)
    copy = not state.get("owns_rows")  # rows that were just encoded, or read from a file, are nobody else's
    return SegmentStore.build(measure.formula, rows, ids, state["issued"], algorithm, job, copy=copy)
