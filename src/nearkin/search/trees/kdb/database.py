"""The SQLite file that holds the pages: telling it from others, connecting, locking and explaining errors."""

import contextlib
import errno
import os
import sqlite3
import struct
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from nearkin.saving.container import damaged, foreign, newer, truncated

#: Raise it when files come to hold something that the previous release would misread.
VERSION: Final = 1

_MAGIC = b"SQLite format 3\0"
_APPLICATION = int.from_bytes(b"nKDB")
_BLOCK_BYTES = 2**16  # what SQLite calls a page. With 4,096, reading and writing take twice as long
_HEADER = struct.Struct(">16s12xI28xI4xI")  # the magic, the count of blocks, the version, the application
_LOG_BYTES = 2**24
_BLOCKS_PER_STEP = 256  # of a copy
_SECONDS_TO_WAIT = 30  # for another process to recover the log, or to put it away

_SCHEMA = f"""
    PRAGMA page_size = {_BLOCK_BYTES};
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA secure_delete = ON;
    BEGIN;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {VERSION};
    CREATE TABLE notes (number INTEGER PRIMARY KEY, checksum INTEGER, data BLOB);
    CREATE TABLE tree (number INTEGER PRIMARY KEY, checksum INTEGER, data BLOB);
    CREATE TABLE ledger (number INTEGER PRIMARY KEY, checksum INTEGER, data BLOB);
    COMMIT;
"""

_SETTINGS = f"""
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;  -- only some builds of SQLite blank freed pages unasked
    PRAGMA cache_size = 6;  -- the tree has a cache of its own
    PRAGMA cache_spill = 64;
    PRAGMA wal_autocheckpoint = {_LOG_BYTES // _BLOCK_BYTES};
    PRAGMA journal_size_limit = {_LOG_BYTES};
"""

_SYSTEM_ERRORS = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_READONLY: errno.EACCES,
    sqlite3.SQLITE_PERM: errno.EACCES,
    sqlite3.SQLITE_CANTOPEN: errno.EACCES,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_BUSY: errno.EBUSY,
}


def file_id(path: Path) -> tuple[int, int] | None:
    """Tells a file from one that takes its name."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino


def beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}-{ending}")


class Connection(sqlite3.Connection):
    """Any thread may use it, while holding its lock."""

    at_rest_since: int | None = None

    def __init__(self, path: Path, access: str = "mode=rw", timeout: float = _SECONDS_TO_WAIT) -> None:
        with _connecting:
            address = f"{path.as_uri()}?{access}"
            super().__init__(
                address, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
            )
            self.lock, self.file, self.is_open = threading.RLock(), file_id(path), True
            _connections.add(self)

    def copy_to(self, target: "Connection") -> None:
        with contextlib.ExitStack() as locks:
            with _connecting:  # a fork takes the two locks in any order
                locks.enter_context(self.lock)
                locks.enter_context(target.lock)
            self.backup(target, pages=_BLOCKS_PER_STEP, progress=lambda *counts: None)  # it lets Ctrl-C in

    def close(self) -> None:
        with self.lock:
            super().close()
            self.is_open = False


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
_connecting = threading.RLock()
_held_over_fork = contextlib.ExitStack()


def _pause_connections() -> None:
    """No thread is inside SQLite, or half way through a change, when the process forks."""
    _held_over_fork.enter_context(_connecting)
    for connection in _connections:
        _held_over_fork.enter_context(connection.lock)


def _drop_connections() -> None:
    """A child has none of its parent's locks on files, but SQLite thinks so until these are closed."""
    global _connecting
    _held_over_fork.pop_all()
    _connecting = threading.RLock()
    for connection in _connections:
        connection.lock = threading.RLock()
        connection.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pause_connections,
        after_in_parent=lambda: _held_over_fork.pop_all().close(),
        after_in_child=_drop_connections,
    )


def _prepared(connection: Connection, script: str) -> Connection:
    try:
        with connection.lock:
            connection.executescript(script)
    except BaseException:
        connection.close()
        raise
    return connection


def create(draft: Path, path: Path) -> Connection:
    """Start the draft for a path. It needs no journal, since it is thrown away if anything fails."""
    with explaining(path):
        return _prepared(Connection(draft), _SCHEMA)


def finish(draft: Connection, path: Path) -> None:
    """From now on, commits go to a log first, so that readers and the writer never wait for each other."""
    with draft.lock, explaining(path):
        draft.executescript("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA journal_mode = WAL;")


def _at_rest_since(path: Path) -> int | None:
    """When the file last changed, if it has no log and this process should start none.

    Even a reader would start one. Left by a process that cannot write the file, it would bar later writers.
    """
    can_write = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    return None if can_write or beside(path, "wal").exists() else path.stat().st_mtime_ns


def connect(path: Path) -> Connection:
    since = _at_rest_since(path)
    with explaining(path):
        connection = Connection(path, "mode=rw" if since is None else "immutable=1")
        connection.at_rest_since = since
        return _prepared(connection, _SETTINGS)


def is_current(connection: Connection, path: Path) -> bool:
    """One that took the file to be at rest would never see a later commit."""
    return connection.at_rest_since is None or connection.at_rest_since == _at_rest_since(path)


def _read_header(path: Path) -> bytes | None:
    """None if this process has connected to the file. Closing a handle on it would drop SQLite's locks."""
    with _connecting:
        file = file_id(path)
        if any(connection.is_open and connection.file == file for connection in _connections):
            return None
        with path.open("rb") as opened:
            return opened.read(_HEADER.size)


def is_database(path: Path) -> bool:
    """Whether a file is SQLite's, or the start of one."""
    header = _read_header(path)
    return header is None or (bool(header) and _MAGIC.startswith(header[: len(_MAGIC)]))


def check_header(path: Path) -> None:
    """Refuse a foreign, newer or truncated file, before SQLite can touch it."""
    header, name = _read_header(path), repr(str(path))
    if header is None:
        return
    if len(header) < _HEADER.size and _MAGIC.startswith(header[: len(_MAGIC)]):
        raise truncated(name, f"it has {len(header)} bytes, too few for a header")
    magic, blocks, version, application = _HEADER.unpack(header.ljust(_HEADER.size))
    if (magic, application) != (_MAGIC, _APPLICATION):
        raise foreign(name)
    if version > VERSION:
        raise newer(name, version, VERSION)
    size = path.stat().st_size
    if size < blocks * _BLOCK_BYTES and not beside(path, "wal").exists():  # or the log may hold the rest
        raise truncated(name, f"it has {size:,} of its {blocks * _BLOCK_BYTES:,} bytes")


@contextlib.contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into OSError where the system failed, and ValueError where the file is bad."""
    try:
        yield
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # a message may quote damaged text
        if isinstance(error, sqlite3.ProgrammingError):
            raise
        if code := _SYSTEM_ERRORS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise OSError(code, f"{os.strerror(code)} ({error})", str(path)) from error
        raise damaged(repr(str(path)), f"SQLite cannot read it ({str(error)!a})") from error


class WriterLock:
    """The right to change a file. The system takes it back if the process dies.

    It is a lock on an empty database, since SQLite's locks work between threads too, and on any system.
    """

    def __init__(self, path: Path) -> None:
        self._path = beside(path, "lock")
        with explaining(path):
            try:
                lock = Connection(self._path, "mode=rwc", timeout=0)
                self._connection = _prepared(lock, "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                raise BlockingIOError(
                    f"Another index is writing to {str(path)!r}, in this process or another, and a file has "
                    "one writer at a time. Close that index first. Queries work meanwhile."
                ) from None

    @property
    def is_held(self) -> bool:
        """It is not, in a forked child."""
        return self._connection.is_open

    def close(self) -> None:
        if self.is_held:
            with contextlib.suppress(OSError):
                self._path.unlink()
            self._connection.close()
