from pathlib import Path

import numpy as np
import pandas as pd


def scores(result, column="nearkin"):
    return dict(zip(result.column("score"), map(float, result.column(column)), strict=True))


def test_scores_stand_beside_a_baseline(run):
    Path("split.csv").write_text("x,y\n" + "".join(f"{x},low\n" for x in range(30)) + "99,high\n" * 10)
    result = run("evaluate split.csv --target y")
    assert scores(result) == {"accuracy": 1, "balanced accuracy": 1, "ROC AUC": 1}
    assert scores(result, "baseline") == {"accuracy": 0.75, "balanced accuracy": 0.5, "ROC AUC": 0.5}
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
