"""`LSTMForecaster`: RF-LSTM, and the networks that it is compared with."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...checks import check_count, check_name, check_number
from ...numerics.jit import Floats
from ...optim.api import minimize
from ...optim.optimizer import Optimizer
from ...optim.variables import Integer, Real
from ...reporting.progress import new_progress_bar
from ..forest.estimator import IMPORTANCE, ForestRegressor
from ..shared.names import input_names
from ..shared.seeding import seed_of
from ..shared.stored import AT_LEAST_ONE, POSITIVE, StoredArrays, arrays_under
from . import guide, network
from .channels import TimeSeries
from .forecaster import RidgeForecaster, TrainingSet
from .ridge import fit_ridge
from .validation import validation_error
from .windows import ahead, blocks

if TYPE_CHECKING:
    from .training import Trainer

VARIANTS = ("rf-lstm", "lstm", "ae-lstm", "cnn-lstm")
_ERROR_RATIO = 0.8  # the full ridge is used alone if it cuts the squared error to this share
_FIXED = {"horizon", "soft_sensor", "variant", "optimizer", "max_evals", "space"}
SPACE = {
    "window": Integer(4, 48),
    "hidden_size": Integer(8, 64),
    "learning_rate": Real(1e-3, 3e-2, log=True),
    "weight_decay": Real(0.01, 3, log=True),
}


@dataclass(kw_only=True, eq=False, repr=False)
class LSTMForecaster(RidgeForecaster):
    """An LSTM that learns what a linear forecast leaves. Only `fit` needs PyTorch.

    `window`, `horizon`, `soft_sensor`, `gap_width` and `max_gap` are `RidgeForecaster`'s, as is the
    form of the rows. docs/reference/models.md gives the method.

    Parameters
    ----------
    variant
        "rf-lstm", in which a random forest chooses the inputs and adds its own forecast to them;
        "lstm"; "ae-lstm", behind an autoencoder; or "cnn-lstm", behind a convolution.
    threshold
        "rf-lstm" keeps the inputs whose importance is at least this share of the largest. By
        default that is the paper's 0.2, or less if more inputs forecast the newest windows better.
    linear_start
        If False, the network learns the target itself, as in the paper.
    max_epochs, patience
        Training stops once this many epochs in a row have not helped on the newest 15% of the
        windows. The network is then trained again on all of them, for the best number of epochs.
    optimizer, max_evals, space
        Tune the parameters in `space` with this qevo optimiser, on time-ordered splits. By default
        they are `window`, `hidden_size`, `learning_rate` and `weight_decay`.
    device
        Where PyTorch trains, such as "cuda".

    Attributes
    ----------
    feature_importances_
        Of "rf-lstm": each input's, relative to the largest.
    n_epochs_, validation_curve_
        The epochs chosen, and the loss on the newest windows before training and after each epoch.
    best_params_, search_
        What an `optimizer` chose, and its `qevo.Result`.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import LSTMForecaster
    >>> y = np.sin(np.arange(202) / 4)
    >>> model = LSTMForecaster(variant="lstm", window=8, horizon=2, max_epochs=2).fit(None, y[:200])
    >>> next_two = model.predict(None, y[:200])[-1]
    >>> np.allclose(next_two, y[200:], atol=0.2)
    True
    """

    variant: str = "rf-lstm"
    threshold: float | None = None
    linear_start: bool = True
    hidden_size: int = 32
    learning_rate: float = 0.01
    weight_decay: float = 0.3
    batch_size: int = 64
    max_epochs: int = 60
    patience: int = 8
    optimizer: str | Optimizer | None = None
    max_evals: int = 20
    space: Mapping[str, Any] | None = None
    device: str = "cpu"
    progress: bool = False
    random_state: int | np.random.RandomState | None = 0

    def summary(self) -> str:
        inputs = f"{len(self.channels_.columns)} of {self.n_features_in_} input(s)"
        name = self.variant if self.linear_start else f"plain {self.variant}"
        return f"{name} on {inputs} over {self.window_} rows, after {self.n_epochs_} epochs"

    def input_importances(self) -> pd.Series | None:
        if self.forest_ is None:
            return None
        return pd.Series(self.feature_importances_, input_names(self), name=IMPORTANCE)

    def _check_settings(self) -> None:
        from .training import checked_device

        super()._check_settings()
        checked_device(self.device)
        check_name("variant", self.variant, VARIANTS)
        if self.linear_start not in (True, False):
            raise ValueError(f"linear_start must be True or False, not {self.linear_start!r}")
        for name in ("hidden_size", "batch_size", "max_epochs", "patience", "max_evals"):
            check_count(name, getattr(self, name), 1)
        if self.threshold is not None:
            check_number("threshold", self.threshold, 0, 1)
        limits = {"hidden_size": 2048, "learning_rate": 1, "weight_decay": 100}
        for name, most in limits.items():
            check_number(name, getattr(self, name), 0, most)

    def _learn(self, history: TimeSeries) -> None:
        from .training import training_state

        seed = seed_of(self.random_state)
        if self.optimizer is not None:
            self._tune(history, seed)
            return
        self._learn_channels(history)
        self.forest_: ForestRegressor | None = None
        if self.variant == "rf-lstm":
            self._select(history, seed)
            data = self._guided(self._training_set(history), seed)
        else:
            data = self._training_set(history)
        with training_state():
            self._train(data, seed)

    def _select(self, history: TimeSeries, seed: int) -> None:
        self.feature_importances_ = np.zeros(self.n_features_in_)
        if len(columns := self.channels_.columns):
            inputs = self.channels_.of(history)[:, : len(columns)]
            target = ahead(history.y, self.steps_)[:, -1].copy()
            target[np.isnan(inputs).any(axis=1)] = np.nan
            self._check_enough((~np.isnan(target)).sum())
            self.feature_importances_[columns] = found = guide.importances(inputs, target, seed)
            if self.threshold is None:
                kept = guide.useful_inputs(found, self._training_set(history), self.window_, seed)
            else:
                kept = found >= self.threshold
            self.channels_ = replace(self.channels_, columns=columns[kept])

    def _guided(self, data: TrainingSet, seed: int) -> TrainingSet:
        """With the forest's forecast as the first channel."""
        levels = data.levels
        target = np.where(np.isnan(levels).any(axis=1), np.nan, data.changes[:, -1])
        self.forest_, forecasts = guide.out_of_fold(levels, target / _rms(target), seed)
        return data._replace(levels=np.column_stack([forecasts, levels]))

    def _linear_weights(self, data: TrainingSet) -> Floats:
        """The mean of ridge on every channel, ridge on the target alone, and no change at all.

        Plants drift, and the simpler two are hurt less by it. The first stands alone at a step
        where it is clearly better on the newest windows.
        """
        levels, changes, _, late = data
        full = fit_ridge(self.window_, *data)
        if not self.channels_.sees_past:
            return full
        mean, own = full / 3, np.append(np.arange(1, self.window_ + 1) * levels.shape[1] - 1, -1)
        mean[:, own] += fit_ridge(self.window_, *data._replace(levels=levels[:, -1:])) / 3
        alone, together = (
            np.nanmean((changes - self._linear(weights[0], levels))[late] ** 2, axis=0)
            for weights in (full, mean)
        )
        return np.where(alone < _ERROR_RATIO * together, full, mean)

    def _no_start(self, data: TrainingSet) -> Floats:
        """Weights that forecast the training mean, by taking away the target's last value."""
        weights = np.zeros((2, self.window_ * data.levels.shape[1] + 1, len(self.steps_)))
        if self.channels_.sees_past:
            weights[:, -2] = -1.0
        return weights

    def _train(self, data: TrainingSet, seed: int) -> None:
        levels, _, early, late = data
        origins = np.union1d(early, late)
        self.move_scale_ = _rms(self._differences(levels)[origins])
        start = self._linear_weights if self.linear_start else self._no_start
        early_weights, self.weights_ = start(data)

        trainer = self._trainer(data, early_weights, seed)
        self.validation_curve_: list[float] = []
        for trained in self._epochs(trainer, early, self.max_epochs, "validating"):
            self.validation_curve_.append(trainer.error(trained, late))
            self.n_epochs_ = int(np.nanargmin(self.validation_curve_))
            if len(self.validation_curve_) > self.n_epochs_ + self.patience:
                break

        trainer = self._trainer(data, self.weights_, seed)
        *_, trained = self._epochs(trainer, origins, self.n_epochs_, "training")
        self.network_ = trained.weights()

    def _trainer(self, data: TrainingSet, weights: Floats, seed: int) -> "Trainer":
        """For a network that learns what these linear weights leave."""
        from .training import Trainer

        residuals = data.changes - self._linear(weights, data.levels)
        self.residual_scale_ = _rms(residuals[data.early].ravel())
        series, targets = self._series(data.levels), residuals / self.residual_scale_
        return Trainer(series, targets, self.window_, seed, self)

    def _epochs(self, trainer: "Trainer", origins: Any, count: int, stage: str) -> Iterator[Any]:
        bar = new_progress_bar()
        task = bar.add_task(f"{self.variant}: {stage}", total=count)
        with bar if self.progress else nullcontext():
            for epoch, trained in enumerate(islice(trainer.epochs(origins), int(count) + 1)):
                bar.update(task, completed=epoch)
                yield trained

    def _differences(self, levels: Floats) -> Floats:
        """Each input's and the target's change from the row before, which does not drift."""
        first = int(self.forest_ is not None)
        measured = [*range(first, first + len(self.channels_.columns))]
        if self.channels_.sees_past:
            measured.append(-1)
        return np.nan_to_num(np.diff(levels[:, measured], axis=0, prepend=np.nan))

    def _series(self, levels: Floats) -> Floats:
        differences = np.arcsinh(self._differences(levels) / self.move_scale_)
        return np.hstack([levels, differences], dtype=np.float32)

    def _changes(self, levels: Floats) -> Floats:
        if self.forest_:
            levels = np.column_stack([guide.forecast(self.forest_, levels), levels])
        changes, series = super()._changes(levels), self._series(levels)
        for origins, block in blocks(series, self.window_, self._origins(levels)):
            changes[origins] += self.residual_scale_ * network.outputs(self.network_, block)
        return changes

    def _tune(self, history: TimeSeries, seed: int) -> None:
        plain = clone(self).set_params(optimizer=None, progress=False, random_state=seed)
        space = dict(SPACE if self.space is None else self.space)
        for name in space:
            check_name("parameter to tune", name, plain.get_params().keys() - _FIXED)
        errors = []

        def error(settings: dict[str, Any]) -> float:
            try:
                return validation_error(clone(plain).set_params(**settings), history)
            except ValueError as reason:  # a window may be too long for the shortest split
                errors.append(reason)
                return np.nan

        self.search_ = minimize(
            error,
            space,
            optimizer=self.optimizer or "auto",
            max_evals=self.max_evals,
            noisy=False,
            seed=seed,
            progress=self.progress,
        )
        if not self.search_.success:
            reason = errors[0] if errors else "every validation error was NaN"
            raise ValueError(f"no settings could be tuned: {reason}")
        self.best_params_ = dict(self.search_.x)
        plain.set_params(**self.best_params_)._begin(history.X, history.y)
        plain._learn(history)
        learned = {name: part for name, part in vars(plain).items() if name.endswith("_")}
        self.__dict__.update(learned, target_names_=self.target_names_)

    def training_rows_kept(self) -> str:
        return self.forest_.training_rows_kept() if self.forest_ else ""

    def to_arrays(self) -> dict[str, np.ndarray]:
        names = "move_scale", "residual_scale", "n_epochs"
        arrays = super().to_arrays() | {n: np.asarray(getattr(self, f"{n}_")) for n in names}
        arrays |= {f"network.{name}": part for name, part in self.network_.items()}
        if self.forest_:
            arrays |= {f"forest.{name}": part for name, part in self.forest_.to_arrays().items()}
            arrays["importances"] = self.feature_importances_
        return arrays

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        has_forest = "forest.roots" in stored
        n_channels, n_measured = cls._check_linear_arrays(
            stored, n_inputs, n_outputs, n_added=int(has_forest)
        )
        if has_forest:
            ForestRegressor.check_arrays(stored.under("forest."), n_channels - 1, 1)
            stored.integers("forest.output_shape", 0)
            stored.array("importances", n_inputs)
        stored.array("move_scale", n_measured, low=POSITIVE)
        stored.array("residual_scale")
        stored.integers("n_epochs")

        layer = partial(stored.under("network.").array, dtype=np.float32)
        window, n_steps = stored.checked["window"], len(stored.checked["steps"])
        width = n_channels + n_measured
        if "network.front.weight" in stored:
            width = len(layer("front.weight", AT_LEAST_ONE, width, range(1, window + 1)))
            layer("front.bias", width)
        n_hidden = layer("head.weight", n_steps, AT_LEAST_ONE).shape[1]
        layer("head.bias", n_steps)
        layer("lstm.weight_ih_l0", 4 * n_hidden, width)
        layer("lstm.weight_hh_l0", 4 * n_hidden, n_hidden)
        layer("lstm.bias_ih_l0", 4 * n_hidden)
        layer("lstm.bias_hh_l0", 4 * n_hidden)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.move_scale_, self.residual_scale_ = arrays["move_scale"], arrays["residual_scale"]
        self.n_epochs_, self.network_ = int(arrays["n_epochs"]), arrays_under("network.", arrays)
        self.forest_ = None
        if trees := arrays_under("forest.", arrays):
            self.forest_, self.feature_importances_ = ForestRegressor(), arrays["importances"]
            self.forest_.n_features_in_ = len(trees["importances"])
            self.forest_.target_names_ = self.target_names_
            self.forest_.from_arrays(trees)
        super().from_arrays(arrays)


def _rms(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.nanmean(values**2, axis=0)) + 1e-9)
