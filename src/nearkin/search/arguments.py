"""Checks on what users pass to an index beside rows: k, radii, ids and filters."""

from collections.abc import Iterator, Set
from numbers import Integral
from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.search.collectors import EVERY_ROW
from nearkin.search.stores import View
from nearkin.tables import from_tensor


def checked_k(k: int, view: View, allowed: Array, among_others: bool) -> int:
    is_counted = allowed is not EVERY_ROW and isinstance(k, Integral)
    rows = _count_allowed(view, allowed, enough=k + 1) if is_counted else len(view)
    kind = "other " * among_others + "allowed " * (allowed is not EVERY_ROW)
    return checked_count(k, max(0, rows - among_others), kind)


def checked_count(k: int, available: int, kind: str = "") -> int:
    """`kind` qualifies the rows that are available, as "other " does."""
    if not isinstance(k, Integral) or isinstance(k, bool):
        raise TypeError(f"k must be a whole number of neighbours, not {k!r}.")
    if not 1 <= k <= available:
        raise ValueError(
            f"k is {k}, but it must be at least 1 and at most the {available:,} {kind}rows to choose from."
        )
    return int(k)


def _count_allowed(view: View, allowed: Array, enough: int) -> int:
    """The allowed rows that are still held, or any count of them that is enough."""
    removed = view.issued - len(view)
    if enough > 1 and (surely := int(np.count_nonzero(allowed)) - removed) >= enough:
        return surely
    return int(np.count_nonzero(view.holds(np.flatnonzero(allowed))))


def checked_radii(r: Any, queries: int) -> Array:
    radii = np.asarray(from_tensor(r))
    if radii.dtype.kind not in "iuf" or not (radii >= 0).all():
        raise ValueError(f"r must be a distance of 0 or more, or one for each query, not {r!r}.")
    if radii.shape not in ((), (queries,)):
        raise ValueError(
            f"Got radii of shape {radii.shape} for {queries} queries. Give one, or one for each query."
        )
    return np.broadcast_to(radii.astype(np.float64), queries)


def _as_array(values: Any) -> Array:
    return np.asarray(list(values) if isinstance(values, Set | Iterator) else from_tensor(values))


def checked_ids(ids: Any, issued: int, mask_remedy: str) -> Array:
    """Ids as int64, each of which has been given to a row."""
    given = _as_array(ids).ravel()
    if not given.size:
        return np.empty(0, np.int64)
    if given.dtype.kind not in "iu":
        raise TypeError(f"ids must be whole numbers, not {given.dtype}. {mask_remedy}".strip())
    if len(unknown := given[(given < 0) | (given >= issued)]):
        raise ValueError(f"No row has the id {unknown[0]}. The ids so far are 0 to {issued - 1}.")
    return given.astype(np.int64)


def allowed_by(among: Any, issued: int) -> Array:
    """A flag for each id, from ids or from a mask."""
    if among is None:
        return EVERY_ROW
    given = _as_array(among)
    if given.ndim > 1:
        raise ValueError(
            f"among has the shape {given.shape}, but it is one list of ids, or one mask, for all the "
            "queries. Flatten it, or make a call for each filter."
        )
    given = given.ravel()
    if given.dtype != bool:
        allowed = np.zeros(issued, bool)
        allowed[checked_ids(given, issued, "A mask must be of True and False.")] = True
        return allowed
    if len(given) != issued:
        raise ValueError(
            f"among has {len(given):,} flags, but a mask needs one for each of the {issued:,} ids so far, "
            "removed ones too. Or pass the ids themselves, such as index.ids[mask]."
        )
    return given.copy()  # of the one type that kernels take, and safe from the caller's other threads
