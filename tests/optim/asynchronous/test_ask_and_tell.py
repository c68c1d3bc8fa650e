from dataclasses import dataclass

import numpy as np
import pytest

import qevo
from qevo import Choice, Integer, Permutation, Real
from qevo.optim import Optimizer
from qevo.optim.registry import OPTIMIZERS, get_optimizer

BOX = [(-5, 5)] * 3


def bowl(x):
    return float(np.sum((x - 1) ** 2))


def drive(function, bounds, optimizer, width=8, lost=0.0, **options):
    """Keeps `width` points out, and tells a random one. Also returns all that was asked."""
    search = get_optimizer(optimizer).start(bounds, asynchronous=True, seed=0, **options)
    rng, out, asked = np.random.default_rng(1), [], []
    while out or not search.done:
        if not search.done:
            new = list(search.ask(width - len(out)))
            out, asked = out + new, asked + new
            assert len(out) == width or search.done
        if out and (x := out.pop(rng.integers(len(out)))) is not None and rng.random() >= lost:
            found = function(x)
            parts = found if options.get("n_constraints") else (found,)
            search.tell(*([part] for part in parts), points=[x])
    return search.result(), asked


@pytest.mark.parametrize(
    "name", [name for name in OPTIMIZERS if name not in ("nsga2", "annealing")]
)
def test_every_optimiser_gives_new_points_on_demand_and_keeps_its_budget(name):
    result, asked = drive(bowl, BOX, name, max_evals=120, x0=[4.0, 4.0, 4.0], noisy=False)
    assert result.nfev == len(asked) == len(np.unique(asked, axis=0)) == 120
    assert asked[0].tolist() == [4, 4, 4]
    assert result.fun == min(map(bowl, asked)) == bowl(result.x)
    assert result.message == "used all 120 evaluations (max_evals)"


@dataclass(frozen=True)
class Checked(Optimizer):
    """Thinks in generations, and fails if it is told anything false."""

    def propose(self, problem):
        points = problem.sample(10)
        while True:
            told = yield points
            heard = np.isfinite(told.values)
            assert np.array_equal(told.points, points)
            assert np.allclose(told.values[heard], [bowl(10 * u - 5) for u in points[heard]])
            elite = told.points[told.order[:4]]
            points = problem.rng.normal(elite[0], elite.std(axis=0), points.shape).clip(0, 1)


@pytest.mark.parametrize("optimizer", [Checked(), "lshade", "auto"], ids=str)
def test_a_search_makes_progress_though_a_fifth_of_its_points_never_return(optimizer):
    result, asked = drive(bowl, BOX, optimizer, width=16, lost=0.2, max_evals=1_000)
    assert len(asked) == 1_000
    assert 700 < result.nfev < 900
    assert result.fun < 0.02  # random search reaches about 0.5
    assert f"{1_000 - result.nfev} points have not been told" in result.message


def test_auto_solves_a_mixed_constrained_design_with_a_hundred_points_out():
    def design(p):
        price = {"a": 3, "b": 1, "c": 2}[p["kind"]]
        return price * (p["x"] + p["y"]) + (p["n"] - 7) ** 2, [4 - p["x"] * p["y"]]

    space = {"kind": Choice([*"abc"]), "n": Integer(1, 30, log=True), "x": (0, 9), "y": Real(1, 9)}
    result, _ = drive(design, space, "auto", width=100, max_evals=1_500, n_constraints=1)
    assert result.fun == pytest.approx(4, rel=1e-4)


@pytest.mark.parametrize("name", ["auto", "qpso", "random"])
def test_a_small_discrete_space_is_covered_once(name):
    result, asked = drive(bowl, [Integer(0, 4)] * 3, name, max_evals=500, noisy=False)
    assert len(asked) == len(np.unique(asked, axis=0)) == 125
    assert result.message == "evaluated all 125 points of the space"


def test_permutations_stay_valid_and_improve():
    def disorder(order):
        return float(abs(order - np.arange(8)).sum())

    result, asked = drive(disorder, Permutation(8), "auto", max_evals=600)
    assert np.all(np.sort(asked, axis=1) == np.arange(8))
    assert result.fun <= 2


def test_noise_is_found_and_the_value_reported_is_a_fresh_mean():
    rng = np.random.default_rng(0)
    result, asked = drive(lambda x: bowl(x) + rng.normal(), BOX, "auto", max_evals=1_000)
    assert len(asked) == 1_000
    assert "mean of" in result.message
    assert abs(result.fun - bowl(result.x)) < 3 * result.fun_error < 0.6
    assert bowl(result.x) < 1


@pytest.mark.parametrize(
    ("bounds", "ending"),
    [(BOX, {"patience": 40}), (BOX, {"target": -1}), ([Integer(0, 2)] * 2, {})],
)
def test_a_noisy_search_that_ends_early_reports_a_fresh_mean_too(bounds, ending):
    rng = np.random.default_rng(0)
    result, _ = drive(lambda x: bowl(x) + rng.normal(), bounds, "auto", 2, max_evals=900, **ending)
    assert result.nfev < 900
    assert abs(result.fun - bowl(result.x)) < 3 * result.fun_error


def test_points_are_matched_through_rounding_and_may_be_the_users_own():
    search = get_optimizer("random").start(BOX, asynchronous=True, max_evals=9, maximize=True)
    X = search.ask(8)
    search.tell([3, 1, 2], points=X[:3].astype(np.float32))
    assert search.size == 5
    assert np.array_equal(search.result().x, X[0])
    with pytest.raises(ValueError, match=r"points\[1\] has been told already"):
        search.tell([9, 9], points=X[[4, 0]])
    with pytest.raises(ValueError, match=r"points\[0\] is 7.0, which is outside"):
        search.tell([9], points=[[7, 0, 0]])
    assert search.result().nfev == 3

    search.tell([4], points=[[1, 1, 1]])
    assert search.done
    with pytest.raises(ValueError, match="no room"):
        search.tell([9], points=[[2, 2, 2]])
    search.tell(np.zeros(5), points=X[3:])
    assert (search.result().fun, search.result().nfev) == (4, 9)


def test_a_resumed_search_takes_results_for_points_that_were_out(tmp_path):
    options = {"asynchronous": True, "max_evals": 20, "seed": 0, "checkpoint": tmp_path / "c"}
    search = get_optimizer("qpso").start(BOX, **options)
    X = search.ask(6)
    search.tell([bowl(x) for x in X[:2]], points=X[:2])
    del search
    search = get_optimizer("qpso").start(BOX, **options)
    search.tell([bowl(x) for x in X[2:]], points=X[2:])
    rest = search.ask(100)
    search.tell([bowl(x) for x in rest])
    assert len(np.unique([*X, *rest], axis=0)) == search.result().nfev == 20


def test_a_search_in_batches_says_what_ask_n_and_points_need():
    search = qevo.optim.RandomSearch().start(BOX)
    with pytest.raises(ValueError, match="asynchronous=True"):
        search.ask(3)
    with pytest.raises(ValueError, match="asynchronous=True"):
        search.tell([1], points=search.ask()[:1])
