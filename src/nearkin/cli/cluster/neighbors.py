"""`nearkin neighbors` on a cluster."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from dask.task_spec import TaskRef

from nearkin.cli.cluster.files import QueryParts, query_parts, source_parts
from nearkin.cli.cluster.streaming import answered, session
from nearkin.cli.inputs import declared_kinds
from nearkin.cli.measuring import choose_metric, describe_measure
from nearkin.cli.neighbors import Found, checked_k, write_neighbors
from nearkin.cli.options import Distance, Output, Source
from nearkin.cli.output import to_terminal
from nearkin.compiled.tiles import Array
from nearkin.distributed import ShardedIndex
from nearkin.distributed.cluster import Graph, shared
from nearkin.distributed.shards import Best
from nearkin.measures.inputs import as_schema
from nearkin.tables import Schema, Table
from nearkin.tables.reading import conformed


def list_neighbors(
    source: Source,
    distance: Distance,
    row: int | None,
    query: Path | None,
    k: int | None,
    output: Output,
    scheduler: str | None,
) -> None:
    metric = choose_metric(distance)
    with session(scheduler):
        index = ShardedIndex(source_parts(source), metric, kinds=declared_kinds(source))
        schema, k = as_schema(index.measure.layout), checked_k(k, len(index), row, source.file)
        if query is not None:
            queries = query_parts(query, source, schema, schema, lambda count: index.block_size(count, k))
        else:
            graph = Graph()
            [own] = graph.compute(index.add_gathering(graph, [np.array([row])]))
            names = {name: name for name in schema.names}
            queries = QueryParts([conformed(own, schema)], names, list(schema.ignored), None)
        describe_measure(index.measure)
        remote = shared(schema)

        def ask(graph: Graph, blocks: list[TaskRef]) -> list[TaskRef]:
            nearest = index.add_search(graph, blocks, k + (row is not None))
            wanted = [graph.add(_distinct_ids, best) for best in nearest]
            cells = index.add_gathering(graph, wanted)
            return [graph.add(_together, *each, remote) for each in zip(nearest, wanted, cells, strict=True)]

        def blocks() -> Iterator[Found]:
            for first, asked, (best, ids, table) in answered(queries, ask, whole=to_terminal(output)):
                numbers = first + np.arange(len(asked.table)) if row is None else np.array([row])
                found = Found(asked, numbers, best.distances, best.ids, table, ids)
                yield found if row is None else found.without(row)

        write_neighbors(blocks(), output)


def _distinct_ids(best: Best) -> Array:
    return np.unique(best.ids)


def _together(best: Best, ids: Array, table: Table, schema: Schema) -> tuple[Best, Array, Table]:
    return best, ids, conformed(table, schema)
