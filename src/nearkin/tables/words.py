"""Words in cells: those that mark a gap, and spellings that mean the same category."""

from __future__ import annotations

import unicodedata
from collections import defaultdict

from nearkin.tables.cells import recode
from nearkin.tables.columns import Column

GAP_MARKERS = frozenset(
    {
        "NA",
        "N/A",
        "n/a",
        "N.A.",
        "n.a.",
        "<NA>",
        "NaN",
        "nan",
        "NAN",
        "NaT",
        "null",
        "Null",
        "NULL",
        "?",
        "\\N",
    }
    | {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
"""Gaps in any column of a file. Letter case counts: Na is sodium, and Nan is a name."""

_GAPS_AMONG_NUMBERS = frozenset(
    {marker.casefold() for marker in GAP_MARKERS}
    | {"", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "-nan", "none", "missing"}
)

TRUTH = {"true": True, "false": False}
ANSWERS = TRUTH | {"yes": True, "no": False}
FLAGS = ANSWERS | {"y": True, "n": False, "t": True, "f": False, "present": True, "absent": False}

_SHORT_CODE = 2
_SLIP_SHARE = 0.1


def marks_gap(text: str) -> bool:
    """Whether text stands for a gap among numbers or dates, where None and - cannot be categories."""
    return text.strip().casefold() in _GAPS_AMONG_NUMBERS


def fold(text: str) -> str:
    """Text without its letter case, stray spaces, closing full stop and Unicode variants."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return folded.removesuffix(".") or folded


def merge_spellings(column: Column) -> Column:
    """A column of text with the spellings of each category merged into the commonest."""
    texts = column.values.tolist()
    if _are_plainly_distinct(texts):
        return column
    groups = defaultdict(list)
    for at, text in enumerate(texts):
        groups[fold(text)].append(at)
    if len(groups) == len(texts):
        return column
    counts = column.counts().tolist()
    for folded, group in groups.items():
        usual = max(group, key=lambda at: (counts[at], texts[at]))
        # Case can be the whole meaning of a short code, such as the genotypes AA, Aa and aa.
        is_word = len(folded) > _SHORT_CODE or folded in FLAGS or folded == "m"
        for at in group:
            if is_word or counts[at] <= _SLIP_SHARE * counts[usual] or counts[at] == 1 < counts[usual]:
                texts[at] = texts[usual]
    return recode(column, texts)


def _are_plainly_distinct(texts: list[str]) -> bool:
    """Whether distinct texts still differ without case, spaces and stops, which is quicker than `fold`."""
    whole = "\0".join(texts)
    if not whole.isascii() or whole.count("\0") >= len(texts):
        return False
    bare = "".join(whole.lower().replace(".", "").split())
    return whole in (bare, bare.upper()) or len(set(bare.split("\0"))) == len(texts)
