"""One step of a compiled algorithm, from one batch's outputs to the next batch's points."""

from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numba import int64, void

from ...numerics.frames import Frame
from ...numerics.jit import Ints, kernel
from ...numerics.linking import Signature, call_at, link
from ...numerics.methods import link_methods, method_signatures
from . import rescue
from .driver import Run, close_batch, open_batch
from .first_run import compile_at_once

_ASK, _TELL = range(2)


class _Loop(NamedTuple):
    state: Any
    run: Run
    rescue: rescue.Rescue | None
    addresses: Ints  # of the algorithm's kernels


def is_first_use(kernels: Any) -> bool:
    """Of an algorithm's `ask` and `tell`, in this process."""
    return not kernels[_TELL].overloads


class Step:
    """Calling it takes in the evaluated batch, if any, and sets out the next. It returns that
    one's size: 0 at the end."""

    def __init__(self, kernels: Any, state: Any, run: Run, last_resort: Any) -> None:
        self._kernels, addresses = kernels, np.zeros(2, np.int64)
        self._frame = frame = Frame(_Loop(state, run, last_resort, addresses))
        given = frame.parts["state"], frame.parts["run"].parts["batch"]
        if is_first_use(kernels):
            own = [Signature.of(kernel, *given) for kernel in kernels]
            compile_at_once([*own, Signature.of(_step, frame), *method_signatures(frame)])
        link_methods(frame)
        addresses[:] = [link(kernel, *given).address for kernel in kernels]
        linked = link(_step, frame)
        self._call = partial(linked.call, frame)
        self.handle = linked.address, frame.address
        """For compiled loops, and good for as long as this object lives."""

    def __call__(self) -> int:
        return self._call()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(self._kernels, *deepcopy(self._frame.contents[:3], memo))


@kernel
def _step(loop: _Loop) -> int:
    run, batch = loop.run, loop.run.batch
    if batch.now[0].size:
        if not close_batch(run):
            return 0
        if rescue.is_running(loop.rescue):
            rescue.tell(loop.rescue, batch)
        else:
            call_at(loop.addresses[_TELL], void, (loop.state, batch))
            rescue.begin_if_due(loop.rescue, batch, run.ledger.best)
    if rescue.is_running(loop.rescue):
        return open_batch(run, rescue.ask(loop.rescue, batch))
    return open_batch(run, call_at(loop.addresses[_ASK], int64, (loop.state, batch)))
