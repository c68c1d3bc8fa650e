"""SVR and BP timings, each group beside its peer: `pytest benchmarks/test_recipe_speed.py`."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale
from sklearn.svm import SVR

from qevo.models import BPRegressor, MixedKernelSVR
from qevo.models.network import Design, Network

ROWS, INPUTS, UNITS, POPULATION = 1030, 8, 50, 50
X, Y = map(scale, make_friedman1(ROWS, INPUTS, noise=1, random_state=0))
MODELS = {
    "qevo-bp": BPRegressor(activation="tanh", alpha=1, n_networks=1),
    "sklearn-mlp": MLPRegressor(
        hidden_layer_sizes=(UNITS,),
        activation="tanh",
        alpha=1,
        solver="lbfgs",
        max_iter=300,
        tol=0,
        random_state=0,
    ),
    "qevo-svr": MixedKernelSVR(mix=0),
    "sklearn-svr": SVR(C=4, gamma=0.5 / INPUTS),
}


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
    np.testing.assert_allclose(found, expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
def test_fit(benchmark, name):
    benchmark.group = f"fit to {ROWS} rows"
    fitted = benchmark.pedantic(MODELS[name].fit, (X, Y), rounds=3, warmup_rounds=1)
    assert fitted.score(X, Y) > 0.85


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_rows", [1, 50_000])
@pytest.mark.parametrize("name", MODELS)
def test_predict(benchmark, name, n_rows):
    benchmark.group, rows = f"predict {n_rows} row(s)", np.resize(X, (n_rows, INPUTS))
    predict = MODELS[name].fit(X, Y).predict
    assert len(benchmark.pedantic(predict, (rows,), rounds=3 if n_rows > 1 else 50)) == n_rows
