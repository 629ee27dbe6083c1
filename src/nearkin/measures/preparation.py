"""Compiled steps that turn one row of numbers into what a formula takes, for tables and single pairs."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from nearkin.compiled.decorators import inlined, kernel, record
from nearkin.compiled.threads import current_job
from nearkin.compiled.tiles import Array, as_plain_float64

_BLOCK_VALUES = 2**17


class Step(Protocol):
    """A record. Each row's result depends on that row alone, so that no batch changes it."""

    @property
    def width(self) -> int:
        """The columns of the result."""

    def prepare(self, row: Array, out: Array) -> bool:
        """Write the result, and return whether the row is inside the measure's domain."""


@record
class AsGiven(NamedTuple):
    width: int

    def prepare(self, row: Array, out: Array) -> bool:
        for column in range(self.width):
            out[column] = row[column]
        return True


@inlined
def divide(row: Array, divisor: float, out: Array) -> None:
    """A row of zeros has the divisor 0, and stays as it is."""
    divisor = divisor if divisor > 0 else 1.0
    for column in range(len(row)):
        out[column] = row[column] / divisor


@inlined
def peak_of(row: Array) -> float:
    peak = 0  # the bits of sizes order as the sizes do, and a maximum of integers can use vectors
    for column in range(len(row)):
        peak = max(peak, int(np.float64(abs(row[column])).view(np.int64)))
    return float(np.int64(peak).view(np.float64))


@inlined
def has_no_negative(row: Array) -> bool:
    negatives = 0
    for column in range(len(row)):
        negatives += row[column] < 0
    return negatives == 0


@kernel
def _prepare_rows(step: Step, rows: Array, out: Array) -> None:
    for row in range(len(rows)):
        step.prepare(rows[row], out[row])


@dataclass(frozen=True, eq=False)
class Prepare:
    """The transform that takes a step on each row."""

    step: Step
    origins: Array | None = None  # are added back first, for a measure that depends on where 0 is

    def __call__(self, rows: Array) -> Array:
        out = np.empty((len(rows), self.step.width))

        def prepare(part: slice) -> None:
            block = rows[part] if self.origins is None else rows[part] + self.origins
            _prepare_rows(self.step, as_plain_float64(block), out[part])

        current_job().run_slices(prepare, len(rows), 1 + _BLOCK_VALUES // rows.shape[1])
        return out
