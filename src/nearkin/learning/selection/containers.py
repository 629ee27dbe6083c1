"""Some columns of the user's rows, in the kind of container that they came in."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from nearkin.tables import Table, as_matrix, from_tensor
from nearkin.tables.names import Name


def take_columns(X: Any, names: Sequence[Name], positions: Sequence[int]) -> Any:
    """Return the columns at some positions of `X`, whose columns have these names, with no cell changed.

    Frames, arrays, dicts and tables stay what they were. So do rows with names; other rows become an array.

    >>> take_columns({"a": [1], "b": ["x"]}, ["a", "b"], [1])
    {'b': ['x']}
    >>> take_columns([[1, "x", 2.5]], [0, 1, 2], [0, 1])
    array([[1, 'x']], dtype=object)
    """
    positions = list(positions)
    wanted = [names[at] for at in positions]
    if isinstance(X, Table):
        return X.select(wanted)
    if isinstance(X, np.ndarray):
        return X[wanted] if X.dtype.names else X[:, positions]
    if isinstance(X, Mapping):
        return {name: X[name] for name in wanted}
    if isinstance(X, Sequence):
        if list(names) != list(range(len(names))):
            rows = (row._asdict() if hasattr(row, "_asdict") else row for row in X)
            return [{name: row.get(name) for name in wanted} for row in rows]
        return np.array(X, dtype=object if as_matrix(X) is None else None)[:, positions]
    if hasattr(X, "iloc"):  # narwhals takes whole numbers as names in some places and positions in others.
        return X.iloc[:, positions]
    if hasattr(X, "column_names"):  # Arrow, whose record batches narwhals does not know.
        return X.select(positions)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return (
        frame[:, positions].to_native()
        if isinstance(frame, nw.DataFrame)
        else np.asarray(from_tensor(X))[:, positions]
    )
