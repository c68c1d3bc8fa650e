"""The front against a plain filter of everything that was evaluated."""

import tracemalloc

import moocore
import numpy as np
import pytest
from scipy.spatial import KDTree

import qevo
from qevo.optim import Optimizer


class Counting(Optimizer):
    """Its batches are only so many calls for the objective's next rows."""

    is_multiobjective = True

    def propose(self, problem):
        while True:
            yield problem.rng.random((250, 1))


def front_of(stream, **options):
    rest = iter(np.split(stream, range(250, len(stream), 250)))
    options |= {"n_objectives": stream.shape[1], "max_evals": len(stream), "vectorized": True}
    return qevo.pareto(lambda _: next(rest), [(0, 1)], optimizer=Counting(), seed=0, **options)


def on_a_sphere(count, m, seed=0):
    points = abs(np.random.default_rng(seed).normal(size=(count, m)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def as_set(F):
    return set(map(tuple, F.tolist()))


@pytest.mark.parametrize("m", [2, 3, 5, 10])
@pytest.mark.parametrize("digits", [1, 2, 16])  # few digits make ties and duplicates
def test_a_small_front_is_exactly_the_nondominated_set(m, digits):
    stream = (on_a_sphere(900, m) * np.random.default_rng(1).uniform(1, 1.2, (900, 1))).round(
        digits
    )
    front, expected = front_of(stream), as_set(moocore.filter_dominated(stream))
    assert as_set(front.F) == expected
    assert len(front) == len(expected)


@pytest.mark.parametrize("m", [2, 3, 6])
@pytest.mark.parametrize("drift", [0.01, 0.0, -0.01], ids=["improves", "stays", "worsens"])
def test_no_forgotten_point_dominates_a_thinned_front(m, drift):
    points = on_a_sphere(8_000, m)
    radii = 1 + drift * np.linspace(1, 0, len(points))[:, None] / 10 ** (3 - m if m < 4 else 0)
    # Each point comes again a little worse, by when it may have been thinned out.
    stream = np.vstack([points * radii, points * radii + 1e-9])
    front = front_of(stream, max_points=250)
    assert len(front) == 250
    assert as_set(front.F) <= as_set(moocore.filter_dominated(stream))
    assert front.F.min(axis=0).tolist() == stream.min(axis=0).tolist()


@pytest.mark.parametrize("m", [2, 3])
def test_thinning_is_even_however_the_points_crowd(m):
    points = on_a_sphere(20_000, m) ** np.r_[3, np.ones(m - 1)]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    units = 10.0 ** (4 * np.arange(m))
    kept = KDTree(front_of(points * units, max_points=100).F / units)
    gaps = kept.query(kept.data, 2)[0][:, 1]
    assert gaps.max() < 2.2 * gaps.min()
    assert kept.query(points)[0].max() < 1.5 * gaps.min()


def test_outliers_do_not_set_the_scale():
    line = np.linspace(0.001, 1, 2_000)
    stream = np.vstack([np.column_stack([line, (1 - line) ** 4]), [[0.000_999_9, 1e12]]])
    front, clean = front_of(stream, max_points=50), front_of(stream[:-1], max_points=50)
    assert front.knee().f == pytest.approx(clean.knee().f, abs=0.04)
    assert front.choose([1, 1]).f == pytest.approx(clean.choose([1, 1]).f, abs=0.04)


def test_huge_values_are_kept():
    stream = np.array([[-1e308, 1e308, 0], [1e308, -1e308, 0], [0, 0, 0], [1, 1, 1]] * 20)
    front = front_of(stream)
    assert as_set(front.F) == as_set(stream[:3])
    assert front.choose().f.tolist() == [0, 0, 0]


def test_memory_does_not_grow_with_the_budget():
    def peak(budget):
        tracemalloc.start()
        qevo.optim.RandomSearch().start([(0, 1)] * 5, n_objectives=3, max_evals=budget)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(10)
    assert peak(10**12) < 1.1 * peak(10**7)


def test_patience_ignores_points_that_only_fill_in_the_front():
    stream = np.vstack([on_a_sphere(500, 2) * 2, on_a_sphere(50_000, 2)])
    front = front_of(stream, patience=500)
    assert 1_500 < front.nfev < 10_000
    assert "patience" in front.message
