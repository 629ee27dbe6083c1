"""Some rows of a divided table, by id, as one table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from nearkin.compiled.tiles import Array
from nearkin.distributed.cluster import Graph, task
from nearkin.distributed.fitting import Survey
from nearkin.distributed.parts import bare_rows, load
from nearkin.tables import Table, as_table
from nearkin.tables.cells import from_cells
from nearkin.tables.columns import Column


def gather(graph: Graph, survey: Survey, wanted: Sequence[Any]) -> list[TaskRef]:
    """Add the tasks that give a table for each array of distinct, rising ids. Each part is read once."""
    taken = [graph.add(_take, part, start, *wanted) for part, start in survey.filled]
    whole = graph.reduce(_joined, taken)
    return [graph.add(_one, whole, at) for at in range(len(wanted))]


@task
def _take(part: Any, start: int, *wanted: Array) -> list[Table]:
    table = as_table(load(part))
    spans = (ids[slice(*ids.searchsorted([start, start + len(table)]))] - start for ids in wanted)
    return [bare_rows(table, rows) for rows in spans]


def _joined(*taken: list[Table]) -> list[Table]:
    return [concatenated(tables) for tables in zip(*taken, strict=True)]


def _one(tables: list[Table], at: int) -> Table:
    return tables[at]


def concatenated(tables: Sequence[Table]) -> Table:
    """Tables with the same columns, end to end."""
    first, *_ = tables = [table for table in tables if len(table)] or tables[:1]
    columns = [_end_to_end([each.column(each.names.index(name)) for each in tables]) for name in first.names]
    return Table(first.names, columns, sum(map(len, tables)), named=first.named)


def _end_to_end(columns: Sequence[Column]) -> Column:
    first = columns[0]
    if first.ordered:
        return replace(first, codes=np.concatenate([each.codes for each in columns]))
    cells = [each.cells() for each in columns]
    kinds = {each.dtype.kind for each in cells}
    if "O" not in kinds and (len(kinds) == 1 or kinds <= set("biuf")):
        whole = Column(np.concatenate(cells))
    else:
        whole = from_cells([cell for each in cells for cell in each])
    spelling = next((each.spelling for each in columns if len(each.values)), first.spelling)
    return replace(whole, spelling=spelling)
