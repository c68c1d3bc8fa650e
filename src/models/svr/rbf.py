"""The SVR that the octane paper compares its forest with."""

from typing import Any, Self

from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

from ...numerics.arrays import Floats


class MinMaxSVR(SVR):
    """scikit-learn's SVR, untuned, on inputs that are scaled to [0, 1] by the training rows."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.scaler_ = MinMaxScaler().fit(X)
        return super().fit(self.scaler_.transform(X), y, sample_weight)

    def predict(self, X: Any) -> Floats:
        return super().predict(self.scaler_.transform(X))
