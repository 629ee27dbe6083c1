from itertools import combinations

import numpy as np
import pytest

from nearkin.learning.selection.search import Search, toggled
from tests.processes import run_python


def scorer_of(score):
    return lambda subset, columns: np.array([score(toggled(subset, column)) for column in columns], float)


def adding(*worth):
    return scorer_of(lambda subset: sum(worth[at] for at in subset))


@pytest.mark.parametrize("direction", ["forward", "backward", "exhaustive"])
@pytest.mark.parametrize(
    ("settings", "worth", "chosen"),
    [
        ({}, (1, -1, 3, 0), "ac"),
        ({}, (1, 2, 3, 4), "abcd"),
        ({}, (-1, -2, -3, -4), "a"),
        ({}, (0, 0, 0, 0), "a"),
        ({"tol": 0.5}, (0.4, 1, 0.6, -1), "bc"),
        ({"n_features": 3}, (1, -1, -3, -2), "abd"),
        ({"n_features": 2}, (1, 1, 1 + 1e-15, 1), "ab"),
        ({"n_features": 4}, (1, -1, -3, -2), "abcd"),
    ],
)
def test_the_smallest_subset_near_the_best_is_chosen(direction, settings, worth, chosen):
    assert Search("abcd", direction, **settings).run(adding(*worth)).chosen.columns == tuple(chosen)


def test_small_losses_do_not_add_up_past_the_tolerance():
    steps = Search("abcd", "backward", tol=0.5).run(adding(9, 0.3, 0.3, 0.3))
    assert steps.chosen.columns == ("a", "b", "c")
    assert [step.removed for step in steps] == [(), ("d",), ("c",)]


def test_exhaustive_search_scores_each_subset_once_and_finds_the_best():
    subsets = [subset for size in range(1, 7) for subset in combinations(range(6), size)]
    scores, asked = dict(zip(subsets, np.random.default_rng(0).random(63), strict=True)), []
    steps = Search(range(6), "exhaustive").run(scorer_of(lambda each: asked.append(each) or scores[each]))
    assert sorted(asked) == sorted(subsets)
    assert steps.chosen.columns == max(scores, key=scores.get)
    for size, step in enumerate(steps, start=1):
        assert step.score == max(scores[subset] for subset in combinations(range(6), size))


def test_a_large_exhaustive_search_is_refused_before_any_scoring():
    assert Search(range(100), "exhaustive", n_features=2).run(adding(*range(100))).chosen.columns == (98, 99)
    with pytest.raises(ValueError, match=r"14 columns would score 16,383 subsets.*10,000.*'forward'"):
        Search(range(14), "exhaustive")
    with pytest.raises(ValueError, match=r"some 10\^6021 subsets"):
        Search(range(20_000), "exhaustive")


def test_steps_print_as_a_table():
    assert str(Search("abc", "backward").run(adding(0.25, -0.125, 0.5))).splitlines() == [
        "columns       score  change",
        "      3      0.6250  all",
        "      2      0.7500  - b  <- chosen",
        "      1      0.5000  - a",
    ]


def test_the_search_and_scorers_load_no_scikit_learn():
    code = """
        import sys
        from nearkin.learning.selection import merit, neighbors, search
        print("sklearn" in sys.modules)
    """
    assert run_python(code) == "False"
