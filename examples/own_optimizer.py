"""Add an algorithm in plain NumPy: the cross-entropy method."""

from dataclasses import dataclass

import qevo
from qevo.optim import Optimizer


@dataclass(frozen=True)
class CrossEntropy(Optimizer):
    pop_size: int = 60
    elite: int = 15

    def propose(self, problem):
        points = problem.sample(self.pop_size)
        while True:
            told = yield points
            elite = told.points[told.order[: self.elite]]
            points = problem.rng.normal(elite.mean(axis=0), 1.2 * elite.std(axis=0), points.shape)


result = qevo.minimize(
    lambda x: ((x - 1) ** 2).sum(),
    [(-5, 5)] * 5,
    optimizer=CrossEntropy(),
    constraints=lambda x: x[0] - 0.5,
    seed=0,
)
print(result.x, result.fun)
