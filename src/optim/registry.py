"""Optimisers by name."""

from collections.abc import Callable
from typing import Any

from .. import optim
from .checks import check_name
from .optimizer import Optimizer

# Each is looked up when it is called for, so that only the chosen algorithm's module is imported.
OPTIMIZERS: dict[str, Callable[[], Callable[..., Optimizer]]] = {
    "auto": lambda: optim.Auto,
    "cmaes": lambda: optim.CMAES,
    "lshade": lambda: optim.LSHADE,
    "irqga": lambda: optim.IRQGA,
    "irqga-paper": lambda: optim.IRQGA.paper,
    "rqga": lambda: optim.RQGA,
    "qpso": lambda: optim.QPSO,
}


def get_optimizer(optimizer: Any) -> Optimizer:
    if isinstance(optimizer, Optimizer):
        return optimizer
    if isinstance(optimizer, type) and issubclass(optimizer, Optimizer):
        raise TypeError(f"optimizer must be an instance: write {optimizer.__name__}()")
    if not isinstance(optimizer, str):
        raise TypeError(f"optimizer must be a name or an Optimizer, not {optimizer!r}")
    check_name("optimizer", optimizer.lower(), OPTIMIZERS)
    return OPTIMIZERS[optimizer.lower()]()()
