"""A text file as parts, cut between its lines.

Each part is read behind a copy of the file's first lines, whose rows are then dropped. So `read_table` finds
the same title, header and separator in every part, and nothing here needs to know what they are.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from nearkin.distributed import parts
from nearkin.distributed.parts import FilePart, about_some_row, rows_of
from nearkin.tables import Table
from nearkin.tables.columns import fits_float
from nearkin.tables.layout import HEAD_RECORDS
from nearkin.tables.limits import MAX_CELL_BYTES
from nearkin.tables.sources import named_stream

Read = Callable[[BinaryIO], Table]

# Compressed, a workbook, UTF-16, or one JSON array.
_WHOLE_ONLY = re.compile(rb"\x1f\x8b|PK\x03\x04|\xd0\xcf|(?s:.*)\0|(\xef\xbb\xbf)?\s*\[\s*\{")
_LINE = re.compile(r"\b([Ll]ine) (\d+)")


class Cut(NamedTuple):
    """A place between two lines, by the bytes and the lines before it."""

    offset: int
    lines: int


def can_cut(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return not _WHOLE_ONLY.match(stream.read(4096))


def find_cuts(file: Path) -> list[Cut]:
    """The end of the first lines, and then the end of each part."""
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
        if not (block := stream.read(parts.PART_BYTES // 2)):
            return


def text_parts(file: Path, cuts: list[Cut], read: Read) -> list[FilePart]:
    """`read` must fix the columns' types, with `like=`."""
    head = cuts[0]
    spans = list(pairwise(cuts)) or [(head, head)]
    skipped = len(_Lines(file, head, head, head, 0, read).read()) if len(spans) > 1 else 0
    return [_Lines(file, head, *span, skipped if at else 0, read) for at, span in enumerate(spans)]


@dataclass(frozen=True)
class _Lines(FilePart):
    file: Path
    head: Cut
    start: Cut
    stop: Cut
    skipped: int
    reader: Read

    def read(self) -> Table:
        with parts.naming(self.file), self.file.open("rb") as source:
            head = source.read(self.head.offset)
            source.seek(self.start.offset)
            stream = named_stream(head + source.read(self.stop.offset - self.start.offset), self.file)
        try:
            with warnings.catch_warnings(action="ignore" if self.skipped else None), about_some_row():
                table = self.reader(stream)
        except ValueError as error:
            shift = self.start.lines - self.head.lines
            message = _LINE.sub(lambda found: f"{found[1]} {int(found[2]) + shift}", str(error), count=1)
            raise ValueError(message) from None
        return _with_floats(rows_of(table, slice(self.skipped, None)))


def _with_floats(table: Table) -> Table:
    """One part's numbers may all be whole, and the next one's not."""
    columns = (
        replace(each, values=each.values.astype(np.float64))
        if each.values.dtype.kind == "i" and fits_float(each.values)
        else each
        for each in map(table.column, range(len(table.names)))
    )
    return Table(table.names, columns, len(table), named=table.named)
