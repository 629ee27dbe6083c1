"""Lost workers, threads, and clusters that cannot serve."""

import os
import signal
import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client

import nearkin as nk
from nearkin.compiled.threads import count_threads
from nearkin.distributed import ShardedIndex, cluster, predict

pytestmark = pytest.mark.xdist_group("cluster")

ROWS = np.random.default_rng(0).integers(0, 9, (120, 2)).astype(float)


@pytest.mark.parametrize("persist", [True, False])
def test_a_worker_that_is_killed_during_a_query_changes_no_answer(client, tmp_path, persist):
    trap, victim = tmp_path / "trap", tmp_path / "victim"

    def fatal_once(x, y):
        if trap.exists() and x[0] + y[0] > 100:  # a query far into the block
            try:
                trap.rename(victim)
            except FileNotFoundError:
                return abs(x - y).sum()
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return abs(x - y).sum()

    sharded = ShardedIndex(da.from_array(ROWS, (20, 2)), fatal_once, persist=persist)
    queries = np.vstack([ROWS[:20], [[200, 3]]])
    trap.touch()
    distances, ids = sharded.query(queries, k=6)
    assert int(victim.read_text()) not in client.run(os.getpid).values()
    expected = nk.Index(ROWS, "manhattan").query(queries, k=6)
    np.testing.assert_array_equal(distances, expected[0])
    np.testing.assert_array_equal(ids, expected[1])


def test_shards_are_shared_evenly_and_freed_with_the_index(client):
    sharded = ShardedIndex(da.from_array(ROWS, (10, 2)))

    def held():
        return [sum(str(key).startswith("('build") for key in keys) for keys in client.has_what().values()]

    assert sum(held()) >= 12
    assert min(held()) >= 4
    del sharded
    deadline = time.monotonic() + 10
    while any(held()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(held())


def test_a_task_uses_one_thread_whatever_a_model_asks_for(client):
    class Threads:
        def predict(self, rows):
            return np.full(len(rows), count_threads(8))

    assert set(predict(Threads(), da.from_array(ROWS, (50, 2))).compute()) == {1}


def test_no_client_is_an_error_that_says_how_to_start_one():
    with pytest.raises(ValueError, match=r"distributed\.Client\("):
        ShardedIndex(da.from_array(ROWS))


def test_a_scheduler_with_no_worker_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.2)
    with (
        cluster.local_cluster(n_workers=0) as empty,
        Client(empty),
        pytest.raises(ValueError, match="no workers"),
    ):
        ShardedIndex(da.from_array(ROWS))


def test_a_worker_with_another_release_is_named(client, monkeypatch):
    monkeypatch.setattr(client, "run", lambda *args, **settings: {"tcp://worker": "0.0.1"})
    with pytest.raises(ValueError, match=r"tcp://worker has nearkin 0\.0\.1"):
        ShardedIndex(da.from_array(ROWS))
