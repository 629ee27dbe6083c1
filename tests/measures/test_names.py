from itertools import chain

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.spatial.distance
import sklearn.neighbors

import nearkin as nk
from nearkin.measures.names import measures_by_name


@pytest.mark.parametrize(
    ("table", "name"),
    [
        (np.eye(3), "euclidean"),
        ([[1, 2], [3, 4]], "euclidean"),
        (pd.DataFrame({"a": [1.5, 2], "flag": [True, False]}), "euclidean"),
        ([[1, np.nan], [3, 4]], "gower"),
        ([[1, "a"], [3, "b"]], "gower"),
        (pl.DataFrame({"a": [1, None, 3]}), "gower"),
        (pa.table({"a": [1, 2], "b": ["x", "y"]}), "gower"),
        (pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2021-01-01"])}), "gower"),
    ],
)
def test_auto_is_euclidean_only_for_numbers_without_gaps(table, name):
    assert nk.Index(table).measure.name == name


@pytest.mark.parametrize(
    ("alias", "name"), [("l2", "euclidean"), ("cityblock", "manhattan"), ("L1", "manhattan")]
)
def test_other_spellings(alias, name):
    assert nk.Index([[0]], alias).measure.name == name


def test_a_misspelt_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'euclidean'"):
        nk.Index([[0]], "euclidian")


def test_a_metric_of_another_type_is_refused():
    with pytest.raises(TypeError, match=r"nearkin\.measures"):
        nk.Index([[0]], 2)
    with pytest.raises(TypeError, match=r"Write Cosine\(\)"):
        nk.Index([[0]], nk.measures.Cosine)


def test_every_name_of_scipy_and_scikit_learn_is_known():
    names = {*scipy.spatial.distance._METRIC_ALIAS, *chain(*sklearn.neighbors.VALID_METRICS.values())}
    assert names - measures_by_name().keys() <= {
        "precomputed",
        "pyfunc",
        "kulsinski",
        "kulczynski1",
        "wminkowski",
    }
