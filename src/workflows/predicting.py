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
from ..tables.encoding import column_of
from ..tables.metadata import notes_of
from .data.targets import read_targets
from .forecasting.series_model import SeriesModel
from .pipeline.table_model import TableModel
from .scoring.scores import Scores, score
from .scoring.tables import glossary, score_tables, verdict
from .storage.file import is_forecaster, load_for_tables
from .views.text import cell_text, model_sections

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
        """`with_rows` puts every row in the JSON. The page shows only the first."""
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


def predict_table(model: Any, table: pd.DataFrame, miss_cost: float | None = None) -> Prediction:
    """Assess each row, and score the predictions if the table holds the targets."""
    if is_forecaster(model):
        series = model if isinstance(model, SeriesModel) else SeriesModel.around(model, table)
        return Prediction(series, *series.predict_table(table), table.shape[1])
    model = load_for_tables(model)
    if miss_cost is not None:
        if model.labels is None:
            raise ValueError("a miss cost is for classes, and this is a regression")
        model = copy(model).set_params(miss_cost=miss_cost)
    assessed, notes = model.assess(table), notes_of(table)
    notes += warnings_among(model.held_out_.get("notes", []))
    scores, scored = Scores(), None
    if {folded(name) for name in model.targets_} <= {folded(name) for name in table}:
        try:
            scores, scored = _score_against(table, assessed, model)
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
    return Prediction(model, beside(table, shown), scores, notes, table.shape[1], scored)


def _score_against(
    table: pd.DataFrame, assessed: pd.DataFrame, model: TableModel
) -> tuple[Scores, pd.DataFrame | None]:
    if not table.index.is_unique:
        table, assessed = table.reset_index(drop=True), assessed.reset_index(drop=True)
    labels = list(model.classes or model.labels) if model.labels else None
    known = {name: column_of(table, name, model.missing) for name in model.targets_}
    truth = read_targets(pd.DataFrame(known), model.targets_, labels)
    if not len(truth):
        return {}, None
    ordered = model.classes is not None or not (labels and isinstance(labels[0], str))
    rows = truth.join(assessed)
    constant = truth.mode().iloc[0] if labels else truth.mean()
    guessed = rows.assign(**constant.add_prefix("predicted "))
    runs = {"model": rows, "their commonest class" if labels else "their mean": guessed}
    found = {name: score([run], model.targets_, labels, ordered) for name, run in runs.items()}
    return {"method": f"the {len(truth)} row(s) with a target", "models": found}, rows
