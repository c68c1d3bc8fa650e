"""Sharing a machine's first compiling between two processes, which meet in the kernel cache."""

import logging
from concurrent.futures import wait
from importlib import import_module
from typing import Any

from ...numerics.cache import is_missing
from ...numerics.linking import Signature
from ...processes import Processes, count_workers


def compile_at_once(here: Signature, elsewhere: list[Signature]) -> None:
    """If the other process fails, its kernels are just compiled here when they are called."""
    # By name, as a pickled kernel would not know its cache.
    named = [
        (kernel.__module__, kernel.__name__, types)
        for kernel, types in elsewhere
        if is_missing(kernel, types)
    ]
    if named and is_missing(*here) and count_workers(-1) > 1:
        with Processes(1) as other:
            compiling = other.submit(_compile, named)
            here.kernel.compile(here.types)
            wait([compiling])


def _compile(named: list[tuple[str, str, tuple[Any, ...]]]) -> None:
    logging.getLogger("qevo").disabled = True  # the parent says if the cache cannot be written
    for module, name, types in named:
        getattr(import_module(module), name).compile(types)
