"""Checks answers against plain float64 distances, on a sample of the queries."""

from typing import Any

import numpy as np

ROUNDING = 1e-12
# Peers work in float32, which cannot tell closer distances apart.
PEER_ROUNDING = 1e-6


class Disagreement(Exception):
    """nearkin's answer is not the plain formula's."""


def sample_of(count: int) -> np.ndarray:
    """Query numbers: the first few, which even the slowest peer answers, and some spread over the rest."""
    return np.union1d(np.arange(min(count, 16)), np.linspace(0, count - 1, 17).astype(int))


def check_exact(truth: np.ndarray, distances: np.ndarray, ids: np.ndarray, k: int, floor: float = 0) -> None:
    """Raise unless this is the k nearest by `truth`, the matrix from each query to every row."""
    if not distances.shape == ids.shape == (len(truth), k):
        raise Disagreement(f"the answer has shape {ids.shape}, not {(len(truth), k)}")

    def differs(expected: np.ndarray) -> np.ndarray:
        return ~np.isclose(distances, expected, rtol=ROUNDING, atol=floor, equal_nan=True)

    faults = {
        "the distances are not the k smallest": differs(np.sort(truth)[:, :k]),
        "a row is not at its reported distance": differs(np.take_along_axis(truth, ids, axis=1)),
        "a row is given twice": np.diff(np.sort(ids)) == 0,
        "equal distances are not in order of id": (np.diff(distances) == 0) & (np.diff(ids) < 0),
    }
    # Where the plain formula gives the very same bits, its ties are ours, and the first ids must win them.
    exact = (distances == np.take_along_axis(truth, ids, axis=1)).all() and (
        distances[:, -2:] == distances[:, -1:]
    ).all(axis=1).any()
    if exact and not floor:
        faults["a tie went to a later row"] = ids != truth.argsort(kind="stable")[:, :k]
    for fault, where in faults.items():
        if where.any():
            raise Disagreement(f"{fault}, for {where.any(axis=1).sum()} of {len(truth)} sampled queries")


def share_right(truth: np.ndarray, ids: np.ndarray) -> float:
    """The share of these neighbours that are no farther than their query's true k-th."""
    kth = np.sort(truth)[:, [ids.shape[1] - 1]]
    return float(np.mean(np.take_along_axis(truth, ids, axis=1) <= kth * (1 + PEER_ROUNDING)))


def plain_gower(queries: Any, rows: Any) -> np.ndarray:
    """Gower distances between two pandas frames of numbers and categories, with the ranges of `rows`."""
    total, shared = np.zeros((2, len(queries), len(rows)))
    numbers = rows.select_dtypes("number").columns
    for name in rows:
        if name in numbers:
            query, row = queries[name].to_numpy(float), rows[name].to_numpy(float)
            term = np.abs(query[:, None] - row) / (np.nanmax(row) - np.nanmin(row))
        else:
            codes, levels = rows[name].factorize()
            term = levels.get_indexer(queries[name])[:, None] != codes
        present = queries[name].notna().to_numpy()[:, None] & rows[name].notna().to_numpy()
        total += np.where(present, term, 0)
        shared += present
    return np.divide(total, shared, out=np.full_like(total, np.nan), where=shared > 0)
