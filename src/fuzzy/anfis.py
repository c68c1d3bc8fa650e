"""The ANFIS estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from ..models.coverage import warn_of
from ..models.decisions import (
    check_decision,
    decide,
    fit_logit_map,
    fit_sharpness,
    require_order,
)
from ..models.names import target_names
from ..models.scaling import Scaler
from ..models.weights import weighted_rows
from ..numerics.jit import Flags, Floats
from .estimator import ANFIS

MAX_CLASSES = 100


@dataclass(kw_only=True, eq=False, repr=False)
class ANFISRegressor(MultiOutputMixin, RegressorMixin, ANFIS):
    """ANFIS for one or several numeric outputs, which share their rules' premises.

    `qevo.fuzzy.ANFIS` lists the parameters.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self.target_names_ = target_names(y)
        X, y = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        X, y, weights = weighted_rows(X, np.asarray(y, np.float64), sample_weight)
        self.output_shape_, Y = y.shape[1:], y.reshape(len(y), -1)
        scaler = Scaler.standard(np.unique(Y, axis=0) if Y.shape[1] > 1 else np.unique(Y)[:, None])
        self._train(X, scaler.transform(Y), weights)
        self.system_ = self.system_.for_outputs(np.diag(scaler.scale), scaler.offset)
        self._survey(X)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Warns of rows outside the rules' cover."""
        raw, Z = self._scaled(X)
        warn_of(self._remoteness(raw, Z) > 1)
        return self.system_.predict(Z).reshape(len(Z), *self.output_shape_)

    def _output_names(self) -> tuple[str, ...]:
        return tuple(self.target_names_)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {"output_shape": np.array(self.output_shape_, np.int64)}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.output_shape_ = tuple(map(int, arrays["output_shape"]))


@dataclass(kw_only=True, eq=False, repr=False)
class ANFISClassifier(ClassifierMixin, ANFIS):
    """ANFIS with a score for each class or, as the paper and Jang train it, one rounded output.

    Parameters
    ----------
    classes
        The labels, from safest to most dangerous. A row outside the rules' cover is then never
        given the safest. Without this, text labels have no order.
    miss_cost
        The cost of naming a safer class than the true one, where any other mistake costs 1. It
        moves `predict`, not `predict_proba`, and can be changed after fitting.
    class_weight
        "balanced", or a weight for each label.

    `qevo.fuzzy.ANFIS` lists the others.
    """

    classes: Sequence[Any] | None = None
    miss_cost: float = 1.0
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self.target_names_ = target_names(y)
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        X, y, weights = weighted_rows(X, y, sample_weight)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if not 2 <= (count := len(self.classes_)) <= MAX_CLASSES:
            raise ValueError(f"y has {count} class(es), but must have from 2 to {MAX_CLASSES}")
        ranks = check_decision(self.classes_, self.classes, self.miss_cost)
        if self.class_weight is not None:
            options = {"classes": self.classes_, "y": y, "sample_weight": weights}
            factors = compute_class_weight(self.class_weight, **options)[codes]
            X, codes, weights = weighted_rows(X, codes, weights * factors)

        if self.training in ("paper", "hybrid"):
            self.levels_ = require_order(ranks, "one rounded output").astype(np.float64)
            rows, outputs = self._train(X, self.levels_[codes, None], weights)
            truth = 1.0 * (self.levels_ == rows.Y)
            self.sharpness_ = fit_sharpness(self._scores(outputs), truth, rows.weights)
        else:
            self.levels_, self.sharpness_ = np.empty(0), 1.0
            rows, outputs = self._train(X, np.eye(count)[codes], weights)
            self.system_ = self.system_.for_outputs(*fit_logit_map(outputs, rows.Y, rows.weights))
        self._survey(X)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of least expected cost. Warns of rows outside the rules' cover."""
        probabilities, outside = self._assess(X)
        warn_of(outside)
        return decide(probabilities, self.classes_, self.classes, self.miss_cost, outside)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """In the order of `classes_`. Outside the rules' cover they fade toward equal."""
        return self._assess(X)[0]

    def probabilities_from(self, outputs: Floats) -> Floats:
        """What the system's outputs mean, within the rules' cover."""
        return softmax(self.sharpness_ * self._scores(outputs), axis=1)

    def _assess(self, X: ArrayLike) -> tuple[Floats, Flags]:
        raw, Z = self._scaled(X)
        remoteness = self._remoteness(raw, Z)
        trust = np.clip(remoteness, 1.0, 1e3)[:, None] ** -2
        likely = self.probabilities_from(self.system_.predict(Z))
        return trust * likely + (1 - trust) / len(self.classes_), remoteness > 1

    def _scores(self, outputs: Floats) -> Floats:
        """One output o scores −(o − level)²/2 for each class, less what is common to them all."""
        return self.levels_ * (outputs - self.levels_ / 2) if len(self.levels_) else outputs

    def _output_names(self) -> tuple[str, ...]:
        return ("level",) if len(self.levels_) else tuple(map(str, self.classes_))

    def to_arrays(self) -> dict[str, np.ndarray]:
        own = {"levels": self.levels_, "sharpness": np.array(self.sharpness_)}
        return super().to_arrays() | own

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.levels_, self.sharpness_ = arrays["levels"], float(arrays["sharpness"])
        super().from_arrays(arrays)
