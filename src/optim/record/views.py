"""A result in pictures: for its own plots, for a report's page, and for a notebook."""

import base64
import html
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from ...checks import check_name
from ...reporting.figures import HouseFigure, as_svg, plot_history
from ...reporting.report import Plot
from ...reporting.text import printable, shortened
from . import figures
from .importance import TRUSTED_SHARE, Importances, importances
from .table import Record

if TYPE_CHECKING:
    from pandas import Series

_MOST_VARIABLES_LISTED = 30


def column_of(record: Record, objective: int | str) -> int:
    names = list(record.objective_names)
    if objective in range(len(names)):
        return int(objective)
    check_name("objective", str(objective), names)
    return names.index(str(objective))


def ranking_of(record: Record, objective: int) -> Importances:
    found = record.evaluations
    return importances(record.space, found.rows, found.outputs[:, objective])


def new_figure() -> Figure:
    """One that `pyplot.show()` will show."""
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=HouseFigure, layout="constrained")


def importances_series(record: Record, objective: int) -> "Series":
    from pandas import Index, Series

    ranking = ranking_of(record, objective)
    if ranking.explained < TRUSTED_SHARE:
        logging.getLogger("qevo").warning("qevo: importances. %s", ranking.verdict)
    shares = Series(ranking.shares, Index(ranking.names, tupleize_cols=False), name="importance")
    return shares.sort_values(ascending=False, kind="stable")


def plot_importances(record: Record, objective: int) -> Figure:
    ranking = ranking_of(record, objective)
    return figures.draw_importances(new_figure(), ranking)


def plot_variables(record: Record, objective: int) -> Figure:
    ranking = None
    if len(record.space.levels) > figures.MOST_PANELS:
        with suppress(ValueError):
            ranking = ranking_of(record, objective)
    columns = figures.plotted_columns(record, ranking)
    return figures.draw_variables(new_figure(), record, objective, columns)


def plots_of(result: Any) -> Iterator[Plot]:
    """Those that the run has the evaluations for."""
    record, ranking = result.record, None
    if len(result.history.nfev):
        yield Plot("Convergence", plot_history(result.history))
    if len(record.space.levels) > 1:
        with suppress(ValueError):
            ranking = ranking_of(record, 0)
    columns, found = figures.plotted_columns(record, ranking), record.evaluations
    if columns and (count := np.isfinite(found.outputs[:, 0]).sum()) > 1:
        figure = figures.draw_variables(HouseFigure(layout="constrained"), record, 0, columns)
        notes = []
        if len(columns) == figures.MOST_PANELS < len(record.space.levels):
            which = "first" if ranking is None else "most important"
            notes.append(f"These are the {len(columns)} {which} variables.")
        if record.n_left_out:
            notes.append(f"{record.n_left_out:,} evaluations were not kept.")
        if count < len(found):
            notes.append(f"{len(found) - count:,} failed, or were not finite.")
        yield Plot("The value against each variable", figure, " ".join(notes))
    if ranking is not None and len(ranking.names) > 1:
        figure = figures.draw_importances(HouseFigure(layout="constrained"), ranking)
        yield Plot("Which variables matter", figure)


def as_html(result: Any) -> str:
    """A part of a page. The pictures are images, so their text cannot act as markup either."""
    parts = [f"<p><b>{_escaped(result.summary)}</b><br>{_escaped(result.message)}</p>"]
    if result.x is not None:
        x = result.x
        point = x if isinstance(x, dict) else {f"x{j}": one for j, one in enumerate(x.tolist())}
        listed = list(point.items())[:_MOST_VARIABLES_LISTED]
        head = "".join(f"<th>{_escaped(shortened(name))}</th>" for name, _ in listed)
        cells = "".join(f"<td>{_escaped(_cell(value))}</td>" for _, value in listed)
        more = f"<td>and {len(point) - len(listed)} more</td>" if len(point) > len(listed) else ""
        table = f"<table><tr>{head}</tr><tr>{cells}{more}</tr></table>"
        parts.append(f'<div style="overflow-x: auto">{table}</div>')
    for plot in plots_of(result):
        picture = base64.b64encode(as_svg(plot.figure)).decode()
        parts.append(f"<p><b>{plot.title}.</b> {_escaped(plot.note)}</p>")
        source = f"data:image/svg+xml;base64,{picture}"
        parts.append(f'<img src="{source}" alt="{plot.title}" style="max-width: 100%">')
    # The classes keep MathJax away from a user's $.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else shortened(value, 80)


def _escaped(text: str) -> str:
    return html.escape(printable(text))
