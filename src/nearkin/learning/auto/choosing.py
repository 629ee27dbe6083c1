"""Choosing a space and a vote by their errors on rows that neither the effects nor the neighbours include."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.rehearsal import Fold, Problem, Rehearsal
from nearkin.learning.auto.relevance import learn_weights
from nearkin.learning.auto.spaces import Space, effect_space
from nearkin.learning.auto.texts import Points, Text, learned_metric
from nearkin.learning.auto.votes import ADJUSTMENTS, K_LADDER, MODEL_SHARES, Poll, Vote
from nearkin.learning.auto.words import is_clear_gain
from nearkin.learning.teams import each_in_threads
from nearkin.learning.weightings import WEIGHTINGS
from nearkin.search import FixedIndex

_LEAST_VARIANCE = 0.02  # of an outcome, so that no sure row takes all the emphasis
_LEAST_MODEL_SHARE = 0.05  # for classes: a few voters who agree prove no certainty
_LEAST_ROWS_TO_WEIGH = 150
_SHARE_THAT_WEIGHS = 0.6  # of the held-out rows; the rest judge the learned weights
_TEXT_WEIGHTS = (0.25, 1.0, 4.0, 16.0)  # beside the other columns' mean distance of 1


class Recipe(NamedTuple):
    """A space, as weights for the effects, for each plain column, and for the texts."""

    name: str
    effects: float
    plain: Array | float
    texts: float = 0.0

    def stretches(self, effects: Space, plain: Space) -> Array:
        """For each axis of the two spaces, side by side."""
        of_plain = self.plain[plain.columns] if isinstance(self.plain, np.ndarray) else self.plain
        weights = np.append(
            np.full(len(effects.columns), self.effects), np.full(len(plain.columns), of_plain)
        )
        return effects.beside(plain).trimmed(weights)

    def space(self, effects: Space, plain: Space) -> Space:
        return effects.beside(plain).scaled(self.stretches(effects, plain)).without_flat_axes()


_PLAIN = Recipe("plain", 0, 1)
_WORDS = Recipe("words", 0, 0, 1)
_RECIPES = (Recipe("effects", 1, 0), _PLAIN, Recipe("blended", 1, 1))

STEPS = len(_RECIPES) + 2


class Choice(NamedTuple):
    recipe: Recipe
    space: Space
    vote: Vote
    effects: Array
    importances: Array
    losses: dict[str, float]  # the least loss in each space that was tried
    texts: tuple[Text, ...] = ()  # those that have not faded

    def __str__(self) -> str:
        k, weights, adjustment, model_share = self.vote
        parts = [f"the {self.recipe.name} space", f"k={k}", f"{weights} votes"]
        parts += [f"outcomes adjusted by {adjustment:.0%}"] * bool(adjustment)
        return ", ".join(parts + [f"{model_share:.0%} of the vote to the additive model"] * bool(model_share))


class HeldOut(NamedTuple):
    rows: Array
    predicted: Array  # by the choice
    spreads: Array  # of their neighbours' adjusted outcomes


@dataclass
class _Trial:
    recipe: Recipe
    vote: Vote
    loss: float
    polls: Sequence[Poll]

    @cached_property
    def predictions(self) -> tuple[Array, Array]:
        """The blend and the spread, for each held-out row."""
        blended, spreads = zip(*(poll.predict(self.vote) for poll in self.polls), strict=True)
        return np.concatenate(blended), np.concatenate(spreads)

    @property
    def blended(self) -> Array:
        return self.predictions[0]


class _Chooser(Rehearsal):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.emphasis = self.weights.copy()
        if self.classifies and self.folds:
            # A small error matters more where a chance is small, which squared errors alone would miss.
            chances = self.held_out_modelled()
            self.emphasis[self.held_out] /= np.sqrt((chances * (1 - chances)).sum(axis=1) + _LEAST_VARIANCE)

    def _nearest(self, fold: Fold, recipe: Recipe, k: int) -> tuple[Array, Array]:
        if not recipe.texts:
            return fold.lineup.nearest(recipe.stretches(fold.effects, self.plain), k)
        effects, sums, _ = fold.fitted
        texts = self.texts(effects, {at: own[fold.others] for at, own in sums.items()}, recipe.texts)
        table = recipe.space(fold.effects, self.plain).chart(self.basis).place(self.cells)
        points = Points.of(table, texts, [self.corpora[at].vectors for at in sums], list(sums.values()))
        index = FixedIndex(points[fold.others], learned_metric(points, texts), n_jobs=self.threads_each)
        distances, places = index.query(points[fold.held_out], k)
        return distances, fold.others[places]

    def attempt(self, recipe: Recipe) -> tuple[_Trial, _Trial]:
        """With the vote of least loss, and with a steady one, of many voters and much of the model."""
        available = min(len(fold.others) for fold in self.folds)
        ks = [k for k in K_LADDER if k <= available]

        def score(fold: Fold) -> tuple[Poll, Array]:
            nearest, modelled = self._nearest(fold, recipe, ks[-1]), fold.fitted.modelled
            poll = Poll(*nearest, fold.held_out, self.outcomes, modelled, self.weights, self.emphasis)
            return poll, poll.losses(ks)

        polls, by_fold = zip(*each_in_threads(score, self.folds), strict=True)
        totals = np.sum(by_fold, axis=0).clip(min=0) / self.emphasis[self.held_out].sum()
        options: list[Sequence[Any]] = [list(WEIGHTINGS), ks, ADJUSTMENTS, MODEL_SHARES]

        def trial(*chosen: Any) -> _Trial:
            weighting, k, adjustment, model_share = chosen
            loss = totals[tuple(each.index(choice) for each, choice in zip(options, chosen, strict=True))]
            return _Trial(recipe, Vote(k, weighting, adjustment, model_share), float(loss), polls)

        # Of equal losses, the first has the plainest vote.
        least = np.argwhere(totals <= totals.min() * (1 + 1e-9) + 1e-15)[0]
        many = max(k for k in ks if k <= max(1, available // 4))
        return trial(*map(getitem, options, least)), trial("uniform", many, 1.0, 0.5)

    def weighed(self, best: _Trial, learners: Array) -> Recipe:
        """Weights learned from some of the held-out rows, for what the adjustment leaves unexplained."""
        # The folds' effects differ in their axes, so one fold's place all the rows.
        effects = self.folds[0].effects
        space = effects.beside(self.plain)
        groups = np.append(np.zeros(len(effects.columns), int), self.plain.columns + 1)
        points = space.chart(self.basis).place(self.cells.take(self.held_out[learners]))
        targets = (self.outcomes[self.held_out] - best.vote.adjustment * self.held_out_modelled())[learners]
        weights = learn_weights(points, groups, space.spreads, targets)
        return Recipe("weighted", float(weights[0]), weights[1:])

    def importances(self, effects: Space, space: Space, texts: Sequence[Text], best: _Trial | None) -> Array:
        """What the additive model explains is shared out by its effects, and the rest by the distance."""
        columns = len(self.basis.is_amount)
        by_effects, by_distance = (
            np.bincount(each.columns, each.spreads, columns) for each in (effects, space)
        )
        text_shares = self.text_shares()
        by_effects = by_effects * (1 - text_shares.sum()) + text_shares
        by_distance[[text.column for text in texts]] += np.array([text.cosine for text in texts])
        importances: Array = by_distance / (by_distance.sum() or 1)
        if best is None:
            return importances
        truth, weights = self.outcomes[self.held_out], self.weights[self.held_out]
        guesses = np.average(truth, axis=0, weights=weights), self.held_out_modelled(), best.blended
        at_first, additive, at_last = (weights @ np.square(each - truth).sum(axis=1) for each in guesses)
        if at_last >= at_first or not by_effects.any():
            return importances
        share = np.clip((at_first - additive) / (at_first - at_last), 0, 1)
        return np.asarray(share * by_effects + (1 - share) * importances)

    def is_better(self, challenger: _Trial, best: _Trial, judges: Array | slice) -> bool:
        """By a standard error, on some of the held-out rows."""
        truth, weights = self.outcomes[self.held_out], self.emphasis[self.held_out]
        errors = [weights * np.square(trial.blended - truth).sum(axis=1) for trial in (best, challenger)]
        return challenger.loss < best.loss and is_clear_gain((errors[0] - errors[1])[judges])


def _without_texts(chooser: _Chooser, step_done: Callable[[], object]) -> tuple[list[_Trial], _Trial, _Trial]:
    """The trials of spaces in which words do not count, the best of them, and a steady one."""
    attempts = []
    for recipe in _RECIPES:
        attempts.append(chooser.attempt(recipe))
        step_done()
    trials = [least for least, _ in attempts]
    best, held_out = min(trials, key=lambda trial: trial.loss), len(chooser.held_out)
    if held_out >= _LEAST_ROWS_TO_WEIGH and chooser.plain.spreads.any():
        learners = np.random.default_rng(0).permutation(held_out) < _SHARE_THAT_WEIGHS * held_out
        trials.append(chooser.attempt(chooser.weighed(best, learners))[0])
        best = trials[-1] if chooser.is_better(trials[-1], best, ~learners) else best
    return trials, best, attempts[0][1]


def _contest(chooser: _Chooser, step_done: Callable[[], object]) -> tuple[list[_Trial], _Trial, _Trial]:
    """The same, with the texts."""
    if chooser.only_text:
        best, steady = chooser.attempt(_WORDS)
        for _ in _RECIPES:
            step_done()
        return [best], best, steady
    trials, best, steady = _without_texts(chooser, step_done)
    if not chooser.effects.words:
        return trials, best, steady
    recipes = (
        best.recipe._replace(name=f"{best.recipe.name} and words", texts=each) for each in _TEXT_WEIGHTS
    )
    challenger, its_steady = min(map(chooser.attempt, recipes), key=lambda pair: pair[0].loss)
    # Texts slow the search. But where they say most, only rows with like texts are fair precedents.
    if chooser.text_shares().sum() > 0.5 or chooser.is_better(challenger, best, slice(None)):
        best, steady = challenger, its_steady
    return [*trials, challenger], best, steady


def choose(problem: Problem, step_done: Callable[[], object]) -> tuple[Choice, HeldOut]:
    """On the threads of the current job. `step_done` is called STEPS times."""
    chooser = _Chooser(problem)
    slots = chooser.effects.slots
    effects = effect_space(problem.basis, chooser.shares, slots)
    step_done()
    if not chooser.folds:
        space = _PLAIN.space(effects, chooser.plain)
        texts = tuple(Text.unlearned(corpus, slots.shape[1]) for corpus in problem.corpora)
        importances = chooser.importances(effects, space, texts, None)
        choice = Choice(_PLAIN, space, Vote(1, "uniform"), slots, importances, {}, texts)
        return choice, HeldOut(chooser.held_out, problem.outcomes[:0], np.empty(0))
    trials, best, steady = _contest(chooser, step_done)
    # The least of hundreds of losses is partly luck.
    best = best if chooser.is_better(best, steady, slice(None)) else steady
    if chooser.classifies and best.vote.model_share < _LEAST_MODEL_SHARE:
        best = replace(best, vote=best.vote._replace(model_share=_LEAST_MODEL_SHARE))
    step_done()
    predicted = (
        best.vote.as_chances(best.blended, chooser.held_out_modelled())
        if chooser.classifies
        else best.blended
    )
    losses = {trial.recipe.name: trial.loss for trial in trials}
    space = best.recipe.space(effects, chooser.plain)
    texts = chooser.texts(chooser.effects, chooser.sums(chooser.effects), best.recipe.texts)
    importances = chooser.importances(effects, space, texts, best)
    choice = Choice(best.recipe, space, best.vote, slots, importances, losses, texts)
    return choice, HeldOut(chooser.held_out, predicted, best.predictions[1])
