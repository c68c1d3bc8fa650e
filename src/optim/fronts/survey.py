"""The first few evaluations of several objectives, which show what kind of search they need."""

from collections.abc import Generator

import numpy as np

from ...numerics.arrays import Floats
from ..problem import Problem, Told
from .equalities import POINTS_NEEDED

_MOST_BATCHES = 8


class Survey:
    """Evaluates `x0` and random points: one to repeat as a test for noise, or enough to show an
    equality. `noisy` is what is known of the noise beforehand."""

    is_compiled, is_multiobjective, estimate = False, True, None

    def __init__(self, noisy: bool | None, known: Told) -> None:
        self.noisy, self.told = noisy, known
        self.tested: tuple[Floats, list[float]] | None = None
        """A random point that worked, with its objectives and then its constraints."""

    def suited_to(self, problem: Problem) -> "Survey":
        return self

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        wanted, given = POINTS_NEEDED if problem.n_constraints > 1 else 1, problem.x0
        for _ in range(_MOST_BATCHES):
            told = yield np.vstack([given, problem.rng.random((wanted, problem.dim))])
            self.told = _joined(self.told, told)
            outputs = np.hstack([told.objectives, told.residuals])
            worked = len(given) + np.flatnonzero(np.isfinite(outputs[len(given) :]).all(axis=1))
            if len(worked):
                self.tested = told.points[worked[:1]], outputs[worked[0]].tolist()
            wanted, given = wanted - len(worked), given[:0]
            if not wanted:
                return


def _joined(first: Told, second: Told) -> Told:
    """Each point once."""
    if not len(first.points):
        return second
    fields = ("points", "values", "violations", "residuals", "objectives")
    arrays = {key: np.concatenate([getattr(first, key), getattr(second, key)]) for key in fields}
    kept = np.sort(np.unique(arrays["points"], axis=0, return_index=True)[1])
    arrays = {key: array[kept] for key, array in arrays.items()}
    return Told(**arrays, order=np.lexsort([arrays["values"], arrays["violations"]]))
