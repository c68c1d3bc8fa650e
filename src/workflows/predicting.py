"""`qevo predict`."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..notes import WarningNote, warnings_among
from ..reporting.report import Block, Listing, Plot, Report
from ..reporting.table import Table
from ..tables.columns import beside, folded
from ..tables.metadata import notes_of
from .forecasting.series_model import SeriesModel
from .pipeline.table_model import TableModel
from .scoring.alarms import miss_warnings
from .scoring.new_rows import score_against
from .scoring.scores import Scores
from .scoring.tables import glossary, score_tables
from .scoring.verdicts import baseline_warnings, verdict
from .storage.file import is_forecaster, load_for_tables
from .views.intervals import DEFAULT_LEVEL, end_names, why_no_intervals, with_intervals
from .views.text import cell_text, miss_cost_text, model_sections

_ROWS_SHOWN, _OWN_COLUMNS_SHOWN, _RESULTS_SHOWN = 200, 3, 6


@dataclass(frozen=True, eq=False)
class Prediction:
    """What `predict_table` found for each row, with scores if the targets were given."""

    model: TableModel | SeriesModel
    table: pd.DataFrame
    """The rows as they were given, with each one's assessment."""
    scores: Scores
    """Empty unless the table holds the targets."""
    notes: list[str]
    own_columns: int
    """How many of the table's columns came with it."""
    scored_rows: pd.DataFrame | None = None

    def report(self, with_rows: bool = True) -> Report:
        """The result as text, JSON or a page.

        `with_rows` puts every row in the JSON. The page shows only the first.
        """
        count, outside = len(self.table), int(self.table["outside"].sum())
        summary = f"{count:,} row(s) were assessed; the model covers {count - outside:,} of them."
        facts = {"rows": count, "outside": outside, "scores": self.scores or None}
        return Report(
            f"Predictions of {', '.join(self._targets)}",
            " ".join([summary, *self._verdicts()]),
            [*score_tables(self.scores), self._details, self._about_the_model],
            facts | ({"predictions": self.table} if with_rows else {}),
            self.notes,
        )

    @property
    def _targets(self) -> list[str]:
        model = self.model
        return [model.target.name] if isinstance(model, SeriesModel) else model.targets_

    def _verdicts(self) -> Iterator[str]:
        if self.scores:
            yield f"{verdict(self.scores)} That is optimistic if these were training rows."
        if held_out := self.model.held_out_:
            yield verdict(held_out, next(iter(held_out["models"])), "When it was fitted, on")

    def _details(self) -> Iterator[Block]:
        from .forecasting.plots import plot_predictions
        from .views.plots import plot_distributions, score_plots

        if self.scores:
            yield glossary(self.scores)
            yield from score_plots(self.scores, self.scored_rows)
        if isinstance(self.model, SeriesModel):
            yield Plot("Forecasts", plot_predictions(*self._series(self.model)))
        elif len(self.table) > 1:
            yield Plot("What was predicted", plot_distributions(self.table, self.model))
        if 0 < len(outside := self.table[self.table["outside"]]) < len(self.table):
            yield self._row_table("Rows that the model does not cover", outside, 1)
        yield self._row_table("Predictions", self.table, _RESULTS_SHOWN)

    def _series(self, model: SeriesModel) -> tuple[pd.Series, pd.Series]:
        """The target, and what was forecast for the same step from the horizon."""
        series, found = model.forecast(self.table)
        horizon = model.estimator_.steps_[-1]
        predicted = pd.Series(found[:, -1], series.y.index, name=f"forecast, {horizon} ahead")
        return series.y, predicted.shift(horizon)

    def _row_table(self, title: str, rows: pd.DataFrame, n_results: int) -> Table:
        """With the first few of the table's own columns, which usually say what a row is."""
        own, results = rows.columns[: self.own_columns], rows.columns[self.own_columns : -2]
        end = "last" if isinstance(self.model, SeriesModel) else "first"
        shown = rows.tail(_ROWS_SHOWN) if end == "last" else rows.head(_ROWS_SHOWN)
        why = ["why"] if shown["outside"].any() else []
        shown = shown[[*own[:_OWN_COLUMNS_SHOWN], *results[:n_results], *why]]
        header = ["row", *map(str, shown.rename(columns={"why": "why it is outside"}))]
        cells = [list(map(cell_text, row)) for row in shown.itertuples()]
        note = f"The {end} {len(shown)} of {len(rows):,}; the table of predictions has them all."
        return Table(title, header, cells, note if len(shown) < len(rows) else "")

    def _about_the_model(self) -> Iterator[Block]:
        yield Listing("The model", self.model.estimator_.summary())
        yield from score_tables(self.model.held_out_)[:1]
        if isinstance(self.model, TableModel):
            yield from model_sections(self.model)


def measured_columns(model: Any) -> list[str]:
    """Those that the model reads as numbers or times, for `read_table`'s `numbers`."""
    if isinstance(model, TableModel):
        inputs, others = model.inputs_, model.targets_
    elif isinstance(model, SeriesModel):
        inputs, others = [*model.inputs, model.target], list(model.clock.columns)
    else:
        inputs, others = [], [*getattr(model, "feature_names_in_", ()), *model.target_names_]
    return [*(one.name for one in inputs if not one.categories), *others]


def predict_table(
    model: Any, table: pd.DataFrame, miss_cost: float | None = None, level: float | None = None
) -> Prediction:
    """Assess each row, and score the predictions if the table holds the targets.

    A regression's rows get an interval at this `level`, by default 0.9, from `low` to `high`. They
    and the predictions are rounded to the second digit of its half-width. For a row far beyond
    the covered range, `low` and `high` are empty.

    Examples
    --------
    >>> from qevo.workflows import fit_table, predict_table, prepare, simulated_outbursts
    >>> model = fit_table(prepare(simulated_outbursts(), "outburst"), "linear", repeats=1)
    >>> found = predict_table(model, simulated_outbursts(20, seed=1))
    >>> list(found.table)[-6:]
    ['predicted outburst', 'P(none)', 'P(ordinary)', 'P(severe)', 'outside', 'why']
    >>> found.scores["method"]
    'the 20 row(s) with a target'
    """
    if level is not None and (is_forecaster(model) or load_for_tables(model).labels is not None):
        raise ValueError("`level` is for a regression; a forecast's level is set when it is fitted")
    if is_forecaster(model):
        series = model if isinstance(model, SeriesModel) else SeriesModel.around(model, table)
        return Prediction(series, *series.predict_table(table), table.shape[1])
    model = load_for_tables(model)
    if miss_cost is not None:
        if model.labels is None:
            raise ValueError("a miss cost is for classes, and this is a regression")
        model = copy(model).set_params(miss_cost=miss_cost)
    assessed, notes = model.assess(table), notes_of(table)
    notes += _standing_notes(model)
    scores, scored = Scores(), None
    if {folded(name) for name in model.targets_} <= {folded(name) for name in table}:
        try:
            scores, scored = score_against(table, assessed, model)
        except ValueError as error:  # the predictions stand, whatever the target column holds
            notes.append(f"no scores: {error}")
    if count := assessed["outside"].sum():
        notes.append(
            WarningNote(
                f"{count} of {len(table)} row(s) lie outside what the model covers, so their "
                "predictions are guesses; see the columns 'outside' and 'why'"
            )
        )
    shown = assessed.round({name: 4 for name in assessed if name.startswith("P(")})
    if model.labels is None:
        level = DEFAULT_LEVEL if level is None else level
        if reason := why_no_intervals(model, level):
            notes.append(f"no low and high: {reason}")
        else:
            shown = with_intervals(shown, model, table, level)
            notes.append(_interval_note(shown, scored, model.targets_, level))
    return Prediction(model, beside(table, shown), scores, notes, table.shape[1], scored)


def _standing_notes(model: TableModel) -> list[str]:
    """The fit's warnings, less any about its decisions at another miss cost; and the cost now."""
    notes: list[str] = [*warnings_among(model.held_out_.get("notes", []))]
    if notes:
        name, fitted = next(iter(model.held_out_["models"].items()))
        if model.miss_cost != fitted.get("miss cost", 1):
            stale = [*miss_warnings(model.held_out_, name), *baseline_warnings(model.held_out_)]
            notes = [note for note in notes if note not in stale]
    return notes if model.miss_cost == 1 else [*notes, miss_cost_text(model)]


def _interval_note(
    rows: pd.DataFrame, scored: pd.DataFrame | None, targets: list[str], level: float
) -> str:
    """`rows` have the intervals, and `scored` the targets of some of them."""
    note = f"low and high should hold {100 * level:g}% of rows like the training rows"
    rows = rows if rows.index.is_unique else rows.reset_index(drop=True)
    far = rows[end_names(targets[0], targets)[0]].isna()
    if far.any():
        note += f"; {far.sum():,} row(s) have none, being too far outside the covered range"
    if scored is None or (scored := scored[~far.loc[scored.index]]).empty:
        return note
    rows, counted = rows.loc[scored.index], "a target and an interval" if far.any() else "a target"
    held = [scored[y].between(*(rows[end] for end in end_names(y, targets))) for y in targets]
    shares = ", ".join(f"{own.mean():.1%}" for own in held)
    return f"{note}; they hold {shares} of the {len(scored):,} row(s) with {counted} here"
