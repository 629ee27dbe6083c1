"""Compiling ahead, by doing each kind of work once on made-up rows.

Which way a search goes depends on the rows and on how many queries come, so every way is forced in turn.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.learning.auto.lineups import MOST_ROWS_TO_PAIR
from nearkin.learning.models import fit_model
from nearkin.learning.recommending.recommender import Recommender
from nearkin.learning.selection.estimator import FeatureSelector
from nearkin.learning.targets import Target
from nearkin.measures import Haversine, Measure, Metric, Minkowski, by_name
from nearkin.measures.binary import BinaryMeasure
from nearkin.search import FixedIndex, distance, pairwise
from nearkin.search.sliced import BLOCK_ROWS
from nearkin.tables import Table, as_table

USUAL = ("gower", "euclidean", "learned", "text", "select", "recommend")

_ROWS, _COLUMNS, _QUERIES = 8 * BLOCK_ROWS, 16, 200


def warm_ups(names: Sequence[str] = USUAL) -> list[tuple[str, Callable[[], None]]]:
    """The work that compiles each of these: a measure's name, or another of the usual ones."""
    others = {"learned": _learned, "text": _text, "select": _select, "recommend": _recommend}
    return [(name, others.get(name) or partial(_measure, by_name(name))) for name in names]


def _measure(measure: Measure) -> None:
    # Minkowski's default power is Euclidean's. Other whole powers share one formula, and fractions another.
    for variant in [measure, Minkowski(3), Minkowski(1.5)] if isinstance(measure, Minkowski) else [measure]:
        _on_each_form_of_rows(variant)


def _on_each_form_of_rows(measure: Measure) -> None:
    rows = np.random.default_rng(0).random((_ROWS, 2 if isinstance(measure, Haversine) else _COLUMNS))
    forms: list[Array]
    if isinstance(measure, BinaryMeasure):
        forms = [rows > 0.5] + [rows * 4 // 1] * measure.takes_labels
    else:
        rows = _in_two_clusters(rows)
        forms = [rows] if measure.name == "gower" else [rows, rows.astype(np.float32)]
    for form in forms:
        _search_every_way(form, measure)
        if not measure.needs_a_table:
            distance(form[0], form[1], measure)


def _in_two_clusters(rows: Array) -> Array:
    """Evenly spread rows would stay in one cell, and no query would have to choose among several."""
    apart = rows / 8
    apart[::2, ::2] += 0.5
    return apart


def _search_every_way(rows: Any, metric: Metric) -> None:
    def ask(index: FixedIndex) -> None:
        distances, _ = index.query(rows[:_QUERIES], k=3)
        index.query_radius(rows[:_QUERIES], distances[:, -1])

    index, job = FixedIndex(rows, metric, "scan", n_jobs=2), Job(1)
    planner = index.planner
    index.query(rows[:1], k=3)  # So few queries build nothing.
    index.query_radius(rows[:1], 0)
    planner.build(job)
    ask(index)
    for screen in planner.screens:  # now in cells by place
        planner.use_screen(screen, job)
        ask(index)
    if planner.family.most_tree_columns:
        FixedIndex(rows, metric).algorithm  # noqa: B018 - The choice between them has kernels of its own.
        ask(FixedIndex(rows, metric, "kd_tree"))
    index.first_copies_among(rows[:2])
    pairwise(rows[:_QUERIES], metric=metric, condensed=True)


def _customers(n_rows: int) -> tuple[Table, Array]:
    rng = np.random.default_rng(0)
    sizes, plans = rng.random((2, n_rows)), rng.choice(["a", "b", "c"], n_rows)
    return as_table({"x": sizes[0], "y": sizes[1], "plan": plans}), sizes.prod(axis=0) + (plans == "a")


def _learned() -> None:
    rows = _in_two_clusters(np.random.default_rng(0).random((_ROWS, _COLUMNS)))
    for metric in ("manhattan", "euclidean"):  # of the learned space, and of familiarity
        _search_every_way(rows, metric)
    for n_rows in (1000, 2 * MOST_ROWS_TO_PAIR):
        table, amounts = _customers(n_rows)
        for target in (Target(amounts), Target.of_labels(amounts > 0.5)):
            fit_model(table, target).answer(table[:_QUERIES], familiarity=True)


def _text() -> None:
    table, amounts = _customers(1000)
    texts = [
        f"the {plan} plan costs {amount:.1f}" for plan, amount in zip(table["plan"], amounts, strict=True)
    ]
    for rows in (as_table(texts), as_table({"text": texts, "x": table["x"]}).with_kinds({"text": "text"})):
        _search_every_way(rows, "gower")
        fit_model(rows, Target(amounts)).answer(rows[:_QUERIES], familiarity=True)


def _select() -> None:
    table, amounts = _customers(1000)
    for target in (amounts, amounts > 0.5):
        FeatureSelector().fit(table, target)


def _recommend() -> None:
    users, items, ratings = np.random.default_rng(0).integers(1, [[50], [50], [6]], (3, 1000))
    model = Recommender().fit({"user": users, "item": items, "rating": ratings})
    model.evaluate()
    model.similar()
