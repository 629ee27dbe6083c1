"""`fit`, `add`, and `predict` from what they save."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nearkin as nk

DISTANCES = ["", "-k 3 --votes distance"]


@pytest.fixture
def shop():
    """Customers in known.csv, and 20 more in query.csv."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 80, 120), "plan": rng.choice(["007", "020", "1A"], 120)})
    table["spend"] = (table["age"] + 30 * (table["plan"] == "020") + rng.normal(size=120)).round(2)
    table["left"] = np.where(table["spend"] + rng.normal(0, 10, 120) > 70, "Yes", "No")
    table.insert(0, "customer_id", [f"c{row}" for row in range(120)])
    table[:100].to_csv("known.csv", index=False)
    table[100:].to_csv("query.csv", index=False)
    return table


@pytest.mark.parametrize("target", ["left", "spend"])
@pytest.mark.parametrize("distance", DISTANCES)
def test_a_saved_model_answers_as_its_table_does(run, shop, distance, target):
    assert run(f"fit known.csv --target {target} {distance} -o m.nk").status == 0
    direct = run(f"predict known.csv --target {target} {distance} --query query.csv --explain")
    assert len(direct.rows) == 20
    assert run("predict m.nk --query query.csv --explain").out == direct.out


@pytest.mark.parametrize("distance", DISTANCES)
def test_a_program_can_load_what_fit_saved(run, shop, distance):
    run(f"fit known.csv --target left {distance} -o m.nk")
    result, model = run("predict m.nk --query query.csv --positive yes"), nk.load("m.nk")
    assert model.predict(shop[100:]).tolist() == result.column("prediction")
    assert model.classes_.tolist() == ["No", "Yes"]
    chances = list(map(float, result.column("probability")))
    assert model.predict_proba(shop[100:])[:, 1] == pytest.approx(chances)
    assert model.explain(shop[100:101])[0].neighbors["customer_id"][0].startswith("c")


@pytest.mark.parametrize(
    "estimator",
    [nk.AutoKNNClassifier(class_weight="balanced"), nk.KNeighborsClassifier(7, class_weight={"Yes": 3})],
)
def test_the_command_predicts_with_an_estimator_that_a_program_saved(run, shop, estimator):
    rows = shop[["age", "plan"]]
    estimator.fit(rows[:100], shop["left"][:100]).save("m.nk")
    result = run("predict m.nk --query query.csv --positive Yes")
    assert result.column("prediction") == estimator.predict(rows[100:]).tolist()
    chances = list(map(float, result.column("probability")))
    assert chances == pytest.approx(estimator.predict_proba(rows[100:])[:, 1])
    assert "partial_fit" in run("add m.nk query.csv").err


def test_one_query_is_read_with_the_models_kinds(run, shop):
    run("fit known.csv --target spend --ignore left -k 1 -o m.nk")
    twin = shop[:100].drop_duplicates(["age", "plan"], keep=False).query("plan == '020'").iloc[0]
    Path("one.csv").write_text(f"AGE;Plan\n{twin['age']};20\n")
    assert run("predict m.nk --query one.csv").column("prediction") == [repr(float(twin["spend"]))]


@pytest.mark.parametrize("distance", DISTANCES)
def test_added_rows_vote_under_the_numbers_that_follow_the_files(run, distance):
    Path("fruit.csv").write_text(Path("fruit.csv").read_text().replace("130,banana", "130,"))
    Path("more.csv").write_text("id,colour,grams,fruit\nm-1,red,1,\nm-2,RED,171,Apple\nm-3,green,116,kiwi\n")
    run(f"fit fruit.csv --target fruit {distance} -o m.nk")
    notes = run("add m.nk more.csv").err
    assert all(words in notes for words in ("Added 2 rows", "Left out 1 row", "'kiwi' is a new class"))
    assert nk.load("m.nk").classes_.tolist() == ["apple", "banana", "kiwi"]
    result = run("predict m.nk --query more.csv --explain")
    assert result.column("neighbor_1_row")[1:] == ["9", "10"]
    assert result.column("neighbor_1_id")[1:] == ["m-2", "m-3"]
    assert result.column("neighbor_1_outcome")[1:] == ["apple", "kiwi"]


def test_rows_are_added_by_position_and_to_flags_of_any_case(run):
    Path("plain.csv").write_text("1,TRUE,2\n2,TRUE,1\n8,FALSE,9\n")
    Path("more.csv").write_text("5,false,5\n")
    Path("query.csv").write_text("4,5\n")
    run("fit plain.csv --target 1 -k 1 -o m.nk")
    before = Path("m.nk").read_bytes()
    assert run("add m.nk more.csv -o n.nk").status == 0
    assert Path("m.nk").read_bytes() == before
    assert [run(f"predict {name}.nk --query query.csv").column("prediction") for name in "mn"] == [
        ["TRUE"],
        ["FALSE"],
    ]


def test_an_add_does_not_undo_another_that_finished_meanwhile(run, monkeypatch):
    run("fit fruit.csv --target fruit -k 1 -o m.nk")
    model = nk.load("m.nk")

    def load_and_be_overtaken(path):
        model.extended({"colour": ["red"], "grams": [1], "fruit": ["cherry"]}).save(path)
        return model

    monkeypatch.setattr("nearkin.cli.fit.load", load_and_be_overtaken)
    assert "was changed meanwhile" in run("add m.nk fruit.csv").err
    assert "cherry" in nk.load("m.nk").classes_


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit fruit.csv --target fruit -o new.csv", "new.csv exists, and is not a model"),
        ("fit fruit.csv --target fruit -o fruit.csv", "is an input"),
        ("fit m.nk --target fruit -o n.nk", "is a saved model"),
        ("add fruit.csv m.nk", "Give the model first"),
        ("add m.nk new.csv", "no column 'fruit'"),
        ("add m.nk fruit.csv -o new.csv", "is not a model"),
        ("predict m.nk", "--query FILE"),
        ("predict m.nk --query new.csv -k 2", "-k was settled"),
        ("predict m.nk --query new.csv --target grams", "--target was settled"),
        ("predict m.nk --query new.csv -o m.nk", "is an input"),
        ("predict m.nk --query new.csv --positive aple", "Did you mean 'apple'?"),
        ("predict index.nk --query new.csv", "holds a saved Index"),
    ],
)
def test_a_mistake_changes_no_file(run, folder, command, words):
    run("fit fruit.csv --target fruit -k 1 -o m.nk")
    nk.Index([[0.0], [1.0]]).save("index.nk")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(command)
    assert (result.status, result.out) == (1, "")
    assert words in result.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_customers_are_ranked_by_the_chance_of_a_yes(run, shop):
    plain, ranked = (run(f"predict known.csv --target left --query query.csv {o}") for o in ("", "--rank"))
    chances = list(map(float, ranked.column("probability")))
    assert chances == sorted(chances, reverse=True)
    assert ranked.column("rank") == [str(rank) for rank in range(1, 21)]
    for row in ranked.rows:
        same = plain.rows[int(row["row"])]
        assert same.items() <= row.items()
        confidence = float(same["confidence"])
        assert float(row["probability"]) == pytest.approx(
            confidence if same["prediction"] == "Yes" else 1 - confidence
        )


def test_with_no_query_the_rows_that_lack_the_target_are_predicted(run):
    with Path("fruit.csv").open("a") as file:
        file.write("f-09,red,175,\nf-10,yellow,118,\n")
    result = run("predict fruit.csv --target fruit")
    assert [list(row.values())[:3] for row in result.rows] == [
        ["8", "f-09", "apple"],
        ["9", "f-10", "banana"],
    ]


def test_with_no_query_and_no_gap_no_row_votes_on_itself(run, shop):
    result = run("predict known.csv --target spend -k 1 --explain --rank")
    assert sorted(map(int, result.column("row"))) == list(range(100))
    for row in result.rows:
        neighbor = shop.iloc[int(row["neighbor_1_row"])]
        assert row["customer_id"] == f"c{row['row']}" != row["neighbor_1_id"] == neighbor["customer_id"]
        assert float(row["neighbor_1_outcome"]) == neighbor["spend"]


@pytest.mark.parametrize("distance", DISTANCES)
def test_a_stranger_is_unfamiliar_and_ordinary_rows_are_not(run, shop, distance):
    with Path("query.csv").open("a") as file:
        file.write("c-odd,4000,007,50,\n")
    result = run(f"predict known.csv --target left --query query.csv {distance}")
    *ordinary, strange = map(float, result.column("familiarity"))
    assert strange < 0.001
    assert 0.3 < np.mean(ordinary) < 0.7
    assert "familiarity below 0.001: row 20." in result.err


def test_a_learned_number_comes_with_an_interval(run, shop):
    result = pd.DataFrame(run("predict known.csv --target spend --query query.csv").rows)
    spend, low, high = (result[name].astype(float) for name in ("spend", "low", "high"))
    assert ((low <= spend) & (spend <= high)).mean() >= 0.75
    assert (high - low).mean() < 10


def test_reasons_in_a_file_count_the_votes(run):
    Path("query.csv").write_text("id,colour,grams\nn-1,green,160\nn-2,,\n")
    first, second = run("predict fruit.csv --target fruit --query query.csv -k 3 --explain").rows
    assert first["reason"] == "apple in 2 of 3 neighbours."
    assert [first[f"neighbor_{rank}_id"] for rank in (1, 2, 3)] == ["f-06", "f-04", "f-08"]
    assert float(first["neighbor_1_distance"]) == pytest.approx(10 / 75 / 2)
    assert set(second.values()) == {"1", "n-2", ""}


@pytest.mark.parametrize("distance", DISTANCES)
def test_reasons_in_a_terminal_show_the_neighbours_cells(run_in_terminal, distance):
    shown = run_in_terminal(f"predict fruit.csv --target fruit --query new.csv --explain {distance}").out
    assert all(words in shown for words in ("Row 1", "Prediction: banana", "f-01", "colour", "120"))


def test_ratings_are_added_to_a_saved_recommender(run):
    Path("likes.csv").write_text("user,item\na,tea\na,jam\nb,tea\nb,jam\nc,rum\n")
    Path("more.csv").write_text("item;user\ntea;d\ntea;a\n")
    run("recommend likes.csv --save m.nk")
    assert "2 rows, with 1 new pair" in run("add m.nk more.csv").err
    assert run("recommend m.nk --user d -n 1").column("item") == ["jam"]
    assert "4 users" in run("describe m.nk").out


@pytest.mark.parametrize("query", ["NA,9\n", "NA,a,9\n"])
def test_piped_queries_match_by_position_with_or_without_the_target(run, monkeypatch, query):
    Path("plain.csv").write_text("EU,a,9\nNA,b,1\nEU,a,8\nNA,b,2\nAF,a,9\nAS,a,9\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(query.encode())))
    assert run("predict plain.csv --target 1 -k 1 --query -").column("prediction") == ["b"]
