"""An effect for each word of a text, fitted together with the additive model's other effects.

Words outnumber rows, and can fit any outcomes. So held-out rows set each text's penalty, and every fit starts
its words from 0: one that moved on from the whole fit would remember the rows that it leaves out.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearkin.compiled.threads import checkpoint
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.additive import AdditiveFit
from nearkin.measures.sparse import SparseRows

_PENALTIES = 4.0 ** np.arange(2, -5, -1)
_STEPS = 20
_MOST_EFFECTS = 1_000_000  # of one text; beyond this, the rarest words get none

Penalties = dict[int, float]
"""By text. One with no penalty has no effects."""


def as_csr(vectors: SparseRows) -> Any:
    return sparse.csr_array(vectors.gathered(), vectors.shape)


class WordEffects(NamedTuple):
    words: Array  # their places in the vocabulary
    effects: Array  # for each of them and each output

    def summed(self, vectors: SparseRows) -> Array:
        return np.asarray(as_csr(vectors)[:, self.words] @ self.effects)


class Effects(NamedTuple):
    slots: Array
    words: dict[int, WordEffects]  # by text


class WordFit:
    def __init__(self, model: AdditiveFit, vectors: Sequence[SparseRows], outputs: int) -> None:
        """`vectors` has each text's, in the rows that the model was fitted on."""
        self._model, matrices = model, list(map(as_csr, vectors))
        self._words = [_commonest(each, _MOST_EFFECTS // outputs) for each in matrices]
        self._vectors = [each[:, words] for each, words in zip(matrices, self._words, strict=True)]

    def effects(self, penalties: Penalties, without: Sequence[int] | Array = ()) -> Effects:
        """From all the model's rows, or from all but some."""
        checkpoint()
        if not penalties:
            return Effects(self._model.effects(without), {})
        start, table = self._model.values(without), self._model.objective(without)
        words = sparse.hstack([self._vectors[text] for text in penalties], format="csr")
        by_word, sizes = words.T, [len(self._words[text]) for text in penalties]
        own_penalties = np.repeat(list(penalties.values()), sizes)[:, None]
        bend = table.outcomes.var(axis=0).mean() if table.classifies else 1
        curvature = bend * (by_word.power(2) @ table.weights)[:, None]
        # Scaling by the whole curvature would let rare words run ahead, and fit their own rows.
        uncertainties = 1 / (own_penalties + np.sqrt(curvature * curvature.mean()))
        cut = len(start)
        joint = table._replace(
            totals=lambda values: table.totals(values[:cut]) + words @ values[cut:],
            slopes=lambda errors: np.vstack([table.slopes(errors), by_word @ errors]),
            steer=lambda slopes: np.vstack([table.steer(slopes[:cut]), uncertainties * slopes[cut:]]),
            penalties=np.vstack([table.penalties, own_penalties]),
        )
        values = joint.descend(np.pad(start, [(0, sum(sizes)), (0, 0)]), _STEPS)
        by_text = zip(penalties, np.split(values[cut:], np.cumsum(sizes)[:-1]), strict=True)
        effects = {text: WordEffects(self._words[text], own) for text, own in by_text}
        return Effects(self._model.by_slot(values[:cut]), effects)


def _commonest(vectors: Any, most: int) -> Array:
    holders = np.bincount(vectors.indices, minlength=vectors.shape[1])
    return np.sort((-holders).argsort(kind="stable")[:most])


def is_clear_gain(gains: Array) -> bool:
    """Whether their mean is above 0 by a standard error."""
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def choose_penalties(texts: int, errors_with: Callable[[Penalties], Array], needs_one: bool) -> Penalties:
    """Each text in turn gets its penalty of least held-out error, if that is clearly less than without it."""
    chosen: Penalties = {}
    least, trials = errors_with(chosen), []
    for text in range(texts):
        ladder: list[tuple[Array, Penalties]] = []
        for penalty in _PENALTIES.tolist():
            errors = errors_with(tried := chosen | {text: penalty})
            if ladder and errors.sum() > ladder[-1][0].sum():
                break
            ladder.append((errors, tried))
        trials.append(ladder[-1])
        if is_clear_gain(least - ladder[-1][0]):
            least, chosen = ladder[-1]
    return min(trials, key=lambda trial: trial[0].sum())[1] if needs_one and not chosen else chosen
