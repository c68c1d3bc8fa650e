"""What `qevo.pareto` returns."""

import base64
import html
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...checks import check_name, check_number
from ...numerics.arrays import Floats, Ints
from ..record.table import Record, variable_names
from ..result import Recorded, Result
from ..saving.evaluations import Evaluations, keys_of
from ..space import Space
from . import geometry
from .goals import Goals

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ...reporting.report import Block, Report
    from ...reporting.table import Table

_MOST_VARIABLES_SHOWN = 8


class Solution(NamedTuple):
    """One point of a front."""

    x: Any
    """The point: an array, or a dict for a named space."""
    f: Floats
    """Its objectives."""
    row: int
    """Its row in the front's `X`, `F` and `table()`."""


class Front(Recorded):
    """The best trade-offs that a search has found, and how the search went.

    Every point is feasible, and no point that was evaluated dominates it. They are in order of the
    first objective, best first. `len(front)` counts them.

    Attributes
    ----------
    names
        The objectives' names.
    nfev, nit, message
        As in `Result`.
    success
        Whether a feasible point with finite objectives was found. If none was, the front is empty.
    closest, violation
        If nothing was feasible: the point that came closest, and its sum of violations.
        Otherwise None and 0.
    """

    def __init__(
        self,
        result: Result,
        space: Space,
        goals: Goals,
        members: Callable[[], Evaluations],
        errors: Floats | None = None,
    ) -> None:
        """All that takes time waits until it is needed, since a callback may only count.

        `errors` has a row for each member if their values are means, or else one number for each
        objective.
        """
        self._result, self._space, self._goals, self._get_members = result, space, goals, members
        self.names, self.nfev, self.nit = list(goals.names), result.nfev, result.nit
        self.success, self.message = result.success and not result.violation, result.message
        self.violation, self._errors = result.violation, errors
        self.closest = result.x if 0 < self.violation < math.inf else None
        if result.success and result.violation:
            self.message = f"no point was exactly feasible; {result.message}"

    @cached_property
    def _members(self) -> Evaluations:
        return self._get_members()

    @cached_property
    def _minimised(self) -> Floats:
        return self._members.outputs[:, : len(self.names)] * self._goals.signs

    @cached_property
    def record(self) -> Record:  # type: ignore[override]
        """For `known=`. If it could not keep every evaluation, it still has the whole front."""
        record = self._result.record
        if (
            not record.n_left_out or getattr(self._errors, "ndim", 0) == 2
        ):  # a mean is no evaluation
            return record
        kept = {key for part in record.parts for key in keys_of(part.rows)}
        is_lost = [key not in kept for key in keys_of(self._members.rows)]
        return replace(record, parts=[*record.parts, self._members[np.array(is_lost, bool)]])

    def __len__(self) -> int:
        return min(len(self._members), self._goals.max_points)

    @cached_property
    def _kept(self) -> Ints:
        kept = geometry.spread(self._minimised, len(self))
        return kept[np.lexsort(self._minimised[kept].T[::-1])]

    @cached_property
    def X(self) -> Any:  # noqa: N802
        """The points: an (n, d) array, or a list of dicts for a named space."""
        return self._space.present(self._members.rows[self._kept])

    @cached_property
    def F(self) -> Floats:  # noqa: N802
        """Their objectives, as the function returned them: (n, n_objectives)."""
        return self._minimised[self._kept] * self._goals.signs

    @cached_property
    def F_error(self) -> Floats | None:  # noqa: N802
        """Under noise, the standard errors of `F`: NaN if the run was cut short.
        None without noise."""
        if self._errors is None:
            return None
        return np.broadcast_to(self._errors, self._minimised.shape)[self._kept]

    @property
    def brief(self) -> str:
        """What was found, in a few words."""
        return f"a front of {len(self):,} point{'' if len(self) == 1 else 's'}"

    def knee(self) -> Solution:
        """Where the front bends most: beyond it, a small gain costs much in other objectives.

        A flat or concave front has no such point, and gives `choose()` with equal weights.
        """
        return self._solution(self._marked[0])

    def choose(
        self,
        weights: Sequence[float] | Mapping[str, float] | None = None,
        *,
        limits: Sequence[float | None] | Mapping[str, float] | None = None,
    ) -> Solution:
        """The point that best suits these priorities.

        Each objective is scaled from 0 at its best on the front to 1 at its worst. The chosen
        point's largest weighted shortfall is the least.

        Parameters
        ----------
        weights
            How much each objective matters: a list, or a dict by name in which any left out
            are 0. By default they are equal.
        limits
            The worst value of an objective that you would accept: a dict by name, or a list with
            None for no limit.
        """
        Z, signs = self._scaled, self._goals.signs
        shares = np.ones(len(signs)) if weights is None else self._each("weights", weights, 0.0)
        if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
            raise ValueError(f"weights must be 0 or more, and not all 0, but are {weights}")
        worst = self._each("limits", {} if limits is None else limits, math.nan) * signs
        allowed = np.flatnonzero(~(self.F * signs > worst).any(axis=1))
        if not len(allowed):
            bests = (self.F * signs).min(axis=0) * signs
            each = ", ".join(f"{k} {best:.6g}" for k, best in zip(self.names, bests, strict=True))
            raise ValueError(f"no point on the front meets all of {limits}; the bests are {each}")
        return self._solution(allowed[geometry.compromise(Z[allowed], shares)])

    def table(self) -> "pd.DataFrame":
        """A row for each point: its variables, its objectives and, under noise, their errors."""
        import pandas as pd

        columns = self._variables() | dict(zip(self.names, self.F.T, strict=True))
        if self.F_error is not None:
            columns |= {f"{k} error": e for k, e in zip(self.names, self.F_error.T, strict=True)}
        return pd.DataFrame(columns)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the front and its knee: as a scatter plot or, past three objectives, in parallel
        coordinates."""
        from .plots import draw_front

        marked = self._marked
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        draw_front(ax, self.F, self._goals, *marked)
        return ax

    def figure(self) -> "Figure":
        """`plot` on a figure of its own, in qevo's style. It needs no display."""
        from .plots import front_figure

        return front_figure(self.F, self._goals, *self._marked)

    def report(self, title: str = "Pareto front") -> "Report":
        """Print it for the main points, or `save("front.html")` for a page with plots."""
        from ...reporting.report import Report

        facts: dict[str, Any] = {"names": self.names, "X": self.X, "F": self.F}
        facts["F_error"] = self.F_error
        facts["knee"] = self._marked[0] if len(self) else None
        for name in ("nfev", "nit", "success", "message", "violation", "closest"):
            facts[name] = getattr(self, name)
        parts: list[Any] = [self._main_points(), self._details] if len(self) else []
        return Report(title, self._summary(), [*parts, self._summary()], facts)

    def __repr__(self) -> str:
        tables = [self._main_points().to_text()] if len(self) else []
        return "\n\n".join([self._summary(), *tables])

    def _repr_html_(self) -> str:
        import pandas as pd

        from ...reporting.figures import as_svg

        summary = f"<p>{html.escape(self._summary())}</p>"
        if not len(self):
            return summary
        main, picture = self._main_points(), base64.b64encode(as_svg(self.figure())).decode()
        table = pd.DataFrame(main.rows, columns=main.header).to_html(index=False, border=0)
        return f'{summary}<img src="data:image/svg+xml;base64,{picture}" alt="The front">{table}'

    def _summary(self) -> str:
        if not len(self):
            closest = "" if self.closest is None else f" The closest point is {self.closest}."
            return f"The front is empty: {self.message}.{closest}"
        thinned = ", thinned evenly (max_points)" if len(self) < len(self._members) else ""
        return f"{self.brief.capitalize()}{thinned}; {self.message}."

    @cached_property
    def _scaled(self) -> Floats:
        if not len(self):
            raise ValueError(f"the front is empty: {self.message}")
        return geometry.scaled(self._minimised[self._kept])

    @cached_property
    def _marked(self) -> tuple[int, str]:
        """The row that `knee` gives, and what to call it."""
        row = geometry.knee(self._scaled)
        return (self.choose().row, "balanced") if row is None else (row, "knee")

    def _solution(self, row: int) -> Solution:
        return Solution(self.X[row].copy(), self.F[row].copy(), int(row))

    def _each(self, option: str, given: Any, default: float) -> Floats:
        if hasattr(given, "keys"):
            for name in given.keys():  # noqa: SIM118, as a Series iterates over its values
                check_name("objective", name, self.names)
            given = [given.get(name) for name in self.names]
        if np.shape(given) != (len(self.names),):
            raise ValueError(f"{option} needs an entry for each of {self.names}, not {given!r}")
        return np.array([default if one is None else check_number(option, one) for one in given])

    def _variables(self) -> dict[str, list[Any]]:
        cells = self._space.cells(self._members.rows[self._kept])
        names = variable_names(self._space)
        return {name: [row[j] for row in cells] for j, name in enumerate(names)}

    def _main_points(self) -> "Table":
        marked, label = self._marked
        bests = np.argmin(self.F * self._goals.signs, axis=0).tolist()
        labels = [label, *(f"best {name}" for name in self.names)]
        note = "The front has no clear knee, so the balanced point weighs the objectives equally."
        if len(self) == 1:
            note = "One point is the best in every objective, so there is nothing to trade."
        return self._table_of(
            "Main points", [marked, *bests], labels, "" if label == "knee" else note
        )

    def _table_of(self, title: str, rows: list[int], labels: list[str], note: str = "") -> "Table":
        from ...reporting.table import Table

        variables = list(self._variables().items())
        if len(variables) > _MOST_VARIABLES_SHOWN:
            note += f" These are the first {_MOST_VARIABLES_SHOWN} of {len(variables)} variables."
        columns = dict(zip(self.names, self.F.T.tolist(), strict=True))
        columns |= variables[:_MOST_VARIABLES_SHOWN]
        cells = [
            [label, str(row), *(_text(column[row]) for column in columns.values())]
            for label, row in zip(labels, rows, strict=True)
        ]
        return Table(title, ["", "row", *map(str, columns)], cells, note.strip())

    def _details(self) -> "Iterator[Block]":
        from ...reporting.report import Downloads, Plot
        from ...reporting.spreadsheets import csv_blocks
        from .plots import variables_figure

        (marked, label), rows = self._marked, list(range(len(self)))
        yield Plot("The front", self.figure())
        figure = variables_figure(self._variables(), self.F[:, 0], self.names[0], marked)
        yield Plot("The variables along the front", figure, f"The {label} point is marked.")
        yield self._table_of("All points", rows, [label if k == marked else "" for k in rows])
        yield Downloads({"front.csv": "".join(csv_blocks(self.table())).encode("utf-8-sig")})


def _text(cell: Any) -> str:
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)
