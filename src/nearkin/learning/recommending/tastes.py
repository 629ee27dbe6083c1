"""All that a fitted recommender holds. It never changes, so a query sees one moment whatever is added."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.estimates import Estimates
from nearkin.learning.recommending.ids import Ids
from nearkin.learning.recommending.likes import Likes
from nearkin.learning.recommending.ratings import Ratings
from nearkin.learning.recommending.roles import Columns, Feedback
from nearkin.learning.recommending.titles import Catalogue

_LIKED_FROM = 0.7  # of the way up the scale: 4 stars of 5, or 8 points of 10
_FEW_LIKES = 0.05


@dataclass(frozen=True)
class Tastes:
    ratings: Ratings
    columns: Columns
    feedback: Feedback
    min_like: float | None
    n_neighbors: int
    titles: Array | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without what has been worked out from the ratings."""
        return vars(replace(self))

    def strengths(self, values: Array) -> Array:
        """How much of a like each value is, or 0."""
        is_like = values > 0 if self.min_like is None else values >= self.min_like
        return np.log2(1 + np.where(is_like, values, 0)) if self.feedback == "counts" else is_like

    @cached_property
    def likes(self) -> Likes:
        return Likes(self.ratings, self.strengths(self.ratings.values), self.n_neighbors)

    @cached_property
    def estimates(self) -> Estimates:
        if self.feedback != "ratings":
            raise ValueError(f"There are no ratings to predict from, only {self.feedback}. Use recommend.")
        return Estimates(self.ratings)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.ratings.item_ids, self.titles)

    def with_ratings(self, later: Ratings) -> Self:
        return self._holding(self.ratings.joined(later, add_up=self.feedback == "counts"))

    def with_titles(self, ids: Ids, titles: Array) -> Self:
        ratings, places = self.ratings.with_items(ids)
        held = self._holding(ratings).titles
        every = np.full(len(ratings.item_ids), "", object) if held is None else held.copy()
        every[places] = titles
        return replace(self, ratings=ratings, titles=every)

    def _holding(self, ratings: Ratings) -> Self:
        """With ratings over these items or more."""
        titles, old = self.titles, self.ratings.item_ids
        if titles is not None and ratings.item_ids is not old:
            titles = np.full(len(ratings.item_ids), "", object)
            titles[ratings.item_ids.find(old.values.tolist())] = self.titles
        return replace(self, ratings=ratings, titles=titles)


def usual_min_like(values: Array) -> float:
    """The lowest rating that is a like, on a scale that is taken to include 1."""
    low, high = min(np.nanmin(values), 1), max(np.nanmax(values), 1)
    min_like = float(
        f"{low + _LIKED_FROM * (high - low):.12g}"
    )  # so that 7 of 0 to 10 is not lost to rounding
    if (likes := np.count_nonzero(values >= min_like)) < _FEW_LIKES * len(values):
        warnings.warn(
            f"Only {likes:,} of {len(values):,} ratings are likes, which on a scale of {low:g} to {high:g} "
            f"start at {min_like:g}. Correct any stray ratings, or set min_like.",
            stacklevel=3,
        )
    return min_like
