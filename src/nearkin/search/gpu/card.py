"""The card itself: whether there is one, its memory, and moving arrays to it."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
import psutil
import torch
import triton
from torch import Tensor

from nearkin.compiled.memory import GpuMemoryError
from nearkin.compiled.threads import Job, ProcessLocks
from nearkin.compiled.tiles import Array

_OLDEST_CAPABILITY = (8, 0)  # that Triton supports
_TASK_BYTES = 2**21

_turns = ProcessLocks()


@functools.cache
def card() -> torch.device:
    """PyTorch's current GPU when it is first asked for. Under Triton's interpreter, the processor."""
    if triton.knobs.runtime.interpret:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "PyTorch finds no NVIDIA GPU" if torch.version.cuda else "this PyTorch was built without CUDA"
        raise ValueError(f'device="cuda" cannot be used, since {cause}. device="cpu" gives the same answers.')
    if torch.cuda.get_device_capability() < _OLDEST_CAPABILITY:
        raise ValueError(
            f'device="cuda" needs an Ampere GPU or a later one, not {torch.cuda.get_device_name()}. '
            'device="cpu" gives the same answers.'
        )
    return torch.device("cuda", torch.cuda.current_device())


@contextlib.contextmanager
def using_card() -> Iterator[None]:
    """Threads take turns, since each would need working memory of its own."""
    with _turns.own(), torch.cuda.device(card() if card().type == "cuda" else -1):
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise GpuMemoryError('The GPU is out of memory. Free some of it, or use device="cpu".') from error


def free_bytes() -> int:
    """What PyTorch has set aside, but does not use, counts as free."""
    if card().type == "cpu":
        return int(psutil.virtual_memory().available)
    return int(torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated())


def upload(array: Array, job: Job | None = None) -> Tensor:
    """By way of page-locked memory, which the card reads several times as fast. Threads share that copy."""
    staged = torch.empty(
        array.shape, dtype=getattr(torch, array.dtype.name), pin_memory=card().type == "cuda"
    )
    copy, step = staged.numpy(), 1 + _TASK_BYTES * len(array) // (array.nbytes + 1)
    (job or Job(1)).run_slices(lambda part: np.copyto(copy[part], array[part]), len(array), step)
    return staged.to(card(), non_blocking=True)


def download(tensor: Tensor) -> Array:
    """The same in reverse."""
    array: Array = (
        torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=tensor.is_cuda).copy_(tensor).numpy()
    )
    return array
