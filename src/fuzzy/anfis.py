"""The ANFIS estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight

from ..models.base import Classifier, MultiRegressor, classes_in
from ..models.shared.decisions import (
    check_decision,
    fit_logit_map,
    fit_sharpness,
    require_order,
    softmax,
)
from ..models.shared.scaling import Scaler
from ..models.shared.stored import POSITIVE, StoredArrays
from ..models.shared.weights import timed_rows
from ..numerics.jit import Flags, Floats
from .estimator import ANFIS
from .report import RuleReportMixin


@dataclass(kw_only=True, eq=False, repr=False)
class ANFISRegressor(RuleReportMixin, MultiRegressor, ANFIS):
    """ANFIS for one or several numeric outputs, which share their rules' premises.

    `qevo.fuzzy.ANFIS` lists the parameters.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.fuzzy import ANFISRegressor
    >>> X = np.random.default_rng(0).random((120, 2))
    >>> y = np.sin(3 * X[:, 0]) + X[:, 1]
    >>> model = ANFISRegressor(n_rules=4).fit(X[:100], y[:100])
    >>> model.score(X[100:], y[100:]) > 0.9
    True
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, times: Any = None, groups: Any = None
    ) -> Self:
        """With `times`, a date or number for each row, validation is on later rows.

        Rows with one value of `groups` are held out together to measure the intervals.
        """
        X, Y = self._examples(X, y, sample_weight=sample_weight, groups=groups, times=times)
        X, Y, weights, times = timed_rows(X, Y, sample_weight, times)
        scaler = Scaler.standard(np.unique(Y, axis=0) if Y.shape[1] > 1 else np.unique(Y)[:, None])
        self._train(X, scaler.transform(Y), weights, times)
        self.system_ = self.system_.for_outputs(np.diag(scaler.scale), scaler.offset)
        self._survey(X, weights)
        return self

    def _assess(self, rows: Floats) -> tuple[Floats, Flags]:
        outputs, remoteness = self._infer(rows)
        return outputs, remoteness > 1

    def _output_names(self) -> tuple[str, ...]:
        return tuple(self.target_names_)


@dataclass(kw_only=True, eq=False, repr=False)
class ANFISClassifier(RuleReportMixin, Classifier, ANFIS):
    """ANFIS with a score for each class or, as the paper and Jang train it, one rounded output.

    It also takes the parameters of `qevo.fuzzy.ANFIS`.

    Parameters
    ----------
    classes
        The labels, from safest to most dangerous. A row that is `outside` is then never
        given the safest. Without this, text labels have no order.
    miss_cost
        The cost of naming a safer class than the true one, where any other mistake costs 1. It
        moves `predict`, not `predict_proba`, and can be changed after fitting.
    class_weight
        "balanced", or a weight for each label.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.fuzzy import ANFISClassifier
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> y = np.where(X.sum(axis=1) > 1, "outburst", "safe")
    >>> model = ANFISClassifier(classes=["safe", "outburst"], n_rules=2).fit(X, y)
    >>> model.predict([[0.2, 0.3], [0.8, 0.7]]).tolist()
    ['safe', 'outburst']
    """

    classes: Sequence[Any] | None = None
    miss_cost: float = 1.0
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, times: Any = None
    ) -> Self:
        """With `times`, a date or number for each row, validation is on later rows."""
        X, y, weights, times = timed_rows(*self._examples(X, y), sample_weight, times)
        self.classes_ = classes_in(y)
        codes = self.classes_.searchsorted(y)
        ranks = check_decision(self.classes_, self.classes, self.miss_cost)
        if self.class_weight is not None:
            if self.class_weight == "balanced":  # scikit-learn 1.6 would count rows, not weights
                totals = np.bincount(codes, weights)
                factors = totals.sum() / (len(totals) * totals)
            else:
                factors = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
            X, codes, weights, times = timed_rows(X, codes, weights * factors[codes], times)

        if self.training in ("paper", "hybrid"):
            self.levels_ = require_order(ranks, "one rounded output").astype(np.float64)
            rows, outputs = self._train(X, self.levels_[codes, None], weights, times)
            truth = (self.levels_ == rows.Y).astype(np.float64)
            self.sharpness_ = fit_sharpness(self._scores(outputs), truth, rows.weights)
        else:
            self.levels_, self.sharpness_ = np.empty(0), 1.0
            rows, outputs = self._train(X, np.eye(len(self.classes_))[codes], weights, times)
            self.system_ = self.system_.for_outputs(*fit_logit_map(outputs, rows.Y, rows.weights))
        self._survey(X, weights)
        return self

    def probabilities_from(self, outputs: Floats) -> Floats:
        """What the system's outputs mean, for rows that are not `outside`."""
        return softmax(self.sharpness_ * self._scores(outputs))

    def _assess(self, rows: Floats) -> tuple[Floats, Flags]:
        """For rows that are `outside`, probabilities fade toward equal."""
        outputs, remoteness = self._infer(rows)
        trust, likely = remoteness.clip(1.0, 1e3)[:, None] ** -2, self.probabilities_from(outputs)
        return trust * likely + (1 - trust) / len(self.classes_), remoteness > 1

    def _scores(self, outputs: Floats) -> Floats:
        """One output o scores −(o − level)²/2 for each class, less what is common to them all."""
        return self.levels_ * (outputs - self.levels_ / 2) if len(self.levels_) else outputs

    def _output_names(self) -> tuple[str, ...]:
        return ("level",) if len(self.levels_) else tuple(map(str, self.classes_))

    def to_arrays(self) -> dict[str, np.ndarray]:
        own = {"levels": self.levels_, "sharpness": np.array(self.sharpness_)}
        return super().to_arrays() | own

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        stored.array("sharpness", low=POSITIVE)
        levels = stored.array("levels", range(0, n_outputs + 1, n_outputs))  # none, or one a class
        super().check_arrays(stored, n_inputs, 1 if len(levels) else n_outputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.levels_, self.sharpness_ = arrays["levels"], float(arrays["sharpness"])
        super().from_arrays(arrays)
