import collections
import dataclasses
import datetime as dt
import enum
import functools
import json
import tracemalloc
import types
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

import nearkin as nk
from nearkin.compiled.threads import cached_property
from nearkin.measures.mixture import MixedRows
from nearkin.measures.saving import measure_from_bytes, measure_to_bytes
from nearkin.measures.sparse import SparseRows
from nearkin.saving import Document, values
from tests.processes import run_python
from tests.saved.cases import CASES, CLASSES, FORMS, FUNCTIONS, LABELS, NUMBERS, PEOPLE, ROW, answers


@pytest.fixture
def reloaded(tmp_path):
    def reload(subject, functions=FUNCTIONS):
        subject.save(tmp_path / "saved.nk")
        return nk.load(tmp_path / "saved.nk", functions=functions)

    return reload


def state_of(value):
    """All that an object holds, apart from caches, as something that == compares exactly."""
    kind = type(value)
    if isinstance(value, nk.Index):
        inside = value.__getstate__()
    elif kind is nk.Table:
        inside = value.named, {name: value.labels(name) for name in value.names}
    elif kind is SparseRows:
        inside = value.width, value.gathered(), value.entries.sizes
    elif kind is MixedRows:
        parts = zip(value.places.T, value.parts, strict=True)
        inside = value.codes, value.others, value.places < 0, [part[own[own >= 0]] for own, part in parts]
    elif kind is np.ndarray:
        inside = (
            str(value.dtype),
            value.shape,
            value.tolist() if value.dtype.kind in "OT" else value.tobytes(),
        )
    elif kind is functools.partial:
        inside = value.func, value.keywords
    elif isinstance(value, dict):
        return {name: state_of(each) for name, each in value.items()}
    elif isinstance(value, list | tuple):
        return kind, [*map(state_of, value)], state_of(getattr(value, "__dict__", None))
    elif kind.__module__.startswith("nearkin.") and not isinstance(value, int):
        is_cache = lambda name: isinstance(getattr(kind, name, None), cached_property)  # noqa: E731
        inside = {name: each for name, each in getattr(value, "__dict__", {}).items() if not is_cache(name)}
    else:
        return kind, repr(value)
    return kind, state_of(inside)


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_object_is_the_same_in_every_attribute_and_answer(name, reloaded):
    case = CASES[name]
    original = case.make()
    loaded = reloaded(original)
    assert state_of(loaded) == state_of(original)
    assert repr(answers(loaded, case)) == repr(answers(original, case))


class Watched:
    def __init__(self, value):
        self.value, self.read = value, set()

    def __getattr__(self, name):
        self.read.add(name)
        return getattr(self.value, name)


def test_no_form_passes_over_a_field():
    """Comparing states would miss a new field that every case leaves at its default."""
    unread = {}

    def watching(form):
        def split(value):
            is_dataclass = dataclasses.is_dataclass(value)
            names = [each.name for each in dataclasses.fields(value)] if is_dataclass else value._fields
            fields = form.split(watched := Watched(value))
            unread.update({(form.tag, name): True for name in set(names) - watched.read})
            return fields

        is_record = dataclasses.is_dataclass(form.kind) or hasattr(form.kind, "_fields")
        return form._replace(split=split) if is_record else form

    Document.of([case.make() for case in CASES.values()], map(watching, FORMS))
    always_none = [("fitted.mixture", "transform"), ("fitted.text", "transform")]
    del unread["auto.rows", "blocks"]  # saved end to end, as codes
    assert list(unread) == [*always_none, ("fitted.learned", "device")]  # and a file names no device


def test_every_estimator_and_measure_has_a_form_and_a_tag_of_its_own():
    exported = [getattr(nk, name) for name in nk.__all__] + list(vars(nk.measures).values())
    kinds = {each for each in exported if isinstance(each, type)}
    wanted = {kind for kind in kinds if issubclass(kind, BaseEstimator | nk.measures.Measure)}
    assert wanted - {form.kind for form in FORMS} == {nk.measures.Measure}
    tags = [form.tag for form in (*values.FORMS, *FORMS)]
    assert len(set(tags)) == len(tags)


def test_a_new_process_on_another_vector_path_gives_the_same_answers_and_bytes(tmp_path):
    index = CASES["gower"].make()
    index.save(tmp_path / "here.nk")
    code = f"""
        import json, sys
        import nearkin as nk
        index = nk.load({str(tmp_path / "here.nk")!r})
        assert not {{"sklearn", "pandas"}} & set(sys.modules)
        index.save({str(tmp_path / "there.nk")!r})
        from tests.saved.cases import CASES, answers
        print(json.dumps(answers(index, CASES["gower"])))
    """
    found = run_python(code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert found == json.dumps(answers(index, CASES["gower"]))
    assert (tmp_path / "there.nk").read_bytes() == (tmp_path / "here.nk").read_bytes()


def test_a_model_explains_itself_alike_in_a_new_process(tmp_path):
    model = CASES["auto-classifier"].make()
    model.save(tmp_path / "model.nk")
    code = f"""
        import nearkin as nk
        model = nk.load({str(tmp_path / "model.nk")!r})
        from tests.saved.cases import PEOPLE
        print(ascii((model.summary(), model.explain(PEOPLE), model.predict_proba(PEOPLE).tolist())))
    """
    expected = model.summary(), model.explain(PEOPLE), model.predict_proba(PEOPLE).tolist()
    assert run_python(code) == ascii(expected)


def rebuilt(value, path):
    Document.of(value).save(path)
    return nk.load(path)


@pytest.mark.parametrize(
    "value",
    [
        *LABELS,
        *(np.nan, -np.inf, -0.0, 5e-324, None, {}, {(1, 2): [{3}]}, {"is": "function", "name": "eval"}),
        *(np.True_, np.uint64(2**64 - 1), np.str_(""), np.datetime64("NaT", "ns"), np.timedelta64(3, "W")),
        dt.datetime(2021, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo")),
        dt.datetime(2021, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=-3))),
        pd.Timestamp("2021-06-01", tz="America/Lima").as_unit("s"),
        pd.Timestamp("2021-06-01", tz="UTC"),
        pd.Interval(pd.Timestamp("2020"), pd.Timestamp("2021"), "left"),
        *(np.array(3), np.empty((0, 4)), np.empty((4, 0)), NUMBERS.T, NUMBERS[::-2, 1], ROW.astype(">i2")),
        np.array(["a", "bc"], np.dtypes.StringDType()),
        np.array([[1, (2, 3)], [None, "x"]], object),
        np.arange(600_000.0).reshape(-1, 3)[:, ::2],
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_keeps_its_type(value, tmp_path):
    assert state_of(rebuilt(value, tmp_path / "value.nk")) == state_of(value)


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        (enum.StrEnum("Column", "age").age, "age"),
        (enum.IntEnum("Grade", "first").first, 1),
        (collections.Counter("aab"), {"a": 2, "b": 1}),
        (types.MappingProxyType({"a": 1}), {"a": 1}),
        (collections.namedtuple("Pair", "a b")(1, 2), (1, 2)),
        (pl.Series([1.0, 2.0]), np.array([1.0, 2.0])),
        (pd.Categorical(["S", "M"]), np.array(["S", "M"], object)),
    ],
)
def test_a_value_of_another_type_becomes_the_equal_plain_one(given, plain, tmp_path):
    assert state_of(rebuilt(given, tmp_path / "value.nk")) == state_of(plain)


@pytest.mark.parametrize(
    "labels",
    [
        ROW % 2 == 0,
        (ROW % 3).astype(np.uint8),
        (ROW % 3).astype("M8[D]"),
        CLASSES.astype(np.dtypes.StringDType()),
        pd.Series(CLASSES, dtype="category"),
        pd.cut(ROW, 3),
        pl.Series(CLASSES, dtype=pl.Categorical),
    ],
    ids=lambda labels: str(labels.dtype)[:12],
)
def test_labels_come_back_in_their_type(labels, reloaded):
    model = nk.KNeighborsClassifier().fit(NUMBERS, labels)
    assert state_of(reloaded(model).predict(NUMBERS)) == state_of(model.predict(NUMBERS))


def test_a_table_from_a_file_keeps_its_spelling(tmp_path, reloaded):
    lines = [f"{row},5 kg;{1 + row}/02/2020;{'Aa'[row % 2] if row % 5 else '?'}" for row in ROW]
    (tmp_path / "rows.csv").write_text("\n".join(["mass;day;code", *lines]))
    table = nk.read_table(tmp_path / "rows.csv")
    model = nk.AutoKNNRegressor().fit(table, ROW)
    loaded = reloaded(model)
    queries = {"mass": ["3,25 kg"], "day": ["03/02/2020"], "code": ["a "]}
    assert repr(loaded.remove([0]).explain(queries)) == repr(model.remove([0]).explain(queries))


def test_parameters_set_after_the_fit_act_no_sooner_for_a_save(reloaded):
    model = nk.RadiusNeighborsClassifier(0.5, outlier_label="far").fit(NUMBERS, CLASSES)
    model.set_params(class_weight={"low": 9}, outlier_label=None, metric="cosine")
    assert state_of(reloaded(model)) == state_of(model)


def test_a_removed_row_is_not_in_the_file(tmp_path):
    CASES["auto-classifier"].make().save(tmp_path / "model.nk")
    content = (tmp_path / "model.nk").read_bytes()
    assert b'"person 5"' in content
    assert b'"person 4"' not in content


def test_a_removed_row_is_not_in_the_file_under_a_measure_of_its_columns(tmp_path):
    index = nk.Index(NUMBERS, nk.measures.Gower(measures={(0, 1): "manhattan"}))
    index.remove([4])
    index.save(tmp_path / "index.nk")
    content = (tmp_path / "index.nk").read_bytes()
    assert [row for row in ROW if NUMBERS[row, :2].tobytes() not in content] == [4]


@pytest.mark.parametrize("name", ["float32", "gower", "hamming", "sparse-tanimoto", "mixture", "function"])
def test_an_emptied_index_goes_on_from_its_last_id(name, reloaded):
    index, rows = CASES[name].make(), CASES[name].rows
    expected_distances, expected_ids = index.query(rows, k=3)
    index.remove(ROW)
    loaded = reloaded(index)
    assert len(loaded) == 0
    assert_array_equal(loaded.add(rows), ROW + len(ROW))
    assert_array_equal(loaded.query(rows, k=3), (expected_distances, expected_ids + len(ROW)))


def test_flags_take_other_labels_before_and_after_a_save(reloaded):
    index = nk.Index([[0, 1], [1, 1]], "hamming")
    loaded = reloaded(index)
    for each in (index, loaded):
        each.add([[7, 1]])
    assert state_of(reloaded(loaded)) == state_of(index)


def test_a_save_copies_no_rows_and_a_load_holds_them_once(tmp_path):
    rows = np.ones((50_000, 64))
    index, peaks = nk.Index(rows, algorithm="scan"), []
    index.save(tmp_path / "index.nk")  # which also imports what it needs
    for step in (index.save, nk.load):
        tracemalloc.start()
        step(tmp_path / "index.nk")
        peaks.append(tracemalloc.get_traced_memory()[1] / rows.nbytes)
        tracemalloc.stop()
    assert peaks == pytest.approx([0, 1], abs=0.1)


def test_a_measure_goes_to_bytes_and_back():
    fitted = CASES["gower"].make().measure
    assert_array_equal(measure_from_bytes(measure_to_bytes(fitted)).encode(PEOPLE), fitted.encode(PEOPLE))
    with pytest.raises(ValueError, match="The saved measure is truncated"):
        measure_from_bytes(measure_to_bytes(fitted)[:-1])


def test_functions_of_one_name_are_told_apart(reloaded):
    first, second = lambda x, y: float(x != y), lambda x, y: 2.0 * (x != y)
    index = nk.Index(PEOPLE[["town", "size"]], nk.measures.Gower(measures={"town": first, "size": second}))
    with pytest.raises(ValueError, match=r"functions=\{'<lambda>': \.\.\., '<lambda> 2': \.\.\.\}"):
        reloaded(index, {"<lambda>": first})
    with pytest.raises(TypeError, match="functions must be a dict"):
        reloaded(index, [first, second])
    assert_array_equal(reloaded(index, {"<lambda>": first, "<lambda> 2": second}).query(), index.query())


def test_a_generator_that_nothing_draws_from_is_left_out(reloaded):
    assert reloaded(nk.PCA(random_state=np.random.default_rng(0)).fit(NUMBERS)).random_state is None


def test_weights_changed_in_place_are_refused(reloaded):
    weights = [1, 2, 3]
    index = nk.Index(NUMBERS, nk.measures.Euclidean(weights))
    weights[0] = 5
    with pytest.raises(ValueError, match="changed in place"):
        reloaded(index)


def test_an_unfitted_model_and_a_subclass_are_refused(reloaded):
    class Mine(nk.KNeighborsClassifier):
        pass

    with pytest.raises(NotFittedError):
        reloaded(nk.KNeighborsClassifier())
    with pytest.raises(TypeError, match=r"Cannot save the .*Mine.*pickle"):
        reloaded(Mine().fit(NUMBERS, CLASSES))
