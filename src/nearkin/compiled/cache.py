"""Compiled kernels on disk.

Numba's own cache overlooks edits in other files, shares an unlocked index between processes, and
raises where nothing is writable. Here each compiled kernel is one file, replaced atomically, so no
lock is needed. Its digest covers its content and all kernel sources, so a stale or damaged file is
a miss. A folder that cannot be written costs only the time to compile again.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, compiler, serialize

from nearkin.compiled import processor, threads

_log = logging.getLogger("nearkin.compiled")
_PACKAGE = Path(__file__).parent.parent
_LAYERS_WITH_KERNELS = ("compiled", "measures", "search")
_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("NEARKIN_CACHE_DIR") or platformdirs.user_cache_dir("nearkin"))


def _read_sources() -> bytes:
    files = sorted(file for layer in _LAYERS_WITH_KERNELS for file in (_PACKAGE / layer).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


# Read at import: a process that outlives an upgrade must not file its old code under the new sources.
_SOURCES = _read_sources()


@functools.cache
def _toolchain(codegen: Any) -> str:
    options = (numba.config.OPT, numba.config.BOUNDSCHECK)
    versions = (sys.version, numba.__version__, llvmlite.__version__, _PACKAGE)
    return repr((codegen.magic_tuple(), processor.PATH, options, versions))


class NoCache(caching.NullCache):  # type: ignore[misc]
    """Ctrl-C reaches only the main thread, so the others look for it before compiling each function."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        threads.checkpoint()


class KernelCache(NoCache):
    """The two calls that a Numba dispatcher makes to its cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        # A kernel of a higher layer may use compiled code from its own file, and from those layers.
        self._sources = _SOURCES + Path(function.__code__.co_filename).read_bytes()

    def _digest(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._sources + payload).digest()

    def _file(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(f"{signature}{_toolchain(codegen)}".encode()).hexdigest()[:24]
        return cache_folder() / f"{self._name}-{variant}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError):
            content = self._file(signature, context.codegen()).read_bytes()
            digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if digest == self._digest(payload):
                # Numba would first import all of its NumPy support and SciPy's BLAS. Kernels need neither.
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        _log.info("compiling %s", self._name)
        return super().load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        file = self._file(signature, result.codegen)
        payload = serialize.dumps(result._reduce())
        with contextlib.suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=file.parent) as folder:
                draft = Path(folder, file.name)
                draft.write_bytes(self._digest(payload) + payload)
                draft.replace(file)
