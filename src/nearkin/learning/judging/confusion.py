"""Which classes are taken for which."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.compiled.threads import each_in_threads, with_threads
from nearkin.learning.sheets import Sheet
from nearkin.learning.targets import Target, joined_labels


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
    size = getattr(actual, "shape", (0,))[:1]
    truth, guesses = with_threads(None, each_in_threads, Target.of_labels, (actual, predicted), sum(size))
    if len(truth.values) != len(guesses.values):
        raise ValueError(f"There are {len(truth.values):,} labels but {len(guesses.values):,} predictions.")
    assert truth.classes is not None
    assert guesses.classes is not None
    # Pairs are counted under each side's own classes, so that no row is coded twice.
    places, classes = Target.of_labels(joined_labels(truth.classes, guesses.classes))
    assert classes is not None
    height, width = len(truth.classes), len(guesses.classes)
    pairs = np.bincount(truth.values * width + guesses.values, minlength=height * width)
    counts = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(counts, (places[:height, None], places[height:]), pairs.reshape(height, width))
    return Confusion(classes, counts)
