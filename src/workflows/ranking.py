"""`qevo select`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from .. import models
from ..models.selection.selector import STEPS, GreyMICSelector
from ..reporting.report import Plot, Report
from ..reporting.table import Table
from .dataset import Dataset
from .fitting import new_model
from .selecting import clipped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAUTION = (
    "this choice saw every row, so scores on it would flatter; `qevo fit --select` chooses inside "
    "each split"
)
_PLOT_NOTE = (
    "A higher grade means that a column follows the target more closely. A darker square means "
    "that two columns repeat each other more."
)


@dataclass(frozen=True, eq=False)
class Selection:
    selector: GreyMICSelector
    inputs: pd.DataFrame
    """As the selector saw them."""
    targets: list[str]
    notes: list[str]

    def verdicts(self) -> pd.DataFrame:
        """A line for each column."""
        return self.selector.report_.reset_index()

    def plot(self) -> "Figure":
        return models.plot_selection(self.selector, self.inputs)

    def report(self) -> Report:
        verdicts = self.selector.report_
        kept = list(verdicts.index[verdicts["kept"]])
        return Report(
            f"Inputs for {', '.join(self.targets)}",
            f"Kept {len(kept)} of {len(verdicts)} columns: {', '.join(kept)}.",
            [
                self._funnel(),
                _verdict_table("Ranking", self.selector.candidates_),
                lambda: [Plot("Grades and redundancy", self.plot(), _PLOT_NOTE)],
                self._dropped_early,
            ],
            {"kept": kept, "columns": verdicts.to_dict("index")},
            self.notes,
        )

    def _funnel(self) -> Table:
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
        return [_verdict_table("The other columns", rest)] if len(rest) else []


def select_inputs(data: Dataset) -> Selection:
    """Fit the steps' selector, or a default one, to every row."""
    steps = replace(data.steps, selector=data.steps.selector or GreyMICSelector())
    model = new_model(replace(data, steps=steps), "forest", {})
    every = model.learn_columns(data.inputs, data.y, data.side)
    inputs = clipped(every[model.selector_.feature_names_in_])
    notes = [data.describe(), *data.notes, _CAUTION]
    return Selection(model.selector_, inputs, list(data.targets), notes)


def _verdict_table(title: str, verdicts: pd.DataFrame) -> Table:
    grades = verdicts.filter(like="grade for ")
    words = verdicts[["group", "kept", "why"]].itertuples()
    rows = [
        [name, group, "kept" if kept else "dropped", why, *(f"{g:.3f}" * (g == g) for g in own)]
        for (name, group, kept, why), own in zip(words, grades.to_numpy().tolist(), strict=True)
    ]
    return Table(title, ["column", "group", "verdict", "as it", *grades], rows, labels=4)
