"""A form: the tag and the named fields that stand for one type of object in a file."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

Fields: TypeAlias = dict[str, Any]


class Form(NamedTuple):
    """Tags and field names are in users' files for good. When a class changes, `split` and `join` adapt."""

    tag: str
    kind: type | str
    """The exact type. One from a library that may be absent is named, as in "pandas.Series"."""
    split: Callable[[Any], Fields]
    join: Callable[..., Any]
    """Takes the fields as keywords. One that older files lack needs a default."""


def by_attributes(tag: str, kind: type, names: str, **renamed: str) -> Form:
    """The form of a class that is made from its attributes. `renamed` maps a field to its attribute.

    >>> from fractions import Fraction
    >>> form = by_attributes("fraction", Fraction, "numerator", below="denominator")
    >>> form.split(Fraction(1, 3)), form.join(numerator=1, below=3)
    ({'numerator': 1, 'below': 3}, Fraction(1, 3))
    """
    attributes = {name: name for name in names.split()} | renamed
    return Form(
        tag,
        kind,
        lambda value: {field: getattr(value, attribute) for field, attribute in attributes.items()},
        lambda **fields: kind(**{attributes[field]: value for field, value in fields.items()}),
    )
