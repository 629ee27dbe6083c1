"""Files, frames and arrays in; columns of known kinds out.

A `Table` holds the user's values and each column's kind. A `Schema` fixes the kinds and levels of
training rows, and encodes any later table as the float64 matrix that the measures work on.
Importing this layer loads only NumPy: Arrow, calamine and narwhals load when a file or a frame needs them.
"""

from nearkin.tables.columns import label
from nearkin.tables.inputs import as_matrix, as_row, as_table, from_tensor, is_sparse
from nearkin.tables.kinds import KINDS, Kind, Kinds
from nearkin.tables.reading import read_table
from nearkin.tables.schema import IgnoredColumnWarning, Schema
from nearkin.tables.specs import ColumnSpec
from nearkin.tables.table import Table, printable

__all__ = [
    "KINDS",
    "ColumnSpec",
    "IgnoredColumnWarning",
    "Kind",
    "Kinds",
    "Schema",
    "Table",
    "as_matrix",
    "as_row",
    "as_table",
    "from_tensor",
    "is_sparse",
    "label",
    "printable",
    "read_table",
]
