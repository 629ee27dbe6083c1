"""A measurement of ours beside the figure that it is held against, and the verdict."""

from typing import NamedTuple

HEADINGS = ("Case", "nearkin", "Against", "Its figure", "Ratio", "Target", "Its right neighbours")


class Target(NamedTuple):
    ratio: float
    condition: str = ""


class Row(NamedTuple):
    """The ratio is theirs over ours and must reach each target.

    Where the other figure is a budget, the ratio is ours over theirs and must not pass the target.
    """

    section: str
    case: str
    ours: float
    peer: str
    theirs: float
    targets: tuple[Target, ...] = ()
    unit: str = "s"
    is_budget: bool = False
    peer_right: float | None = None
    size: int | None = None  # the rows of a cell of the matrix

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.is_budget else self.theirs / self.ours

    def meets(self, target: Target) -> bool:
        return self.ratio <= target.ratio if self.is_budget else self.ratio >= target.ratio

    def verdict(self, target: Target) -> str:
        words = ["at most" * self.is_budget, f"{target.ratio:,g}x", target.condition]
        return " ".join(filter(None, words)) + (": met" if self.meets(target) else ": **missed**")

    def cells(self) -> tuple[str, ...]:
        """The text under each of HEADINGS."""
        return (
            self.case if self.size is None else f"{self.case}, {self.size:,} rows",
            quantity(self.ours, self.unit),
            self.peer,
            quantity(self.theirs, self.unit),
            f"{rounded(self.ratio)}x",
            "; ".join(map(self.verdict, self.targets)) or "none",
            "" if self.peer_right is None else f"{self.peer_right:.1%}",
        )


class Skipped(Exception):
    """A case cannot run here. The message says why."""


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def quantity(value: float, unit: str) -> str:
    if unit == "s" and value < 1e-4:
        value, unit = value * 1e6, "µs"
    elif unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{rounded(value)} {unit}"
