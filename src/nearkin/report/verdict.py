"""What the scores come to, in plain words."""

from typing import NamedTuple

import numpy as np

from nearkin.learning.judging.propensity import Lift
from nearkin.report.evaluation import Evaluation
from nearkin.report.words import amount, column, percent, quoted

_GRADES = ((0.8, "very well", "good"), (0.6, "well", "good"), (0.35, "fairly well", "fair"))
_FEW_ROWS, _FEW_IN_CLASS = 100, 20


class Figure(NamedTuple):
    value: str
    meaning: str


class Verdict(NamedTuple):
    headline: str
    tone: str
    """good, fair or poor."""
    summary: str
    figures: list[Figure]
    caution: str


def verdict_on(evaluation: Evaluation) -> Verdict:
    if evaluation.lift:
        summary, figures = _of_ranking(evaluation, evaluation.lift)
    else:
        summary, figures = (_of_numbers if evaluation.classes is None else _of_classes)(evaluation)
    caution = f"{_caution(evaluation)} {evaluation.repeats_warning}".strip()
    return Verdict(*_headline(evaluation), summary, figures, caution)


def _headline(evaluation: Evaluation) -> tuple[str, str]:
    name, (skill, luck) = column(evaluation.examples.name), _skill(evaluation)
    if any(leak.certain for leak in evaluation.leaks):
        return f"The scores for {name} may be too good to be true", "poor"
    if skill <= 2 * luck:
        return f"There is no clear sign that {name} can be predicted", "poor"
    grade, tone = next((rest for least, *rest in _GRADES if skill >= least), ("only weakly", "fair"))
    if evaluation.leaks:
        return f"The data predicts {name} {grade}, but one column needs a check", "fair"
    return f"The data predicts {name} {grade}", tone


def _skill(evaluation: Evaluation) -> tuple[float, float]:
    """How far the scores are from guessing (0) to perfect (1), and the standard error of that for a guess."""
    scores, truth = evaluation.scores, evaluation.held_out.truth.values
    if evaluation.classes is None:
        return scores.get("R2", 0), 2 / len(truth)
    if "ROC AUC" in scores:
        sizes = np.bincount(truth == evaluation.positive_position)
        return 2 * scores["ROC AUC"] - 1, float(np.sqrt(np.sum(1 / sizes) / 3))
    sizes = np.unique(truth, return_counts=True)[1]
    if len(sizes) == 1:
        return 0, 0
    chance = 1 / len(sizes)
    luck = float(np.sqrt(chance * (1 - chance) * np.sum(1 / sizes))) * chance
    return (scores["balanced accuracy"] - chance) / (1 - chance), luck / (1 - chance)


def _of_ranking(evaluation: Evaluation, lift: Lift) -> tuple[str, list[Figure]]:
    positive, third = quoted(evaluation.positive), int(np.abs(lift.depth - 0.3).argmin())
    top = f"top {lift.depth[0]:.0%}"
    summary = (
        f"With the rows ranked by their probability of {positive}, {percent(lift.rate[0])} of the {top} "
        f"really were {positive}, against {percent(lift.base_rate)} of all rows."
    )
    return summary, [
        Figure(f"{lift.lift[0]:.1f}\N{MULTIPLICATION SIGN}", f"the average rate of {positive}, in the {top}"),
        Figure(percent(lift.gain[third]), f"of all {positive} rows are in the top {lift.depth[third]:.0%}"),
        _accuracy(evaluation),
    ]


def _of_classes(evaluation: Evaluation) -> tuple[str, list[Figure]]:
    assert evaluation.confusion is not None
    counts = evaluation.confusion.counts
    summary = f"Of {counts.sum():,} rows, {counts.trace():,} were put in the right class."
    if mistake := evaluation.confusion.commonest_mistake():
        summary += f" The commonest mistake was to take {quoted(mistake[0])} for {quoted(mistake[1])}."
    return summary, [
        _accuracy(evaluation),
        Figure(percent(evaluation.scores["balanced accuracy"]), "of a class is found, on average"),
        Figure(f"{len(counts):,}", "classes to tell apart"),
    ]


def _accuracy(evaluation: Evaluation) -> Figure:
    guessing = percent(evaluation.baseline["accuracy"])
    return Figure(
        percent(evaluation.scores["accuracy"]),
        f"of predictions are right, against {guessing} for the baseline",
    )


def _of_numbers(evaluation: Evaluation) -> tuple[str, list[Figure]]:
    scores, misses = evaluation.scores, np.abs(evaluation.actual - evaluation.predicted)
    summary = (
        f"A prediction is off by {amount(scores['MAE'])} on average. Always guessing the mean, "
        f"{amount(evaluation.actual.mean())}, is off by {amount(evaluation.baseline['MAE'])}."
    )
    figures = [
        Figure(f"±{amount(float(np.quantile(misses, share)))}", f"is how close {words} predictions come")
        for share, words in ((0.5, "half of the"), (0.9, "nine in ten"))
    ]
    if "R2" in scores:
        figures.append(Figure(percent(max(0, scores["R2"])), "of the variation is explained"))
    return summary, figures


def _caution(evaluation: Evaluation) -> str:
    truth = evaluation.held_out.truth.values
    if len(truth) < _FEW_ROWS:
        return f"With only {len(truth)} rows, every figure here is rough."
    if evaluation.positive and (count := np.sum(truth == evaluation.positive_position)) < _FEW_IN_CLASS:
        return f"{quoted(evaluation.positive)} is only {count} of the scored rows, so its figures are rough."
    return ""


def meanings(evaluation: Evaluation) -> dict[str, str]:
    """Return what each score measures."""
    positive = quoted(evaluation.positive, 30)
    return {
        "accuracy": "The share of rows put in the right class",
        "balanced accuracy": "The same, with each class counting equally",
        "ROC AUC": f"How often a row that is {positive} ranks above one that is not",
        "precision": f"Of the rows predicted to be {positive}, the share that were",
        "recall": f"Of the {positive} rows, the share predicted to be",
        "Brier score": "The mean squared error of the probabilities",
        "top-decile lift": f"The rate of {positive} in the top tenth, over the average",
        "RMSE": "The typical error, with large ones counting more",
        "MAE": "The average size of an error",
        "R2": "The share of the variation that is explained",
    }
