import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from qevo.optim.study import statistics


def test_holm_on_a_worked_example():
    adjusted = statistics.holm(np.array([0.01, 0.04, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_rejects_what_the_step_down_procedure_does(p_values):
    rejected = 0
    for p in sorted(p_values):
        if p * (len(p_values) - rejected) >= 0.05:
            break
        rejected += 1
    assert np.sum(statistics.holm(np.array(p_values)) < 0.05) == rejected


def test_verdicts_are_the_rivals_and_exact_p_values_are_corrected():
    base = np.arange(6.0)
    scores = np.array([[base - 10, base, base + 0.5, base + 10]])
    verdicts, p_values, _ = statistics.rank_sums(scores, reference=1)
    assert verdicts.tolist() == [[1, 0, 0, -1]]
    assert p_values[0, [0, 3]] == pytest.approx(3 * 2 / math.comb(12, 6))
    assert math.isnan(p_values[0, 1])


def test_equal_scores_tie_and_failures_lose():
    scores = np.array([[np.zeros(10), np.zeros(10), np.full(10, np.inf)]])
    assert statistics.rank_sums(scores, 0).verdicts.tolist() == [[0, 0, -1]]


def test_equal_optimisers_seldom_differ_on_a_function():
    scores = np.random.default_rng(0).lognormal(size=(200, 4, 12))
    assert statistics.rank_sums(scores, 0).verdicts.any(axis=1).mean() < 0.08


def test_friedman_matches_scipy_on_the_medians():
    scores = np.random.default_rng(0).random((9, 4, 5)) + 0.2 * np.arange(4)[:, None]
    ranks, p_value = statistics.friedman(scores)
    medians = np.median(scores, axis=2)
    assert ranks == pytest.approx(1 + medians.argsort().argsort().mean(axis=0))
    assert p_value == pytest.approx(stats.friedmanchisquare(*medians.T).pvalue)
    assert math.isnan(statistics.friedman(np.zeros((3, 3, 2)))[1])


def test_targets_are_counted_from_1e2_to_1e_minus_8():
    errors = np.array([np.inf, 101, 100, 0.9, 0.0])
    assert statistics.targets_reached(errors) * 51 == pytest.approx([0, 0, 1, 11, 51])


def test_too_few_runs_are_known():
    assert [statistics.enough_runs(runs, 6) for runs in (4, 5)] == [False, True]


@pytest.mark.parametrize("runs", [1, 2, 5, 8, 9, 30])
@pytest.mark.parametrize("decimals", [0, 9])
def test_p_values_are_scipys_with_and_without_ties(runs, decimals):
    rng = np.random.default_rng(runs)
    scores = (rng.normal(size=(10, 2, runs)) + rng.normal(size=(10, 2, 1))).round(decimals)
    expected = np.nan_to_num([stats.mannwhitneyu(*pair).pvalue for pair in scores], nan=1)
    assert statistics.rank_sums(scores, 0).uncorrected[:, 1] == pytest.approx(expected)


@pytest.mark.parametrize("optimizers", [3, 4, 7, 15])
def test_friedman_allows_for_ties(optimizers):
    scores = np.random.default_rng(0).poisson(1 + np.arange(optimizers), (30, optimizers))
    expected = stats.friedmanchisquare(*scores.T).pvalue
    assert statistics.friedman(scores[..., None])[1] == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("k", [2, 4, 15, 40])
def test_the_critical_difference_follows_the_studentized_range(k):
    q = stats.studentized_range.ppf(0.95, k, np.inf) / math.sqrt(2)
    expected = q * math.sqrt(k * (k + 1) / (6 * 14))
    assert statistics.critical_difference(14, k) == pytest.approx(expected, rel=1e-4)


def test_bars_join_only_the_longest_runs_of_close_ranks():
    ranks = np.array([1.0, 1.5, 1.9, 2.6, 5.0])
    assert statistics.indistinct_groups(ranks, 1.0) == [(0, 2), (2, 3)]
