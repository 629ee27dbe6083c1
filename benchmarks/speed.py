"""Search speed against the peers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from scipy.spatial.distance import cdist

from benchmarks import contestants, data
from benchmarks.agreement import check_exact, plain_gower, sample_of, share_right
from benchmarks.contestants import Job, faiss_flat, faiss_one_thread, gower_package, on_first, scikit_learn
from benchmarks.machine import Settings
from benchmarks.race import Contestant, Lap, race
from benchmarks.results import Row, Target


class Outcome(NamedTuple):
    """A finished race in which our answers were right."""

    ours: Lap
    peers: list[Lap]
    peers_right: dict[str, float]

    def row(self, section: str, case: str, *targets: Target, time: str = "search", peer: str = "") -> Row:
        """Our `time` against that of the fastest peer whose name starts with `peer`."""
        laps = (lap for lap in self.peers if lap.name.startswith(peer))
        best = min(laps, key=lambda lap: getattr(lap, time))
        ours, theirs = getattr(self.ours, time), getattr(best, time)
        return Row(section, case, ours, best.name, theirs, targets, peer_right=self.peers_right[best.name])


def contest(
    job: Job, peers: Sequence[Contestant], plain: Callable[[Any, Any], Any] | None = None, floor: float = 0
) -> Outcome:
    """`plain` gives the true distances from queries to rows, for a measure that is not known here.

    `floor` is the absolute error of those distances.
    """
    ours, laps = race(contestants.nearkin(job), peers)
    sample = sample_of(job.queries.shape[0])
    if plain:
        truth = plain(job.queries[sample], job.rows)
    elif job.metric == "gower":
        truth = plain_gower(job.queries.iloc[sample], job.rows)
    else:
        truth = cdist(job.queries[sample], job.rows, job.metric.replace("manhattan", "cityblock"))
    for distances, ids in ours.answers:
        check_exact(truth, distances[sample], ids[sample], job.k, floor)

    def right(lap: Lap) -> float:
        _, ids = lap.answers[-1]
        answered = sample < len(ids)
        return share_right(truth[answered], ids[sample[answered]])

    return Outcome(ours, laps, {lap.name: right(lap) for lap in laps})


def job_on(table: Any, metric: str, settings: Settings) -> Job:
    """The last rows of the table are the queries."""
    return Job(table[: -settings.queries], table[-settings.queries :], metric, settings.threads)


def points_job(metric: str, kind: str, columns: int, dtype: str, settings: Settings) -> Job:
    return job_on(data.points(kind, settings.rows + settings.queries, columns, dtype), metric, settings)


def euclidean_peers(job: Job, kind: str) -> list[Contestant]:
    flat = partial(faiss_flat, job, inner_product=kind == "embeddings")
    # The trees are several times slower than brute force on the other kinds of data.
    algorithms = ["brute", "kd_tree"] if kind == "clustered" else ["brute"]
    return [flat(), flat(split=True), *(scikit_learn(job, algorithm) for algorithm in algorithms)]


def euclidean(kind: str, columns: int, dtype: str, case: str, settings: Settings) -> Iterator[Row]:
    job = points_job("euclidean", kind, columns, dtype, settings)
    outcome = contest(job, euclidean_peers(job, kind))
    avx2 = Target(1.5, "on AVX2")
    if settings.is_held:
        yield outcome.row("Euclidean, both sides held to AVX2", case, avx2)
        return
    targets = [Target(4), avx2] if settings.path == "avx2" else [Target(4)]
    yield outcome.row("Euclidean, search alone", case, *targets)
    yield outcome.row("Euclidean, with the build", case, Target(2), time="with_build")


def manhattan(kind: str, columns: int, dtype: str, case: str, settings: Settings) -> Iterator[Row]:
    job = points_job("manhattan", kind, columns, dtype, settings)
    outcome = contest(job, [on_first(512, job, faiss_flat)])
    yield outcome.row("Manhattan", case, Target(8))


def one_query(kind: str, columns: int, dtype: str, case: str, settings: Settings) -> Iterator[Row]:
    job = points_job("euclidean", kind, columns, dtype, settings)
    job = job._replace(queries=job.queries[:512], one_at_a_time=True)
    makers = [partial(make, inner_product=kind == "embeddings") for make in (faiss_flat, faiss_one_thread)]
    row = contest(job, [on_first(128, job, make) for make in makers]).row(
        "One query at a time", case, Target(2)
    )
    yield row._replace(ours=row.ours / len(job.queries), theirs=row.theirs / len(job.queries))


def large_k(kind: str, columns: int, dtype: str, case: str, settings: Settings) -> Iterator[Row]:
    job = points_job("euclidean", kind, columns, dtype, settings)._replace(k=min(1000, settings.rows))
    yield contest(job, euclidean_peers(job, kind)).row("Large k", f"{case}, k = {job.k:,}")


def gower(gaps: float | None, case: str, settings: Settings) -> Iterator[Row]:
    """On the generated frame with this share of gaps, or with None on Adult."""
    count = settings.rows + settings.queries
    job = job_on(data.adult(count) if gaps is None else data.mixed_frame(count, gaps), "gower", settings)
    packages = [on_first(32, job, gower_package), on_first(64, job, partial(gower_package, coded=True))]
    outcome = contest(job, [contestants.one_hot(job), *packages])
    whole = partial(outcome.row, "Gower", f"{case}: from the frame", time="with_build")
    yield outcome.row("Gower", f"{case}: search alone", Target(8), peer="scikit-learn")
    yield whole(Target(8), peer="scikit-learn")
    yield whole(Target(1000), peer="gower, object")
    yield whole(peer="gower, number")
