"""Eight numbers at a time, for loops over rows that are too short for LLVM to vectorise well.

Left to itself, LLVM spends a 30-number row on overlap checks and a scalar tail. Here the last,
partial step is masked instead, and the arithmetic reads as it would for single numbers:

    for j in range(0, len(x), LANES):
        store(y, j, 2.0 * load(x, j) + 1.0)

Lanes take + − * / abs < > | and `where`, mix freely with floats, and exist only inside kernels.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

LANES = 8


class _Vector(types.Type):
    def __init__(self, element: Any, machine_element: Any) -> None:
        self.element, self.machine_type = element, ir.VectorType(machine_element, LANES)
        super().__init__(f"lanes of {element}")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if types.unliteral(other) == self.element else None


_numbers, _flags = _Vector(types.float64, ir.DoubleType()), _Vector(types.boolean, ir.IntType(1))
register_model(_Vector)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, kind.machine_type)
)


def _spread(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


@lower_cast(types.Float, _Vector)
@lower_cast(types.Boolean, _Vector)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return _spread(builder, value)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _define(function: Any, operand: Any, result: Any, emit: Any) -> None:
    signature = result(operand, operand)
    type_callable(function)(lambda _: lambda a, b: signature if operand in (a, b) else None)
    lower_builtin(function, _Vector, _Vector)(lambda _, builder, __, values: emit(builder, *values))


_define(operator.add, _numbers, _numbers, ir.IRBuilder.fadd)
_define(operator.sub, _numbers, _numbers, ir.IRBuilder.fsub)
_define(operator.mul, _numbers, _numbers, ir.IRBuilder.fmul)
_define(operator.truediv, _numbers, _numbers, ir.IRBuilder.fdiv)
_define(operator.lt, _numbers, _flags, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define(operator.gt, _numbers, _flags, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define(operator.or_, _flags, _flags, ir.IRBuilder.or_)
type_callable(abs)(lambda _: lambda a: _numbers if a == _numbers else None)


@lower_builtin(abs, _Vector)
def _absolute(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _call(builder, f"llvm.fabs.v{LANES}f64", _numbers.machine_type, *values)


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, for lanes or for single numbers."""
    kind = _numbers if _numbers in (a, b) or condition == _flags else types.float64
    return kind(condition, kind, kind), lambda _, builder, __, values: builder.select(*values)


def _access(context: Any, builder: Any, row_type: Any, row: Any, start: Any) -> tuple[Any, ...]:
    """The address of row[start], its alignment, and which lanes lie inside the row."""
    assert (row_type.dtype, row_type.ndim, row_type.layout) == (types.float64, 1, "C")
    array = context.make_array(row_type)(context, builder, row)
    left = builder.sub(builder.extract_value(array.shape, 0), start)
    offsets = ir.VectorType(start.type, LANES)(list(range(LANES)))
    inside = builder.icmp_signed("<", offsets, _spread(builder, left))
    address = builder.bitcast(builder.gep(array.data, [start]), _numbers.machine_type.as_pointer())
    return address, ir.IntType(32)(8), inside


@intrinsic
def load(_: Any, row: Any, start: Any) -> Any:
    """row[start : start + LANES], with zeros past the end."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector, access = _numbers.machine_type, _access(context, builder, row, *values)
        return _call(builder, f"llvm.masked.load.v{LANES}f64.p0", vector, *access, vector(None))

    return _numbers(row, types.intp), generate


@intrinsic
def store(_: Any, row: Any, start: Any, numbers: Any) -> Any:
    """Write to row[start : start + LANES], and nothing past the end."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        access = _access(context, builder, row, *values[:2])
        _call(builder, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), values[2], *access)

    return types.void(row, types.intp, _numbers), generate


@intrinsic
def total(_: Any, numbers: Any) -> Any:
    """The sum across the lanes, in one fixed order."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        terms = [builder.extract_element(values[0], ir.IntType(32)(k)) for k in range(LANES)]
        while half := len(terms) // 2:
            terms = list(map(builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    return types.float64(_numbers), generate
