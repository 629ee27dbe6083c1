"""The files in a folder, and a folder of text files as a table, with one subfolder for each class."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nearkin.tables.cells import from_cells
from nearkin.tables.limits import MAX_DOCUMENT_BYTES
from nearkin.tables.signatures import NOT_PLAIN_TEXT
from nearkin.tables.sources import as_utf8, content
from nearkin.tables.table import Table
from nearkin.tables.tidying import trim

_HIDDEN_ON_WINDOWS = {"thumbs.db", "desktop.ini"}
_TABLES = {".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".xls", ".ods"}


def read_folder(folder: Path, encoding: str | None) -> Table:
    """The columns `file`, `text` and, if there are subfolders, `label`, in the order of the paths."""
    files = list(_files(folder, (".",), None))
    if not files:
        raise ValueError("The folder has no files. Put text files in it, in one subfolder for each class.")
    paths = [os.fsencode(file.relative_to(folder).as_posix()).decode(errors="replace") for file in files]
    texts = [_text(file, path, encoding) for file, path in zip(files, paths, strict=True)]
    columns = {"file": from_cells(paths), "text": trim(from_cells(texts))}
    kinds = {"file": "identifier", "text": "text"}
    if any(labels := [path.partition("/")[0] if "/" in path else None for path in paths]):
        columns["label"] = replace(from_cells(labels), categorical=True)
        kinds["label"] = "binary" if len(columns["label"].values) == 2 else "nominal"
    return Table(columns, columns.values(), len(files)).with_kinds(kinds)


def data_files(folder: Path) -> Iterator[Path]:
    """The parts of a table, where part 2 comes before part 10. Files such as _SUCCESS are none."""

    def naturally(entry: Path) -> list[Any]:
        return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", entry.name))]

    return _files(folder, (".", "_"), naturally)


def _files(
    folder: Path, hidden: tuple[str, ...], order: Callable[[Path], Any] | None, above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """At any depth, less those whose names have a `hidden` beginning."""
    if (real := folder.resolve()) in above:
        raise ValueError(f"The link {str(folder)!r} leads back to a folder above it. Remove it.")
    for entry in sorted(folder.iterdir(), key=order):
        if not entry.name.startswith(hidden) and entry.name.lower() not in _HIDDEN_ON_WINDOWS:
            yield from _files(entry, hidden, order, (*above, real)) if entry.is_dir() else [entry]


def _text(file: Path, path: str, encoding: str | None) -> str:
    if file.suffix.lower() in _TABLES:
        raise ValueError(f"A folder must hold documents, but {path!r} is a table. Give that file's own path.")
    try:
        if not file.is_file():
            raise ValueError("It is a broken link or no regular file. Move it out of the folder.")
        if file.stat().st_size > MAX_DOCUMENT_BYTES or len(data := content(file)) > MAX_DOCUMENT_BYTES:
            raise ValueError(f"It is past the limit of {MAX_DOCUMENT_BYTES:,} bytes for a document.")
        if data.startswith(NOT_PLAIN_TEXT):
            raise ValueError("It is not plain text. Save it as text, or move it out of the folder.")
        return as_utf8(data, encoding).decode()
    except ValueError as error:
        raise ValueError(f"The fault is in {path!r}. {error}") from None
