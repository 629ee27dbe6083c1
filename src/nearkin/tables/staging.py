"""Copying a text file's rows into the one plain form that DuckDB then reads strictly.

DuckDB's lenient modes would take mixed line ends and lines of spaces too, but they also cut long rows
short in silence. Even its strict mode loses a line that outgrows its buffer, so the limit is kept here.
"""

from __future__ import annotations

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from nearkin.tables.layout import Layout

MAX_LINE_BYTES = 2_000_000

_HEAD_LINES, _HEAD_CHARACTERS = 200, 500_000
_CHUNK_CHARACTERS = MAX_LINE_BYTES // 8


@contextmanager
def scratch_file() -> Iterator[Path]:
    """A path for the copy, which is removed afterwards."""
    import tempfile

    try:
        with tempfile.TemporaryDirectory(prefix="nearkin-") as folder:
            yield Path(folder, "rows.csv")
    except OSError as error:
        raise OSError(
            f"Cannot copy the file to the temporary folder, which reading needs: {error.strerror}. "
            "Set TMPDIR to a writable folder with room for it."
        ) from error


def stage(
    file: Path, copy: Path, encoding: str, find_layout: Callable[[list[str]], Layout]
) -> tuple[Layout, int]:
    """Write the rows of `file` to `copy`, in UTF-8 with one kind of line end, and with empty rows blank.

    Returns the layout, and how many rows were made blank.
    """
    with file.open("rb") as stream:
        opener = gzip.open if stream.read(2) == b"\x1f\x8b" else open
    try:
        with opener(file, "rt", encoding=encoding) as text, copy.open("wb") as rows:
            head = _head(text)
            layout = find_layout(head)
            empty_row = re.compile(rf"\n[ \t\xa0{re.escape(layout.separator)}]+(?=\n|\Z)")
            n_emptied = 0
            for chunk in chain(["".join(head[layout.start :])], _chunks(text, len(head))):
                kept, count = empty_row.subn("\n", f"\n{chunk}")
                rows.write(kept[1:].encode())
                n_emptied += count
    except UnicodeError:
        raise ValueError(
            f"It is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its encoding, "
            "as in encoding='cp1252' or encoding='utf-16'."
        ) from None
    except LookupError:
        raise ValueError(f"There is no text encoding {encoding!r}.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ValueError("Its compressed data is damaged or cut short.") from None
    return layout, n_emptied


def _head(text: IO[str]) -> list[str]:
    lines: list[str] = []
    size = 0
    while len(lines) < _HEAD_LINES and (size < _HEAD_CHARACTERS or len(lines) < 10):
        if not (line := _rest_of_line(text, len(lines) + 1)):
            break
        lines.append(line)
        size += len(line)
    return lines


def _chunks(text: IO[str], lines_read: int) -> Iterator[str]:
    """The rest of the text, in pieces that end where a line does."""
    while chunk := text.read(_CHUNK_CHARACTERS):
        lines_read += chunk.count("\n") + 1
        yield chunk + _rest_of_line(text, lines_read)


def _rest_of_line(text: IO[str], number: int) -> str:
    line = text.readline(MAX_LINE_BYTES + 1)
    if len(line.encode()) > MAX_LINE_BYTES:
        raise ValueError(f"Line {number} is longer than the limit of {MAX_LINE_BYTES:,} bytes.")
    return line
