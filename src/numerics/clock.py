"""The interpreter's performance counter, for kernels. Reading it does not need the GIL."""

import sys
from typing import Any

from llvmlite import ir
from numba import float64
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def seconds(_: Any) -> Any:
    """Only differences between readings mean anything."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        def call(name: str, result: Any, *arguments: Any) -> Any:
            kind = ir.FunctionType(result, [argument.type for argument in arguments])
            function = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.call(function, arguments)

        if sys.version_info >= (3, 13):
            slot = cgutils.alloca_once(builder, ir.IntType(64))
            call("PyTime_PerfCounterRaw", ir.IntType(32), slot)
            nanoseconds = builder.load(slot)
        else:
            nanoseconds = call("_PyTime_GetPerfCounter", ir.IntType(64))
        return builder.fmul(builder.sitofp(nanoseconds, ir.DoubleType()), ir.DoubleType()(1e-9))

    return float64(), generate
