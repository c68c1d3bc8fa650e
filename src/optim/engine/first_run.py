"""Sharing a machine's first compiling among processes, which meet in the kernel cache."""

import gc
import logging
from contextlib import suppress
from importlib import import_module
from typing import Any

from ...numerics.cache import is_missing
from ...numerics.linking import Signature
from ...numerics.methods import kernel_of
from ...processes import Processes, count_workers, free_memory
from ..interrupts import InterruptGuard

_PROCESS_BYTES = 500_000_000  # allowed for each process that compiles
_MOST_PROCESSES = 4  # more would wait for the longest kernel
_FEWEST_KERNELS = 4  # fewer are compiled in the time that a process takes to start
_PATIENCE = 10  # seconds to wait for a kernel that another process is compiling


def count_compilers() -> int:
    """How many processes have a core and the memory to compile at the same time."""
    return min(count_workers(-1), max(free_memory() // _PROCESS_BYTES, 1))


def compile_at_once(signatures: list[Signature]) -> None:
    """Helpers start on any spare cores. Every process that needs these kernels takes a share, such
    as the workers of a fit. What no other finishes is compiled here."""
    missing = [one for one in signatures if is_missing(*one)]
    if len(missing) < _FEWEST_KERNELS:
        return
    # By name, as a pickled kernel would not know its cache.
    named = [(kernel.__module__, kernel.__name__, types) for kernel, types in missing]
    # LLVM calls back into Python through ctypes, which swallows a Ctrl-C.
    with InterruptGuard(), Processes(_MOST_PROCESSES) as helpers:
        for _ in range(min(count_compilers(), _MOST_PROCESSES) - 1):
            helpers.submit(_help, named)
        for patience in 0, _PATIENCE:
            for kernel, types in missing:
                _compile_unless_taken(kernel, types, patience)


def _help(named: list[tuple[str, str, tuple[Any, ...]]]) -> None:
    logging.getLogger("qevo").disabled = True  # the parent says if the cache cannot be written
    gc.disable()  # it ends within seconds
    for module, name, types in named:
        found = getattr(import_module(module), name)
        _compile_unless_taken(kernel_of(found), types, patience=0)


def _compile_unless_taken(kernel: Any, types: tuple[Any, ...], patience: float) -> None:
    """A kernel that this leaves out, as where no file can be locked, compiles when it is called."""
    from filelock import FileLock

    lock = kernel._cache.path_for(types, kernel.targetctx).with_suffix(".lock")
    with suppress(OSError, NotImplementedError), FileLock(lock, patience):
        if is_missing(kernel, types):
            kernel.compile(types)
