"""ANFIS timings, each group beside its peer: `pytest benchmarks/test_anfis_speed.py`.

Needs the `peers` extra. Mackey-Glass also needs the real tables, through QEVO_DATA.
"""

import os
from pathlib import Path

import anfis_toolbox
import numpy as np
import pandas as pd
import pytest

from qevo.fuzzy import ANFISClassifier, ANFISRegressor, paper_problem
from qevo.workflows import simulated_outbursts

DATA = Path(os.environ.get("QEVO_DATA", Path(__file__).parents[2] / "shared" / "data"))
RULES, INPUTS, POPULATION, GENERATIONS = 7, 5, 20, 40


def outbursts(n_rows):
    table = simulated_outbursts(n_rows)
    levels = table.pop("outburst").map({"none": 0, "ordinary": 1, "severe": 2})
    return table.to_numpy(), levels.to_numpy()


def numpy_fitness(candidates, Z, y):
    """What a careful NumPy user would write: matrix products, and log-space firing."""
    errors, squares = [], Z * Z
    for candidate in candidates:
        centres, log_widths = candidate[: 2 * RULES * INPUTS].reshape(2, RULES, INPUTS)
        consequents = candidate[2 * RULES * INPUTS :].reshape(RULES, INPUTS + 1)
        precision = np.exp(-2 * log_widths)
        logs = (centres * precision) @ Z.T - 0.5 * (precision @ squares.T)
        logs -= 0.5 * (centres**2 * precision).sum(axis=1, keepdims=True)
        firing = np.exp(logs - logs.max(axis=0))
        conclusions = consequents[:, 1:] @ Z.T + consequents[:, :1]
        errors.append(np.mean(((firing * conclusions).sum(axis=0) / firing.sum(axis=0) - y) ** 2))
    return errors


def broadcast_fitness(candidates, Z, y):
    """The five layers as they are usually written."""
    errors = []
    for candidate in candidates:
        centres, log_widths = candidate[: 2 * RULES * INPUTS].reshape(2, RULES, INPUTS)
        consequents = candidate[2 * RULES * INPUTS :].reshape(RULES, INPUTS + 1)
        logs = -0.5 * (((Z[:, None] - centres) / np.exp(log_widths)) ** 2).sum(axis=2)
        firing = np.exp(logs - logs.max(axis=1, keepdims=True))
        conclusions = Z @ consequents[:, 1:].T + consequents[:, 0]
        errors.append(np.mean(((firing * conclusions).sum(axis=1) / firing.sum(axis=1) - y) ** 2))
    return errors


@pytest.mark.parametrize("n_rows", [66, 170_000])
@pytest.mark.parametrize(
    "fitness", [None, numpy_fitness, broadcast_fitness], ids=["qevo", "numpy-blas", "numpy"]
)
def test_population_fitness(benchmark, fitness, n_rows):
    benchmark.group = f"fitness of {POPULATION} candidates, {n_rows} rows"
    X, y = outbursts(n_rows)
    problem = paper_problem(X, y, RULES)
    candidates = np.random.default_rng(0).uniform(*problem.bounds.T, (POPULATION, len(problem.x0)))
    call = problem.kernel, candidates, *problem.args
    if fitness is not None:
        call = fitness, candidates, (X - X.mean(axis=0)) / X.std(axis=0), y
    expected = problem.loss(candidates)
    np.testing.assert_allclose(benchmark(*call), expected)


def toolbox_pso():
    """Seven rules with their own memberships, and 20 + 20 × 40 evaluations."""
    return anfis_toolbox.ANFISRegressor(
        n_mfs=RULES,
        rules=[(r,) * INPUTS for r in range(RULES)],
        optimizer="pso",
        optimizer_params={"swarm_size": POPULATION},
        epochs=GENERATIONS,
        random_state=0,
    )


@pytest.mark.parametrize(
    "model",
    [
        ANFISClassifier(training="paper", n_rules=RULES),
        ANFISClassifier(training="paper"),
        toolbox_pso(),
    ],
    ids=["qevo", "qevo-choosing-the-rule-count", "anfis-toolbox"],
)
def test_the_papers_whole_fit(benchmark, model):
    benchmark.group = "a whole fit of 820 evaluations, 66 rows"
    X, y = outbursts(66)
    benchmark.pedantic(model.fit, (X, y), rounds=9, warmup_rounds=1)


@pytest.mark.parametrize(
    "model",
    [
        ANFISRegressor(n_rules=16),
        anfis_toolbox.ANFISRegressor(n_mfs=2, mf_type="bell", epochs=500, random_state=0),
    ],
    ids=["qevo", "anfis-toolbox"],
)
@pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")
def test_mackey_glass(benchmark, model):
    benchmark.group = "Mackey-Glass, 16 rules"
    table = pd.read_csv(DATA / "clean" / "mackey_glass_jang.csv")
    X, y, train = table.iloc[:, :4].to_numpy(), table.iloc[:, 4].to_numpy(), table.split == "train"
    warm = isinstance(model, ANFISRegressor)
    benchmark.pedantic(model.fit, (X[train], y[train]), warmup_rounds=int(warm))
    error = np.sqrt(np.mean((model.predict(X[~train]) - y[~train]) ** 2))
    benchmark.extra_info["test RMSE"] = error
    print(f"\ntest RMSE {error:.5f}")
