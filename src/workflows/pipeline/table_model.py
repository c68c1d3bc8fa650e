"""An estimator together with the steps that let it work on a table's raw columns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ...models.coverage import OutsideCoverageWarning, covered_range, warn_of
from ...models.intervals import Calibration, IntervalMixin, errors_on
from ...models.separate import SeparateRegressor
from ...models.shared.conformal import ErrorModel, check_level
from ...models.shared.decisions import decide
from ...models.shared.directions import DirectionWarning
from ...models.shared.outliers import are_usual
from ...models.shared.region import Region
from ...numerics.arrays import Flags, Floats
from ...tables.cells import label_text
from ...tables.encoding import Input, encode, learn_inputs
from ...tables.expressions import Expression
from ..data.steps import NO_STEPS, Steps, needed_for
from .reduction import Clustering
from .selection import class_target, fit_selector


@dataclass(eq=False, repr=False)
class TableModel(IntervalMixin, BaseEstimator):
    """A model that predicts from a DataFrame's columns by name, with text columns and gaps.

    A row is `outside` if it has a gap, an unknown category or a value far out of range, or if the
    estimator does not cover it. `classes` and `miss_cost` act as in `ANFISClassifier`, for any
    classifier. `missing` lists further cells that mark gaps, such as "-200". `steps` are as
    `prepare` leaves them. `directions` become the estimator's `monotonic_cst`, for the inputs that
    the steps keep.

    Attributes
    ----------
    estimator_
        The fitted estimator, which takes the columns that `encode` gives.
    inputs_ : list of Input
        Each input's training range, without outliers, and its median; or its categories.
    derived_ : list of Input
        The inputs that are computed from those.
    columns_ : list of str
        Which of the encoded inputs the estimator takes.
    selector_ : GreyMICSelector
        If the steps have one. A model file keeps only its choice.
    clustering_ : Clustering
        If the steps reduce the rows. It is not saved.
    targets_ : list of str
    region_ : Region or None
        Where a regression's encoded training rows lie, for `recommend`.
    held_out_ : dict
        The cross-validated scores, if `fit_table` made this model.
    """

    estimator: Any
    classes: Sequence[Any] | None = None
    miss_cost: float = 1.0
    missing: Sequence[str] = ()
    steps: Steps = NO_STEPS
    directions: Mapping[str, int] | None = None

    def fit(
        self,
        X: pd.DataFrame,
        y: pd.Series | pd.DataFrame,
        groups: Any = None,
        side: pd.DataFrame | None = None,
        times: Any = None,
    ) -> Self:
        """Learn the encoding and the steps, then fit the estimator.

        `side` holds the columns that the steps stratify and rank by.

        `groups` and `times` go to an estimator that takes them, for its own validation.
        """
        self.targets_ = [str(name) for name in pd.DataFrame(y)]
        self.held_out_: dict[str, Any] = {}
        self.estimator_ = clone(self.estimator)
        own = {"classes": self.classes, "miss_cost": self.miss_cost}
        settings = self.estimator_.get_params()
        loses_classes = self.classes is None and settings.get("classes") is not None
        loses_cost = self.miss_cost == 1 and settings.get("miss_cost", 1) != 1
        if loses_classes or loses_cost:
            raise ValueError("give classes and miss_cost to the TableModel, which overrides them")
        self.estimator_.set_params(**{name: own[name] for name in own.keys() & settings})
        given = {"X": X, "y": y, "groups": groups, "side": side, "times": times}
        y = y if self.steps.sum_as is None else y.drop(columns=self.steps.sum_as)
        every = self.learn_columns(X, y, side, groups, times)
        encoded = every[self.columns_]
        if self.steps.reduce is not None:
            strata = None if side is None else side.get(self.steps.stratify)
            self.clustering_ = Clustering(
                every[self._cluster_columns(X)], strata, self.steps.reduce
            )
            found = self.clustering_.labels()
            encoded, y = encoded.groupby(found).mean(), y.groupby(found).mean()
            groups = times = None
        if self.directions:
            directions = {n: self.directions[n] for n in self.columns_ if n in self.directions}
            self.estimator_.set_params(monotonic_cst=directions)
        if self.steps.separate:
            self.estimator_ = SeparateRegressor(self.estimator_)
        known = {"groups": groups, "times": times}
        taken = {name: known[name] for name in known if has_fit_parameter(self.estimator_, name)}
        # A report names the estimator's `contradicted_` once, and not for each fold.
        with warnings.catch_warnings(action="ignore", category=DirectionWarning):
            self.estimator_.fit(encoded, y, **taken)
        self.region_ = None
        if not is_classifier(self.estimator):
            self.region_ = self._region(encoded)
            self._uncalibrated = clone(self), _copies(given)
        return self

    def _measure_errors(self, uncalibrated: Any) -> list[ErrorModel]:
        """Every step is fitted again, or selection would have seen the held-out rows."""
        template, given = uncalibrated

        def refit(fitted: Flags, tested: Flags) -> Floats:
            own = {name: part[fitted] for name, part in given.items()}
            model = clone(template).fit(**own)
            return model.outputs(model.encode(given["X"][tested]))

        groups, times = given.get("groups"), given.get("times")
        calibration = self._calibration(given["X"], given["y"], groups, times)
        return calibration.error_models(*calibration.cross_predict(refit))

    def _calibration(self, X: pd.DataFrame, y: Any, groups: Any, times: Any) -> Calibration:
        encoded, Y = self.encode(X).to_numpy(), pd.DataFrame(y).to_numpy(np.float64)
        return replace(Calibration.of(encoded, Y, groups=groups, times=times), table=X)

    def calibrate_on_held_out(
        self, assessed: pd.DataFrame, X: pd.DataFrame, y: Any, groups: Any, times: Any
    ) -> None:
        """Make the intervals from what `assess` gave in a cross-validation of these rows."""
        predicted = assessed[[f"predicted {name}" for name in self.targets_]].to_numpy()
        tested = X.index.get_indexer(assessed.index)
        calibration = self._calibration(X, y, groups, times)
        self.set_error_models(calibration.error_models(tested, predicted))

    def calibrate(self, table: pd.DataFrame, y: Any) -> Self:
        """Make the intervals afresh, from rows that the model was not fitted to."""
        X = self._encode_for_intervals(table)[0]
        self.set_error_models(errors_on(X.to_numpy(), self.outputs(X), y))
        return self

    def set_error_models(self, models: list[ErrorModel]) -> None:
        """Use these for the intervals. The estimator gets them too, except that of a sum."""
        super().set_error_models(models)
        if isinstance(self.estimator_, IntervalMixin):
            self.estimator_.set_error_models(models[:-1] if self.steps.sum_as else models)

    def _region(self, encoded: pd.DataFrame) -> Region | None:
        X = encoded.to_numpy()
        ends = getattr(self.estimator_, "usual_range_", None)
        return Region.of(X if ends is None else X[are_usual(X, ends)])

    def learn_columns(
        self,
        X: pd.DataFrame,
        y: Any,
        side: pd.DataFrame | None,
        groups: Any = None,
        times: Any = None,
    ) -> pd.DataFrame:
        """Learn how to encode, derive and select. Returns every column, selected or not."""
        steps, raw = self.steps, learn_inputs(X)
        (every, _), derived = encode(raw, X, self.missing), []
        for name, text in steps.derive.items():
            values = pd.Series(Expression(text)(lambda n: every[n].to_numpy()), name=name)
            derived.append(replace(Input.learn(values), formula=text))
            every[name] = derived[-1].encode(values)[0][name]
        self.columns_ = [name for name in every if name not in steps.withheld]
        if steps.selector is not None:
            classify = is_classifier(self.estimator)
            Y = class_target(steps.selector, y, self.classes) if classify else pd.DataFrame(y)
            Y = Y if side is None else Y.join(side[list(steps.rank_by)])
            offered = every[self.columns_]
            self.selector_, self.columns_ = fit_selector(
                steps.selector, offered, X, Y, groups, times
            )
        needed = set(needed_for(self.columns_, steps.derive))
        self.inputs_ = [one for one in raw if needed.intersection(one.features)]
        self.derived_ = [one for one in derived if one.name in needed]
        return every

    def _cluster_columns(self, X: pd.DataFrame) -> list[str]:
        named = [Input.learn(X[n]).features if n in X else [n] for n in self.steps.cluster_on]
        return list(chain(*named)) or self.columns_

    def reseeded(self, seed: int) -> Self:
        """This model, with the estimator's `random_state` set, if it has one."""
        if "random_state" in self.estimator.get_params():
            self.estimator.set_params(random_state=seed)
        return self

    @classmethod
    def around(cls, estimator: Any) -> Self:
        """Wrap an estimator that was fitted to a DataFrame of numbers."""
        if not hasattr(estimator, "feature_names_in_"):
            raise ValueError("this model was fitted to an array, so its inputs have no names")
        settings = estimator.get_params()
        model = cls(
            without_decision_settings(estimator),
            settings.get("classes"),
            settings.get("miss_cost", 1.0),
        )
        low, high = estimator.usual_range_
        spreads = np.column_stack([low, estimator.input_spread_[1], high]).tolist()
        model.inputs_ = [
            Input(n, *s) for n, s in zip(estimator.feature_names_in_, spreads, strict=True)
        ]
        model.estimator_, model.targets_, model.held_out_ = estimator, estimator.target_names_, {}
        model.derived_, model.columns_ = [], list(estimator.feature_names_in_)
        model.region_ = getattr(estimator, "region_", None)
        return model

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self.estimator_.classes_

    @property
    def labels(self) -> list[Any] | None:
        """The classes that it can predict, safest first if they have an order; None to regress."""
        if not is_classifier(self.estimator):
            return None
        known = self.classes_.tolist()
        order = known if self.classes is None else self.classes
        return [label for label in order if label in known]

    def encode(self, table: pd.DataFrame) -> pd.DataFrame:
        """The columns of numbers that the estimator takes."""
        return self._encode(table)[0]

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """Each row's class or values. Warns of rows that are `outside`."""
        assessed = self._assess(table)
        warn_of(assessed["outside"])
        first, *others = list(assessed.values())[: len(self.targets_)]
        return np.column_stack([first, *others]) if others else first

    def predict_interval(self, table: pd.DataFrame, level: float = 0.9) -> tuple[Floats, Floats]:
        """Return (low, high), which hold this share of new rows' targets, for a regression.

        A row far beyond the covered range gets (-inf, inf).
        """
        X, reasons = self._encode_for_intervals(table)
        low, high = self._bounds(X.to_numpy(), self.outputs(X), check_level(level), self._covered())
        warn_of(self._with_estimators_reasons(X, reasons) != "")
        return (low, high) if len(self.targets_) > 1 else (low[:, 0], high[:, 0])

    def _covered(self) -> Floats:
        """Each encoded column's range, as [end, column]. Even a rare category is covered."""
        ends = {
            name: (0.0, 1.0) if one.categories else (one.low, one.high)
            for one in (*self.inputs_, *self.derived_)
            for name in one.features
        }
        return covered_range(*np.array([ends[name] for name in self.columns_]).T)

    def error_models(self) -> list[ErrorModel]:
        if self._uncalibrated is None and self._error_models is None:  # as after `around`
            inner = getattr(self, "estimator_", None)
            return inner.error_models() if isinstance(inner, IntervalMixin) else []
        return super().error_models()

    def _encode_for_intervals(self, table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        if is_classifier(self.estimator):
            raise ValueError("an interval is for a regression; a classifier has predict_proba")
        return self._encode(table)

    def _with_estimators_reasons(self, X: pd.DataFrame, reasons: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator_, "outside"):
            reasons[self.estimator_.outside(X) & (reasons == "")] = "unlike any training row"
        return reasons

    def predict_proba(self, table: pd.DataFrame) -> np.ndarray:
        """Each class's probability, in the order of `classes_`."""
        return self.estimator_.predict_proba(self.encode(table))

    def outside(self, table: pd.DataFrame) -> np.ndarray:
        """Whether each row lies outside what the model covers. `assess` also says why."""
        return self._assess(table)["outside"]

    def assess(self, table: pd.DataFrame) -> pd.DataFrame:
        """For each row: its predictions, each class's probability, `outside`, and `why` it is."""
        return pd.DataFrame(self._assess(table), table.index)

    def _assess(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        X, reasons = self._encode(table)
        reasons = self._with_estimators_reasons(X, reasons)
        outside, names = reasons != "", [f"predicted {name}" for name in self.targets_]
        if (labels := self.labels) is None:
            columns = dict(zip(names, self.outputs(X).T, strict=True))
        else:
            probabilities = self.estimator_.predict_proba(X)
            unsafe = outside
            if outside.any() and getattr(self.estimator_, "directions_", None) is not None:
                gaps = encode([*self.inputs_, *self.derived_], table, self.missing, ranges=False)[1]
                unsafe = (gaps != "") | self.estimator_.may_be_worse(X)
            decided = decide(probabilities, self.classes_, self.classes, self.miss_cost, unsafe)
            columns = {names[0]: decided}
            by_label = dict(zip(self.classes_.tolist(), probabilities.T, strict=True))
            columns |= {f"P({label_text(label)})": by_label[label] for label in labels}
        return columns | {"outside": outside, "why": reasons}

    def outputs(self, encoded: pd.DataFrame) -> np.ndarray:
        """A regression's predictions as [row, target], with no warning of `outside` rows."""
        with warnings.catch_warnings(action="ignore", category=OutsideCoverageWarning):
            values = self.estimator_.predict(encoded).reshape(len(encoded), -1)
        if self.steps.sum_as is None:
            return values
        parts = [self.targets_.index(name) for name in self.steps.summed(self.targets_)]
        return np.column_stack([values, values[:, parts].sum(axis=1)])

    def _encode(self, table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        check_is_fitted(self, "inputs_")
        if not isinstance(table, pd.DataFrame):
            names = ", ".join(one.name for one in self.inputs_)
            raise TypeError(f"this model matches columns by name, so give a DataFrame with {names}")
        if not len(table):
            raise ValueError("the table has no rows to predict")
        X, reasons = encode([*self.inputs_, *self.derived_], table, self.missing)
        return X if list(X) == self.columns_ else X[self.columns_], reasons

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()


def _copies(given: dict[str, Any]) -> dict[str, Any]:
    """Those of a fit's arguments that were given, as they are now, in a form that masks index."""
    return {
        name: part.copy() if isinstance(part, pd.DataFrame | pd.Series) else np.array(part)
        for name, part in given.items()
        if part is not None
    }


def without_decision_settings(estimator: Any) -> Any:
    """An unfitted copy, without the settings that a `TableModel` gives it."""
    own, fresh = {"classes": None, "miss_cost": 1.0}, clone(estimator)
    return fresh.set_params(**{name: own[name] for name in own.keys() & fresh.get_params()})
