import collections
import enum
import errno
import functools
import itertools
import os
import signal
import stat
import statistics
import sys
import time
import timeit

import numpy as np
import pytest

import nearkin as nk
from nearkin.saving import container
from tests.processes import run_python
from tests.saved.cases import NUMBERS, ROW

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals and Unix permissions")


@pytest.fixture
def path(tmp_path):
    nk.Index(NUMBERS[:5]).save(tmp_path / "index.nk")
    return tmp_path / "index.nk"


def assert_untouched(path):
    assert list(path.parent.iterdir()) == [path]
    assert len(nk.load(path)) == 5


@posix_only
def test_a_write_that_runs_out_of_room_leaves_the_old_file(path):
    import resource

    index, limits = nk.Index(np.ones((1_000_000, 2))), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"index\.nk") as failure:
            index.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG
    assert_untouched(path)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize(("module", "step"), [(container, "_blocks"), (os, "fsync"), (os, "replace")])
def test_a_failure_at_any_step_leaves_the_old_file(path, monkeypatch, module, step, error):
    def fail(*arguments):
        raise error

    with monkeypatch.context() as broken:
        broken.setattr(module, step, fail)
        with pytest.raises(type(error)):
            nk.Index(NUMBERS).save(path)
    assert_untouched(path)


def test_an_object_that_cannot_be_saved_leaves_the_old_file(path):
    colours = list(enum.Enum("Colour", "red blue"))
    model = nk.KNeighborsClassifier().fit(NUMBERS, [colours[row % 2] for row in ROW])
    with pytest.raises(TypeError, match=r"Cannot save the .*Colour in 'classes'.*Convert it"):
        model.save(path)
    assert_untouched(path)


@posix_only
def test_the_file_is_flushed_before_its_rename_and_the_folder_after(path, monkeypatch):
    flushed = []
    record = lambda descriptor: flushed.append((os.fstat(descriptor), len(nk.load(path))))  # noqa: E731
    monkeypatch.setattr(os, "fsync", record)
    nk.Index(NUMBERS).save(path)
    (file, rows_before), (folder, rows_after) = flushed
    assert (file.st_ino, file.st_size, rows_before) == (path.stat().st_ino, path.stat().st_size, 5)
    assert (folder.st_ino, rows_after) == (path.parent.stat().st_ino, len(NUMBERS))


@posix_only
def test_a_new_file_has_the_usual_permissions_and_a_replacement_the_old_ones(path):
    (usual := path.with_name("usual")).touch()
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o640)
    nk.Index(NUMBERS).save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@posix_only
def test_a_link_stays_a_link(path):
    for name in (path.name, "not yet there"):
        (link := path.with_name(f"link to {name}")).symlink_to(name)
        nk.Index(NUMBERS).save(link)
        assert link.is_symlink()
        assert len(nk.load(path.with_name(name))) == len(NUMBERS)


@posix_only
@pytest.mark.parametrize("algorithm", ["scan", "kdb_tree"])
def test_a_tilde_is_the_home_folder_and_a_final_slash_is_no_file(tmp_path, monkeypatch, algorithm):
    index = nk.Index(NUMBERS, algorithm=algorithm)
    with pytest.raises(IsADirectoryError, match="Give the name of a file"):
        index.save(f"{tmp_path}/models/")
    monkeypatch.setenv("HOME", str(tmp_path))
    index.save("~/saved")
    assert list(tmp_path.iterdir()) == [tmp_path / "saved"]
    assert len(nk.load("~/saved")) == len(NUMBERS)


def test_a_name_may_be_as_long_as_the_system_allows(tmp_path):
    nk.Index(NUMBERS).save(tmp_path / ("n" * 255))
    assert len(nk.load(str(tmp_path / ("n" * 255)))) == len(NUMBERS)


@posix_only
def test_what_is_no_place_for_a_file_is_refused_by_its_own_name(path):
    os.mkfifo(pipe := path.with_name("pipe"))
    for place, kind in ((path.parent, IsADirectoryError), (pipe, OSError), (path / "x", NotADirectoryError)):
        with pytest.raises(kind) as failure:
            nk.Index(NUMBERS).save(place)
        assert failure.value.filename == str(place)
    assert pipe.is_fifo()


def test_a_read_only_file_is_not_replaced(path):
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("this user may write to any file")
    with pytest.raises(PermissionError, match="read-only"):
        nk.Index(NUMBERS).save(path)
    assert_untouched(path)


def kill_writers(path, kills):
    """Print which index the file holds after each kill of a process that saves two of them by turns."""
    random = np.random.default_rng(0)
    indexes = [nk.Index(random.random((rows, 4)), n_jobs=1) for rows in (2000, 3000)]
    contents = []
    for index in indexes:
        seconds = statistics.median(timeit.repeat(functools.partial(index.save, path), number=1))
        contents.append(path.read_bytes())
    for _ in range(kills):
        started, starting = os.pipe()
        if not (writer := os.fork()):
            try:
                os.close(starting)
                for index in itertools.cycle(indexes):
                    index.save(path)
            finally:
                os._exit(1)
        os.close(starting)
        os.read(started, 1)
        os.close(started)
        time.sleep(random.uniform(0, 6 * seconds))
        os.kill(writer, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(writer, 0)[1]) == -signal.SIGKILL
        held = contents.index(path.read_bytes())
        assert len(nk.load(path)) == len(indexes[held])
        print(held)
        for draft in path.parent.glob(".nearkin-*.draft"):
            draft.unlink()
            print("mid-save")


@posix_only
def test_a_file_outlasts_200_kills_of_its_writer(path):
    code = f"from tests.saved.test_replacing import *; kill_writers(Path({str(path)!r}), 200)"
    counts = collections.Counter(run_python(f"from pathlib import Path; {code}").split())
    assert counts["0"] + counts["1"] == 200
    assert min(counts["0"], counts["1"], counts["mid-save"]) > 0
