"""The kernels' arithmetic and random numbers, against NumPy and SciPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from qevo.numerics import elementary, lanes, linalg, rng

GENERATOR = np.random.default_rng(0)


def mapped(function):
    @numba.njit
    def apply(values):
        return np.array([function(value) for value in values])

    return apply


@pytest.mark.parametrize(
    ("name", "x", "absolute"),
    [
        ("exp", GENERATOR.uniform(-700, 700, 10_000), 0),
        ("log", np.exp(GENERATOR.uniform(-700, 700, 10_000)), 0),
        ("log", GENERATOR.uniform(0.5, 2, 10_000), 0),
        ("tanh", GENERATOR.normal(0, 10, 10_000), 1e-15),
        ("sin", GENERATOR.uniform(-1e4, 1e4, 10_000), 1e-15),
        ("cos", GENERATOR.uniform(-50, 50, 10_000), 1e-14),
    ],
)
def test_elementary_functions(name, x, absolute):
    ours = mapped(getattr(elementary, name))(x)
    np.testing.assert_allclose(ours, getattr(np, name)(x), rtol=1e-15, atol=absolute)


def test_exp_saturates_and_keeps_nan():
    ours = mapped(elementary.exp)(np.array([-np.inf, 0.0, np.inf, np.nan]))
    np.testing.assert_allclose(ours, np.exp([-708, 0, 708, np.nan]), rtol=1e-15)


def bits(seed, count):
    @numba.njit
    def draw_all(state):
        return np.array([rng.draw(state) for _ in range(count)])

    return draw_all(np.array([seed], np.uint64))


def test_the_stream_is_splitmix64():
    assert bits(0, 3)[1:].tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


@pytest.mark.parametrize("name", ["uniform", "normal", "cauchy"])
def test_distributions(name):
    sample = mapped(getattr(rng, f"as_{name}"))(bits(1, 200_000))
    assert stats.kstest(sample, name.replace("normal", "norm")).pvalue > 0.01
    assert stats.spearmanr(sample[1:], sample[:-1]).pvalue > 0.01


def test_filled_tables_are_uniform_and_independent_in_pairs():
    table = np.full((1002, 201), -1.0)
    rng.fill_uniforms(np.array([5], np.uint64), table, 1001)
    assert np.all(table[-1] == -1)
    cells = table[:-1].ravel()
    assert 0 < cells.min() < cells.max() < 1
    for lag in (1, 201, len(cells) // 2):
        counts = np.histogram2d(cells[lag:], cells[:-lag], 16, [(0, 1)] * 2)[0]
        assert stats.chisquare(counts.ravel()).pvalue > 0.001


add_product, add_gram, cholesky, solve, invert = map(
    numba.njit, [linalg.add_product, linalg.add_gram, linalg.cholesky, linalg.solve, linalg.invert]
)


@given(st.integers(1, 70), st.integers(0, 5), st.integers(0, 99))
def test_products_and_solves_at_every_length_leave_the_rest_alone(n, first, seed):
    generator = np.random.default_rng(seed)
    rows, weights = generator.normal(size=(n + 3, n + first)), generator.normal(size=n + 3)
    target = np.ones(n + 8)
    add_product(target[:n], weights, rows, first)
    np.testing.assert_allclose(
        target, np.append(1 + weights @ rows[:, first:], [1] * 8), atol=1e-12
    )

    matrix = rows[:, :n].T @ rows[:, :n]
    factor, solution = matrix.copy(), weights[:n].copy()
    assert cholesky(factor, n)
    np.testing.assert_allclose(factor, np.linalg.cholesky(matrix).T, atol=1e-9)
    solve(factor, solution, n)
    np.testing.assert_allclose(solution, np.linalg.solve(matrix, weights[:n]), atol=1e-7)
    assert not cholesky(-matrix, n)

    inverse = np.full((n, n), np.nan)
    invert(inverse, factor, np.zeros(n))
    np.testing.assert_allclose(inverse @ matrix, np.eye(n), atol=1e-7)

    gram = np.ones((n + 2, n + 9))
    add_gram(gram, 0.5, weights, rows, n)
    expected = 0.5 + rows[:, :n].T @ (weights[:, None] * rows[:, :n])
    np.testing.assert_allclose(np.triu(gram[:n, :n]), np.triu(expected), atol=1e-11)
    assert np.all(gram[n:] == 1)
    assert np.all(gram[:, n:] == 1)


@pytest.mark.parametrize("as_with_avx512", [False, True])
def test_steps_cover_a_row_and_nothing_more(as_with_avx512, monkeypatch):
    monkeypatch.setattr(lanes, "_masks_are_free", lambda _: as_with_avx512)

    @numba.njit
    def double(target, source):
        for j in lanes.steps(len(target)):
            lanes.store(target, j, 2.0 * lanes.load(source, j))

    for length in range(18):
        target = np.full(length + 16, -1.0)
        double(target[8 : 8 + length], np.arange(length, dtype=float))
        assert target.tolist() == [-1] * 8 + list(range(0, 2 * length, 2)) + [-1] * 8
