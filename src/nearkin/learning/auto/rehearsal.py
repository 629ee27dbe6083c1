"""The additive model on all the rows, and again without each fold, whose rows then stand in for queries."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.threads import current_job
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.additive import AdditiveFit
from nearkin.learning.auto.basis import Basis, Cells
from nearkin.learning.auto.descent import predictions
from nearkin.learning.auto.lineups import IndexedLineup, PairedLineup, line_up
from nearkin.learning.auto.repeats import originals_with_texts
from nearkin.learning.auto.scale import Scale
from nearkin.learning.auto.spaces import Space, effect_axes, effect_space, plain_space
from nearkin.learning.auto.sums import summed_effects
from nearkin.learning.auto.texts import Corpus, Text, mean_distances
from nearkin.learning.auto.words import Effects, Penalties, WordFit, choose_penalties
from nearkin.learning.judging.folds import N_FOLDS, make_folds
from nearkin.learning.targets import Target
from nearkin.learning.teams import each_in_threads

_ENOUGH_HELD_OUT, _ENOUGH_FOR_PENALTIES = 4000, 1500
_MOST_FITTED_CELLS = 4_000_000  # the additive model gains little from more
_MOST_OTHERS = 200_000  # nor does the choice of a space and a vote


class Problem(NamedTuple):
    basis: Basis
    cells: Cells
    target: Target
    outcomes: Array
    weights: Array
    originals: Array  # for each row, the first that it repeats
    corpora: Sequence[Corpus] = ()

    @classmethod
    def of(
        cls,
        basis: Basis,
        scale: Scale,
        codes: Array,
        target: Target,
        weights: Array,
        corpora: Sequence[Corpus],
    ) -> Self:
        """From a seeded sample of the rows, if they are more than any step looks at."""
        weights = weights / weights.max()
        if len(codes) > (most := max(_rows_to_fit(codes), _MOST_OTHERS + _ENOUGH_HELD_OUT)):
            rows = np.sort(np.random.default_rng(0).choice(len(codes), most, replace=False))
            codes, target, weights = codes.take(rows, axis=0), target.take(rows), weights[rows]
            corpora = [corpus._replace(vectors=corpus.vectors[rows]) for corpus in corpora]
        firsts = originals_with_texts(codes, target.values, [corpus.vectors for corpus in corpora])
        return cls(
            basis, basis.locate(codes), target, scale.outcomes(target.values), weights, firsts, corpora
        )


def _rows_to_fit(table: Array) -> int:
    return int(max(2000, _MOST_FITTED_CELLS // table.shape[1]))


class Fitted(NamedTuple):
    """The additive model, perhaps without some rows, and what it makes of all the rows."""

    effects: Effects
    sums: dict[int, Array]  # of each text's words
    modelled: Array


class Fold(NamedTuple):
    held_out: Array
    others: Array
    effects: Space
    fitted: Fitted
    lineup: PairedLineup | IndexedLineup


def _make_folds(target: Target, originals: Array) -> list[Array]:
    """Of the rows that can be predicted from others, each once. There are none if those are too few."""
    candidates = rows = np.flatnonzero(originals == np.arange(len(originals)))
    if target.classes is not None:
        candidates = rows[np.bincount(target.values[rows])[target.values[rows]] > 1]
    if len(candidates) < max(N_FOLDS, len(rows) / 2):
        return []
    return [candidates[fold] for fold in make_folds(target.take(candidates), enough=_ENOUGH_HELD_OUT)]


class Rehearsal:
    def __init__(self, problem: Problem) -> None:
        basis, cells, target, outcomes, weights, self._originals, corpora = problem
        self.basis, self.cells, self.corpora = basis, cells, corpora
        self.outcomes, self.weights, self.classifies = outcomes, weights, target.classes is not None
        self.only_text = len(corpora) == len(basis.is_amount)
        folds = _make_folds(target, self._originals)
        # Folds are small, so threads do better to take whole ones than to share each search.
        self.threads_each = max(1, current_job().threads // max(1, len(folds)))
        self.held_out = np.concatenate([*folds, np.arange(0)])

        # Tied rows rank by position here, so their order must tell nothing.
        self._order = np.random.default_rng(0).permutation(len(outcomes))
        self._sample = rows = np.sort(self._order[: _rows_to_fit(cells.slots)])
        sample = cells.take(rows)
        self.shares = basis.shares(sample)
        self.plain = plain_space(basis, self.shares)
        model = AdditiveFit(basis, self.shares, sample, outcomes[rows], weights[rows], self.classifies)
        self._model = WordFit(model, [corpus.vectors[rows] for corpus in corpora], outcomes.shape[1])

        self._penalties: Penalties = {}
        if corpora and folds:
            errors_with = partial(self._errors, folds[: -(-_ENOUGH_FOR_PENALTIES // len(folds[0]))])
            self._penalties = choose_penalties(len(corpora), errors_with, needs_one=self.only_text)
        self.effects = self._model.effects(self._penalties)
        self.folds = each_in_threads(self._leave_out, folds)
        self._text_spreads = np.array(list(map(self._spread, self._penalties)))

    def _with_repeats(self, held_out: Array) -> Array:
        return np.isin(self._originals, held_out, kind="table")

    def _fit_without(self, is_out: Array, penalties: Penalties) -> Fitted:
        effects = self._model.effects(penalties, np.flatnonzero(is_out[self._sample]))
        sums = self.sums(effects)
        totals = sum(sums.values(), summed_effects(self.cells, effects.slots))
        return Fitted(effects, sums, predictions(totals, self.classifies))

    def _errors(self, folds: Sequence[Array], penalties: Penalties) -> Array:
        def errors_in(rows: Array) -> Array:
            modelled = self._fit_without(self._with_repeats(rows), penalties).modelled
            return np.asarray(self.weights[rows] * np.square(modelled - self.outcomes)[rows].sum(axis=1))

        return np.concatenate(each_in_threads(errors_in, folds))

    def _leave_out(self, held_out: Array) -> Fold:
        is_out = self._with_repeats(held_out)
        fitted = self._fit_without(is_out, self._penalties)
        others = self._order[~is_out[self._order]][:_MOST_OTHERS]
        space = effect_space(self.basis, self.shares, fitted.effects.slots)
        lineup = line_up(
            space.beside(self.plain), self.basis, self.cells, held_out, others, self.threads_each
        )
        return Fold(held_out, others, space, fitted, lineup)

    def _spread(self, text: int) -> float:
        """Of the held-out rows' summed words, since the fitted rows' would count what was overfitted."""
        sums = np.concatenate([fold.fitted.sums[text][fold.held_out] for fold in self.folds])
        return float(mean_distances(sums).sum()) + 1e-9

    def held_out_modelled(self) -> Array:
        return np.concatenate([fold.fitted.modelled[fold.held_out] for fold in self.folds])

    def sums(self, effects: Effects) -> dict[int, Array]:
        return {at: own.summed(self.corpora[at].vectors) for at, own in effects.words.items()}

    def texts(self, effects: Effects, sums: dict[int, Array], weight: float) -> tuple[Text, ...]:
        """Those that have not faded. They share a weight in the distance by the spread of their effects."""
        weights = (weight * self._text_spreads / self._text_spreads.sum()).tolist()
        return tuple(
            Text.of(self.corpora[at], effects.words[at], sums[at]).scaled(own)
            for at, own in zip(self._penalties, weights, strict=True)
        )

    def text_shares(self) -> Array:
        """For each column, its words' share of the spread of all the effects."""
        spreads = np.zeros(len(self.basis.is_amount))
        if self._penalties:
            spreads[[self.corpora[at].column for at in self._penalties]] = self._text_spreads
            spreads /= spreads.sum() + effect_axes(self.basis, self.shares, self.effects.slots).spreads.sum()
        return spreads
