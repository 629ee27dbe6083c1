"""Which frames and screens serve each kind of formula."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from nearkin.compiled.tiles import Array
from nearkin.compiled.words import WORD
from nearkin.measures.base import Formula
from nearkin.measures.coordinatewise import NormFormula
from nearkin.measures.gower import GowerFormula
from nearkin.measures.norms import EuclideanFormula, ManhattanFormula, MinkowskiFormula
from nearkin.search.frames import Frames, gower_frames, norm_frames
from nearkin.search.screens.base import MOST_COLUMNS, Screen
from nearkin.search.screens.euclidean import EuclideanScreen
from nearkin.search.screens.floats import FloatScreen
from nearkin.search.screens.gower import GowerByteScreen, GowerFloatScreen
from nearkin.search.screens.manhattan import ManhattanScreen
from nearkin.search.screens.terms import TermScreen


class Family(NamedTuple):
    screens: tuple[type[Screen], ...]  # narrowest first
    frames: Callable[[Any, Array], Frames] = norm_frames
    importance: Callable[[Any], Array] = operator.attrgetter("factors")  # of a step along each column

    def screens_for(self, columns: int) -> tuple[type[Screen], ...]:
        """The screens worth trying. On a few columns, float32 is as cheap as 8 bits and takes less memory."""
        return () if columns > MOST_COLUMNS else self.screens if columns >= WORD else self.screens[-1:]


_FAMILIES: dict[type, Family] = {
    EuclideanFormula: Family((EuclideanScreen, FloatScreen)),
    ManhattanFormula: Family((ManhattanScreen, FloatScreen)),
    MinkowskiFormula: Family((TermScreen,)),
    NormFormula: Family((FloatScreen,)),
    GowerFormula: Family((GowerByteScreen, GowerFloatScreen), gower_frames, operator.attrgetter("slopes")),
}


def family_of(formula: Formula) -> Family:
    return next(family for kind, family in _FAMILIES.items() if isinstance(formula, kind))
