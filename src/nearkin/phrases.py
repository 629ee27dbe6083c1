"""Phrases that every layer's messages share. Nothing is imported, so the command's help may use them."""


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "row"), counted(7043, "row")
    ('1 row', '7,043 rows')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"
