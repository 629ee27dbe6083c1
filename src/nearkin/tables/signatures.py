"""The first bytes by which a file's format is known, whatever its name."""

from __future__ import annotations

import re
from pathlib import Path

GZIP, PARQUET, ZIP = b"\x1f\x8b", b"PAR1\x15", b"PK\x03\x04"
WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
"""Word's and PowerPoint's files begin the same."""
NOT_PLAIN_TEXT = (*WORKBOOKS, b"%PDF-", b"{\\rtf", b"\x89PNG", b"\xff\xd8\xff")
OPENING_BYTES = 4096

_UNSUPPORTED = {
    rb"ARROW1": "an Arrow file",
    rb"SQLite format": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"\x93NUMPY": "a NumPy array file",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed by something other than gzip",
    rb"(?s).{257}ustar": "a tar archive",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "HTML or XML",
}


def first_bytes(path: Path) -> bytes:
    """Of a regular file. A pipe gives none, since looking would use them up."""
    if str(path) == "-" or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(OPENING_BYTES)


def is_parquet(path: Path) -> bool:
    return first_bytes(path).startswith(PARQUET)


def check_supported(data: bytes) -> None:
    for opening, description in _UNSUPPORTED.items():
        if re.match(opening, data):
            raise ValueError(
                f"It is {description}, which is not supported. Save the table as CSV or Parquet."
            )
