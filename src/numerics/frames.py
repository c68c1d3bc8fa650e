"""Passing a NamedTuple of arrays to kernels as one address.

numba passes a tuple by value, and a search's state has hundreds of words. Copying them from call to
call takes much of the compiler's time, and of a small batch's. A kernel reads a frame's fields by
name, as it would the tuple's.
"""

import hashlib
from array import array
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array

METHOD_SLOTS = 6
"""Before its fields, a frame has room for the addresses of this many methods."""

# The words of NumPy's PyArrayObject, which its binary interface fixes.
_DATA, _SHAPE, _STRIDES = (object.__basicsize__ // 8 + k for k in (0, 2, 3))


class FrameType(types.Type):
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        # Every symbol spells out its arguments' types, so the name is kept short.
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:16]}")


_types: dict[tuple, FrameType] = {}


class Frame:
    """The fields may be arrays, None, and NamedTuples of the same."""

    address: int
    _numba_type_: FrameType

    def __init__(self, contents: Any) -> None:
        self.contents = contents
        self.parts: dict[str, Frame] = {}
        self.words = array("q", [0] * METHOD_SLOTS + list(map(id, contents)))
        self.address = self.words.buffer_info()[0]
        layout: list[Any] = [type(contents)]  # tells types apart as `numba.typeof` does, but faster
        for k, value in enumerate(contents):
            if type(value) is np.ndarray:
                layout += value.dtype, value.ndim, value.flags.num
            elif isinstance(value, tuple):
                part = self.parts[contents._fields[k]] = Frame(value)
                self.words[METHOD_SLOTS + k] = part.address
                layout.append(part._numba_type_.name)
            else:
                layout.append(type(value))
        self._numba_type_ = _types.get(key := tuple(layout)) or _types.setdefault(key, self._type())

    def _type(self) -> FrameType:
        fields = self.contents._asdict() | self.parts
        kinds = {field: numba.typeof(value) for field, value in fields.items()}
        for field, kind in kinds.items():
            if not isinstance(kind, types.Array | FrameType | types.NoneType):
                raise TypeError(f"{field} must be an array or a NamedTuple of arrays, not {kind}")
        return FrameType(type(self.contents).__name__, kinds)

    def with_parts(self) -> list["Frame"]:
        """This frame and all those within it."""
        frames = [self]
        for frame in frames:  # the list grows as the loop goes
            frames += frame.parts.values()
        return frames


def read_word(builder: Any, address: Any, offset: int) -> Any:
    """LLVM is told that the word never changes, or it would read it again after every store."""
    words = builder.inttoptr(address, cgutils.intp_t.as_pointer())
    word = builder.load(builder.gep(words, [cgutils.intp_t(offset)]))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


register_model(FrameType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, cgutils.intp_t)
)


@unbox(FrameType)
def _unbox(kind: FrameType, frame: Any, unboxing: Any) -> NativeValue:
    boxed = unboxing.pyapi.object_getattr_string(frame, "address")
    address = unboxing.pyapi.long_as_longlong(boxed)
    unboxing.pyapi.decref(boxed)
    return NativeValue(address)


@infer_getattr
class _Fields(AttributeTemplate):
    key = FrameType

    def generic_resolve(self, kind: FrameType, field: str) -> Any:
        return kind.fields.get(field)


@lower_getattr_generic(FrameType)
def _read_field(context: Any, builder: Any, kind: FrameType, frame: Any, field: str) -> Any:
    wanted = kind.fields[field]
    if wanted == types.none:
        return context.get_dummy_value()
    address = read_word(builder, frame, METHOD_SLOTS + list(kind.fields).index(field))
    return address if isinstance(wanted, FrameType) else _view(context, builder, wanted, address)


def _view(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    """Of the NumPy array at this address. LLVM copies one function to each place that needs it,
    which is far quicker than writing the same instructions again from Python."""
    signature = ir.FunctionType(context.get_value_type(kind), [cgutils.intp_t])
    function = cgutils.get_or_insert_function(builder.module, signature, f"view of {kind}")
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("alwaysinline")
        _define_view(context, ir.IRBuilder(function.append_basic_block()), kind, *function.args)
    return builder.call(function, [address])


def _define_view(context: Any, builder: Any, kind: Any, address: Any) -> None:
    view = context.make_array(kind)(context, builder)
    data, shape, strides = (read_word(builder, address, k) for k in (_DATA, _SHAPE, _STRIDES))
    populate_array(
        view,
        data=builder.inttoptr(data, view.data.type),
        shape=[read_word(builder, shape, k) for k in range(kind.ndim)],
        strides=[read_word(builder, strides, k) for k in range(kind.ndim)],
        itemsize=context.get_abi_sizeof(context.get_data_type(kind.dtype)),
        meminfo=None,
    )
    builder.ret(view._getvalue())
