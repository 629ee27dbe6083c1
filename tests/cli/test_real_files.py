from pathlib import Path
from typing import NamedTuple

import pytest


class Case(NamedTuple):
    file: str
    target: str
    identifier: str | None
    score: str
    floor: float


@pytest.fixture(
    params=[
        Case("Telco-Customer-Churn.csv", "Churn", "customerID", "ROC AUC", 0.84),
        Case("penguins.csv", "species", None, "accuracy", 0.97),
        Case("titanic.csv", "Survived", "PassengerId", "ROC AUC", 0.85),
        Case("AmesHousing.txt", "SalePrice", "PID", "R2", 0.88),
    ],
    ids=lambda case: case.target,
)
def case(request):
    return request.param


def test_neighbors(run, run_in_terminal, data_folder, case):
    result = run("neighbors --row 0", data_folder / case.file)
    distances = list(map(float, result.column("distance")))
    assert len(distances) == 5
    assert distances == sorted(distances)
    assert 0 < distances[-1] < 0.2
    assert case.identifier is None or case.identifier in result.err

    lines = run_in_terminal("neighbors --row 0", data_folder / case.file).out.splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(case.target in line for line in lines) == 1


def test_predict_recalls_rows_that_it_has_seen(run, data_folder, case):
    with (data_folder / case.file).open("rb") as file:
        Path("query.txt").write_bytes(b"".join(file.readline() for _ in range(4)))
    result = run(
        f"predict --target {case.target} --query query.txt --votes distance", data_folder / case.file
    )
    assert [cell.removesuffix(".0") for cell in result.column("prediction")] == result.column(case.target)
    assert len(result.rows) == 3
    assert case.identifier is None or all(result.column(case.identifier))


def test_evaluate_beats_the_baseline(run, data_folder, case):
    rows = run(f"evaluate --target {case.target}", data_folder / case.file).rows
    [row] = [row for row in rows if row["score"] == case.score]
    assert float(row["nearkin"]) > case.floor > float(row["baseline"])
