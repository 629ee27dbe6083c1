"""The limits on what is read, which turn a wrong or hostile file into a quick message."""

MAX_COLUMNS = 10_000
MAX_CELL_BYTES = 2_000_000
"""In separated text this bounds a whole line, which the parser must hold in one block."""
MAX_DOCUMENT_BYTES = 20_000_000
MAX_SPARSE_CELLS = 20_000_000
"""The most cells that JSON records may spread to, if their keys fill under a tenth of them."""

_FREE_BYTES, _MAX_EXPANSION = 250_000_000, 100


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"It has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def most_unpacked(packed: int) -> int:
    """The size to which so many compressed bytes may expand. Real tables grow 3 to 30 times."""
    return max(_FREE_BYTES, _MAX_EXPANSION * packed)


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > most_unpacked(packed):
        raise ValueError(
            f"Its {packed:,} compressed bytes expand past the limit of {most_unpacked(packed):,}. "
            "If it is a real table, save it as plain CSV."
        )
