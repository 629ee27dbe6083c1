from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from nearkin.distributed.cluster import local_cluster
from tests.cli.conftest import folder, run, run_in_terminal

__all__ = ["folder", "run", "run_in_terminal"]


@pytest.fixture(scope="package")
def cluster():
    """Two real worker processes, on loopback."""
    with local_cluster(n_workers=2) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture(autouse=True)
def a_shard_for_each_part(request, monkeypatch):
    """Such small parts would be joined into one shard for each worker, and leave little to test."""
    if "joining" not in request.fixturenames:
        monkeypatch.setattr("nearkin.distributed.rounds._LARGEST_SHARD", 1e-3)


@pytest.fixture
def joining():
    """Leaves the number of shards to nearkin."""


def people(count, seed=0):
    """Every kind of column, with gaps, copies and ties, and in an order that no part is typical of."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": np.sort(rng.integers(18, 40, count)).astype(float),
            "town": np.sort(rng.choice(["Åre", "Bern", "Cork", "Derry"], count)),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], count), ["S", "M", "L", "XL"], ordered=True),
            "joined": pd.to_datetime(rng.integers(0, 5, count) * 300, unit="D"),
            "paid": [f"${amount},000.50" for amount in rng.integers(1, 14, count)],
            "children": np.where(np.arange(count) < count - 5, rng.integers(0, 2, count), 4),
            "store_id": rng.integers(1, 5, count),
        }
    )
    gapped = ["age", "town", "size", "joined", "paid"]
    frame[gapped] = frame[gapped].mask(rng.random((count, len(gapped))) < 0.1)
    frame.insert(0, "person_id", [f"p{row}" for row in range(count)])
    return frame


def divided(frame, cuts):
    """A Dask frame whose parts end at these rows."""
    parts = [dask.delayed(frame[low:high]) for low, high in pairwise([0, *cuts, len(frame)])]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(parts, meta=frame[:0])
