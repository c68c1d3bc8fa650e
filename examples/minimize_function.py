"""Minimise one function three ways. One seed gives one answer; only the speed differs."""

import numba
import numpy as np

import qevo


def plain(x):
    return np.abs(x - 1.5).max()


def vectorised(X):
    return np.abs(X - 1.5).max(axis=1)


bounds = [(-5, 5)] * 10
print(qevo.minimize(plain, bounds, seed=0).fun)
print(qevo.minimize(vectorised, bounds, seed=0, vectorized=True).fun)
result = qevo.minimize(numba.njit(plain), bounds, seed=0)
print(result.fun, result.message)
result.history.plot().figure.savefig("convergence.png")
