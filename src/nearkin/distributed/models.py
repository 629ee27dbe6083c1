"""Predictions from training rows that are spread over a Dask cluster."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from dask.delayed import Delayed
from dask.task_spec import TaskRef

from nearkin.compiled.tiles import Array
from nearkin.distributed.cluster import Graph, shared, task
from nearkin.distributed.electorates import Electorate, LearnedElectorate, PlainElectorate
from nearkin.distributed.fitting import divided
from nearkin.distributed.gathering import gather
from nearkin.distributed.parts import about_some_row
from nearkin.distributed.queries import Check, query_blocks
from nearkin.distributed.rounds import Rounds, as_dask_array
from nearkin.distributed.targets import TargetCode, read_target, survey_labelled
from nearkin.distributed.voters import Voters, VoterSearch
from nearkin.learning.models import Answers, Task, fit_model
from nearkin.learning.models.learned import LearnedModel
from nearkin.learning.models.plain import PlainModel
from nearkin.measures import FittedMeasure, Metric
from nearkin.search.arguments import checked_count
from nearkin.tables import IgnoredColumnWarning, Kinds, Schema, Table
from nearkin.tables.reading import conformed

SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class VotePlan:
    """A divided table that is ready to vote, to which `ShardedModel` and the command line put their tasks."""

    n_rows: int
    code: TargetCode
    measure: FittedMeasure | None
    """None if the distance is learned."""
    whole_schema: Schema
    schema: Schema
    k: int
    choice: str
    electorate: Delayed
    rounds: Rounds

    @classmethod
    def of(
        cls,
        data: Any,
        target: Any,
        task: Task | None,
        metric: Metric | None,
        k: int | None,
        votes: str | None,
        kinds: Kinds | None,
        persist: bool | None = None,
        sample_size: int = SAMPLE_ROWS,
    ) -> Self:
        size = checked_count(sample_size, 2**31, "sampled ")
        with about_some_row():  # Rows are counted without those that have no target.
            survey = survey_labelled(divided(data), target, kinds or getattr(metric, "kinds", None))
            witness, n_rows = survey.witness(kinds), survey.starts[-1]
            code, whole_schema = read_target(survey, witness, target, task), Schema.of_table(witness)
            features = witness.drop([code.name])
            size = min(n_rows, size if k is None else max(size, checked_count(k, n_rows)))
            is_learned = metric is None and k is None and votes is None
            measure = None if is_learned else survey.without(code.name).fit(metric or "gower", features)

            graph, drawn = Graph(), np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
            [sample] = gather(graph, survey, [drawn])
            schema = Schema.fit(features) if is_learned else Schema.of_table(features)  # The first warns.
            fitted = graph.add(_fit, sample, schema, code, measure, k, votes)
            [electorate], graph = graph.persist([fitted]), Graph()
            [(schema, chosen_k, choice)] = graph.compute([graph.add(_describe, electorate)])
            rounds = Rounds.of(survey, electorate, 2 * len(schema.used), persist)
        return cls(n_rows, code, measure, whole_schema, schema, chosen_k, choice, electorate, rounds)

    def block_size(self, n_queries: int) -> int:
        """How many queries to take round the shards together."""
        return self.rounds.block_size(n_queries, self.k)

    def answers(self, graph: Graph, blocks: Sequence[TaskRef], familiarity: bool = False) -> list[TaskRef]:
        """Add the tasks that give the `Answers` to each block of queries."""
        searched = [graph.add(_searched, self.electorate, block) for block in blocks]
        voters = self.rounds.search(graph, shared(VoterSearch(self.k)), searched)
        pairs = zip(blocks, voters, strict=True)
        return [graph.add(_count, self.electorate, *pair, familiarity) for pair in pairs]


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
        self._plan = plan = VotePlan.of(data, target, task, metric, k, votes, kinds, persist, sample_size)
        self.measure, self.k, self.classes_ = plan.measure, plan.k, plan.code.classes

    def __len__(self) -> int:
        return self._plan.n_rows

    def __repr__(self) -> str:
        plan = self._plan
        source = f"{len(self):,} rows in {len(plan.rounds.shards):,} shards"
        return f"<ShardedModel of {plan.code.name!r} from {source}, {plan.choice}>"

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

    def _ask(self, Q: Any, like: Array, finish: Callable[..., Array], *settings: Any) -> Any:
        graph, plan = Graph(), self._plan
        blocks, lengths, is_lazy = query_blocks(graph, Q, Check(plan.measure or plan.schema), plan.block_size)
        results = [graph.add(finish, answers, *settings) for answers in plan.answers(graph, blocks)]
        if is_lazy:
            return as_dask_array(graph, results, lengths, like)
        return np.concatenate(graph.compute(results))


@task
def _fit(sample: Table, schema: Schema, code: TargetCode, *settings: Any) -> Electorate:
    features, target = code.split(sample)
    with warnings.catch_warnings(action="ignore", category=IgnoredColumnWarning):  # The client gives those.
        model = fit_model(conformed(features, schema), target, *settings)
    if isinstance(model, LearnedModel):
        return LearnedElectorate(model, code)
    assert isinstance(model, PlainModel)
    return PlainElectorate(model, code)


def _describe(electorate: Electorate) -> tuple[Schema, int, str]:
    return electorate.model.schema, electorate.model.k, electorate.model.choice


@task
def _searched(electorate: Electorate, queries: Any) -> Any:
    return electorate.searched(queries)


@task
def _count(electorate: Electorate, queries: Any, voters: Voters, familiarity: bool) -> Answers:
    answers = electorate.count(queries, voters)
    return answers._replace(familiarity=electorate.model.familiarity(queries)) if familiarity else answers
