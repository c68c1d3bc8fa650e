"""The 3σ rule as a pipeline step."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ...checks import check_number
from ...numerics.jit import Floats


class SigmaClipper(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Clip each column to its training mean ± `sigmas` standard deviations.

    Examples
    --------
    >>> from qevo.models import SigmaClipper
    >>> SigmaClipper(sigmas=3).fit([[-1], [1]]).transform([[2], [10]]).tolist()
    [[2.0], [3.0]]
    """

    def __init__(self, sigmas: float = 3.0) -> None:
        self.sigmas = sigmas

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn each column's limits, `low_` and `high_`."""
        values = validate_data(self, X, dtype=np.float64)
        margin = check_number("sigmas", self.sigmas, 1e-3, 1e3) * values.std(axis=0)
        self.low_, self.high_ = values.mean(axis=0) - margin, values.mean(axis=0) + margin
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Move each value that is beyond a limit to that limit."""
        check_is_fitted(self)
        return np.clip(validate_data(self, X, dtype=np.float64, reset=False), self.low_, self.high_)
