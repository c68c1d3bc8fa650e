"""Compare an optimiser of your own with qevo's and pymoo's, on shifted and rotated functions."""

import numpy as np

import qevo


def hill_climber(f, bounds, max_evals, seed):
    """A (1+1) evolution strategy. `f` counts its calls, and ends the loop at the budget."""
    rng, (low, high) = np.random.default_rng(seed), np.transpose(bounds)
    x, step = rng.uniform(low, high), 0.2 * (high - low)
    value = f(x)
    while True:
        trial = np.clip(x + step * rng.standard_normal(len(x)), low, high)
        if (found := f(trial)) < value:
            x, value, step = trial, found, step * 1.5
        else:
            step *= 0.9


study = qevo.benchmark(
    [hill_climber, "irqga", "qpso(pop_size=10)", "pymoo:pso"],
    functions=["sphere", "rastrigin", "ackley"],
    dim=5,
    runs=6,
    max_evals=600,
)
print(study)  # study.save("results") would write the HTML report, CSV files and LaTeX
