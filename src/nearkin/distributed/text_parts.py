"""A text file as parts, cut between its lines.

Each part is read behind a copy of the file's first lines, whose rows are then dropped. So `read_table` finds
the same title, header and separator in every part, and nothing here needs to know what they are.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from nearkin.distributed import parts
from nearkin.distributed.parts import FilePart, about_some_row, bare_rows, naming
from nearkin.tables import Table
from nearkin.tables.layout import HEAD_RECORDS
from nearkin.tables.limits import MAX_CELL_BYTES
from nearkin.tables.signatures import GZIP, WORKBOOKS, first_bytes
from nearkin.tables.sources import named_stream

Read = Callable[[BinaryIO], Table]

_UTF_16_OR_ONE_ARRAY = re.compile(rb"(?s:.*)\0|(\xef\xbb\xbf)?\s*\[\s*\{")
_PIECES_IN_A_PART = 32
_LINE = re.compile(r"\b([Ll]ine) (\d+)")


class Cut(NamedTuple):
    """A place between two lines, by the bytes and the lines before it."""

    offset: int
    lines: int


Span = tuple[Cut, Cut]
_START = Cut(0, 0)


def can_cut(file: Path) -> bool:
    opening = first_bytes(file)
    return bool(opening) and not (
        opening.startswith((GZIP, *WORKBOOKS)) or _UTF_16_OR_ONE_ARRAY.match(opening)
    )


def find_cuts(file: Path) -> list[Cut]:
    """The end of the first lines, and then the end of each piece."""
    with file.open("rb") as stream:
        return list(_cuts(stream))


def _cuts(stream: BinaryIO) -> Iterator[Cut]:
    block, offset, lines = b"".join(islice(stream, 2 * HEAD_RECORDS)), 0, 0
    while True:
        block += b"" if block.endswith(b"\n") else stream.readline()
        # After an odd number of quotation marks, a line ends inside a cell, unless a mark never closes.
        longest, is_open = len(block) + MAX_CELL_BYTES, block.count(b'"') % 2
        rest = []
        while is_open and (line := stream.readline()) and (longest := longest - len(line)) > len(block):
            rest.append(line)
            is_open = (is_open + line.count(b'"')) % 2
        block += b"" if is_open else b"".join(rest)
        offset, lines = offset + len(block), lines + block.count(b"\n")
        yield Cut(offset, lines)
        stream.seek(offset)
        # Text takes about twice its size to read.
        if not (block := stream.read(parts.PART_BYTES // 2 // _PIECES_IN_A_PART)):
            return


def text_parts(file: Path, cuts: list[Cut], read: Read) -> list[FilePart]:
    """`read` must fix the columns' types, with `like=`."""
    head = _START, cuts[0]
    spans = list(pairwise([*cuts[:-1:_PIECES_IN_A_PART], cuts[-1]]))
    skipped = len(_read_spans(file, [head], read)) if len(spans) > 1 else 0
    later = (_Lines(file, [head, span], skipped, read) for span in spans[1:])
    return [_Lines(file, [head, *spans[:1]], 0, read), *later]


def read_sample(file: Path, cuts: list[Cut], read: Read) -> Table:
    """A part's worth of rows, from the first to the last, since a sorted file changes as it goes."""
    pieces = list(pairwise([_START, *cuts]))
    chosen = np.unique(np.linspace(0, len(pieces) - 1, _PIECES_IN_A_PART + 1).astype(int))
    return _read_spans(file, [pieces[at] for at in chosen], read)


@dataclass(frozen=True)
class _Lines(FilePart):
    file: Path
    spans: list[Span]
    skipped: int
    reader: Read

    def read(self) -> Table:
        with warnings.catch_warnings(action="ignore" if self.skipped else None):
            table = _read_spans(self.file, self.spans, self.reader)
        return bare_rows(table, np.arange(self.skipped, len(table)))


def _read_spans(file: Path, spans: list[Span], read: Read) -> Table:
    def in_the_file(found: re.Match[str]) -> str:
        line = int(found[2])
        for start, stop in spans[:-1]:
            if line <= stop.lines - start.lines:
                return f"{found[1]} {start.lines + line}"
            line -= stop.lines - start.lines
        return f"{found[1]} {spans[-1][0].lines + line}"

    with naming(file), file.open("rb") as source:
        texts = (source.read(stop.offset - source.seek(start.offset)) for start, stop in spans)
        stream = named_stream(b"".join(texts), file)
    try:
        with about_some_row():
            return read(stream)
    except ValueError as error:
        raise ValueError(_LINE.sub(in_the_file, str(error), count=1)) from None
