"""Putting a new file in an old one's place, so that whatever happens one of the two is there, whole."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

# What a system answers if it cannot open or flush a folder.
_UNSUPPORTED = (errno.EACCES, errno.EINVAL, errno.ENOTSUP)

_NOT_A_FILE = "Not a regular file. Give the name of a file"


def resolved(path: FilePath) -> Path:
    """The file that a name leads to, through any `~` and links, from any later working directory."""
    if (name := os.fsdecode(path)).endswith(("/", os.sep)):  # a Path would drop the slash
        raise OSError(errno.EISDIR, _NOT_A_FILE, name)
    return Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111 - Path's own raises for "~$a"


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give an empty draft to fill and close. It replaces `path` if the block ends well, and else is removed.

    A link is followed, and the new file has the old one's permissions.
    """
    target = resolved(path)
    draft = target.parent / f".nearkin-{os.urandom(8).hex()}.draft"
    try:
        is_replacement = _check_replaceable(target)
        draft.touch(0o600 if is_replacement else 0o666, exist_ok=False)
        yield draft
        with draft.open("r+b") as file:
            _copy_permissions(target, draft)
            os.fsync(file.fileno())
        draft.replace(target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    _flush_folder(target.parent)


def _check_replaceable(target: Path) -> bool:
    """Whether there is an old file. A rename would also replace a device, or a file that is protected."""
    if not os.path.lexists(target):
        return False
    if not target.is_file():
        code = errno.EISDIR if target.is_dir() else errno.EINVAL
        raise OSError(code, _NOT_A_FILE)
    if not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "The file is read-only. Make it writable, or give another name")
    return True


def _copy_permissions(target: Path, draft: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        old = target.stat()
        if hasattr(os, "chown"):
            for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):  # as far as this user may
                with contextlib.suppress(OSError):
                    os.chown(draft, owner, group)
        shutil.copymode(target, draft)


def _flush_folder(folder: Path) -> None:
    """Make the rename itself outlast a power cut."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
