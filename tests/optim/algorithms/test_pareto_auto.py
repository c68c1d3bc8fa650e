import moocore
import numpy as np
import pytest

import qevo
from qevo import Integer
from qevo.optim import functions
from qevo.optim.algorithms.multiobjective.archive import absorb, new_archive, tidy


def archive_of(objectives, capacity):
    count, m = objectives.shape
    archive = new_archive(capacity, 1, np.zeros((5, m)), m)
    absorb(archive, objectives, objectives, np.zeros(count))  # each point is its own objectives
    tidy(archive)
    return archive, archive.now["size"].item()


def gap(F, front):
    ideal, span = front.min(axis=0), np.ptp(front, axis=0)
    found, best = (moocore.hypervolume((points - ideal) / span, ref=1.1) for points in (F, front))
    return 1 - found / best


@pytest.mark.parametrize("m", [2, 3, 5])
def test_a_small_archive_holds_the_non_dominated_points(m):
    objectives = np.random.default_rng(m).integers(0, 20, (25, m)) * np.logspace(-6, 6, m)
    archive, size = archive_of(objectives, 100)
    assert sorted(archive.points[:size].tolist()) == sorted(
        moocore.filter_dominated(objectives).tolist()
    )


@pytest.mark.parametrize("m", [2, 3, 4])
def test_a_members_box_is_dominated_by_it_alone(m):
    points = np.vstack([np.eye(m), np.random.default_rng(0).dirichlet(np.ones(m), 25)])
    archive, size = archive_of(points, 100)
    exact = moocore.hv_contributions(archive.points[:size], ref=1.1)
    assert size == len(points)
    assert np.all(archive.volumes[:size] <= exact + 1e-12)
    assert m > 2 or archive.volumes[:size] == pytest.approx(exact)


def test_a_full_archive_stays_even():
    x = np.random.default_rng(0).random(2_000) ** 3
    archive, size = archive_of(np.column_stack([x, 1 - x]), 40)
    assert size == 40
    assert np.diff(np.sort(archive.points[:size, 0])).max() < 2.5 / 40


@pytest.mark.parametrize(
    ("name", "most"),
    [("zdt2", 0.005), ("zdt3", 0.02), ("dtlz5", 0.01), ("tnk", 0.02), ("dtlz4", 0.1)],
)
def test_concave_disconnected_degenerate_and_biased_fronts(name, most):
    f = functions.get(name, 8)
    assert gap(f.pareto(max_evals=2_000, seed=0).F, f.front()) < most


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e6, 0), (1e-6, 0), (1, 1e6)])
def test_a_tilted_narrow_valley_in_any_units(factor, offset):
    rng = np.random.default_rng(0)
    A = np.logspace(0, 2, 8)[:, None] * np.linalg.qr(rng.standard_normal((8, 8)))[0]
    ends, t = rng.uniform(-3, 3, (2, 8)), np.linspace(0, 1, 2_000)

    def valleys(x):
        return (((x - ends) @ A.T) ** 2).sum(axis=1) * [1, factor] + [0, offset]

    front = np.array([valleys(ends[0] + share * (ends[1] - ends[0])) for share in t])
    found = qevo.pareto(valleys, [(-5, 5)] * 8, n_objectives=2, max_evals=2_000, seed=0)
    assert gap(found.F, front) < 0.005


@pytest.mark.parametrize(("name", "most"), [("bnh", 0.01), ("tnk", 0.08), ("dtlz2", 0.25)])
def test_a_hundred_evaluations_outline_the_front(name, most):
    f = functions.get(name, 5)
    assert gap(f.pareto(max_evals=100, seed=0).F, f.front()) < most


def test_failures_penalties_and_a_constant_objective_do_not_mislead_it():
    def fragile(x):
        if x[2] > 0.8:
            return np.nan, np.nan, 7
        return (
            (1e30, 1e30, 7) if x[1] > 0.8 else (x[0], 1 - x[0] + (x[1:] - 0.6) @ (x[1:] - 0.6), 7)
        )

    t = np.linspace(0, 1, 2_000)
    for budget, most in [(200, 0.05), (2_000, 0.005)]:
        found = qevo.pareto(fragile, [(0, 1)] * 3, n_objectives=3, max_evals=budget, seed=0)
        assert gap(found.F[:, :2], np.column_stack([t, 1 - t])) < most


@pytest.mark.parametrize(("name", "most"), [("auto", 0.1), ("irqga", 0.3), ("nsga2", 0.5)])
def test_an_order_is_searched_beside_a_number(name, most):
    def tour(x):
        return np.abs(np.diff(x["order"])).sum() / 11 + x["t"], 1 - x["t"]

    space = {"order": qevo.Permutation(12), "t": (0, 1)}
    found = qevo.pareto(tour, space, n_objectives=2, optimizer=name, max_evals=3_000, seed=0)
    assert np.median(found.F.sum(axis=1)) < 2 + most  # about 5.3 at random


@pytest.mark.parametrize("name", ["auto", "irqga", "nsga2"])
def test_a_small_region_that_does_not_fail_is_found(name):
    def fragile(x):
        return (x[0], 2 - x[0]) if x[1:].min() > 0.9 else (np.nan, np.nan)

    found = qevo.pareto(
        fragile, [(0, 1)] * 3, n_objectives=2, optimizer=name, max_evals=2_000, seed=0
    )
    assert np.ptp(found.F[:, 0]) > 0.9


def test_a_knapsack_comes_near_its_exact_front():
    profits, weights = np.split(np.random.default_rng(0).integers(10, 100, (3, 16)), [2])
    bits = (np.arange(2**16)[:, None] >> np.arange(16)) & 1
    room = weights.sum() // 2
    front = moocore.filter_dominated(-bits[bits @ weights[0] <= room] @ profits.T)
    found = qevo.pareto(
        lambda x: (-profits @ x, weights @ x - room),
        [Integer(0, 1)] * 16,
        n_objectives=2,
        n_constraints=1,
        max_evals=2_000,
        seed=0,
    )
    assert gap(found.F, front) < 0.05


@pytest.mark.parametrize("name", ["auto", "irqga", "nsga2"])
@pytest.mark.parametrize("budget", [300, 700])
def test_known_results_are_bred_from(name, budget):
    f = functions.get("zdt1", 30)
    known = np.zeros((200, 30))
    known[:, 0] = np.linspace(0, 1, 200)
    known = known, f.objective(known, *f.args)
    found = f.pareto(optimizer=name, known=known, max_evals=budget, seed=0)
    last = found.evaluations.filter(regex=r"^x").to_numpy()[-50:]
    assert np.median(last[:, 1:].mean(axis=1)) < 0.01  # 0.5 at random
    assert np.unique(last[:, 0].round(2)).size > 20
