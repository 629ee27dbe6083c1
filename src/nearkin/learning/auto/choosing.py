"""Choosing a space and a vote by their errors on rows that neither the effects nor the neighbours include."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.additive import AdditiveFit, predictions
from nearkin.learning.auto.basis import Basis, Cells
from nearkin.learning.auto.relevance import learn_weights
from nearkin.learning.auto.spaces import Space, effect_space, plain_space, summed_effects
from nearkin.learning.auto.votes import ADJUSTMENTS, K_LADDER, MODEL_SHARES, Poll, Vote
from nearkin.learning.evaluation import N_FOLDS, make_folds
from nearkin.learning.targets import Target
from nearkin.learning.weightings import WEIGHTINGS
from nearkin.search import Index

_ENOUGH_HELD_OUT = 4000
_MOST_FITTED_CELLS = 4_000_000  # the additive model gains little from more
_LEAST_ROWS_TO_WEIGH = 300
_SHARE_THAT_WEIGHS = 0.6  # of the held-out rows; the rest judge the learned weights


class Recipe(NamedTuple):
    """A space, as weights for the effects and for each plain column."""

    name: str
    effects: float
    plain: Array | float

    def space(self, effects: Space, plain: Space) -> Space:
        weights = self.plain[plain.columns] if isinstance(self.plain, np.ndarray) else self.plain
        return effects.scaled(self.effects).beside(plain.scaled(weights)).normalised().pruned()


_RECIPES = (Recipe("effects", 1, 0), Recipe("plain", 0, 1), Recipe("blended", 1, 1))

STEPS = len(_RECIPES) + 2


class Choice(NamedTuple):
    recipe: Recipe
    space: Space
    vote: Vote
    effects: Array
    losses: dict[str, float]  # the least mean squared error in each space that was tried

    def __str__(self) -> str:
        k, weights, adjustment, model_share = self.vote
        parts = [f"the {self.recipe.name} space", f"k={k}", f"{weights} votes"]
        parts += [f"outcomes adjusted by {adjustment:.0%}"] * bool(adjustment)
        return ", ".join(parts + [f"{model_share:.0%} of the vote to the additive model"] * bool(model_share))


class HeldOut(NamedTuple):
    rows: Array
    predicted: Array  # by the choice
    spreads: Array  # of their neighbours' adjusted outcomes


class _Fold(NamedTuple):
    held_out: Array
    effects: Space
    modelled: Array


class _Trial(NamedTuple):
    recipe: Recipe
    vote: Vote
    loss: float
    blended: Array
    spreads: Array


class _Chooser:
    def __init__(
        self, basis: Basis, cells: Cells, target: Target, outcomes: Array, weights: Array, n_jobs: int | None
    ) -> None:
        self.basis, self.cells, self.outcomes, self.weights, self.n_jobs = (
            basis,
            cells,
            outcomes,
            weights,
            n_jobs,
        )
        self.classifies = target.classes is not None
        # Tied rows rank by position here, so their order must tell nothing.
        self.order = np.random.default_rng(0).permutation(len(outcomes))
        fitted = np.sort(self.order[: max(2000, _MOST_FITTED_CELLS // cells.slots.shape[1])])
        sample = cells.take(fitted)
        self.shares = basis.shares(sample)
        self.plain = plain_space(basis, self.shares)
        model = AdditiveFit(basis, self.shares, sample, outcomes[fitted], weights[fitted], self.classifies)
        self.effects = model.effects()
        folds = make_folds(target, enough=_ENOUGH_HELD_OUT) if len(outcomes) >= N_FOLDS else []
        self.folds = [
            self._fold(rows, model.effects(np.flatnonzero(np.isin(fitted, rows)))) for rows in folds
        ]
        self.held_out = np.concatenate([*folds, np.arange(0)])

    def _fold(self, held_out: Array, effects: Array) -> _Fold:
        modelled = predictions(summed_effects(self.cells, effects), self.classifies)
        return _Fold(held_out, effect_space(self.basis, self.shares, effects), modelled)

    def _poll(self, fold: _Fold, recipe: Recipe, k: int) -> Poll:
        chart = recipe.space(fold.effects, self.plain).chart(self.basis)
        others = self.order[np.isin(self.order, fold.held_out, invert=True, kind="table")]
        index = Index(chart.place(self.cells.take(others)), "manhattan", n_jobs=self.n_jobs)
        distances, ids = index.query(chart.place(self.cells.take(fold.held_out)), k)
        return Poll(distances, others[ids], fold.held_out, self.outcomes, fold.modelled, self.weights)

    def attempt(self, recipe: Recipe) -> _Trial:
        available = len(self.outcomes) - max(len(fold.held_out) for fold in self.folds)
        ks = [k for k in K_LADDER if k <= available]
        polls = [self._poll(fold, recipe, ks[-1]) for fold in self.folds]
        losses = np.sum([poll.losses(ks) for poll in polls], axis=0) / self.weights[self.held_out].sum()
        # Of equal losses, the first has the plainest vote.
        weighting, k, adjustment, share = np.argwhere(losses <= losses.min() * (1 + 1e-9) + 1e-15)[0]
        vote = Vote(ks[k], list(WEIGHTINGS)[weighting], ADJUSTMENTS[adjustment], MODEL_SHARES[share])
        blended, spreads = map(np.concatenate, zip(*(poll.predict(vote) for poll in polls), strict=True))
        return _Trial(recipe, vote, max(0.0, float(losses.min())), blended, spreads)

    def held_out_modelled(self) -> Array:
        return np.concatenate([fold.modelled[fold.held_out] for fold in self.folds])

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

    def is_better(self, challenger: _Trial, best: _Trial, judges: Array) -> bool:
        """By a standard error, on rows that the challenger did not learn from."""
        truth, weights = self.outcomes[self.held_out], self.weights[self.held_out]
        errors = [weights * np.square(trial.blended - truth).sum(axis=1) for trial in (best, challenger)]
        gains = (errors[0] - errors[1])[judges]
        return challenger.loss < best.loss and bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def choose(
    basis: Basis,
    cells: Cells,
    target: Target,
    outcomes: Array,
    weights: Array,
    n_jobs: int | None,
    step_done: Callable[[], object],
) -> tuple[Choice, HeldOut]:
    """`step_done` is called STEPS times."""
    chooser = _Chooser(basis, cells, target, outcomes, weights, n_jobs)
    effects = effect_space(basis, chooser.shares, chooser.effects)
    step_done()
    if not chooser.folds:
        choice = Choice(
            _RECIPES[1], _RECIPES[1].space(effects, chooser.plain), Vote(1, "uniform"), chooser.effects, {}
        )
        return choice, HeldOut(chooser.held_out, outcomes[:0], np.empty(0))
    trials = []
    for recipe in _RECIPES:
        trials.append(chooser.attempt(recipe))
        step_done()
    best = min(trials, key=lambda trial: trial.loss)
    if len(chooser.held_out) >= _LEAST_ROWS_TO_WEIGH:
        learners = np.random.default_rng(0).random(len(chooser.held_out)) < _SHARE_THAT_WEIGHS
        trials.append(chooser.attempt(chooser.weighed(best, learners)))
        best = trials[-1] if chooser.is_better(trials[-1], best, ~learners) else best
    step_done()
    predicted = (
        best.vote.as_chances(best.blended, chooser.held_out_modelled())
        if chooser.classifies
        else best.blended
    )
    losses = {trial.recipe.name: trial.loss for trial in trials}
    space = best.recipe.space(effects, chooser.plain)
    return Choice(best.recipe, space, best.vote, chooser.effects, losses), HeldOut(
        chooser.held_out, predicted, best.spreads
    )
