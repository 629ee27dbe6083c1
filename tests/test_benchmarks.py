"""The harness's own logic. Nothing here needs the peers."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from benchmarks import race
from benchmarks.agreement import Disagreement, check_exact, plain_gower, sample_of, share_right
from benchmarks.page import PAGES, Report, render
from benchmarks.results import Row, Target
from nearkin.measures.names import measures_by_name

K = 5


@pytest.fixture
def answer():
    """A full distance matrix and its k nearest. Rows 0 and 1 are tied nearest to the first query."""
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=(50, 3)), rng.normal(size=(4, 3))
    rows[:2] = queries[0] + 0.01
    truth = cdist(queries, rows)
    ids = np.argsort(truth, kind="stable")[:, :K]
    return truth, np.take_along_axis(truth, ids, axis=1), ids


def test_a_right_answer_passes(answer):
    truth, distances, ids = answer
    check_exact(truth, distances, ids, K)
    assert share_right(truth, ids) == 1


def test_a_lost_neighbour_fails(answer):
    truth, distances, ids = answer
    ids[2, -1] = np.argsort(truth[2])[K]
    distances[2, -1] = truth[2, ids[2, -1]]
    with pytest.raises(Disagreement, match="not the k smallest, for 1 of 4"):
        check_exact(truth, distances, ids, K)
    assert share_right(truth, ids) == 19 / 20


@pytest.mark.parametrize(
    ("first_two", "fault"), [((0, 49), "reported distance"), ((0, 0), "twice"), ((1, 0), "order of id")]
)
def test_wrong_ids_fail_though_the_distances_are_right(answer, first_two, fault):
    truth, distances, ids = answer
    ids[0, :2] = first_two
    with pytest.raises(Disagreement, match=fault):
        check_exact(truth, distances, ids, K)


def test_a_tie_at_the_last_place_must_go_to_the_first_rows():
    with pytest.raises(Disagreement, match="later row"):
        check_exact(np.ones((1, 5)), np.ones((1, 2)), np.array([[3, 4]]), 2)


def test_float32_distances_fail(answer):
    truth, distances, ids = answer
    with pytest.raises(Disagreement):
        check_exact(truth, distances.astype(np.float32), ids, K)


def test_too_few_neighbours_fail(answer):
    with pytest.raises(Disagreement, match="shape"):
        check_exact(*answer, K + 1)


@pytest.mark.parametrize("count", [1, 10, 4096])
def test_the_sample_reaches_both_ends(count):
    assert sample_of(count)[[0, -1]].tolist() == [0, count - 1]


def test_plain_gower_by_hand():
    rows = pd.DataFrame({"size": [0, 10, np.nan], "colour": ["red", None, "blue"]})
    queries = pd.DataFrame({"size": [2, np.nan], "colour": ["red", "green"]})
    np.testing.assert_allclose(plain_gower(queries, rows), [[0.1, 0.8, 1], [1, np.nan, 1]])


def test_a_speed_up_must_reach_each_target():
    row = Row("Speed", "case", 0.5, "peer", 1.0, (Target(3), Target(2, "on AVX2")))
    assert row.cells()[1:6] == ("500 ms", "peer", "1.00 s", "2.00x", "3x: **missed**; 2x on AVX2: met")


@pytest.mark.parametrize(("ours", "verdict"), [(20, "at most 2x: met"), (21, "at most 2x: **missed**")])
def test_a_budget_must_not_be_passed(ours, verdict):
    assert Row("Memory", "case", ours, "data", 10, is_budget=True).verdict(Target(2)) == verdict


def test_a_race_separates_build_from_search_and_drops_hopeless_peers(monkeypatch):
    clock, builds = [0], Counter()
    monkeypatch.setattr(race, "settle", lambda: None)
    monkeypatch.setattr(race, "perf_counter", lambda: clock[0])

    def contestant(name, building, *searches, scale=1):
        def spend(seconds):
            clock[0] += seconds

        def build():
            builds[name] += 1
            spend(building)
            remaining = iter(searches)
            return lambda: spend(next(remaining))

        return race.Contestant(name, build, scale)

    peers = [contestant("quick", 1, 10), contestant("tree", 100, 8), contestant("slow", 1, 3, scale=10)]
    ours, laps = race.race(contestant("ours", 1, 5, 2), peers)
    assert [(lap.search, lap.with_build) for lap in [ours, *laps]] == [(2, 6), (10, 11), (8, 108), (30, 31)]
    assert builds == {"ours": 3, "quick": 3, "tree": 3, "slow": 1}


def test_the_page_shows_misses_and_skipped_cases():
    rows = [
        Row("New section", case, 1, "peer", theirs, (Target(3),)) for case, theirs in [("a", 4), ("b", 2)]
    ]
    page = render(PAGES["calls"], Report({"Processor": "abacus"}, rows, {"gower: Adult": "no file"}), {})
    assert "| New section | 1 of 2 |" in page
    assert "| b | 1.00 s | peer | 2.00 s | 2.00x | 3x: **missed** |\n" in page
    assert "| gower: Adult | no file |" in page
    assert "Processor: abacus" in page


def test_the_matrix_has_a_column_for_each_size():
    cells = [(100, 1, 1), (10_000, 1.5, 2), (50_000, 3, 2)]
    rows = [Row("Grid", "job", 1, "peer", theirs, (Target(aim),), size=size) for size, theirs, aim in cells]
    page = render(PAGES["calls"], Report({}, rows, {}), {"Grid": "A note."})
    assert "A note.\n\n| Job | 100 rows | 10,000 rows | 1,000,000 rows |" in page
    assert "| 1.00x, 1.00 s (peer) | **1.50x**, 1.00 s (peer) | 50,000 rows: 3.00x, 1.00 s (peer) |" in page


def test_the_published_page_has_a_row_for_every_measure():
    lines = PAGES["searches"].file.read_text(encoding="utf-8").splitlines()
    rows = " ".join(line.split("|")[1] for line in lines if line.startswith("| ")).lower()
    assert [kind.names[0] for kind in set(measures_by_name().values()) if kind.names[0] not in rows] == []
