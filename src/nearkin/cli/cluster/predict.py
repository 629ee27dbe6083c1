"""`nearkin predict` on a cluster: from a divided table, or with a small model on divided queries."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from dask.task_spec import TaskRef

from nearkin.cli.cluster.files import is_divided, query_parts, source_parts
from nearkin.cli.cluster.streaming import answered, session
from nearkin.cli.columns import Column
from nearkin.cli.inputs import declared_kinds
from nearkin.cli.measuring import describe_columns, describe_measure
from nearkin.cli.notes import counted, note
from nearkin.cli.options import Goal, Output, Source
from nearkin.cli.output import write_blocks
from nearkin.cli.predict import Asked, Doubts, Wishes, describe_positive, positive_class, result_columns
from nearkin.cli.saved import checked_model, is_saved
from nearkin.cli.sizes import need_a_cluster
from nearkin.cli.training import check_unweighted, describe_model, describe_task, read_examples, read_settings
from nearkin.distributed import parts
from nearkin.distributed.cluster import Graph, shared, task
from nearkin.distributed.gathering import concatenated
from nearkin.distributed.models import SAMPLE_ROWS, VotePlan
from nearkin.learning.models import Answers, Model
from nearkin.learning.targets import Target
from nearkin.loading import load
from nearkin.tables import Schema, Table

_BLOCK = 2**15


class _Predictor(NamedTuple):
    whole: Schema
    searched: Schema
    target: Target
    ask: Callable[[Graph, list[TaskRef]], Sequence[TaskRef]]
    block_size: Callable[[int], int]


def predict_file(
    source: Source, goal: Goal, query: Path | None, wishes: Wishes, output: Output, scheduler: str | None
) -> None:
    if query is None:
        raise ValueError("On a cluster, give the rows to predict, with --query FILE.")
    if wishes.explain:
        raise ValueError("--explain is not done on a cluster. Take some of the rows to a smaller file.")
    with session(scheduler):
        predictor = _of_shards(source, goal) if _is_large(source.file) else _in_memory(source, goal)
        positive, doubts = positive_class(predictor.target, wishes), Doubts()
        queries = query_parts(query, source, predictor.whole, predictor.searched, predictor.block_size)

        def blocks() -> Iterator[tuple[Asked, Answers]]:
            for first, block, answers in answered(queries, predictor.ask):
                rows = np.arange(len(block.table))
                doubts.add(answers, first + rows)
                yield Asked(block.table, rows, block.carried, first), answers

        def written(asked: Asked, answers: Answers) -> tuple[list[Column], int]:
            columns, order = result_columns(answers, asked, predictor.target, positive, wishes.rank, output)
            return columns, len(order)

        describe_positive(predictor.target, positive)
        write_blocks(starmap(written, [_together(blocks())] if wishes.rank else blocks()), output)
        doubts.describe()


def _together(blocks: Iterator[tuple[Asked, Answers]]) -> tuple[Asked, Answers]:
    """A ranking needs every answer at once, though of the queries' columns only the carried ones."""
    asked, answers = zip(*blocks, strict=True)
    table = concatenated(*(each.table for each in asked))
    return Asked(table, np.arange(len(table)), asked[0].carried), Answers.joined(answers)


def _is_large(path: Path) -> bool:
    if is_saved(path) or not is_divided(path):
        return False
    return path.stat().st_size > parts.PART_BYTES // 2 or need_a_cluster([path])


def _in_memory(source: Source, goal: Goal) -> _Predictor:
    if is_saved(source.file):
        describe_model(model := checked_model(load(source.file), source, goal))
    else:
        examples, settings = read_examples(source, goal)
        describe_model(model := settings.fit_all(examples, None), examples, was_tuned=settings.k is None)
    remote = shared(model)

    def ask(graph: Graph, blocks: list[TaskRef]) -> list[TaskRef]:
        return [graph.add(_answer, remote, block) for block in blocks]

    return _Predictor(model.whole_schema, model.schema, model.target, ask, lambda count: _BLOCK)


@task
def _answer(model: Model, queries: Table) -> Answers:
    return model.answer(queries, familiarity=True)


def _of_shards(source: Source, goal: Goal) -> _Predictor:
    name, settings = read_settings(goal)
    pieces = source_parts(source)
    if goal.distance.weight:
        check_unweighted(goal, parts.load_table(pieces[0]).names)
    plan = VotePlan.of(pieces, name, goal.task, *settings, declared_kinds(source))
    target = Target(np.empty(0, np.int64), plan.code.classes)
    if plan.measure:
        describe_measure(plan.measure)
    else:
        describe_columns(plan.schema, "Learned distance")
    describe_task(plan.code.name, target)
    how = "Using" if goal.k else f"Chosen on {counted(min(plan.n_rows, SAMPLE_ROWS), 'row')}:"
    note(f"{how} {plan.choice}. All {counted(plan.n_rows, 'row')} with a target can vote.")
    ask = partial(plan.answers, familiarity=True)
    return _Predictor(plan.whole_schema, plan.schema, target, ask, plan.block_size)
