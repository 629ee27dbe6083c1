"""The bytes of a saved file: a header, a JSON manifest, then each array's own bytes.

Every byte is under a checksum, and none is interpreted before that has passed.
"""

import io
import json
import math
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import call
from typing import Any, BinaryIO, Final, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from nearkin.compiled.threads import Job, count_threads

MAGIC: Final = b"\x89NEARKIN\r\n\x1a\n"

#: Raise it when files come to hold something that the previous release would misread.
VERSION: Final = 1

#: The types whose bytes mean the same on any machine, and hold no pointer.
PLAIN_TYPE: Final = re.compile(r"[<>|](b1|[iu][1248]|f[248]|c8|c16|[SU]\d+|[Mm]8(\[\w+\])?)")

# The header's layout is fixed for all versions, which is how a newer file is told from a damaged one.
_FIELDS, _CHECKSUM = struct.Struct("<IQQII"), struct.Struct("<I")
_HEADER_BYTES = len(MAGIC) + _FIELDS.size + _CHECKSUM.size

_BLOCK_BYTES = 2**22  # stays in the cache between its copy and its checksum


class _Header(NamedTuple):
    version: int
    manifest_bytes: int
    array_bytes: int
    manifest_checksum: int
    array_checksum: int

    def packed(self) -> bytes:
        start = MAGIC + _FIELDS.pack(*self)
        return start + _CHECKSUM.pack(zlib.crc32(start))


def write(file: BinaryIO, content: dict[str, Any], arrays: Sequence[NDArray[Any]]) -> None:
    """Fill an empty file with some JSON, and arrays of plain types."""
    listed = [{"type": array.dtype.str, "shape": array.shape} for array in arrays]
    manifest = json.dumps(content | {"arrays": listed}, separators=(",", ":"), allow_nan=False).encode()
    file.write(bytes(_HEADER_BYTES) + manifest)
    checksum = _transfer(arrays, file.write)
    array_bytes = sum(array.nbytes for array in arrays)
    file.seek(0)
    file.write(_Header(VERSION, len(manifest), array_bytes, zlib.crc32(manifest), checksum).packed())


def read(file: BinaryIO, name: str) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """What `write` was given. The errors call the file `name`."""
    header = _read_header(file, name)
    manifest = file.read(header.manifest_bytes)
    if zlib.crc32(manifest) != header.manifest_checksum:
        raise damaged(name, "its manifest fails its checksum")
    try:
        content = json.loads(manifest)
        arrays = _allocate(content.pop("arrays"), header.array_bytes)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise damaged(name, f"its manifest makes no sense ({error})") from error
    if _transfer(arrays, cast(io.BufferedIOBase, file).readinto) != header.array_checksum:
        raise damaged(name, "its arrays fail their checksum")
    return content, arrays


def damaged(name: str, reason: str) -> ValueError:
    return ValueError(f"{name} is damaged: {reason}. Restore it from a copy, or save it again.")


def truncated(name: str, reason: str) -> ValueError:
    return ValueError(f"{name} is truncated: {reason}. Copy it again in full, or save it again.")


def foreign(name: str) -> ValueError:
    return ValueError(
        f"{name} is not a nearkin file. Give one that an index's or a model's save wrote. "
        "For a table of data, use read_table."
    )


def newer(name: str, version: int, known: int) -> ValueError:
    return ValueError(
        f"{name} is from a newer nearkin: it has format {version}, and this release reads up to {known}. "
        "Upgrade nearkin."
    )


def _read_header(file: BinaryIO, name: str) -> _Header:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    found = file.read(_HEADER_BYTES)
    looks_ours = MAGIC.startswith(found[: len(MAGIC)])
    if looks_ours and size < _HEADER_BYTES:
        raise truncated(name, f"it has {size} bytes, too few for a header")
    header = _Header(*_FIELDS.unpack_from(found.ljust(_HEADER_BYTES), len(MAGIC)))
    if found != header.packed():
        if looks_ours or found[len(MAGIC) :] == header.packed()[len(MAGIC) :]:
            raise damaged(name, "its header fails its checksum")
        raise foreign(name)
    if header.version > VERSION:
        raise newer(name, header.version, VERSION)
    whole = _HEADER_BYTES + header.manifest_bytes + header.array_bytes
    if size < whole:
        raise truncated(name, f"it has {size:,} of its {whole:,} bytes")
    if size > whole:
        raise damaged(name, f"it has {size:,} bytes where {whole:,} were saved")
    return header


def _allocate(listed: list[dict[str, Any]], array_bytes: int) -> list[NDArray[Any]]:
    if not all(PLAIN_TYPE.fullmatch(each["type"]) and min(each["shape"], default=0) >= 0 for each in listed):
        raise ValueError("an array has a type or a shape that is never saved")
    if sum(np.dtype(each["type"]).itemsize * math.prod(each["shape"]) for each in listed) != array_bytes:
        raise ValueError("the arrays do not fill the file")
    return [np.empty(each["shape"], each["type"]) for each in listed]


def _transfer(arrays: Sequence[NDArray[Any]], move: Callable[[memoryview], object]) -> int:
    """Read or write each block, and return their checksum. A long one is summed while the next is moved."""
    checksum, moved = 0, memoryview(b"")
    for block in _blocks(arrays):
        threads = count_threads(None) if len(moved) >= _BLOCK_BYTES else 1
        steps: list[Callable[[], Any]] = [partial(move, block), partial(zlib.crc32, moved, checksum)]
        _, checksum = Job(threads).map(call, steps)
        moved = block
    return zlib.crc32(moved, checksum)


def _blocks(arrays: Sequence[NDArray[Any]]) -> Iterator[memoryview]:
    """The arrays' bytes in C order: their own memory if they lie so, and else a copy of a block at a time."""
    for array in map(np.atleast_1d, arrays):
        if array.size:
            step = 1 + _BLOCK_BYTES * len(array) // array.nbytes
            for start in range(0, len(array), step):
                yield array[start : start + step].ravel().view(np.uint8).data
