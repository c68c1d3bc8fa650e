"""Kernels that are compiled apart from their callers, and called through a frame.

numba compiles a callee again inside each caller. A method is compiled once, whichever searches use
it, and on any core, since no caller waits for it.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial, update_wrapper, wraps
from typing import Any, TypeVar, cast, get_type_hints

from numba import types
from numba.extending import lower_builtin, type_callable

from .arrays import Matrix, Vector
from .frames import METHOD_SLOTS, Frame, FrameType, read_word
from .jit import kernel
from .linking import Signature, call_address, link, link_types
from .rng import Rng

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PLAIN = {
    type(None): types.none,
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    tuple[float, float]: types.UniTuple(types.float64, 2),
    Rng: types.uint64[::1],
    Vector: types.float64[::1],
    Matrix: types.float64[:, ::1],
}

_methods: dict[type, list["_Method"]] = defaultdict(list)


def method(function: _Function, is_used: Callable[[Any], Any] = lambda _: True) -> _Function:
    """A `kernel` of the NamedTuple that it takes first, in whose file it must be. Its annotations
    give its types: NamedTuples, and those in `_PLAIN`."""
    return cast(_Function, _Method(function, is_used))


def method_if(is_used: Callable[[Any], Any]) -> Callable[[_Function], _Function]:
    """A `method` that is compiled, and may be called, only if this holds for its NamedTuple."""
    return partial(method, is_used=is_used)


def link_methods(*roots: Frame) -> None:
    """Kernels may call methods only through frames that have been linked together."""
    frames = [frame for root in roots for frame in root.with_parts()]
    company = tuple(root._numba_type_.name for root in roots)
    for frame, used in _used_methods(frames):
        if company not in used.addresses:
            used.addresses[company] = used.link(_types_of(frames))
        frame.words[used.slot] = used.addresses[company]


def method_signatures(root: Frame) -> list[Signature]:
    """What `link_methods` compiles."""
    frames = root.with_parts()
    found = (used.signature(_types_of(frames)) for _, used in _used_methods(frames))
    return [signature for signature in found if signature is not None]


def bind(method: Any, frame: Frame, *later: Any) -> Callable[..., Any]:
    """A linked frame's method, for quick calls from Python with arguments like `later`."""
    return partial(link(method.kernel, frame, *later).call, frame)


def kernel_of(function: Any) -> Any:
    """numba's dispatcher, for a `kernel` or a `method`."""
    return function.kernel if isinstance(function, _Method) else function


def _used_methods(frames: list[Frame]) -> list[tuple[Frame, "_Method"]]:
    return [
        (frame, method)
        for frame in frames
        for method in _methods.get(type(frame.contents), ())
        if method.is_used(frame.contents)
    ]


def _types_of(frames: list[Frame]) -> dict[type, FrameType]:
    return {type(frame.contents): frame._numba_type_ for frame in frames}


class _Method:
    def __init__(self, function: Callable[..., Any], is_used: Callable[[Any], Any]) -> None:
        self.kernel = cast(Any, kernel(function))
        self.is_used = is_used
        self.addresses: dict[tuple[str, ...], int] = {}
        *self._hints, returned = get_type_hints(function, include_extras=True).values()
        self._returns = _PLAIN[returned]
        siblings = _methods[self._hints[0]]
        self.slot = len(siblings)
        assert self.slot < METHOD_SLOTS
        siblings.append(self)
        update_wrapper(self, function)
        type_callable(self)(lambda _: wraps(function)(partial(self._type_call)))
        lower_builtin(self, FrameType, types.VarArg(types.Any))(self._lower_call)

    def __call__(self, *arguments: Any) -> Any:
        arguments = tuple(Frame(one) if hasattr(one, "_fields") else one for one in arguments)
        frames = [one for one in arguments if isinstance(one, Frame)]
        link_methods(*frames)
        return link(self.kernel, *arguments).call(*arguments)

    def signature(self, frame_types: dict[type, FrameType]) -> Signature | None:
        """None if it takes a NamedTuple that is not among these, so that no kernel can call it."""
        takes = tuple(frame_types.get(hint) or _PLAIN.get(hint) for hint in self._hints)
        return None if None in takes else Signature(self.kernel, takes)

    def link(self, frame_types: dict[type, FrameType]) -> int:
        if (signature := self.signature(frame_types)) is None:
            return 0
        address = link_types(*signature).address
        returned = self.kernel.overloads[signature.types].signature.return_type
        assert types.unliteral(returned) == self._returns, f"{self.kernel} returns {returned}"
        return address

    def _type_call(self, *given: Any) -> Any:
        pairs = zip(self._hints, given, strict=True)
        signature = self.signature({hint: one for hint, one in pairs if isinstance(one, FrameType)})
        return None if signature is None else self._returns(*signature.types)

    def _lower_call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = read_word(builder, values[0], self.slot)
        return call_address(context, builder, address, signature, values)
