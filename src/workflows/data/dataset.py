"""What a table is to be used for: its inputs, its targets, and the kind of task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...checks import check_name, check_number
from ...models.shared.replicates import distinct_rows, replicates
from ...notes import first_few
from ...numerics.arrays import Flags, Ints
from ...tables.columns import Names, as_name, find_column, find_columns, match_columns
from ...tables.encoding import as_numbers
from ...tables.metadata import dialect_of, notes_of
from . import repeats, screening
from .clusters import by_identifier
from .counters import find_counters, numbers_the_rows
from .directions import declared_directions
from .ordering import Order, inferred_order, stated_order, time_columns
from .screening import choose_inputs
from .steps import NO_STEPS, Steps, with_sum
from .suspects import DataCheck
from .targets import as_classes, class_order, guess_task, read_targets

MIN_ROWS = 6
_OUTLIER_SIGMA = 3.0


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table's inputs and targets as `prepare` chose them, ready for `fit_table` or `compare`."""

    inputs: pd.DataFrame
    targets: pd.DataFrame
    task: str
    """"classify" or "regress"."""
    classes: list[Any] | None
    """The labels from safest to most dangerous, if the user gave that order."""
    notes: list[str]
    """What was chosen or left out, and why."""
    missing: list[str]
    """The user's gap markers, which a model keeps for the tables that it will be given."""
    groups: pd.Series | None = None
    """A number for each row. Rows of one number stay on one side of every split."""
    steps: Steps = NO_STEPS
    side: pd.DataFrame | None = None
    """The columns that the steps stratify and rank by."""
    order: Order | None = None
    """If the rows are in time order, or neighbours are alike. Otherwise splits shuffle them."""
    check: DataCheck | None = None
    counters: Sequence[str] = ()
    """Inputs, such as a trial's number, in which replicates may differ."""
    directions: Mapping[str, int] = field(default_factory=dict)
    """1 for each input that the user declared rising, and −1 for each falling one."""
    outlier_sigma: float = 0.0
    """Readings this many deviations from their repeats are tested, but not trained on."""
    readings: "Dataset | None" = None
    """If the rows are means, the readings that were averaged. A part of the rows has none."""

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def y(self) -> pd.Series | pd.DataFrame:
        """The targets; a Series if there is only one."""
        return self.targets.squeeze(axis=1)

    @property
    def labels(self) -> list[Any]:
        """The classes that occur, in their order if they have one."""
        found = sorted(self.y.unique().tolist())
        return [label for label in self.classes or found if label in found]

    @property
    def ordered(self) -> bool:
        """Whether the classes have an order: the user's, or that of their numbers."""
        return self.classes is not None or is_numeric_dtype(self.y)

    @property
    def times(self) -> pd.Series | None:
        """Each row's rank in time, if the rows have an order."""
        return None if self.order is None else self.order.times

    @property
    def settings(self) -> pd.DataFrame:
        """The inputs that replicates share."""
        return self.inputs.drop(columns=list(self.counters))

    @property
    def replicates(self) -> Ints:
        """A number for each set of replicates, from 0."""
        return replicates(self.settings, self.times)

    @property
    def units(self) -> Ints:
        """A number for each group or else each set of replicates, from 0."""
        return self.replicates if self.groups is None else pd.factorize(self.groups)[0]

    @property
    def outliers(self) -> Flags:
        """Which rows lie over `outlier_sigma` deviations from the mean of their repeats."""
        if not self.outlier_sigma:
            return np.zeros(len(self), bool)
        return repeats.outliers(self.targets, distinct_rows(self.inputs), self.outlier_sigma)

    @property
    def grouping(self) -> str:
        """Words that say which rows are held out together, for the end of a sentence."""
        return "" if self.groups is None else f", grouped by {self.groups.name}"

    def describe(self) -> str:
        """One line that names the task, the size and the inputs."""
        goal = f"regression of {', '.join(self.targets)}"
        if self.task == "classify":
            counts = self.y.value_counts()
            listed = (" < " if self.ordered else ", ").join(
                f"{c} ({counts[c]})" for c in self.labels
            )
            goal = f"classifying {self.y.name} as {listed}"
        given = [n for n in (*self.inputs, *self.steps.derive) if n not in self.steps.withheld]
        names = first_few(given, 20)
        return f"{goal}, from {len(self)} rows of {len(given)} input(s): {names}"

    def take(self, rows: Ints) -> Self:
        """The rows at these positions."""
        inputs, targets = self.inputs.iloc[rows], self.targets.iloc[rows]
        groups = None if self.groups is None else self.groups.iloc[rows]
        side = None if self.side is None else self.side.iloc[rows]
        order = None if self.order is None else self.order.take(rows)
        taken = replace(self, inputs=inputs, targets=targets, readings=None)
        return replace(taken, groups=groups, side=side, order=order)

    def for_training(self) -> Self:
        """The same data, without the outliers."""
        if not self.outlier_sigma:
            return self
        return replace(self.take(np.flatnonzero(~self.outliers)), outlier_sigma=0.0)

    def averaged(self) -> Self:
        """The first of each set of rows with identical inputs, with their mean, less outliers."""
        if self.task == "classify":
            raise ValueError("classes cannot be averaged; leave out `average_repeats=True`")
        kept = self.for_training()
        codes = distinct_rows(kept.inputs)
        means = replace(kept, targets=kept.targets.groupby(codes).transform("mean"))
        return replace(means.take(np.unique(codes, return_index=True)[1]), readings=kept)

    def like(self, table: pd.DataFrame) -> Self:
        """Another table's rows, with these columns."""
        table = _with_plain_labels(table)
        if self.steps.sum_as is not None:
            parts = match_columns(table, self.steps.summed(list(self.targets)))
            table = with_sum(table, self.steps.sum_as, parts)[1]
        found = match_columns(table, list(self.inputs))
        inputs = {name: table[own] for name, own in zip(self.inputs, found, strict=True)}
        for name, column in inputs.items():
            if is_numeric_dtype(self.inputs[name]):
                inputs[name] = pd.Series(as_numbers(column), table.index)
        labels = (self.classes or self.labels) if self.task == "classify" else None
        targets = read_targets(table, list(self.targets), labels)
        rows = pd.DataFrame(inputs).loc[targets.index]
        others = replace(self, inputs=rows, targets=targets, readings=None)
        return replace(others, groups=None, side=None, order=None)


def prepare(
    table: pd.DataFrame,
    target: Names,
    *,
    features: Names = (),
    drop: Names = (),
    task: str | None = None,
    classes: str | Sequence[Any] | None = None,
    rising: Names = (),
    falling: Names = (),
    group: str | None = None,
    time: Names | None = None,
    average_repeats: bool = False,
    outlier_sigma: float | None = None,
    steps: Steps = NO_STEPS,
    real: float | Sequence[float] = (),
) -> Dataset:
    """Choose the inputs and the task. Nothing that a model uses is learned until a fit.

    A rise in an input that is `rising` must never lower the target or make its class safer, and a
    rise in one that is `falling` must never do the opposite. Models that cannot keep this refuse.

    `time` is the column that orders the rows, "rows" if they run from oldest to newest, or "none"
    if their order means nothing. By default it is found out.

    Either of the next two says that rows with identical inputs are repeated readings. A reading
    over `outlier_sigma` deviations from their mean is not trained on, but is still tested. With
    `average_repeats` the rest become one row, and `outlier_sigma` is 3 unless given; 0 keeps all.

    `real` lists values, such as -999, that are neither gap markers nor mistakes.

    Examples
    --------
    >>> from qevo.workflows import prepare, simulated_outbursts
    >>> table = simulated_outbursts(60)
    >>> data = prepare(table, "outburst", classes=["none", "ordinary", "severe"])
    >>> data.task, len(data), data.labels
    ('classify', 60, ['none', 'ordinary', 'severe'])
    """
    table = _with_plain_labels(table)
    names, notes = find_columns(table, target), notes_of(table)
    missing = list(dialect_of(table).missing)
    steps, table = steps.extend(table, names, notes)
    if steps.sum_as:
        names.append(steps.sum_as)
    targets, task, order = _targets(table, names, task, classes, notes)
    table = table if len(targets) == len(table) else table.loc[targets.index]
    groups = None if group is None else _groups(table[find_column(table, group)])
    if groups is not None and not features:
        drop = [*find_columns(table, drop), str(groups.name)]
    if not features:
        drop = [*find_columns(table, drop), *time_columns(table, time)]
    if timed := set(time_columns(table, time)) & set(targets):
        raise ValueError(f"{timed.pop()!r} is the target, so it cannot be the time too")
    if steps.reduce is not None:
        if task == "classify":
            raise ValueError(
                'classes cannot be averaged; leave out `reduce=`, or pass `task="regress"`'
            )
        whose = f"each {steps.stratify}'s" if steps.stratify else "its"
        notes.append(
            f"a fit learns from up to {steps.reduce} k-means centres of {whose} training rows; "
            "the tested rows are not reduced"
        )
    features, drop = steps.amend(find_columns(table, features), find_columns(table, drop))
    inputs = choose_inputs(table, targets, features, drop, task == "classify", notes)
    if inputs.columns.empty:
        raise ValueError("; ".join(["no column is left to be an input", *notes]))
    labels = targets.astype(str) if task == "classify" else targets
    inputs, counters = _with_counters(inputs, labels, features, notes)
    if gaps := [f"{name} ({count})" for name, count in inputs.isna().sum().items() if count]:
        notes.append(
            "a missing number gets the training median, missing text gets no category, and "
            f"their rows are flagged: {', '.join(gaps)}"
        )
    steps, inputs = steps.with_sources(inputs, table)
    check = DataCheck.of(inputs, targets, real=real)
    notes += check.notes()
    data = Dataset(
        inputs, targets, task, order, notes, missing, groups, steps, steps.side_columns(table)
    )
    counters = [name for name in counters if name in inputs]
    others = table.drop(columns=names)
    data = replace(data, check=check, counters=counters, order=stated_order(others, time, notes))
    data = replace(
        data, directions=declared_directions(table, inputs, steps.derive, rising, falling)
    )
    data = _treat_repeats(data, outlier_sigma, average_repeats)
    if data.order is None:
        data = _with_inferred_split(data, others.drop(columns=drop, errors="ignore"), not time)
    notes += repeats.split_notes(data.settings, data.times)
    return data


def _with_counters(
    inputs: pd.DataFrame, targets: pd.DataFrame, named: list[str], notes: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The inputs, less any that only number the rows; and the other counters among them."""
    found = find_counters(inputs, targets)
    serials = [name for name in found if name not in named and numbers_the_rows(inputs[name])]
    notes += [f"left out {name!r}, which numbers the rows" for name in serials]
    if counters := [name for name in found if name not in serials]:
        notes.append(
            f"rows that differ only in {', '.join(counters)} have much the same target, so they "
            "are held out together, as replicates"
        )
    return inputs.drop(columns=serials), counters


def _with_inferred_split(data: Dataset, columns: pd.DataFrame, may_order: bool) -> Dataset:
    """With the order or the groups that the rows show. An identifier may be among `columns`."""
    units, order, groups = data.units, None, None
    if data.groups is None:
        groups = by_identifier(columns, data.inputs.index, units)
    if may_order:
        targets = data.targets.astype(str) if data.task == "classify" else data.targets
        order, groups = inferred_order(data.settings, targets, units, groups, data.notes)
    if order or data.groups is not None:
        return replace(data, order=order)
    if groups is not None:
        data.notes.append(
            f"the rows form {groups.nunique()} groups, by {groups.name}; each is held out as a "
            'whole, so the scores are for new groups. Pass `time="rows"` if they are a history'
        )
    elif data.counters:  # so that tuning keeps the replicates together too
        groups = pd.Series(units, data.inputs.index, name="replicates")
    return replace(data, groups=groups)


def _with_plain_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Names of text for its columns, and a label of its own for each row."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"prepare takes a DataFrame, not {type(table).__name__}; see read_table")
    table = table.set_axis([as_name(label) for label in table.columns], axis=1)
    match_columns(table, list(table))
    return table if table.index.is_unique else table.reset_index(drop=True)


def _targets(
    table: pd.DataFrame,
    names: list[str],
    task: str | None,
    classes: str | Sequence[Any] | None,
    notes: list[str],
) -> tuple[pd.DataFrame, str, list[Any] | None]:
    """For the rows that have them; with the task, and the classes' order."""
    if task is not None:
        check_name("task", task, ["classify", "regress"])
    if classes is not None and task == "regress":
        raise ValueError('`classes=` is for classifying, not for `task="regress"`')
    if not names:
        raise ValueError("name a column to predict")
    targets, order = table[names].dropna(), None
    if len(targets) >= MIN_ROWS:
        task = task or ("classify" if classes is not None else guess_task(targets))
        if task == "regress":
            columns = {n: screening.numbers_if_possible(c, notes) for n, c in targets.items()}
            targets = read_targets(pd.DataFrame(columns), names, None)
        elif len(names) > 1:
            raise ValueError(
                'only one column at a time can be classified; or pass `task="regress"`'
            )
        else:
            labels = as_classes(targets[names[0]])
            order, targets = class_order(classes, targets[names[0]], labels), labels.to_frame()
    if task is None or len(targets) < MIN_ROWS:
        raise ValueError(
            f"the table has {len(targets)} row(s) with a value of {', '.join(names)}; "
            f"{MIN_ROWS} is the least"
        )
    if len(targets) < len(table):
        notes.append(f"left out {len(table) - len(targets)} row(s) with no target")
    for name, column in targets.items():
        if (column == column.iloc[0]).all():
            raise ValueError(f"the target {name!r} has only one value")
    return targets, task, order


def _groups(column: pd.Series) -> pd.Series:
    if column.isna().any():
        raise ValueError(f"row {column.isna().idxmax()} has no group in column {column.name!r}")
    if column.nunique() < 2:
        raise ValueError(f"{column.name!r} has only one value, so it cannot group the rows")
    return pd.Series(pd.factorize(column)[0], column.index, name=column.name)


def _treat_repeats(data: Dataset, sigma: float | None, average: bool) -> Dataset:
    if sigma is None:
        sigma = _OUTLIER_SIGMA if average else 0.0
    check_number("outlier_sigma", sigma, 0)
    if 0 < sigma < 1:
        raise ValueError(f"an outlier limit of {sigma:g}σ could drop every reading; the least is 1")
    if sigma and data.task == "regress":
        data = replace(data, outlier_sigma=sigma)
        if (outlying := data.outliers).any():
            rows = first_few(data.inputs.index[outlying], 8)
            data.notes.append(
                f"{outlying.sum()} reading(s) lie over {sigma:g}σ from the mean of their repeats "
                f"(rows {rows}), so they are left out of {'the means' if average else 'training'}; "
                "`outlier_sigma=0` keeps them"
            )
    if average:
        readings, data = len(data.for_training()), data.averaged()
        data.notes.append(f"averaged {readings} readings into {len(data)} rows")
        if len(data) < MIN_ROWS:
            raise ValueError(f"averaging leaves {len(data)} row(s); {MIN_ROWS} is the least")
    return data
