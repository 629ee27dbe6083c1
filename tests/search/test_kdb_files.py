"""The K-D-B tree's file: bad ones, failures, and several users at once."""

import contextlib
import gc
import itertools
import lzma
import os
import pickle
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import nearkin as nk
from nearkin.search.trees.kdb import database
from nearkin.search.trees.kdb.transactions import Change, Snapshot
from tests.processes import run_python
from tests.search.kdb_trees import assert_holds, grid_points, small_tree, store_of

SAMPLE = Path(__file__).with_name("version-1.kdb.xz")
ROWS = grid_points(np.random.default_rng(0), 100_000)
QUERIES = ROWS[:6] + 1

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
pytestmark = [
    pytest.mark.xdist_group("trees"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


@pytest.fixture
def path(tmp_path):
    """A closed file of the first 200 rows. Every kernel is compiled, so a forked child starts at once."""
    with small_tree(ROWS[:200], tmp_path / "points.kdb") as index:
        assert_holds(index, ROWS, range(200), QUERIES)
    return tmp_path / "points.kdb"


def forked(work):
    """The id of a child process that does the work, and exits with 0 if that raises nothing."""
    if child := os.fork():
        return child
    status = 1
    try:
        work()
        status = 0
    finally:
        os._exit(status)


def succeeds(child):
    return os.waitpid(child, 0)[1] == 0


def interrupt(change):
    raise KeyboardInterrupt


def run_sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def test_a_file_of_the_first_version_still_opens(tmp_path):
    """It was built from (i % 17, i % 23) for i below 300, four children to a page, less every tenth row."""
    (tmp_path / "old.kdb").write_bytes(lzma.decompress(SAMPLE.read_bytes()))
    rows, ids = np.arange(301.0)[:, None] % [17, 23], np.flatnonzero(np.arange(300) % 10)
    with nk.load(tmp_path / "old.kdb") as index:
        assert_holds(index, rows, [*ids, *index.add(rows[300:])], QUERIES)


def test_another_process_gets_the_same_rows_and_settings(tmp_path):
    table, metric = {"x": [0, 3, 9], "y": [1, 1, 1]}, nk.measures.Euclidean(weights=[4, 1])
    with nk.Index(
        table, metric, "kdb_tree", np.int64(3), path=tmp_path / "a?b#%20", cache_bytes=10**5
    ) as index:
        index.remove([1])
        output = run_python(f"""
            import nearkin as nk
            index = nk.load({str(tmp_path / "a?b#%20")!r})
            cache_bytes = index.__getstate__()["store"].settings.cache_bytes
            print(index, index.n_jobs, cache_bytes, *index.query({{"y": [1], "x": [4]}}, k=2))
        """)
    assert output == "<Index of 2 rows, euclidean distance, kdb_tree> 3 100000 [[ 8. 10.]] [[0 2]]"
    assert [file.name for file in tmp_path.iterdir()] == ["a?b#%20"]


def test_opening_reads_no_page(path, monkeypatch):
    monkeypatch.delattr(Snapshot, "read_present")
    assert len(nk.load(path)) == 200


def test_a_closed_index_says_so(path):
    with nk.load(path) as index:
        pass
    index.close()
    assert repr(index) == "<Index of a closed or unreadable file, euclidean distance, kdb_tree>"
    with pytest.raises(ValueError, match="closed"):
        index.query(QUERIES)


def test_a_temporary_file_goes_with_its_index():
    first, second = (nk.Index(ROWS[:9], algorithm="kdb_tree") for _ in range(2))
    folders = [store_of(index).path.parent for index in (first, second)]
    second.add(ROWS[:1])
    assert all(folder.exists() for folder in folders)
    first.close()
    del second
    gc.collect()
    assert not any(folder.exists() for folder in folders)


def test_a_pickle_copies_a_temporary_file_and_names_any_other(path):
    with nk.Index(ROWS[:50], algorithm="kdb_tree") as temporary:
        temporary.remove([49])
        pickled = pickle.dumps(temporary)
    assert_holds(pickle.loads(pickled), ROWS, range(49), QUERIES)
    pickled = pickle.dumps(nk.load(path))
    assert len(pickled) < 2000
    assert_holds(pickle.loads(pickled), ROWS, range(200), QUERIES)


def test_a_saved_copy_has_every_commit_and_then_its_own_life(path):
    with nk.load(path) as index:
        index.add(ROWS[200:300])
        for target in (path, path.with_name("copy"), path.with_name("copy")):
            index.save(target)
        index.remove([0])
        assert_holds(nk.load(path.with_name("copy")), ROWS, range(300), QUERIES)


def test_removed_rows_are_blanked_whatever_sqlite_does_by_default(path, monkeypatch):
    prepared = database._prepared
    monkeypatch.setattr(
        database,
        "_prepared",
        lambda opened, script: prepared(opened, f"PRAGMA secure_delete = OFF; {script}"),
    )
    rows = np.random.default_rng(0).random((3000, 2))
    with nk.Index(iter(np.split(rows, 3)), algorithm="kdb_tree", path=path.with_name("new")) as index:
        index.remove(range(1, 3000))
    content = path.with_name("new").read_bytes()
    assert [id for id in range(0, 3000, 10) if rows[id, 0].tobytes() in content] == [0]


def test_a_build_replaces_a_file_only_once_it_is_complete(path):
    reader = nk.load(path)

    def blocks(fails):
        yield ROWS[:10]
        assert_holds(reader, ROWS, range(200), QUERIES)
        if fails:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nk.Index(blocks(True), algorithm="kdb_tree", path=path)
    with nk.Index(blocks(False), algorithm="kdb_tree", path=path) as index:
        assert_holds(index, ROWS, range(10), QUERIES)
        with pytest.raises(ValueError, match="was replaced"):
            reader.query(QUERIES)
    reader.close()
    assert list(path.parent.iterdir()) == [path]


@needs_fork
def test_a_dead_writers_log_is_not_applied_to_a_later_file(path):
    held = []
    assert succeeds(forked(lambda: held.append(nk.load(path)) or held[0].add(ROWS[:50])))
    assert path.with_name("points.kdb-wal").stat().st_size
    nk.Index(ROWS[:3]).save(path)
    assert len(nk.load(path)) == 3
    assert_holds(nk.Index(ROWS[:7], algorithm="kdb_tree", path=path), ROWS, range(7), QUERIES)


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: nk.Index(ROWS[:3]).save(path)])
def test_a_lost_file_takes_no_commit_and_no_save(path, lose):
    index = nk.load(path)
    lose(path)
    with pytest.raises(ValueError, match="replaced, moved or deleted"):
        index.add(ROWS[:1])
    with pytest.raises(ValueError, match="replaced, moved or deleted"):
        index.save(path)


@pytest.mark.parametrize("protected", ["points.kdb", ""], ids=["file", "folder"])
def test_a_reader_that_may_not_write_leaves_no_log_and_sees_later_commits(path, monkeypatch, protected):
    def protect():
        monkeypatch.setattr(os, "access", lambda asked, _: asked != path.parent / protected)

    os.utime(path, (0, 0))  # so that a commit shows, however coarse the clock
    protect()
    with nk.load(path) as reader:
        assert_holds(reader, ROWS, range(200), QUERIES)
        with pytest.raises(PermissionError):
            reader.add(ROWS[:1])
        assert list(path.parent.iterdir()) == [path]
        monkeypatch.undo()
        with nk.load(path) as writer:
            writer.add(ROWS[200:300])
        protect()
        assert_holds(reader, ROWS, range(300), QUERIES)


def _flip_a_stored_value(path):
    data = bytearray(path.read_bytes())
    data[data.index(ROWS[:8, 0].tobytes()) + 7] ^= 1
    path.write_bytes(data)


def _make_foreign_database(path):
    path.unlink()
    run_sql(path, "CREATE TABLE notes (text)")


def _overwrite(path, start, data):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: os.truncate(path, path.stat().st_size - 1), "is truncated"),
        (lambda path: os.truncate(path, 2**17), "is truncated"),
        (lambda path: os.truncate(path, 9), "is truncated"),
        (lambda path: run_sql(path, "PRAGMA user_version = 2"), "is from a newer nearkin"),
        (_make_foreign_database, "is not a nearkin file"),
        (_flip_a_stored_value, "damaged: page 0 of its ledger fails its checksum"),
        (
            lambda path: run_sql(path, "UPDATE tree SET data = zeroblob(6144) WHERE number = 32"),
            "page 32 .* fails",
        ),
        (lambda path: run_sql(path, "UPDATE tree SET data = 'text' WHERE number = 32"), "page 32 .* fails"),
        (lambda path: run_sql(path, "DELETE FROM tree WHERE number = 64"), "page 64 of its tree is missing"),
        (lambda path: run_sql(path, "UPDATE notes SET checksum = 1"), "damaged: its head fails"),
        (lambda path: _overwrite(path, 2**17, bytes(100)), "is damaged: SQLite"),
        (lambda path: _overwrite(path, 2**16 - 200, b"\xff" * 100), "is damaged: SQLite"),
    ],
)
def test_a_bad_file_is_called_what_it_is(path, spoil, message):
    spoil(path)
    with pytest.raises(ValueError, match=message) as failure, nk.load(path) as index:
        index.check()
    assert list(path.parent.iterdir()) == [path], f"it is still open after {failure}"
    assert_holds(nk.Index(ROWS[:7], algorithm="kdb_tree", path=path), ROWS, range(7), QUERIES)


def test_a_search_meets_damage_and_gives_no_answer(path):
    run_sql(path, "UPDATE tree SET (checksum, data) = (SELECT checksum, data FROM tree) WHERE number = 32")
    with pytest.raises(ValueError, match="page 32 of its tree fails"):
        nk.load(path).query(QUERIES, k=200)


@needs_fork
def test_a_second_writer_is_refused_until_the_first_closes(path):
    first, second = nk.load(path), nk.load(path)
    first.add(ROWS[200:201])

    def is_refused():
        inherited = [first.remove] if os.getpid() != parent else []
        for write in [
            second.remove,
            *inherited,
            lambda _: nk.Index(ROWS[:5], algorithm="kdb_tree", path=path),
        ]:
            with pytest.raises(BlockingIOError, match="Another index is writing"):
                write([0])
        assert_holds(second, ROWS, range(201), QUERIES)

    parent = os.getpid()
    assert succeeds(forked(is_refused))
    is_refused()
    first.close()
    assert second.add(ROWS[201:202]).tolist() == [201]


def test_a_first_change_that_fails_makes_no_writer(path, monkeypatch):
    first, second = nk.load(path), nk.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(Change, "commit", interrupt)
        with pytest.raises(KeyboardInterrupt):
            first.add(ROWS[:1])
    assert second.add(ROWS[:1]).tolist() == [200]


def test_a_view_keeps_its_moment(path):
    index = nk.load(path, cache_bytes=0)
    with store_of(index).reading() as view:
        index.remove(range(200))
        view.check()
        np.testing.assert_array_equal(view.contents()[1], ROWS[:200])
    assert len(index) == 0


def take_step(index, step):
    """The writer adds the next 40 rows, and then removes the oldest 40."""
    first = step // 2 * 40
    index.remove(range(first, first + 40)) if step % 2 else index.add(ROWS[200 + first : 240 + first])


def steps_taken(index):
    """Found by one search, whose rows must be those after some whole step."""
    (ids,) = index.query_box([[-1, -1]], [[99, 99]])
    step = ids[0] // 40 * 2 + (len(ids) == 240)
    np.testing.assert_array_equal(ids, np.arange(step // 2 * 40, 200 + (step + 1) // 2 * 40))
    return int(step)


@needs_fork
def test_readers_see_whole_commits_of_another_process(path):
    index = nk.load(path, cache_bytes=50_000)

    def read(_):
        seen, deadline = [0], time.monotonic() + 60
        while seen[-1] < 60 and time.monotonic() < deadline:
            seen.append(steps_taken(index))
        return seen

    with ThreadPoolExecutor(2) as pool:
        readers = pool.map(read, range(2))
        writer = forked(lambda: [take_step(index, step) for step in range(60)])  # forks while they read
        assert succeeds(writer)
        assert all(seen == sorted(seen) and seen[-1] == 60 for seen in readers)


@needs_fork
def test_nothing_committed_is_lost_in_200_kills(path):
    rng, done, mid_commit = np.random.default_rng(0), 0, 0
    for kill in range(200):
        receiver, sender = os.pipe()

        def write(start=done, sender=sender):
            for step in itertools.count(start):
                if step % 5 == 0 or step == start:  # closing copies the log into the file
                    index = nk.load(path)
                os.write(sender, b"(")
                take_step(index, step)
                os.write(sender, b")")
                if step % 5 == 4:
                    index.close()

        writer = forked(write)
        os.close(sender)
        with os.fdopen(receiver, "rb", buffering=0) as pipe:
            report = pipe.read(1)
            if kill % 20 == 0:  # time a step, so that kills fall all through one on a slow machine too
                began = time.monotonic()
                report += pipe.read(1)
                seconds = time.monotonic() - began
            time.sleep(rng.uniform(0, 1.5 * seconds))
            os.kill(writer, signal.SIGKILL)
            assert os.waitpid(writer, 0)[1] == signal.SIGKILL
            report += pipe.read()
        with nk.load(path) as index:
            index.check()
            found = steps_taken(index)
        assert done + report.count(b")") <= found <= done + report.count(b"(")
        done, mid_commit = found, mid_commit + report.endswith(b"(")
    assert mid_commit > 50
    assert done > 20


@needs_fork
def test_a_killed_build_leaves_the_old_tree_or_the_new_one(path):
    rng, sizes = np.random.default_rng(0), (200, 3000)

    def rebuild():
        for size in itertools.cycle(sizes[::-1]):
            nk.Index(ROWS[:size], algorithm="kdb_tree", path=path).close()

    for _ in range(20):
        writer = forked(rebuild)
        time.sleep(rng.uniform(0, 0.05))
        os.kill(writer, signal.SIGKILL)
        assert os.waitpid(writer, 0)[1] == signal.SIGKILL
        with nk.load(path) as index:
            index.check()
            assert len(index) in sizes


@needs_fork
def test_the_source_of_the_blocks_may_fork(path):
    def blocks():
        for block in np.split(ROWS, 2):
            yield block
            assert succeeds(forked(lambda: None))

    with nk.Index(blocks(), algorithm="kdb_tree", path=path.with_name("new")) as index:
        index.check()
        assert len(index) == len(ROWS)


@needs_fork
def test_a_full_disk_leaves_the_index_usable_and_whole(path):
    def fill_the_disk():
        import resource

        index = nk.load(path)
        _, most = limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**17, most))
        rebuild = lambda: nk.Index(ROWS, algorithm="kdb_tree", path=path)  # noqa: E731
        copy = lambda: index.save(path.with_name("copy"))  # noqa: E731
        for write in (rebuild, copy, lambda: index.add(ROWS[:9000]), lambda: index.remove([3])):
            with pytest.raises(OSError, match=r"(points\.kdb|copy)'"):
                write()
            assert_holds(index, ROWS, range(200), QUERIES)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        index.add(ROWS[200:210])
        index.close()

    assert succeeds(forked(fill_the_disk))
    assert list(path.parent.iterdir()) == [path]
    assert_holds(nk.load(path), ROWS, range(210), QUERIES)


def test_an_interrupted_change_is_undone(path, monkeypatch):
    index = nk.load(path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Change, "commit", interrupt)
        index.add(ROWS[500:900])
    index.add(ROWS[200:300])
    assert_holds(index, ROWS, range(300), QUERIES)
