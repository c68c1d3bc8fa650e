import numpy as np
import pytest

import qevo
from qevo import Choice, Integer
from qevo.optim import Auto

BOX = [(-5, 5)] * 3


def bowl(x):
    return 10 + np.sum((x - 1) ** 2)


def with_noise(function, deviation, seed):
    rng = np.random.default_rng(seed)
    return lambda x: function(x) + deviation * rng.normal()


@pytest.mark.parametrize("deviation", [1e-2, 2])
def test_auto_finds_noise_and_reports_a_value_that_comes_true(deviation):
    results = [
        qevo.minimize(with_noise(bowl, deviation, seed), BOX, max_evals=2000, seed=seed)
        for seed in range(12)
    ]
    scores = [(result.fun - bowl(result.x)) / result.fun_error for result in results]
    assert abs(np.mean(scores)) < 1
    assert 0.5 < np.std(scores) < 1.6
    assert np.median([bowl(result.x) for result in results]) < 10 + 0.1 * deviation


def test_a_lucky_value_wins_no_discrete_search():
    space = {"n": Integer(0, 9), "kind": Choice(["a", "b", "c"])}
    for seed in range(5):
        f = with_noise(lambda p: -abs(p["n"] - 4) - (p["kind"] != "b"), 2, seed)
        result = qevo.maximize(f, space, max_evals=3000, seed=seed)
        assert result.x == {"n": 4, "kind": "b"}
        assert abs(result.fun) < 3 * result.fun_error < 1
        assert result.history.best.max() == result.fun


@pytest.mark.parametrize(
    ("objective", "bounds"),
    [(lambda x: bowl(x) + np.sin(1e12 * x[0]), BOX), (bowl, [Integer(0, 4)] * 3)],
    ids=["rough", "discrete"],
)
def test_an_objective_that_repeats_itself_is_not_noisy(objective, bounds):
    values = []
    result = qevo.minimize(lambda x: values.append(objective(x)) or values[-1], bounds, seed=0)
    assert (result.fun, result.fun_error) == (min(values), 0)
    assert result.nfev == len(values) == (6000 if bounds is BOX else 5**3 + 1)


def test_a_lucky_value_does_not_pass_for_the_answer_of_a_run_cut_short():
    result = qevo.minimize(with_noise(bowl, 1, 0), BOX, seed=0, callback=lambda r: r.nfev > 500)
    assert np.isnan(result.fun_error)
    assert "probably too good" in result.message


def test_noise_and_constraints_with_a_checkpoint(tmp_path):
    options = {"max_evals": 1500, "seed": 0, "n_constraints": 1}
    results = []
    for path, batches in [(None, 10**6), (tmp_path / "run.ckpt", 23)]:
        f, search = with_noise(bowl, 0.5, 0), None
        while search is None or not search.done:
            search = Auto().start(BOX, checkpoint=path, **options)
            while not search.done:
                X = search.ask()
                search.tell([f(x) for x in X], 2 - X[:, 0])
                if search.nit % batches == 0:
                    break
        results.append(search.result())
    assert results[0].fun == results[1].fun == pytest.approx(11, abs=0.6)
    assert results[0].x[0] >= 2


def test_noise_in_a_count_or_in_a_constraint_is_found():
    rng, options = np.random.default_rng(0), {"max_evals": 1000}
    counts = [
        qevo.minimize(lambda x: rng.poisson(bowl(x) / 5), BOX, seed=k, **options) for k in range(10)
    ]
    assert all("noisy" in result.message for result in counts)
    limit = with_noise(lambda x: x.sum() - 1, 0.3, 0)
    assert "noisy" in qevo.minimize(bowl, BOX, constraints=limit, seed=0, **options).message


def test_jitter_the_size_of_rounding_changes_no_method():
    result = qevo.minimize(with_noise(bowl, 1e-6, 0), BOX, max_evals=1000, seed=0)
    assert (result.fun_error, result.fun) == (0, pytest.approx(10, abs=1e-4))


def test_a_target_ends_a_noisy_run_soon_after():
    result = qevo.minimize(with_noise(bowl, 1, 0), BOX, max_evals=10**5, target=10.5, seed=0)
    assert result.message.startswith("reached the target")
    assert result.nfev < 1000


def test_a_discrete_search_resumes_in_its_test_for_noise(tmp_path):
    options = {"max_evals": 126, "seed": 0, "checkpoint": tmp_path / "run.ckpt"}
    qevo.minimize(bowl, [Integer(0, 4)] * 3, callback=lambda _: True, **options)
    assert "all 125 points" in qevo.minimize(bowl, [Integer(0, 4)] * 3, **options).message
