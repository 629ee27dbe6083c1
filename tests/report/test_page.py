import re

import matplotlib
import numpy as np
import pytest

import nearkin as nk
from nearkin.report.cases import explained_cases
from nearkin.report.page import render_page

ALWAYS = ["Column importance", "Score against k", "Map of the rows"]


@pytest.mark.parametrize(
    ("target", "options", "pictures"),
    [
        ("churn", {}, ["Lift", "Gains", "Confusion", "Calibration"]),
        ("plan", {"k": 5}, ["Confusion", "Calibration"]),
        ("spend", {"metric": "gower"}, ["Predicted and actual", "Residuals"]),
    ],
)
def test_a_page_has_the_pictures_that_suit_its_target(customers, target, options, pictures):
    page = render_page(nk.evaluate(customers, target, **options), "")
    assert re.findall(r'alt="(.*?)\.', page) == pictures + ALWAYS
    assert page.count("<article>") == 3


@pytest.mark.parametrize(
    "table",
    [
        {"x": [1, 2, 3, 4, 5], "y": list("abbbb")},
        {"x": [1, 2, 3, 4, 5], "y": list("abcde")},
        {"x": [1, 1, 1, 1, 1], "y": [2.5] * 5},
        {"x": [1.5, 2.5, None, None, None], "y": [1e300, 2.5, -1e300, 0, 0]},
    ],
)
def test_a_tiny_table_gets_a_page_that_claims_nothing(table):
    page = render_page(nk.evaluate(table, "y", k=1), "")
    assert "no clear sign" in page
    assert "With only 5 rows" in page
    assert not re.search(r"\b(nan|inf)\b", re.sub('src=".*?"', "", page))


def test_a_page_is_small_and_ignores_the_users_style(customers):
    result = nk.evaluate(customers.sample(1000, replace=True, random_state=0), "spend", k=3)
    page = render_page(result, "")
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        assert render_page(result, "") == page
        assert matplotlib.rcParams["text.usetex"]
    assert len(page.encode()) < 500_000


def test_only_a_page_is_replaced(tmp_path):
    result = nk.evaluate({"x": [1, 2, 3, 4, 5], "y": list("aabbb")}, "y", k=1)
    data, page = tmp_path / "data.csv", tmp_path / "report.html"
    for file in (data, page):
        file.write_text("old")
    result.save_report(page)
    with pytest.raises(FileExistsError, match=r"only an \.html file"):
        result.save_report(data)
    assert (data.read_text(), page.read_bytes()[:15]) == ("old", b"<!doctype html>")
    assert set(tmp_path.iterdir()) == {data, page}


@pytest.mark.parametrize("options", [{}, {"k": 3}])
def test_texts_are_explained_by_the_words_that_they_share(options):
    rng = np.random.default_rng(0)
    topics = {"food": "bread cheese apple soup rice", "sport": "goal team match coach score"}
    labels = rng.choice(list(topics), 80).tolist()
    texts = [" ".join(rng.choice(f"{topics[label]} the and very".split(), 8)) for label in labels]
    result = nk.evaluate({"note": ["?!", *texts], "topic": ["food", *labels]}, "topic", **options)
    top = explained_cases(result)[0]
    (_, notes), (name, shared) = top.cells
    assert name == "Shared words"
    assert shared[1].split(", ")[0] in notes[0]
    assert shared[1].split(", ")[0] in notes[1]
    assert shared[1] in render_page(result, "")
