"""Where a result is written: never over an input, and never in part."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from nearkin.saving import replacing


def check_destination(path: Path | None, inputs: Iterable[Path | None], option: str = "-o") -> None:
    """Refuse, before any work is done, a path that is an input or cannot be a file."""
    if path is None:
        if sys.stdout is None:
            raise ValueError("Standard output is closed. Use -o FILE.")
        return
    if str(path) == "-":
        raise ValueError(f"Give {option} the name of a file. Results go to standard output without it.")
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give {option} the name of a file.")
    if not path.parent.is_dir():
        raise ValueError(
            f"The folder {path.parent} does not exist. Create it, or give {option} another path."
        )
    sources = [source for source in inputs if source]
    if any(source.is_dir() and path.resolve().is_relative_to(source.resolve()) for source in sources):
        raise ValueError(f"{path} is inside a folder of texts that is an input. Give {option} another path.")
    if not path.is_file():
        return
    if any(_is_same_file(path, source) for source in sources):
        raise ValueError(f"{path} is an input, and would be overwritten. Give {option} another name.")
    if not os.access(path, os.W_OK):
        raise ValueError(f"{path} is read-only. Give {option} another name.")


def check_apart(path: Path, option: str, output: Path | None) -> None:
    """Refuse to write the file of an option where -o sends the result."""
    if output and output.resolve() == path.resolve():
        raise ValueError(f"{option} and -o both name {path}. Give each a file of its own.")


def _is_same_file(path: Path, source: Path) -> bool:
    if str(source) == "-":  # which the shell may have opened on that very file
        return os.path.samestat(path.stat(), os.fstat(0))
    return source.exists() and path.samefile(source)


@contextmanager
def opened(path: Path | None) -> Iterator[TextIO]:
    """Yield a UTF-8 stream to standard output, or to a file that is replaced only if the block ends well."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
        sys.stdout.flush()
    elif path.exists() and not path.is_file():  # A device or named pipe must be written to, not replaced.
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            yield stream
