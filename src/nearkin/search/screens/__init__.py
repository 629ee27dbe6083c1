"""Cheap lower bounds that discard rows before the float64 formula sees them."""

from nearkin.measures.base import Formula
from nearkin.measures.gower import GowerFormula
from nearkin.measures.norms import EuclideanFormula, ManhattanFormula
from nearkin.search.screens.base import MOST_COLUMNS, Screen
from nearkin.search.screens.euclidean import EuclideanScreen
from nearkin.search.screens.floats import FloatScreen
from nearkin.search.screens.gower import GowerByteScreen, GowerFloatScreen
from nearkin.search.screens.manhattan import ManhattanScreen

_NARROWEST_FIRST: dict[type, tuple[type[Screen], ...]] = {
    EuclideanFormula: (EuclideanScreen, FloatScreen),
    ManhattanFormula: (ManhattanScreen, FloatScreen),
    GowerFormula: (GowerByteScreen, GowerFloatScreen),
}


def screens_for(formula: Formula, columns: int) -> tuple[type[Screen], ...]:
    """The screens worth trying, narrowest first. On a few columns, float32 is as cheap as 8 bits."""
    if columns > MOST_COLUMNS:
        return ()
    screens = _NARROWEST_FIRST.get(type(formula), (FloatScreen,))
    return tuple(screen for screen in screens if screen.cost(columns) <= screens[-1].cost(columns))
