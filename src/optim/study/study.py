"""What `benchmark` returns."""

from typing import TYPE_CHECKING

from ...files import PathLike
from ...reporting.latex import as_latex
from ...reporting.table import Table
from . import exports, tables
from .results import Results

if TYPE_CHECKING:
    import pandas as pd


class Study(Results):
    """The runs of `qevo.benchmark`, with their statistics. Print it for the tables."""

    @property
    def runs(self) -> "pd.DataFrame":
        """A row for each run, as in runs.csv."""
        import pandas as pd

        return pd.DataFrame(exports.run_rows(self))

    @property
    def summary(self) -> "pd.DataFrame":
        """A row for each function and optimiser, as in summary.csv."""
        import pandas as pd

        return pd.DataFrame(exports.summary_rows(self))

    def findings(self) -> list[Table]:
        """The tables that sum the study up."""
        standings = [
            table
            for view in self.views
            for table in (tables.standing(view), *tables.standing_by_dimension(view))
        ]
        return [*standings, *tables.failures(self), *tables.short_runs(self)]

    def to_markdown(self) -> str:
        """The tables, as in tables.md."""
        return "\n\n".join(table.to_markdown() for table in self._tables()) + "\n"

    def to_latex(self) -> str:
        """The tables, as in tables.tex. They need the booktabs and graphicx packages."""
        return as_latex([*self._tables(), tables.settings(self)])

    def save(self, folder: PathLike) -> None:
        """Write report.html, runs.csv, summary.csv, the tables and the figures."""
        from .report import save

        save(self, self.findings(), self.to_markdown(), self.to_latex(), folder)

    def __repr__(self) -> str:
        heading = f"{self.title}: {tables.description(self)}"
        return "\n\n".join([heading, *(table.to_text() for table in self._tables())])

    def _tables(self) -> list[Table]:
        return [*tables.results(self), *self.findings()]
