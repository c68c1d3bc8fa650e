"""A compiled algorithm from outside the package needs no change inside it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import qevo
from qevo.numerics.jit import kernel, scalars
from qevo.numerics.rng import uniform
from qevo.optim.optimizer import CompiledOptimizer
from qevo.optim.population import Population, keep_best


class State(NamedTuple):
    particles: Population
    step: np.ndarray
    now: np.ndarray


@kernel
def ask(state, batch):
    axis = state.now[0].axis
    for j in range(len(state.step)):
        batch.points[0, j] = state.particles.points[0, j]
    batch.points[0, axis] += state.step[axis] * (uniform(batch.rng) - 0.5)
    return 1


@kernel
def tell(state, batch):
    keep_best(state.particles, batch, 0.0)
    state.now[0].axis = (state.now[0].axis + 1) % len(state.step)


@dataclass(frozen=True)
class CoordinateSearch(CompiledOptimizer):
    step: float = 0.2

    kernels = (ask, tell)

    def prepare(self, problem):
        start = Population.of(problem.sample(1))
        return State(start, np.full(problem.dim, self.step), scalars(axis=0)), 1


def minimize(**options):
    options |= {"optimizer": CoordinateSearch(), "max_evals": 300, "seed": 0}
    return qevo.minimize(lambda x: abs(x - 1).sum(), [(-5, 5)] * 3, **options)


def test_it_resumes_from_a_checkpoint_with_no_code_of_its_own(tmp_path):
    path = tmp_path / "run.ckpt"
    minimize(checkpoint=path, callback=lambda result: result.nfev == 100)
    assert minimize(checkpoint=path).fun == minimize().fun < 0.2


def test_it_joins_a_study_and_its_report(tmp_path):
    options = {"functions": "sphere", "dim": 3, "runs": 3, "max_evals": 500, "out": tmp_path}
    study = qevo.benchmark([CoordinateSearch(), "random"], **options)
    assert study.ranks == {"CoordinateSearch": 1, "random": 2}
    assert "step=0.2" in (tmp_path / "report.html").read_text(encoding="utf-8")
