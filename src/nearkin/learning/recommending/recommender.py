"""The public face: settings, ids and titles in, and lists of items out."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np

from nearkin.compiled.memory import require_memory
from nearkin.compiled.threads import Job, count_threads
from nearkin.compiled.tiles import Array
from nearkin.learning.parameters import checked_whole
from nearkin.learning.recommending.ids import Ids
from nearkin.learning.recommending.likes import Ranking
from nearkin.learning.recommending.reading import read_first, read_more, read_pairs
from nearkin.learning.recommending.results import Recommendations
from nearkin.learning.recommending.roles import Columns, Feedback
from nearkin.learning.recommending.rows import Rows
from nearkin.learning.recommending.scoring import Scores, hold_out, score, without_known
from nearkin.learning.recommending.tastes import Tastes, usual_min_like
from nearkin.learning.recommending.titles import read_titles
from nearkin.phrases import counted
from nearkin.saving import Document, FilePath
from nearkin.tables.columns import object_array
from nearkin.tables.names import Name, listing, quoted

_BYTES_PER_RESULT = 100


class Recommender:
    """Recommends the items that are most like those a user liked, and says which likes those were.

    Two items are alike if the same people like both. Where there are times, recent likes count for more.

    Parameters
    ----------
    n_neighbors
        How many similar items each like votes for.
    min_like
        The lowest rating that is a like. By default, 70% of the way up the scale: 4 stars of 5.
    feedback
        "ratings", or "counts" of plays or purchases, which are all likes and add up. "auto" goes by the
        column's name and values, and raises an error where they leave doubt.
    user, item, rating, time, title
        A column's name or position, where it is not to be found by its name or order. False for
        `rating` or `time` means that there is none. `title` is a column of the table of items.
    n_jobs
        The number of threads. None uses the cores that the process is allowed.

    >>> rows = [("Ann", "Emma"), ("Ann", "Persuasion"), ("Bo", "Emma"), ("Cy", "Dracula")]
    >>> Recommender().fit(rows).recommend("Bo")
    user  rank  item        score  reason
    Bo    1     Persuasion  0.699  because you liked Emma
    Bo    2     Dracula     0.000  popular
    """

    def __init__(
        self,
        n_neighbors: int = 100,
        *,
        min_like: float | None = None,
        feedback: str = "auto",
        user: Name = None,
        item: Name = None,
        rating: Name = None,
        time: Name = None,
        title: Name = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.min_like, self.feedback, self.n_jobs = n_neighbors, min_like, feedback, n_jobs
        self.user, self.item, self.rating, self.time, self.title = user, item, rating, time, title
        self._tastes: Tastes | None = None

    def fit(self, ratings: Any, items: Any = None) -> Self:
        """Learn from rows of a user, an item and perhaps a rating and a time, or from a sparse matrix.

        `items` gives titles: a table with the items' ids and titles, or a dict from id to title.
        """
        n_neighbors, min_like = checked_whole("n_neighbors", self.n_neighbors), self.min_like
        if min_like is not None and not (isinstance(min_like, Real) and math.isfinite(min_like)):
            raise TypeError(f"min_like must be a number or None, not {min_like!r}.")
        chosen = {role: getattr(self, role) for role in Columns._fields}
        given, columns, feedback = read_first(Rows(ratings), chosen, self.feedback)
        settled = given.settled(add_up=feedback == "counts")
        if min_like is None and feedback == "ratings":
            min_like = usual_min_like(settled.values)
        self._tastes = self._titled(Tastes(settled, columns, feedback, min_like, n_neighbors), items)
        return self

    def partial_fit(self, ratings: Any = None, items: Any = None) -> Self:
        """Add ratings, titles or both. Users and items may be new, and a new rating replaces an older one.

        Answers are then those of a fit on all the rows, except that what counts as a like stays as it was.
        """
        if (tastes := self._tastes) is None:
            return self.fit(ratings, items)
        if ratings is not None and len((rows := Rows(ratings)).table):
            tastes = tastes.with_ratings(read_more(rows, tastes, self.rating is False))
        self._tastes = self._titled(tastes, items)
        return self

    def recommend(self, users: Any = None, n: int = 10) -> Recommendations:
        """The top n unseen items for one user, a list of users, or everyone.

        Popular items fill a list that similar ones do not, and the whole list of an unknown user.
        """
        tastes = self._fitted()
        known = tastes.ratings.user_ids
        if users is None:
            codes, ids = np.arange(len(known)), known.values
        else:
            given = _as_list(users, known)
            codes, ids = known.find(given), object_array(given)
            if (codes >= 0).all():
                ids = known.values[codes]
            else:
                ids[codes >= 0] = known.values[codes[codes >= 0]]
        ranking = tastes.likes.for_users(codes, _checked_n(n, len(codes), tastes), self._job())
        return Recommendations.of({"user": ids}, ranking, tastes.catalogue)

    def recommend_for(self, likes: Any, n: int = 10, *, seen: Any = ()) -> Recommendations:
        """The top n items for someone new, who likes these ids or titles and has `seen` those."""
        tastes = self._fitted()
        liked, seen = _find_items(likes, tastes), _find_items(seen, tastes)
        ranking = tastes.likes.for_likes(liked, seen, _checked_n(n, 1, tastes), self._job())
        return Recommendations.of({}, ranking, tastes.catalogue)

    def similar(self, items: Any = None, n: int = 10) -> Recommendations:
        """Up to n items that are most like one item, each of a list, or every item. The score is a cosine."""
        tastes = self._fitted()
        ids = tastes.ratings.item_ids.values
        codes = np.arange(len(ids)) if items is None else _find_items(items, tastes)
        best = tastes.likes.similar(codes, _checked_n(n, len(codes), tastes), self._job())
        np.minimum(best.values, 1, out=best.values)  # rounding can pass it
        return Recommendations.of({"similar_to": ids[codes]}, Ranking(best), tastes.catalogue)

    def predict(self, pairs: Any) -> Array:
        """The rating that each row's user would give its item. An unknown one counts as average."""
        tastes = self._fitted()
        return tastes.estimates.predict(*read_pairs(Rows(pairs), tastes), self._job())

    def evaluate(self, held_out: Any = None, n: int = 10) -> Scores:
        """Recall of the top n, and the error of predicted ratings, each beside a baseline.

        Without `held_out` ratings, each user's last fifth is held out from a copy of this model.
        """
        tastes = self._fitted()
        if held_out is None:
            tastes, held = hold_out(tastes)
        else:
            held = read_more(Rows(held_out), tastes, self.rating is False)
            held = without_known(held.settled(add_up=tastes.feedback == "counts"), tastes.ratings)
        return score(tastes, held, _checked_n(n, len(held.user_ids), tastes), self._job())

    def save(self, path: FilePath) -> None:
        """Write the model to a file that `nearkin.load` opens. It holds every rating."""
        from nearkin.learning.recommending.saving import FORMS

        self._fitted()
        Document.of(self, FORMS).save(path)

    @property
    def columns_(self) -> dict[str, Name]:
        """The column that was taken for each role, or None."""
        return self._fitted().columns._asdict()

    @property
    def feedback_(self) -> Feedback:
        """Whether the rows were taken as "ratings", "counts" or plain "likes"."""
        return self._fitted().feedback

    @property
    def min_like_(self) -> float | None:
        """The lowest value that is a like, or None if any above 0 is."""
        return self._fitted().min_like

    @property
    def users_(self) -> Array:
        return self._fitted().ratings.user_ids.values.copy()

    @property
    def items_(self) -> Array:
        """The ids of the items that have a rating or a title."""
        return self._fitted().ratings.item_ids.values.copy()

    def __contains__(self, user: Any) -> bool:
        """Whether it has ratings by this user."""
        return bool(self._fitted().ratings.user_ids.find([user])[0] >= 0)

    def __len__(self) -> int:
        """The pairs of a user and an item that it holds."""
        return 0 if self._tastes is None else len(self._tastes.ratings)

    def __repr__(self) -> str:
        if (tastes := self._tastes) is None:
            return "Recommender, not fitted"
        ratings = tastes.ratings
        noun = tastes.feedback.removesuffix("s")
        lines = [
            f"Recommender of {counted(len(ratings.item_ids), 'item')}, from {counted(len(ratings), noun)} by "
            + counted(len(ratings.user_ids), "user"),
            "Columns: " + ", ".join(f"{role}={quoted(name)}" for role, name in self.columns_.items()),
        ]
        if tastes.min_like is not None:
            likes = ratings.values[tastes.strengths(ratings.values) > 0]
            lowest = likes.min() if len(likes) else tastes.min_like
            lines.append(f"Likes: the {counted(len(likes), noun)} of {lowest:g} or more")
        if gaps := np.count_nonzero(np.isnan(ratings.values)):
            lines.append(f"Gaps: {gaps:,}, taken as seen but not rated")
        return "\n  ".join(lines)

    def _fitted(self) -> Tastes:
        if self._tastes is None:
            raise ValueError("This Recommender has no ratings yet. Call fit first.")
        return self._tastes

    def _job(self) -> Job:
        return Job(count_threads(self.n_jobs))

    def _titled(self, tastes: Tastes, items: Any) -> Tastes:
        if items is None:
            return tastes
        ids, titles = read_titles(items, tastes.columns.item, self.title)
        rated = tastes.ratings.item_ids
        if tastes.titles is None and (rated.find(ids.values.tolist()) < 0).all():
            titled, others = (listing(each.values.tolist(), 3) for each in (ids, rated))
            raise ValueError(
                f"No item with a title has a rating: the titles are for {titled}, and the ratings for "
                f"{others}. Give the column of ids the same name in both tables."
            )
        return tastes.with_titles(ids, titles)


def _checked_n(n: int, lists: int, tastes: Tastes) -> int:
    results = lists * min(checked_whole("n", n), len(tastes.ratings.item_ids))
    require_memory(results * _BYTES_PER_RESULT, f"{results:,} results", "Lower n, or ask for fewer lists.")
    return int(n)


def _as_list(given: Any, known: Ids) -> list[Any]:
    """One id or many. A tuple is one if it is a known id."""
    is_one = isinstance(given, str | bytes) or (isinstance(given, tuple) and given in known)
    if is_one or not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0:
        given = [given]
    ids = given.to_pylist() if hasattr(given, "to_pylist") else given
    return [id.item() if isinstance(id, np.generic | np.ndarray) else id for id in ids]


def _find_items(given: Any, tastes: Tastes) -> Array:
    return np.array(list(map(tastes.catalogue.find, _as_list(given, tastes.ratings.item_ids))), np.int64)
