import numpy as np
import pytest
from scipy import optimize

import qevo

T = np.linspace(0, 5000, 30)
Y = 2e5 * np.exp(-7e-4 * T) + 300 + np.random.default_rng(0).normal(0, 500, len(T))
GUESS = [1e5, 1e-3, 100]
OPTIONS = {"max_evals": 300, "seed": 0}


def decay(t, size, rate, floor):
    return size * np.exp(-rate * t) + floor


def residuals(p):
    with np.errstate(all="ignore"):
        return decay(T, *p) - Y


@pytest.mark.parametrize(
    "options",
    [
        {"x0": GUESS},
        {"x0": GUESS, "bounds": [(0, None), (0, 1e6), (-1e9, 1e9)]},
        {"bounds": [(0, 1e6), qevo.Real(1e-6, 1, log=True), (-1e3, 1e3)]},
    ],
)
def test_the_fit_and_its_covariance_are_curve_fits(options):
    best, covariance = optimize.curve_fit(decay, T, Y, GUESS)
    calls = []
    fit = qevo.least_squares(lambda p: calls.append(p) or residuals(p), **options, **OPTIONS)
    assert (fit.nfev, fit.fun) == (len(calls), pytest.approx(np.sum(residuals(fit.x) ** 2)))
    assert fit.x == pytest.approx(best, rel=1e-4)
    assert fit.covariance == pytest.approx(covariance, rel=1e-3)
    assert fit.x_error == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-3)


def test_every_way_to_run_gives_one_result(tmp_path):
    expected = qevo.least_squares(residuals, x0=GUESS, **OPTIONS)
    saved = {"checkpoint": tmp_path / "run.ckpt", "log": tmp_path / "log.csv"}
    qevo.least_squares(residuals, x0=GUESS, callback=lambda r: r.nfev > 9, **saved, **OPTIONS)
    for function, options in [
        (residuals, saved),
        (residuals, {"on_error": "worst"}),
        (lambda p: residuals(p).reshape(5, 6), {}),
        (lambda P: np.array([residuals(p) for p in P]), {"vectorized": True}),
    ]:
        fit = qevo.least_squares(function, x0=GUESS, **options, **OPTIONS)
        assert (fit.x.tolist(), fit.x_error.tolist()) == (
            expected.x.tolist(),
            expected.x_error.tolist(),
        )
    assert len(saved["log"].read_text(encoding="utf-8").splitlines()) == 1 + 300


def test_it_leaves_the_local_minimum_that_holds_scipy():
    t = np.linspace(0, 3, 40)

    def wave(p):
        return p[0] * np.sin(p[1] * t) - 2 * np.sin(9 * t)

    bounds = [(0, 5), (0, 15)]
    assert optimize.least_squares(wave, [1, 2], bounds=np.transpose(bounds)).cost > 10
    assert qevo.least_squares(wave, bounds, x0=[1, 2], max_evals=1000, seed=0).x == pytest.approx(
        [2, 9]
    )


def test_a_simulator_with_a_coarse_tolerance_is_still_fitted():
    fit = qevo.least_squares(lambda p: residuals(p).round(), x0=GUESS, **OPTIONS)
    best, covariance = optimize.curve_fit(decay, T, Y, GUESS)
    assert np.all(abs(fit.x - best) < 0.5 * np.sqrt(covariance.diagonal()))


def test_a_bound_holds_and_parameters_that_only_count_together_are_undetermined():
    space = {"a": (0, 9), "b": (0, 9), "c": (-9, 1), "fixed": (2, 2)}
    t = np.arange(6.0)
    fit = qevo.least_squares(lambda p: p["a"] * p["b"] * t + p["c"] - (3 * t + 4), space, **OPTIONS)
    assert fit.x["c"] == 1
    assert [fit.x_error[name] for name in ("a", "b", "fixed")] == [np.inf, np.inf, 0]
    assert 0 < fit.x_error["c"] < np.inf


def test_constraints_and_whole_numbers_are_kept():
    bounds = [qevo.Integer(0, 5), (0, 5)]
    fit = qevo.least_squares(lambda p: p - 2.4, bounds, constraints=lambda p: p[1] - 1, **OPTIONS)
    assert fit.x == pytest.approx([2, 1])
    assert np.isnan(fit.x_error).all()


@pytest.mark.filterwarnings("ignore:invalid value")
def test_failures_rank_last_and_bad_residuals_are_named():
    fit = qevo.least_squares(lambda p: np.sqrt(p) - 2, [(-9, 9)] * 2, **OPTIONS)
    assert fit.x == pytest.approx([4, 4])
    with pytest.raises(TypeError, match="as residuals"):
        qevo.least_squares(lambda p: "text", x0=[1])
    with pytest.raises(ValueError, match="must give"):
        qevo.least_squares(lambda p: [1] * (1 + (p[0] > 1)), x0=[1])


def test_one_nan_may_stand_for_all_even_at_the_guess():
    fit = qevo.least_squares(
        lambda p: np.nan if p[0] < 2 else p - 3, [(0, 9)] * 2, x0=[1, 1], **OPTIONS
    )
    assert fit.x == pytest.approx([3, 3])


@pytest.mark.parametrize("noise", [1e-4, 100])
def test_a_stochastic_model_gets_true_errors_or_none(noise):
    best, covariance = optimize.curve_fit(decay, T, Y, GUESS)
    rng, errors = np.random.default_rng(0), np.sqrt(covariance.diagonal())
    fit = qevo.least_squares(
        lambda p: residuals(p) + noise * rng.normal(size=len(T)), x0=GUESS, seed=0
    )
    assert np.all(abs(fit.x - best) < errors)
    assert np.isnan(fit.x_error).all() if noise > 1 else fit.x_error == pytest.approx(errors, 0.1)
