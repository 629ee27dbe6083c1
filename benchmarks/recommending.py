"""The recommender: speed against implicit's item kNN, memory, and accuracy on MovieLens.

`python -m benchmarks.recommending` prints the table of accuracy in docs/recommendations.md.
"""

import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender, ItemItemRecommender
from scipy.sparse import csr_matrix

import nearkin as nk
from benchmarks import data
from benchmarks.agreement import Disagreement
from benchmarks.machine import Settings
from benchmarks.pairs import calling
from benchmarks.race import ROUNDS, Contestant, race, timed
from benchmarks.results import Row, Target

SECTION = "Recommendations"
N, LIKED_FROM = 10, 4
MB = 1e6


def movielens() -> tuple[pd.DataFrame, pd.DataFrame]:
    """GroupLens's ratings, without each user's last fifth by time, and that fifth."""
    ratings = pd.read_csv(data.real_file("ml-latest-small/ratings.csv"))
    ratings = ratings.sort_values(["userId", "timestamp", "movieId"])
    by_user = ratings.groupby("userId")
    is_held = by_user.cumcount(ascending=False) < by_user["rating"].transform("size") // 5
    return ratings[~is_held], ratings[is_held]


def long_tailed(scale: int) -> pd.DataFrame:
    """So many times MovieLens's users and about its ratings, with items growing as the square root."""
    rng = np.random.default_rng(0)
    users, items = 610 * scale, int(9742 * scale**0.5)
    counts = np.minimum(20 + rng.lognormal(4.2, 1.3, users), 3000).astype(int)
    appeal = (np.arange(items) + 50.0) ** -1.1
    chosen = rng.permutation(items)[rng.choice(items, counts.sum(), p=appeal / appeal.sum())]
    frame = pd.DataFrame({"userId": np.repeat(np.arange(users), counts), "movieId": chosen}).drop_duplicates()
    stars = np.clip(np.round(rng.normal(7.3, 2, len(frame))), 1, 10) / 2
    return frame.assign(rating=stars, timestamp=rng.integers(10**9, 2 * 10**9, len(frame)))


def with_everything(column: str, scale: int) -> pd.DataFrame:
    """One more user who likes every item, or one more item that every user likes."""
    frame = long_tailed(scale)
    extra = frame.drop_duplicates("movieId" if column == "userId" else "userId")
    return pd.concat([frame, extra.assign(**{column: frame[column].max() + 1}, rating=5.0)])


def as_matrix(ratings: pd.DataFrame, values: np.ndarray, users: pd.Index, items: pd.Index) -> csr_matrix:
    places = users.get_indexer(ratings["userId"]), items.get_indexer(ratings["movieId"])
    matrix = csr_matrix((values.astype(float), places), (len(users), len(items)))
    matrix.eliminate_zeros()
    return matrix


def ids_of(ratings: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    return pd.Index(np.unique(ratings["userId"])), pd.Index(np.unique(ratings["movieId"]))


def fitted_implicit(kind: type, likes: csr_matrix, **settings: int) -> ItemItemRecommender:
    model = kind(**settings)
    with warnings.catch_warnings(action="ignore"):  # it warns of a conversion that it makes itself
        model.fit(likes, show_progress=False)
    return model


def speed(make: Callable[[], pd.DataFrame], case: str, settings: Settings) -> Iterator[Row]:
    """A fit and everyone's top 10. The peer is given the likes alone, as a matrix, which is not timed.

    By default it keeps 20 neighbours. nearkin keeps 100, starts from the frame, weighs likes by their
    times and finds the reasons. The second row gives both sides the matrix and 20 neighbours.
    """
    frame, threads = make(), settings.threads
    likes = as_matrix(frame, frame["rating"].to_numpy() >= LIKED_FROM, *ids_of(frame))

    def theirs(kind: type) -> Contestant:
        def run() -> object:
            model = fitted_implicit(kind, likes, num_threads=threads)
            return model.recommend(np.arange(likes.shape[0]), likes, N=N)

        return calling(f"implicit, {kind.__name__}", run)

    def ours(ratings: object, **options: int) -> Contestant:
        return calling(
            "nearkin", lambda: nk.Recommender(n_jobs=threads, **options).fit(ratings).recommend(n=N)
        )

    by_default, laps = race(ours(frame), [theirs(ItemItemRecommender), theirs(CosineRecommender)])
    alike = min(timed(ours(likes, n_neighbors=20).build())[0] for _ in range(ROUNDS))
    lists = by_default.answers[0].to_frame().rename(columns={"user": "userId", "item": "movieId"})
    unseen = frame["movieId"].nunique() - frame.groupby("userId")["movieId"].nunique()
    if len(lists) != unseen.clip(upper=N).sum() or len(lists.merge(frame, on=["userId", "movieId"])):
        raise Disagreement(f"not every user has {N} unseen items, or all that there are")
    fastest, case = min(laps, key=lambda lap: lap.search), f"{case}, {len(frame):,} ratings"
    for label, seconds in (
        ("each side's defaults", by_default.search),
        ("20 neighbours, from the matrix", alike),
    ):
        yield Row(SECTION, f"{case}: {label}", seconds, fastest.name, fastest.search, (Target(2),))


def memory(scale: int, case: str, settings: Settings) -> Iterator[Row]:
    frame = with_everything("userId", scale)
    nk.Recommender().fit(frame[:1000]).recommend()  # Imports and compiled code are not the model's.
    tracemalloc.start()
    try:
        nk.Recommender(n_jobs=settings.threads).fit(frame).recommend(n=N)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    size = frame.memory_usage(index=False).sum()
    yield Row("Memory", case, peak / MB, "the frame of ratings", size / MB, unit="MB", is_budget=True)


CASES: list[tuple[str, Callable[[str, Settings], Iterator[Row]]]] = [
    ("MovieLens", partial(speed, lambda: movielens()[0])),
    ("long-tailed, 10x", partial(speed, partial(long_tailed, 10))),
    ("long-tailed, 100x", partial(speed, partial(long_tailed, 100))),
    ("10x, one user likes every item", partial(speed, partial(with_everything, "userId", 10))),
    ("10x, every user likes one item", partial(speed, partial(with_everything, "movieId", 10))),
    *((f"Recommender's peak, long-tailed, {scale}x", partial(memory, scale)) for scale in (10, 100)),
]


def baselines(likes: csr_matrix, stars: csr_matrix) -> Iterator[tuple[str, np.ndarray]]:
    """Each method's score for every user and item."""
    yield "Most liked", np.tile(likes.sum(axis=0).A1, (likes.shape[0], 1))
    for kind, matrix, what in (
        (ItemItemRecommender, likes, "likes"),
        (CosineRecommender, stars, "ratings"),
        (CosineRecommender, likes, "likes"),
        (BM25Recommender, likes, "likes"),
    ):
        for k in (20, 100):
            similarity = fitted_implicit(kind, matrix, K=k).similarity
            yield f"implicit's {kind.__name__} on {what}, K = {k}", (matrix @ similarity).toarray()


def accuracy() -> Iterator[tuple[str, float, float | None]]:
    """Each method's recall and RMSE. These are worked out here, and not by `Recommender.evaluate`."""
    training, held = movielens()
    users, items = ids_of(training)
    relevant = held[held["rating"] >= LIKED_FROM]

    def recall(top_users: np.ndarray, top_items: np.ndarray) -> float:
        top = pd.MultiIndex.from_arrays([top_users, top_items])
        found = pd.MultiIndex.from_frame(relevant[["userId", "movieId"]]).isin(top)
        return float(pd.Series(found).groupby(relevant["userId"].to_numpy()).mean().mean())

    def rmse(predicted: np.ndarray) -> float:
        return float(np.sqrt(np.mean((predicted - held["rating"].to_numpy()) ** 2)))

    for name, ratings in (
        ("nearkin", training),
        ("nearkin, without times", training.drop(columns="timestamp")),
    ):
        model = nk.Recommender().fit(ratings)
        top = model.recommend(n=N)
        yield name, recall(top["user"], top["item"]), rmse(model.predict(held))
    stars = as_matrix(training, training["rating"].to_numpy(), users, items)
    for name, scores in baselines((stars >= LIKED_FROM).astype(float), stars):
        best = np.argsort(np.where(stars.toarray() > 0, np.inf, -scores), axis=1, kind="stable")[:, :N]
        yield name, recall(users.repeat(N), items[best.ravel()]), None


if __name__ == "__main__":
    print(f"| Method | Recall@{N} | RMSE |\n|---|---|---|")
    for name, recalled, error in accuracy():
        print(f"| {name} | {recalled:.3f} | {'' if error is None else f'{error:.3f}'} |")
