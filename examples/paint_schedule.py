"""The order in which to paint 25 batches, and the oven's speed. The numbers are made up.

A change of colour needs cleaning, above all from dark to light. Late batches are fined.
"""

import numpy as np

import qevo
from qevo import Permutation

rng = np.random.default_rng(0)
darkness, hours, due = rng.random(25), rng.uniform(1, 3, 25), rng.uniform(10, 60, 25)


def cost(x):
    order, speed = x["order"], x["speed"]
    steps = np.diff(darkness[order], prepend=0.0)
    cleaning = np.where(steps < 0, -4 * steps, steps)
    ends = np.cumsum(cleaning + hours[order] / speed)
    fines = 5 * np.maximum(ends - due[order], 0).sum()
    return 20 * cleaning.sum() + fines + 100 * speed**2


space = {"order": Permutation(25), "speed": (0.8, 1.5)}
by_due_date = {"order": np.argsort(due), "speed": 1.2}
result = qevo.minimize(cost, space, x0=by_due_date, max_evals=10_000, seed=0)
print(f"by due date: {cost(by_due_date):.0f}; best found: {result.fun:.0f}")
print(result.x)
