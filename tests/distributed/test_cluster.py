"""Lost workers, threads, and clusters that cannot serve."""

import os
import signal
import time
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from dask.task_spec import TaskRef
from distributed import Client

import nearkin as nk
from nearkin.compiled.threads import count_threads
from nearkin.distributed import ShardedIndex, cluster, predict
from nearkin.distributed.fitting import Survey
from nearkin.distributed.gathering import gather
from nearkin.distributed.parts import parts_of
from nearkin.distributed.rounds import _deal
from tests.distributed.conftest import divided, people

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


def test_shards_are_dealt_by_rows_for_each_thread():
    assert _deal([30, 10, 10, 10], {"a": 1, "b": 1}) == {"a": [0], "b": [1, 2, 3]}
    assert [len(own) for own in _deal([10] * 8, {"a": 1, "b": 3}).values()] == [2, 6]


def test_shards_are_freed_with_the_index(client):
    sharded = ShardedIndex(da.from_array(ROWS, (10, 2)))

    def held():
        return [sum(str(key).startswith("('build") for key in keys) for keys in client.has_what().values()]

    assert sum(held()) >= 12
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


def test_a_scheduler_without_nearkin_is_named(client, monkeypatch):
    ask = client.run_on_scheduler
    monkeypatch.setattr(client, "run_on_scheduler", lambda function, name: ask(function, "not-installed"))
    with pytest.raises(ValueError, match="The scheduler has no nearkin"):
        ShardedIndex(da.from_array(ROWS))


def test_no_task_gathers_the_rows_of_many_blocks(client):
    graph, wanted = cluster.Graph(), np.split(np.arange(120), 6)
    tables = gather(graph, Survey.of(parts_of(da.from_array(ROWS, (40, 2))), None), wanted)
    assert [table[0].tolist() for table in graph.compute(tables)] == [ROWS[ids, 0].tolist() for ids in wanted]
    results = graph.compute(
        [TaskRef(key) for key in graph.delayed(tables)[0].dask if "concatenated" in key[0]]
    )
    assert max(map(len, results)) == 20


@pytest.mark.filterwarnings("ignore::nearkin.IgnoredColumnWarning")
def test_the_manuals_example_runs(client):
    page = (Path(__file__).parents[2] / "docs" / "clusters.md").read_text()
    example = (
        page.split("```python")[1].split("```")[0].replace("tcp://10.0.0.5:8786", client.scheduler.address)
    )
    rows = people(90).drop(columns="size")
    churn = np.where(rows["store_id"] > 2, "Yes", "No")
    for name, frame in {"customers": rows.assign(Churn=churn), "new": rows, "everyone": rows}.items():
        divided(frame, [40]).to_parquet(name)
    names = {"some_rows": rows[:3], "small_model": nk.KNeighborsClassifier(1).fit(rows, churn)}
    exec(example, names)
    with names["client"]:
        del names["index"], names["model"]  # Lazy results keep what they need.
        assert names["ids"].compute().tolist() == nk.Index(rows).query(rows)[1].tolist()
        assert names["chances"].compute().argmax(axis=1).tolist() == (churn == "Yes").tolist()
        labelled = dd.read_parquet("everyone").assign(label=names["labels"])
        assert labelled.compute()["label"].tolist() == churn.tolist()
