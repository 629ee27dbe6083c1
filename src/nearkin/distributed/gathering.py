"""Some rows of a divided table, by id, as one table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import getitem
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from nearkin.compiled.tiles import Array
from nearkin.distributed.cluster import Graph, task
from nearkin.distributed.fitting import Survey
from nearkin.distributed.parts import bare_rows, load
from nearkin.tables import Table, as_table
from nearkin.tables.cells import factorize, from_cells
from nearkin.tables.columns import GAP, Column, fits_float, object_array

_BLOCKS_PER_READING = 4


def gather(graph: Graph, survey: Survey, wanted: Sequence[Any]) -> list[TaskRef]:
    """Add the tasks that give a table for each array of distinct, rising ids.

    Together those may name the whole table. So each is joined apart, and only a few share a part's reading.
    """
    tables = []
    for first in range(0, len(wanted), _BLOCKS_PER_READING):
        few = wanted[first : first + _BLOCKS_PER_READING]
        taken = [graph.add(_take, part, start, *few) for part, start in survey.filled]
        for at in range(len(few)):
            tables.append(graph.reduce(concatenated, [graph.add(getitem, each, at) for each in taken]))
    return tables


@task
def _take(part: Any, start: int, *wanted: Array) -> list[Table]:
    table = as_table(load(part))
    spans = (ids[slice(*ids.searchsorted([start, start + len(table)]))] - start for ids in wanted)
    return [bare_rows(table, rows) for rows in spans]


def concatenated(*tables: Table) -> Table:
    """Tables with the same columns, end to end."""
    first, *_ = tables = tuple(filter(len, tables)) or tables[:1]
    columns = [_end_to_end([each.column(each.names.index(name)) for each in tables]) for name in first.names]
    return Table(first.names, columns, sum(map(len, tables)), named=first.named)


def _end_to_end(columns: Sequence[Column]) -> Column:
    first = columns[0]
    if first.ordered:
        return replace(first, codes=np.concatenate([each.codes for each in columns]))
    if all(each.holds_objects and not each.is_nested for each in columns):
        whole = _merge_levels(columns)
    else:
        cells = [each.cells() for each in columns]
        kinds = {each.dtype.kind for each in cells}
        are_alike = len(kinds) == 1 or (kinds <= set("biuf") and all(map(fits_float, cells)))
        is_plain = are_alike and "O" not in kinds
        whole = Column(np.concatenate(cells)) if is_plain else from_cells([*chain.from_iterable(cells)])
    spelling = next((each.spelling for each in columns if len(each.values)), first.spelling)
    return replace(whole, spelling=spelling)


def _merge_levels(columns: Sequence[Column]) -> Column:
    distinct, positions = factorize([value for each in columns for value in each.values])
    own = np.split(positions, np.cumsum([len(each.values) for each in columns[:-1]]))
    codes = [each.spread(places, GAP) for each, places in zip(columns, own, strict=True)]
    return Column(object_array(distinct), np.concatenate(codes))
