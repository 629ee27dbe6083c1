"""How well a recommender does on ratings that it has not seen, beside what needs no neighbours."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.products import Best
from nearkin.learning.recommending.ratings import Ratings
from nearkin.learning.recommending.tastes import Tastes
from nearkin.phrases import counted

_PARTS = 5


class Scores(NamedTuple):
    """Recall is the share of a user's held-out likes among their top n, averaged over users with any."""

    n: int
    users: int
    recall: float
    popular_recall: float
    ratings: int = 0
    rmse: float | None = None
    usual_rmse: float | None = None
    """From the mean rating and each user's and item's offset alone."""

    def __repr__(self) -> str:
        text = f"Recall@{self.n} {self.recall:.3f} over {counted(self.users, 'user')}"
        text += f" (popularity {self.popular_recall:.3f})"
        if self.rmse is not None:
            text += f"\nRMSE {self.rmse:.3f} over {counted(self.ratings, 'rating')}"
            text += f" (user and item means {self.usual_rmse:.3f})"
        return text


def hold_out(tastes: Tastes) -> tuple[Tastes, Ratings]:
    """All but each user's last fifth, and that fifth. Without times, it is a fixed random fifth."""
    ratings = tastes.ratings
    times = np.random.default_rng(0).random(len(ratings)) if ratings.times is None else ratings.times
    counts = np.bincount(ratings.users)
    from_end = np.cumsum(counts)[ratings.users] - np.arange(len(ratings))
    is_held = np.empty(len(ratings), bool)
    is_held[np.lexsort((times, ratings.users))] = from_end <= counts[ratings.users] // _PARTS
    if not is_held.any():
        raise ValueError(
            f"No user has {_PARTS} ratings, so there is no fifth to hold out. Give other ratings."
        )
    return replace(tastes, ratings=ratings.take(~is_held)), ratings.take(is_held)


def without_known(held: Ratings, known: Ratings) -> Ratings:
    """A pair that the model holds is never recommended, and its own rating flatters its prediction."""
    users, items = _coded(held, known)
    width = len(known.item_ids) + 1
    is_known = np.isin(users * width + items, known.users.astype(np.int64) * width + known.items)
    if is_known.all():
        raise ValueError(
            "The model holds every one of the held-out ratings. Fit it without them, or give none, to hold "
            "out each user's last fifth."
        )
    if is_known.any():
        warnings.warn(
            f"Left out {is_known.sum():,} of {len(held):,} held-out ratings, since the model holds a rating "
            "by the same user of the same item.",
            stacklevel=3,
        )
    return held.take(np.flatnonzero(~is_known))


def _coded(held: Ratings, known: Ratings) -> tuple[Array, Array]:
    """Each held-out rating's user and item as the model codes them, or -1."""
    users = known.user_ids.find(held.user_ids.values.tolist())[held.users]
    return users.astype(np.int64), known.item_ids.find(held.item_ids.values.tolist())[held.items]


def score(tastes: Tastes, held: Ratings, n: int, job: Job) -> Scores:
    """Users and items that the model lacks count too: they get its fallbacks, or are missed."""
    (users, items), width = _coded(held, tastes.ratings), len(tastes.ratings.item_ids)
    is_like = tastes.strengths(held.values) > 0
    if not is_like.any():
        raise ValueError(
            "None of the held-out ratings is a like, so no list can be scored. Give more of them."
        )
    _, firsts, rows, totals = np.unique_all(held.users[is_like])

    def recall(best: Best) -> float:
        lists, places = np.nonzero(np.arange(best.columns.shape[1]) < best.counts[:, None])
        found = np.isin(
            rows * (width + 1) + items[is_like], lists * (width + 1) + best.columns[lists, places]
        )
        return float(np.mean(np.bincount(rows, found) / totals))

    likers = users[is_like][firsts]
    lists = tastes.likes.for_users(likers, n, job).best, tastes.likes.popular(likers, n)
    scores = Scores(n, len(likers), recall(lists[0]), recall(lists[1]))
    if tastes.feedback != "ratings":
        return scores
    is_rated = held.values == held.values
    pairs = users[is_rated], items[is_rated]

    def rmse(predicted: Array) -> float:
        return float(np.sqrt(np.mean((predicted - held.values[is_rated]) ** 2)))

    return scores._replace(
        ratings=len(pairs[0]),
        rmse=rmse(tastes.estimates.predict(*pairs, job)),
        usual_rmse=rmse(tastes.estimates.usual(*pairs)),
    )
