import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.spatial.distance import pdist

import qevo
from qevo.optim import Auto, Choice, Integer, Kriging, Real
from qevo.optim.algorithms.kriging.acquisition import log_expected_improvement
from qevo.optim.algorithms.kriging.encoding import Encoding
from qevo.optim.algorithms.kriging.process import GaussianProcess
from qevo.optim.space import Space

SPACE = {"x": Real(1e-3, 1e3, log=True), "n": Integer(1, 30), "kind": Choice(["a", "b", "c"])}


def bowl(point):
    if point["n"] > 25:
        return np.nan
    return np.log10(point["x"] / 5) ** 2 + (point["n"] - 9) ** 2 / 50 + (point["kind"] != "b")


def test_it_beats_random_search_on_a_mixed_space_with_failures():
    ours, chance = (
        np.median(
            [qevo.minimize(bowl, SPACE, optimizer=o, max_evals=50, seed=s).fun for s in range(7)]
        )
        for o in ("kriging", "random")
    )
    assert ours < chance / 100


@pytest.mark.parametrize("objective", [np.sum, lambda x: 1.0, lambda x: np.nan])
@pytest.mark.parametrize("budget", [1, 7, 150])
def test_it_keeps_to_the_budget_and_the_seed(objective, budget):
    options = {"optimizer": Kriging(batch_size=4), "max_evals": budget, "seed": 1}
    first, second = (qevo.minimize(objective, [(-1, 2)] * 3, **options) for _ in range(2))
    assert first.nfev == budget
    assert first.x.tolist() == second.x.tolist()


def test_it_heeds_constraints():
    options = {"optimizer": "kriging", "max_evals": 30, "seed": 0}
    found = qevo.minimize(np.sum, [(0, 2)] * 2, constraints=lambda x: 1 - x.prod(), **options)
    assert found.success
    assert found.fun == pytest.approx(2, abs=1e-3)


METALS = {"steel": (1.0, 2.0), "titanium": (9.0, 8.0), "brass": (3.0, 1.0), "alloy": (1.5, 5.0)}
BARS = {"metal": Choice(list(METALS)), "n": Integer(1, 8), "width": Real(0.2, 5)}
BEST_BARS = 1.5 * 40 / 5 + 0.5 * 2  # two bars of alloy, each 2 wide


def bars(p):
    price, strength = METALS[p["metal"]]
    area = p["n"] * p["width"] ** 2
    return price * area + 0.5 * p["n"], [40 / (strength * area) - 1, p["width"] - 2.2]


def fitted(function, bounds=((1, 3), (0, 1)), count=40):
    encoding = Encoding(Space(list(bounds)))
    points = np.random.default_rng(0).random((count, len(bounds)))
    outputs = np.column_stack(function(*points.T))
    process = GaussianProcess(encoding, np.arange(outputs.shape[1]) > 0)
    process.fit(points, outputs, steps=30)
    return process


def test_each_output_finds_its_own_idle_variable():
    lengths = fitted(lambda x, y: [np.sin(9 * x), np.sin(9 * y)]).lengths
    assert lengths[0, 1] > 5 * lengths[0, 0]
    assert lengths[1, 0] > 5 * lengths[1, 1]


def test_a_power_law_is_learned_from_a_few_points_despite_gaps():
    def law(x, y):
        return [(1 + 19 * x) ** 3 / (1 + 9 * y) ** 2]

    process = fitted(lambda x, y: [np.where(x > 0.9, np.nan, *law(x, y))], [(1, 20), (1, 10)], 14)
    points = np.random.default_rng(1).random((50, 2))
    truth = process.transform(np.column_stack(law(*points.T)))
    assert process.predict(points)[0] == pytest.approx(truth, abs=0.01)


def test_the_bound_agrees_with_predictions_and_finite_differences():
    process = fitted(lambda x, y: [np.sin(9 * x * y), np.cos(7 * x + y)], count=12)
    point, kappa = np.array([0.3, 0.6]), np.array([-1.0, 2.0])
    (values, gradient), (mean, std) = process.bound(point, kappa), process.predict(point[None])
    assert values == pytest.approx(mean[0] + kappa * std[0], abs=1e-6)
    differences = approx_fprime(point, lambda x: process.bound(x, kappa)[0], 1e-6)
    assert gradient == pytest.approx(differences, rel=1e-3, abs=1e-3)


def test_believing_a_point_removes_its_doubt_and_keeps_the_mean():
    process = fitted(lambda x, y: [np.sin(9 * x * y)], count=12)
    points = np.random.default_rng(1).random((5, 2))
    mean, std = process.predict(points)
    process.believe(points[:2])
    new_mean, new_std = process.predict(points)
    assert new_mean == pytest.approx(mean)
    assert np.all(new_std[:2] <= process.noise_std)
    assert np.all(new_std <= std)


@pytest.mark.parametrize("gain", [-12.0, -1.0, 0.0, 3.0])
def test_expected_improvement_is_its_closed_form(gain):
    expected = gain * stats.norm.cdf(gain / 2) + 2 * stats.norm.pdf(gain / 2)
    found = log_expected_improvement(np.array([gain]), np.array([2.0]))
    assert found == pytest.approx(np.log(expected))


@pytest.mark.parametrize("budget", [40, 201, 800, 1600])
def test_auto_solves_a_mixed_design_on_either_side_of_each_threshold(budget):
    result = qevo.minimize(bars, BARS, n_constraints=2, max_evals=budget, seed=0)
    assert result.fun == pytest.approx(BEST_BARS, rel=1e-3)
    assert result.nfev == budget


def test_auto_keeps_the_last_digits_of_a_smooth_constrained_problem():
    options = {"constraints": lambda x: 1 - x.prod(), "max_evals": 150, "seed": 0}
    assert qevo.minimize(np.sum, [(0, 2)] * 3, **options).fun == pytest.approx(3, abs=1e-8)


def test_auto_learns_from_known_results():
    options = {"n_constraints": 2, "seed": 0}
    earlier = qevo.minimize(bars, BARS, optimizer="random", max_evals=40, **options)
    result = qevo.minimize(bars, BARS, known=earlier, max_evals=12, **options)
    assert result.fun == pytest.approx(BEST_BARS, rel=0.01)
    assert earlier.fun > 1.05 * BEST_BARS


def test_running_points_are_not_proposed_again():
    search = Auto().start(
        BARS, max_evals=64, n_constraints=2, seed=0, asynchronous=True, noisy=False
    )
    running, seen = search.ask(8), []
    while running:
        seen.append(point := running.pop(len(running) // 2))
        value, limits = bars(point)
        search.tell([value], [limits], points=[point])
        if len(seen) + len(running) < 64:
            running += search.ask(1)
    assert pdist(Space(BARS).rows_of(seen)).min() > 0
    assert search.result().fun == pytest.approx(BEST_BARS, rel=0.01)


def test_auto_notices_noise_and_reports_a_mean():
    rng = np.random.default_rng(0)
    result = qevo.minimize(lambda p: bowl(p) + rng.normal(0, 0.1), SPACE, max_evals=100, seed=0)
    assert result.fun == pytest.approx(bowl(result.x), abs=4 * result.fun_error)
    assert bowl(result.x) < 0.3


def test_a_constraint_may_be_only_a_flag():
    options = {"optimizer": "kriging", "max_evals": 50, "seed": 0}
    found = qevo.minimize(
        np.sum, [(0, 2)] * 2, constraints=lambda x: 1.0 * (x.prod() < 1), **options
    )
    assert found.success
    assert found.fun < 2.1


def test_auto_still_descends_from_a_guess_among_mostly_continuous_variables():
    space, options = [Integer(-5, 5), *[(-5, 5)] * 3], {"max_evals": 60, "seed": 0}
    found = qevo.minimize(lambda x: sum((x - 1) ** 2), space, x0=[1, 1.1, 0.9, 1.2], **options)
    assert found.fun < 1e-8


def test_a_constraint_is_modelled_when_most_points_lie_on_it():
    rng, encoding = np.random.default_rng(0), Encoding(Space([(0, 1)] * 2))
    points, others = rng.random((60, 2)), rng.random((50, 2))
    points[20:, 0] = 0.5 + 0.02 * rng.random(40)
    points[20:, 1] = points[20:, 0] ** 2 + 1e-7 * rng.standard_normal(40)
    process = GaussianProcess(encoding, np.array([True]))
    process.fit(points, points[:, :1] ** 2 - points[:, 1:], 12)
    truth = process.transform(others[:, :1] ** 2 - others[:, 1:])
    assert abs(process.predict(others)[0] - truth).mean() < 0.02


def test_it_seldom_goes_back_to_where_evaluations_failed():
    def slope(x):
        return np.nan if x[0] < 0.15 else ((x - 0.6) ** 2 + 0.05 * np.sin(12 * x)).sum()

    runs = (
        qevo.minimize(slope, [(0, 1)] * 3, optimizer="kriging", max_evals=60, seed=seed)
        for seed in range(3)
    )
    assert sum(run.evaluations.value.isna().sum() for run in runs) <= 16
