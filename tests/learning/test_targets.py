from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import confusion_matrix

from nearkin import KNeighborsClassifier, KNeighborsRegressor, confusion_table
from nearkin.learning.targets import Target

WORDS = ["b", "10", "B", " b", "2", "NA"] * 500 + ["late"]
TEXT_HOLDERS = [
    np.array,
    list,
    pl.Series,
    *(partial(pd.Series, dtype=each) for each in (str, object, "category")),
]


@pytest.mark.parametrize("hold", TEXT_HOLDERS)
@pytest.mark.parametrize("count", [6, 3000, 3001])
def test_text_is_coded_as_numpy_codes_it_at_any_length(hold, count):
    labels = hold(WORDS[:count])
    codes, classes = Target.of_labels(labels)
    assert classes.tolist() == sorted(set(WORDS[:count]))
    assert classes[codes].tolist() == WORDS[:count]
    assert classes.dtype == np.asarray(labels).dtype


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.uint64, bool, np.float32])
@pytest.mark.parametrize("low", [0, -3])
def test_numbers_keep_their_type(dtype, low):
    labels = np.append(np.arange(3000) % 5 + low, 127).astype(dtype)
    codes, classes = Target.of_labels(labels)
    assert_array_equal(classes, np.unique(labels), strict=True)
    assert_array_equal(classes[codes], labels)


@pytest.mark.parametrize("hold", TEXT_HOLDERS)
@pytest.mark.parametrize("gap", [None, " "])
def test_a_gap_in_a_long_target_is_located(hold, gap):
    with pytest.raises(ValueError, match="in 2 of 3,003 rows, first in row 3001"):
        Target.of_labels(hold([*WORDS, gap, gap]))


@pytest.mark.parametrize("hold", [pd.Series, pl.Series])
def test_estimators_take_a_long_series_of_text(hold):
    rows, digits = np.arange(3000.0)[:, None], hold(["1", "2", "3"] * 1000)
    assert KNeighborsClassifier(1).fit(rows, digits).predict(rows[:2]).tolist() == ["1", "2"]
    assert KNeighborsRegressor(1).fit(rows, digits).predict(rows[:2]).tolist() == [1, 2]


def test_confusion_matches_scikit_learn_where_each_side_has_classes_of_its_own():
    guesses = ["other" if word == "2" else word for word in ["b", *WORDS[:-1]]]
    table = confusion_table(pl.Series(WORDS), pd.Series(guesses))
    assert_array_equal(table.counts, confusion_matrix(WORDS, guesses))
