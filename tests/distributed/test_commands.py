"""`--scheduler` gives the files that one machine gives."""

import signal
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import get_client
from distributed.client import FutureCancelledError
from pyarrow.parquet import read_table

from nearkin.cli import parquet_output, sizes
from nearkin.cli.columns import copied
from nearkin.distributed import parts
from nearkin.distributed.tallies import Tally
from nearkin.distributed.text_parts import find_cuts
from nearkin.tables import Schema, as_table
from nearkin.tables.columns import Column
from tests.distributed.conftest import people
from tests.processes import ROOT

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture
def on_cluster(cluster, monkeypatch):
    """The option, in a folder whose files come in several parts."""
    monkeypatch.setattr(parts, "PART_BYTES", 40_000)
    known, queries = people(1500).drop(columns="size"), people(1200, seed=1).drop(columns="size")
    known["left"] = np.where(known["age"].fillna(30) + known["store_id"] * 3 > 36, "Yes", "No")
    known.loc[::50, "left"] = None
    known.loc[1400:, "town"] = known["town"][1400:].str.upper()
    known.loc[::3, "person_id"] += '\n"and", more'
    known.loc[1490, "age"] = 20.5
    for name, frame in (("known", known), ("queries", queries)):
        text = frame.to_csv(sep=";", index=False, decimal=",", date_format="%d.%m.%Y").replace("$", "")
        Path(f"{name}.csv").write_text("A title\n\n" + text.replace(",000.50", ".000,50"))
        frame.to_parquet(f"{name}.parquet", row_group_size=200)
    return f"--scheduler {cluster.scheduler_address}"


@pytest.mark.parametrize(
    "command",
    [
        "neighbors known.csv --ignore left --query queries.csv -k 3",
        "neighbors known.parquet --ignore left --query queries.parquet -k 2 --weight age=2",
        "neighbors known.csv --row 1499",
    ],
)
def test_neighbors(run, on_cluster, command):
    expected = run(command)
    assert len(expected.rows) >= 5
    assert run(f"{command} {on_cluster}").out == expected.out


@pytest.mark.parametrize(
    "command",
    [
        "predict known.csv --target left --query queries.csv -k 7 --positive no",
        "predict known.csv --target age --ignore left --query queries.csv",
        "predict known.parquet --target left --query queries.parquet --votes distance",
        "predict model.nk --query queries.csv --rank",
    ],
)
def test_predictions_as_parquet(run, on_cluster, command):
    run("fit known.csv --target left -k 5 -o model.nk")
    assert run(f"{command} -o here.parquet").status == 0
    assert (result := run(f"{command} -o there.parquet {on_cluster}")).status == 0, result.err
    here, there = pd.read_parquet("here.parquet"), pd.read_parquet("there.parquet")
    assert len(here) == 1200
    pd.testing.assert_frame_equal(there, here, rtol=1e-9)


def test_a_terminal_gets_the_first_queries(run_in_terminal, on_cluster):
    command = "neighbors known.csv --ignore left --query queries.csv -k 1"
    shown = run_in_terminal(f"{command} {on_cluster}")
    assert shown.out == run_in_terminal(command).out
    assert "first 5 queries" in shown.err


def test_a_fault_far_into_a_file_names_its_line(run, on_cluster):
    lines = Path("known.csv").read_text().splitlines()
    Path("known.csv").write_text("\n".join([*lines, "p;1", lines[-1]]))
    result = run(f"neighbors known.csv --row 0 -o out.csv {on_cluster}")
    assert f"Line {len(lines) + 1} ('p;1') has fewer" in result.err
    assert not Path("out.csv").exists()


def test_what_only_the_end_of_a_sorted_file_shows_counts_for_all_of_it(run, on_cluster):
    regions = np.repeat(["AF", "AS", "EU", "OC", "NA"], 2000)
    lines = (f"{99_999 - 10 * row:05},{region},{row % 7}\n" for row, region in enumerate(regions))
    Path("sorted.csv").write_text("area,region,size\n" + "".join(lines))
    command = "neighbors sorted.csv --row 9999"
    expected = run(command)
    assert expected.column("region") == ["NA"] * 5
    assert "Not in the distance: area" in expected.err
    assert run(f"{command} {on_cluster}").out == expected.out


def test_a_stray_quotation_mark_does_not_stop_the_cutting(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 128_000)
    monkeypatch.setattr("nearkin.distributed.text_parts.MAX_CELL_BYTES", 100)
    Path("t.csv").write_text('size\n5" disc\n' + "small\n" * 3000)
    offsets = [cut.offset for cut in find_cuts(Path("t.csv"))]
    assert max(np.diff(offsets)) < 2010
    assert offsets[-1] == Path("t.csv").stat().st_size


def test_a_file_too_large_for_memory_gets_a_cluster_on_loopback(run, monkeypatch):
    expected, listening, on_ctrl_c = run("neighbors fruit.csv --row 0").out, [], []
    our_handler = signal.getsignal(signal.SIGINT)

    def look(measure):
        on_ctrl_c.extend(get_client().run(signal.getsignal, signal.SIGINT).values())
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening.extend(
            each.laddr for p in processes for each in p.net_connections() if each.status == "LISTEN"
        )

    monkeypatch.setattr(sizes, "_MEMORY_PER_BYTE", psutil.virtual_memory().total)
    monkeypatch.setattr("nearkin.cli.cluster.neighbors.describe_measure", look)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    result = run("neighbors fruit.csv --row 0")
    assert (result.out, "a local cluster, with 1 thread" in result.err) == (expected, True)
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert (on_ctrl_c, signal.getsignal(signal.SIGINT)) == ([signal.SIG_IGN], our_handler)
    assert 8787 not in {address.port for address in listening}


def test_an_unreachable_scheduler_is_named_quickly(run, monkeypatch):
    monkeypatch.setattr("nearkin.distributed.cluster.PATIENCE", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = run("neighbors fruit.csv --row 0 --scheduler", address)
    [line] = result.err.splitlines()
    assert f"No Dask scheduler answers at '{address}'" in line


def test_a_missing_extra_says_how_to_install_it():
    program = "import sys, nearkin.cli; sys.modules['dask'] = None; nearkin.cli.run()"
    command = [
        sys.executable,
        "-c",
        program,
        *["neighbors", "fruit.csv", "--row", "0", "--scheduler", "local"],
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [requirement] = project["optional-dependencies"]["dask"]
    assert (done.returncode, f'pip install "{requirement}"' in line) == (1, True)


def test_a_parquet_result_widens_its_types_as_later_blocks_need(monkeypatch):
    monkeypatch.setattr(parquet_output, "_ROW_GROUP_BYTES", 1)
    day, path = np.datetime64("2024-01-31", "us"), Path("out.parquet")
    blocks = [
        {"same": [1], "fraction": [1], "code": [7], "late": [np.nan], "early": [3]},
        {"same": [2], "fraction": [2.5], "code": ["A7"], "late": [day], "early": [None]},
    ]
    columns = [copied(as_table(block), list(block), np.arange(1)) for block in blocks]
    parquet_output.write_parquet(columns[0], [(each, slice(1)) for each in columns], path)
    assert read_table(path).to_pydict() == {
        "same": [1, 2],
        "fraction": [1, 2.5],
        "code": ["7", "A7"],
        "late": [None, day.item()],
        "early": [3, None],
    }


def test_hidden_folders_do_not_decide_what_a_folder_holds():
    Path("t/_logs").mkdir(parents=True)
    people(3).to_parquet("t/_logs/1.parquet")
    assert not sizes.is_parquet_folder(Path("t"))
    Path("t/year=2024").mkdir()
    people(3).to_parquet("t/year=2024/0.parquet")
    assert sizes.is_parquet_folder(Path("t"))


def test_dropped_work_is_one_line(run, on_cluster, monkeypatch):
    def drop(*_):
        raise FutureCancelledError("key", "scheduler-connection-lost")

    monkeypatch.setattr("nearkin.distributed.cluster.Graph.submit", drop)
    result = run(f"neighbors fruit.csv --row 0 {on_cluster}")
    assert (result.status, "The scheduler stopped answering" in result.err) == (1, True)


def test_a_weight_for_the_target_is_refused_as_on_one_machine(run, on_cluster):
    done = run(f"predict known.csv --target left --query queries.csv --weight Left=2 {on_cluster}")
    assert "The target 'left' takes no part in the distance" in done.err


def test_a_part_whose_texts_are_packed_is_tallied_as_any_other():
    days = np.arange(20_000).astype("M8[D]").astype(str)
    spec = Schema.fit({"day": days[:9]}).columns[0]
    packed, plain = (
        Tally.of(Column(days.astype(dtype), np.arange(len(days), dtype=np.int32)), spec).miniature()
        for dtype in (np.dtypes.StringDType(), object)
    )
    np.testing.assert_array_equal(packed.values, plain.values, strict=True)
