"""A measure's definition, run on symbols in place of vectors, so that it writes its own Triton code.

Formulas are plain arithmetic and a few functions of vectors, such as ``where``. Here their methods are copied
with those names bound to versions that note each operation, in order, as a line of code.
"""

import functools
import hashlib
import inspect
import linecache
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import triton
import triton.language as tl

from nearkin.compiled.pipeline import Helper
from nearkin.measures.coordinatewise import CoordinatewiseFormula


class Listing:
    """The lines of one function, whose numbers are all of one type."""

    def __init__(self, dtype: str, has_gaps: bool = True) -> None:
        self.dtype, self.has_gaps = dtype, has_gaps
        self.lines: list[str] = []
        self.indent = 1

    def write(self, line: str) -> None:
        self.lines.append("    " * self.indent + line)

    def text_of(self, value: Any) -> str:
        return value.name if isinstance(value, Symbol) else f"tl.full((), float('{value}'), tl.{self.dtype})"

    def note(self, template: str, *operands: Any) -> "Symbol":
        result = Symbol(self, f"v{len(self.lines)}")
        self.write(f"{result.name} = {template.format(*map(self.text_of, operands))}")
        return result

    def symbols(self, names: str) -> list["Symbol"]:
        return [Symbol(self, name) for name in names.split()]

    def assign(self, targets: Sequence["Symbol"], values: Sequence[Any]) -> None:
        for target, value in zip(targets, values, strict=False):
            self.write(f"{target.name} = {self.text_of(value)}")

    def compiled(self, parameters: Sequence["Symbol"], results: Sequence["Symbol"]) -> Any:
        taken, given = (", ".join(symbol.name for symbol in side) for side in (parameters, results))
        return _compile("\n".join([f"def traced({taken}):", *self.lines, f"    return {given}\n"]))


@functools.cache
def _compile(source: str) -> Any:
    name = f"traced_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    source, file = source.replace("traced", name, 1), f"<{name}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file  # Triton reads it back
    scope = {"tl": tl, "__name__": __name__}
    exec(compile(source, file, "exec"), scope)
    return triton.jit(scope[name])


def _operator(template: str) -> Any:
    return lambda *operands: operands[0].listing.note(template, *operands)


class Symbol:
    __array_ufunc__ = None  # so that a NumPy number on the left defers to it

    def __init__(self, listing: Listing, name: str) -> None:
        self.listing, self.name = listing, name

    __add__, __sub__, __mul__, __and__ = (_operator(f"{{}} {sign} {{}}") for sign in "+-*&")
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(f"{{1}} {sign} {{0}}") for sign in "+-*/")
    __lt__, __le__, __gt__, __ge__ = (_operator(f"{{}} {sign} {{}}") for sign in ("<", "<=", ">", ">="))
    __abs__ = _operator("tl.abs({})")

    def __truediv__(self, other: Any) -> "Symbol":
        """The compiler would not drop a division by 1, which in float32 is approximate."""
        return self if isinstance(other, int) and other == 1 else self.listing.note("{} / {}", self, other)

    def __eq__(self, other: Any) -> Any:
        is_gap_test = other is self
        return (
            True if is_gap_test and not self.listing.has_gaps else self.listing.note("{} == {}", self, other)
        )

    def __ne__(self, other: Any) -> Any:
        return self.listing.note("~({} == {})", self, other)

    def __bool__(self) -> bool:
        """A formula branches on its data only to spare work, so the longer way is always right."""
        return True


def where(mask: Any, chosen: Any, other: Any) -> Any:
    return chosen if mask is True else mask.listing.note("tl.where({}, {}, {})", mask, chosen, other)


def maximum(left: Any, right: Any) -> Any:
    return where(left > right, left, right)


def _log2(value: Symbol) -> Symbol:
    return value.listing.note("tl.log2({})", maximum(value, 5e-324))


def _power(base: Symbol, exponent: float) -> Any:
    return where(base > 0, base.listing.note("tl.exp2({})", _log2(base) * exponent), 0.0)


#: Code with these in it agrees with the processor's to about 1e-13, and all other code to the last bit.
INEXACT = ("tl.log2", "tl.exp2")

_VOCABULARY: dict[str, Any] = {
    "where": where,
    "maximum": maximum,
    "minimum": lambda left, right: where(left < right, left, right),
    "indicator": lambda mask: where(mask, 1.0, 0.0),
    "sqrt": _operator("tl.sqrt({})"),
    "log2": _log2,
    "power": _power,
    "float64_tile": float,
    "lane_bits": lambda mask: [mask],
    "load": lambda rows, tile, field: rows.size,  # outside their totals, formulas read only a row's size
}


def _translated(name: str, value: Any) -> Any:
    if name in _VOCABULARY:
        return _VOCABULARY[name]
    if isinstance(value, Helper):
        return _copied(value.py_func)
    return (
        _on_symbols(value) if isinstance(value, type) and issubclass(value, CoordinatewiseFormula) else value
    )


def _copied(function: Any) -> Callable[..., Any]:
    used = function.__globals__.keys() & set(function.__code__.co_names)
    return FunctionType(
        function.__code__, {name: _translated(name, function.__globals__[name]) for name in used}
    )


@functools.cache
def _on_symbols(kind: type) -> type:
    methods = inspect.getmembers(kind, inspect.isfunction)
    copies = {name: _copied(method) for name, method in methods if not name.startswith("_")}
    return type(kind.__name__, (kind,), copies | {"tile_total": lambda self, x, rows, tile: rows.total(self)})


def on_symbols(formula: Any) -> Any:
    """The same formula, whose methods take symbols."""
    kind: type = type(formula)
    return _on_symbols(kind)(*formula)
