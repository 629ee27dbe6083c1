"""A sharded index gives the bits that one index of the whole table gives."""

from functools import reduce
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin import measures as m
from nearkin.distributed import ShardedIndex, parts, tallies
from nearkin.tables import as_table
from tests.distributed.conftest import divided, people

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.usefixtures("client"),
    pytest.mark.filterwarnings("ignore::nearkin.IgnoredColumnWarning"),
]

PEOPLE, VISITORS = people(300), people(40, seed=1)
VISITORS.loc[0, ["town", "age"]] = "Essen", 99
# Whole, even, and with empty shards and some of fewer than k rows.
CUTS = [[], [100, 200], [0, 1, 3, 3, 150, 298, 300]]
GRID = np.random.default_rng(0).integers(0, 6, (400, 3)).astype(float)


@pytest.fixture
def lake(tmp_path):
    """An empty folder, which the test's own is not."""
    (folder := tmp_path / "lake").mkdir()
    return folder


def assert_same(found, expected):
    for ours, theirs in zip(dask.compute(*found), expected, strict=True):
        assert len(ours) == len(theirs)
        for one, other in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(one, other, strict=True)


@pytest.mark.parametrize("persist", [True, False])
@pytest.mark.parametrize("cuts", CUTS, ids=str)
def test_a_mixed_table_with_gaps_and_ties(cuts, persist):
    sharded, whole = ShardedIndex(divided(PEOPLE, cuts), persist=persist), nk.Index(PEOPLE)
    assert (len(sharded), sharded.persisted) == (300, persist)
    assert sharded.measure.layout == whole.measure.layout
    assert_same(sharded.query(VISITORS, k=7), whole.query(VISITORS, k=7))
    assert_same(sharded.query_radius(VISITORS, 0.2), whole.query_radius(VISITORS, 0.2))


@pytest.mark.usefixtures("joining")
def test_small_parts_are_joined_into_a_shard_for_each_thread():
    frame = PEOPLE.assign(serial=pd.array(2**60 + np.arange(300) % 5, "Int64"))
    frame.loc[:2, "serial"] = None
    for rows, data in ((frame, divided(frame, CUTS[2])), (GRID, da.from_array(GRID, 37))):
        sharded, whole = ShardedIndex(data), nk.Index(rows)
        assert "in 2 shards" in repr(sharded)
        assert_same(sharded.query(k=3), whole.query(k=3))


@pytest.mark.parametrize("chunks", [400, 37, ((0, 2, 398), (1, 2))], ids=str)
def test_numbers_with_copies_and_ties(chunks):
    sharded, whole = ShardedIndex(da.from_array(GRID, chunks)), nk.Index(GRID)
    assert sharded.measure.name == "euclidean"
    queries = (
        np.random.default_rng(1).integers(-1, 8, (700, 3)) / 2
    )  # several blocks, each with its own route
    for k in (1, 10, 400):
        assert_same(sharded.query(queries, k), whole.query(queries, k))
    radii = np.arange(700) % 3
    assert_same(sharded.query_radius(queries, radii), whole.query_radius(queries, radii))


def test_lazy_queries_give_lazy_results_and_rows_can_be_filtered():
    sharded, whole = ShardedIndex(divided(PEOPLE, CUTS[2])), nk.Index(PEOPLE)
    lazy, among = divided(VISITORS, [0, 15]), [299, 2, 7, 160, 161]
    assert isinstance(sharded.query(lazy)[0], da.Array)
    assert_same(sharded.query(lazy, 3, among=among), whole.query(VISITORS, 3, among=among))
    assert_same(sharded.query_radius(lazy, 0.5, among=among), whole.query_radius(VISITORS, 0.5, among=among))
    assert sharded.query(k=4)[1].shape == (300, 4)
    assert_same(sharded.query(k=4), whole.query(k=4))
    assert_same(sharded.query_radius(None, 0.1), whole.query_radius(None, 0.1))
    assert_same(sharded.query(VISITORS[:0]), whole.query(VISITORS[:0]))


def test_a_query_with_no_column_in_common_ranks_such_rows_last():
    rows = np.array([[np.nan, 1], [0.5, np.nan], [np.nan, 2], [7, 3]])
    queries = [[0, np.nan], [np.nan, np.nan]]
    assert_same(ShardedIndex(da.from_array(rows, (1, 2))).query(queries, 3), nk.Index(rows).query(queries, 3))


@pytest.mark.parametrize(
    ("metric", "rows"),
    [
        ("gower", np.column_stack([GRID[:, 0] / 5, GRID[:, 1] % 2])),  # shares from 0 to 1 are no flags
        ("euclidean", (GRID / 7).astype(np.float32)),
        ("jensenshannon", np.eye(3)[np.arange(400) % 3] * (GRID + 1)),  # no row is all zeros
        ("gower", pd.DataFrame({"at": pd.to_datetime(np.arange(60) * 7, unit="ns")})),
        ("hamming", np.sort(GRID // 2.5, axis=0)),  # only the first shards hold flags
        (m.Gower(weights={"age": 3}, kinds={"children": "nominal", "paid": "ignore"}), PEOPLE),
        ("gower", pd.DataFrame({"note": [f"it is {row % 7} or else {row % 11} now" for row in range(60)]})),
        (
            "gower",
            pd.DataFrame({"note": [f"it is {row % 7} or not {row}" for row in range(60)], "x": range(60)}),
        ),
    ],
)
def test_other_measures(metric, rows):
    data = divided(rows, [20, 21]) if isinstance(rows, pd.DataFrame) else da.from_array(rows, (150, -1))
    assert_same(ShardedIndex(data, metric).query(rows[::9], 5), nk.Index(rows, metric).query(rows[::9], 5))


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_spreads_are_merged_far_from_zero_and_with_redundant_columns(metric):
    rows = np.sort(np.random.default_rng(0).normal(size=(200, 3)), axis=0)[:, ::-1] * [1, 1e-3, 50]
    rows = np.column_stack([rows[::-1, :1] + 1e7, rows[:, 1:], rows[:, 1] + rows[:, 2], np.full(200, 0.1)])
    found = ShardedIndex(da.from_array(rows, (30, -1)), metric).query(rows[::7], 5)
    expected = nk.Index(rows, metric).query(rows[::7], 5)
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-6, atol=1e-12)


def test_columns_with_more_values_than_a_tally_keeps_have_their_kinds_and_ranges(monkeypatch):
    monkeypatch.setattr(tallies, "_MOST_LABELS", 300)
    monkeypatch.setattr(tallies, "_MOST_NUMBERS", 300)
    rng, row = np.random.default_rng(0), np.arange(6000)
    frame = pd.DataFrame(
        {
            "token": [f"t{each}" for each in row],
            "street": [f"s{each % 900}" for each in row],
            "half_blank": np.where(row % 2, "unknown", [f"note_{each}" for each in row]),
            "order_id": row * 7,
            "item_id": row % 1000,
            "amount": [f"{each:,}.25" for each in rng.permutation(row)],
            "big": 2**60 + rng.permutation(row),
        }
    )
    censuses = [tallies.Census.of(as_table(frame[at : at + 1000]), 0, None) for at in range(0, 6000, 1000)]
    forward, backward = (reduce(tallies.Census.joined, censuses[::step]) for step in (1, -1))
    assert forward.witness().kinds == as_table(frame).kinds
    assert len(forward.witness()) <= 304
    for name, tally in forward.tallies.items():
        np.testing.assert_array_equal(tally.column.values, backward.tallies[name].column.values)


def test_text_that_spells_many_numbers_gets_its_whole_range():
    amounts = np.random.default_rng(0).permutation(70_000)
    frame = pd.DataFrame({"amount": [f"{each}.5" for each in amounts], "level": amounts % 3})
    queries = frame[:5]
    assert_same(ShardedIndex(divided(frame, [30_000])).query(queries), nk.Index(frame).query(queries))


def test_a_parquet_folder_is_read_in_the_order_of_its_names(lake, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 1000)
    frame = PEOPLE.drop(columns="size").assign(year=np.repeat([2023, 2024], 150))
    for number in range(12):
        folder = lake / "people[1]" / f"year={frame['year'][25 * number]}"
        folder.mkdir(parents=True, exist_ok=True)
        piece = frame[25 * number : 25 * number + 25].drop(columns="year")
        piece.to_parquet(folder / f"part.{number}.parquet", index=False, row_group_size=10)
    Path(lake, "people[1]", "_SUCCESS").touch()
    sharded = ShardedIndex(lake / "people[1]")
    assert "in 36 shards" in repr(sharded)
    assert_same(sharded.query(lake / "people[1]", 3), nk.Index(frame).query(frame, 3))


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"a": [3.5], "c": [1]}, "Shard 1 lacks 'b', which shard 0 has"),
        ({"a": ["x"], "b": ["p"]}, "Column 'a' holds numbers before shard 1, and then text"),
        ({"a": [np.inf], "b": ["p"]}, "A cell of column 'a' is infinite"),
    ],
)
def test_shards_that_disagree_are_refused(lake, second, words):
    pd.DataFrame({"a": [1.5, 2], "b": ["p", "q"]}).to_parquet(lake / "0.parquet")
    pd.DataFrame(second).to_parquet(lake / "1.parquet")
    with pytest.raises(ValueError, match=words):
        ShardedIndex(lake)


def test_a_column_that_is_empty_in_one_shard_agrees_with_any_other(lake):
    frames = [pd.DataFrame({"b": [None], "a": [1]}), pd.DataFrame({"a": [None, 2.5], "b": ["p", "q"]})]
    for number, frame in enumerate(frames):
        frame.to_parquet(lake / f"{number}.parquet")
    whole = {"b": [None, "p", "q"], "a": [1, None, 2.5]}
    assert_same(ShardedIndex(lake).query(whole, 3), nk.Index(whole).query(whole, 3))


def test_bad_input_is_refused_with_its_cause(lake):
    index = ShardedIndex(da.from_array(GRID, 100))
    rows = np.abs(GRID) + 1
    rows[250] = 0
    for call, words in [
        (lambda: index.query(GRID, k=401), "at most the 400 rows"),
        (lambda: index.query([[0, 0, 0], [0, np.nan, 0]]), "Row 1, column 1 is missing"),
        (lambda: index.query(da.zeros((4, 2), chunks=2))[0].compute(), r"In part \d of the queries"),
        (lambda: ShardedIndex(da.from_array(rows, 100), "jensenshannon"), "Row 250 "),
        (lambda: ShardedIndex(da.zeros((0, 3))), "no rows"),
        (lambda: ShardedIndex(da.zeros(3)), "1-D"),
        (lambda: ShardedIndex(GRID), "use nearkin.Index"),
        (lambda: ShardedIndex(lake), "no Parquet files"),
    ]:
        with pytest.raises((ValueError, TypeError), match=words):
            call()


def test_the_index_that_dask_saves_is_not_measured(lake):
    frame = pd.DataFrame(GRID, columns=list("abc"))
    divided(frame, [100]).to_parquet(lake / "grid")
    assert_same(ShardedIndex(lake / "grid").query(frame[:9]), nk.Index(frame).query(frame[:9]))
