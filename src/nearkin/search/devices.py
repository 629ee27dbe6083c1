"""Where a search runs: on the processor, or with a GPU's help. The answers are the same."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Final

from nearkin.measures import FittedMeasure
from nearkin.measures.formulas import is_compiled
from nearkin.measures.sparse import SparseFormula
from nearkin.search.screens.base import MOST_COLUMNS

DEVICES: Final = ("cpu", "cuda")

#: The most queries, and the most of their values, that go to a GPU at a time.
GPU_QUERIES: Final = 2**14
_GPU_VALUES: Final = 2**25

_chosen: ContextVar[str] = ContextVar("device", default="cpu")


def check_device(device: str, algorithm: str = "scan") -> None:
    if not isinstance(device, str) or device not in DEVICES:
        raise ValueError(
            f'device must be "cpu" or "cuda", not {device!r}. CUDA_VISIBLE_DEVICES chooses among GPUs.'
        )
    if device == "cuda":
        if algorithm not in ("auto", "scan"):
            raise ValueError(
                f'A GPU scans rows, and walks no {algorithm}. Use algorithm="auto", or device="cpu".'
            )
        from nearkin.search.gpu.card import card

        card()


def gpu_block(columns: int) -> int:
    """The most rows of this width that go to a GPU at a time."""
    return min(GPU_QUERIES, _GPU_VALUES // columns)


def check_measure(device: str, measure: FittedMeasure) -> None:
    if device == "cpu":
        return
    if isinstance(measure.formula, SparseFormula) or not is_compiled(measure.formula):
        problem = "text, sparse rows or measures of your own"
    elif measure.width >= MOST_COLUMNS:
        problem = f"{MOST_COLUMNS:,} columns or more"
    else:
        return
    raise ValueError(f'A GPU cannot take {problem}. Use device="cpu".')


@contextlib.contextmanager
def on_device(device: str) -> Iterator[None]:
    """Put on a device the indexes that models make, or that a file holds, however deep within them."""
    check_device(device)
    token = _chosen.set(device)
    try:
        yield
    finally:
        _chosen.reset(token)


def chosen_device() -> str:
    return _chosen.get()
