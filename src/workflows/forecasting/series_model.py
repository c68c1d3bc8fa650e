"""A forecaster together with the steps that let it work on a table's raw columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ...models.forecasting.windows import ahead
from ...models.shared.names import input_names
from ...notes import WarningNote
from ...numerics.jit import Flags, Floats
from ...tables.columns import beside, folded, match_columns
from ...tables.encoding import Input, column_of
from ...tables.metadata import notes_of
from ...tables.times.stamps import find_time_columns
from ...tables.times.timeline import Clock, Timeline
from ..scoring.scores import Scores
from .drift import interval_note
from .scores import RIDGE, score_forecasts, trivial_forecasts


class RegularSeries(NamedTuple):
    """A table in even steps."""

    X: pd.DataFrame
    y: pd.Series
    timeline: Timeline
    reasons: np.ndarray
    """For each of the table's rows, as `Input.encode` gives them."""

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        timeline: Timeline,
        inputs: Sequence[Input],
        target: Input,
        missing: Sequence[str],
    ) -> Self:
        """Encode the columns, with NaN for their gaps, and place the rows on the timeline."""
        columns: dict[str, Floats] = {}
        reasons = np.full(len(table), "", object)
        read = [*inputs, target]
        for one, name in zip(read, match_columns(table, [one.name for one in read]), strict=True):
            column = column_of(table, name, missing)
            encoded, own = one.encode(column)
            gaps = column.isna().to_numpy() | (own == f"{one.name} is missing")
            columns |= {name: np.where(gaps, np.nan, values) for name, values in encoded.items()}
            reasons = np.where((reasons == "") & ~gaps, own, reasons)
        X = timeline.arrange(pd.DataFrame(columns))
        y = X.pop(target.name)
        return cls(X, y, timeline, reasons)


@dataclass(eq=False, repr=False)
class SeriesModel:
    """The model from `forecast_table`. It reads columns by name, and rows by their times."""

    estimator_: Any
    clock: Clock
    inputs: list[Input]
    """Only those that the estimator uses."""
    target: Input
    missing: Sequence[str] = ()
    margins: list[float] = field(default_factory=list)
    """For each step, the half-width that held `level` of the held-out errors."""
    level: float = 0.9
    trained_until: str | None = None
    held_out_: Scores = field(default_factory=dict)

    def assess(self, table: pd.DataFrame) -> pd.DataFrame:
        """For each row: what is forecast there, with intervals; `outside`; and `why` it is."""
        return self._assess(table, *self.forecast(table))

    def next_values(self, table: pd.DataFrame) -> pd.DataFrame:
        """What is forecast at the newest row that holds anything, with intervals."""
        series, found = self.forecast(table)
        read = series.X.join(series.y) if self._sees_past else series.X
        origin = np.flatnonzero(read.notna().any(axis=1)).max(initial=0)
        if np.isnan(found[origin]).any():
            raise ValueError(f"no next values: {self._why_broken(read[: origin + 1])}")
        low, high = self._interval(found[origin])
        columns = {self.target.name: found[origin], "low": low, "high": high}
        return pd.DataFrame(columns, series.timeline.after(origin, self.estimator_.steps_))

    def predict_table(self, table: pd.DataFrame) -> tuple[pd.DataFrame, Scores, list[str]]:
        """The table with each row's assessment; scores on the rows that are new; and notes."""
        series, found = self.forecast(table)
        assessed, steps = self._assess(table, series, found), self.estimator_.steps_
        notes = [*notes_of(table), *series.timeline.notes]
        blank = assessed.iloc[:, 0].isna()
        if blank.any():
            notes.append(
                f"{blank.sum()} of {len(table)} row(s) have no forecast: each needs the "
                f"{self.estimator_.window_} steps up to it, with no long gap"
            )
        if count := (assessed["outside"] & ~blank).sum():
            notes.append(
                WarningNote(f"{count} forecast(s) start from values outside what the model covers")
            )
        y = series.y.to_numpy()
        truth = ahead(np.where(self._is_new(series.y.index), y, np.nan), steps)
        name = str(getattr(self.estimator_, "variant", RIDGE))
        forecasts = {name: found} | trivial_forecasts(self.estimator_, y)
        scores = score_forecasts(forecasts, truth, steps, self.target.name, "the new rows")
        if scores and self.margins:
            scores["intervals"] = self._interval_hits(found, truth)
            notes.append(interval_note(scores["intervals"], self._calibration_rows))
        return beside(table, assessed), scores, notes

    def _interval_hits(self, found: Floats, truth: Floats) -> Scores:
        low, high = self._interval(found)
        return {
            "level": self.level,
            "ahead": self.estimator_.steps_.tolist(),
            "held": ((low <= truth) & (truth <= high)).sum(axis=0).tolist(),
            "targets": (~np.isnan(found + truth)).sum(axis=0).tolist(),
        }

    @property
    def _calibration_rows(self) -> float:
        return min(
            (one["rows"] for one in self.held_out_.get("models", {}).values()), default=np.inf
        )

    @property
    def _sees_past(self) -> bool:
        return bool(self.estimator_.channels_.sees_past)

    def forecast(self, table: pd.DataFrame) -> tuple[RegularSeries, Floats]:
        """The table in even steps, and what is forecast at each, as [origin, step]."""
        table = with_time_as_column(table)
        if not self._sees_past and folded(self.target.name) not in map(folded, table):
            table = table.assign(**{self.target.name: np.nan})
        series = RegularSeries.of(
            table, self.clock.lay_out(table)[0], self.inputs, self.target, self.missing
        )
        X = series.X.reindex(columns=input_names(self.estimator_))
        return series, self.estimator_.predict(X, series.y)

    def _assess(self, table: pd.DataFrame, series: RegularSeries, found: Floats) -> pd.DataFrame:
        slots = series.timeline.slots
        found = np.where(slots[:, None] < 0, np.nan, found[slots])
        columns: dict[str, Floats] = {}
        for step, *values in zip(
            self.estimator_.steps_, found.T, *(end.T for end in self._interval(found)), strict=True
        ):
            names = f"predicted {self.target.name}", "low", "high"
            suffix = f" +{step}" if step else ""
            columns |= {name + suffix: own for name, own in zip(names, values, strict=True)}
        why = np.where(np.isnan(found[:, 0]), "too few unbroken rows before it", series.reasons)
        why[slots < 0] = "it has no time"
        return pd.DataFrame(columns | {"outside": why != "", "why": why}, table.index)

    def _interval(self, found: Floats) -> tuple[Floats, Floats]:
        margins = np.array(self.margins or np.nan)
        floor = 0 if self.estimator_.never_negative_ else -np.inf
        return np.maximum(found - margins, floor), found + margins

    def _is_new(self, index: pd.Index) -> Flags:
        if self.trained_until is None or not isinstance(index, pd.DatetimeIndex):
            return np.ones(len(index), bool)
        return np.asarray(index.tz_localize(None) > pd.Timestamp(self.trained_until))

    def _why_broken(self, read: pd.DataFrame) -> str:
        window = self.estimator_.window_
        if len(read) < window:
            return f"a forecast reads {window} steps, and the table has {len(read)}"
        limit = self.estimator_.channels_.max_gap
        filled = read.ffill(limit=limit) if limit else read
        names = ", ".join(read.columns[filled[-window:].isna().any()])
        return f"the last {window} steps hold a long gap in {names}; drop it, or shorten the window"

    @classmethod
    def around(cls, estimator: Any, table: pd.DataFrame) -> Self:
        """Wrap a forecaster that was fitted to a DataFrame of numbers. It has no intervals."""
        if estimator.n_features_in_ and not hasattr(estimator, "feature_names_in_"):
            raise ValueError("this model was fitted to an array, so its inputs have no names")
        names = [input_names(estimator)[j] for j in estimator.channels_.columns]
        *inputs, target = (Input(n, -1e300, 0, 1e300) for n in (*names, *estimator.target_names_))
        return cls(estimator, Clock.of(table, None), inputs, target)


def with_time_as_column(table: pd.DataFrame) -> pd.DataFrame:
    """The table with text names and unique row labels. An index of times becomes a column."""
    table = table.rename(columns=str)
    if table.index.nlevels == 1 and table.index.dtype.kind in "MO":
        stamps = table.index.to_frame(index=False, name=table.index.name or "time")
        if find_time_columns(stamps) and stamps.columns[0] not in table:
            return table.reset_index(names=stamps.columns[0])
    return table if table.index.is_unique else table.reset_index(drop=True)
