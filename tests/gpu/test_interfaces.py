"""`device` in estimators, files and commands; arrays from a GPU; and what is refused."""

import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone

import nearkin as nk
from nearkin.cli import main
from tests.processes import ROOT, run_python

RANDOM = np.random.default_rng(0)
ROWS, QUERIES = RANDOM.normal(size=(60, 3)), RANDOM.normal(size=(4, 3))
TABLE = pd.DataFrame({"x": ROWS[:, 0], "y": ROWS[:, 1], "side": np.where(ROWS[:, 2] > 0, "up", "down")})


@pytest.fixture
def launches(monkeypatch):
    from nearkin.search.gpu import kernels

    calls, launch = [], kernels._launch
    monkeypatch.setattr(kernels, "_launch", lambda *given: calls.append(launch(*given)))
    return calls


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (nk.KNeighborsClassifier(), "predict_proba"),
        (nk.KNeighborsRegressor(), "predict"),
        (nk.RadiusNeighborsClassifier(3), "predict_proba"),
        (nk.RadiusNeighborsRegressor(3), "predict"),
        (nk.NearestNeighbors(), "kneighbors"),
        (nk.KNeighborsTransformer(), "transform"),
        (nk.RadiusNeighborsTransformer(), "transform"),
        (nk.KNNImputer(), "transform"),
        (nk.AutoKNNClassifier(), "predict_proba"),
        (nk.AutoKNNRegressor(), "familiarity"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_estimators_use_the_gpu_and_their_files_need_none(model, method, launches, tmp_path):
    y = (ROWS[:, 0] + ROWS[:, 1] > 0) * 1
    queries = np.where(np.eye(4, 3), np.nan, QUERIES) if isinstance(model, nk.KNNImputer) else QUERIES

    def answer(fitted):
        launches.clear()
        found = getattr(fitted, method)(queries)
        assert bool(launches) == (fitted.device == "cuda")
        return found.toarray() if hasattr(found, "toarray") else found

    expected = answer(clone(model).fit(ROWS, y))
    on_gpu = clone(model).set_params(device="cuda").fit(ROWS, y)
    assert_array_equal(answer(on_gpu), expected)
    on_gpu.save(tmp_path / "model")
    assert nk.load(tmp_path / "model").device == "cpu"
    moved = nk.load(tmp_path / "model", device="cuda")
    assert moved.device == "cuda"
    assert_array_equal(answer(moved), expected)


def test_a_pickle_keeps_the_device_and_a_file_does_not(tmp_path):
    index = nk.Index(ROWS, device="cuda")
    expected = index.query(QUERIES)
    assert repr(index) == "<Index of 60 rows, euclidean distance, scan on cuda>"
    index.save(tmp_path / "index")
    copies = (
        pickle.loads(pickle.dumps(index)),
        nk.load(tmp_path / "index"),
        nk.load(tmp_path / "index", device="cuda"),
    )
    assert [each.device for each in copies] == ["cuda", "cpu", "cuda"]
    for each in copies:
        assert_array_equal(each.query(QUERIES), expected)


@pytest.mark.parametrize(
    "command",
    [
        "neighbors rows.csv --row 3",
        "distances rows.csv",
        "impute rows.csv",
        "predict rows.csv --target side -k 3",
        "predict rows.csv --target side --query rows.csv",
        "predict model.nk --query rows.csv",
        "evaluate rows.csv --target side -k 3",
    ],
)
def test_commands(command, launches, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.assign(y=TABLE.y.mask(TABLE.index == 5))[:30].to_csv("rows.csv", index=False)
    assert main(["fit", "rows.csv", "--target", "side", "-k", "3", "-o", "model.nk"]) == 0
    for device in ("cpu", "cuda"):
        assert main([*command.split(), "--device", device, "-o", f"{device}.csv"]) == 0
        assert bool(launches) == (device == "cuda")
    assert (tmp_path / "cuda.csv").read_text() == (tmp_path / "cpu.csv").read_text()


def test_a_commands_learned_model_loads_onto_the_gpu(launches, tmp_path):
    file, model = tmp_path / "rows.csv", tmp_path / "model.nk"
    TABLE.to_csv(file, index=False)
    assert main(["fit", str(file), "--target", "side", "-o", str(model)]) == 0
    expected = nk.load(model).predict(TABLE[:3])
    assert not launches
    assert_array_equal(nk.load(model, device="cuda").predict(TABLE[:3]), expected)
    assert launches


def test_a_learned_distance_refuses_text_whether_or_not_it_helps():
    model = nk.AutoKNNClassifier(kinds={"note": "text"}, device="cuda")
    with pytest.raises(ValueError, match="cannot take text, as in column 'note'"):
        model.fit(TABLE.assign(note="no news"), ROWS[:, 0] > 0)


def check_arrays(convert):
    y, among = (ROWS[:, 0] > 0) * 1, np.arange(0, 60, 2)
    found = nk.Index(convert(ROWS)).query(convert(QUERIES), among=convert(among))
    assert_array_equal(found, nk.Index(ROWS).query(QUERIES, among=among))
    assert nk.distance(convert(ROWS[0]), convert(ROWS[1])) == nk.distance(ROWS[0], ROWS[1])
    assert_array_equal(
        nk.pairwise(convert(ROWS > 0), metric="jaccard"), nk.pairwise(ROWS > 0, metric="jaccard")
    )
    for model in (nk.KNeighborsClassifier(), nk.AutoKNNRegressor()):
        expected = clone(model).fit(ROWS, y)
        model.fit(convert(ROWS), convert(y), sample_weight=convert(np.ones(60)))
        assert_array_equal(model.predict(convert(QUERIES)), expected.predict(QUERIES))
        assert model.score(convert(ROWS), convert(y)) == expected.score(ROWS, y)
    assert_array_equal(nk.pairwise(list(convert(QUERIES))), nk.pairwise(QUERIES))
    sizes, packed = np.array([1.0, 2, 3]), np.packbits(ROWS > 0, axis=1)
    for measure in (nk.measures.Euclidean, nk.measures.StandardizedEuclidean):
        assert_array_equal(
            nk.pairwise(ROWS, metric=measure(convert(sizes))), nk.pairwise(ROWS, metric=measure(sizes))
        )
    hamming = nk.measures.Hamming(packed=True)
    assert_array_equal(nk.pairwise(convert(packed), metric=hamming), nk.pairwise(packed, metric=hamming))
    gappy = np.where(np.eye(60, 3), np.nan, ROWS)
    assert_array_equal(nk.KNNImputer().fit_transform(convert(gappy)), nk.KNNImputer().fit_transform(gappy))


def test_pytorch_arrays(torch, has_card):
    def convert(array):
        return torch.tensor(
            array, device="cuda" if has_card else "cpu", requires_grad=array.dtype.kind == "f"
        )

    check_arrays(convert)
    narrow = convert(ROWS).bfloat16()
    assert_array_equal(nk.pairwise(narrow), nk.pairwise(np.array(narrow.tolist())))


@pytest.mark.card
def test_cupy_arrays():
    check_arrays(pytest.importorskip("cupy").asarray)


@pytest.mark.parametrize(
    ("rows", "metric"),
    [
        (csr_array(ROWS), "cosine"),
        (["red apples", "green pears"], "auto"),
        (ROWS, lambda x, y: 0.0),
        (TABLE, nk.measures.Gower(measures={"x": "manhattan"})),
    ],
    ids=["sparse", "text", "function", "column"],
)
@pytest.mark.parametrize("call", [nk.Index, nk.pairwise])
def test_what_a_gpu_cannot_take_is_refused(call, rows, metric):
    with pytest.raises(ValueError, match="cannot take text, sparse rows or measures of your own"):
        call(rows, metric=metric, device="cuda")


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="CUDA_VISIBLE_DEVICES"):
        nk.Index(ROWS, device="cuda:1")
    for algorithm in ("kd_tree", "kdb_tree"):
        with pytest.raises(ValueError, match=f"walks no {algorithm}"):
            nk.Index(ROWS, algorithm=algorithm, device="cuda")


@pytest.mark.parametrize(
    ("hidden", "message"),
    [("torch", 'Run pip install "torch'), ("nothing", "--device cpu gives the same answers")],
)
def test_a_missing_extra_or_card_is_one_line(hidden, message):
    code = f"""
        import sys
        from nearkin.cli import main
        sys.modules[{hidden!r}], sys.stderr = None, sys.stdout
        print(main(["neighbors", "README.md", "--row", "0", "--device", "cuda"]))
    """
    line, status = run_python(code, TRITON_INTERPRET=0, CUDA_VISIBLE_DEVICES="").splitlines()
    assert message in line
    assert status == "1"


def test_the_manuals_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(ROOT / "docs" / "gpu.md"), module_relative=False)
    assert attempted
    assert not failed
