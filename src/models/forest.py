"""Random forests that scikit-learn grows, kept as plain arrays so that they can be saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..numerics.jit import Flags, Floats, Ints, allocating_kernel
from .coverage import beyond_range, warn_of
from .names import target_names
from .scaling import Scaler

_ABREAST = 8  # rows that go down a tree together, so that their memory reads overlap


class Trees(NamedTuple):
    """Every tree's nodes, end to end. A leaf is its own child."""

    roots: Ints
    inputs: Ints
    thresholds: Floats
    children: Ints
    """[node, 0] if the input is at most the threshold, and otherwise [node, 1]."""
    values: Floats
    """[node, output]"""

    @classmethod
    def of(cls, forest: Any) -> Self:
        trees = [one.tree_ for one in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        inputs, thresholds, left, right, values = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right", "value")
        )
        leaves, own = left < 0, np.arange(len(left))
        children = np.where(leaves, own, np.array([left, right]) + np.repeat(roots, sizes))
        inputs, children = np.maximum(inputs, 0), np.ascontiguousarray(children.T)
        return cls(roots, inputs, thresholds, children, values.reshape(len(own), -1))

    def check(self, n_inputs: int, n_outputs: int) -> None:
        """The kernel trusts its indices, and that every path ends."""
        size = len(self.inputs)
        shapes = [(self.roots.size,), (size,), (size,), (size, 2), (size, n_outputs)]
        if not len(self.roots) or [array.shape for array in self] != shapes:
            raise ValueError("the trees' arrays do not fit each other")
        for indices, low, end in (
            (self.roots, 0, size),
            (self.inputs, 0, n_inputs),
            (self.children, np.arange(size)[:, None], size),
        ):
            if indices.dtype != np.int64 or not ((low <= indices) & (indices < end)).all():
                raise ValueError("a tree has an index out of range")


@allocating_kernel
def _mean_leaves(trees: Trees, Z: Floats) -> Floats:
    sums, nodes = np.zeros((len(Z), trees.values.shape[1])), np.empty(_ABREAST, np.int64)
    for root in trees.roots:
        for start in range(0, len(Z), _ABREAST):
            count, moving = min(_ABREAST, len(Z) - start), True
            nodes[:] = root
            while moving:
                moving = False
                for a in range(count):
                    node = nodes[a]
                    beyond = Z[start + a, trees.inputs[node]] > trees.thresholds[node]
                    nodes[a] = trees.children[node, np.int64(beyond)]
                    moving |= nodes[a] != node
            for a in range(count):
                for k in range(sums.shape[1]):
                    sums[start + a, k] += trees.values[nodes[a], k] / len(trees.roots)
    return sums


@dataclass(kw_only=True, eq=False, repr=False)
class _Forest(BaseEstimator):
    n_estimators: int = 100
    max_features: Any = 1.0
    max_depth: int | None = None
    min_samples_leaf: int = 1
    bootstrap: bool = True
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0

    _grower: ClassVar[Any]

    def outside(self, X: ArrayLike) -> Flags:
        """Whether each row is well past an input's training range."""
        return self._outside(self._checked(X))

    def summary(self) -> str:
        return f"a forest of {len(self.trees_.roots)} tree(s) on {self.n_features_in_} input(s)"

    def _grow(self, X: Floats, y: np.ndarray, sample_weight: ArrayLike | None) -> None:
        self.input_spread_ = np.array([X.min(axis=0), np.median(X, axis=0), X.max(axis=0)])
        forest = self._grower(**self.get_params()).fit(self._scaled(X), y, sample_weight)
        self.trees_, self.feature_importances_ = Trees.of(forest), forest.feature_importances_

    def _scaled(self, X: Floats) -> Floats:
        """scikit-learn splits single-precision values, and ignores steps below 1e-7."""
        low, median, high = self.input_spread_
        Z = (np.clip(X, low, high) - median) * (2.0**20 / np.where(high > low, high - low, 1.0))
        return Z.astype(np.float32, order="C")

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _outside(self, X: Floats) -> Flags:
        return np.asarray(beyond_range(X, *self.input_spread_[::2]).any(axis=1))

    def _outputs(self, X: Floats) -> Floats:
        return _mean_leaves(self.trees_, self._scaled(X))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """What a model file keeps of the fitted state, as docs/model-files.md lists it."""
        own = {"input_spread": self.input_spread_, "importances": self.feature_importances_}
        return self.trees_._asdict() | own

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.trees_ = Trees(*(arrays[name] for name in Trees._fields))
        self.input_spread_, self.feature_importances_ = (
            arrays["input_spread"],
            arrays["importances"],
        )
        outputs: Any = getattr(self, "classes_", self.target_names_)
        self.trees_.check(self.n_features_in_, len(outputs))
        shapes = self.input_spread_.shape, self.feature_importances_.shape
        if shapes != ((3, self.n_features_in_), (self.n_features_in_,)):
            raise ValueError("the arrays do not fit the inputs")


@dataclass(kw_only=True, eq=False, repr=False)
class ForestRegressor(MultiOutputMixin, RegressorMixin, _Forest):
    """`RandomForestRegressor`, with its settings, as a kind that `qevo.save` takes.

    Several outputs count equally, whatever their units.
    """

    _grower = RandomForestRegressor

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        self.target_names_ = target_names(y)
        X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        self.output_shape_, Y = y.shape[1:], np.asarray(y, np.float64).reshape(len(y), -1)
        scaler = Scaler.standard(Y)
        scaled = scaler.transform(Y)
        self._grow(X, scaled if Y.shape[1] > 1 else scaled[:, 0], sample_weight)
        self.trees_.values[:] = self.trees_.values * scaler.scale + scaler.offset
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Warns of rows that are `outside`."""
        X = self._checked(X)
        warn_of(self._outside(X))
        return self._outputs(X).reshape(len(X), *self.output_shape_)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {"output_shape": np.array(self.output_shape_, np.int64)}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.output_shape_ = tuple(map(int, arrays["output_shape"]))


@dataclass(kw_only=True, eq=False, repr=False)
class ForestClassifier(ClassifierMixin, _Forest):
    """`RandomForestClassifier`, with its settings, as a kind that `qevo.save` takes."""

    max_features: Any = "sqrt"

    _grower = RandomForestClassifier

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        self.target_names_ = target_names(y)
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._grow(X, codes, sample_weight)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Warns of rows that are `outside`."""
        X = self._checked(X)
        warn_of(self._outside(X))
        return self.classes_[self._outputs(X).argmax(axis=1)]

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._outputs(self._checked(X))
