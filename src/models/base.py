"""What the estimators of tables share: checking rows, coverage, and predicting block by block."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..numerics.jit import Flags, Floats
from .coverage import covered_range, rows_remoteness, warn_of
from .shared.decisions import decide
from .shared.names import target_names
from .shared.strays import usual_ranges

MAX_CLASSES = 100


class Estimator(BaseEstimator):
    """A subclass gives `_outputs` for a block of rows, and calls `_cover` when it is fitted."""

    _block_cells = 2**16  # of the input, so that what is made from them stays in the cache

    def outside(self, X: ArrayLike) -> Flags:
        """Whether each row lies outside what the model covers, making its prediction a guess."""
        return self._by_blocks(lambda rows: [self._remoteness(rows) > 1], X)[0]

    def _outputs(self, rows: Floats) -> Floats:
        """As [row, target] or, for a classifier, probabilities as [row, class]."""
        raise NotImplementedError

    def _remoteness(self, rows: Floats) -> Floats:
        return rows_remoteness(rows, self.covered_)

    def _assess(self, rows: Floats) -> tuple[Floats, Flags]:
        return self._outputs(rows), self._remoteness(rows) > 1

    def _cover(self, X: Floats, weights: Floats | None = None) -> None:
        spread = np.array([X.min(axis=0), np.median(X, axis=0), X.max(axis=0)])
        self._set_ranges(spread, usual_ranges(X, weights))

    def _set_ranges(self, spread: Floats, usual: Floats) -> None:
        """Stray values widen no range that is covered. But they may be real, so none is clipped."""
        self.input_spread_, self.input_limits_ = spread, covered_range(spread[0], spread[2])
        self.usual_range_, self.covered_ = usual, covered_range(*usual)

    def training_rows_kept(self) -> str:
        """What in the fitted state gives training rows away, or ""."""
        return ""

    def saturate_inputs(self, rows: Floats) -> Floats:
        """Hold each input near its training range, past which a model may run wild."""
        return np.minimum(np.maximum(rows, self.input_limits_[0]), self.input_limits_[1])

    def _by_blocks(self, function: Callable[[Floats], Sequence[Any]], X: ArrayLike) -> Any:
        """The function's arrays for every row, in little more memory than they take."""
        rows = self._checked(X)
        size = max(self._block_cells // rows.shape[1], 256)
        first = function(np.array(rows[:size], np.float64, order="C"))
        if len(rows) <= size:
            return first
        wholes = [np.empty((len(rows), *part.shape[1:]), part.dtype) for part in first]
        for start in range(0, len(rows), size):
            block = np.array(rows[start : start + size], np.float64, order="C")
            for whole, part in zip(wholes, function(block) if start else first, strict=True):
                whole[start : start + size] = part
        return wholes

    def _checked(self, X: Any) -> np.ndarray:
        """scikit-learn's checks cost many times a row's prediction, so only odd input gets them."""
        names = X.columns.tolist() if isinstance(X, pd.DataFrame) else []
        if (
            "covered_" in vars(self)
            and (names or type(X) in (np.ndarray, list))
            and names == list(getattr(self, "feature_names_in_", ()))
        ):
            rows = X.to_numpy() if names else np.asarray(X)
            plain = rows.shape[1:] == (self.n_features_in_,) and rows.dtype.kind in "fiu"
            if plain and len(rows) and np.isfinite(rows).all():
                return rows
        check_is_fitted(self, "covered_")
        return validate_data(self, X, dtype=np.float64, reset=False)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """What a model file keeps of the fitted state, as docs/model-files.md lists it."""
        return {"input_spread": self.input_spread_, "usual_range": self.usual_range_}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._set_ranges(arrays["input_spread"], arrays["usual_range"])


class Regressor(RegressorMixin, Estimator):
    """Of one target."""

    def predict(self, X: ArrayLike) -> Floats:
        """Warns of rows that are `outside`."""
        outputs, outside = self._by_blocks(self._assess, X)
        warn_of(outside)
        return self._as_targets(outputs)

    def _as_targets(self, outputs: Floats) -> Floats:
        return outputs[:, 0]


class MultiRegressor(MultiOutputMixin, Regressor):
    """Of one or several targets. Predictions take the shape that y had."""

    def _examples(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        """Checked, with y as [row, target]."""
        self.target_names_ = target_names(y)
        X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        self.output_shape_ = y.shape[1:]
        return X, np.asarray(y, np.float64).reshape(len(y), -1)

    def _as_targets(self, outputs: Floats) -> Floats:
        return outputs.reshape(len(outputs), *self.output_shape_)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {"output_shape": np.array(self.output_shape_, np.int64)}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.output_shape_ = tuple(map(int, arrays["output_shape"]))
        super().from_arrays(arrays)


class Classifier(ClassifierMixin, Estimator):
    classes: Sequence[Any] | None = None
    miss_cost: float = 1.0

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of least expected cost. Warns of rows that are `outside`."""

        def label(rows: Floats) -> tuple[np.ndarray, Flags]:
            chances, outside = self._assess(rows)
            return decide(chances, self.classes_, self.classes, self.miss_cost, outside), outside

        labels, outside = self._by_blocks(label, X)
        warn_of(outside)
        return labels

    def predict_proba(self, X: ArrayLike) -> Floats:
        """In the order of `classes_`."""
        return self._by_blocks(self._assess, X)[0]

    def _examples(self, X: Any, y: Any) -> tuple[Floats, np.ndarray]:
        self.target_names_ = target_names(y)
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        return X, y


def classes_in(y: np.ndarray) -> np.ndarray:
    if not 2 <= len(classes := np.unique(y)) <= MAX_CLASSES:
        raise ValueError(f"y has {len(classes)} class(es), but must have from 2 to {MAX_CLASSES}")
    return classes
