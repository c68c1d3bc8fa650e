"""A compiled algorithm from outside the package needs no change inside it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import qevo
from qevo.files import read_archive, write_archive
from qevo.numerics.jit import kernel, scalars
from qevo.numerics.rng import uniform
from qevo.optim.invariants import Constant
from qevo.optim.optimizer import CompiledOptimizer
from qevo.optim.population import Population, keep_best
from qevo.optim.saving.checkpoint import VERSION


class State(NamedTuple):
    particles: Population  # a name that is constant in QPSO, and not here
    step: Constant[np.ndarray]
    now: np.ndarray

    def invariants(self, batch, waiting):
        yield 0 <= self.now[0]["axis"] < len(self.step)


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


def test_it_resumes_from_a_checkpoint_that_its_own_invariants_guard(tmp_path):
    path = tmp_path / "run.ckpt"
    minimize(checkpoint=path, callback=lambda result: result.nfev == 100)
    header, arrays = read_archive(path, "checkpoint", VERSION)
    assert "state.step" not in arrays["search"].dtype.names  # a constant is rebuilt
    assert minimize(checkpoint=path).fun == minimize().fun < 0.2

    arrays["search"]["state.now"]["axis"] = 3
    write_archive(path, "checkpoint", VERSION, header, arrays)
    with pytest.raises(ValueError, match="damaged"):
        minimize(checkpoint=path)


def test_it_joins_a_study_and_its_report(tmp_path):
    options = {"functions": "sphere", "dim": 3, "runs": 3, "max_evals": 500, "out": tmp_path}
    study = qevo.benchmark([CoordinateSearch(), "random"], **options)
    assert study.ranks == {"CoordinateSearch": 1, "random": 2}
    assert "step=0.2" in (tmp_path / "report.html").read_text(encoding="utf-8")
