import json
import subprocess
import sys
from pathlib import Path

import pytest

import nearkin as nk

RATINGS = "user,book,stars\nann,01,5\nann,02,4\nann,03,1\nbo,01,5\ncy,03,5\ncy,04,2\n"


@pytest.fixture(autouse=True)
def files(folder):
    Path("ratings.csv").write_text(RATINGS)
    Path("books.csv").write_text("book,title\n01,Emma\n02,=Persuasion\n03,Dracula\n04,Carmilla\n")


def test_everyone_gets_unseen_items_with_reasons(run):
    result = run("recommend ratings.csv --items books.csv -n 2")
    assert [[row[name] for name in ("user", "item", "title", "source", "reason")] for row in result.rows] == [
        ["bo", "02", "'=Persuasion", "similar", "because you liked Emma"],
        ["bo", "03", "Dracula", "popular", "popular"],
        ["cy", "01", "Emma", "popular", "popular"],
        ["cy", "02", "'=Persuasion", "popular", "popular"],
    ]
    assert "user='user', item='book', rating='stars'" in result.err


def test_a_saved_model_answers_each_question(run, run_in_terminal):
    assert run("recommend ratings.csv --items books.csv --save books.nk")[:2] == (0, "")
    assert run("recommend books.nk --like emma -n 1").column("item") == ["02"]
    [similar] = json.loads(run("recommend books.nk --similar-to 02 --format json").out)
    assert (similar["title"], similar["score"]) == ("Emma", pytest.approx(0.699, abs=1e-3))
    strange = run("recommend books.nk --user bo --user di -n 1")
    assert strange.column("source") == ["similar", "popular"]
    assert "to di, who rated nothing" in strange.err
    predicted = run("recommend books.nk --predict ratings.csv").column("predicted_rating")
    assert list(map(float, predicted)) == nk.load("books.nk").predict(nk.read_table("ratings.csv")).tolist()
    assert "0.699  because you liked Emma" in run_in_terminal("recommend books.nk --user bo").out
    assert run("recommend books.nk --user ann").status == 0


def test_scores_on_held_out_ratings(run):
    Path("later.csv").write_text("user,book,stars\nbo,02,5\ncy,02,4\n")
    recall, rmse = run("recommend ratings.csv --held-out later.csv -n 1").rows
    assert list(recall.values()) == ["recall@1", "0.5", "popularity", "0.5"]
    assert 0 < float(rmse["score"]) < 2


def test_column_options(run):
    Path("bare.csv").write_text("01,7,1\n02,7,900\n01,8,1\n")
    command = "recommend bare.csv --no-header --user-column 1 --item-column 0"
    assert "--feedback counts if they count" in run(command).err
    assert "or --rating-column none if" in run(command).err
    assert run(f"{command} --feedback counts").column("item") == ["02"]
    assert run(f"{command} --rating-column none").column("user") == ["8"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("ratings.csv --user bo --like 01", 2, "only one of --user and --like"),
        ("ratings.csv --items books.csv --like Drakula", 1, "Did you mean 'Dracula'?"),
        ("ratings.csv --save ratings.csv", 1, "is an input"),
        ("ratings.csv --save books.csv", 1, "is not a model"),
        ("ratings.csv --save a.csv -o a.csv", 1, "both name"),
        ("ratings.csv --items books.csv -o books.csv", 1, "is an input"),
        ("ratings.csv --evaluate", 1, "no fifth"),
        ("books.nk -k 5", 1, "-k was settled"),
        ("index.nk", 1, "no recommender"),
    ],
)
def test_mistakes(run, arguments, status, message):
    run("recommend ratings.csv --save books.nk")
    nk.Index([[0]]).save("index.nk")
    result = run(f"recommend {arguments}")
    assert (result.status, result.out) == (status, "")
    assert message in result.err
    assert Path("ratings.csv").read_text() == RATINGS


def test_the_command_loads_no_scikit_learn():
    script = (
        "import sys, nearkin.cli.recommend, nearkin.learning.recommending.saving as _; print(*sys.modules)"
    )
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "numba" in modules.split()
    assert "sklearn" not in modules.split()


@pytest.mark.parametrize("command", ["add likes.nk", "recommend likes.nk --held-out", "recommend"])
def test_a_first_like_is_never_taken_for_a_header(run, command):
    Path("likes.csv").write_text("who,what\nann,emma\nann,dracula\nbo,emma\n")
    Path("more.csv").write_text("cy,emma\ndi,dracula\n")
    assert run("recommend likes.csv --header --save likes.nk").status == 0
    assert "(cy, emma) could be the header" in run(command, "more.csv").err
    assert "Saved 5 likes" in run("add likes.nk more.csv --no-header").err
    assert run("add likes.nk likes.csv").status == 0
