"""A tree's file over its life: drafted, put in place, read and changed by many threads, and closed."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from nearkin.saving import replacing
from nearkin.search.trees.kdb import database
from nearkin.search.trees.kdb.database import Connection, WriterLock, explaining
from nearkin.search.trees.kdb.transactions import Change, Snapshot


class PageFile:
    """Each transaction has a connection to itself. The first commit makes this the file's one writer."""

    def __init__(self, path: Path) -> None:
        database.check_header(path)
        self.path, self._file = path, database.file_id(path)
        self._idle: list[Connection] = []
        self._writer: WriterLock | None = None
        self._identity: str | None = None
        self._is_closed = False

    @contextlib.contextmanager
    def reading(self) -> Iterator[Snapshot]:
        with self._connection() as connection:
            snapshot = Snapshot(connection, self.path)
            self._check_identity(snapshot)
            try:
                yield snapshot
            finally:
                snapshot.is_over = True

    @contextlib.contextmanager
    def changing(self) -> Iterator[Change]:
        """Everything is committed if the block ends well, and else nothing."""
        with self._connection() as connection, contextlib.ExitStack() as on_failure:
            if not (self._writer and self._writer.is_held):
                self._writer = WriterLock(self.path)
                on_failure.callback(self._writer.close)
            with connection.lock, connection:  # it is rolled back before a fork can see it
                change = Change(connection, self.path)
                self._check_identity(change)
                yield change
                change.commit()
            on_failure.pop_all()

    @contextlib.contextmanager
    def _connection(self) -> Iterator[Connection]:
        """One for a transaction, which is rolled back unless it was committed."""
        if self._is_closed:
            raise ValueError("This index is closed. If it had a path, open that again with nearkin.load.")
        if database.file_id(self.path) != self._file:
            raise self._replaced()
        while (idle := self._idle_connection()) and not database.is_current(idle, self.path):
            idle.close()
        connection = idle or database.connect(self.path)
        try:
            yield connection
        finally:
            with connection.lock, explaining(self.path):
                if connection.is_open:
                    connection.rollback()
                    self._idle.append(connection)
            if self._is_closed:
                self.close()

    def _idle_connection(self) -> Connection | None:
        try:
            while not (connection := self._idle.pop()).is_open:  # a fork closes them in the child
                pass
        except IndexError:
            return None
        return connection

    def _check_identity(self, snapshot: Snapshot) -> None:
        self._identity = self._identity or snapshot.head.identity
        if snapshot.head.identity != self._identity:
            raise self._replaced()

    def _replaced(self) -> ValueError:
        return ValueError(
            f"{str(self.path)!r} was replaced, moved or deleted after this index opened it. "
            "Open it again with nearkin.load."
        )

    def close(self) -> None:
        """A transaction that is under way ends as usual."""
        self._is_closed = True
        while connection := self._idle_connection():
            connection.close()
        if self._writer:
            self._writer.close()


class _CopiedInstead(Exception):
    """Makes `replacing` discard its draft."""


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Connection]:
    """Give an empty database to fill. If the block ends well, it takes the place of any file at the path."""
    with (
        contextlib.ExitStack() as until_replaced,
        contextlib.suppress(_CopiedInstead),
        replacing(path) as draft,
    ):
        until_replaced.enter_context(contextlib.closing(WriterLock(path)))
        with contextlib.closing(database.create(draft, path)) as connection:
            yield connection
            change = Change(connection, path)
            change.head.identity = os.urandom(8).hex()
            change.commit()
            if _copy_over_tree(change, path):
                raise _CopiedInstead
            database.finish(connection, path)
        for ending in ("wal", "shm"):  # SQLite would take what an earlier file left for this one's log
            database.beside(path, ending).unlink(missing_ok=True)


def _copy_over_tree(draft: Snapshot, path: Path) -> bool:
    """Replace a tree by a commit. A rename could not take its log along, which others may have open."""
    try:
        database.check_header(path)
        with explaining(path), contextlib.closing(database.connect(path)) as old:
            draft.copy_to(old)
    except (FileNotFoundError, ValueError):
        return False
    return True
