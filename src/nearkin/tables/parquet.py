"""A Parquet file as a table. Its columns have types, so no gap or spelling needs settling."""

from __future__ import annotations

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from nearkin.compiled.threads import each_in_threads
from nearkin.tables.arrow import (
    BYTES_FOR_THREADS,
    TEXT_TYPES,
    arrow_column,
    factorized,
    own_buffer,
)
from nearkin.tables.cells import from_distinct
from nearkin.tables.columns import Column
from nearkin.tables.limits import check_expansion, check_width
from nearkin.tables.table import Table


def read_parquet(data: bytes) -> Table:
    try:
        file = ParquetFile(buffer := own_buffer(data))
        fields = file.schema_arrow
        check_width(len(fields))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_expansion(len(data), sum(group.total_byte_size for group in groups))
        # Text is stored as codes, which are taken as they are instead of being spelt out and found again.
        texts = {field.name for field in fields if field.type in TEXT_TYPES}
        coded = ParquetFile(buffer, metadata=file.metadata, read_dictionary=list(texts), pre_buffer=False)
        cells = coded.read(use_threads=len(data) >= BYTES_FOR_THREADS)

        def column(at: int) -> Column:
            if cells.field(at).name in texts:
                return from_distinct(*factorized(cells[at])).compact()
            return arrow_column(cells[at])

        columns = each_in_threads(column, range(cells.num_columns), len(cells))
    except (pa.ArrowInvalid, pa.ArrowIndexError, pa.ArrowNotImplementedError, OSError) as error:
        raise ValueError(f"It seems to be damaged: {str(error).splitlines()[0]!r}.") from None
    return Table(cells.column_names, columns, len(cells))
