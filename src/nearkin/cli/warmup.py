"""`nearkin warmup`: filling the compile cache, for an image or a server."""

import time
from tempfile import TemporaryFile

from nearkin.cli.notes import note
from nearkin.compiled.cache import cache_folder
from nearkin.warming import USUAL, warm_ups


def warm_up(names: list[str] | None) -> None:
    jobs, folder = warm_ups([name.strip().lower() for name in names or USUAL]), cache_folder()
    try:  # A search passes over a cache that it cannot write, but here that would be all the work lost.
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"Cannot write {folder}: {error.strerror}. Set NEARKIN_CACHE_DIR.") from None
    for name, job in jobs:
        start = time.perf_counter()
        job()
        note(f"Ready for {name}, after {time.perf_counter() - start:.1f} s.")
    note(f"The compiled code is in {folder}.")
