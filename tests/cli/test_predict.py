import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin import KNeighborsRegressor

PREDICT = "predict fruit.csv --target fruit --query"


def test_predictions_come_with_identifiers_and_confidence(run):
    result = run(PREDICT, "new.csv")
    assert [list(row.values())[:3] for row in result.rows] == [["0", "n-1", "banana"], ["1", "n-2", "apple"]]
    assert all(0.95 < float(row["confidence"]) < 1 for row in result.rows)
    assert "Learned distance on 2 columns" in result.err
    assert "Chosen on held-out rows: the " in result.err


@pytest.mark.parametrize(
    ("queries", "carried"),
    [
        ("grams,colour\n118,yellow\n", []),
        (" Colour ,GRAMS\nYELLOW,118\n", []),
        ("note,colour,grams,fruit\nripe,yellow,118,apple\n", ["note", "fruit"]),
        ("id,colour,grams,fruit\n,yellow,118,\n", ["id", "fruit"]),
    ],
)
def test_a_query_file_may_hold_or_lack_the_target_and_identifiers(run, queries, carried):
    Path("query.csv").write_text(queries)
    [row] = run(PREDICT, "query.csv").rows
    assert list(row) == ["row", *carried, "prediction", "confidence", "familiarity"]
    assert row["prediction"] == "banana"


@pytest.mark.parametrize("queries", ["9,9\n1,1\n", "9,0,9\n1,0,1\n"])
def test_files_without_headers_match_by_position_with_or_without_the_target(run, queries):
    Path("plain.csv").write_text("1,10,2\n2,20,1\n8,30,9\n")
    Path("query.csv").write_text(queries)
    result = run("predict plain.csv --target 1 --query query.csv -k 1")
    assert result.column("prediction") == ["30.0", "10.0"]


def test_the_noted_vote_gives_the_estimators_predictions(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(50, size=230), "group": rng.choice(list("abc"), size=230)})
    table["y"] = table["x"] + 9 * (table["group"] == "a") + rng.normal(size=230)
    table[:200].to_csv("known.csv", index=False)
    table[200:].to_csv("query.csv", index=False)

    result = run("predict known.csv --target y --query query.csv --metric gower")
    vote = result.err.split("leave-one-out: ")[1].rstrip(".\n")
    assert run(f"predict known.csv --target y --query query.csv {vote}").out == result.out
    _, k, _, weights = vote.split()
    model = KNeighborsRegressor(int(k), weights=weights).fit(table[["x", "group"]][:200], table["y"][:200])
    assert list(map(float, result.column("prediction"))) == pytest.approx(model.predict(table[200:]))


@pytest.mark.parametrize("votes", ["uniform", "distance_squared"])
def test_votes_alone_leaves_k_to_be_tuned(run, votes):
    assert re.search(
        rf"leave-one-out: -k \d --votes {votes}\.", run(PREDICT, "new.csv", "--votes", votes).err
    )


@pytest.mark.parametrize(
    ("targets", "options", "expected"),
    [
        ("0 1 1 0 0 0", "", "1"),
        ("0 1 1 0 0 0", "--task regression", "0.6666666666666666"),
        ("10 20 60 40 50 70", "", "30.0"),
        ("10 20 60 40 50 70", "--task classification", "10"),
        ("0.5 1.5 1.0 0.5 1.5 1.0", "", "1.0"),
        ("007 020 020 007 007 007", "", "020"),
        ("FALSE TRUE TRUE FALSE FALSE FALSE", "", "TRUE"),
        ("No Yes yes No Yes No", "", "Yes"),
    ],
)
def test_the_task_is_guessed_from_the_target_unless_given(run, targets, options, expected):
    Path("known.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in enumerate(targets.split())))
    Path("query.csv").write_text("x\n0\n")
    assert run(f"predict known.csv --target y --query query.csv -k 3 {options}").column("prediction") == [
        expected
    ]


def test_rows_with_a_gap_in_the_target_are_left_out_with_a_note(run):
    with Path("fruit.csv").open("a") as file:
        file.write("f-09,yellow,118,\n")
    result = run(PREDICT, "new.csv", "-k", 1)
    assert result.column("prediction") == ["banana", "apple"]
    assert "Left out 1 row with no fruit: row 8." in result.err


@pytest.mark.parametrize(
    ("command", "expected"),
    [(PREDICT, ["", "apple"]), ("predict fruit.csv --target grams --ignore fruit --query", ["", "170.0"])],
)
def test_a_query_with_no_comparable_row_gets_no_prediction(run, command, expected):
    Path("query.csv").write_text("id,colour,grams\nn-1,,\nn-2,green,170\n")
    Path("fruit.csv").write_text(Path("fruit.csv").read_text().replace("green,125", "yellow,125"))
    result = run(command, "query.csv", "-k", 1)
    assert result.column("prediction") == expected
    assert "No prediction for 1 query row" in result.err


@pytest.mark.filterwarnings("default:Passed over")
def test_a_query_of_empty_cells_is_not_dropped_in_silence(run):
    Path("query.csv").write_text("colour,grams\nyellow,118\n,\nred,180\n\n")
    result = run(PREDICT, "query.csv")
    assert result.column("prediction") == ["banana", "apple"]
    assert "whose cells are all empty (1)" in result.err


def test_no_queries_give_a_header_alone(run):
    Path("query.csv").write_text("colour,grams\n")
    assert run(PREDICT, "query.csv").out == "row,prediction,confidence,familiarity\n"
