"""Which classes are taken for which."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.auto.layout import Sheet
from nearkin.learning.targets import Target


@dataclass(frozen=True, eq=False, repr=False)
class Confusion:
    """How many rows of each class (down) got each prediction (across). It prints as a table."""

    classes: NDArray[Any]
    counts: NDArray[Any]

    def commonest_mistake(self) -> tuple[Any, Any, int] | None:
        """Return the actual class, the predicted one and the number of such rows, if any row is wrong."""
        mistakes = self.counts - np.diag(self.counts.diagonal())
        actual, predicted = np.unravel_index(mistakes.argmax(), mistakes.shape)
        count = int(mistakes[actual, predicted])
        return (self.classes[actual], self.classes[predicted], count) if count else None

    def __repr__(self) -> str:
        classes = self.classes.tolist()
        lines = [[name, *counts] for name, counts in zip(classes, self.counts.tolist(), strict=True)]
        return repr(Sheet([], [["actual \\ predicted", *classes], *lines]))


def confusion_table(actual: Any, predicted: Any) -> Confusion:
    r"""Count the rows for each pair of actual and predicted label.

    >>> confusion_table(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    actual \ predicted  cat  dog
    cat                 1    1
    dog                 0    1
    """
    truth, guesses = Target.of_labels(actual), Target.of_labels(predicted)
    if len(truth.values) != len(guesses.values):
        raise ValueError(f"There are {len(truth.values):,} labels but {len(guesses.values):,} predictions.")
    codes, classes = truth.joined(guesses)
    assert classes is not None
    counts = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
    return Confusion(classes, counts)
