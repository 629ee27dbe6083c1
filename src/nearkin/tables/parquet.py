"""A Parquet file as a table. Its columns have types, so no gap or spelling needs settling."""

from __future__ import annotations

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from nearkin.tables.inputs import as_table
from nearkin.tables.limits import check_expansion, check_width
from nearkin.tables.table import Table


def read_parquet(data: bytes) -> Table:
    try:
        file = ParquetFile(pa.py_buffer(data))
        check_width(len(file.schema_arrow))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_expansion(len(data), sum(group.total_byte_size for group in groups))
        cells = file.read()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise ValueError(f"It seems to be damaged: {str(error).splitlines()[0]!r}.") from None
    return as_table(cells)
