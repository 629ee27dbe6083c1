"""Choosing a space and a vote by their errors on rows that neither the effects nor the neighbours include."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearkin.compiled.threads import Job, cached_property, count_threads
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.additive import AdditiveFit
from nearkin.learning.auto.basis import Basis, Cells
from nearkin.learning.auto.descent import predictions
from nearkin.learning.auto.lineups import IndexedLineup, PairedLineup, line_up
from nearkin.learning.auto.relevance import learn_weights
from nearkin.learning.auto.spaces import Space, effect_axes, effect_space, plain_space, summed_effects
from nearkin.learning.auto.texts import Corpus, Points, Text, learned_metric, mean_distances
from nearkin.learning.auto.votes import ADJUSTMENTS, K_LADDER, MODEL_SHARES, Poll, Vote
from nearkin.learning.auto.words import Effects, Penalties, WordFit, choose_penalties, is_clear_gain
from nearkin.learning.evaluation import N_FOLDS, make_folds
from nearkin.learning.targets import Target
from nearkin.learning.weightings import WEIGHTINGS
from nearkin.search import FixedIndex

Item = TypeVar("Item")
Result = TypeVar("Result")

_ENOUGH_HELD_OUT = 4000
_MOST_FITTED_CELLS = 4_000_000  # the additive model gains little from more
_LEAST_VARIANCE = 0.02  # of an outcome, so that no sure row takes all the emphasis
_LEAST_ROWS_TO_WEIGH = 150
_SHARE_THAT_WEIGHS = 0.6  # of the held-out rows; the rest judge the learned weights
_ENOUGH_FOR_PENALTIES = 1500  # held-out rows
_TEXT_WEIGHTS = (0.25, 1.0, 4.0, 16.0)  # beside the other columns' mean distance of 1


class Problem(NamedTuple):
    basis: Basis
    cells: Cells
    target: Target
    outcomes: Array
    weights: Array
    originals: Array  # for each row, the first that it repeats
    corpora: Sequence[Corpus] = ()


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


class _Fitted(NamedTuple):
    """The additive model without some rows, and what it makes of all the rows."""

    effects: Effects
    sums: dict[int, Array]  # of each text's words
    modelled: Array


class _Fold(NamedTuple):
    held_out: Array
    others: Array
    effects: Space
    fitted: _Fitted
    lineup: PairedLineup | IndexedLineup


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


def _make_folds(target: Target, originals: Array) -> list[Array]:
    """Of the rows that can be predicted from others, each once. There are none if those are too few."""
    candidates = rows = np.flatnonzero(originals == np.arange(len(originals)))
    if target.classes is not None:
        candidates = rows[np.bincount(target.values[rows])[target.values[rows]] > 1]
    if len(candidates) < max(N_FOLDS, len(rows) / 2):
        return []
    return [candidates[fold] for fold in make_folds(target.take(candidates), enough=_ENOUGH_HELD_OUT)]


class _Chooser:
    def __init__(self, problem: Problem, n_jobs: int | None) -> None:
        basis, cells, target, outcomes, weights, originals, self.corpora = problem
        self.basis, self.cells, self.threads = basis, cells, count_threads(n_jobs)
        self.outcomes, self.weights = outcomes, weights
        self.classifies = target.classes is not None
        # Tied rows rank by position here, so their order must tell nothing.
        order = np.random.default_rng(0).permutation(len(outcomes))
        fitted = np.sort(order[: max(2000, _MOST_FITTED_CELLS // cells.slots.shape[1])])
        sample = cells.take(fitted)
        self.shares = basis.shares(sample)
        self.plain = plain_space(basis, self.shares)
        model = AdditiveFit(basis, self.shares, sample, outcomes[fitted], weights[fitted], self.classifies)
        words = WordFit(model, [corpus.vectors[fitted] for corpus in self.corpora], outcomes.shape[1])
        folds = _make_folds(target, originals)
        self.only_text = len(self.corpora) == len(basis.is_amount)

        def fit_without(held_out: Array, penalties: Penalties) -> _Fitted:
            effects = words.effects(
                penalties, np.flatnonzero(np.isin(originals[fitted], held_out, kind="table"))
            )
            sums = {at: own.summed(self.corpora[at].vectors) for at, own in effects.words.items()}
            totals = sum(sums.values(), summed_effects(cells, effects.slots))
            return _Fitted(effects, sums, predictions(totals, self.classifies))

        def errors_with(penalties: Penalties) -> Array:
            def errors_in(rows: Array) -> Array:
                misses = fit_without(rows, penalties).modelled[rows] - outcomes[rows]
                return np.asarray(weights[rows] * np.square(misses).sum(axis=1))

            some = folds[: -(-_ENOUGH_FOR_PENALTIES // len(folds[0]))]
            return np.concatenate(self._for_each(errors_in, some))

        def leave_out(held_out: Array) -> _Fold:
            own = fit_without(held_out, penalties)
            others = order[~np.isin(originals, held_out, kind="table")[order]]
            space, threads = effect_space(basis, self.shares, own.effects.slots), self._threads_each(folds)
            lineup = line_up(space.beside(self.plain), basis, cells, held_out, others, threads)
            return _Fold(held_out, others, space, own, lineup)

        penalties = (
            choose_penalties(len(self.corpora), errors_with, self.only_text) if self.corpora and folds else {}
        )
        self.effects = words.effects(penalties)
        self.folds = self._for_each(leave_out, folds)
        self.text_spreads = {
            at: float(
                mean_distances(np.concatenate([f.fitted.sums[at][f.held_out] for f in self.folds])).sum()
            )
            for at in penalties
        }
        self.held_out = np.concatenate([*folds, np.arange(0)])
        self.emphasis = weights.copy()
        if self.classifies and folds:
            # A small error matters more where a chance is small, which squared errors alone would miss.
            chances = self.held_out_modelled()
            self.emphasis[self.held_out] /= np.sqrt((chances * (1 - chances)).sum(axis=1) + _LEAST_VARIANCE)

    def _for_each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Folds are small, so threads do better to take whole ones than to share each search."""
        results: dict[int, Result] = {}
        Job(self.threads).run(lambda at: results.update({at: work(items[at])}), range(len(items)))
        return [results[at] for at in range(len(items))]

    def _threads_each(self, folds: Sequence[Any]) -> int:
        return max(1, self.threads // len(folds))

    def texts(self, effects: Effects, sums: dict[int, Array], weight: float) -> tuple[Text, ...]:
        """They share the weight as they do the spread of the held-out rows' effects."""
        spreads = np.array([*self.text_spreads.values()]) + 1e-9
        return tuple(
            Text.of(self.corpora[at], own, sums[at]).scaled(weight * share)
            for (at, own), share in zip(
                effects.words.items(), (spreads / spreads.sum()).tolist(), strict=True
            )
        )

    def _nearest(self, fold: _Fold, recipe: Recipe, k: int) -> tuple[Array, Array]:
        if not recipe.texts:
            return fold.lineup.nearest(recipe.stretches(fold.effects, self.plain), k)
        effects, sums, _ = fold.fitted
        texts = self.texts(effects, {at: own[fold.others] for at, own in sums.items()}, recipe.texts)
        table = recipe.space(fold.effects, self.plain).chart(self.basis).place(self.cells)
        points = Points.of(table, texts, [self.corpora[at].vectors for at in sums], list(sums.values()))
        metric, threads = learned_metric(points, texts), self._threads_each(self.folds)
        distances, places = FixedIndex(points[fold.others], metric, n_jobs=threads).query(
            points[fold.held_out], k
        )
        return distances, fold.others[places]

    def attempt(self, recipe: Recipe) -> tuple[_Trial, _Trial]:
        """With the vote of least loss, and with a steady one, of many voters and much of the model."""
        available = min(len(fold.others) for fold in self.folds)
        ks = [k for k in K_LADDER if k <= available]

        def score(fold: _Fold) -> tuple[Poll, Array]:
            nearest, modelled = self._nearest(fold, recipe, ks[-1]), fold.fitted.modelled
            poll = Poll(*nearest, fold.held_out, self.outcomes, modelled, self.weights, self.emphasis)
            return poll, poll.losses(ks)

        polls, by_fold = zip(*self._for_each(score, self.folds), strict=True)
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

    def held_out_modelled(self) -> Array:
        return np.concatenate([fold.fitted.modelled[fold.held_out] for fold in self.folds])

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

    def text_shares(self) -> Array:
        """For each column, its words' share of the spread of all the effects."""
        spreads = np.zeros(len(self.basis.is_amount))
        spreads[[self.corpora[at].column for at in self.text_spreads]] = [*self.text_spreads.values()]
        others = (
            effect_axes(self.basis, self.shares, self.effects.slots).spreads.sum() if spreads.any() else 1
        )
        return np.asarray(spreads / (spreads.sum() + others))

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
    if not chooser.text_spreads:
        return trials, best, steady
    recipes = (
        best.recipe._replace(name=f"{best.recipe.name} and words", texts=each) for each in _TEXT_WEIGHTS
    )
    challenger, its_steady = min(map(chooser.attempt, recipes), key=lambda pair: pair[0].loss)
    # Texts slow the search. But where they say most, only rows with like texts are fair precedents.
    if chooser.text_shares().sum() > 0.5 or chooser.is_better(challenger, best, slice(None)):
        best, steady = challenger, its_steady
    return [*trials, challenger], best, steady


def choose(problem: Problem, n_jobs: int | None, step_done: Callable[[], object]) -> tuple[Choice, HeldOut]:
    """`step_done` is called STEPS times."""
    chooser = _Chooser(problem, n_jobs)
    slots = chooser.effects.slots
    effects = effect_space(problem.basis, chooser.shares, slots)
    step_done()
    if not chooser.folds:
        space = _PLAIN.space(effects, chooser.plain)
        texts = tuple(Text.unlearned(corpus, slots.shape[1]) for corpus in problem.corpora)
        choice = Choice(
            _PLAIN,
            space,
            Vote(1, "uniform"),
            slots,
            chooser.importances(effects, space, texts, None),
            {},
            texts,
        )
        return choice, HeldOut(chooser.held_out, problem.outcomes[:0], np.empty(0))
    trials, best, steady = _contest(chooser, step_done)
    # The least of hundreds of losses is partly luck.
    best = best if chooser.is_better(best, steady, slice(None)) else steady
    step_done()
    predicted = (
        best.vote.as_chances(best.blended, chooser.held_out_modelled())
        if chooser.classifies
        else best.blended
    )
    losses = {trial.recipe.name: trial.loss for trial in trials}
    space = best.recipe.space(effects, chooser.plain)
    sums = {at: own.summed(problem.corpora[at].vectors) for at, own in chooser.effects.words.items()}
    texts = chooser.texts(chooser.effects, sums, best.recipe.texts)
    importances = chooser.importances(effects, space, texts, best)
    choice = Choice(best.recipe, space, best.vote, slots, importances, losses, texts)
    return choice, HeldOut(chooser.held_out, predicted, best.predictions[1])
