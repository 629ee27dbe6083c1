"""Whether a query is like any row that the model holds, judged on all the columns and not on the target.

The learned distance cannot tell: it drops columns that do not predict, and its effects are flat beyond the
training range.
"""

from numbers import Real

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.repeats import first_copies, originals
from nearkin.learning.auto.spaces import Axis, Space, level_points
from nearkin.learning.auto.texts import Corpus, Encoded
from nearkin.learning.remoteness import MOST_NEIGHBORS, rank_remoteness
from nearkin.measures import Metric
from nearkin.measures.formulas import Rows
from nearkin.measures.statistics import Statistics
from nearkin.measures.text import cosine_formula
from nearkin.search import FixedIndex

_ROWS_PER_NEIGHBOR = 20
_CALIBRATION_ROWS = 4000
_SCALING_ROWS = 100_000
_OUTLYING_SHARE = 0.005
_FURTHEST = 1e9  # standard deviations


def _surprise(chance: float) -> float:
    """How many standard deviations out a normal number is about as unlikely."""
    return float(np.sqrt(max(1, -2 * np.log(chance))))


def _without_outliers(amounts: Array) -> Array:
    """With each column's extremes drawn in, so that one wild value cannot hide the rest in its deviation."""
    ordered, counts = np.sort(amounts, axis=0), (amounts == amounts).sum(axis=0)
    cut, columns = (
        np.ceil(counts * _OUTLYING_SHARE).astype(int) * (counts >= _ROWS_PER_NEIGHBOR),
        np.arange(len(counts)),
    )
    return amounts.clip(ordered[cut, columns], ordered[counts - 1 - cut, columns])


class _Usual:
    """How far some distinct rows are from their nearest others."""

    def __init__(self, rows: Rows, metric: Metric, n_jobs: int | None, device: str = "cpu") -> None:
        self._index = FixedIndex(rows, metric, n_jobs=n_jobs, device=device)
        self._k = max(1, min(MOST_NEIGHBORS, len(rows) // _ROWS_PER_NEIGHBOR))
        sample = np.random.default_rng(0).permutation(len(rows))[: _CALIBRATION_ROWS * (len(rows) > 1)]
        # A row's nearest is itself, or a copy.
        own = self._index.query(rows[sample], min(self._k + 1, len(rows)))[0][:, 1:]
        self._usual = np.sort(own.sum(axis=1) / self._k)

    def scores(self, queries: Rows) -> Array:
        return rank_remoteness(self._index.query(queries, self._k)[0].mean(axis=1), self._usual)


class _TextJudge:
    """Cosine distance, in which words that no row has make a text further from all."""

    def __init__(self, rows: Precedents, column: int, n_jobs: int | None) -> None:
        self._corpus = Corpus.of(column, rows.bags[column])
        _, vocabulary, vectors = self._corpus
        self._gaps = np.isnan(rows.codes[:, column]).mean()
        distinct = vectors[(first_copies(vectors) == np.arange(len(rows))) & (vectors.lengths > 0)]
        metric = Encoded.by(cosine_formula(vocabulary, len(vectors.entries.values) / len(rows)))
        self._usual = _Usual(distinct, metric, n_jobs) if len(distinct) else None

    def scores(self, queries: Precedents) -> Array:
        """A gap is as familiar as gaps are common. Any other text with no known word scores 0."""
        column, vocabulary, _ = self._corpus
        vectors = vocabulary.vectors(queries.bags[column], diluted=True)
        scores = self._usual.scores(vectors) * (vectors.lengths > 0) if self._usual else 0.0
        return np.where(np.isnan(queries.codes[:, column]), self._gaps, scores)


class _TableJudge:
    """Euclidean distance, in standard deviations."""

    def __init__(self, rows: Precedents, n_jobs: int | None, device: str) -> None:
        codes = rows.codes
        codes = codes[originals(codes) == np.arange(len(rows))]
        # A level that only one row has was as new to the others as a query's can be.
        self._basis, self._rows = Basis.fit(codes, rows.schema, least_count=2), len(codes)
        amounts = _without_outliers(codes[:: 1 + len(codes) // _SCALING_ROWS, self._basis.is_amount])
        self._statistics = Statistics.of_checked(amounts, amounts.shape[1])
        self._has_gaps = np.isnan(codes).any(axis=0)
        self._levels = self._level_space(self._basis.shares(self._basis.locate(codes))).chart(self._basis)
        self._usual = _Usual(self._place(codes), "euclidean", n_jobs, device)

    def _level_space(self, shares: Array) -> Space:
        """A mismatch is as far as two random z-scores are, and a new level as far as it is surprising."""
        axes = []
        for column in np.flatnonzero(~self._basis.is_amount).tolist():
            *known, other, _ = own = shares[self._basis.slots_of(column)]
            axes += [
                Axis(column, positions) for positions in np.sqrt(2) * level_points(np.r_[known, 0, 0], p=2).T
            ]
            axes.append(
                Axis(column, np.eye(1, len(own), len(known))[0] * _surprise(other + 1 / (self._rows + 1)))
            )
        columns = np.array([axis.column for axis in axes], int)
        return Space(columns, np.ones(len(axes)), [axis.positions for axis in axes])

    def _place(self, codes: Array) -> Array:
        amounts, gaps = codes[:, self._basis.is_amount], np.isnan(codes)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = np.nan_to_num(self._statistics.z_scores(amounts)).clip(-_FURTHEST, _FURTHEST)
        # A constant column has no z-scores, and one that never had a gap needs no axis for them.
        is_constant = ~(self._statistics.shrunk_deviations > 0)
        departures = (np.abs(amounts - self._statistics.minimum)[:, is_constant] > 0).sum(axis=1)
        novelties = departures * _surprise(1 / (self._rows + 1)) ** 2 + gaps[:, ~self._has_gaps].sum(axis=1)
        levels = self._levels.place(self._basis.locate(codes))
        return np.column_stack([scores, levels, gaps[:, self._has_gaps], np.sqrt(novelties)])

    def scores(self, queries: Precedents) -> Array:
        return self._usual.scores(self._place(queries.codes))


class Familiarity:
    """Distance to the nearest rows, set against the rows' own distances. Each text is judged apart."""

    def __init__(self, rows: Precedents, n_jobs: int | None, device: str) -> None:
        texts = rows.schema.text_columns
        self._judges: list[_TextJudge | _TableJudge] = [_TextJudge(rows, at, n_jobs) for at in texts]
        if len(texts) < len(rows.schema.used):
            self._judges.append(_TableJudge(rows, n_jobs, device))

    def scores(self, queries: Precedents) -> Array:
        """For each query, the share of rows that are at least as far from their own neighbours."""
        least: Array = np.min([judge.scores(queries) for judge in self._judges], axis=0)
        # The chance that one of so many independent judges would score an ordinary row so low.
        return least if len(self._judges) == 1 else 1 - (1 - least) ** len(self._judges)

    def accepts(self, queries: Precedents, false_alarm_rate: float) -> Array:
        if not isinstance(false_alarm_rate, Real) or not 0 < false_alarm_rate < 1:
            raise ValueError(
                f"false_alarm_rate must be a share between 0 and 1, such as 0.05, not {false_alarm_rate!r}."
            )
        return self.scores(queries) > false_alarm_rate
