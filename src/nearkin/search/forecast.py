"""Whether a k-d tree or a screen would search some rows sooner."""

from typing import Any

from nearkin.measures.formulas import Rows
from nearkin.search.families import family_of


def tree_is_quicker(formula: Any, rows: Rows) -> bool:
    return family_of(formula).has_box_bound and rows.shape[1] <= 6
