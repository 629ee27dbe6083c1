"""One of each kind of thing that can be saved, and the questions to ask of it.

The samples' answers belong to these rows and questions, so add cases but change none.
"""

import datetime as dt
import uuid
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy import sparse

import nearkin as nk
from nearkin import measures as m
from nearkin.learning.estimators import saving as estimator_forms
from nearkin.learning.models import Examples, fit_model, of_examples
from nearkin.learning.models import saving as model_forms
from nearkin.learning.recommending import saving as recommender_forms
from nearkin.tables import as_table

FORMS = tuple(dict.fromkeys((*estimator_forms.FORMS, *model_forms.FORMS, *recommender_forms.FORMS)))


def gap(x, y):
    return abs(x - y)


def unshared_letters(x, y):
    return len(set(x) ^ set(y))


def unequal_cells(x, y):
    return sum(mine != theirs for mine, theirs in zip(x, y, strict=True))


def falling(distances):
    return 1 / (1 + distances)


def fewest(X, y):
    return -X.shape[1]


FUNCTIONS = {each.__name__: each for each in (gap, unshared_letters, unequal_cells, falling, fewest, max)}

ROW = np.arange(24)
NUMBERS = (np.outer(ROW + 1, [37, 53, 71]) % 101 + 1) / 97
FLAGS = np.outer(ROW + 1, np.arange(3, 15)) % 7 < 3
SPARSE = sparse.csr_array(FLAGS * (1 + ROW[:, None] / 8))
SIZES = ["S", "M", "L"]
PEOPLE = pd.DataFrame(
    {
        "age": np.where(ROW % 7 == 3, np.nan, 20 + ROW * 17 % 41),
        "town": pd.Categorical(np.array(["Åre", "Bern", "Cork", None])[ROW * 5 % 4]),
        "size": np.array(SIZES)[ROW % 3],
        "joined": pd.to_datetime(ROW * 11 % 29 * 30, unit="D", utc=True).tz_convert("Europe/Oslo"),
        "smokes": ROW % 5 == 0,
        "paid": [f"${1 + row * 7 % 19},000.50" for row in ROW],
        "serial": 2**60 + ROW * 3 % 11,
        "note": [f"person {row}" for row in ROW],
    }
)
PEOPLE.loc[6, "joined"] = None
KINDS = {"size": SIZES, "smokes": "asymmetric", "serial": "numeric", "note": "ignore"}
GOWER = m.Gower(KINDS, {"age": 2, "paid": 0})
NAMED = pd.DataFrame(NUMBERS, columns=pd.Index([("a", 1), dt.date(2020, 2, 29), 7], dtype=object))
CLASSES = np.array(["low", "mid", "high"])[(NUMBERS[:, 0] * 2.8).astype(int)]
AMOUNTS = NUMBERS @ [3, 1, 0] + ROW % 3
_OPENINGS = {"low": "cheap stale", "mid": "fair plain", "high": "superb café 好吃"}
REVIEWS = pd.DataFrame(
    {
        "review": [
            f"{_OPENINGS[band]} bread from stall {row % 5} on day {row}" for row, band in enumerate(CLASSES)
        ],
        "price": NUMBERS[:, 1],
    }
)
REVIEWS.loc[4, "review"] = None

#: Values that are equal to none of the others, so that all can be one model's labels.
LABELS = [
    *("é\n\ud800", b"\xff", True, 2**70, 2.5, np.inf, 3j, (1, ("a", None)), frozenset({4}), range(3)),
    *(Decimal("1.10"), Fraction(1, 3), uuid.UUID(int=5), dt.date(2020, 2, 29), dt.time(1, 2)),
    *(dt.datetime(2021, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")), dt.timedelta(-1, 2, 3)),
    *(np.float32(0.1), np.str_("n"), pd.Timestamp("2022-01-01 00:00:00.000000001"), pd.Timedelta(7, "s")),
    *(pd.Period("2020Q1"), pd.Interval(0, 1.5), (pd.NaT, pd.NA)),
]


class Case(NamedTuple):
    make: Callable[[], Any]
    rows: Any
    target: Any = None


def index(metric, rows, **settings):
    return Case(lambda: nk.Index(rows, metric, **settings), rows)


def model(kind, rows, target=None, **parameters):
    return Case(lambda: kind(**parameters).fit(rows, target), rows, target)


def lived_in(case):
    """After rows have come and gone, the last one among them."""

    def make():
        subject = case.make()
        add_rows(subject, case)
        subject.remove([0, 5, 2 * len(ROW) - 1])
        return subject

    return case._replace(make=make)


def add_rows(subject, case):
    if isinstance(subject, nk.Index):
        subject.add(case.rows)
    else:
        subject.partial_fit(case.rows, case.target)


def fitted(**settings):
    """As `nearkin fit` and then `nearkin add` save it."""
    table = as_table(PEOPLE.assign(band=np.where(ROW == 2, None, CLASSES))).with_kinds(KINDS)

    def make():
        examples = Examples.of(table, "band")
        model = fit_model(examples.features, examples.target, **settings)
        return of_examples(model, examples).extended(table[:4])

    return Case(make, PEOPLE)


def _recommender():
    ratings = {
        "user": ROW % 5,
        "film": [f"f{row * 3 % 7}" for row in ROW],
        "rating": 5 - ROW % 3,
        "time": ROW,
    }
    return nk.Recommender().fit(ratings, {"film": ["f1", "f2"], "title": ["One", "Two"]})


def _weighted_classifier():
    class_weight = [{"low": 0, "mid": 1, "high": 2}, "balanced"]
    return nk.KNeighborsClassifier(3, class_weight=class_weight).fit(NUMBERS, TWO_TARGETS, ROW % 4)


def _auto_with_a_later_class():
    auto = nk.AutoKNNClassifier(kinds=KINDS).fit(PEOPLE, CLASSES)
    return auto.partial_fit(PEOPLE[:2], ["later", "low"]).remove([4])


TWO_TARGETS = pd.DataFrame({"band": CLASSES, "odd": np.array(["no", "yes"])[ROW % 2]})
ON_NUMBERS = "sqeuclidean manhattan chebyshev cosine correlation canberra braycurtis tanimoto"
ON_FLAGS = "dice sokalsneath rogerstanimoto russellrao yule hamming"
PER_COLUMN = {"town": unshared_letters, ("age", "serial"): m.Manhattan(), "size": "nominal"}

CASES = {
    **{name: index(name, NUMBERS) for name in f"{ON_NUMBERS} seuclidean mahalanobis interval".split()},
    **{name: index(name, FLAGS) for name in ON_FLAGS.split()},
    **{f"sparse-{name}": index(name, SPARSE) for name in ("correlation", "tanimoto")},
    "sparse-manhattan": index(m.Manhattan(np.arange(12.0)), SPARSE),
    "sparse-jaccard": index("jaccard", sparse.csr_array(FLAGS)),
    "float32": index("euclidean", NUMBERS.astype(np.float32), n_jobs=1),
    "named": index(m.Euclidean(pd.Series([2.0, 0.0], NAMED.columns[:2])), NAMED),
    "minkowski": index(m.Minkowski(np.float64(3), [1, 2, 3]), NUMBERS),
    "covariance": index(m.Mahalanobis(pd.DataFrame(np.eye(3) + 0.5)), NUMBERS),
    "haversine": index(m.Haversine(degrees=True, radius=6371), NUMBERS[:, :2] * 80),
    "jensenshannon": index(m.JensenShannon(base=2), NUMBERS),
    "nan_euclidean": index("nan_euclidean", np.where(FLAGS[:, :3], np.nan, NUMBERS)),
    "packed": index(m.Jaccard(2, packed=12), np.packbits(FLAGS, axis=1)),
    "matching": index(m.SimpleMatching(3, weights=(1, 2)), PEOPLE[["size", "paid"]]),
    "nominal": index("nominal", NUMBERS.round()[:, :2] + 1),
    "ordinal": index(m.Ordinal(SIZES), PEOPLE[["size"]]),
    "gower": index(GOWER, PEOPLE),
    "mixture": index(m.Gower(KINDS, measures=PER_COLUMN), PEOPLE),
    "function": index(m.Function(unequal_cells, obeys={"symmetry"}), PEOPLE[["town", "joined"]]),
    "coordinatewise": index(m.Coordinatewise(gap, max, weights=[1, 2, 3]), NUMBERS),
    "kd_tree": lived_in(index("euclidean", NUMBERS, algorithm="kd_tree")),
    "boxes": Case(lambda: nk.Index.from_boxes(NUMBERS + 2, NUMBERS * 2 + 2), NUMBERS),
    "changed-sparse": lived_in(index("cosine", SPARSE)),
    "changed-mixture": lived_in(index(m.Gower(KINDS, measures=PER_COLUMN), PEOPLE)),
    "text": lived_in(index("auto", REVIEWS[["review"]])),
    "text-beside-numbers": lived_in(index("auto", REVIEWS)),
    "auto-text": lived_in(model(nk.AutoKNNClassifier, REVIEWS, CLASSES)),
    "neighbors": model(nk.NearestNeighbors, PEOPLE, metric="gower", metric_params={"kinds": KINDS}),
    "graph": model(nk.KNeighborsTransformer, NUMBERS, n_neighbors=2),
    "radius-graph": model(nk.RadiusNeighborsTransformer, NUMBERS, radius=0.3, mode="connectivity"),
    "classifier": lived_in(model(nk.KNeighborsClassifier, PEOPLE, CLASSES, metric=GOWER)),
    "labels": model(nk.KNeighborsClassifier, NUMBERS, np.fromiter(LABELS, object), n_neighbors=1),
    "weighted": Case(_weighted_classifier, NUMBERS, TWO_TARGETS),
    "regressor": lived_in(model(nk.KNeighborsRegressor, NAMED, AMOUNTS[:, None], weights=falling)),
    "radius-classifier": model(nk.RadiusNeighborsClassifier, NUMBERS, CLASSES, outlier_label="far"),
    "radius-regressor": lived_in(model(nk.RadiusNeighborsRegressor, NUMBERS, AMOUNTS, radius=0.5)),
    "auto-classifier": Case(_auto_with_a_later_class, PEOPLE, CLASSES),
    "auto-regressor": lived_in(model(nk.AutoKNNRegressor, NUMBERS, AMOUNTS)),
    "fitted-learned": fitted(),
    "fitted-plain": fitted(k=3, votes="distance"),
    "recommender": Case(_recommender, pd.DataFrame({"user": ROW % 4, "film": "f2"})),
    "imputer": model(nk.KNNImputer, PEOPLE, metric=GOWER, add_indicator=True),
    "selector": model(nk.FeatureSelector, PEOPLE, AMOUNTS, scoring="merit", kinds=KINDS),
    "own-score": model(nk.FeatureSelector, NUMBERS, AMOUNTS, scoring=fewest, direction="backward"),
    "named-pca": model(nk.PCA, pd.DataFrame(NUMBERS, columns=["x", "y", "z"]), n_components=0.5),
    "pca": Case(lambda: nk.PCA(2, whiten=True).set_output(transform="pandas").fit(NUMBERS), NUMBERS),
}

METHODS = """predict predict_proba predict_set predict_interval familiarity kneighbors transform"""
ATTRIBUTES = """classes_ ids_ feature_names_in_ feature_importances_ choice_ selected_ score_ mean_"""


def answers(subject, case):
    """What a subject says about some rows, before and after more are added and removed, which changes it."""
    found = {"at first": _answers(subject, case.rows[3:8])}
    if hasattr(subject, "remove"):
        add_rows(subject, case)
        subject.remove([3])
        found["after changes"] = _answers(subject, case.rows[3:8])
    return found


def _answers(subject, queries):
    if isinstance(subject, nk.Index):
        return {"query": _as_json(subject.query(queries, k=4)), "rows": len(subject)}
    found = {name: getattr(subject, name)(queries) for name in METHODS.split() if hasattr(subject, name)}
    found |= {name: getattr(subject, name) for name in ATTRIBUTES.split() if hasattr(subject, name)}
    if isinstance(subject, nk.Recommender):
        found["lists"] = subject.recommend(n=2).columns
    if hasattr(subject, "explain"):
        reasons = subject.explain(queries)[0]
        found["explain"] = [reasons.ids, reasons.votes, reasons.adjustments, reasons.neighbors]
    return _as_json(found)


def _as_json(value):
    if isinstance(value, pd.DataFrame):
        return _as_json(value.to_dict("list"))
    if sparse.issparse(value):
        return value.toarray().tolist()
    if isinstance(value, dict):
        return {str(name): _as_json(each) for name, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_as_json, value.tolist() if isinstance(value, np.ndarray) else value))
    return value if isinstance(value, str | int | float | None) else f"{type(value).__name__} {value}"
