"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 7 kg, (300)."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nearkin.tables.columns import Spelling

Number = int | float


_NUMERAL = re.compile(
    r"""(?P<sign>[+-]?) (?P<currency>[$€£¥₹]?) \ ? (?P<late_sign>-?)
        (?P<digits>[0-9](?:[0-9.,'\ ]*[0-9])?\.? | [.,][0-9]+) (?P<exponent>[eE][+-]?[0-9]+)?
        (?P<unit>\ ?[%$€£¥₹] | \ ?°[CF]?
            | \ [^\W\d_]{1,12}(?:/[a-zA-Z]+)?[23]?
            | (?!st|nd|rd|th)[a-z]{1,3})?""",
    re.VERBOSE,
)
_WITH_POINT = re.compile(
    r"[0-9]*(\.[0-9]*)?"
    r"|[1-9][0-9]{0,2}([,' ])[0-9]{3}(\2[0-9]{3})*(\.[0-9]*)?"
    r"|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}(\.[0-9]*)?"  # lakhs and crores
)
_ONLY_WITH_POINT = re.compile(r"-?[0-9]+\.([0-9]{1,2}|[0-9]{4,})")
_WORDS = re.compile(r"[A-HJ-Za-hj-z]")
"""How most texts that are no numbers begin. I is for infinity."""
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_ZERO_PADDED = re.compile(r"0[0-9]+")
_SWAP_MARKS = str.maketrans(".,", ",.")
_DROP_GROUPING = str.maketrans("", "", ",' ")
_ASCII_SIGNS = str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}", "-'")

_MULTIPLIERS = {"%", "k", "m", "mn", "mil", "mio", "b", "bn", "thousand", "million", "billion", "lakh"}

_LONGEST = 300
"""Longer runs of digits are not quantities, and would overflow float64."""


class Numeral(NamedTuple):
    """A text's value if the decimal mark is a point, and if it is a comma; None where it cannot be."""

    with_point: Number | None
    with_comma: Number | None
    unit: str = ""


def read_numeral(text: str) -> Numeral | None:
    """The readings of a text, or None if it is no number under either decimal mark."""
    if len(text) > _LONGEST:
        return None
    if text.isascii() and text.isdigit():
        return Numeral(int(text), int(text))
    if _ONLY_WITH_POINT.fullmatch(text):
        return Numeral(float(text), None)
    if _WORDS.match(text):
        return None
    text = unicodedata.normalize("NFKC", text).translate(_ASCII_SIGNS).strip()
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    if _INFINITY.fullmatch(text):
        return Numeral(float(text), float(text))
    match = _NUMERAL.fullmatch(text)
    if not match or (match["sign"] and match["late_sign"]):
        return None
    sign, digits, exponent = match["sign"] or match["late_sign"], match["digits"], match["exponent"] or ""
    with_point, with_comma = (
        _number(sign + form.translate(_DROP_GROUPING) + exponent) if _WITH_POINT.fullmatch(form) else None
        for form in (digits, digits.translate(_SWAP_MARKS))
    )
    if with_point is None and with_comma is None:
        return None
    unit = match["currency"] + (match["unit"] or "").strip()
    return Numeral(with_point, with_comma, unit.removesuffix("s") if len(unit) > 2 else unit)


def read_numbers(texts: Sequence[str], spelling: Spelling) -> tuple[list[Number | None], Spelling, list[int]]:
    """Each text's number or None, the spelling that they share, and the texts that it leaves in doubt."""
    numerals = list(map(read_numeral, texts))
    mark = spelling.decimal or _vote(numerals)
    unit = spelling.unit
    if unit is None:
        units = Counter(numeral.unit for numeral in numerals if numeral)
        unit = max(sorted(units), key=units.__getitem__, default="")
    doubts = [] if mark else [at for at, n in enumerate(numerals) if n and n.with_point != n.with_comma]
    if doubts and not spelling.points_in_doubt and not any("," in texts[at] for at in doubts):
        mark, doubts = ".", []
    # A bare 7 beside 5 kg is in kilograms, but 500 beside 2k is not in thousands.
    is_scaled = unit.lstrip("$€£¥₹").lower() in _MULTIPLIERS and any(n.unit == unit for n in numerals if n)
    units_taken = (unit,) if is_scaled else ("", unit)
    numbers = [
        (n.with_comma if mark == "," else n.with_point)
        if n and (n.unit in units_taken or (not n.unit and 0 in (n.with_point, n.with_comma)))
        else None
        for n in numerals
    ]
    return numbers, spelling._replace(decimal=mark, unit=unit), doubts


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that these texts prove, if any does."""
    return _vote(read_numeral(text) for text in texts if "." in text or "," in text)


def affixes(texts: Iterable[str]) -> tuple[str, str]:
    """What stands before and after the digits, in the first of these numbers that has a unit.

    >>> affixes(["7", "-$12"]), affixes(["3,5 kg"])
    (('$', ''), ('', ' kg'))
    """
    matches = (_NUMERAL.fullmatch(unicodedata.normalize("NFKC", text).strip("()")) for text in texts)
    found = ((match["currency"], match["unit"] or "") for match in matches if match)
    return next(filter(any, found), ("", ""))


def are_padded_codes(texts: Sequence[str]) -> bool:
    """Whether texts are digits padded with zeros, as codes are. One "05" among 5, 7 and 12.5 is a slip."""
    padded = list(filter(_ZERO_PADDED.fullmatch, texts))
    if not padded or decimal_mark(texts):
        return False
    width = len(padded[0])
    is_habit = len(padded) > 3 or len(padded) >= len(texts) / 5
    return is_habit or not any(text.isdigit() and len(text) < width for text in texts)


def _vote(numerals: Iterable[Numeral | None]) -> str | None:
    points = commas = 0
    for numeral in filter(None, numerals):
        points += numeral.with_comma is None
        commas += numeral.with_point is None
    return "," if commas > points else "." if points else None


def _number(text: str) -> Number:
    return int(text) if text.lstrip("+-").isdigit() else float(text)
