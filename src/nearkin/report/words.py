"""How the page spells a user's values and its own figures."""

import re
from typing import Any

from nearkin.learning.sheets import on_one_line

_LONG_FRACTION = re.compile(r"-?\d{1,6}\.\d{9,}(e[-+]\d+)?")
_PERCENT_SCORES = ("accuracy", "balanced accuracy", "precision", "recall")


def quoted(value: Any, width: int = 60) -> str:
    """Return a user's value for the middle of a sentence."""
    return f"“{on_one_line(value, width)}”"


def cell(value: str, is_free_text: bool) -> str:
    """Return a cell for a narrow table.

    >>> cell("0.30000000000000004", False), cell("12345678901234567", False)
    ('0.3', '12345678901234567')
    """
    if _LONG_FRACTION.fullmatch(value):
        return f"{float(value):.6g}"
    return on_one_line(value, 200 if is_free_text else 40)


def column(name: Any) -> str:
    """Return a column's name, which in a file without a header is a number."""
    return f"column {name}" if isinstance(name, int) else on_one_line(name)


def amount(number: float) -> str:
    """Spell a number with about three significant digits, or in whole if it has more.

    >>> [amount(number) for number in (0, 0.01234, 12.34, 215000.4, 3e20)]
    ['0', '0.0123', '12.3', '215,000', '3e+20']
    """
    return f"{number:,.0f}" if 100 <= abs(number) < 1e15 else f"{number:.3g}"


def percent(share: float) -> str:
    """Spell a share, never rounding it to none or to all.

    >>> [percent(share) for share in (0, 0.0004, 0.034, 0.5, 0.9996, 1)]
    ['0%', '<0.1%', '3.4%', '50%', '>99.9%', '100%']
    """
    edge = min(share, 1 - share)
    if 1e-12 < edge < 0.001:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%") if edge < 0.05 else f"{share:.0%}"


def score(name: str, value: float) -> str:
    """Spell a score as its readers expect it."""
    if name in _PERCENT_SCORES:
        return f"{value:.1%}"
    if name == "top-decile lift":
        return f"{value:.2f}\N{MULTIPLICATION SIGN}"
    return amount(value) if name in ("RMSE", "MAE") else f"{value:z.3f}"
