"""Compiling a function as a part of the kernels that call it, and not on its own.

numba optimises each function and makes its machine code, then does both again inside every
caller, and every caller's caller. A part is only translated to LLVM's language, which halves the
wait on an optimiser's first run.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import lower_builtin, type_callable


class _Unfinished(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LoopCompiler(compiler.CompilerBase):
    """For code that creates no arrays. It has no comprehensions to inline, nor array expressions
    to fuse, and searching for them takes a twentieth of numba's time."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        unused = InlineClosureLikes, NopythonRewrites
        pipeline.passes = [step for step in pipeline.passes if step[0] not in unused]
        pipeline.finalize()
        return [pipeline]


def compiler_for(options: dict[str, Any]) -> type:
    return compiler.Compiler if options["_nrt"] else _LoopCompiler


def register_part(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let compiled code call `function`, with positional arguments. Python still can."""
    options = options | {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

    @cache
    def translated(*arguments: Any) -> Any:
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
        flags.no_compile = True
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = _Unfinished(contexts[1].codegen(), function.__qualname__)
        pipeline = compiler_for(options)(*contexts, library, arguments, None, flags, {})
        return pipeline.compile_extra(function)

    @wraps(function)
    def signature(*arguments: Any) -> Any:
        return translated(*map(types.unliteral, arguments)).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        part = translated(*signature.args)
        context.add_linking_libs([part.library])
        return context.call_internal(builder, part.fndesc, part.signature, values)

    type_callable(function)(lambda _: signature)
    lower_builtin(function, types.VarArg(types.Any))(call)
