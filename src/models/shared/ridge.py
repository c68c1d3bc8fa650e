"""Ridge regression for many penalties at the price of one."""

from typing import NamedTuple, Self

import numpy as np

from ...numerics.arrays import Floats


class RidgePath(NamedTuple):
    """The least weighted sum of squares plus alpha × ‖slopes‖², for each alpha."""

    slopes: Floats
    """[alpha, input, output]"""
    intercepts: Floats
    """[alpha, output]"""

    @classmethod
    def fit(cls, Z: Floats, Y: Floats, weights: Floats, alphas: Floats) -> Self:
        roots = np.sqrt(weights)[:, None]
        centre, mean = np.average(Z, 0, weights), np.average(Y, 0, weights)
        U, s, Vt = np.linalg.svd(roots * (Z - centre), full_matrices=False)
        rank = np.count_nonzero(s > 1e-10 * s[0])
        shrinkage = s[:rank] / (s[:rank] ** 2 + alphas[:, None])
        slopes = Vt[:rank].T @ (shrinkage[:, :, None] * (U[:, :rank].T @ (roots * (Y - mean))))
        return cls(slopes, mean - centre @ slopes)

    def predict(self, Z: Floats) -> Floats:
        """[alpha, row, output]"""
        return Z @ self.slopes + self.intercepts[:, None]
