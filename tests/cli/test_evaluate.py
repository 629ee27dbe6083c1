import doctest
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.processes import ROOT


def scores(result, column="nearkin"):
    return dict(zip(result.column("score"), map(float, result.column(column)), strict=True))


def test_scores_stand_beside_a_baseline(run):
    Path("split.csv").write_text("x,y\n" + "".join(f"{x},low\n" for x in range(30)) + "99,high\n" * 10)
    result = run("evaluate split.csv --target y")
    perfect = dict.fromkeys(["accuracy", "balanced accuracy", "ROC AUC", "precision", "recall"], 1)
    assert scores(result) == pytest.approx(perfect | {"Brier score": 0, "top-decile lift": 4}, abs=0.01)
    assert list(scores(result, "baseline").values()) == pytest.approx([0.75, 0.5, 0.5, 0, 0, 0.1875, 1])
    assert "for the class high" in result.err
    assert "Column 'x' alone tells y" in result.err
    assert "Scored 40 rows, held out in 5 folds" in result.err


def test_noise_scores_no_better_than_chance_and_the_seed_settles_the_folds(run):
    pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("aby")).to_csv(
        "noise.csv", index=False
    )
    # A row that could see itself would be predicted exactly under these votes.
    command = "evaluate noise.csv --target y --votes distance"
    result = run(command)
    assert scores(result)["R2"] < 0.05
    assert run(command).out == result.out != run(command, "--seed", 1).out


def test_the_positive_class_can_be_named(run):
    assert "for the class banana" in run("evaluate fruit.csv --target fruit -k 1 --positive Banana").err
    assert "no class 'pear'" in run("evaluate fruit.csv --target fruit --positive pear").err
    assert "is a number" in run("evaluate fruit.csv --target grams --positive 120").err


def test_a_report_is_written_beside_the_scores(run):
    result = run("evaluate fruit.csv --target fruit -k 1 --ignore colour --report fruit.html")
    assert scores(result)["accuracy"] == 1
    page = Path("fruit.html").read_text(encoding="utf-8")
    assert "fruit.csv" in page
    assert "<b>colour</b>:" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report fruit.csv", "is an input"),
        ("--report new.csv", "only an .html file"),
        ("--report nowhere/page.html", "does not exist"),
        ("--report out.csv -o ./out.csv", "a file of its own"),
    ],
)
def test_a_report_destroys_nothing(run, folder, options, message):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    result = run(f"evaluate fruit.csv --target fruit {options}")
    assert (result.status, result.out) == (1, "")
    assert message in result.err
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_the_tutorials_commands_run_on_its_files(run, folder):
    tutorial = (ROOT / "docs" / "propensity.md").read_text(encoding="utf-8")
    names = {}
    for example in doctest.DocTestParser().get_examples(tutorial.partition("\n## 1.")[0]):
        exec(example.source, names)
    with names["temporary"] as made:
        shutil.copytree(made, folder, dirs_exist_ok=True)
    leaky, honest, ranking = map(run, re.findall("^nearkin (.*)", tutorial, re.MULTILINE))
    assert "'exit_survey' is filled only" in leaky.err
    assert "leak" not in honest.err
    assert "The data predicts churn well" in Path("churn.html").read_text(encoding="utf-8")
    assert ranking.status == 0
    ranked = pd.read_csv("ranked.csv")
    assert ranked["probability"].is_monotonic_decreasing
    assert ranked["customer_id"][0] in tutorial
