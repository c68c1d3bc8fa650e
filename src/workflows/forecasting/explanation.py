"""`qevo explain`, for a forecaster."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from ...models.shared.names import input_names
from ...reporting.report import Block, Listing, Part, Plot, Report
from ...reporting.table import Table
from ..pipeline.kinds import kind_of
from ..scoring.tables import glossary, score_tables
from ..scoring.verdicts import verdict
from ..views.text import cell_text, importances
from .series_model import SeriesModel

_MOST_IMPORTANCES = 15


def describe(fitted: Any) -> list[str]:
    """What a fitted forecaster reads, and how it fills gaps."""
    channels, names = fitted.channels_, input_names(fitted)
    ranked = getattr(fitted, "feature_importances_", None)
    kept = [
        f"{names[j]}{'' if ranked is None else f' ({ranked[j]:.2f})'}" for j in channels.columns
    ]
    if len(kept) > 20:
        kept = [*kept[:20], f"{len(kept) - 20} more"]
    if len(channels.periods):
        kept.append("the clock")
    if channels.sees_past:
        kept.append("the target's past")
    return [
        f"it reads {', '.join(kept)}",
        f"up to {channels.max_gap} step(s) of a gap get the mean of the {channels.gap_width} "
        "value(s) before it; longer gaps break windows",
    ]


def importance_plots(fitted: Any) -> Iterator[Block]:
    from ..views.plots import plot_importances

    if (shares := importances(fitted)) is not None:
        note = "From the random forest that chose which inputs the network reads."
        figure = plot_importances(shares.rename("importance, with the greatest as 1"))
        yield Plot("What matters most", figure, note)


def forecaster_report(model: Any) -> Report:
    """Of a `SeriesModel` or a bare forecaster: its scores, what it reads, and its intervals."""
    fitted, held_out = getattr(model, "estimator_", model), getattr(model, "held_out_", {})
    shares, steps = importances(fitted), fitted.steps_.tolist()
    lines = [fitted.summary(), *describe(fitted)]
    parts: list[Part] = [*score_tables(held_out)]
    parts.append(lambda: [glossary(held_out)] if held_out else [])
    parts.append(Listing("The model", "\n".join(lines)))
    if shares is not None:
        kept = {input_names(fitted)[j] for j in fitted.channels_.columns}
        rows = [
            [name, f"{share:.2f}", "yes" if name in kept else ""]
            for name, share in shares.head(max(_MOST_IMPORTANCES, len(kept))).items()
        ]
        parts.append(Table("Importance", ["input", "share of the greatest", "read"], rows))
    parts.append(lambda: importance_plots(fitted))
    facts = {
        "kind": kind_of(fitted)[0],
        "task": "forecast",
        "summary": fitted.summary(),
        "targets": fitted.target_names_,
        "window": fitted.window_,
        "ahead": steps,
        "held_out": held_out or None,
        "importances": None if shares is None else shares.to_dict(),
    }
    if isinstance(model, SeriesModel):
        facts |= {"inputs": [asdict(one) for one in model.inputs], "margins": model.margins}
        if model.margins:
            rows = [[f"+{n}", f"± {m:.4g}"] for n, m in zip(steps, model.margins, strict=True)]
            parts.append(Table(f"{model.level:.0%} intervals", ["steps ahead", "width"], rows))
    summary = "It has no held-out scores, which `forecast_table` makes."
    if held_out:
        summary = verdict(held_out, next(iter(held_out["models"])))
    return Report(f"A forecaster of {fitted.target_names_[0]}", summary, parts, facts)


def origin_report(model: Any, table: pd.DataFrame, number: int) -> Report:
    """What is forecast at one row, and how far each input moves that."""
    if not isinstance(model, SeriesModel):
        raise ValueError("to explain a row, a forecaster must come from `forecast_table`")
    fitted, place = model.estimator_, table.index.get_loc(number)
    series, found = model.forecast(table)
    assessed = model.assess(table).iloc[place].to_dict()
    *results, _, (_, why) = assessed.items()
    origin = series.timeline.slots[place]
    if origin < 0 or np.isnan(forecast := found[origin, -1]):
        raise ValueError(f"row {number} has no forecast: {why}")

    X, y = series.X.reindex(columns=input_names(fitted))[: origin + 1], series.y[: origin + 1]
    X, y = X[-fitted.reach_ :], y[-fitted.reach_ :]
    moves = {}
    for one in model.inputs:
        usual = dict.fromkeys(one.features, 0.0 if one.categories else one.median)
        moves[one.name] = forecast - fitted.predict(X.assign(**usual), y)[-1, -1]
    if fitted.channels_.sees_past:
        past = np.full(len(y), model.target.median)
        moves[f"past {model.target.name}"] = forecast - fitted.predict(X, past)[-1, -1]
    moves = dict(sorted(moves.items(), key=lambda pair: -abs(pair[1])))

    caution = f"OUTSIDE what the model covers: {why}." if why else ""
    values = [[name, cell_text(value)] for name, value in results]
    note = (
        f"The forecast {fitted.steps_[-1]} step(s) ahead, less what it would be had the input\n"
        "stayed at its training median, or in no category, for the whole window."
    )
    rows = [[name, f"{move:+.4g}"] for name, move in moves.items()]
    whole = forecaster_report(model).unprinted()
    return replace(
        whole,
        title=f"Row {number}, explained",
        summary=f"At this row, the forecast of {model.target.name} is {cell_text(forecast)}.",
        parts=[
            Table(f"Row {number}", ["column", "value"], values, caution),
            Table("What moves the forecast", ["input", "change"], rows, note),
            *whole.parts,
        ],
        facts={"row": number, "prediction": assessed, "changes": moves},
    )
