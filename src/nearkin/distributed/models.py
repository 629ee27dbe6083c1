"""Predictions from training rows that are spread over a Dask cluster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from nearkin.compiled.tiles import Array
from nearkin.distributed.cluster import Graph, shared, task
from nearkin.distributed.electorates import Electorate, LearnedElectorate, PlainElectorate, TargetCode
from nearkin.distributed.fitting import Survey
from nearkin.distributed.gathering import gather
from nearkin.distributed.index import Check, query_blocks, surveyed
from nearkin.distributed.parts import about_some_row
from nearkin.distributed.rounds import Rounds, as_dask_array
from nearkin.distributed.voters import Voters, VoterSearch
from nearkin.learning.models import Answers, Examples, Task, fit_model
from nearkin.learning.models.learned import LearnedModel
from nearkin.learning.models.plain import PlainModel
from nearkin.measures import Metric
from nearkin.search.arguments import checked_count
from nearkin.tables import ColumnSpec, Kinds, Schema, Table
from nearkin.tables.columns import object_array
from nearkin.tables.reading import conformed

SAMPLE_ROWS = 100_000


class ShardedModel:
    """Predicts one column of a divided table from the votes of its nearest rows, wherever they are.

    The distance and the vote are learned on a sample, unless any of `metric`, `k` and `votes` is given.
    The distance is then Gower's or `metric`, fitted over all the shards, and only `k` and `votes` are tuned
    on the sample, if they are left open. Rows with a gap in the target take no part.

    Parameters
    ----------
    data, kinds, persist
        As for `ShardedIndex`.
    target
        The column to predict.
    task
        "classification" or "regression". By default, guessed from the target.
    votes
        "uniform", "distance" or "distance_squared".
    sample_size
        The most rows to learn from. They are drawn with a fixed seed, and never leave the workers.
    """

    def __init__(
        self,
        data: Any,
        target: Any,
        *,
        task: Task | None = None,
        metric: Metric | None = None,
        k: int | None = None,
        votes: str | None = None,
        kinds: Kinds | None = None,
        persist: bool | None = None,
        sample_size: int = SAMPLE_ROWS,
    ) -> None:
        survey = surveyed(data, kinds or getattr(metric, "kinds", None), required=target)
        with about_some_row():
            witness = survey.census.witness().with_kinds(kinds)
            code, sizes, ends = _read_target(survey, witness, target, task)
            features = witness.drop([code.spec.name])
        self._length = survey.starts[-1]
        if k is not None:
            checked_count(k, len(self))
        is_learned = metric is None and k is None and votes is None
        measure = None if is_learned else survey.without(code.spec.name).fit(metric or "gower", features)

        graph, size = Graph(), min(len(self), max(checked_count(sample_size, 2**31, "sampled "), k or 0))
        [sample] = gather(graph, survey, [np.sort(np.random.default_rng(0).choice(len(self), size, False))])
        with about_some_row():
            self.whole_schema, schema = Schema.of_table(witness), Schema.of_table(features)
        fitted = graph.add(_fit, sample, schema, code, sizes, ends, measure, k, votes)
        [self._electorate] = graph.persist([fitted])
        graph = Graph()
        [(self.schema, self.k, self.choice)] = graph.compute([graph.add(_describe, self._electorate)])
        self.measure, self.target, self.classes_ = measure, code.spec.name, code.classes
        self._rounds = Rounds.of(survey, self._electorate, 2 * len(self.schema.used), persist)

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        shards = len(self._rounds.shards)
        return (
            f"<ShardedModel of {self.target!r} from {len(self):,} rows in {shards:,} shards, {self.choice}>"
        )

    def predict(self, Q: Any) -> Any:
        """Each query's number or label, or NaN or None if no row has a column in common with it.

        Lazy queries get a Dask array.
        """
        like = np.empty(0, float if self.classes_ is None else object)
        return self._ask(Q, like, Answers.predictions, self.classes_)

    def predict_proba(self, Q: Any) -> Any:
        """Each class's chance, in the order of `classes_`. A query with no prediction has NaN."""
        if self.classes_ is None:
            raise ValueError("This model predicts a number, which has no chances. Use predict.")
        return self._ask(Q, np.empty((0, len(self.classes_))), Answers.probabilities)

    def block_size(self, n_queries: int) -> int:
        """How many queries to take round the shards together."""
        return self._rounds.block_size(n_queries, self.k)

    def add_answers(
        self, graph: Graph, blocks: Sequence[TaskRef], familiarity: bool = False
    ) -> list[TaskRef]:
        """Add the tasks that give the `Answers` to each block of queries."""
        searched = [graph.add(_searched, self._electorate, block) for block in blocks]
        voters = self._rounds.search(graph, shared(VoterSearch(self.k)), searched)
        pairs = zip(blocks, voters, strict=True)
        return [graph.add(_count, self._electorate, *pair, familiarity) for pair in pairs]

    def _ask(self, Q: Any, like: Array, *finish: Any) -> Any:
        graph = Graph()
        check = Check(self.measure or self.schema)
        blocks, lengths, is_lazy = query_blocks(graph, Q, check, self.block_size)
        results = [graph.add(finish[0], answers, *finish[1:]) for answers in self.add_answers(graph, blocks)]
        return (
            as_dask_array(graph, results, lengths, like)
            if is_lazy
            else np.concatenate(graph.compute(results))
        )


def _read_target(
    survey: Survey, witness: Table, target: Any, task: Task | None
) -> tuple[TargetCode, Array | None, tuple[float, float] | None]:
    """How to read it, and the rows of each class or else the least and greatest number."""
    name = witness.resolve(target)
    tally = survey.census.tallies[name]
    # The task is guessed from how often values repeat, which the witness does not show.
    column = tally.miniature()
    table = Table([name, (name,)], [column] * 2, len(column), named=witness.named)
    table = table.with_kinds({name: "nominal"} if witness.kinds[name] in ("nominal", "ordered") else None)
    if len(witness.names) == 1:
        table = table.select([name])
    read = Examples.of(table, name, task).target
    if read.classes is None:
        spec = ColumnSpec.fit(name, table.with_kinds({name: "numeric"}).profile(0))
        return TargetCode(spec, None), None, (read.values.min(), read.values.max())
    if not tally.is_whole:
        raise ValueError(
            f"The target {name!r} has too many classes to list. Group them, or predict a number."
        )
    spec = ColumnSpec.fit(name, table.with_kinds({name: "nominal"}).profile(0))
    spec = replace(spec, scale=None, is_number=False)  # so that numbers get positions too
    codes = spec.encode(replace(tally.column, codes=np.arange(len(tally.counts), dtype=np.int32)))
    sizes = np.bincount(codes.astype(np.int64), tally.counts, len(spec.levels))
    return TargetCode(spec, object_array(spec.levels)), sizes, None


@task
def _fit(
    sample: Table, schema: Schema, code: TargetCode, sizes: Array | None, ends: Any, *settings: Any
) -> Electorate:
    features, target = code.split(sample)
    model = fit_model(conformed(features, schema), target, *settings)
    if isinstance(model, LearnedModel):
        return LearnedElectorate(model, code, ends)
    assert isinstance(model, PlainModel)
    return PlainElectorate(model, code, sizes)


def _describe(electorate: Electorate) -> tuple[Schema, int, str]:
    return electorate.model.schema, electorate.model.k, electorate.model.choice


@task
def _searched(electorate: Electorate, queries: Any) -> Any:
    return electorate.searched(queries)


@task
def _count(electorate: Electorate, queries: Any, voters: Voters, familiarity: bool) -> Answers:
    answers = electorate.count(queries, voters)
    return answers._replace(familiarity=electorate.model.familiarity(queries)) if familiarity else answers
