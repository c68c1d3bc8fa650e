"""Linear and logistic regression, with a ridge penalty that is chosen on held-out rows."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ...checks import check_count, check_number
from ...numerics.arrays import Floats
from ..base import Classifier, Estimator, MultiRegressor
from ..shared.decisions import softmax
from ..shared.examples import Examples
from ..shared.names import input_names, quoted
from ..shared.ridge import RidgePath
from ..shared.scaling import Scaler
from ..shared.seeding import one_thread, seed_of
from ..shared.stored import StoredArrays

_FOLDS, _VALIDATION_ROWS = 5, 5000
_LINEAR_ALPHAS = np.logspace(4, -6, 21)
_LOGISTIC_ALPHAS = np.logspace(3, -2, 6)


@dataclass(kw_only=True, eq=False, repr=False)
class _Linear(Estimator):
    alpha: float | Literal["auto"] = "auto"
    random_state: int | np.random.RandomState | None = 0

    def input_importances(self) -> pd.Series:
        shares = self.feature_importances_
        return pd.Series(shares, input_names(self), name="share of the standardised slopes")

    def _train(self, rows: Examples, alphas: Floats) -> None:
        self._cover(rows.X, rows.weights)
        scaler = Scaler.standard(rows.X)
        rows = rows._replace(X=scaler.transform(rows.X))
        with one_thread():
            if self.alpha == "auto":
                self.alpha_ = self._validate(rows, alphas)
            else:
                self.alpha_ = check_number("alpha", self.alpha, 0, 1e12)
            (slopes,), (intercepts,) = self._path(rows, np.array([self.alpha_]))
        self.coef_ = slopes.T / scaler.scale
        self.intercept_ = intercepts - self.coef_ @ scaler.offset
        sizes = np.linalg.norm(slopes, axis=1)
        self.feature_importances_ = sizes / (sizes.sum() or 1.0)

    def _validate(self, rows: Examples, alphas: Floats) -> float:
        """The penalty with the least held-out loss; or 1, if no fold can tell."""
        rng = np.random.default_rng(seed_of(self.random_state))
        losses = [
            self._losses(self._path(fitted, alphas).predict(tested.X), tested.Y) @ tested.weights
            for fitted, tested in rows.sample(_VALIDATION_ROWS, rng).folds(_FOLDS, rng)
            if np.ptp(fitted.Y, axis=0).any()
        ]
        return float(alphas[np.sum(losses, axis=0).argmin()]) if losses else 1.0

    def _path(self, rows: Examples, alphas: Floats) -> RidgePath:
        raise NotImplementedError

    def _losses(self, outputs: Floats, Y: Floats) -> Floats:
        """As [alpha, row]."""
        raise NotImplementedError

    def _outputs(self, rows: Floats) -> Floats:
        return rows @ self.coef_.T + self.intercept_

    def _sums(self, outputs: Sequence[str], digits: int) -> str:
        check_count("digits", digits, 1)
        lines = []
        for output, slopes, intercept in zip(outputs, self.coef_, self.intercept_, strict=True):
            lines += [f"{quoted(output)} = (", f"    {intercept:.{digits}g}"]
            lines += [
                f"    {'-' if slope < 0 else '+'} {abs(slope):.{digits}g} * {quoted(name)}"
                for name, slope in zip(input_names(self), slopes, strict=True)
                if slope
            ]
            lines.append(")")
        return "\n".join(lines)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {
            "coefficients": self.coef_,
            "intercepts": self.intercept_,
            "alpha": np.array(self.alpha_),
            "importances": self.feature_importances_,
        }

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        super().check_arrays(stored, n_inputs, n_outputs)
        stored.array("coefficients", n_outputs, n_inputs)
        stored.array("intercepts", n_outputs)
        stored.array("alpha", low=0)
        stored.array("importances", n_inputs, low=0)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.coef_, self.intercept_ = arrays["coefficients"], arrays["intercepts"]
        self.alpha_, self.feature_importances_ = float(arrays["alpha"]), arrays["importances"]


@dataclass(kw_only=True, eq=False, repr=False)
class LinearRegressor(MultiRegressor, _Linear):
    """Ridge regression on standardised inputs, for one or several targets.

    Parameters
    ----------
    alpha
        The penalty on squared slopes, as in scikit-learn's `Ridge`; 0 gives least squares. "auto"
        chooses it by cross-validation.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        [target, input] and [target], in the table's units.
    alpha_ : float
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Choose the penalty, and fit the coefficients.

        Rows with one value of `groups`, or the same inputs, are validated together.

        With `times`, a date or number for each row, validation is on later rows.
        """
        rows, scaler = self._scaled_examples(X, y, sample_weight, groups, times)
        self._train(rows, _LINEAR_ALPHAS)
        self.coef_ *= scaler.scale[:, None]
        self.intercept_ = self.intercept_ * scaler.scale + scaler.offset
        return self

    def summary(self) -> str:
        return f"linear regression on {self._count_inputs()} input(s), alpha {self.alpha_:.3g}"

    def formula(self, digits: int = 12) -> str:
        """The model as Python assignments. A name that Python would refuse is in backticks."""
        check_is_fitted(self)
        return self._sums(self.target_names_, digits)

    def report_formula(self, indicators: Sequence[str], digits: int) -> str:
        return self.formula(digits)

    def _path(self, rows: Examples, alphas: Floats) -> RidgePath:
        return RidgePath.fit(rows.X, rows.Y, rows.weights, alphas)

    def _losses(self, outputs: Floats, Y: Floats) -> Floats:
        return ((outputs - Y) ** 2).sum(axis=2)


@dataclass(kw_only=True, eq=False, repr=False)
class LogisticClassifier(Classifier, _Linear):
    """Logistic regression on standardised inputs: the softmax of a linear score for each class.

    Parameters
    ----------
    alpha
        The penalty on squared slopes, which is 1 / C in scikit-learn's `LogisticRegression`.
        "auto" chooses it by cross-validation.
    classes, miss_cost
        As in `ANFISClassifier`.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        [class, input] and [class], in the table's units. Of two classes, the first scores 0.
    alpha_ : float
    """

    classes: Sequence[Any] | None = None
    miss_cost: float = 1.0

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Choose the penalty, and fit the coefficients.

        Rows with one value of `groups`, or the same inputs, are validated together.

        With `times`, a date or number for each row, validation is on later rows.
        """
        rows = self._one_hot_examples(X, y, sample_weight, groups, times, average=False)
        self._train(rows, _LOGISTIC_ALPHAS)
        return self

    def summary(self) -> str:
        return f"logistic regression on {self._count_inputs()} input(s), alpha {self.alpha_:.3g}"

    def report_formula(self, indicators: Sequence[str], digits: int) -> str:
        scores = self._sums([f"score({label})" for label in self.classes_], digits)
        return f"{scores}\n# each class's probability is in proportion to exp(score)"

    def _path(self, rows: Examples, alphas: Floats) -> RidgePath:
        from sklearn.linear_model import LogisticRegression  # slow to import

        shape = len(alphas), rows.X.shape[1], rows.Y.shape[1]
        # A class that a fold lacks keeps a score that gives it next to no probability.
        slopes, intercepts = np.zeros(shape), np.full(shape[::2], -30.0)
        model = LogisticRegression(max_iter=1000, warm_start=True)
        for k, alpha in enumerate(alphas):
            with warnings.catch_warnings():
                if len(alphas) > 1:  # a candidate need not converge
                    warnings.simplefilter("ignore", ConvergenceWarning)
                model.C = 1 / max(alpha, 1e-12)
                model.fit(rows.X, rows.Y.argmax(axis=1), rows.weights)
            scored = model.classes_[-len(model.coef_) :]  # of two classes, only the second
            intercepts[k, model.classes_] = 0.0
            slopes[k][:, scored], intercepts[k, scored] = model.coef_.T, model.intercept_
        return RidgePath(slopes, intercepts)

    def _losses(self, outputs: Floats, Y: Floats) -> Floats:
        return -(Y * log_softmax(outputs, axis=2)).sum(axis=2)

    def _outputs(self, rows: Floats) -> Floats:
        return softmax(super()._outputs(rows))
