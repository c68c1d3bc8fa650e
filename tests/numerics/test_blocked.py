import numpy as np
import pytest
from scipy.linalg import cholesky, solve_triangular

from qevo.numerics import blocked
from qevo.numerics.jit import fitness_kernel

gram, eliminate = fitness_kernel(blocked.gram), fitness_kernel(blocked.eliminate)


@pytest.mark.parametrize(("size", "width"), [(4, 9), (8, 8), (28, 61)])
def test_gram_and_elimination_match_lapack(size, width):
    B = np.random.default_rng(size).normal(size=(size, width))
    matrix = np.hstack([np.zeros((size, size)), B])
    gram(matrix)
    np.testing.assert_allclose(np.triu(matrix[:, :size]), np.triu(B @ B.T), atol=1e-12)
    assert eliminate(matrix)
    U = cholesky(B @ B.T)
    np.testing.assert_allclose(np.triu(matrix[:, :size]), U, atol=1e-9)
    np.testing.assert_allclose(matrix[:, size:], solve_triangular(U, B, trans="T"), atol=1e-9)


def test_elimination_reports_a_matrix_that_is_not_positive():
    assert not eliminate(np.diag([1.0, 1.0, -1.0, 1.0]))
