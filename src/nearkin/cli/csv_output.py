"""CSV to a pipe or a file: safe to open in a spreadsheet, and never left half-written."""

import io
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from nearkin.cli.columns import Column, without_clashes

ROWS_AT_A_TIME = 10_000

_NUMBER = r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
# A sign alone or before a number is not a formula.
_FORMULA = re.compile(rf"\s*(?!({_NUMBER}|[+-])\s*\Z)[=+\-@]")
# Semicolons and tabs too, since a spreadsheet may split there and find a formula in the second part.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')


def defused(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> [defused(cell) for cell in ("=1+1", "-2.5", "-2+3", "a=b")]
    ["'=1+1", '-2.5', "'-2+3", 'a=b']
    """
    return "'" + cell if _FORMULA.match(cell) else cell


def check_destination(path: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, a path that is an input or cannot be a file."""
    if path is None:
        if sys.stdout is None:
            raise ValueError("Standard output is closed. Use -o FILE.")
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give -o the name of a file.")
    if not path.parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist. Create it, or give -o another path.")
    if not path.is_file():
        return
    sources = [source.expanduser() for source in inputs if source]
    if any(source.exists() and path.samefile(source) for source in sources):
        raise ValueError(f"{path} is an input, and would be overwritten. Give -o another name.")
    if not os.access(path, os.W_OK):  # Renaming over it would get round the protection.
        raise ValueError(f"{path} is read-only. Give -o another name.")


def write_csv(columns: Sequence[Column], n_rows: int, path: Path | None) -> None:
    """Write UTF-8 CSV to a file, or to standard output."""
    columns = without_clashes(columns)
    with _opened(path) as stream:
        stream.write(",".join(_escaped([column.name for column in columns])) + "\n")
        for start in range(0, n_rows, ROWS_AT_A_TIME):
            cells = (_escaped(column.cells(slice(start, start + ROWS_AT_A_TIME))) for column in columns)
            stream.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")
        stream.flush()


def _escaped(cells: Sequence[str]) -> Sequence[str]:
    # Most columns need nothing, and one look at the whole is far cheaper than one at each cell.
    text = "".join(cells)
    if any(sign in text for sign in "=+-@"):
        cells = [defused(cell) for cell in cells]
    # The csv module of Python 3.11 would leave a carriage return unquoted, and so start a new row.
    if _NEEDS_QUOTES.search(text):
        cells = [
            '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell for cell in cells
        ]
    return cells


@contextmanager
def _opened(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
    elif path.exists() and not path.is_file():  # A device or named pipe must be written to, not replaced.
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        with _replacing(path) as stream:
            yield stream


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".nearkin-{os.urandom(8).hex()}.part")
    try:
        with draft.open("x", encoding="utf-8", newline="") as stream:
            if final.exists():
                shutil.copymode(final, draft)
            yield stream
        draft.replace(final)
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror}. Give -o another path.") from None
    finally:
        draft.unlink(missing_ok=True)
