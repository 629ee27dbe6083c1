"""The shortened compiler overrides private parts of Numba. These fail if a release stops calling them."""

import gc
import re

import numpy as np
import pytest
from numba import types
from numba.core import codegen, event
from numba.core.errors import TypingError

from nearkin.compiled.decorators import inlined, kernel, outlined


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEARKIN_CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("step", ["_optimize_functions", "_optimize_final_module", "_finalize_final_module"])
def test_numba_still_has_the_steps_that_are_replaced(step):
    assert hasattr(codegen.JITCodeLibrary, step)


def test_helpers_are_compiled_once_and_optimised_only_within_their_kernel():
    @inlined
    def scale(values, factor):
        for place in range(len(values)):
            values[place] *= factor

    @outlined
    def scale_thrice(values, factor):
        scale(values, 2)
        scale(values, 3)
        scale(values, factor)

    @kernel
    def run(values, factor):
        scale_thrice(values, factor)

    values = np.arange(100.0)
    run(values, 5)
    assert values.tolist() == list(range(0, 3000, 30))

    assert scale.signatures == [(types.float64[::1], types.int64)]
    helper = scale.overloads[scale.signatures[0]]
    assert not helper.library.get_pointer_to_function(helper.fndesc.mangled_name), "it has no machine code"
    vectorised = re.compile(r"fmul <[^>]+ x double>")
    assert not vectorised.search(helper.library.get_llvm_str())
    assert vectorised.search(run.inspect_llvm(run.signatures[0]))


def test_the_wrapper_is_not_optimised_and_the_kernel_is():
    @kernel
    def last(values):
        return values[-1]

    assert last(np.arange(4.0)) == 3
    (compiled,) = last.overloads.values()
    assert "optnone" in str(compiled.library.get_function(compiled.fndesc.llvm_cpython_wrapper_name))
    assert "optnone" not in str(compiled.library.get_function(compiled.fndesc.llvm_func_name))


@pytest.mark.parametrize("was_enabled", [True, False])
def test_the_garbage_collector_is_paused_and_then_left_as_it_was_found(was_enabled):
    seen = set()

    class Watcher(event.Listener):
        def on_start(self, _):
            seen.add(gc.isenabled())

        on_end = on_start

    @kernel
    def first(values):
        return values[0]

    (gc.enable if was_enabled else gc.disable)()
    try:
        with event.install_listener("numba:run_pass", Watcher()):
            assert first(np.ones(1)) == 1
            assert gc.isenabled() == was_enabled
            with pytest.raises(TypingError):
                first(1.0)
            assert gc.isenabled() == was_enabled
    finally:
        gc.enable()
    assert seen == {False}
