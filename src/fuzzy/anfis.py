"""The ANFIS estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from ..models.base import Classifier, MultiRegressor, classes_in
from ..models.shared.decisions import (
    brier_scores,
    check_decision,
    fit_logit_map,
    fit_sharpness,
    require_order,
    softmax,
)
from ..models.shared.ordinal import check_link, class_probabilities
from ..models.shared.scaling import Scaler
from ..models.shared.stored import POSITIVE, StoredArrays
from ..models.shared.weights import timed_rows
from ..numerics.jit import Flags, Floats, Ints
from .monotone.estimator import DirectedANFIS
from .monotone.training import held_out_brier_score
from .report import RuleReportMixin

# The monotone model is given up if it errs more by so many standard errors, and by this share.
_CLEARLY, _NOTABLY = 2.0, 0.15


@dataclass(kw_only=True, eq=False, repr=False)
class ANFISRegressor(RuleReportMixin, MultiRegressor, DirectedANFIS):
    """ANFIS for one or several numeric outputs, which share their rules' premises.

    It also takes the parameters of `qevo.fuzzy.ANFIS`.

    Parameters
    ----------
    monotonic_cst
        1 for an input whose rise never lowers an output, and −1 for one whose rise never raises
        it: a dict by input name, or a list with 0 for the others. The model is then the monotone
        ANFIS of docs/guides/monotone.md, with at most `n_rules` rules for each output.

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
        """Learn the rules.

        With `times`, a date or number for each row, validation is on later rows.

        Rows with one value of `groups` are held out together to measure the intervals.
        """
        X, Y = self._examples(X, y, sample_weight=sample_weight, groups=groups, times=times)
        X, Y, weights, times = timed_rows(X, Y, sample_weight, times)
        if (directions := self._declared_directions()) is not None:
            self._train_numbers(X, Y, weights, times, directions)
            return self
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
class ANFISClassifier(RuleReportMixin, Classifier, DirectedANFIS):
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
    monotonic_cst
        1 for an input whose rise never makes a row safer, and −1 for one whose fall never does: a
        dict by input name, or a list with 0 for the others. The model is then the monotone ANFIS of
        docs/guides/monotone.md, with at most `n_rules` rules, or 25. With "auto" and `classes` it
        takes the directions that the rows support, unless it is then clearly less accurate. None
        gives the ordinary ANFIS, as does a setting that only that has.

    Attributes
    ----------
    monotone_ : bool
    directions_ : array or None
        The direction that the monotone model keeps for each input.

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
        """Learn the rules.

        With `times`, a date or number for each row, validation is on later rows.
        """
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

        declared = self._declared_directions()
        automatic = isinstance(self.monotonic_cst, str) and self.takes_directions()
        if declared is not None or (automatic and self.classes is not None):
            ranks = require_order(ranks, "a monotone model").argsort().argsort()
            self.levels_, self.sharpness_ = ranks.astype(np.float64), 1.0
            folds = self._train_classes(X, ranks[codes], weights, times, declared).folds
            if declared is not None or not folds:
                return self
            error, margin = held_out_brier_score(folds)
            rival = self._quick_error(X, codes, weights, times)
            if error <= rival + max(_CLEARLY * margin, _NOTABLY * error):
                return self
            self.directions_ = None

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

    def _quick_error(self, X: Floats, codes: Ints, weights: Floats, times: Ints | None) -> float:
        """The held-out Brier score of an ordinary ANFIS with a few rules, and no tuning."""
        n_rules = int(np.clip(min(len(X) / 10, 200 / X.shape[1]), 1, 8))
        quick = ANFISClassifier(n_rules=n_rules, optimizer=None, refine=False)
        quick.set_params(membership="gaussian", scaling="robust")
        rows, outputs = quick._train(X, np.eye(len(self.classes_))[codes], weights, times)
        matrix, offsets = fit_logit_map(outputs, rows.Y, rows.weights)
        errors = brier_scores(softmax(outputs @ matrix + offsets), rows.Y)
        return float(np.average(errors, weights=rows.weights))

    def unrounded(self, X: ArrayLike) -> Floats:
        """The one output of the paper's or Jang's training. Each class has a value in `levels_`."""
        check_is_fitted(self)
        if self.monotone_ or not len(self.levels_):
            raise ValueError('only training="paper" and "hybrid" round one output to a class')
        return self._by_blocks(lambda rows: [self._infer(rows)[0][:, 0]], X)[0]

    def probabilities_from(self, outputs: Floats) -> Floats:
        """What the system's outputs mean, for rows that are not `outside`."""
        if self.monotone_:
            by_rank = class_probabilities(outputs[:, 0], self.thresholds_)
            return by_rank[:, self.levels_.astype(np.int64)]
        return softmax(self.sharpness_ * self._scores(outputs))

    def _assess(self, rows: Floats) -> tuple[Floats, Flags]:
        """For rows that are `outside`, probabilities fade toward equal, unless it is monotone."""
        outputs, remoteness = self._infer(rows)
        if self.monotone_:
            return self.probabilities_from(outputs), remoteness > 1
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
        if "directions" in stored:
            check_link(stored, n_outputs)
        super().check_arrays(stored, n_inputs, 1 if len(levels) else n_outputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.levels_, self.sharpness_ = arrays["levels"], float(arrays["sharpness"])
        super().from_arrays(arrays)
