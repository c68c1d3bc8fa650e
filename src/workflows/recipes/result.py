"""What `recommend` returns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from typing import Any

from ...notes import warnings_among
from ...reporting.report import Block, Part, Plot, Report
from ...reporting.table import Table
from ..pipeline.table_model import TableModel
from ..scoring.tables import score_tables
from ..views.text import model_sections


@dataclass(frozen=True)
class Output:
    """One output's prediction for the recipe, and its target."""

    predicted: float
    at_least: float | None
    at_most: float | None
    met: bool
    rmse: float | None
    """On held-out rows; None unless `fit_table` made the model."""


@dataclass(frozen=True)
class Recommendation:
    """The recipe that `recommend` found, its cost, and what the models predict for it."""

    success: bool
    """Whether the recipe meets every target. If not, it is the one that comes closest."""
    message: str
    recipe: dict[str, Any]
    cost: float
    """The sum of each price times its input."""
    outputs: dict[str, Output]
    prices: dict[str, float]
    allowed: dict[str, tuple[float, float]]
    """The range in which each numeric input was searched."""
    notes: list[str]
    seed: int
    models: Sequence[TableModel] = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Every field but the models, as plain values."""
        return {k: v for k, v in asdict(replace(self, models=())).items() if k != "models"}

    def report(self) -> Report:
        """The recipe and its predictions. The page adds the models' scores and rules."""
        notes = chain(self.notes, *(model.held_out_.get("notes", []) for model in self.models))
        summary = f"{self.message} The recipe below costs {_part_of(self.cost, self.cost)}."
        parts: list[Part] = [*self.tables(), self.message, self._details]
        title = f"A recipe for {', '.join(self.outputs)}"
        return Report(title, summary, parts, self.to_dict(), warnings_among(notes), self.seed)

    def _details(self) -> Iterator[Block]:
        from ..views.plots import plot_recipe

        if free := {name: ends for name, ends in self.allowed.items() if ends[0] < ends[1]}:
            note = (
                "An amount at the end of its range might do better still if the range were wider."
            )
            yield Plot("Each amount within its range", plot_recipe(self.recipe, free), note)
        for model in self.models:
            for block in [*score_tables(model.held_out_)[:1], *model_sections(model)]:
                yield replace(block, title=f"{', '.join(model.targets_)}: {block.title}")

    def tables(self) -> list[Table]:
        """The recipe's amounts and costs, then the predicted outputs."""
        amounts = [self._amount(name, value) for name, value in self.recipe.items()]
        amounts.append(["total cost", "", "", "", _part_of(self.cost, self.cost)])
        title = "The cheapest recipe found" if self.success else "The closest recipe found"
        outputs = [
            [
                name,
                _span(one.at_least, one.at_most),
                f"{one.predicted:.5g}",
                "not known" if one.rmse is None else f"± {one.rmse:.3g}",
                "" if one.met else "NOT MET",
            ]
            for name, one in self.outputs.items()
        ]
        header = ["output", "wanted", "predicted", "held-out RMSE", ""]
        return [
            Table(title, ["input", "amount", "allowed", "price", "cost"], amounts),
            Table("What the model expects of it", header, outputs, "\n".join(self.notes), labels=2),
        ]

    def _amount(self, name: str, value: Any) -> list[str]:
        if name not in self.allowed:
            return [name, value, "fixed", "", ""]
        low, high = self.allowed[name]
        amount = (
            [f"{value:g}", "fixed"]
            if low == high
            else [_part_of(value, high - low), _span(low, high)]
        )
        if (price := self.prices.get(name)) is None:
            return [name, *amount, "", ""]
        return [name, *amount, f"{price:g}", _part_of(price * value, self.cost)]

    def __str__(self) -> str:
        return str(self.report())


def _span(low: float | None, high: float | None) -> str:
    if low is None:
        return "any" if high is None else f"at most {high:g}"
    return f"at least {low:g}" if high is None else f"{low:g} to {high:g}"


def _part_of(value: float, whole: float) -> str:
    """To the decimal place of the whole's fifth digit."""
    places = max(4 - math.floor(math.log10(abs(whole) or 1.0)), 0)
    return f"{value:z.{places}f}"
