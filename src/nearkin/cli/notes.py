"""Standard error: notes on what was chosen or left out, and the progress bar."""

import logging
import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nearkin.cli.wording import in_option_terms
from nearkin.phrases import counted as counted

_LISTED = 5
# Control codes, line separators, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""Spell out the characters that a terminal would obey instead of showing.

    >>> print(printable("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def note(message: str) -> None:
    """Write one line to standard error. A terminal gets it wrapped at spaces."""
    line = printable(message)
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        line = textwrap.fill(
            line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
    sys.stderr.write(line + "\n")


def report_error(message: str) -> None:
    """Write one unbroken line to standard error, so that a remedy in it can be copied."""
    sys.stderr.write(f"error: {printable(message)}\n")


def listed(items: Sequence[object], limit: int = _LISTED) -> str:
    """Return the first few items, and how many more there are.

    >>> listed(range(8), limit=3)
    '0, 1, 2 and 5 more'
    """
    return ", ".join(map(str, items[:limit])) + _more(len(items) - limit)


def _more(count: int) -> str:
    return f" and {count:,} more" if count > 0 else ""


class FirstFew:
    """Counts items that come in batches, and prints as `listed` would print them all."""

    def __init__(self) -> None:
        self.count, self._first = 0, list[object]()

    def add(self, items: Any) -> None:
        self.count += len(items)
        self._first += list(items[: _LISTED - len(self._first)])

    def __str__(self) -> str:
        return listed(self._first) + _more(self.count - len(self._first))


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None] | None]:
    """Yield a function that advances a bar, or None where there is no terminal or nothing to count."""
    if total <= 1 or not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.advance(task, done)


class _CompileNotice(logging.Handler):
    given = False

    def emit(self, record: logging.LogRecord) -> None:
        if not _CompileNotice.given:
            _CompileNotice.given = True
            note("Compiling for this processor. This happens once for each kind of search.")


@contextmanager
def library_notes() -> Iterator[None]:
    """Show the library's warnings as notes, and say once in a process that it is compiling."""
    logger, notice = logging.getLogger("nearkin.compiled"), _CompileNotice()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(notice)
    try:
        with warnings.catch_warnings():
            # Ignored columns get a note of their own. They are matched by text to keep NumPy out of --help.
            warnings.filterwarnings("ignore", "Left out of the distance")
            warnings.showwarning = lambda message, *args, **kwargs: note(in_option_terms(str(message)))
            yield
    finally:
        logger.removeHandler(notice)
        logger.setLevel(level)
