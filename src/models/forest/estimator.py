"""Random forests that scikit-learn grows, kept as plain arrays so that they can be saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from ...checks import check_count, check_number
from ...numerics.jit import Floats
from ..base import Classifier, Estimator, MultiRegressor
from ..shared.names import input_names
from ..shared.scaling import Scaler
from ..shared.stored import AT_LEAST_ONE, StoredArrays
from .trees import Trees, mean_leaves

MAX_BYTES = 8e9
_FEWEST_BAGS = 50  # a third of fewer trees err clearly more than the whole forest
IMPORTANCE = "share of the fall in impurity"


@dataclass(kw_only=True, eq=False, repr=False)
class _Forest(Estimator):
    n_estimators: int = 100
    max_features: Any = 1.0
    max_depth: int | None = None
    min_samples_leaf: int = 1
    bootstrap: bool = True
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0

    _sklearn_class: ClassVar[Any]
    _block_cells = 2**20  # each tree is read again for each block

    def summary(self) -> str:
        return f"a forest of {len(self.trees_.roots)} tree(s) on {self.n_features_in_} input(s)"

    def input_importances(self) -> pd.Series:
        return pd.Series(self.feature_importances_, input_names(self), name=IMPORTANCE)

    def training_rows_kept(self) -> str:
        return "a forest's splits and leaves enclose single training rows, which can be rebuilt"

    def _grow(self, X: Floats, y: np.ndarray, width: int, sample_weight: ArrayLike | None) -> Any:
        """scikit-learn's forest. `width` is the number of values in a node."""
        forest = self._sklearn_class(**self.get_params())
        self._check_size(len(X), width)
        self._cover(X)
        forest.fit(self._scaled(X), y, sample_weight)
        self.feature_importances_ = forest.feature_importances_
        return forest

    def _check_size(self, n_rows: int, width: int) -> None:
        check_count("n_estimators", self.n_estimators, 1)
        least = check_number("min_samples_leaf", self.min_samples_leaf, 1e-12)
        if least < 1:  # a share of the rows
            least *= n_rows
        drawn = 0.632 if self.bootstrap else 1.0  # the share of rows in a tree's sample
        leaves = min(drawn * n_rows / least, 2.0 ** min(self.max_depth or 64, 64))
        if (size := self.n_estimators * 2 * leaves * (64 + 8 * width)) > MAX_BYTES:
            raise ValueError(
                f"{self.n_estimators} trees on {n_rows:,} rows can take {size / 1e9:.0f} GB, "
                f"and the limit is {MAX_BYTES / 1e9:.0f} GB; raise min_samples_leaf, or lower "
                "n_estimators or max_depth"
            )

    def _scaled(self, X: Floats) -> Floats:
        """scikit-learn splits single-precision values, and ignores steps below 1e-7."""
        low, median, high = self.input_spread_
        Z = X.clip(low, high) - median
        Z *= 2.0**20 / np.where(high > low, high - low, 1.0)
        return Z.astype(np.float32, order="C")

    def _outputs(self, rows: Floats) -> Floats:
        return mean_leaves(self.trees_, self._scaled(rows))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return (
            self.trees_._asdict() | super().to_arrays() | {"importances": self.feature_importances_}
        )

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        """`from_arrays` then follows the indices."""
        super().check_arrays(stored, n_inputs, n_outputs)
        n_nodes = len(stored.array("thresholds", AT_LEAST_ONE))
        stored.array("roots", range(1, n_nodes + 1), dtype=np.int64)
        stored.array("inputs", n_nodes, dtype=np.int64)
        stored.array("children", n_nodes, 2, dtype=np.int64)
        stored.array("values", n_nodes, n_outputs)
        stored.array("importances", n_inputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.trees_ = Trees(*(arrays[name] for name in Trees._fields))
        self.feature_importances_ = arrays["importances"]
        outputs: Any = getattr(self, "classes_", self.target_names_)
        self.trees_.check(self.n_features_in_, len(outputs))


@dataclass(kw_only=True, eq=False, repr=False)
class ForestRegressor(MultiRegressor, _Forest):
    """`RandomForestRegressor`, with its settings, as a kind that `qevo.save` takes.

    Several outputs count equally, whatever their units.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import ForestRegressor
    >>> X = np.random.default_rng(0).random((120, 2))
    >>> y = np.sin(3 * X[:, 0]) + X[:, 1]
    >>> model = ForestRegressor(n_estimators=20).fit(X[:100], y[:100])
    >>> model.score(X[100:], y[100:]) > 0.9
    True
    """

    _sklearn_class = RandomForestRegressor

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """`groups` and `times` say how rows are held out to measure the intervals."""
        X, Y = self._examples(X, y, sample_weight=sample_weight, groups=groups, times=times)
        scaler = Scaler.standard(Y)
        scaled = scaler.transform(Y)
        width = Y.shape[1]
        forest = self._grow(X, scaled if width > 1 else scaled[:, 0], width, sample_weight)
        samples = forest.estimators_samples_ if self.bootstrap and sample_weight is None else []
        self._bags = [np.packbits(np.bincount(drawn, minlength=len(X)) > 0) for drawn in samples]
        self.trees_ = Trees.taken_from(forest)
        self.trees_.values[...] *= scaler.scale
        self.trees_.values[...] += scaler.offset
        return self

    def _left_out_outputs(self, X: Floats) -> Floats | None:
        """Out of bag: the mean of the trees whose sample lacked the row."""
        if len(self._bags) < _FEWEST_BAGS:
            return None
        Z, counts = self._scaled(X), np.zeros((len(X), 1))
        sums = np.zeros((len(X), self.trees_.values.shape[1]))
        for k, bag in enumerate(self._bags):
            out = np.unpackbits(bag, count=len(X)) == 0
            tree = self.trees_._replace(roots=self.trees_.roots[k : k + 1])
            sums[out] += mean_leaves(tree, Z[out])
            counts[out] += 1
        return sums / counts if counts.all() else None


@dataclass(kw_only=True, eq=False, repr=False)
class ForestClassifier(Classifier, _Forest):
    """`RandomForestClassifier`, with its settings, as a kind that `qevo.save` takes.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import ForestClassifier
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> y = np.where(X.sum(axis=1) > 1, "outburst", "safe")
    >>> model = ForestClassifier(n_estimators=20).fit(X, y)
    >>> model.predict([[0.2, 0.3], [0.8, 0.7]]).tolist()
    ['safe', 'outburst']
    """

    max_features: Any = "sqrt"

    _sklearn_class = RandomForestClassifier

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """`y` has a label for each row."""
        X, y = self._examples(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.trees_ = Trees.taken_from(self._grow(X, codes, len(self.classes_), sample_weight))
        return self
