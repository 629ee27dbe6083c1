import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

import nearkin as nk
from nearkin.measures import Gower
from nearkin.measures.sparse import SparseFormula
from nearkin.measures.text import Bags
from nearkin.tables import as_table
from nearkin.tables.prose import split_words
from tests.processes import run_python

TEXTS = {"subject": "text", "body": "text"}


def texts(count, seed, words=60):
    rng = np.random.default_rng(seed)
    return [" ".join(f"w{word % words}" for word in rng.zipf(1.3, rng.integers(12))) for _ in range(count)]


def mail(count, seed):
    rng = np.random.default_rng(seed)
    sizes = np.where(rng.random(count) < 0.2, np.nan, rng.random(count))
    return pd.DataFrame(
        {"subject": texts(count, seed), "size": sizes, "body": texts(count, seed + 9, words=60 + 20 * seed)}
    )


def cosines(queries, rows):
    vectoriser = TfidfVectorizer(sublinear_tf=True).fit([text for text in rows if text])
    return 1 - cosine_similarity(vectoriser.transform(queries), vectoriser.transform(rows))


def test_a_lone_text_is_searched_as_sparse_rows_at_scikit_learns_distances():
    rows, queries = texts(150, 0), texts(40, 1, words=90)
    expected, index = cosines(queries, rows), nk.Index(rows)
    assert isinstance(index.measure.formula, SparseFormula)
    assert_allclose(nk.pairwise(queries, rows), expected, atol=1e-13)
    assert_allclose(index.query(queries, k=7)[0], np.sort(expected)[:, :7], atol=1e-13)


def test_each_text_is_one_of_gowers_terms_while_rows_come_and_go():
    rows, queries = mail(150, 0), mail(40, 1)
    sizes = np.abs(np.subtract.outer(*(side["size"].to_numpy() for side in (queries, rows))))
    total = np.nan_to_num(sizes / np.ptp(rows["size"].dropna()))
    total += 2 * cosines(queries.subject, rows.subject) + cosines(queries.body, rows.body)
    expected, gower = total / (3 + (sizes == sizes)), Gower(TEXTS, {"subject": 2}).fit(rows)
    assert_allclose(nk.pairwise(queries, rows, gower), expected, atol=1e-13)

    index = nk.Index(rows[:100], gower)
    index.add(rows[100:])
    index.remove(range(20))
    distances, ids = index.query(queries, k=7)
    assert_allclose(distances, np.sort(expected[:, 20:])[:, :7], atol=1e-13)
    assert_array_equal(distances, np.take_along_axis(nk.pairwise(queries, rows, gower), ids, axis=1))


def test_text_goes_beside_a_measure_of_your_own_or_is_weighed_out():
    rows = mail(12, 0).fillna(0.5)
    own = Gower(TEXTS, measures={"size": lambda x, y: abs(x - y) / np.ptp(rows["size"])})
    assert_allclose(*(nk.pairwise(rows, rows, metric) for metric in (own, Gower(TEXTS))))
    without = Gower(TEXTS, {"subject": 0, "body": 0})
    assert_allclose(nk.pairwise(rows, metric=without), nk.pairwise(rows[["size"]], metric="gower"))


@pytest.mark.parametrize("blank", ["", None, "?!"])
def test_a_text_with_no_word_is_far_from_every_row(blank):
    rows = {"note": ["red wine", "white wine", blank, "ale"], "year": [1, 1, 1, 1]}
    distances = nk.pairwise(rows, metric=Gower({"note": "text"}))
    assert distances[2].tolist() == [0.5, 0.5, 0, 0.5]
    assert distances[0, 1] < 0.5
    model = nk.KNeighborsClassifier(1).fit(rows["note"], list("aaab"))
    assert model.predict_proba(["unheard of", blank, "ale"]).tolist() == [[0.75, 0.25], [0.75, 0.25], [0, 1]]


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_bare_strings_are_one_column_of_text(form):
    index = nk.Index(form(["red wine", "pale ale"]))
    assert index.measure.kinds == {"text": "text"}
    assert index.query(form(["ALE!"]), k=1)[1].tolist() == [[1]]
    assert index.query(form([None]), k=1)[0].tolist() == [[1]]
    assert index.query(form(["ale"])[:0], k=1)[1].shape == (0, 1)


def test_bare_strings_can_ask_about_a_table_whose_only_used_column_is_text():
    rows = {"file": ["a.txt", "b.txt"], "text": ["red wine", "pale ale"]}
    assert nk.Index(rows, Gower({"file": "ignore", "text": "text"})).query(["ale"], k=1)[1].tolist() == [[1]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("Cafe\N{COMBINING ACUTE ACCENT} CAFÉ Ёлка", ["café", "café", "ёлка"]),
        ("iPhoneを買う", ["iphone", "を", "買", "う", "を買", "買う"]),
        ("£5 🙂🙂, a_b!", ["£", "5", "🙂", "🙂", "a_b"]),
    ],
)
def test_words_in_other_scripts(text, words):
    assert split_words(text) == words


def test_ascii_is_split_as_any_other_text_is():
    text = "".join(map(chr, np.random.default_rng(0).integers(128, size=3000)))
    assert [*split_words(text), "é"] == split_words(f"{text} é")


def test_sentences_without_spaces_are_text():
    table = as_table({"review": [f"这家饭店的第{row}道菜非常好吃服务也很好" for row in range(30)]})
    assert table.kinds == {"review": "text"}


def test_joined_bags_are_the_bags_of_the_joined_texts():
    parts = texts(20, 0, words=30), ["", "?"], texts(20, 1)
    joined, whole = (
        Bags.of(parts[0]).joined(Bags.of(parts[1])).joined(Bags.of(parts[2])),
        Bags.of([text for part in parts for text in part]),
    )
    assert joined.words == whole.words
    for field in ("data", "indices", "indptr"):
        assert_array_equal(getattr(joined.counts, field), getattr(whole.counts, field))


REVIEWS = pd.DataFrame(
    {
        "review": [
            f"a long and {taste} finish in bottle {row}" for row, taste in enumerate(["dry", "sweet"] * 6)
        ],
        "sugar": [1.0, 9.0] * 6,
    }
)


def test_text_finds_donors_and_keeps_its_gaps():
    queries = pd.DataFrame({"review": ["so sweet", "dry", None], "sugar": [None, None, 9]})
    filled = nk.KNNImputer(n_neighbors=2).fit(REVIEWS).transform(queries)
    assert_allclose(filled.sugar, [9, 1, 9])
    assert filled.review.isna().tolist() == [False, False, True]


def test_only_a_callable_selects_text():
    with pytest.warns(nk.IgnoredColumnWarning, match="cannot judge the text in 'review'"):
        assert nk.FeatureSelector(scoring="merit").fit(REVIEWS, REVIEWS.sugar).selected_ == ["sugar"]
    selector = nk.FeatureSelector(scoring=lambda X, y: float("review" in X))
    assert selector.fit(REVIEWS, REVIEWS.sugar).selected_ == ["review"]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: nk.PCA().fit(REVIEWS), "'review' is text, and PCA takes only numbers"),
        (lambda: nk.Index(REVIEWS, "euclidean"), "'review' is text.*gower"),
        (lambda: nk.Index(REVIEWS, algorithm="kd_tree"), "texts have too many words"),
        (lambda: nk.Index(REVIEWS).query_box(REVIEWS, REVIEWS), "with text takes no box"),
        (lambda: nk.Index([["a", "b"]]).query(["a", "b"], k=1), r"for one row, pass \[row\]"),
        (lambda: nk.KNNImputer().fit(REVIEWS.review), "Text is never filled in"),
        (lambda: nk.FeatureSelector().fit(REVIEWS.review, REVIEWS.sugar), "No column is left"),
    ],
)
def test_what_cannot_take_text_says_so(use, message):
    with pytest.raises(ValueError, match=message):
        use()


def test_no_table_loads_scikit_learn():
    run_python("""
        import sys
        import nearkin as nk
        from nearkin.learning.auto.precedents import Precedents
        people = {"age": [20, 30], "town": ["Bern", "Cork"]}
        nk.measures.Gower().fit(people), Precedents.fit(people).extended(people)
        nk.measures.Gower().fit(["some text"])
        assert "sklearn" not in sys.modules
    """)
