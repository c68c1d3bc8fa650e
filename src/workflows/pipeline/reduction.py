"""Fewer training rows: the centres of k-means clusters."""

import numpy as np
import pandas as pd

from ...models.shared.scaling import Scaler
from ...numerics.arrays import Floats, Ints


def clusters(X: pd.DataFrame, strata: pd.Series | None, count: int) -> Ints:
    """Each row's cluster, with up to `count` in each stratum, and columns standardised there."""
    codes = np.zeros(len(X), int) if strata is None else pd.factorize(strata)[0]
    values, found = X.to_numpy(), np.empty(len(X), np.int64)
    for code in np.unique(codes):
        found[codes == code] = code * count + _k_means(values[codes == code], count)
    return found


def _k_means(X: Floats, count: int) -> Ints:
    from sklearn.cluster import KMeans

    distinct, inverse, repeats = np.unique(X, axis=0, return_inverse=True, return_counts=True)
    if len(distinct) <= count:
        return inverse.ravel()
    points = Scaler.standard(X).transform(distinct)
    return KMeans(count, random_state=0).fit_predict(points, sample_weight=repeats)[inverse.ravel()]
