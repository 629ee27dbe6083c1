"""The saved forms of what estimators and models are made of. None of it needs scikit-learn."""

from typing import Any

import numpy as np

from nearkin.learning.auto.basis import Basis
from nearkin.learning.auto.choosing import Choice, Recipe
from nearkin.learning.auto.comparables import Learned
from nearkin.learning.auto.conformal import Calibration
from nearkin.learning.auto.precedents import Precedents
from nearkin.learning.auto.scale import Scale
from nearkin.learning.auto.spaces import Space
from nearkin.learning.auto.texts import Text
from nearkin.learning.auto.votes import Vote
from nearkin.learning.auto.words import WordEffects
from nearkin.learning.roster import Roster
from nearkin.learning.targets import Target
from nearkin.saving import Form, by_attributes
from nearkin.saving.forms import Fields
from nearkin.search import saving


def _split_roster(roster: Roster) -> Fields:
    """Until a row is left out, ids are positions and need no saving."""
    is_whole = len(roster.ids) == len(roster.present)
    return {
        "ids": None if is_whole else roster.ids,
        "targets": roster.targets,
        "weights": roster.weights,
        "present": None if is_whole else roster.present,
        "rows": roster.index,
        "has_few_rows": roster.is_hasty,
    }


def _join_roster(ids: Any, targets: Any, weights: Any, present: Any, rows: Any, has_few_rows: bool) -> Roster:
    if ids is None:
        ids, present = np.arange(len(rows)), np.ones(len(rows), bool)
    return Roster(rows, ids, targets, weights, present, has_few_rows)


def _split_target(target: Target) -> Fields:
    """Positions among few classes take a byte each."""
    values, classes = target.values, target.classes
    return {
        "values": values if classes is None else values.astype(np.min_scalar_type(len(classes))),
        "classes": classes,
    }


def _join_target(values: Any, classes: Any) -> Target:
    return Target(values if classes is None else values.astype(np.int64), classes)


FORMS = (
    *saving.FORMS,
    Form("roster", Roster, _split_roster, _join_roster),
    Form("target", Target, _split_target, _join_target),
    by_attributes("auto.rows", Precedents, "schema tables codes")._replace(join=Precedents.of),
    by_attributes("auto.learned", Learned, "basis scale choice calibration rows strays"),
    by_attributes("auto.basis", Basis, "marks starts is_amount"),
    by_attributes("auto.scale", Scale, "classes centre unit", fitted_classes="fitted"),
    by_attributes("auto.choice", Choice, "recipe space vote effects importances losses texts"),
    by_attributes("auto.recipe", Recipe, "name effects plain texts"),
    by_attributes("auto.text", Text, "column vocabulary effects axes cosine"),
    by_attributes("auto.words", WordEffects, "words effects"),
    by_attributes("auto.space", Space, "columns spreads positions"),
    by_attributes("auto.vote", Vote, "k weights adjustment model_share"),
    by_attributes("auto.calibration", Calibration, "misses least_scale"),
)
