"""Fit two rate constants to simulated readings of A → B → C, from a rough guess and no bounds."""

import numpy as np

import qevo

TIMES = np.linspace(0, 3000, 25)


def intermediate(rates):
    first, second = rates["first"], rates["second"]
    return first / (second - first) * (np.exp(-first * TIMES) - np.exp(-second * TIMES))


readings = intermediate({"first": 4e-3, "second": 7e-4})
readings += np.random.default_rng(0).normal(0, 0.01, len(TIMES))

fit = qevo.least_squares(
    lambda rates: intermediate(rates) - readings,
    {"first": (0, None), "second": (0, None)},
    x0={"first": 1e-2, "second": 1e-4},
    max_evals=300,
    seed=0,
)
for name, rate in fit.x.items():
    print(f"{name}: {rate:.3g} ± {fit.x_error[name]:.1g} per second")
