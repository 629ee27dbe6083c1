"""An object as JSON and arrays, and back.

A JSON object is `{"is": tag, **fields}`. The tag only picks among the forms that the caller lists, so a
file can name nothing to import or to run.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import NoneType
from typing import Any, BinaryIO, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.saving import container, values
from nearkin.saving.forms import Form
from nearkin.saving.replacing import FilePath, replacing

#: Users' own functions, of which a file keeps only the names.
Functions: TypeAlias = Mapping[str, Callable[..., Any]]

_AS_THEY_ARE = frozenset({NoneType, bool, int, str})


@dataclass(frozen=True)
class Document:
    """What a file holds.

    >>> Document.of({"ends": (0, math.inf)}).root["values"]
    [{'is': 'tuple', 'items': [0, {'is': 'float', 'text': 'inf'}]}]
    """

    root: Any
    functions: list[str]
    arrays: list[NDArray[Any]]
    name: str = "The object"

    @classmethod
    def of(cls, value: Any, forms: Iterable[Form] = ()) -> Self:
        """Take an object apart, or raise TypeError. The arrays are its own, and not copies."""
        splitter = _Splitter(forms)
        root = splitter.split(value, "object")
        return cls(root, list(splitter.functions), splitter.arrays)

    @classmethod
    def read(cls, file: BinaryIO, name: str) -> Self:
        content, arrays = container.read(file, name)
        return cls(content.get("object"), content.get("functions", []), arrays, name)

    def write(self, file: BinaryIO) -> None:
        container.write(file, {"object": self.root, "functions": self.functions}, self.arrays)

    def save(self, path: FilePath) -> None:
        with replacing(path) as draft, draft.open("wb") as file:
            self.write(file)

    @property
    def tag(self) -> str:
        return str(self.root.get("is")) if isinstance(self.root, dict) else ""

    def build(self, forms: Iterable[Form] = (), functions: Functions | None = None) -> Any:
        """Put the object together, or raise ValueError."""
        given = self._checked(functions)
        joins = {form.tag: form.join for form in (*values.FORMS, *forms)}
        joins |= {
            "array": lambda number: self.arrays[number],
            "numpy.scalar": lambda array: array[0],
            "function": lambda name: given[name],
        }

        def join(node: Any) -> Any:
            if isinstance(node, list):
                return list(node if _need_no_form(node) else map(join, node))
            if not isinstance(node, dict):
                return node
            return joins[node["is"]](**{name: join(field) for name, field in node.items() if name != "is"})

        try:
            return join(self.root)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
            raise ValueError(
                f"{self.name} is whole, but this release cannot rebuild what it holds ({error!r}). "
                "If a newer nearkin saved it, upgrade."
            ) from error

    def _checked(self, functions: Functions | None) -> Functions:
        given = {} if functions is None else functions
        if not isinstance(given, Mapping) or not all(map(callable, given.values())):
            raise TypeError(f"functions must be a dict from names to functions, not {functions!r}.")
        if missing := [name for name in self.functions if name not in given]:
            wanted = ", ".join(f"{name!r}: ..." for name in self.functions)
            raise ValueError(
                f"{self.name} needs your own function {missing[0]!r}, and a file holds no code. "
                f"Pass the same as before, as in nearkin.load(path, functions={{{wanted}}})."
            )
        return given


def _need_no_form(items: list[Any]) -> bool:
    """A million labels are checked in one pass, and not by a call each."""
    return _AS_THEY_ARE.issuperset(map(type, items))


class _Splitter:
    def __init__(self, forms: Iterable[Form]) -> None:
        self._forms = {form.kind: form for form in (*values.FORMS, *forms)}
        self._numbers: dict[int, int] = {}  # by id, so that an array that is shared is saved once
        self.arrays: list[NDArray[Any]] = []
        self.functions: dict[str, Callable[..., Any]] = {}

    def split(self, value: Any, field: str) -> Any:
        kind = type(value)
        if kind in _AS_THEY_ARE or (kind is float and math.isfinite(value)):
            return value
        if isinstance(value, list):
            return list(value) if _need_no_form(value) else [self.split(item, field) for item in value]
        if kind is np.ndarray and value.dtype.kind not in "OT":
            return {"is": "array", "number": self._number(value, field)}
        library = kind.__module__.partition(".")[0]
        if form := self._forms.get(kind) or self._forms.get(f"{library}.{kind.__name__}"):
            is_ours, fields = library == "nearkin", form.split(value).items()
            return {"is": form.tag} | {
                name: self.split(part, name if is_ours else field) for name, part in fields
            }
        if library != "nearkin":  # one of ours that has no form must not pass for a tuple or a function
            if isinstance(value, np.generic):
                return {"is": "numpy.scalar", "array": self.split(np.array([value]), field)}
            if callable(value):
                return {"is": "function", "name": self._name(value)}
            if (plain := values.as_plain(value)) is not None:
                return self.split(plain, field)
        raise _unsavable(f"{kind.__module__}.{kind.__qualname__}", field)

    def _number(self, array: NDArray[Any], field: str) -> int:
        if not container.PLAIN_TYPE.fullmatch(array.dtype.str):
            raise _unsavable(str(array.dtype), field)
        if id(array) not in self._numbers:
            self._numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return self._numbers[id(array)]

    def _name(self, function: Callable[..., Any]) -> str:
        """Its own name, with a number if another function has that too."""
        name = own = getattr(function, "__name__", type(function).__name__)
        count = 1
        while self.functions.setdefault(name, function) != function:
            count += 1
            name = f"{own} {count}"
        return name


def _unsavable(kind: str, field: str) -> TypeError:
    return TypeError(
        f"Cannot save the {kind} in {field!r}. A file holds nearkin's own classes, numbers, text, dates, and "
        "lists, tuples, dicts and arrays of those. Convert it and fit again, or use pickle."
    )
