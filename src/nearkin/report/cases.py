"""A few held-out predictions, each beside the rows that it came from."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.learning.auto.reasons import Reasons
from nearkin.learning.judging.folds import training_rows
from nearkin.learning.sheets import on_one_line
from nearkin.report.evaluation import Evaluation
from nearkin.report.words import amount, cell, column, percent, quoted

_NEIGHBORS, _COLUMNS, _WORDS = 3, 6, 6


class Case(NamedTuple):
    title: str
    prediction: str
    reason: str
    rows: list[int]
    """The row itself, then its nearest neighbours, numbered as in the table."""
    outcomes: list[str]
    cells: list[tuple[str, list[str]]]
    """Some columns' names, each with those rows' cells."""


def explained_cases(evaluation: Evaluation) -> list[Case]:
    titles: dict[int, str] = {}
    for title, merit in _merits(evaluation).items():
        merit = np.where(evaluation.held_out.answered, merit, -np.inf)
        if np.isfinite(merit.max()):
            titles.setdefault(int(merit.argmax()), title)
    return [_case(evaluation, title, place) for place, title in titles.items()]


def _merits(evaluation: Evaluation) -> dict[str, Any]:
    """For each kind of case, how well each scored row would show it. The worst is among them, to be fair."""
    _, truth, values, chances, *_ = evaluation.held_out
    if chances is None:
        misses = np.abs(values - truth.values)
        return {
            "A close prediction": -np.abs(misses - np.quantile(misses, 0.1)),
            "A typical prediction": -np.abs(misses - np.median(misses)),
            "The largest miss": misses,
        }
    confidence = chances.max(axis=1)
    if (probabilities := evaluation.probabilities) is None:
        merits = {"The surest prediction": confidence}
    else:
        merits = {"The top of the list": probabilities}
    return merits | {
        "The closest call": -confidence,
        "The most confident mistake": np.where(values == truth.values, -np.inf, confidence),
    }


def _case(evaluation: Evaluation, title: str, place: int) -> Case:
    examples, own = evaluation.examples, evaluation.held_out.rows[[place]]
    at = int(np.cumsum(list(map(len, evaluation.folds))).searchsorted(place, "right"))
    reasons = evaluation.models[at].explain(examples.features.take(own))[0]
    neighbors = training_rows(len(examples.rows), evaluation.folds[at])[reasons.ids[:_NEIGHBORS]]
    rows = examples.rows[np.r_[own, neighbors]]
    kinds = evaluation.models[at].schema.kinds

    def cells(name: Any) -> list[str]:
        return [cell(value, kinds.get(name) == "text") for value in examples.whole.labels(name, rows)]

    identifiers = [name for name in kinds if kinds[name] == "identifier"]
    used = evaluation.importances or [name for name in kinds if name not in evaluation.ignored]
    shown = [(column(name), cells(name)) for name in [*identifiers[:1], *list(used)[:_COLUMNS]]]
    if any(shared := reasons.shared_words[:_NEIGHBORS]):
        lists = [on_one_line(", ".join(words[:_WORDS]), 100) for words in shared]
        shown.append(("Shared words", ["", *lists]))
    prediction, reason = _prediction(evaluation, reasons), _reason(evaluation, reasons)
    return Case(title, prediction, reason, rows.tolist(), cells(examples.name), shown)


def _prediction(evaluation: Evaluation, reasons: Reasons) -> str:
    if evaluation.classes is None:
        return amount(reasons.estimate)
    at = _class_of_interest(evaluation, reasons)
    return f"{percent(reasons.estimate[at])} likely to be {quoted(evaluation.classes[at])}"


def _reason(evaluation: Evaluation, reasons: Reasons) -> str:
    if not (count := len(reasons.ids)):
        return "It has no known word, so no row is like it."
    voters = "most similar row" if count == 1 else f"{count:,} most similar rows"
    is_adjusted = reasons.model_vote or reasons.adjustments.any()
    also = " The prediction also allows for how this row differs from them." * bool(is_adjusted)
    if evaluation.classes is None:
        mean = amount(float(np.average(reasons.values, weights=reasons.votes)))
        return f"Its {voters} came to {mean}{' on average' * (count > 1)}.{also}"
    at = _class_of_interest(evaluation, reasons)
    name, alike = quoted(evaluation.classes[at]), int(reasons.values[:, at].sum())
    if count == 1:
        return f"Its {voters} was {'not ' * (not alike)}{name}.{also}"
    return f"Of its {voters}, {alike:,} {'was' if alike == 1 else 'were'} {name}.{also}"


def _class_of_interest(evaluation: Evaluation, reasons: Reasons) -> int:
    position = evaluation.positive_position
    return int(reasons.estimate.argmax()) if position is None else position
