"""Whether a command's files call for a cluster. Deciding this loads no Dask."""

from collections.abc import Iterable
from pathlib import Path

from nearkin.tables.folders import data_files
from nearkin.tables.signatures import is_parquet

_SURELY_FITS = 2**27
# What a command takes at its peak, for each byte of text and for each cell of a Parquet file.
_MEMORY_PER_BYTE, _MEMORY_PER_CELL = 5, 40


def is_parquet_folder(path: Path) -> bool:
    """Any other folder holds documents."""
    return path.is_dir() and is_parquet(next(data_files(path), path))


def need_a_cluster(paths: Iterable[Path | None]) -> bool:
    """Whether any is a folder of Parquet files, or they would not fit in memory together."""
    given = [path for path in paths if path]
    if any(map(is_parquet_folder, given)):
        return True
    if (needed := sum(map(_memory_for, given))) <= _SURELY_FITS:
        return False
    import psutil

    return bool(needed > psutil.virtual_memory().available)


def _memory_for(path: Path) -> int:
    size = path.stat().st_size if path.is_file() else 0
    if size < 2**20 or not is_parquet(path):
        return _MEMORY_PER_BYTE * size
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    return int(_MEMORY_PER_CELL * metadata.num_rows * metadata.num_columns)
