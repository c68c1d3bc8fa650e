"""Random forests that scikit-learn grows, kept as plain arrays so that they can be saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from ...checks import check_count, check_number
from ...numerics.jit import Floats, Ints
from ..base import Classifier, Estimator, MultiRegressor
from ..shared.decisions import class_ranks, require_order
from ..shared.directions import Constraints, read_directions, warn_if_contradicted
from ..shared.examples import Examples
from ..shared.likelihood import Gaussian, Likelihood, Ordinal
from ..shared.names import input_names
from ..shared.ordinal import check_link, class_probabilities
from ..shared.scaling import Scaler
from ..shared.stored import AT_LEAST_ONE, StoredArrays
from ..shared.weights import weighted_rows
from .trees import Trees, mean_leaves

MAX_BYTES = 8e9
_FEWEST_BAGS = 50  # a third of fewer trees err clearly more than the whole forest
_LINK_PENALTY = 0.02
IMPORTANCE = "share of the fall in impurity"


@dataclass(kw_only=True, eq=False, repr=False)
class _Forest(Estimator):
    n_estimators: int = 100
    max_features: Any = 1.0
    max_depth: int | None = None
    min_samples_leaf: int = 1
    bootstrap: bool = True
    monotonic_cst: Constraints = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0

    _block_cells = 2**20  # each tree is read again for each block

    def summary(self) -> str:
        kind = "forest" if self.directions_ is None else "monotone forest"
        return f"a {kind} of {len(self.trees_.roots)} tree(s) on {self._count_inputs()} input(s)"

    def input_importances(self) -> pd.Series:
        return pd.Series(self.feature_importances_, input_names(self), name=IMPORTANCE)

    def training_rows_kept(self) -> str:
        return "a forest's splits and leaves enclose single training rows, which can be rebuilt"

    def takes_directions(self, n_targets: int = 1) -> bool:
        return n_targets == 1

    def _set_directions(self, rows: Examples, likelihood: Likelihood) -> None:
        names, n_targets = input_names(self), rows.Y.shape[1]
        if not self.takes_directions(n_targets):
            raise ValueError(f"a forest keeps directions for one target, not for {n_targets}")
        self.directions_ = read_directions(self.monotonic_cst, names)
        self.contradicted_ = warn_if_contradicted([rows], likelihood, self.directions_, names)

    def _grow(self, forest: Any, X: Floats, y: Any, width: int, sample_weight: Any) -> Any:
        """Fit one of scikit-learn's forests. `width` is the number of values in a node."""
        settings = {field.name: getattr(self, field.name) for field in fields(_Forest)}
        forest.set_params(**settings | {"monotonic_cst": self.directions_})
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
        own = self.trees_._asdict() | {"importances": self.feature_importances_}
        if self.directions_ is not None:
            own["directions"] = self.directions_
        return super().to_arrays() | own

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
        if "directions" in stored:
            stored.integers("directions", n_inputs, low=-1, high=1)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.trees_ = Trees(*(arrays[name] for name in Trees._fields))
        self.feature_importances_ = arrays["importances"]
        self.trees_.check(self.n_features_in_, self.trees_.values.shape[1])
        self.directions_ = arrays.get("directions")
        if (self.directions_ is None) != (self.monotonic_cst is None):
            raise ValueError("the directions do not fit the setting monotonic_cst")


@dataclass(kw_only=True, eq=False, repr=False)
class ForestRegressor(MultiRegressor, _Forest):
    """A random forest that `qevo.save` takes, with the settings of `RandomForestRegressor`.

    Several outputs count equally, whatever their units. `monotonic_cst` is for one output, and may
    also be a dict by input name.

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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Grow the trees. `groups` and `times` say how rows are held out for the intervals."""
        X, Y = self._examples(X, y, sample_weight=sample_weight, groups=groups, times=times)
        scaler = Scaler.standard(Y)
        scaled = scaler.transform(Y)
        width = Y.shape[1]
        self.directions_, self.contradicted_ = None, []
        if self.monotonic_cst is not None:
            self._set_directions(Examples(*weighted_rows(X, scaled, sample_weight)), Gaussian())
        target = scaled if width > 1 else scaled[:, 0]
        forest = self._grow(RandomForestRegressor(), X, target, width, sample_weight)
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
    """A random forest that `qevo.save` takes, with the settings of `RandomForestClassifier`.

    `classes` and `monotonic_cst` act as in `ANFISClassifier`, for any number of ordered classes.
    With directions, a monotone forest predicts the class's rank, and an ordinal logistic regression
    on that, fitted out of bag, gives the probabilities.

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
    classes: Sequence[Any] | None = None

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees. `y` has a label for each row."""
        X, y = self._examples(X, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.directions_, self.contradicted_ = None, []
        if self.monotonic_cst is None:
            forest = self._grow(
                RandomForestClassifier(), X, codes, len(self.classes_), sample_weight
            )
        else:
            ranks = require_order(class_ranks(self.classes_, self.classes), "a monotone model")
            self.levels_ = ranks.argsort().argsort()
            forest = self._grow_ordinal(*weighted_rows(X, self.levels_[codes], sample_weight))
        self.trees_ = Trees.taken_from(forest)
        if self.directions_ is not None:
            self.trees_.values[...] *= self._slope
        return self

    def _grow_ordinal(self, X: Floats, ranks: Ints, weights: Floats) -> Any:
        rows = Examples(X, ranks[:, None].astype(np.float64), weights / weights.mean())
        likelihood = Ordinal(len(self.classes_))
        self._set_directions(rows, likelihood)
        out_of_bag = self.bootstrap and self.n_estimators >= _FEWEST_BAGS
        forest = self._grow(RandomForestRegressor(oob_score=out_of_bag), X, ranks, 1, weights)
        scores = forest.oob_prediction_ if out_of_bag else forest.predict(self._scaled(X))
        start = likelihood.start(rows)._replace(weights=np.zeros(1))
        link = likelihood.refit(start, scores[None].copy(), rows, _LINK_PENALTY)
        self._slope, self.thresholds_ = link.weights[0], link.offsets
        return forest

    def _outputs(self, rows: Floats) -> Floats:
        means = super()._outputs(rows)
        if self.directions_ is None:
            return means
        return class_probabilities(means[:, 0], self.thresholds_)[:, self.levels_]

    def to_arrays(self) -> dict[str, np.ndarray]:
        if self.directions_ is None:
            return super().to_arrays()
        link = {"levels": self.levels_.astype(np.float64), "class_thresholds": self.thresholds_}
        return super().to_arrays() | link

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        if "directions" in stored:
            check_link(stored, n_outputs)
        super().check_arrays(stored, n_inputs, 1 if "directions" in stored else n_outputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        if self.directions_ is not None:
            self.levels_ = arrays["levels"].astype(np.int64)
            self.thresholds_ = arrays["class_thresholds"]
