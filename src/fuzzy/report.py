"""What an ANFIS adds to its reports."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from ..models.base import RowExplanation
from ..reporting.outputs import write_plot
from ..reporting.report import Plot
from ..reporting.table import Table
from ..reporting.text import number_text
from .explanation import describe_rules, explain_row

_MIN_SHARE = 0.01


class RuleReportMixin:
    """The rules in words and figures, and the rules that a row fires."""

    n_features_in_: int
    monotone_: Any

    def report_rules(self) -> str:
        """Every rule, in words."""
        return describe_rules(self)

    def report_plots(self) -> Iterator[Plot]:
        """The response surface and the memberships."""
        from .plots import plot_memberships, plot_surface  # matplotlib is slow to import

        if self.n_features_in_ > 1:
            note = "Over the two inputs that move it most."
            yield Plot("Response surface", plot_surface(self), note)
        note = "How well each value of an input meets each rule's IF."
        yield Plot("Memberships", plot_memberships(self), note)

    def report_files(self) -> dict[str, Callable[..., None]]:
        """The rules as a `.fis` file, the memberships and the response surface."""
        from .fis import write_fis
        from .plots import plot_memberships, plot_surface

        return {
            "fis": lambda path: write_fis(self, path),
            "memberships": lambda path: write_plot(plot_memberships(self), path),
            "surface": lambda path, x, y: write_plot(plot_surface(self, x, y), path),
        }

    def report_row(self, row: pd.DataFrame) -> RowExplanation:
        """The rules that the row fires, strongest first."""
        fired = explain_row(self, row).reset_index()
        table = _added_table(fired) if self.monotone_ else _fired_table(fired)
        return RowExplanation({"rules": fired}, [table])


def _added_table(added: pd.DataFrame) -> Table:
    moved = added[added["met"] > 0]
    cells = [
        [str(rule), condition, f"{met:.0%}", *(number_text(amount, 3) for amount in amounts)]
        for rule, condition, met, *amounts in moved.itertuples(index=False)
    ]
    totals = [number_text(total, 3) for total in moved.iloc[:, 3:].sum()]
    note = f"The row does not meet the other {len(added) - len(moved)} rule(s) at all."
    rows = [*cells, ["", "all the rules", "", *totals]]
    return Table("The rules that moved it", list(added), rows, note, labels=2)


def _fired_table(fired: pd.DataFrame) -> Table:
    fired = fired.round({"share": 3, "membership": 3})
    strong = fired[fired["share"] >= min(_MIN_SHARE, fired["share"].max())]
    note = "The model's output is the rules' conclusions, weighted by their shares."
    if weak := len(fired) - len(strong):
        note += f" {weak} rule(s) under {_MIN_SHARE:.0%} are not shown."
    cells = [
        [number_text(value, 4) if isinstance(value, float) else str(value) for value in rule]
        for rule in strong.itertuples(index=False)
    ]
    return Table("The rules that fired", list(fired), cells, note, labels=0)
