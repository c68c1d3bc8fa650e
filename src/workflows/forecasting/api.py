"""`qevo forecast`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_name, check_number
from ...models.forecasting.forecaster import RidgeForecaster
from ...models.forecasting.gaps import fill_gaps
from ...models.forecasting.lstm import VARIANTS
from ...models.forecasting.validation import compare_widths
from ...models.forecasting.windows import ahead
from ...notes import WarningNote
from ...numerics.jit import Floats
from ...reporting.report import Block, Plot, Report
from ...reporting.table import Table
from ...tables.columns import Names, find_column, find_columns
from ...tables.encoding import Input, learn_inputs
from ...tables.metadata import dialect_of, notes_of
from ...tables.times.timeline import Clock
from ..data import screening
from ..data.suspects import DataCheck
from ..data.targets import read_targets
from ..pipeline.kinds import new_estimator
from ..scoring.tables import glossary, score_tables
from ..scoring.verdicts import verdict
from .explanation import describe, importance_plots
from .scores import RIDGE, score_forecasts, trivial_forecasts
from .series_model import RegularSeries, SeriesModel, with_time_as_column

_TRAINING_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Forecast:
    """What `forecast_table` found."""

    model: SeriesModel
    """The first variant, fitted to every row. `held_out_` has every variant's scores."""
    measured: pd.Series
    """The target at each step."""
    held_out: pd.DataFrame
    """For each step of the last 30%, what each model forecast for it from the horizon."""
    next_values: pd.DataFrame | None
    """None if a long gap breaks the newest window."""
    widths: pd.DataFrame | None
    notes: list[str]

    def tables(self) -> list[Table]:
        """The held-out scores, any comparison of widths, and the next values."""
        model, estimator = self.model, self.model.estimator_
        tables = score_tables(model.held_out_)
        if self.widths is not None:
            tables.append(_frame_table("Widths of gap filling, on the first 70%", self.widths))
        if self.next_values is not None:
            note = f"Intervals this wide held {model.level:.0%} of the held-out targets."
            title = "The next values" if estimator.steps_[0] else "The newest row"
            tables.append(_frame_table(title, self.next_values, note))
        return tables

    def report(self) -> Report:
        """The result as text, JSON or a page."""
        model, estimator = self.model, self.model.estimator_
        scores, *tables = self.tables()
        frames = {"next": self.next_values, "widths": self.widths}
        records = {key: frame.reset_index() for key, frame in frames.items() if frame is not None}
        return Report(
            f"A forecast of {model.target.name}",
            verdict(model.held_out_, estimator.variant),
            [scores, lambda: [glossary(model.held_out_)], *tables, self._plots],
            model.held_out_ | {"level": model.level} | records,
            self.notes,
            estimator.random_state,
        )

    def _plots(self) -> Iterator[Block]:
        yield Plot("Forecasts beside measurements", self.plot())
        yield from importance_plots(self.model.estimator_)

    def plot(self) -> Any:
        """A figure of the held-out forecasts, the next values and each model's error."""
        from .plots import plot_forecast

        return plot_forecast(self.model, self.measured, self.held_out, self.next_values)


def forecast_table(
    table: pd.DataFrame,
    target: str,
    settings: Mapping[str, Any] | None = None,
    *,
    variants: str | Sequence[str] = "rf-lstm",
    time: Names | None = None,
    features: Names = (),
    drop: Names = (),
    real: float | Sequence[float] = (),
    level: float = 0.9,
    widths: bool = False,
    seed: int = 0,
    progress: bool = False,
) -> Forecast:
    """Forecast a column of a table in time order. This needs PyTorch.

    Score the variants and the baselines on the last 30%, then fit the first to every row.

    `settings` are `LSTMForecaster`'s. `time` names the timestamp's column or columns, or is "none".
    `level` is the intervals' confidence level. `widths` also compares the five widths of gap
    filling. `real` is as in `prepare`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from qevo.workflows import forecast_table
    >>> wave = np.sin(np.arange(202) / 4)
    >>> settings = {"window": 8, "horizon": 2, "max_epochs": 2}
    >>> found = forecast_table(pd.DataFrame({"nox": wave[:200]}), "nox", settings, variants="lstm")
    >>> list(found.next_values)
    ['nox', 'low', 'high']
    >>> np.allclose(found.next_values["nox"], wave[200:], atol=0.2)
    True
    """
    check_number("level", level, 0.5, 0.999)
    shared = {"random_state": seed, "progress": progress, **(settings or {})}
    if "variant" in shared:
        raise ValueError("variant has an option of its own: `variants=`")
    models = {
        name: new_estimator("lstm", "forecast", shared | {"variant": name})
        for name in _variant_names(variants)
    }
    first = next(iter(models.values()))
    models[RIDGE] = RidgeForecaster(
        **{k: getattr(first, k) for k in RidgeForecaster().get_params()}
    )

    notes, missing = notes_of(table), list(dialect_of(table).missing)
    table = with_time_as_column(table)
    clock = Clock.of(table, time)
    timeline, clock = clock.lay_out(table)
    notes += timeline.notes
    *inputs, goal = _columns(
        table, target, features, [*find_columns(table, drop), *clock.columns], real, notes
    )
    X, y, *_ = RegularSeries.of(table, timeline, inputs, goal, missing)

    measured = np.flatnonzero(y.notna())
    if not len(measured):
        raise ValueError(f"no row has both a time and a value of {goal.name!r}")
    rows = np.unique(timeline.slots.clip(measured[0], measured[-1]))
    cut = rows[int(_TRAINING_SHARE * len(rows))]
    forecasts = {name: one.fit(X[:cut], y[:cut]).predict(X, y) for name, one in models.items()}
    steps = first.steps_
    forecasts |= trivial_forecasts(first, y.to_numpy())
    truth = ahead(y.to_numpy(), steps).copy()
    truth[: cut - steps[0]] = np.nan  # an earlier origin's model has seen its future
    scores = score_forecasts(forecasts, truth, steps, goal.name, "the last 30%")
    if not scores:
        raise ValueError(
            "the last 30% has no measured target after an unbroken window; try a shorter one"
        )
    margins = _margins(np.abs(forecasts[first.variant] - truth), level)
    at_horizon = pd.DataFrame({name: found[:, -1] for name, found in forecasts.items()}, y.index)
    held_out = at_horizon[cut - steps[0] :].shift(steps[-1])[steps[0] :]

    notes += _untrained(models)
    chosen = getattr(first, "best_params_", {})
    if chosen:
        notes.append(f"tuned on the first 70%: {chosen}")
    first.set_params(**chosen, optimizer=None)
    compared = compare_widths(first, X[:cut], y[:cut]) if widths else None
    if widths:
        notes.append(_filled_note(first.channels_, X[:cut], y[:cut]))
    first.fit(X, y)
    used = set(X.columns[first.channels_.columns])
    until = str(y.index[-1].tz_localize(None)) if isinstance(y.index, pd.DatetimeIndex) else None
    model = SeriesModel(first, clock, inputs, goal, missing, margins, level, until, scores)
    model = replace(model, inputs=[one for one in inputs if used & set(one.features)])
    notes += _describe(first, X.columns) + _warnings(scores, first.variant)
    try:
        next_values = model.next_values(table)
    except ValueError as error:  # the scores and the model stand
        next_values = None
        notes.append(WarningNote(str(error)))
    return Forecast(model, y, held_out, next_values, compared, notes)


def _frame_table(title: str, frame: pd.DataFrame, note: str = "") -> Table:
    rows = [[str(key), *(f"{v:.5g}" for v in row)] for key, *row in frame.itertuples()]
    return Table(title, [str(frame.index.name), *frame.columns], rows, note)


def _variant_names(variants: str | Sequence[str]) -> Sequence[str]:
    listed = variants if isinstance(variants, str) else ",".join(variants)
    names = [name.strip().lower() for name in listed.split(",")]
    for name in names:
        check_name("variant", name, [*VARIANTS, "all"])
    return VARIANTS if "all" in names else names


def _columns(
    table: pd.DataFrame,
    target: str,
    features: Names,
    drop: Names,
    real: float | Sequence[float],
    notes: list[str],
) -> list[Input]:
    """The inputs, then the target."""
    targets = read_targets(table, [find_column(table, target)], None)
    if targets.iloc[:, 0].nunique() < 2:
        raise ValueError(f"the target {target!r} has fewer than two different values")
    inputs = screening.choose_inputs(
        table.loc[targets.index], targets, features, drop, False, notes
    )
    notes += DataCheck.of(inputs, targets, real=real).notes()
    return [*learn_inputs(inputs), *learn_inputs(targets)]


def _margins(errors: Floats, level: float) -> list[float]:
    """For each step, the conformal quantile of its absolute errors."""
    known = [np.sort(own[~np.isnan(own)]) for own in errors.T]
    return [float(own[min(math.ceil(level * (len(own) + 1)), len(own)) - 1]) for own in known]


def _describe(fitted: Any, names: pd.Index) -> list[str]:
    notes = [f"the final model, fitted to every row, is {fitted.summary()}", *describe(fitted)]
    if unusable := ", ".join(names.delete(fitted.usable_)):
        notes.append(f"left out for long gaps, or for never changing: {unusable}")
    return notes


def _untrained(models: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} kept 0 epochs, as none lowered the error on the newest training windows; so its "
        f"scores are those of {'its linear start' if one.linear_start else 'an untrained network'}"
        for name, one in models.items()
        if name != RIDGE and not one.n_epochs_
    ]


def _filled_note(channels: Any, X: pd.DataFrame, y: pd.Series) -> str:
    read = X.iloc[:, channels.columns].to_numpy()
    if channels.sees_past:
        read = np.column_stack([read, y])
    filled = np.isnan(read).sum() - np.isnan(fill_gaps(read, 1, channels.max_gap)).sum()
    return (
        f"gap filling gives {filled:,} of the {read.size:,} values that the model reads in the "
        "first 70%; another `seed=` shows how far the widths' scores differ by chance"
    )


def _warnings(scores: Mapping[str, Any], variant: str) -> list[str]:
    errors = {name: own[-1] for name, own in scores["steps"]["RMSE"].items()}
    *_, baseline = errors
    better = [name for name in (RIDGE, baseline) if errors[name] < errors[variant]]
    return [
        WarningNote(f"{name!r} forecast the held-out rows better than {variant}") for name in better
    ]
