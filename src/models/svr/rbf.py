"""The SVR that the octane paper compares its forest with."""

from typing import Any, Self

import numpy as np
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

from ...numerics.arrays import Floats


class MinMaxSVR(SVR):
    """scikit-learn's SVR, untuned, on inputs that are scaled to [0, 1] by the training rows.

    The target is standardised, since `C` and `epsilon` are in its units.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.scaler_ = MinMaxScaler().fit(X)
        self.mean_, self.deviation_ = np.mean(y), np.std(y) or 1.0
        standard = (y - self.mean_) / self.deviation_
        return super().fit(self.scaler_.transform(X), standard, sample_weight)

    def predict(self, X: Any) -> Floats:
        return self.mean_ + self.deviation_ * super().predict(self.scaler_.transform(X))
