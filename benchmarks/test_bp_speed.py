"""A population of BP networks' loss, beside NumPy: `pytest benchmarks/test_bp_speed.py`."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.preprocessing import scale

from qevo.models.bp.network import Design, Network

ROWS, INPUTS, UNITS, POPULATION = 1030, 8, 50, 50
X, Y = map(scale, make_friedman1(ROWS, INPUTS, noise=1, random_state=0))


def numpy_fitness(candidates, batch):
    """Stacked matrix products, in place, on this many candidates at a time."""
    losses, cut, rows = [], UNITS * (INPUTS + 1), np.vstack([X.T, np.ones(ROWS)])
    for some in np.split(candidates, len(candidates) // batch):
        hidden = some[:, :cut].reshape(batch, UNITS, -1) @ rows
        outputs = (some[:, None, cut:-1] @ np.tanh(hidden, out=hidden))[:, 0] + some[:, -1:]
        losses.append(((outputs - Y) ** 2).mean(axis=1) / 2)
    return np.concatenate(losses)


@pytest.mark.parametrize("batch", [None, 2, POPULATION], ids=["qevo", "numpy-pairs", "numpy-all"])
def test_population_fitness(benchmark, batch):
    benchmark.group = f"fitness of {POPULATION} networks"
    network = Network.on(X, Y[:, None], np.ones(ROWS), Design("tanh", UNITS, 0.0), False)
    candidates = np.array([network.start(np.random.default_rng(s)) for s in range(POPULATION)])
    loss = network.problem(candidates[0]).loss
    expected = loss(candidates)
    found = benchmark(numpy_fitness, candidates, batch) if batch else benchmark(loss, candidates)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
