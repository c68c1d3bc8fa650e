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
    interval: tuple[float, float] | None = None
    """The prediction interval; None if the model gives none here."""


@dataclass(frozen=True)
class Derivation:
    """A derived column's value for the recipe, and its limits."""

    value: float
    at_least: float | None
    at_most: float | None


@dataclass(frozen=True)
class Alternative:
    """A recipe on the trade-off, with the prediction and the interval of the output traded."""

    cost: float
    predicted: float
    interval: tuple[float, float] | None
    recipe: dict[str, Any]
    is_recommended: bool


@dataclass(frozen=True)
class TradeOff:
    """The cheapest recipe found for each level of one output, from the cheapest up."""

    output: str
    recipes: list[Alternative]


@dataclass(frozen=True)
class PastRow:
    """A row of the user's table, with its measured outputs."""

    row: Any
    cost: float
    recipe: dict[str, Any]
    derived: dict[str, float]
    outputs: dict[str, float]


@dataclass(frozen=True)
class Recommendation:
    """The recipe that `recommend` found, its cost, and what the models predict for it."""

    success: bool
    """Whether the recipe meets every target, with a margin where one is due. If not, it is the one
    that comes closest."""
    message: str
    recipe: dict[str, Any]
    cost: float
    """The sum of each price times its input."""
    outputs: dict[str, Output]
    prices: dict[str, float]
    allowed: dict[str, tuple[float, float]]
    """The range in which each numeric input was searched."""
    derived: dict[str, Derivation]
    trade_off: TradeOff | None
    cheapest_row: PastRow | None
    """Of `table`, among those that were within the limits and were measured to meet the targets."""
    level: float
    """Of the intervals."""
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
        from .plots import plot_recipe, plot_trade_off

        if self.trade_off is not None:
            name, row = self.trade_off.output, self.cheapest_row
            recipes, target = self.trade_off.recipes, self.outputs[name]
            figure = plot_trade_off(
                name,
                [(one.cost, one.predicted, *(one.interval or (math.nan,) * 2)) for one in recipes],
                (self.cost, target.predicted),
                [end for end in (target.at_least, target.at_most) if end is not None],
                (row.cost, row.outputs[name]) if row and name in row.outputs else None,
            )
            yield Plot("The trade-off", figure, f"Each bar is a {100 * self.level:g}% interval.")
        if free := {name: ends for name, ends in self.allowed.items() if ends[0] < ends[1]}:
            note = (
                "An amount at the end of its range might do better still if the range were wider."
            )
            yield Plot("Each amount within its range", plot_recipe(self.recipe, free), note)
        for model in self.models:
            for block in [*score_tables(model.held_out_)[:1], *model_sections(model)]:
                yield replace(block, title=f"{', '.join(model.targets_)}: {block.title}")

    def tables(self) -> list[Table]:
        """The recipe's amounts and costs, the predicted outputs, and then any trade-off."""
        tables = [self._recipe_table(), self._outputs_table()]
        return (
            tables if self.trade_off is None else [*tables, self._trade_off_table(self.trade_off)]
        )

    def _recipe_table(self) -> Table:
        header = ["input", "amount", "allowed", "price", "cost"]
        rows = [self._amount(name, value) for name, value in self.recipe.items()]
        for name, one in self.derived.items():
            rows.append([name, f"{one.value:.4g}", _span(one.at_least, one.at_most), "", ""])
        rows.append(["total cost", "", "", "", _part_of(self.cost, self.cost)])
        if (past := self.cheapest_row) is not None:
            header.append(f"row {past.row}")
            cells = [*(past.recipe[name] for name in self.recipe)]
            cells += [float(f"{past.derived[name]:.4g}") for name in self.derived]
            texts = [cell if isinstance(cell, str) else f"{cell:.5g}" for cell in cells]
            for row, text in zip(rows, [*texts, _part_of(past.cost, self.cost)], strict=True):
                row.append(text)
        title = "The cheapest recipe found" if self.success else "The closest recipe found"
        return Table(title, header, rows)

    def _outputs_table(self) -> Table:
        rows = [
            [
                name,
                _span(one.at_least, one.at_most),
                f"{one.predicted:.5g}",
                _interval_text(one.interval),
                "not known" if one.rmse is None else f"± {one.rmse:.3g}",
                "" if one.met else "NOT MET",
            ]
            for name, one in self.outputs.items()
        ]
        interval = f"{100 * self.level:g}% interval"
        header = ["output", "wanted", "predicted", interval, "held-out RMSE", ""]
        return Table("What the model expects of it", header, rows, "\n".join(self.notes), labels=2)

    def _trade_off_table(self, trade_off: TradeOff) -> Table:
        widths = {name: high - low for name, (low, high) in self.allowed.items() if low < high}
        rows = [
            [
                "*" if one.is_recommended else "",
                _part_of(one.cost, self.cost),
                f"{one.predicted:.5g}",
                _interval_text(one.interval),
                *(_part_of(one.recipe[name], width, 3) for name, width in widths.items()),
            ]
            for one in trade_off.recipes
        ]
        header = ["", "cost", trade_off.output, f"{100 * self.level:g}% interval", *widths]
        note = (
            "* is the recipe above. Each keeps to the other targets and limits.\n"
            "A search finds where a model is most wrong, so trust the first and last rows least."
        )
        return Table(f"Cost against the predicted {trade_off.output}", header, rows, note)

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


def _interval_text(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return "not known"
    width = max(interval[1] - interval[0], 1e-6 * abs(interval[1]))
    return " to ".join(_part_of(end, width, 2) for end in interval)


def _part_of(value: float, whole: float, digits: int = 5) -> str:
    """To the decimal place of the whole's last digit, if it had so many."""
    places = max(digits - 1 - math.floor(math.log10(abs(whole) or 1.0)), 0)
    return f"{value:z.{places}f}"
