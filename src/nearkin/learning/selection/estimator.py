"""The feature selector, with scikit-learn's interface."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from nearkin.learning.ballots import Flags
from nearkin.learning.estimators.contract import TableTransformer
from nearkin.learning.selection.built_in import Selection, select
from nearkin.learning.selection.containers import take_columns
from nearkin.learning.selection.features import Task
from nearkin.learning.selection.neighbors import SAMPLE_SIZE
from nearkin.learning.selection.search import Direction, Scorer, Search, Subset, no_noise, toggled
from nearkin.learning.weightings import Floats
from nearkin.tables import Kinds, Schema, Table, as_table


class FeatureSelector(SelectorMixin, TableTransformer):  # type: ignore[misc]
    """Keeps the columns that predict a target, on any table.

    At least one column is kept, and all may be. Identifiers are never kept, unless `kinds` says what they
    are, and text only by a callable. Under the built-in scorers, the order of the rows changes nothing.

    Parameters
    ----------
    direction : {"forward", "backward", "exhaustive"}, default="forward"
        Add the best column at each step, remove the worst, or score every subset. The last is refused
        past 10,000 subsets, which is 13 columns unless `n_features` is given.
    n_features : int, optional
        How many columns to keep. By default the search stops when the score stops improving.
    scoring : {"knn", "merit"} or callable, default="knn"
        "knn" is the leave-one-out R² or Brier skill score of a vote of the nearest rows. "merit" rewards
        columns that correlate with the target but not with each other. A callable is given some columns
        of `X`, and `y`, and returns a number that is higher for better columns.
    tol : float, optional
        A column must add more than this to the score. By default it is 0 for a callable, 0.001 for "merit",
        and for "knn" 0.001 plus the standard error of the gain, which keeps out most lucky columns.
    n_neighbors : int, optional
        How many rows vote under "knn". By default, half the square root of the row count, up to 20.
    sample_size : int or None, default=2000
        Under "knn", at most this many rows are held out, and their neighbours are sought among at most
        ten times as many. The sample is seeded. None uses every row, in quadratic time.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" takes labels, and up to 10 different whole numbers that repeat, for classes.
    kinds : dict, optional
        Kinds that override the inferred ones, by column, as for `Gower`.
    n_jobs : int, optional
        Threads for "knn". None uses the cores that the process is allowed.

    Attributes
    ----------
    steps_ : each step's `columns` and `score`, and what it `added` and `removed`. It prints as a table.
    selected_ : the names of the kept columns, or their positions if they have none, in the table's order.
    score_ : their score. The search has favoured it, so judge a model on other rows.
    support_ : for each column, whether it is kept.
    task_, n_neighbors_ : what "auto" and None came to, or None where the scorer has no use for them.
    n_features_in_, feature_names_in_ : as in scikit-learn.

    Examples
    --------
    >>> orders = {"size": ["S", "S", "L", "L"] * 5, "day": [1, 2, 3, 4, None] * 4, "rush": [0, 1] * 10}
    >>> selector = FeatureSelector().fit(orders, [2.5, 4.0, 7.5, 9.0] * 5)
    >>> selector.selected_
    ['size', 'rush']
    >>> selector.transform({"size": ["L"], "day": [3], "rush": [0]})
    {'size': ['L'], 'rush': [0]}
    """

    def __init__(
        self,
        direction: Direction = "forward",
        n_features: int | None = None,
        *,
        scoring: Literal["knn", "merit"] | Callable[[Any, Any], float] = "knn",
        tol: float | None = None,
        n_neighbors: int | None = None,
        sample_size: int | None = SAMPLE_SIZE,
        task: Task = "auto",
        kinds: Kinds | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.direction = direction
        self.n_features = n_features
        self.scoring = scoring
        self.tol = tol
        self.n_neighbors = n_neighbors
        self.sample_size = sample_size
        self.task = task
        self.kinds = kinds
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the columns of `X` that predict `y`. A gap in `y`, or a constant `y`, is an error."""
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        if not _takes_two_arguments(self.scoring) and self.scoring not in ("knn", "merit"):
            raise ValueError(
                f"scoring must be 'knn', 'merit' or a function of (X, y), not {self.scoring!r}. To score by "
                "a model, pass lambda X, y: cross_val_score(model, X, y).mean()."
            )
        table = self._read_training_rows(X)
        schema = Schema.fit(table, self.kinds)
        if callable(self.scoring):
            names = [column.name for column in schema.used]
            search = Search(names, self.direction, self.n_features, 0.0 if self.tol is None else self.tol)
            selection = Selection(schema, search.run(_one_by_one(self.scoring, X, y, table, names), no_noise))
        else:
            settings = self.task, self.scoring, self.direction, self.n_features, self.n_neighbors, self.tol
            selection = select(table, schema, y, *settings, self.sample_size, self.n_jobs)

        schema, self.steps_, self.task_, self.n_neighbors_ = selection
        self.selected_, self.score_ = list(self.steps_.chosen.columns), self.steps_.chosen.score
        self.support_: Flags = np.array([name in self.selected_ for name in table.names])
        self._remember_columns(table.names, table.named)
        columns = zip(schema.columns, self.support_, strict=True)
        self._schema = Schema(
            tuple(column if kept else replace(column, kind="ignore") for column, kept in columns),
            schema.named,
        )
        return self

    def transform(self, X: Any) -> Any:
        """Return the kept columns, unchanged. A frame gives the same kind of frame, and a list an array.

        Named columns are matched by name, and only the kept ones need be there.
        """
        self._check_queries(X)
        table = as_table(X)
        return take_columns(X, table.names, [table.names.index(name) for name in self._schema.sources(table)])

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _takes_two_arguments(function: Any) -> bool:
    """scikit-learn's scorers take three: a fitted model comes first."""
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    except ValueError:  # A built-in function may not tell.
        return True
    return True


def _one_by_one(
    function: Callable[[Any, Any], float], X: Any, y: Any, table: Table, names: list[Any]
) -> Scorer:
    """Return a scorer that gives each subset of the named columns to the user's function."""
    positions = [table.names.index(name) for name in names]

    def score(subset: Subset) -> float:
        value = function(take_columns(X, table.names, [positions[at] for at in subset]), y)
        if not isinstance(value, Real) or not value < math.inf:
            raise ValueError(
                f"scoring returned {value!r} for the columns {[names[at] for at in subset]}. It must return "
                "one finite number, or -inf to rule the columns out."
            )
        return float(value)

    def scorer(subset: Subset, columns: Subset) -> Floats:
        return np.array([score(toggled(subset, column)) for column in columns])

    return scorer
