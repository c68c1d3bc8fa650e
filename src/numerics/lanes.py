"""Eight numbers at a time, for loops over rows that are too short for LLVM to vectorise well.

Left to itself, LLVM spends a 30-number row on overlap checks and a scalar tail. Here only the
last step is partial, and the arithmetic reads as it would for single numbers:

    for j in steps(len(x)):
        store(y, j, 2.0 * load(x, j) + 1.0)

No row may be shorter than the steps. Lanes take + − * / abs < > | and `where`, mix freely with
floats, and exist only inside kernels.
"""

import operator
from contextlib import ExitStack
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, impl_ret_borrowed, iternext_impl
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array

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


class _Walk(types.SimpleIteratorType):
    """What `steps` returns. All rows share a step's count, so it is tested once for them all."""


_walk = _Walk("steps", types.UniTuple(types.intp, 2))
_WALK_FIELDS = [("next", types.EphemeralPointer(types.intp)), ("length", types.intp)]
register_model(_Walk)(lambda manager, kind: models.StructModel(manager, kind, _WALK_FIELDS))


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


@intrinsic
def steps(_: Any, length: Any) -> Any:
    """Iterates over rows of this length, as (start, how many numbers are left)."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        walk = context.make_helper(builder, _walk)
        walk.next, walk.length = cgutils.alloca_once_value(builder, values[0].type(0)), values[0]
        return walk._getvalue()

    return _walk(types.intp), generate


@lower_builtin("iternext", _Walk)
@iternext_impl(RefType.UNTRACKED)
def _next_step(context: Any, builder: Any, _: Any, values: Any, result: Any) -> None:
    walk = context.make_helper(builder, _walk, values[0])
    start = builder.load(walk.next)
    builder.store(builder.add(start, start.type(LANES)), walk.next)
    result.set_valid(builder.icmp_signed("<", start, walk.length))
    result.yield_(cgutils.pack_array(builder, [start, builder.sub(walk.length, start)]))


def _locate(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, Any]:
    """The address of a step's first number in a row, and how many numbers are left from there."""
    assert (kinds[0].dtype, kinds[0].ndim, kinds[0].layout) == (types.float64, 1, "C")
    row = context.make_array(kinds[0])(context, builder, values[0])
    if kinds[1] == _walk.yield_type:
        start, left = cgutils.unpack_tuple(builder, values[1])
        if context.enable_boundscheck:
            last = builder.add(start, builder.sub(left, left.type(1)))
            cgutils.do_boundscheck(context, builder, last, row.nitems)
    else:
        start = context.cast(builder, values[1], kinds[1], types.intp)
        left = builder.sub(row.nitems, start)
    return builder.bitcast(builder.gep(row.data, [start]), _numbers.machine_type.as_pointer()), left


def _masking(builder: Any, left: Any) -> tuple[Any, Any]:
    """The alignment and the mask, as LLVM's masked loads and stores take them."""
    offsets = ir.VectorType(left.type, LANES)(list(range(LANES)))
    return ir.IntType(32)(8), builder.icmp_signed("<", offsets, _spread(builder, left))


def _masks_are_free(context: Any) -> bool:
    return "+avx512f" in context.codegen().magic_tuple()[2]


def _whole_or_part(context: Any, builder: Any, left: Any) -> Any:
    whole = builder.icmp_signed(">=", left, left.type(LANES))
    return builder.if_else(cgutils.false_bit if _masks_are_free(context) else whole)


@intrinsic
def load(_: Any, row: Any, step: Any) -> Any:
    """A step of the row, with zeros past its end. A plain start will do for `step`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, left = _locate(context, builder, signature.args, values)
        vector = _numbers.machine_type
        loaded = cgutils.alloca_once(builder, vector)
        with _whole_or_part(context, builder, left) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=8), loaded)
            with part:
                masked = address, *_masking(builder, left), vector(None)
                name = f"llvm.masked.load.v{LANES}f64.p0"
                builder.store(_call(builder, name, vector, *masked), loaded)
        return builder.load(loaded)

    return _numbers(row, step), generate


@intrinsic
def store(_: Any, row: Any, step: Any, numbers: Any) -> Any:
    """Write a step of the row, and nothing past its end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, left = _locate(context, builder, signature.args, values)
        with _whole_or_part(context, builder, left) as (whole, part):
            with whole:
                builder.store(values[2], address, align=8)
            with part:
                if _masks_are_free(context):
                    masked = values[2], address, *_masking(builder, left)
                    _call(builder, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), *masked)
                else:
                    _store_one_by_one(builder, values[2], address, left)

    return types.void(row, step, _numbers), generate


def _store_one_by_one(builder: Any, numbers: Any, address: Any, count: Any) -> None:
    """AMD's masked store, before AVX-512, takes as long as twenty plain ones."""
    cells = builder.bitcast(address, ir.DoubleType().as_pointer())
    with ExitStack() as nested:
        for lane in map(count.type, range(LANES - 1)):
            nested.enter_context(builder.if_then(builder.icmp_signed("<", lane, count)))
            builder.store(builder.extract_element(numbers, lane), builder.gep(cells, [lane]))


@intrinsic
def flat(_: Any, table: Any) -> Any:
    """A table's cells as one long row. `reshape` would call into C to learn that it can."""
    assert table.layout == "C"
    row_type = table.copy(ndim=1)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        source = context.make_array(table)(context, builder, values[0])
        row, size = context.make_array(row_type)(context, builder), source.itemsize
        populate_array(row, source.data, [source.nitems], [size], size, source.meminfo)
        return impl_ret_borrowed(context, builder, row_type, row._getvalue())

    return row_type(table), generate


@intrinsic
def total(_: Any, numbers: Any) -> Any:
    """The sum across the lanes, in one fixed order."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        terms = [builder.extract_element(values[0], ir.IntType(32)(k)) for k in range(LANES)]
        while half := len(terms) // 2:
            terms = list(map(builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    return types.float64(_numbers), generate
