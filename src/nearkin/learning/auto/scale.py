"""A target's values as outcomes, which are vectors that can be averaged, and back."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.descent import predictions
from nearkin.learning.targets import Target

#: Each row keeps a number for each class.
MOST_ROWS_TIMES_CLASSES = 2**26


class Scale(NamedTuple):
    """Numbers are standardised. Each class has a flag, except that of two classes only the second has."""

    classes: Array | None
    fitted: Array | None = None  # where the additive model's classes are among those, if more have come since
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, target: Target) -> Self:
        if target.classes is not None:
            return cls(target.classes)
        peak = np.abs(target.values).max() or 1  # so that no sum overflows
        shrunk = target.values / peak
        return cls(None, None, float(shrunk.mean() * peak), float(shrunk.std() * peak or peak))

    def with_classes(self, classes: Array | None) -> Self:
        """For a sorted list of classes that holds all of this one's."""
        if classes is None or self.classes is None or len(classes) == len(self.classes):
            return self._replace(classes=classes)
        places = np.array([*map(classes.tolist().index, self.classes.tolist())])
        return self._replace(classes=classes, fitted=places if self.fitted is None else places[self.fitted])

    def require_room(self, n_rows: int) -> None:
        if self.classes is not None and n_rows * len(self.classes) > MOST_ROWS_TIMES_CLASSES:
            raise ValueError(
                f"{n_rows:,} rows of {len(self.classes):,} classes are too many to learn a distance "
                f"for: their product may be {MOST_ROWS_TIMES_CLASSES:,}. Use a plain estimator, "
                "with metric='gower'."
            )

    def outcomes(self, values: Array) -> Array:
        if self.classes is None:
            return (values / self.unit - self.centre / self.unit)[:, None]
        self.require_room(len(values))
        flags: Array = values[:, None] == np.arange(int(len(self.classes) == 2), len(self.classes))
        return flags.astype(np.float64)

    def in_full(self, outcomes: Array, total: float = 1.0) -> Array:
        """In the target's own units, or with a column for every class. A difference has the total 0."""
        if self.classes is None:
            return outcomes * self.unit + self.centre * total
        return np.column_stack([total - outcomes, outcomes]) if len(self.classes) == 2 else outcomes

    def towards(self, chosen: int) -> Array:
        """The mix of the model's outputs that gives a number, or a class's log odds against the others."""
        if self.classes is None:
            return np.array([self.unit])
        is_chosen = (np.arange(len(self.classes)) if self.fitted is None else self.fitted) == chosen
        mix = (is_chosen * len(is_chosen) - is_chosen.any()) / max(1, len(is_chosen) - 1)
        return np.asarray(mix[int(len(mix) == 2) :])

    def modelled(self, totals: Array) -> Array:
        """The additive model's outcomes, from its summed effects. It gives no chance to a later class."""
        outcomes = predictions(totals, self.classes is not None)
        if self.classes is None or (self.fitted is None and len(self.classes) > 1):
            return outcomes
        known = np.arange(1) if self.fitted is None else self.fitted
        chances = np.zeros((len(totals), len(self.classes)))
        chances[:, known] = 1 if len(known) == 1 else Scale(known).in_full(outcomes)
        return chances[:, int(len(self.classes) == 2) :]
