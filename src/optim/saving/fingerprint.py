"""A digest of what a function computes, the same in every process.

It covers the user's code and the data that the code reaches: defaults, closures, globals and
attributes. Comments, layout and line numbers do not count. Installed packages count by name
alone, and files that the code reads do not count at all.
"""

import dis
import hashlib
import random
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = int | float | complex | str | np.generic | None
_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME"}
_BOOKKEEPING = {"__doc__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_BOOKKEEPING |= {"__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"}


def fingerprint(value: Any, by_pickle: bool = False) -> str:
    """With `by_pickle`, tensors and trees count as they did in the first checkpoints."""
    try:
        return _Digester(by_pickle).digest(value)[:16]
    except RecursionError:
        raise ValueError(
            "the objective's data is nested too deeply to fingerprint; name it with checkpoint_key"
        ) from None


class _Digester:
    def __init__(self, by_pickle: bool) -> None:
        self._by_pickle = by_pickle
        self._seen: dict[int, tuple[Any, str]] = {}  # holds each object, so that no id is reused

    def digest(self, value: Any) -> str:
        if isinstance(value, _PLAIN) or value is np.ma.masked:
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"
            if not isinstance(value, bytes):
                content = repr([self.digest(part) for part in self._parts(value)]).encode()
            else:
                content = value
            self._seen[id(value)] = value, hashlib.sha256(content).hexdigest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, np.ndarray):
            content = value.tolist() if value.dtype.hasobject else _bytes_of(value)
            return [str(value.dtype), value.shape, content]
        if kind in (list, tuple):
            return list(value)
        if kind is dict:
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(self.digest(item) for item in value)
        if kind is CodeType:
            return [value.co_code, value.co_consts, value.co_names]
        if kind is FunctionType:
            return _parts_of_function(value)
        if kind is MethodType:
            return [value.__func__, value.__self__]
        if isinstance(value, BuiltinFunctionType):
            return [value.__name__, value.__self__]
        if isinstance(value, type):
            installed = is_installed(value.__module__)
            return [value.__qualname__] if installed else [value.__bases__, _own_names(value)]
        if isinstance(value, ModuleType):
            return [value.__name__] if is_installed(value.__name__) else [_own_names(value)]
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            return [kind]  # noise differs from run to run, and is no edit
        if not self._by_pickle and (numbers := _content_without_addresses(value)) is not None:
            return [kind, numbers]
        return _parts_of_object(value)


def _bytes_of(array: np.ndarray) -> bytes:
    if array.dtype.names is None:
        return array.tobytes()
    padded = np.zeros(array.shape, array.dtype)  # the gaps between fields may hold anything
    for name in array.dtype.names:
        padded[name] = array[name]
    return padded.data.cast("B").tobytes() if padded.size else b""


def _own_names(owner: Any) -> dict[str, Any]:
    return {name: item for name, item in vars(owner).items() if name not in _BOOKKEEPING}


def _parts_of_object(value: Any) -> list[Any]:
    """What it would be rebuilt from; or, if it cannot be pickled, what it holds."""
    kind = type(value)
    if hasattr(kind, "_numba_type_") and hasattr(layout := kind._numba_type_, "jit_methods"):
        return [layout.jit_methods, [getattr(value, name) for name in layout.struct]]  # a jitclass
    if is_installed(kind.__module__):
        if hasattr(kind, "to_arrays") and hasattr(value, "n_features_in_"):
            return [kind, value.get_params(), value.to_arrays()]  # a model, as its file has it
        for wrapped in ("py_func", "__wrapped__", "fget"):  # jitted, decorated, a property
            with suppress(Exception):
                if isinstance(inner := getattr(value, wrapped), FunctionType):
                    return [inner]
    if not kind.__module__.startswith("numba.typed"):  # those would give only a pointer
        with suppress(Exception):
            recipe = value.__reduce_ex__(4)
            return [list(part) if isinstance(part, Iterator) else part for part in recipe]
    if isinstance(value, Collection):
        return [kind, list(value.items() if isinstance(value, Mapping) else value)]
    if not is_installed(kind.__module__):
        return [kind, vars(value) if kind.__dictoffset__ else None]
    arrays = []  # a factored matrix has some; a lock or an open file has none
    for name in dir(value):
        with suppress(Exception):
            if not name.startswith("_") and hasattr(item := getattr(value, name), "dtype"):
                arrays.append(item)
    return [kind, arrays]


def _content_without_addresses(value: Any) -> list[Any] | None:
    """For the common types whose pickles hold addresses in memory, which differ in each run."""
    if not is_installed(type(value).__module__):  # a user's subclass may hold more
        return None
    if _is_instance(value, "torch", "Tensor"):
        dense = value.detach().cpu().to_dense().resolve_conj().contiguous()
        content = dense.reshape(-1).view(sys.modules["torch"].uint8).numpy()
        return [str(value.dtype), tuple(value.shape), content]
    if _is_instance(value, "torch.jit", "ScriptModule"):  # which has no pickle at all
        return [value.code, dict(value.state_dict())]
    if _is_instance(value, "scipy.spatial", "cKDTree"):
        return [value.data, value.leafsize, value.boxsize]
    if any(_is_instance(value, "sklearn.neighbors", name) for name in ("KDTree", "BallTree")):
        data, *others = value.__getstate__()
        return [data, others[-2:]]  # its metric and weights; the rest counts its queries
    return None


def _is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _parts_of_function(function: FunctionType) -> list[Any]:
    reached = [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
    if is_installed(function.__module__):
        return [function.__qualname__, reached]
    uses = sorted(set(_names_in(function.__code__)))
    reached += [function.__globals__.get(name) for name, use in uses if use in _GLOBAL_LOADS]
    for name in (name for name, use in uses if use == "IMPORT_NAME"):
        sibling = f"{function.__globals__.get('__package__') or ''}.{name}".strip(".")
        reached += _users_modules(name, sibling)
    # Of the user's modules, only what the code names counts. The list grows as the loop goes.
    for module in reached:
        if isinstance(module, ModuleType) and not is_installed(module.__name__):
            found = (vars(module)[name] for name, _ in uses if name in vars(module))
            reached += [item for item in found if not any(item is other for other in reached)]
    reached = [item.__name__ if isinstance(item, ModuleType) else item for item in reached]
    defaults = function.__defaults__, function.__kwdefaults__
    return [function.__code__, defaults, vars(function), reached]


def _names_in(code: CodeType) -> Iterator[tuple[str, str]]:
    """Each global, attribute and module that the code names, with the operation that uses it."""
    for instruction in dis.get_instructions(code):
        if instruction.opcode in dis.hasname:
            yield instruction.argval, instruction.opname
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):  # getattr(module, "name")
            yield constant, "LOAD_CONST"


def _users_modules(*names: str) -> Iterator[ModuleType]:
    """What an `import` inside a function may mean, imported now as calling it would."""
    for name in names:
        if name and not is_installed(name):
            with suppress(ImportError):
                yield import_module(name)


def _is_filled(cell: Any) -> bool:
    return cell != type(cell)()


@cache
def is_installed(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    if package in sys.stdlib_module_names or package == __name__.partition(".")[0]:
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    if package.isidentifier() and package not in sys.modules:
        file = getattr(find_spec(package), "origin", None)
    return file is not None and in_site_packages(Path(file))


def in_site_packages(path: Path) -> bool:
    """By the folder's name, as a cluster's modules or a layered environment have several."""
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
