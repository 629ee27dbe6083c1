"""Moving rows towards the processor: into its cache, and into the lanes of a tile."""

from collections.abc import Iterable

from nearkin.compiled.decorators import inlined
from nearkin.compiled.strips import prefetch
from nearkin.compiled.tiles import CACHE_LINE, Array


@inlined
def fetch_soon(row: Array) -> None:
    """Start to fetch a row from memory. The processor carries on by itself after the first lines."""
    for offset in range(0, min(row.nbytes, 16 * CACHE_LINE), CACHE_LINE):
        prefetch(row, offset)


@inlined
def gather(rows: Array, ids: Iterable[int], columns: Iterable[int], staged: Array, tile: int) -> None:
    """Lay up to TILE rows side by side in a tile. Spare lanes keep what they held."""
    for lane, row in enumerate(ids):
        for field, column in enumerate(columns):
            staged[tile, field, lane] = rows[row, column]
