"""What `recommend` returns."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from ..reporting.table import Table


@dataclass(frozen=True)
class Output:
    predicted: float
    at_least: float | None
    at_most: float | None
    met: bool
    rmse: float | None
    """On held-out rows; None unless `qevo fit` made the model."""


@dataclass(frozen=True)
class Recommendation:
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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def tables(self) -> list[Table]:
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
        return "\n\n".join([*(table.to_text() for table in self.tables()), self.message])


def _span(low: float | None, high: float | None) -> str:
    if low is None:
        return "any" if high is None else f"at most {high:g}"
    return f"at least {low:g}" if high is None else f"{low:g} to {high:g}"


def _part_of(value: float, whole: float) -> str:
    """To the decimal place of the whole's fifth digit."""
    places = max(4 - math.floor(math.log10(abs(whole) or 1.0)), 0)
    return f"{value:z.{places}f}"
