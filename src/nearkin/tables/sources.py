"""From a path to bytes, and from bytes to text."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import sys
import warnings
import zlib
from pathlib import Path
from typing import BinaryIO

from nearkin.tables.limits import check_expansion, most_unpacked
from nearkin.tables.signatures import GZIP, OPENING_BYTES

STANDARD_INPUT = Path("-")

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_CONTROL_CODES = re.compile(rb"[\0-\x08]")


def local_path(path: object) -> Path:
    """The file, folder or pipe that is meant, or `STANDARD_INPUT`."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"read_table takes a path or a file opened for bytes, not {type(path).__name__}. "
            "For data in memory, use as_table."
        )
    file = Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises for a name like "~$book.xlsx"
    if file == STANDARD_INPUT or (path and file.exists()):
        return file
    if _URL.match(str(path)):
        raise ValueError(f"{str(path)!r} is a URL, and only local files are read. Download it first.")
    raise FileNotFoundError(f"There is no file {os.fspath(path)!r}. Check the path.")


def _read_bytes(file: Path) -> bytes:
    if file == STANDARD_INPUT and (not sys.stdin or sys.stdin.isatty()):
        raise ValueError("Nothing is piped into it. Pipe a table in, or give a file's path.")
    if file.is_char_device() and not file.is_symlink():
        raise ValueError("It is a device. Give the path of a file, a folder or a pipe.")
    return sys.stdin.buffer.read() if file == STANDARD_INPUT else file.read_bytes()


def content(file: Path | io.IOBase) -> bytes:
    """All the bytes of a file or a pipe, unpacked if they are gzipped."""
    data: bytes = _read_bytes(file) if isinstance(file, Path) else file.read()
    if not data.startswith(GZIP):
        return data
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most_unpacked(len(data)) + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ValueError("Its compressed data is damaged or cut short.") from None
    check_expansion(len(data), len(unpacked))
    return unpacked


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """Text in UTF-8, without a byte-order mark."""
    try:
        text = data.decode(encoding).encode() if encoding else _decode(data)
    except UnicodeError:
        raise ValueError(f"It is not {encoding} text. Name another encoding, or none.") from None
    except LookupError:
        raise ValueError(f"There is no text encoding {encoding!r}.") from None
    if text is None or len(_CONTROL_CODES.findall(opening := text[:OPENING_BYTES])) > len(opening) / 3:
        raise ValueError(
            "It is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its encoding, "
            "as in encoding='cp1251' or encoding='utf-16-le'."
        )
    return text.removeprefix(codecs.BOM_UTF8)


def _decode(data: bytes) -> bytes | None:
    from charset_normalizer import from_bytes

    # Tables hold too little prose for statistics, which take "12 €" or a lone "é" for another alphabet.
    # Sampling a single character leaves the choice to which of these encodings fits every byte.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=1000,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        return None
    if match.encoding == "cp1252" and not data.isascii():  # Nearly any other code page fits it too.
        warnings.warn(
            "Text that is not Unicode was read as Windows-1252. If its letters look wrong, name its "
            "encoding, as in encoding='cp1251'.",
            UnicodeWarning,
            stacklevel=1,
        )
    return data if match.encoding == "utf_8" else str(match).encode()


def named_stream(data: bytes, file: Path) -> BinaryIO:
    """Some of a file's bytes, for `read_table`, whose errors then name that file."""
    stream = io.BytesIO(data)
    stream.name = str(file)
    return stream
