"""Where kernels' machine code is kept between runs.

numba's own cache shares one index among a function's versions, trusts what it reads, and watches
only the function's own file. Here each version is one checksummed file, named after all the source
that went into it. So a damaged file is only a miss, and two writers cannot mix their work up.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from ..files import write_whole

_PACKAGE = Path(__file__).parents[1]
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = 32


class KernelCache(NullCache):
    """What a numba dispatcher asks before it compiles, and tells after."""

    warned = False

    def __init__(self, function: Callable[..., Any], policy: str) -> None:
        self._name = function.__name__
        # The source is read now, so that an edit after the import cannot label old code as new.
        source = _source_digest(Path(function.__code__.co_filename))
        self._identity = function.__module__, function.__qualname__, policy, source

    def load_overload(self, types: Any, context: Any) -> Any:
        # numba would also load every typing rule, which takes a fifth of a second.
        rtsys.initialize(context)
        path = self.path_for(types, context)
        try:
            content = path.read_bytes()
            checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum != _checksum(path, pickled):
                return None
            stored_types, compiled = pickle.loads(pickled)
        except (OSError, ImportError, AttributeError):  # or a type in it no longer exists
            return None
        # Two classes of one name and layout are spelt alike, and so share a file.
        return CompileResult._rebuild(context, *compiled) if stored_types == types else None

    def save_overload(self, types: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses, good in this process only
            return
        path = self.path_for(types, compiled.target_context)
        pickled = serialize.dumps((types, compiled._reduce()))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(_checksum(path, pickled) + pickled, path)
        except OSError as error:
            if not KernelCache.warned:
                logging.getLogger("qevo").warning(
                    "qevo: the next run must compile again (%s); NUMBA_CACHE_DIR chooses where "
                    "compiled code is kept",
                    error,
                )
            KernelCache.warned = True

    def path_for(self, types: Any, context: Any) -> Path:
        key = (
            (self._identity, str(types)),
            (numba.__version__, sys.implementation.cache_tag, context.codegen().magic_tuple()),
            (numba.config.BOUNDSCHECK, int(numba.config.OPT)),
        )
        name = f"{self._name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"
        return _folder() / name


def check_writable() -> None:
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=_folder()).close()
    except OSError as error:
        raise OSError(
            f"compiled code cannot be kept in {_folder()} ({error.strerror}); "
            "set NUMBA_CACHE_DIR to a folder that can be written"
        ) from None


def is_missing(kernel: Any, types: tuple) -> bool:
    """Whether compiling this kernel for these types would add a file to the cache."""
    cache = kernel._cache
    if types in kernel.overloads or not isinstance(cache, KernelCache):
        return False
    return not cache.path_for(types, kernel.targetctx).exists()


def is_cacheable(function: Callable[..., Any]) -> bool:
    """Only for qevo's own kernels is it known what source they can reach."""
    path = Path(function.__code__.co_filename)
    return path.is_relative_to(_PACKAGE) and path.is_file()


def _folder() -> Path:
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()
    return Path(root, "qevo", "kernels")


def _checksum(path: Path, pickled: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + pickled).digest()


@cache
def _source_digest(path: Path) -> str:
    """Of this file and all that it imports, however indirectly: helpers and constants alike."""
    reached = [path]
    for file in reached:  # the list grows as the loop goes
        reached += [other for other in _read(file)[1] if other not in reached]
    return hashlib.sha256(b"".join(_read(file)[0] for file in reached)).hexdigest()


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the package's files that it imports."""
    source, imported = path.read_text(encoding="utf-8"), []
    for dots, module, names in _RELATIVE_IMPORT.findall(source):
        target = path.parents[len(dots) - 1].joinpath(*module.split("."))
        if target.is_dir():
            imported += [target / f"{name}.py" for name in ["__init__", *re.findall(r"\w+", names)]]
        else:
            imported.append(target.with_suffix(".py"))
    files = [file for file in dict.fromkeys(imported) if file.is_file()]
    return hashlib.sha256(source.encode()).digest(), files
