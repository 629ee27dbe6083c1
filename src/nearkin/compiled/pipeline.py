"""Numba's compiler, less the work that kernels do not need.

Numba optimises each function fully and turns it into machine code, then does both again in each
caller. Here a helper stays as tidied LLVM code, and only the whole kernel is optimised.
"""

import contextlib
import gc
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import codegen, compiler, registry, typed_passes, untyped_passes

# These serve closures, comprehensions and whole-array arithmetic, none of which kernels use.
_UNUSED_PASSES = (untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites)


class _KernelCode(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the code before it is linked. The full optimisation comes after."""
        module.data_layout = str(self._codegen.target_data)
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())
        if module.name == "wrapper":
            # It unpacks the arguments by a long series of calls to Python, which nothing would speed up.
            for function in module.functions:
                if not function.is_declaration:
                    function.add_function_attribute("noinline")
                    function.add_function_attribute("optnone")

    def _optimize_final_module(self) -> None:
        """Numba would first run a round that prunes reference counting, of which kernels have none."""
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperCode(_KernelCode):
    """Code that exists only to be linked into kernels."""

    # Numba would write to a variable in the machine code, of which there is none.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@contextlib.contextmanager
def _collection_paused() -> Iterator[None]:
    """Compiling makes millions of objects that live until it ends, so collecting would be in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class KernelCompiler(compiler.CompilerBase):  # type: ignore[misc]
    code = _KernelCode

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [(step, purpose) for step, purpose in pipeline.passes if step not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.code(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with _collection_paused():
            return super().compile_extra(function)


class _HelperCompiler(KernelCompiler):
    code = _HelperCode


class Helper(registry.CPUDispatcher):  # type: ignore[misc]
    """A function that only compiled code can call."""

    def __init__(self, function: Any, **flags: Any) -> None:
        options = {"nopython": True, "no_cpython_wrapper": True, **flags}
        super().__init__(function, targetoptions=options, pipeline_class=_HelperCompiler)

    def get_call_template(self, args: Any, keywords: Any) -> Any:
        """Numba would compile it anew for each constant that it is given. LLVM folds those in any case."""
        return super().get_call_template(tuple(map(types.unliteral, args)), keywords)
