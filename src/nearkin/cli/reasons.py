"""`--explain`: the neighbours behind each prediction, as sheets for a person or as columns for a file."""

from functools import lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.cli.columns import Column
from nearkin.cli.notes import counted, listed, note
from nearkin.cli.output import rounded
from nearkin.cli.scoring import Scored
from nearkin.learning.ballots import Integers
from nearkin.tables import label

if TYPE_CHECKING:
    from nearkin.learning.auto.reasons import Reasons

TERMINAL_QUERIES = 5
NEIGHBORS_IN_COLUMNS = 3
_AT_A_TIME = 1000


def show_reasons(results: Scored, order: Integers, row_numbers: Integers) -> None:
    """Print a sheet for each of the first few queries."""
    first = order[:TERMINAL_QUERIES]
    for row, reasons in zip(row_numbers[first], results.explain(first), strict=True):
        if reasons:
            print(f"\nRow {row}\n{reasons!r}")
    if len(order) > len(first):
        note(f"These are the reasons for the first {len(first)} rows. Use -o FILE or a pipe for them all.")


def reason_columns(results: Scored, order: Integers) -> list[Column]:
    """A sentence, and the row, first identifier, outcome and distance of each of the nearest neighbours."""
    model = results.shifts[0].model
    identifier = [name for name, kind in model.schema.kinds.items() if kind == "identifier"][:1]
    fields = {"row": True, **dict.fromkeys(["id"] * len(identifier), False)}
    fields |= {"outcome": model.classes_ is None, "distance": True}
    ranks = range(min(model.k, NEIGHBORS_IN_COLUMNS))
    headings = {"reason": False} | {
        f"neighbor_{rank + 1}_{field}": is_number for rank in ranks for field, is_number in fields.items()
    }

    def line(reasons: "Reasons | None") -> list[str]:
        cells: list[Any] = []
        if reasons:
            names = [reasons.nearest(len(ranks))[name] for name in identifier]
            parts = reasons.ids.tolist(), *names, reasons.outcomes.tolist(), reasons.distances.tolist()
            neighbors = zip(*(part[: len(ranks)] for part in parts), strict=True)
            cells = [_sentence(reasons), *chain.from_iterable(neighbors)]
        return [*map(label, cells), *[""] * (len(headings) - len(cells))]

    @lru_cache(maxsize=1)  # Every column asks for the same run of rows in turn.
    def lines(start: int, stop: int) -> list[list[str]]:
        parts = np.split(order[start:stop], range(_AT_A_TIME, stop - start, _AT_A_TIME))
        return [line(reasons) for part in parts for reasons in results.explain(part)]

    def cells(at: int, span: slice) -> list[str]:
        return [each[at] for each in lines(span.start, span.stop)]

    return [
        Column(name, partial(cells, at), holds_numbers=is_number)
        for at, (name, is_number) in enumerate(headings.items())
    ]


def _sentence(reasons: "Reasons") -> str:
    if not len(reasons.ids):
        return "No known word, so no neighbour votes."
    voters = counted(len(reasons.ids), "neighbour")
    if reasons.values.ndim == 1:
        mean = np.average(reasons.outcomes, weights=reasons.votes)
        text = f"The mean of {voters} is {rounded(mean)}"
        shift = reasons.estimate - mean
    else:
        agrees = reasons.outcomes == reasons.prediction
        text = f"{label(reasons.prediction)} in {agrees.sum():,} of {voters}"
        shift = np.max(reasons.estimate) - np.average(agrees, weights=reasons.votes)
    if reasons.model_vote or reasons.adjustments.any():
        text += f"; the columns' own effects {'add' if shift >= 0 else 'take off'} {rounded(abs(shift))}"
    if words := list(dict.fromkeys(word for each in reasons.shared_words[:3] for word in each)):
        text += f"; shared words: {listed(words)}"
    return text + "."
