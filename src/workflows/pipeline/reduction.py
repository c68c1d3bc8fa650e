"""Fewer training rows: the centres of k-means clusters."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...models.shared.scaling import Scaler
from ...numerics.arrays import Flags, Floats, Ints

_SHARES_TRIED = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2)


@dataclass(frozen=True, eq=False)
class Clustering:
    """Up to `count` clusters in each stratum, on columns that are standardised there."""

    X: pd.DataFrame
    strata: pd.Series | None
    count: int

    def labels(self) -> Ints:
        """Each row's cluster."""
        found = np.empty(len(self.X), np.int64)
        for code, (rows, values) in enumerate(self._by_stratum()):
            found[rows] = code * self.count + _k_means(values, self.count)
        return found

    def sums_of_squares(self) -> pd.DataFrame:
        """Within the clusters, for counts from 1 to twice this one. Each takes a k-means."""
        counts = sorted({1, *(math.ceil(self.count * share) for share in _SHARES_TRIED)})
        table = pd.DataFrame({"centres": 0, "sum of squares": 0.0}, pd.Index(counts, name="count"))
        for _, values in self._by_stratum():
            points = pd.DataFrame(Scaler.standard(values).transform(values))
            for count in counts:
                by_cluster = points.groupby(_k_means(values, count))
                gaps = (points - by_cluster.transform("mean")).to_numpy()
                table.loc[count, "centres"] += by_cluster.ngroups
                table.loc[count, "sum of squares"] += (gaps**2).sum()
        squares = table["sum of squares"]
        return table.assign(share=squares / (squares[1] or 1.0))

    def _by_stratum(self) -> Iterator[tuple[Flags, Floats]]:
        values = self.X.to_numpy()
        codes = np.zeros(len(values), int) if self.strata is None else pd.factorize(self.strata)[0]
        for code in np.unique(codes):
            yield codes == code, values[codes == code]


def _k_means(X: Floats, count: int) -> Ints:
    from sklearn.cluster import KMeans

    distinct, inverse, repeats = np.unique(X, axis=0, return_inverse=True, return_counts=True)
    if len(distinct) <= count:
        return inverse.ravel()
    points = Scaler.standard(X).transform(distinct)
    return KMeans(count, random_state=0).fit_predict(points, sample_weight=repeats)[inverse.ravel()]
