"""The one JIT policy: how qevo's kernels are compiled, and where the machine code is kept.

`kernel` and `inline` code follows IEEE arithmetic to the letter, so NaN checks survive and one
seed gives one result. It cannot allocate: in exchange numba counts no references, which would
otherwise cost more than a cheap objective does.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
import platformdirs

from .arrays import Flags as Flags
from .arrays import Floats as Floats
from .arrays import Ints as Ints
from .arrays import Scalars as Scalars
from .parts import register_part

_Function = TypeVar("_Function", bound=Callable[..., Any])
_EXACT = {"fastmath": False, "error_model": "numpy", "_nrt": False}
_REORDERED = {"reassoc", "contract", "arcp", "nsz"}  # fastmath, less "no NaN" and "no inf"
_DECORATED = re.compile(r"^@(\w*kernel|part|inline)$", re.MULTILINE)


def kernel(function: _Function) -> _Function:
    """Compile with exact arithmetic and no allocation, release the GIL, and cache on disk."""
    return _cached(function, _EXACT)


def allocating_kernel(function: _Function) -> _Function:
    """A `kernel` that may create arrays."""
    return _cached(function, _EXACT | {"_nrt": True})


def fitness_kernel(function: _Function) -> _Function:
    """An `allocating_kernel` whose sums may be reordered, so that they vectorise."""
    return _cached(function, _EXACT | {"_nrt": True, "fastmath": _REORDERED})


def part(function: _Function) -> _Function:
    """A `kernel` that only other kernels call, and that is compiled with them."""
    register_part(function, _EXACT)
    return function


def inline(function: _Function) -> _Function:
    """A small `part`, copied to each place that calls it. It returns no array."""
    register_part(function, _EXACT | {"forceinline": True})
    return function


def scalars(**values: float) -> Scalars:
    """Named numbers that a kernel can change in place: `now = state.now[0]; now.size += 1`."""
    record = _record_type(tuple(values), tuple(map(type, values.values())))
    return np.array([tuple(values.values())], record)


@cache
def _record_type(names: tuple[str, ...], kinds: tuple[type, ...]) -> np.dtype:
    return np.dtype(list(zip(names, kinds, strict=True)), align=True)


def _cached(function: _Function, options: dict[str, Any]) -> _Function:
    folder = _cache_folder()
    # numba reads this setting as it decorates, so users' own functions are unaffected.
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        options = options | {"cache": bool(folder), "nogil": True, "no_cfunc_wrapper": True}
        return numba.njit(**options)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


@cache
def _cache_folder() -> str:
    """A writable folder for this version of the kernels, or "" if there is none."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()
    folder = Path(root, "qevo", _kernel_digest())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return str(folder)


def _kernel_digest() -> str:
    """numba watches only a kernel's own file, and would miss a change to a helper elsewhere."""
    digest = hashlib.sha256(__name__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        if path.parent.name == "numerics" or _DECORATED.search(source):
            digest.update(source.encode())
    return digest.hexdigest()[:16]
