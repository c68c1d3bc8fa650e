"""The optional steps between a table and its estimator, as the cigarette and octane papers take."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from ...checks import check_count, check_name
from ...tables.columns import find_column, find_columns, folded
from ...tables.encoding import as_numbers
from ...tables.expressions import Expression
from .limits import Limits, within


@dataclass(frozen=True, kw_only=True, eq=False)
class Steps:
    """Optional steps for `prepare`. Whatever is learned from the values is learned inside each fit.

    Examples
    --------
    >>> from qevo.workflows import Steps, prepare, simulated_outbursts
    >>> steps = Steps(derive={"ratio": "gas_content_m3_t / firmness_f"})
    >>> prepare(simulated_outbursts(60), "outburst", steps=steps).describe()[-5:]
    'ratio'
    """

    limits: Limits = field(default_factory=dict)
    """A row is left out if one of these columns lies outside its (low, high). Or a DataFrame of
    `column`, `lower` and `upper`, in which a further column, such as the brand, says which rows."""
    derive: Mapping[str, str] = field(default_factory=dict)
    """Further inputs, each an `Expression` of the table's columns and the earlier ones."""
    sum_as: str | None = None
    """The name of one more output, which is predicted as the sum of the targets."""
    sum_of: Iterable[str] = ()
    """The targets that it adds up; by default all."""
    separate: bool = False
    """Fit a model of its own to each target."""
    stratify: str | None = None
    """Rows are split, and reduced, within each value of this column."""
    reduce: int | None = None
    """Train on this many k-means centres of each stratum's rows."""
    cluster_on: Iterable[str] = ()
    """The inputs that k-means looks at; by default all."""
    selector: Any = None
    """A `GreyMICSelector`, which chooses among the inputs after clipping them at 3σ."""
    rank_by: Iterable[str] = ()
    """Further outputs for it to rank the inputs against. They are never inputs."""
    withheld: Iterable[str] = ()
    """Set by `prepare`: columns that only serve to derive others."""

    def extend(
        self, table: pd.DataFrame, targets: list[str], notes: list[str]
    ) -> tuple[Self, pd.DataFrame]:
        """These steps with the table's spellings; and its rows within limits, with new columns."""
        if self.reduce is not None:
            check_count("`reduce=`", self.reduce, 1)
        elif self.cluster_on:
            raise ValueError("`cluster_on=` needs `reduce=`")
        if self.rank_by and self.selector is None:
            raise ValueError("`rank_by=` needs `selector=`")
        if self.separate and len(targets) < 2:
            raise ValueError("`separate=True` needs two or more targets")
        if self.sum_of and self.sum_as is None:
            raise ValueError("sum_of needs `sum_as=`, the name of the sum")
        rank_by, sum_as = find_columns(table, self.rank_by), self.sum_as
        sum_of = find_columns(table, self.sum_of)
        if sum_as is not None:
            _check_sum(sum_as, sum_of or targets, targets)
            sum_as, table = with_sum(table, sum_as, sum_of or targets)
        for name, text in self.derive.items():
            table = _with_derived(table, name, text, [*targets, *rank_by, sum_as])
        steps = replace(
            self,
            sum_as=sum_as,
            sum_of=sum_of,
            stratify=find_column(table, self.stratify) if self.stratify else None,
            cluster_on=find_columns(table, self.cluster_on),
            rank_by=[name for name in rank_by if name not in targets],
        )
        return steps, within(table, self.limits, notes)

    def summed(self, targets: list[str]) -> list[str]:
        """Those of a model's targets that `sum_as` adds up."""
        return list(self.sum_of) or [name for name in targets if name != self.sum_as]

    def amend(self, features: list[str], drop: list[str]) -> tuple[list[str], list[str]]:
        """A derived column is an input unless it is dropped, and an output never is."""
        if both := [name for name in features if name in self.rank_by]:
            raise ValueError(f"{both[0]!r} is an output to rank by, so it cannot be an input")
        if features:
            features = [*features, *self.derive]
        return features, [*drop, *self.rank_by]

    def with_sources(self, inputs: pd.DataFrame, table: pd.DataFrame) -> tuple[Self, pd.DataFrame]:
        """Put the columns that derived inputs come from in their place: a model derives its own."""
        needed = needed_for(inputs, self.derive)
        raw = {
            name: inputs[name] if name in inputs else as_numbers(table[name])
            for name in needed
            if name not in self.derive
        }
        for name in self.cluster_on:
            check_name("input to cluster on", name, needed)
        derive = {name: text for name, text in self.derive.items() if name in needed}
        withheld = [name for name in needed if name not in inputs]
        steps = replace(self, derive=derive, withheld=withheld)
        return steps, pd.DataFrame(raw, inputs.index, copy=False)

    def side_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """What a fit needs to know of its rows, beside their inputs and targets."""
        strata = {self.stratify: table[self.stratify]} if self.stratify else {}
        return pd.DataFrame(strata | {n: as_numbers(table[n]) for n in self.rank_by}, table.index)


NO_STEPS = Steps()


def needed_for(columns: Iterable[str], formulas: Mapping[str, str]) -> list[str]:
    """These columns, then all that they are derived from."""
    needed = list(columns)
    for name, text in reversed(list(formulas.items())):
        if name in needed:
            needed += Expression(text).columns
    return list(dict.fromkeys(needed))


def with_sum(table: pd.DataFrame, name: str, parts: list[str]) -> tuple[str, pd.DataFrame]:
    """A measured total is what the sum gets scored against."""
    total = pd.Series(sum(as_numbers(table[part]) for part in parts), table.index)
    if folded(name) in map(folded, table):
        name = find_column(table, name)
        total = pd.Series(as_numbers(table[name]), table.index).fillna(total)
    return name, _with_column(table.drop(columns=name, errors="ignore"), name, total)


def _check_sum(name: str, parts: list[str], targets: list[str]) -> None:
    if len(parts) < 2 or folded(name) in map(folded, targets):
        raise ValueError(f"`sum_as=` needs two or more targets other than {name!r} to add up")
    if strays := [part for part in parts if part not in targets]:
        raise ValueError(f"`sum_as=` adds up targets, and {strays[0]!r} is not one")


def _with_derived(table: pd.DataFrame, name: str, text: str, outputs: list[Any]) -> pd.DataFrame:
    if folded(name) in map(folded, table):
        raise ValueError(f"the table already has a column {name!r}; derive it under another name")
    if not (expression := Expression(text)).columns:
        raise ValueError(f"{name} = {text} uses no column")
    for source in expression.columns:
        check_name(f"column, in {name} = {text},", source, table)
        if source in outputs:
            raise ValueError(f"{name} is derived from {source!r}, which a new row will not have")
    values = expression(lambda source: as_numbers(table[source]))
    return _with_column(table, name, values)


def _with_column(table: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    extended = table.copy(deep=False)
    extended[name] = values
    return extended
