"""The ways into compiled code: kernels, their helpers, records with methods, and users' functions."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, is_jitted, lower_builtin

from nearkin.compiled.cache import KernelCache, NoCache
from nearkin.compiled.pipeline import Helper, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=type)

# Every flag is spelt out, since an unset one is inherited from the caller. Fast-math would delete
# the tests for gaps. Compiled code allocates nothing, which spares it all reference counting.
_FLAGS = {"fastmath": False, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_records: set[type] = set()

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody can release.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Function) -> Function:
    """Compile on the first call from Python, keep the result on disk, and run without the GIL."""
    dispatcher = numba.njit(function, nogil=True, forceinline=False, pipeline_class=KernelCompiler, **_FLAGS)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def specialised(function: Function, *examples: Any) -> Function:
    """A kernel for arguments of just these types. It saves a microsecond a call by not checking them."""
    dispatcher: Any = function
    return cast(Function, dispatcher.compile(tuple(map(numba.typeof, examples))))


def _helper(function: Function, forceinline: bool) -> Function:
    dispatcher = Helper(function, forceinline=forceinline, **_FLAGS)
    dispatcher._cache = NoCache()
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile into each kernel that calls it. Python cannot call it."""
    return _helper(function, forceinline=True)


def outlined(function: Function) -> Function:
    """The same, but as a call, for code that is too long to repeat at each use."""
    return _helper(function, forceinline=False)


def foreign(function: Function) -> Function:
    """Compile a user's function, or one that calls it. No digest covers its source, so it is not cached."""
    if is_jitted(function) or not inspect.isfunction(function):
        return function  # Numba knows built-in ones, such as max and math.sqrt
    return cast(Function, numba.njit(function, nogil=True, fastmath=False, error_model="numpy"))


def record(cls: Record) -> Record:
    """Let compiled code call the methods of a named tuple.

    A kernel is compiled once for each class of record that it is given. Unlike passing a compiled
    function, this finds the cache again in the next process. Python can still call any method that
    uses no vectors.
    """
    _records.add(cls)
    return cls


@functools.cache
def _method(cls: type, name: str) -> type | None:
    """Made when a kernel first calls it. Making them all would take longer than the rest of the import."""
    member: Any = getattr(cls, name, None)
    is_method = cls in _records and inspect.isfunction(member) and not name.startswith("_")
    return _bind(inlined(member)) if is_method else None


def _bind(method: Any) -> type:
    """Teach Numba that ``owner.method(*args)`` means ``method(owner, *args)``."""

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = object()

        def generic(self, args: Any, keywords: Any) -> Any:
            return numba.typeof(method).get_call_type(self.context, (self.this, *args), keywords).as_method()

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        call = context.get_function(numba.typeof(method), signature)
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, args)

    lower_builtin(Call.key, types.VarArg(types.Any))(lower)
    return Call


@infer_getattr
class _RecordMethods(AttributeTemplate):  # type: ignore[misc]
    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        call = _method(owner.instance_class, name)
        return call and types.BoundFunction(call, owner)
