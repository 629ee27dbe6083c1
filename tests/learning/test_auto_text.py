import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import nearkin as nk
from nearkin.learning.auto import words
from nearkin.learning.auto.additive import AdditiveFit
from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.repeats import originals_with_texts
from nearkin.learning.auto.sums import summed_effects
from nearkin.learning.auto.texts import Corpus
from nearkin.learning.models import fit_model
from nearkin.learning.targets import Target
from nearkin.tables import as_table


def about(topics, seed=0):
    """Each text has three words of its topic's twelve, and six of a thousand others."""
    rng = np.random.default_rng(seed)
    return [
        " ".join(
            [
                *(f"t{topic}_{n}" for n in rng.integers(12, size=3)),
                *(f"w{n % 1000}" for n in rng.zipf(1.3, 6)),
            ]
        )
        for topic in topics
    ]


ROWS = 600
TOPICS, NOISE = (np.random.default_rng(seed).integers(3, size=ROWS) for seed in (1, 2))
AMOUNTS = np.random.default_rng(3).normal(size=ROWS)
TABLE = pd.DataFrame({"useful": about(TOPICS), "amount": AMOUNTS, "useless": about(NOISE, seed=1)})
TRAIN, TEST = slice(400), slice(400, None)


@pytest.fixture(scope="module")
def classifier():
    return nk.AutoKNNClassifier().fit(TABLE.useful[TRAIN], TOPICS[TRAIN])


@pytest.fixture(scope="module")
def regressor():
    return nk.AutoKNNRegressor().fit(TABLE[TRAIN], (2 * TOPICS + AMOUNTS)[TRAIN])


@pytest.mark.parametrize("classifies", [False, True])
def test_word_effects_are_scikit_learns_on_the_rows_that_are_left(classifies, monkeypatch):
    monkeypatch.setattr(words, "_STEPS", 200)
    rows, outcomes = Precedents.fit(TABLE.useful), (TOPICS == 0).astype(float)
    basis, vectors = Basis.fit(rows.codes, rows.schema), Corpus.of(0, rows.bags[0]).vectors
    cells = basis.locate(rows.codes)
    table = AdditiveFit(basis, basis.shares(cells), cells, outcomes[:, None], np.ones(ROWS), classifies)
    effects = words.WordFit(table, [vectors], 1).effects({0: 0.5}, without=np.arange(400, ROWS))
    found = summed_effects(cells, effects.slots) + effects.words[0].summed(vectors)

    matrix = TfidfVectorizer(sublinear_tf=True).fit_transform(TABLE.useful).toarray()
    peer = LogisticRegression(tol=1e-9) if classifies else Ridge()
    peer.fit(matrix[TRAIN], outcomes[TRAIN], sample_weight=2)  # which halves the default penalty of 1
    assert_allclose(found[:, 0], matrix @ peer.coef_.ravel() + peer.intercept_, atol=2e-3)


def test_useful_text_helps_and_useless_text_fades(classifier, regressor):
    assert classifier.score(TABLE.useful[TEST], TOPICS[TEST]) > 0.97
    assert regressor.score(TABLE[TEST], (2 * TOPICS + AMOUNTS)[TEST]) > 0.85
    useful, amount, useless = regressor.feature_importances_
    assert useful > amount > 0.1
    assert useless < 0.01
    faded = nk.AutoKNNRegressor().fit(TABLE, AMOUNTS + TABLE.index % 2)
    assert faded.feature_importances_[1] > 0.95
    assert "words" not in faded.choice_["space"]


def test_the_neighbours_are_the_nearest_of_all_the_rows(regressor):
    [model] = regressor._models
    distances = model.distances(Precedents.read(TABLE[:410], model.rows.schema))[400:, TRAIN]
    for reasons, line in zip(regressor.explain(TABLE[400:410]), distances, strict=True):
        assert_array_equal(reasons.ids, line.argsort(kind="stable")[: len(reasons.ids)])
        assert_allclose(sum(reasons.distance_parts.values()), line[reasons.ids], atol=1e-14)


def test_the_parts_of_an_explanation_make_the_prediction(classifier, regressor):
    table = TABLE[395:405].assign(useful=[*TABLE.useful[395:403], "unheard of", None])
    for model, queries in ((classifier, table.useful), (regressor, table)):
        estimates = getattr(model, "predict_proba", model.predict)(queries)
        for each, estimate in zip(model.explain(queries), estimates, strict=True):
            parts = each.votes @ (each.values + each.adjustments) + each.model_vote * each.model_estimate
            assert_allclose([parts + each.correction, each.estimate], [estimate] * 2, atol=1e-13)
            assert each.votes.sum() + each.model_vote == pytest.approx(1)


def test_shared_words_come_strongest_first(classifier):
    vectoriser = TfidfVectorizer(sublinear_tf=True).fit(TABLE.useful[TRAIN])
    query = f"{TABLE.useful[400]} <b>\x1b[2J"
    [reasons] = classifier.explain([query])
    products = (
        vectoriser.transform(reasons.neighbors["text"]).multiply(vectoriser.transform([query])).toarray()
    )
    for shared, line in zip(reasons.shared_words, products, strict=True):
        assert_allclose(line[[vectoriser.vocabulary_[word] for word in shared]], -np.sort(-line[line > 0]))
    word, effect = next(iter(reasons.word_effects.items()))
    assert word.startswith(f"t{reasons.prediction}_")
    assert effect > 0
    assert f"shared words: {', '.join(reasons.shared_words[0])}" in repr(reasons)
    assert "\x1b" not in repr(reasons)
    assert "&lt;b&gt;" in reasons._repr_html_()


def test_a_text_with_no_known_word_gets_the_classes_shares_and_is_unfamiliar(classifier):
    blanks = ["unheard of", "", "?!"]
    assert_allclose(classifier.predict_proba(blanks), [np.bincount(TOPICS[TRAIN]) / 400] * 3)
    assert classifier.familiarity(blanks).tolist() == [0, 0, 0]
    assert not classifier.is_familiar(["t0_1 amid many other words that no row has ever held"]).any()
    assert "no known word" in repr(classifier.explain(blanks)[0])


def test_empty_texts_are_nobodys_neighbours_but_can_be_usual():
    texts, labels = TABLE.useful.mask(NOISE == 0), np.where(NOISE == 0, 3, TOPICS)
    model = nk.AutoKNNClassifier().fit(texts[TRAIN], labels[TRAIN])
    assert model.score(texts[TEST], labels[TEST]) > 0.95
    assert all(3 not in reasons.outcomes[:10] for reasons in model.explain(texts[TEST].dropna()))
    assert model.is_familiar(["", "unheard of"]).tolist() == [True, False]


def test_false_alarms_and_intervals_are_near_their_rates(regressor):
    low, high = regressor.predict_interval(TABLE[TEST], 0.8).T
    truth = (2 * TOPICS + AMOUNTS)[TEST]
    assert 0.7 < np.mean((low <= truth) & (truth <= high)) < 0.9
    assert 0.7 < regressor.is_familiar(TABLE[TEST], 0.2).mean() < 0.9


def test_repeated_texts_do_not_flatter_the_held_out_rows():
    """The labels are noise, so an honest set needs two or three classes."""
    texts, labels = np.tile(TABLE.useless[:200], 3), np.tile(TOPICS[:200], 3)
    model = nk.AutoKNNClassifier().fit(np.char.add(texts.astype(str), ["", "!", "?"] * 200), labels)
    sets = model.predict_set(TABLE.useless[TEST], 0.9)
    assert sets[np.arange(200), TOPICS[TEST]].mean() > 0.82


def test_a_rare_text_is_a_repeat_whatever_else_its_row_holds_and_a_stock_phrase_is_not():
    rows = Precedents.fit(
        {"note": ["one two", "Two, one!", "one two", *["ok"] * 10], "n": range(13)}, {"note": "text"}
    )
    outcomes, vectors = np.arange(13) == 2, Corpus.of(0, rows.bags[0]).vectors
    assert originals_with_texts(rows.codes, outcomes, [vectors]).tolist() == [0, 0, *range(2, 13)]


def test_rows_come_and_go_and_many_new_words_bring_a_new_fit():
    model = nk.AutoKNNClassifier().fit(TABLE.useful[TRAIN], TOPICS[TRAIN])
    [learned], query = model._learned, TABLE.useful[400:401]
    assert model.partial_fit(query, TOPICS[400:401]).explain(query)[0].ids[0] == 400
    assert 400 not in model.remove([400]).explain(query)[0].ids
    assert model._learned[0] is learned
    model.partial_fit(about([7] * 40), [7] * 40)
    assert model.predict(about([7], seed=5)).tolist() == [7]


def test_one_text_for_each_class_is_matched_by_its_words():
    answers = {"reset my password": "login", "where is my parcel": "delivery", "cancel the order": "refund"}
    model = nk.AutoKNNClassifier().fit(list(answers), list(answers.values()))
    assert model.predict(["parcel lost", "Password?"]).tolist() == ["delivery", "login"]


def test_spam(data_folder):
    lines = (data_folder / "SMSSpamCollection").read_text(encoding="utf-8").splitlines()
    labels, texts = np.array([line.split("\t", 1) for line in lines], object).T
    folds = StratifiedKFold(shuffle=True, random_state=0)
    predicted = cross_val_predict(nk.AutoKNNClassifier(), texts, labels, cv=folds)
    assert np.mean(predicted == labels) >= 0.982
    assert np.mean(predicted[labels == "spam"] == "spam") >= 0.87


@pytest.mark.parametrize("columns", [["useful"], ["useful", "amount"]])
def test_a_plain_vote_finds_unknown_words_unfamiliar_however_many_rows_are_blank(columns):
    table = TABLE.assign(useful=TABLE.useful.where(np.arange(ROWS) % 3 > 0))[columns]
    model = fit_model(as_table(table), Target.of_labels(TOPICS), k=5)
    queries = pd.DataFrame({"useful": [TABLE.useful[1], "wo bleibt es", None], "amount": 0.0})
    known, unknown, gap = model.familiarity(queries[columns])
    assert unknown == 0 < 0.05 < min(known, gap)


def test_unknown_words_dilute_a_lone_text_and_a_blank_one_shows_no_rows():
    model = fit_model(as_table(TABLE[["useful"]]), Target.of_labels(TOPICS), k=5)
    text, strange = TABLE.useful[0], " ".join(f"new{n}" for n in range(40))
    whole, diluted = model.familiarity({"useful": [text, f"{text} {strange}"]})
    assert diluted < 0.05 < whole
    [reasons] = model.explain({"useful": [strange]})
    assert not len(reasons.ids)
    assert_allclose(reasons.model_vote * reasons.model_estimate, np.bincount(TOPICS) / ROWS)
    assert "no known word" in repr(reasons)
