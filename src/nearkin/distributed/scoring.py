"""A model that fits in memory, applied to a table that need not."""

from typing import Any

import numpy as np

from nearkin.distributed.cluster import Graph, capacity, current_client, shared, task
from nearkin.distributed.parts import load, parts_of, rows_of
from nearkin.distributed.rounds import as_dask_array, as_rows, lengths_of
from nearkin.measures.inputs import reading


def predict(model: Any, Q: Any) -> Any:
    """A Dask array of a fitted model's predictions, for queries in any form that `ShardedIndex` takes.

    Each worker is sent the model once. The first row is predicted at once, so that bad input fails here.
    """
    return _apply(model, "predict", Q)


def predict_proba(model: Any, Q: Any) -> Any:
    """The same for each class's chance."""
    return _apply(model, "predict_proba", Q)


def _apply(model: Any, method: str, Q: Any) -> Any:
    capacity(current_client())
    if (parts := parts_of(Q)) is None:
        raise TypeError(f"These queries are in memory, so call model.{method}, or divide them with Dask.")
    if not hasattr(model, method):
        raise TypeError(f"A {type(model).__name__} has no {method}. Give a fitted classifier or regressor.")
    graph, remote = Graph(), shared(model)
    [like] = graph.compute([graph.add(_answer, remote, method, parts[0], 0, slice(1))])
    graph = Graph()
    results = [graph.add(_answer, remote, method, part, at, slice(None)) for at, part in enumerate(parts)]
    return as_dask_array(graph, results, lengths_of(Q), like)


@task
def _answer(model: Any, method: str, part: Any, number: int, rows: slice) -> Any:
    with reading(f"part {number} of the queries"):
        queries = as_rows(load(part))
        answers = getattr(model, method)(queries if rows.stop is None else rows_of(queries, rows))
    if not isinstance(answers, np.ndarray):
        raise TypeError(f"{method} gives a list for several targets. Fit a model for each.")
    return answers
