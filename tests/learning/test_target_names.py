import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nearkin as nk


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("estimator", [nk.KNeighborsClassifier, nk.KNeighborsRegressor])
def test_several_targets_are_matched_by_name(estimator, frame):
    model = estimator(1).fit([[0], [1]], frame({"a": [1, 2], "b": [10, 20]}))
    model.partial_fit([[5]], frame({"b": [30], "a": [3]}))
    assert model.predict([[5]]).tolist() == [[3, 30]]
    assert model.score([[0], [5]], frame({"b": [10, 30], "a": [1, 3]})) == 1
    with pytest.raises(ValueError, match="lacks the targets 'b'"):
        model.partial_fit([[6]], frame({"c": [30], "a": [3]}))
