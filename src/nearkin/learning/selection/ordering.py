"""An order of rows that depends only on their content."""

from collections.abc import Iterable

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.ballots import Integers
from nearkin.learning.weightings import Floats


def order_by_content(columns: Floats, outcomes: Array, names: list[str]) -> Integers:
    """Return an order of the rows that depends on neither their given order nor that of the columns.

    Columns are ranked by a hash of their cells, each mixed with a hash of its row. Sums ignore order,
    and the second round tells apart columns that have the same values for each outcome.
    """
    bits, outcome_bits = columns.view(np.uint64), outcomes.astype(np.float64).view(np.uint64)
    row_keys = _scramble(outcome_bits.copy())
    column_keys = [_scramble(column ^ row_keys).sum() for column in bits]
    for column, key in zip(bits, column_keys, strict=True):
        row_keys += _scramble(column ^ key)
    column_keys = [_scramble(column ^ row_keys).sum() for column in bits]
    ranked = sorted(range(len(names)), key=lambda at: (column_keys[at], names[at]))
    return order_by_bytes([outcome_bits, *(bits[at] for at in ranked)], len(outcomes))


def order_by_bytes(columns: Iterable[Array], n_rows: int) -> Integers:
    """Return the order that sorts rows of uint64 by their bytes, lowest byte first.

    Each round sorts only the runs of rows that still tie. Its keys hold a row's run, the first bits that
    differ within any run, and the row's place. Plain integers sort many times as fast as records.
    """
    order = np.arange(n_rows)
    places, runs = order.copy(), np.zeros(n_rows, np.uint64)
    for column in columns:
        while len(places):
            rows = order[places]
            cells = column.take(rows).byteswap(inplace=True)
            differences = np.bitwise_or.reduce((cells[1:] ^ cells[:-1]) * (runs[1:] == runs[:-1]))
            if not differences:
                break
            run_bits, place_bits = int(runs[-1]).bit_length(), len(rows).bit_length()
            cells <<= 64 - int(differences).bit_length()
            keys = (runs << (64 - run_bits) | cells >> run_bits) >> place_bits << place_bits
            keys |= np.arange(len(rows), dtype=np.uint64)
            keys.sort()
            order[places] = rows.take((keys & (2**place_bits - 1)).view(np.int64))
            keys >>= place_bits
            starts_run = np.concatenate([[True], keys[1:] != keys[:-1], [True]])
            tied = ~(starts_run[:-1] & starts_run[1:])
            places, runs = places[tied], starts_run[:-1][tied].cumsum(dtype=np.uint64)
    return order


def _scramble(bits: Array) -> Array:
    """In place."""
    for _ in range(3):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0x9E3779B97F4A7C15)
    return bits
