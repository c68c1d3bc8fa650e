"""Training one network, and joining several. loss.py has the layout of the weights."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from ...numerics.jit import Floats
from ..shared.training import TrainingProblem
from .lbfgs import lbfgs
from .loss import compiled_network_loss, in_single_blocks, population_loss

_SEARCH_RADIUS = 2.0  # the box that is searched, in deviations of a random start


class Design(NamedTuple):
    activation: str
    units: int
    alpha: float


class Network(NamedTuple):
    """Training a network of one design on some scaled rows."""

    args: tuple[Any, ...]
    spread: Floats
    """Each weight's deviation in a random start."""

    @classmethod
    def on(cls, Z: Floats, Y: Floats, weights: Floats, design: Design, classify: bool) -> Self:
        activation, units, alpha = design
        layers = [(units, Z.shape[1]), (Y.shape[1], units)]
        penalised = np.concatenate([np.tile(np.arange(n + 1) < n, rows) for rows, n in layers])
        spread = np.concatenate([np.full(rows * (n + 1), 1 / math.sqrt(n)) for rows, n in layers])
        total = weights.sum()
        blocks = [in_single_blocks(table) for table in (Z, Y, weights[:, None] / total)]
        return cls((*blocks, alpha / total * penalised, (activation == "relu", classify)), spread)

    def start(self, rng: np.random.Generator) -> Floats:
        return self.spread * rng.uniform(-1, 1, len(self.spread))

    def problem(self, x0: Floats) -> TrainingProblem:
        bounds = _SEARCH_RADIUS * np.column_stack([-self.spread, self.spread])
        return TrainingProblem(population_loss, self.args, bounds, x0)

    def loss_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        gradient = np.zeros(len(x))
        return compiled_network_loss(x, gradient, *self.args), gradient

    def descend(self, x: Floats, epochs: int, rough: bool = False) -> tuple[Floats, int]:
        """Where at most this many L-BFGS steps lead, and how many were taken."""
        return lbfgs(x, self.args, epochs, rough)


def averaged(networks: list[Floats], n_inputs: int, n_outputs: int) -> tuple[Floats, Floats]:
    """The two layers of one wide network, whose outputs are the mean of these networks' outputs."""
    cut = (len(networks[0]) - n_outputs) // (n_inputs + 1 + n_outputs) * (n_inputs + 1)
    W1 = np.vstack([x[:cut].reshape(-1, n_inputs + 1) for x in networks])
    seconds = np.array([x[cut:].reshape(n_outputs, -1) for x in networks]) / len(networks)
    return W1, np.column_stack([*seconds[:, :, :-1], seconds[:, :, -1].sum(axis=0)])
