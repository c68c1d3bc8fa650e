"""Sharing a machine's first compiling among processes, which meet in the kernel cache."""

import logging
from concurrent.futures import wait
from importlib import import_module
from typing import Any

from ...numerics.cache import is_missing
from ...numerics.linking import Signature
from ...processes import Processes, count_workers

_MOST_PROCESSES = 4  # each takes 200 MB, and more would wait for the longest kernel
_FEWEST_KERNELS = 4  # fewer are compiled in the time that a process takes to start


def compile_at_once(signatures: list[Signature]) -> None:
    """If another process fails, its kernels are just compiled here when they are called."""
    missing = [one for one in signatures if is_missing(*one)]
    if len(missing) < _FEWEST_KERNELS or count_workers(-1) == 1:
        return
    with Processes(min(count_workers(-1), _MOST_PROCESSES) - 1) as others:
        # By name, as a pickled kernel would not know its cache.
        offered = [
            others.submit(_compile, kernel.__module__, kernel.__name__, types)
            for kernel, types in missing
        ]
        for (kernel, types), offer in zip(missing, offered, strict=True):
            if offer.cancel():
                kernel.compile(types)
        wait([offer for offer in offered if not offer.cancelled()])


def _compile(module: str, name: str, types: tuple[Any, ...]) -> None:
    logging.getLogger("qevo").disabled = True  # the parent says if the cache cannot be written
    getattr(import_module(module), name).compile(types)
