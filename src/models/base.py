"""The base classes of every model: what each declares, and what they share."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..numerics.jit import Flags, Floats, Ints
from ..reporting.report import Listing, Plot
from ..reporting.table import Table
from .coverage import covered_range, rows_remoteness, warn_of
from .intervals import Calibration, IntervalMixin, errors_on
from .shared.conformal import ErrorModel, check_level
from .shared.decisions import check_decision, decide
from .shared.examples import Examples
from .shared.names import source_columns, target_names
from .shared.outliers import usual_ranges
from .shared.scaling import Scaler
from .shared.stored import StoredArrays
from .shared.weights import weighted_rows
from .threads import in_threads, using_threads

MAX_CLASSES = 100
_MAX_IMPORTANCES = 15


class Storable(BaseEstimator):
    """What every kind of model declares, so that the workflows can fit, save and load it.

    After fitting it also has `n_features_in_` and `target_names_`.
    """

    @classmethod
    def workflow_defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that `fit_table` and `compare` add to those that the user has given."""
        return {}

    def summary(self) -> str:
        """The fitted model, in one line."""
        return f"{type(self).__name__} on {self.n_features_in_} input(s)"

    def input_importances(self) -> pd.Series | None:
        """The model's own measure of each input, if it has one, in a series named for it."""
        return None

    def training_rows_kept(self) -> str:
        """What in the fitted state gives training rows away, or ""."""
        return ""

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The fitted state for a model file, as docs/reference/file-formats.md lists it."""
        raise NotImplementedError

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        """Check each array that `to_arrays` gives. A classifier has an output for each class."""
        raise NotImplementedError

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Restore the fitted state from arrays that have passed `check_arrays`."""
        raise NotImplementedError


class RowExplanation(NamedTuple):
    """How a model reached one row's prediction."""

    facts: dict[str, Any]
    """For the report's JSON."""
    sections: list[Listing | Table]


class Estimator(Storable):
    """A model of a table's rows. It checks them, flags those outside its range, and predicts.

    A subclass gives `_outputs` for a block of rows, and calls `_cover` when it is fitted. It adds
    to its reports through `input_importances` and the methods whose names start with `report_`.
    """

    max_rows: ClassVar[float] = math.inf
    """`compare` leaves the model out of a longer table, unless it is named."""
    directions_: Ints | None = None
    """Of a monotone model: 1 for each rising input, −1 for each falling one, and otherwise 0."""
    n_jobs: int | None = 1
    """A model that makes this a parameter predicts its blocks of rows on so many threads."""
    _block_cells = 2**16  # of the input, so that what is made from them stays in the cache

    def _count_inputs(self) -> int:
        """As the user would: a text column is one, whatever its categories."""
        return len(set(source_columns(self)))

    def outside(self, X: ArrayLike) -> Flags:
        """Whether each row lies outside what the model covers, making its prediction a guess."""
        return self._by_blocks(lambda rows: [self._remoteness(rows) > 1], X)[0]

    def takes_directions(self, n_targets: int = 1) -> bool:
        """Whether, with its present settings, it keeps directions given as `monotonic_cst`."""
        return "monotonic_cst" in self.get_params(deep=False)

    def _outputs(self, rows: Floats) -> Floats:
        """Predict these rows, as a 2-D array: [row, target], or probabilities as [row, class]."""
        raise NotImplementedError

    def _remoteness(self, rows: Floats) -> Floats:
        return rows_remoteness(rows, self.covered_)

    def _assess(self, rows: Floats) -> tuple[Floats, Flags]:
        outputs = self._outputs(rows)
        if np.ndim(outputs) != 2 or len(outputs) != len(rows):
            raise TypeError(
                f"{type(self).__name__}._outputs must return a 2-D array, with a column for each "
                f"target or class; for {len(rows)} row(s) it returned shape {np.shape(outputs)}"
            )
        return outputs, self._remoteness(rows) > 1

    def _cover(self, X: Floats, weights: Floats | None = None) -> None:
        """Record each input's training range, from which `outside` and the plots work."""
        spread = np.array([X.min(axis=0), np.median(X, axis=0), X.max(axis=0)])
        self._set_ranges(spread, usual_ranges(X, weights))

    def _set_ranges(self, spread: Floats, usual: Floats) -> None:
        """Outliers widen no range that is covered. But they may be real, so none is clipped."""
        self.input_spread_, self.input_limits_ = spread, covered_range(spread[0], spread[2])
        self.usual_range_, self.covered_ = usual, covered_range(*usual)

    def saturate_inputs(self, rows: Floats) -> Floats:
        """Hold each input near its training range, past which a model's output may be extreme."""
        return np.minimum(np.maximum(rows, self.input_limits_[0]), self.input_limits_[1])

    def _by_blocks(self, function: Callable[[Floats], Sequence[Any]], X: ArrayLike) -> Any:
        """The function's arrays for every row, in little more memory than they take."""
        rows = self._checked(X)
        size = max(self._block_cells // rows.shape[1], 256)
        first = function(np.array(rows[:size], np.float64, order="C"))
        if len(rows) <= size:
            return first
        wholes = [np.empty((len(rows), *part.shape[1:]), part.dtype) for part in first]

        def fill(start: int) -> None:
            block = np.array(rows[start : start + size], np.float64, order="C")
            for whole, part in zip(wholes, function(block) if start else first, strict=True):
                whole[start : start + size] = part

        with using_threads(self.n_jobs, len(rows)):
            list(in_threads(fill, range(0, len(rows), size)))
        return wholes

    def _checked(self, X: Any) -> np.ndarray:
        """scikit-learn's checks cost many times a row's prediction, so plain input skips them."""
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

    def report_formula(self, indicators: Sequence[str], digits: int) -> str | None:
        """The model as Python assignments, if it has any. `indicators` are inputs of 0 or 1."""
        return None

    def report_rules(self) -> str | None:
        """The model as IF … THEN … rules, if it has any."""
        return None

    def report_sections(self) -> list[Listing | Table]:
        """Tables and listings, for the terminal and the page. By default, the importances."""
        if (found := self.input_importances()) is None:
            return []
        shown = found.sort_values(ascending=False, kind="stable").head(_MAX_IMPORTANCES)
        rows = [[name, f"{share:.1%}"] for name, share in shown.items()]
        note = f"The top {len(shown)} of {len(found)}." if len(shown) < len(found) else ""
        return [Table("Importance", ["input", str(found.name)], rows, note)]

    def report_plots(self) -> Iterable[Plot]:
        """The model's own figures, for the page. Each input's effect is drawn for every model."""
        return ()

    def report_files(self) -> dict[str, Callable[..., None]]:
        """The model's own files for `qevo explain`: by each flag's name, what writes to a path."""
        return {}

    def report_row(self, row: pd.DataFrame) -> RowExplanation:
        """What the model can add to the report of one row."""
        return RowExplanation({}, [])

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"input_spread": self.input_spread_, "usual_range": self.usual_range_}

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        stored.ascending("input_spread", 3, n_inputs)
        stored.ascending("usual_range", 2, n_inputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._set_ranges(arrays["input_spread"], arrays["usual_range"])


class Regressor(IntervalMixin, RegressorMixin, Estimator):
    """The base class for a model of one numeric target.

    Its `fit` starts with `_examples`, which is all that intervals need.
    """

    def predict(self, X: ArrayLike) -> Floats:
        """Predict each row's targets, and warn of rows that are `outside`."""
        outputs, outside = self._by_blocks(self._assess, X)
        warn_of(outside)
        return self._as_targets(outputs)

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> tuple[Floats, Floats]:
        """Return (low, high), which hold this share of new rows' targets. Warns like `predict`.

        The intervals are conformal, and wider where the model's held-out errors are larger. The
        first call measures those errors, by cross-validation unless the fit already has them.
        A row far beyond the covered range gets (-inf, inf).
        """
        check_level(level)

        def bounds(rows: Floats) -> tuple[Floats, Floats, Flags]:
            outputs, outside = self._assess(rows)
            return *self._bounds(rows, outputs, level, self.covered_), outside

        low, high, outside = self._by_blocks(bounds, X)
        warn_of(outside)
        return self._as_targets(low), self._as_targets(high)

    def calibrate(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Make the intervals afresh, from rows that the model was not fitted to."""
        rows, outputs = self._by_blocks(lambda rows: [rows, self._assess(rows)[0]], X)
        self.set_error_models(errors_on(rows, outputs, y))
        return self

    def _examples(self, X: Any, y: Any, **per_row: Any) -> tuple[Floats, Floats]:
        """Check the training rows, and return X and y as arrays, with y as [row, target].

        Pass on any `sample_weight`, `groups` and `times` by name, for the intervals.
        """
        self.target_names_, several = target_names(y), isinstance(self, MultiOutputMixin)
        X, y = validate_data(self, X, y, dtype=np.float64, multi_output=several, y_numeric=True)
        self.output_shape_, Y = y.shape[1:], np.asarray(y, np.float64).reshape(len(y), -1)
        self._uncalibrated = Calibration.of(X, Y, **per_row), self.get_params(deep=False)
        return X, Y

    def _measure_errors(self, uncalibrated: Any) -> list[ErrorModel]:
        calibration, settings = uncalibrated
        rows = calibration.examples
        if calibration.are_independent and (left_out := self._left_out_outputs(rows.X)) is not None:
            return calibration.error_models(np.arange(len(left_out)), left_out)
        if self.directions_ is not None:  # by place, as these rows have no names
            settings = settings | {"monotonic_cst": self.directions_}
        template = type(self)(**settings | self._refit_settings())
        weights = None if (rows.weights == 1).all() else rows.weights
        given = {"sample_weight": weights, "groups": rows.groups, "times": rows.times}
        given = {name: values for name, values in given.items() if values is not None}

        def refit(fitted: Flags, tested: Flags) -> Floats:
            own = {name: values[fitted] for name, values in given.items()}
            model = clone(template).fit(rows.X[fitted], self._as_targets(rows.Y[fitted]), **own)
            return model.predict(rows.X[tested]).reshape(-1, rows.Y.shape[1])

        return calibration.error_models(*calibration.cross_predict(refit))

    def _left_out_outputs(self, X: Floats) -> Floats | None:
        """Each training row's outputs had it been left out, if the fit has them anyway."""
        return None

    def _refit_settings(self) -> dict[str, Any]:
        """Settings that must change for a fit to some of the rows."""
        return {}

    def _as_targets(self, outputs: Floats) -> Floats:
        return outputs[:, 0]


class MultiRegressor(MultiOutputMixin, Regressor):
    """The base class for a model of one or several numeric targets.

    Predictions take the shape that y had.
    """

    def _scaled_examples(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any
    ) -> tuple[Examples, Scaler]:
        """`_examples`, with repeats averaged and the targets standardised; and their scaler."""
        X, Y = self._examples(X, y, sample_weight=sample_weight, groups=groups, times=times)
        rows = Examples.merged(X, Y, sample_weight, groups, average=True, times=times)
        scaler = Scaler.standard(rows.Y)
        return rows._replace(Y=scaler.transform(rows.Y)), scaler

    def _as_targets(self, outputs: Floats) -> Floats:
        return outputs.reshape(len(outputs), *self.output_shape_)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {"output_shape": np.array(self.output_shape_, np.int64)}

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        super().check_arrays(stored, n_inputs, n_outputs)
        n_axes = 1 if n_outputs > 1 else range(2)  # one target may be a vector or a column
        stored.integers("output_shape", n_axes, low=n_outputs, high=n_outputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.output_shape_ = tuple(map(int, arrays["output_shape"]))
        super().from_arrays(arrays)


class Classifier(ClassifierMixin, Estimator):
    """The base class for a model of one column of labels.

    Its `fit` must set `classes_` to the sorted labels. `_outputs` gives each one's probability.
    """

    classes: Sequence[Any] | None = None
    miss_cost: float = 1.0

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class of least expected cost, and warn of rows that are `outside`."""

        def label(rows: Floats) -> tuple[np.ndarray, Flags]:
            probabilities, outside = self._assess(rows)
            unsafe = outside if self.directions_ is None else self._may_be_worse(rows)
            labels = decide(probabilities, self.classes_, self.classes, self.miss_cost, unsafe)
            return labels, outside

        labels, outside = self._by_blocks(label, X)
        warn_of(outside)
        return labels

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Predict each class's probability, in the order of `classes_`."""
        return self._by_blocks(self._assess, X)[0]

    def may_be_worse(self, X: ArrayLike) -> Flags:
        """The rows that are `outside`, less those that only lie past the safe end of a direction.

        A hazard model never gives them its safest class. The others are no worse than a row that
        it covers, and to raise their class would put them above worse rows.
        """
        return self._by_blocks(lambda rows: [self._may_be_worse(rows)], X)[0]

    def _may_be_worse(self, rows: Floats) -> Flags:
        if self.directions_ is not None:
            low, high = self.usual_range_
            rows = np.where(self.directions_ > 0, np.maximum(rows, low), rows)
            rows = np.where(self.directions_ < 0, np.minimum(rows, high), rows)
        return self._remoteness(rows) > 1

    def _checked(self, X: Any) -> np.ndarray:
        rows = super()._checked(X)
        if not hasattr(self, "classes_"):
            raise TypeError(
                f"{type(self).__name__}.fit must set classes_ to the sorted labels: np.unique(y)"
            )
        return rows

    def _examples(self, X: Any, y: Any) -> tuple[Floats, np.ndarray]:
        """Check the training rows, and return X and the labels as arrays."""
        self.target_names_ = target_names(y)
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        return X, y

    def _one_hot_examples(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, average: bool
    ) -> Examples:
        """`_examples`, merged, with a 0/1 output for each of the `classes_`, which this sets."""
        X, y = self._examples(X, y)
        self.classes_ = classes_in(weighted_rows(X, y, sample_weight)[1])
        check_decision(self.classes_, self.classes, self.miss_cost)
        truth = (y[:, None] == self.classes_).astype(np.float64)
        return Examples.merged(X, truth, sample_weight, groups, average, times)


def classes_in(y: np.ndarray) -> np.ndarray:
    if not 2 <= len(classes := np.unique(y)) <= MAX_CLASSES:
        raise ValueError(f"y has {len(classes)} class(es), but must have from 2 to {MAX_CLASSES}")
    return classes
