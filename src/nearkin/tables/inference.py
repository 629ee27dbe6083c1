"""Deciding a column's kind from its values and its name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from nearkin.tables.columns import GAP, Array, Column
from nearkin.tables.kinds import Kind
from nearkin.tables.names import Name, quoted
from nearkin.tables.numerals import are_padded_codes, read_numeral
from nearkin.tables.parsing import Attempt, Target, attempt, may_hold, sample
from nearkin.tables.prose import rough_words
from nearkin.tables.words import merge_spellings


class Profile(NamedTuple):
    """A column's kind, with its values in the type that the kind calls for."""

    kind: Kind
    column: Column
    order: tuple[Any, ...] = ()
    reason: str = ""
    """Why the column is left out of distances, if it is."""
    declared: bool = False


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "identifier", "uuid", "guid"}
_ENDS_IN_ID_BY_CHANCE = re.compile(
    r"(aid|(?<!o)bid|acid|[ao]lid|[lq]uid|(li|ra)pid|covid|[bg]rid|humid|[lnrv]oid|^mid)$"
)
_SAVED_INDEX = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__")
"""What pandas, Dask and R call a saved index. It has holes after a filter, and repeats after a union."""
_ROW_LABELS = {"idx", "index", "indexlevel", "key", "order", "row", "rownames", "serial", "unnamed"}
"""Names that label rows only when they stand alone: a price index is a measurement."""
_CODE_WORDS = {"code", "isbn", "no", "nr", "number", "phone", "postcode", "sku", "ticket", "zip", "zipcode"}
_NAME_WORDS = {"email", "name", "surname"}
_ADDRESS_WORDS = {"addr", "address", "location", "street"}
_TEXT_WORDS = {
    *("abstract", "body", "comment", "content", "description", "feedback", "headline", "message"),
    *("note", "question", "review", "sentence", "sms", "subject", "summary", "text", "tweet"),
}

_FEW_ROWS = 20
"""Below this, a category may well never repeat by chance, so being distinct proves nothing."""
_MANY_ROWS = 100
_FEW_LEVELS = 10
_MANY_TEXTS = 200
_SENTENCE_WORDS, _PARAGRAPH_WORDS = 6, 12


def infer(column: Column, name: Name, named: bool) -> Profile:
    """The kind of a column. `named` says whether `name` is the user's own, and so is evidence."""
    check_comparable(column, name)
    if column.ordered:
        return Profile("ordered", column, tuple(column.objects()))
    evidence = name if named and isinstance(name, str) else None
    if column.holds_objects and not column.categorical:
        parsed = _parse(column, name, evidence)
        if parsed is None:
            return _infer_labels(column, evidence)
        column = parsed
    if column.categorical:
        return _infer_labels(column, evidence)
    if column.values.dtype.kind == "M":
        return Profile("date", column)
    if column.values.dtype.kind == "m":
        return Profile("numeric", column)
    if evidence is None or not _may_label_rows(evidence):
        return Profile("binary" if _is_flag(column) else "numeric", column)
    if _SAVED_INDEX.fullmatch(evidence) and _are_whole(column):
        return Profile("identifier", column, reason="row numbers, saved with the table")
    if _numbers_identify(column, evidence):
        return Profile(
            "identifier", column, reason="an identifier, by its name and its distinct whole numbers"
        )
    if _is_flag(column):
        return Profile("binary", column)
    is_reference = _ends_in_id(evidence) and _are_whole(column)
    return Profile("nominal" if is_reference else "numeric", column)


def surely_numeric(block: Array, names: Sequence[Name]) -> list[bool]:
    """Which columns of a block `infer` would call numeric, as far as their names and first rows show."""
    first = block[:_FEW_ROWS]
    are_no_flags = ((first != 0) & (first != 1) & (first == first)).any(axis=0).tolist()
    return [
        is_no_flag and not (isinstance(name, str) and _may_label_rows(name))
        for is_no_flag, name in zip(are_no_flags, names, strict=True)
    ]


def check_comparable(column: Column, name: Name) -> None:
    if column.is_nested:
        cells = enumerate(column.values)
        row, cell = next((item for item in cells if np.ndim(item[1]) or item[1].__hash__ is None), (0, None))
        raise TypeError(
            f"Row {row} of column {name!r} holds {quoted(cell)}, but each cell of the argument must be a "
            f"string, a number or a date. Split the column up, or pass kinds={{{name!r}: 'ignore'}}."
        )


def _parse(column: Column, name: Name, evidence: str | None) -> Column | None:
    """Text as numbers or dates, or None if it is better taken as labels."""
    targets: tuple[Target, ...] = ("number", "date")
    for target in targets:
        if not may_hold(column.values, target):
            continue
        if target == "number" and are_padded_codes([v for v in column.values if isinstance(v, str)]):
            return None
        tried = attempt(column, target, column.spelling)
        if not tried.strays or (_are_slips(tried) and not _names_a_code(evidence)):
            remedy = (
                "Correct or empty the cell or, if the column holds categories, declare it with "
                f"kinds={{{name!r}: 'nominal'}}."
            )
            return tried.finish(name, remedy)
    return None


def _are_slips(tried: Attempt) -> bool:
    """Whether the cells that do not parse are mistakes among values, rather than labels among labels."""
    counts = tried.column.counts()
    read = [at for at, reading in enumerate(tried.readings) if reading is not None]
    stray_rows = counts[tried.strays].sum()
    share = stray_rows / (stray_rows + counts[read].sum())
    if len(read) > _FEW_LEVELS:
        return bool(share <= 0.1 or len(tried.strays) <= 3 or (share <= 0.5 and _are_other_amounts(tried)))
    # Among a few levels, a word that is common is one more level, as in 0, 1, 2, "3+".
    return bool(share < 0.05 or (share <= 0.25 and stray_rows < 3))


def _are_other_amounts(tried: Attempt) -> bool:
    """Whether the strays among numbers are amounts too, but in another unit or as a bound, such as <5."""
    strays = sample(tried.column.values[tried.strays])
    return tried.target == "number" and all(read_numeral(str(text).lstrip("<>=~≤≥")) for text in strays)


def _infer_labels(column: Column, evidence: str | None) -> Profile:
    column = column.held()
    rows, filled, distinct = len(column), int(np.count_nonzero(column.codes != GAP)), len(column.values)
    if _is_free_text(column, filled, evidence):
        return Profile("text", column)
    if _names_an_id(evidence):
        enough = 3
    elif _names_a_code(evidence) or _last_word(evidence) in _NAME_WORDS:
        enough = _FEW_LEVELS
    else:
        enough = _MANY_ROWS
    if (filled >= _FEW_ROWS and distinct >= 0.95 * filled) or (rows >= enough and distinct > 2 / 3 * rows):
        reason = f"an identifier, with {distinct:,} distinct values in {rows:,} rows"
        return Profile("identifier", column, reason=reason)
    if column.spelling.any_case:
        column = merge_spellings(column)
    return Profile("binary" if len(column.values) == 2 else "nominal", column)


def _is_free_text(column: Column, filled: int, name: str | None) -> bool:
    """Whether values are prose. Names and addresses have several words too, but capitals and digits."""
    distinct = len(column.values)
    is_varied = distinct >= 5 and distinct > filled / 2
    if not (is_varied or distinct >= _MANY_TEXTS):
        return False
    texts = [rough_words(str(value)) for value in sample(column.values, 250)]
    words = [word for text in texts for word in text]
    length = len(words) / len(texts)
    if _TEXT_WORDS & {_last_word(name), _last_word(name).removesuffix("s")}:
        return length >= (2 if is_varied else 3)
    if _last_word(name) in _NAME_WORDS | _ADDRESS_WORDS or _names_an_id(name):
        return False
    if length >= _PARAGRAPH_WORDS:
        return True
    plain_words = sum(word[0].isalpha() and not word[0].isupper() for word in words)
    numbered = sum(text[0][0].isdigit() for text in texts)
    # A few short phrases, or phrases that repeat, are the names of categories.
    shortest = 3 if is_varied and distinct >= _FEW_ROWS else _SENTENCE_WORDS
    return length >= shortest and plain_words >= 0.45 * len(words) and numbered < len(texts) / 2


def _is_flag(column: Column) -> bool:
    values = column.values
    if values.dtype.kind == "b":
        return True
    if column.holds_objects:
        return False
    for value in sample(values, 8):
        if value not in (0, 1) and value == value:
            return False
    zeros, ones = np.count_nonzero(values == 0), np.count_nonzero(values == 1)
    return bool(zeros and ones and zeros + ones == np.count_nonzero(values == values))


def _numbers_identify(column: Column, name: str) -> bool:
    """Whether numbers label their rows. Prices and times are distinct too, so the name must agree."""
    surely = _names_an_id(name)
    if not (surely or _names_a_code(name)):
        return False
    column = column.compact()
    values, filled = column.values, column.counts().sum()
    if len(values) < 3 or not _are_whole(column):
        return False
    if surely:
        return bool(len(values) > 2 / 3 * filled)
    counts_up = int(values.max()) - int(values.min()) + 1 == len(values)
    return bool(len(values) == filled and (counts_up or filled >= _FEW_ROWS))


def _are_whole(column: Column) -> bool:
    return all(value % 1 == 0 for value in sample(column.compact().values, 500))


@lru_cache(maxsize=4096)  # Fold after fold, a model is fitted on the same names.
def _may_label_rows(name: str) -> bool:
    return bool(_SAVED_INDEX.fullmatch(name)) or _names_a_code(name)


def _names_an_id(name: str | None) -> bool:
    return _ends_in_id(name) or not _ID_WORDS.isdisjoint(_words(name)[:1])


def _ends_in_id(name: str | None) -> bool:
    last = _last_word(name)
    return last in _ID_WORDS or (last.endswith("id") and not _ENDS_IN_ID_BY_CHANCE.search(last))


def _names_a_code(name: str | None) -> bool:
    if name is None:
        return False
    is_row_label = "".join(_words(name)) in _ROW_LABELS or name.strip() in ("", "#")
    return is_row_label or _names_an_id(name) or _last_word(name) in _CODE_WORDS


def _last_word(name: str | None) -> str:
    return "".join(_words(name)[-1:])


@lru_cache(maxsize=1)  # Every rule asks about the same name in turn.
def _words(name: str | None) -> tuple[str, ...]:
    return tuple(map(str.lower, _WORD.findall(name or "")))
