"""Each kernel beside a slow, obvious twin."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from qevo.fuzzy import Premises, SugenoSystem, extraction, paper_problem
from qevo.fuzzy.consequents import (
    Ridge,
    compiled_leave_one_out,
    design,
    kernel_tables,
    left_out_outputs,
)
from qevo.fuzzy.gradient import Projected, hybrid_learning
from qevo.fuzzy.inference import population_mse
from qevo.fuzzy.k_means import k_means
from qevo.fuzzy.smoothness import penalty_factors, population_error
from qevo.models.shared.examples import Examples
from qevo.numerics.blocked import in_blocks


def random_system(rng, n_rules, n_inputs, bell, order=1, n_outputs=2):
    shape = n_rules, n_inputs
    slopes = bell * rng.uniform(0.4, 3, shape)
    premises = Premises(rng.normal(size=shape), rng.uniform(0.7, 2, shape), slopes)
    return SugenoSystem(premises, rng.normal(size=(n_outputs, n_rules, 1 + order * n_inputs)))


def random_rows(rng, n_rows, n_inputs=3):
    Z = rng.normal(size=(n_rows, n_inputs))
    return Examples(Z, np.sin(Z[:, :2] * Z[:, -1:]), rng.uniform(0.5, 1.5, n_rows))


def five_layers(system, x):
    centres, widths, slopes = vars(system.premises).values()
    u = np.abs(x - centres) / widths
    firing = np.where(slopes > 0, 1 / (1 + u ** (2 * slopes)), np.exp(-(u**2) / 2)).prod(axis=1)
    conclusions = system.consequents @ np.append(1, x)[: system.consequents.shape[2]]
    return conclusions @ firing / firing.sum()


@given(st.integers(1, 300), st.integers(1, 9), st.integers(1, 6), st.booleans(), st.integers(0, 1))
def test_inference_and_fitness_follow_the_five_layers(n_rows, n_rules, n_inputs, bell, order):
    rng = np.random.default_rng(n_rows)
    system = random_system(rng, n_rules, n_inputs, bell, order)
    X, Y, weights = rng.normal(size=(n_rows, n_inputs)), rng.random((n_rows, 2)), rng.random(n_rows)
    expected = np.array([five_layers(system, x) for x in X])
    np.testing.assert_allclose(system.predict(X), expected, atol=1e-11)

    candidate = np.append(system.premises.pack(), system.consequents)
    blocks = map(in_blocks, (X, Y, weights[:, None] / weights.sum()))
    errors = population_mse(np.tile(candidate, (3, 1)), *blocks, *system.consequents.shape[1:])
    np.testing.assert_allclose(errors, np.average(((expected - Y) ** 2).mean(1), weights=weights))


def test_a_far_row_takes_its_nearest_rule_where_plain_firing_underflows():
    premises = Premises(np.array([[0.0], [1.0]]), np.full((2, 1), 0.01), np.zeros((2, 1)))
    system = SugenoSystem(premises, np.array([[[3.0], [7.0]]]))
    np.testing.assert_allclose(system.predict([[-1e4], [1e4]]), [[3], [7]])


def test_thousands_of_bells_among_gaussians_do_not_overflow():
    slopes = np.array([np.resize([1.0, 2.0, 0.0], 3000)] * 2)
    centres = np.ones((2, 3000))
    centres[1, 0] = 0.0  # so one membership is 1, where the other rule's is ½
    strengths = Premises(centres, np.ones((2, 3000)), slopes).strengths(np.zeros((1, 3000)))
    np.testing.assert_allclose(strengths, [[1 / 3], [2 / 3]])


def test_mismatched_shapes_never_reach_a_kernel():
    system = random_system(np.random.default_rng(0), 3, 2, False)
    with pytest.raises(ValueError, match="rows of 2 inputs"):
        system.predict(np.zeros((4, 3)))
    with pytest.raises(ValueError, match="do not fit"):
        SugenoSystem(system.premises, np.zeros((1, 4, 3)))


@pytest.mark.parametrize("own_slopes", [True, False])
@pytest.mark.parametrize("n_rules", [2, 30], ids=["tall", "wide"])
def test_leave_one_out_equals_refitting_without_each_row(n_rules, own_slopes):
    rng = np.random.default_rng(1)
    premises, rows = random_system(rng, n_rules, 3, True).premises, random_rows(rng, 21)
    penalties = rng.uniform(0.1, 1, (n_rules + 1, 4)) * penalty_factors(n_rules, 4, own_slopes)
    refitted = [
        Ridge(premises, rows.take(np.delete(np.arange(21), i)), penalties).system.predict(z[None])[
            0
        ]
        for i, z in enumerate(rows.X)
    ]
    np.testing.assert_allclose(left_out_outputs(premises, rows, penalties), refitted, atol=1e-9)


@pytest.mark.parametrize("own_slopes", [True, False])
@pytest.mark.parametrize("n_rules", [2, 30], ids=["tall", "wide"])
def test_the_search_scores_leave_one_out_and_marginal_likelihood(n_rules, own_slopes):
    rng = np.random.default_rng(8)
    premises, rows = random_system(rng, n_rules, 3, True).premises, random_rows(rng, 21)
    penalties, total = penalty_factors(n_rules, 4, own_slopes), rows.weights.sum()
    regressors, Y = design(premises, rows, penalties), rows.Y * np.sqrt(rows.weights)[:, None]
    covariance = np.eye(21) + regressors.T / penalties[np.isfinite(penalties)] @ regressors
    precision, log_determinant = np.linalg.inv(covariance), np.linalg.slogdet(covariance)[1]
    marginal = (Y * (precision @ Y)).sum() * np.exp(log_determinant / total)
    one_minus_h = np.diag(precision)
    left_out = ((precision @ Y / one_minus_h[:, None]) ** 2).sum()
    left_out *= np.exp(-0.3 * np.average(np.log(one_minus_h), weights=rows.weights))
    expected = np.exp(np.average(np.log([marginal, left_out]), weights=[150, total])) / (2 * total)

    args = *kernel_tables(rows), *premises.for_kernels(), penalties
    assert compiled_leave_one_out(*args)[2] == pytest.approx(log_determinant)
    found = population_error(np.zeros((1, 8)), *args, np.empty((0, 0)), np.zeros((2, 8)))
    assert found[0] == pytest.approx(expected)


def test_consequents_recover_a_known_system_across_chunks():
    rng = np.random.default_rng(2)
    system, Z = random_system(rng, 4, 3, False), rng.normal(size=(2500, 3))
    rows = Examples(Z, system.predict(Z), np.ones(2500))
    found = Ridge(system.premises, rows, np.full((5, 4), 1e-9)).system
    np.testing.assert_allclose(found.consequents, system.consequents, atol=1e-6)


@pytest.mark.parametrize("bell", [False, True])
def test_the_gradient_matches_finite_differences(bell):
    rng = np.random.default_rng(3)
    premises, rows = random_system(rng, 3, 3, bell).premises, random_rows(rng, 40)

    def at(x):
        return Projected(premises, rows, np.full((4, 4), 0.1), x)

    x = premises.pack()
    numeric = [(at(x - step).loss - at(x + step).loss) / 4e-6 for step in 1e-6 * np.eye(len(x))]
    np.testing.assert_allclose(at(x).negative_gradient(), numeric, atol=1e-6)
    np.testing.assert_allclose(at(x).normal_equations()[1], numeric, atol=1e-6)


def test_hybrid_learning_lowers_the_error_and_keeps_a_grid_a_grid():
    rows, penalties = random_rows(np.random.default_rng(4), 200), np.full((9, 4), 1e-6)
    grid = extraction.on_grid(rows.X, 2)
    learned = hybrid_learning(grid, rows, penalties, 30)
    before, after = (Projected(p, rows, penalties, p.pack()).loss for p in (grid, learned))
    assert after < 0.8 * before
    assert [len(set(column)) for column in learned.centres.T] == [2, 2, 2]


@pytest.mark.parametrize("threshold", [1e-4, 0.05, 0.6])
def test_coverage_makes_a_rule_of_each_row_that_fires_too_little(threshold):
    Z = np.random.default_rng(5).normal(size=(80, 4))
    centres = [Z[0]]
    for z in Z[1:]:
        if sum(np.exp(-((z - centre) ** 2).sum() / 2) for centre in centres) < threshold:
            centres.append(z)
    np.testing.assert_array_equal(extraction.by_threshold(Z, threshold).centres, centres)
    premises, found = extraction.by_coverage(Z, len(centres))
    assert len(premises) == len(centres)
    assert found <= threshold * 1.002


def test_the_papers_problem_has_112_parameters_in_the_stated_box():
    rng = np.random.default_rng(6)
    problem = paper_problem(rng.lognormal(size=(66, 5)), rng.integers(3, size=66))
    reach = np.repeat([0.5, np.log(2), 0.5], [35, 35, 42])
    np.testing.assert_allclose(problem.bounds - problem.x0[:, None], np.outer(reach, [-1, 1]))
    nudged = problem.x0 + np.append(np.zeros(70), rng.normal(0, 0.01, 42))
    assert problem.loss(problem.x0) < problem.loss(nudged)  # the start is least squares


def test_solving_consequents_holds_no_design_of_every_row():
    rng = np.random.default_rng(7)
    premises, rows = random_system(rng, 20, 3, False).premises, random_rows(rng, 50_000)
    Ridge(premises, rows.take(slice(99)), np.ones((21, 4)))
    tracemalloc.start()
    Ridge(premises, rows, np.ones((21, 4)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * 84 * 8 / 10


@pytest.mark.parametrize(("n_rows", "count"), [(40, 1), (60, 20), (900, 32)])
def test_k_means_finds_scikit_learns_clusters(n_rows, count):
    Z = np.random.default_rng(count).normal(size=(n_rows, 4))
    centres, labels = k_means(Z, count, seed=3)
    peer = KMeans(count, n_init=1, max_iter=30, random_state=3).fit(Z)
    np.testing.assert_allclose(centres, peer.cluster_centers_, atol=1e-12)
    np.testing.assert_array_equal(labels, peer.labels_)
