"""A long column of short texts that never repeat, kept without a Python string for each.

Such a column is an identifier, of which only a few cells are ever shown. Coding it in the usual way would
take longer than reading all the other columns.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from nearkin.tables.arrow import letters_of, offsets_of
from nearkin.tables.columns import Array, Column

_GLANCE = 20_000
"""Fewer rows are not worth packing. So many show a repeat in most columns that have any."""
_LONGEST, _WORD = 64, 8
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def packed(texts: pa.Array, gap_markers: Collection[str]) -> Column | None:
    """The column of some printable ASCII texts, if they surely differ from each other and the markers."""
    if len(texts) < _GLANCE or (longest := int(np.diff(offsets_of(texts)).max())) > _LONGEST:
        return None
    from pyarrow.compute import ascii_rpad

    width = longest + -longest % _WORD
    markers = np.unique(np.array([marker.encode(errors="replace") for marker in gap_markers], f"S{width}"))
    for some in texts[:_GLANCE], texts:
        padded = letters_of(ascii_rpad(some, width, "\0")).view(markers.dtype)
        hashes = np.concatenate((_hashes(padded), _hashes(markers)))
        hashes.sort()
        if (hashes[1:] == hashes[:-1]).any():
            return None
    return Column(padded.astype(np.dtypes.StringDType()), np.arange(len(texts), dtype=np.int32))


def _hashes(padded: Array) -> Array:
    hashes, *later_words = padded.view(np.uint64).reshape(-1, padded.itemsize // _WORD).T
    for words in later_words:
        hashes = hashes * _ODD_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
        hashes += words
    return np.asarray(hashes)
