"""The descent and its parts, against SciPy, a plain twin or a closed form."""

import numba
import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

import qevo
from qevo.optim.local import bfgs, subproblem


@numba.njit
def update(state, H):
    return bfgs.update(state, H, True)


@numba.njit
def solve_step(qp):
    return subproblem.solve_step(qp)


@given(st.integers(1, 7), st.integers(0, 5), st.integers(0, 999))
def test_the_sqp_step_is_scipys(dim, count, seed):
    rng = np.random.default_rng(seed)
    qp, root, x = (
        subproblem.new_subproblem(dim, count),
        rng.normal(size=(dim, dim)),
        rng.random(dim),
    )
    hessian = root @ root.T + 0.1 * np.eye(dim)
    qp.inverse_hessian[:], qp.gradients[:] = (
        np.linalg.inv(hessian),
        rng.normal(size=(count + 1, dim)),
    )
    g, A = qp.gradients[0], qp.gradients[1:]
    c = -A @ (rng.random(dim) - x) - 0.1 * rng.random(count)
    qp.residuals[:] = np.concatenate([c, x - 1, -x])
    assert solve_step(qp)
    expected = scipy.optimize.minimize(
        lambda p: g @ p + p @ hessian @ p / 2,
        np.zeros(dim),
        method="SLSQP",
        tol=1e-14,
        bounds=np.column_stack([-x, 1 - x]),
        constraints={"type": "ineq", "fun": lambda p: -A @ p - c},
    )
    np.testing.assert_allclose(qp.step, expected.x, atol=1e-5)


@pytest.mark.parametrize("count", [0, 150, 400])
def test_the_sqp_step_is_optimal_with_hundreds_of_active_rows(count):
    rng, dim = np.random.default_rng(count), 200
    qp, root = subproblem.new_subproblem(dim, count), rng.normal(size=(dim, dim))
    qp.inverse_hessian[:] = H = root @ root.T / dim + 0.1 * np.eye(dim)
    for _ in range(2):  # the second solve starts from an active set that is wrong
        qp.gradients[:] = rng.normal(size=(count + 1, dim))
        A = np.vstack([qp.gradients[1:], np.eye(dim), -np.eye(dim)])
        qp.residuals[:] = c = -0.02 * rng.random(len(A))
        assert solve_step(qp)
        slack = A @ qp.step + c
        assert (qp.multipliers > 0).sum() > 140
        assert slack.max() < 1e-9
        assert qp.multipliers.min() >= 0
        np.testing.assert_allclose(qp.multipliers * slack, 0, atol=1e-8)
        np.testing.assert_allclose(qp.step, -H @ (qp.gradients[0] + qp.multipliers @ A), atol=1e-7)


@given(st.integers(1, 9), st.integers(1, 12), st.integers(0, 999))
def test_the_inverse_hessian_is_that_of_bfgs_from_the_latest_scale(dim, steps, seed):
    rng, state, H = np.random.default_rng(seed), bfgs.new_bfgs(dim), np.eye(dim)
    state.initial[:] = H
    S = rng.normal(size=(steps, dim))
    Y = S * rng.uniform(1, 30, dim)
    for s, y in zip(S, Y, strict=True):
        state.s[:], state.y[:], state.predicted[:] = s, y, y
        assert update(state, H)
    expected = state.now[0]["gamma"] * np.eye(dim)
    for s, y in zip(S, Y, strict=True):
        V = np.eye(dim) - np.outer(y, s) / (s @ y)
        expected = V.T @ expected @ V + np.outer(s, s) / (s @ y)
    np.testing.assert_allclose(H, expected, atol=1e-10)


@pytest.mark.parametrize("guess", [True, False])
@pytest.mark.parametrize(("coupling", "bounds"), [(50, (-3, 3)), (50, (0, 0.6)), (0.02, (-3, 3))])
def test_two_hundred_variables_cost_little_more_than_with_l_bfgs_b(coupling, bounds, guess):
    signal = np.sin(np.linspace(0, 9, 200)) + 0.3 * np.random.default_rng(0).normal(size=200)
    x0, bounds = np.full(200, 0.3), [bounds] * 200

    def f(x):
        return np.cosh(x - signal).sum() + coupling * np.diff(x) @ np.diff(x)

    peer = scipy.optimize.minimize(f, x0, method="L-BFGS-B", bounds=bounds)
    options = {"x0": x0 if guess else None, "target": peer.fun * (1 + 1e-7), "seed": 0}
    result = qevo.minimize(f, bounds, max_evals=40_000, **options)
    assert result.fun <= options["target"]
    assert result.nfev <= 1.5 * peer.nfev


def test_three_hundred_active_constraints_take_a_few_gradients():
    def f(x):
        return x @ x, 1 - x[:-1] - x[1:]

    result = qevo.minimize(f, [(-5, 5)] * 302, n_constraints=301, max_evals=2_000, seed=0)
    assert result.success
    assert result.fun == pytest.approx(302 / 4, rel=1e-9)


@pytest.mark.parametrize("max_evals", [1_000, 1_050])
def test_sqp_ends_on_a_feasible_point_when_the_budget_cuts_it_short(max_evals):
    costs = np.random.default_rng(0).uniform(1, 10, 100)

    def f(x):
        return x @ costs, [x @ x - 100]

    result = qevo.minimize(f, [(-5, 5)] * 100, n_constraints=1, max_evals=max_evals, seed=0)
    assert result.success
    assert result.fun == pytest.approx(-10 * np.linalg.norm(costs), rel=1e-2)


@pytest.mark.parametrize("surcharge", [1e4, np.nan])
@pytest.mark.parametrize("seed", range(3))
def test_sqp_follows_an_equality_along_a_jump(surcharge, seed):
    rng = np.random.default_rng(seed)
    costs, tiers = rng.uniform(1, 2, 6), np.r_[rng.uniform(1, 2, 2), [10] * 4]
    balance = {"type": "eq", "fun": lambda x: x.sum() - 0.005 * x @ x - 20}

    def f(x):
        return x**2 @ costs + (surcharge if (x > tiers).any() else 0)

    below_tiers, x0 = np.column_stack([0 * tiers, tiers]), [0.5, 0.5, 4.9, 4.9, 4.9, 4.8]
    peer = scipy.optimize.minimize(
        lambda x: x**2 @ costs, x0, bounds=below_tiers, constraints=balance
    )
    result = qevo.minimize(f, [(0, 10)] * 6, x0=x0, constraints=balance, max_evals=600, seed=seed)
    assert result.success
    assert result.fun == pytest.approx(peer.fun, rel=1e-5)


@pytest.mark.parametrize("name", ["g17", "g21"])
def test_the_hard_equality_problems_of_cec_2006(name):
    problem = pytest.importorskip("pymoo.problems").get_problem(name)
    result = qevo.minimize(problem, equality_tol=1e-4, seed=0)
    assert result.success
    assert result.fun == pytest.approx(problem.pareto_front().min(), rel=1e-4)
