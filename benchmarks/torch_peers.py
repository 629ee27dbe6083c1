"""Exact search as people write it in PyTorch: a block of distances, then `topk`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

BLOCKS = (256, 1024, 4096)  # of queries


class Peer(NamedTuple):
    name: str
    search: Callable[[], tuple[np.ndarray, np.ndarray]]
    scale: float = 1


def in_blocks(
    distances: Callable[[torch.Tensor], torch.Tensor], queries: np.ndarray, k: int, block: int
) -> Any:
    found = [distances(part).topk(k, largest=False) for part in torch.from_numpy(queries).cuda().split(block)]
    return tuple(torch.cat(side).cpu().numpy() for side in zip(*found, strict=True))


def by_products(metric: str, rows: np.ndarray, queries: np.ndarray, k: int, precision: str) -> Iterator[Peer]:
    """A row's half square is one more column, which spares a pass. The products only rank the rows."""
    points = torch.from_numpy(rows).cuda()
    if metric == "cosine":
        points = -torch.nn.functional.normalize(points)
    else:
        padded = torch.nn.functional.pad(-points, (0, 8))  # whole multiples of 8 keep the matrix units in use
        padded[:, -1] = points.square().sum(1) / 2
        points = padded
    points = points.half() if precision == "float16" else points

    def ranks(block: torch.Tensor) -> torch.Tensor:
        torch.set_float32_matmul_precision("high" if precision == "TF32" else "highest")
        block = torch.nn.functional.pad(block, (0, points.shape[1] - block.shape[1]), value=1)
        return block.to(points.dtype) @ points.T

    for block in BLOCKS:
        yield Peer(f"Matrix product, {precision}", partial(in_blocks, ranks, queries, k, block))


def coded(rows: pd.DataFrame, queries: pd.DataFrame) -> list[np.ndarray]:
    """Numbers over their range. Categories' codes are whole numbers, so a mismatch is a gap of 1 or more."""
    both, numbers = pd.concat([rows, queries], ignore_index=True), rows.select_dtypes("number").columns
    both[numbers] /= rows[numbers].max() - rows[numbers].min()
    for name in both.columns.difference(numbers):
        both[name] = pd.Series(both[name].factorize()[0]).replace(-1, np.nan)
    return np.split(np.ascontiguousarray(both.to_numpy(np.float32)), [len(rows)])


def gower(columns: torch.Tensor, is_number: list[bool], has_gaps: bool, block: torch.Tensor) -> torch.Tensor:
    total = torch.zeros(len(block), columns.shape[1], device=block.device)
    for at, column in enumerate(columns):
        if has_gaps:
            term = (block[:, at, None] - column).abs_()
            total += (term if is_number[at] else term.clamp_(max=1)).nan_to_num_(0)
        else:
            total += (block[:, at, None] - column).abs_() if is_number[at] else block[:, at, None] != column
    # Without gaps the denominators are all the same, and change no rank.
    return total / ((block == block).float() @ (columns == columns).float()) if has_gaps else total


def by_formula(name: str, distances: Any, queries: np.ndarray, k: int, blocks: tuple[int, ...]) -> list[Peer]:
    tenth = queries[: len(queries) // 10]
    return [Peer(f"{name}, scaled", partial(in_blocks, distances, tenth, k, block), 10) for block in blocks]


def groups(metric: str, rows: Any, queries: Any, k: int) -> Iterator[tuple[float | None, list[Peer]]]:
    """Each target, with the peers whose quickest it is held against."""
    if metric == "manhattan":
        points = torch.from_numpy(rows).cuda()
        yield 10, by_formula("`torch.cdist`", partial(torch.cdist, x2=points, p=1), queries, k, (250, 1000))
    elif metric == "gower":
        is_number = rows.columns.isin(rows.select_dtypes("number").columns).tolist()
        has_gaps, (rows, queries) = bool(rows.isna().any(axis=None)), coded(rows, queries)
        formula = partial(gower, torch.from_numpy(rows).cuda().T.contiguous(), is_number, has_gaps)
        yield 10, by_formula("The formula", formula, queries, k, (4, 250))
        yield (
            2,
            by_formula(
                "The formula under `torch.compile`",
                torch.compile(formula, dynamic=False),
                queries,
                k,
                (250, 1000),
            ),
        )
    else:
        yield (
            2,
            [peer for each in ("float32", "TF32") for peer in by_products(metric, rows, queries, k, each)],
        )
        yield None, list(by_products(metric, rows, queries, k, "float16"))
