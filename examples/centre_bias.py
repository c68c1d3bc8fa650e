"""Does an optimiser owe its results to optima that lie at the centre of the box?"""

import numpy as np

from qevo.optim import centre_bias


def scaler(f, bounds, max_evals, seed):
    """Multiplying a point by a random factor pulls it toward the origin."""
    rng = np.random.default_rng(seed)
    best = rng.uniform(*np.transpose(bounds))
    while True:
        trials = best * rng.uniform(0.5, 1.2, (20, len(best)))
        best = trials[np.argmin(f(trials))]


for name, ratio in centre_bias([scaler, "irqga", "qpso"], runs=5).ratios.items():
    print(f"{name}: errors grow {ratio:.3g} times when the optimum leaves the centre")
