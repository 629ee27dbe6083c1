"""The saved forms of schemas and tables."""

from typing import Any

from nearkin.saving import Form, by_attributes
from nearkin.tables.columns import Column, Spelling
from nearkin.tables.schema import Schema
from nearkin.tables.specs import ColumnSpec
from nearkin.tables.table import Table


def _split_table(table: Table) -> dict[str, Any]:
    """Only the cells, since a schema holds the kinds. Values that only removed rows had are left out."""
    columns = map(table.column, range(len(table.names)))
    return {
        "names": list(table.names),
        "named": table.named,
        "rows": len(table),
        "columns": [column if column.codes is None else column.compact() for column in columns],
    }


FORMS = (
    by_attributes("schema", Schema, "columns named"),
    by_attributes("schema.column", ColumnSpec, "name kind levels is_number reason scale origin spelling"),
    by_attributes("spelling", Spelling, "decimal dayfirst unit any_case points_in_doubt gaps"),
    by_attributes("table.column", Column, "values codes categorical ordered spelling"),
    Form(
        "table",
        Table,
        _split_table,
        lambda names, named, rows, columns: Table(names, columns, rows, named=named),
    ),
)
