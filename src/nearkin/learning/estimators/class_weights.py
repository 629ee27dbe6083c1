"""What a `class_weight` parameter makes of each row."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from nearkin.learning.targets import Target
from nearkin.learning.weightings import Floats


def weigh_classes(class_weight: Any, targets: Sequence[Target], weights: Floats) -> Floats:
    """Return the rows' weights, each multiplied by the weight of its class in every target.

    >>> weigh_classes("balanced", [Target.of_labels(["a", "b", "b"])], np.ones(3))
    array([1. , 0.5, 0.5])
    """
    if class_weight is None:
        return weights
    is_list = isinstance(class_weight, list | tuple)
    rules = class_weight if is_list else [class_weight] * len(targets)
    if len(rules) != len(targets):
        raise ValueError(
            f"class_weight has {len(rules)} entries. Give one for each of the {len(targets)} targets."
        )
    weighted = weights.copy()
    for rule, target in zip(rules, targets, strict=True):
        weighted *= _by_class(rule, target, weights)[target.values]
    return weighted


def _by_class(rule: Any, target: Target, weights: Floats) -> Floats:
    assert target.classes is not None
    if isinstance(rule, str) and rule == "balanced":
        totals = np.bincount(target.values, weights)
        shares: Floats = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
        return shares
    if not isinstance(rule, Mapping):
        raise ValueError(f"class_weight must be 'balanced' or a dict from label to weight, not {rule!r}.")
    labels = target.classes.tolist()
    # A fold may lack a class, so a spare key is a slip only if some class goes without.
    if (spare := rule.keys() - set(labels)) and set(labels) - rule.keys():
        raise ValueError(
            f"class_weight names {min(spare, key=repr)!r}, which is not among the classes {labels[:10]}. "
            "Correct it or, if that class is yet to come, give every class a weight."
        )
    for label, weight in rule.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise ValueError(f"class_weight is {weight!r} for {label!r}. Give a finite number, 0 or more.")
    return np.array([rule.get(label, 1) for label in labels], np.float64)
