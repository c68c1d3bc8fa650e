"""`qevo select`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from .. import models
from ..models.selection.selector import STEPS, GreyMICSelector
from ..reporting.report import Plot, Report
from ..reporting.table import Table
from .data.dataset import Dataset
from .fitting import new_model
from .pipeline.selection import selector_inputs
from .scoring.parallel import on_threads

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAUTION = (
    "this choice saw every row, so scores on it would be optimistic; a fit with `selector=` "
    "chooses inside each split"
)
_PLOT_NOTE = (
    "A column further right matters more. A darker square means that two columns repeat each "
    "other more."
)
_SCORE_NOTES = {
    "importance": "Importance is the rise in held-out squared error when the column is shuffled, "
    "as a share of the target's variance.",
    "grade": "A higher grade means that a column follows the target more closely.",
}


@dataclass(frozen=True, eq=False)
class Selection:
    """Which inputs `select_inputs` kept, and why."""

    selector: GreyMICSelector
    inputs: pd.DataFrame
    """As the selector saw them."""
    targets: list[str]
    notes: list[str]

    def verdicts(self) -> pd.DataFrame:
        """A table of each column's importance and verdict."""
        return self.selector.report_.reset_index()

    def plot(self) -> "Figure":
        """The columns' ranking, and how much they repeat each other."""
        return models.plot_selection(self.selector, self.inputs)

    def report(self) -> Report:
        """How many columns each step dropped, and the reason for each column."""
        verdicts = self.selector.report_
        kept = list(verdicts.index[verdicts["kept"]])
        return Report(
            f"Inputs for {', '.join(self.targets)}",
            f"Kept {len(kept)} of {len(verdicts)} columns: {', '.join(kept)}.",
            [
                self._counts_table(),
                self._verdict_table("Ranking", self.selector.candidates_),
                lambda: [Plot("Ranking and redundancy", self.plot(), _PLOT_NOTE)],
                self._dropped_early,
            ],
            {"kept": kept, "columns": verdicts.to_dict("index")},
            self.notes,
        )

    def _counts_table(self) -> Table:
        """How many columns each step dropped."""
        counts = pd.crosstab(self.selector.report_["step"], self.selector.report_["group"])
        labels = {step: f"dropped for {step}" for step in STEPS} | {"": "kept"}
        rows = [["all", *map(str, counts.sum())]]
        rows += [
            [text, *map(str, counts.loc[s])] for s, text in labels.items() if s in counts.index
        ]
        return Table("Columns by group", ["", *counts], rows)

    def _dropped_early(self) -> list[Table]:
        rest = self.selector.report_.drop(self.selector.candidates_.index)
        return [self._verdict_table("The other columns", rest)] if len(rest) else []

    def _verdict_table(self, title: str, verdicts: pd.DataFrame) -> Table:
        scores = verdicts.filter(regex=f"^{self.selector.ranked_by} for ")
        cells = scores.map(lambda score: "" if pd.isna(score) else f"{score:z.3f}").to_numpy()
        words = verdicts[["group", "kept", "why"]].itertuples()
        rows = [
            [name, group, "kept" if kept else "dropped", why, *own]
            for (name, group, kept, why), own in zip(words, cells, strict=True)
        ]
        header = ["column", "group", "verdict", "because it", *scores]
        return Table(title, header, rows, _SCORE_NOTES[self.selector.ranked_by], labels=4)


def select_inputs(data: Dataset, *, workers: int = -1) -> Selection:
    """Choose the inputs that help to predict the targets, from every row.

    It uses the selector of `prepare`'s `steps`, or else a default `GreyMICSelector`, on `workers`
    threads.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from qevo.workflows import prepare, select_inputs
    >>> a, b, error = np.random.default_rng(0).normal(size=(3, 80))
    >>> table = pd.DataFrame({"heat": a, "noise": b, "yield": 2 * a + error})
    >>> select_inputs(prepare(table, "yield")).report().summary
    'Kept 1 of 2 columns: heat.'
    """
    data = data.for_training()
    steps = replace(data.steps, selector=data.steps.selector or GreyMICSelector())
    model = new_model(replace(data, steps=steps), "forest", {})
    with on_threads(workers):
        every = model.learn_columns(data.inputs, data.y, data.side, data.groups, data.times)
    inputs = selector_inputs(model.selector_, every.drop(columns=list(steps.withheld)), data.inputs)
    notes = [data.describe(), *data.notes, _CAUTION]
    return Selection(model.selector_, inputs, list(data.targets), notes)
