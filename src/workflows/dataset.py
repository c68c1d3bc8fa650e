"""What a table is to be used for: its inputs, its targets, and the kind of task."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ..models.decisions import class_ranks
from ..numerics.jit import Ints
from ..optim.checks import check_name, check_number
from . import repeats, screening
from .cells import as_number, is_number
from .columns import Names, find_column, find_columns, folded
from .inputs import as_labels, as_numbers, label_text
from .steps import NO_STEPS, Steps

MIN_ROWS = 6
_MOST_CODES = 10  # whole numbers with more distinct values than this are a quantity


@dataclass(frozen=True, eq=False)
class Dataset:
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

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def y(self) -> pd.Series | pd.DataFrame:
        return self.targets.squeeze(axis=1)

    @property
    def labels(self) -> list[Any]:
        """The classes that occur, in their order if they have one."""
        found = sorted(self.y.unique().tolist())
        return [label for label in self.classes or found if label in found]

    @property
    def ordered(self) -> bool:
        return self.classes is not None or is_numeric_dtype(self.y)

    @property
    def grouping(self) -> str:
        """For the end of a sentence on how the rows were split."""
        return "" if self.groups is None else f", grouped by {self.groups.name}"

    def describe(self) -> str:
        goal = f"regression of {', '.join(self.targets)}"
        if self.task == "classify":
            counts = self.y.value_counts()
            listed = (" < " if self.ordered else ", ").join(
                f"{c} ({counts[c]})" for c in self.labels
            )
            goal = f"classifying {self.y.name} as {listed}"
        given = [n for n in (*self.inputs, *self.steps.derive) if n not in self.steps.withheld]
        names = ", ".join(given[:20]) + ", …" * (len(given) > 20)
        return f"{goal}, from {len(self)} rows of {len(given)} input(s): {names}"

    def take(self, rows: Ints) -> Self:
        inputs, targets = self.inputs.iloc[rows], self.targets.iloc[rows]
        groups = None if self.groups is None else self.groups.iloc[rows]
        side = None if self.side is None else self.side.iloc[rows]
        return replace(self, inputs=inputs, targets=targets, groups=groups, side=side)

    def averaged(self) -> Self:
        """The first of each set of rows with identical inputs, with their mean targets."""
        if self.task == "classify":
            raise ValueError("classes cannot be averaged; drop --average-repeats")
        codes = repeats.recipes(self.inputs)
        means = replace(self, targets=self.targets.groupby(codes).transform("mean"))
        return means.take(np.unique(codes, return_index=True)[1])

    def like(self, table: pd.DataFrame) -> Self:
        """Another table's rows, with these columns."""
        inputs = {name: table[find_column(table, name)] for name in self.inputs}
        for name, column in inputs.items():
            if is_numeric_dtype(self.inputs[name]):
                inputs[name] = pd.Series(as_numbers(column), table.index)
        labels = (self.classes or self.labels) if self.task == "classify" else None
        targets = read_targets(table, list(self.targets), labels)
        rows = pd.DataFrame(inputs).loc[targets.index]
        return replace(self, inputs=rows, targets=targets, groups=None, side=None)


def prepare(
    table: pd.DataFrame,
    target: Names,
    *,
    features: Names = (),
    drop: Names = (),
    task: str | None = None,
    classes: str | Sequence[Any] | None = None,
    group: str | None = None,
    average_repeats: bool = False,
    outlier_sigma: float = 3.0,
    steps: Steps = NO_STEPS,
) -> Dataset:
    """Choose the inputs and the task. Nothing is learned from the values until a fit.

    Rows with identical inputs are repeats. A reading over `outlier_sigma` deviations from their
    mean is dropped, unless that is 0; with `average_repeats` the rest then become one row.
    """
    table = table.rename(columns=str)
    if not table.index.is_unique:
        table = table.reset_index(drop=True)
    names, notes = find_columns(table, target), list(table.attrs.get("notes", []))
    missing = table.attrs.get("missing", [])
    steps, table = steps.extend(table, names, notes)
    names += [steps.sum_as] if steps.sum_as else []
    known = table[names].notna().all(axis=1)
    if not known.all():
        notes.append(f"left out {(~known).sum()} row(s) with no target")
    table = table[known]
    if len(table) < MIN_ROWS:
        raise ValueError(
            f"the table has {len(table)} row(s) with a target; {MIN_ROWS} is the least"
        )

    if task is not None:
        check_name("task", task, ["classify", "regress"])
    if classes is not None and task == "regress":
        raise ValueError("--classes is for classifying, not for --task regress")
    task = task or ("classify" if classes is not None else _guess_task(table[names]))
    if task == "classify":
        if len(names) > 1:
            raise ValueError("only one column at a time can be classified; or pass --task regress")
        targets = _as_classes(table[names[0]]).to_frame()
        classes = None if classes is None else _parse_classes(classes, targets[names[0]])
    else:
        targets = read_targets(table, names, None)
    for name, column in targets.items():
        if column.nunique() < 2:
            raise ValueError(f"the target {name!r} has only one value")

    table = table.loc[targets.index]
    groups = None if group is None else _groups(table[find_column(table, group)])
    if groups is not None and not features:
        drop = [*find_columns(table, drop), str(groups.name)]
    if steps.reduce is not None and task == "classify":
        raise ValueError("classes cannot be averaged; drop --reduce, or pass --task regress")
    features, drop = steps.amend(find_columns(table, features), find_columns(table, drop))
    inputs = choose_inputs(table, targets, features, drop, task == "classify", notes)
    if inputs.columns.empty:
        raise ValueError("; ".join(["no column is left to be an input", *notes]))
    if gaps := [f"{name} ({count})" for name, count in inputs.isna().sum().items() if count]:
        notes.append(f"gaps get the training median, and their rows are flagged: {', '.join(gaps)}")
    steps, inputs = steps.with_sources(inputs, table)
    if not missing:
        for _, column in (*inputs.items(), *targets.items()):
            if is_numeric_dtype(column):
                screening.check_for_gap_markers(column)
    order = None if classes is None else list(classes)
    data = Dataset(
        inputs, targets, task, order, notes, missing, groups, steps, steps.side_columns(table)
    )
    return _treat_repeats(data, check_number("outlier_sigma", outlier_sigma, 0), average_repeats)


def _groups(column: pd.Series) -> pd.Series:
    if column.isna().any():
        raise ValueError(f"row {column.isna().idxmax()} has no group in column {column.name!r}")
    if column.nunique() < 2:
        raise ValueError(f"{column.name!r} has only one value, so it cannot group the rows")
    return pd.Series(pd.factorize(column)[0], column.index, name=column.name)


def _treat_repeats(data: Dataset, sigma: float, average: bool) -> Dataset:
    if 0 < sigma < 1:
        raise ValueError(f"an outlier limit of {sigma:g}σ could drop every reading; the least is 1")
    if sigma and data.task == "regress":
        codes = (repeats.recipes if average else repeats.repeats)(data.inputs)
        if (wild := repeats.outliers(data.targets, codes, sigma)).any():
            rows = ", ".join(map(str, data.inputs.index[wild][:8])) + ", …" * int(wild.sum() > 8)
            data.notes.append(
                f"left out {wild.sum()} reading(s) over {sigma:g}σ from the mean of their repeats "
                f"(rows {rows}); --outlier-sigma 0 keeps them"
            )
            data = data.take(np.flatnonzero(~wild))
    if average:
        readings, data = len(data), data.averaged()
        data.notes.append(f"averaged {readings} readings into {len(data)} rows")
        if len(data) < MIN_ROWS:
            raise ValueError(f"averaging leaves {len(data)} row(s); {MIN_ROWS} is the least")
    return data


def read_targets(table: pd.DataFrame, names: list[str], labels: list[Any] | None) -> pd.DataFrame:
    """The rows that have targets: numbers, or else some of these labels."""
    columns = {name: table[find_column(table, name)] for name in names}
    if labels is None:
        return pd.DataFrame({n: as_numbers(c) for n, c in columns.items()}, table.index).dropna()
    column = columns[names[0]].dropna()
    spellings = {label_text(label): label for label in labels}
    for row, cell in zip(column.index, cells := as_labels(column), strict=True):
        if cell not in spellings:
            check_name(f"class, in row {row} of column {column.name!r},", cell, spellings)
    return pd.DataFrame({names[0]: [spellings[cell] for cell in cells]}, column.index)


def _guess_task(targets: pd.DataFrame) -> str:
    column = targets.iloc[:, 0]
    if not is_numeric_dtype(column):
        screening.check_for_strays(column)
        return "classify"
    is_code = not (column % 1).any() and column.nunique() <= min(_MOST_CODES, len(column) / 3)
    return "classify" if is_code and targets.shape[1] == 1 else "regress"


def _as_classes(column: pd.Series) -> pd.Series:
    if column.nunique() > min(screening.MAX_CATEGORIES, len(column) / 2):
        raise ValueError(
            f"the target {column.name!r} has {column.nunique()} different values in "
            f"{len(column)} rows, which is too many for classes"
        )
    if is_numeric_dtype(column) and not (column % 1).any():
        return column.astype(np.int64)
    labels = pd.Series(as_labels(column), column.index, object, column.name)
    spellings: dict[str, str] = {}
    for label in labels.unique():
        if (other := spellings.setdefault(folded(label), label)) != label:
            raise ValueError(f"{column.name!r} has both {other!r} and {label!r}; use one spelling")
    return labels


def _parse_classes(classes: str | Sequence[Any], labels: pd.Series) -> list[Any]:
    """The user's order, in the labels' own type."""
    given = re.split("[,，、]", classes) if isinstance(classes, str) else classes
    order: list[Any] = [label_text(label).strip() for label in given]
    if is_numeric_dtype(labels) and all(map(is_number, order)):
        order = [int(as_number(label, ".") or 0) for label in order]
    class_ranks(np.unique(labels), order)
    return order


def _numbers_if_possible(column: pd.Series) -> pd.Series:
    if is_numeric_dtype(column) or not all(map(is_number, as_labels(column.dropna()))):
        return column
    return pd.Series(as_numbers(column), column.index, name=column.name)


def choose_inputs(
    table: pd.DataFrame,
    targets: pd.DataFrame,
    features: Names,
    drop: Names,
    classify: bool,
    notes: list[str],
) -> pd.DataFrame:
    named, dropped = find_columns(table, features), find_columns(table, drop)
    if both := set(named) & set(targets):
        raise ValueError(f"{both.pop()!r} is the target, so it cannot be an input too")
    chosen, warnings = {}, []
    for name in named or table.columns:
        if name in dropped or name in targets:
            continue
        column = _numbers_if_possible(table[name])
        reason = screening.unusable(column, bool(named))
        if reason and named:
            raise ValueError(f"{name!r} cannot be an input: it {reason}")
        given_away = [t for t in targets if screening.restates(column, targets[t], classify)]
        if given_away and named:
            warnings.append(f"{name!r} gives {given_away[0]!r} away")
        elif given_away:
            reason = reason or f"gives {given_away[0]!r} away"
        if reason:
            notes.append(f"left out {name!r}, which {reason}")
        else:
            chosen[name] = column

    inputs = pd.DataFrame(chosen, table.index)
    for _, target in targets.items():
        warnings = warnings or screening.suspicions(inputs, target, classify)
    notes += [f"WARNING: {text}, so the scores may mean nothing; see --drop" for text in warnings]
    if text := [name for name in chosen if not is_numeric_dtype(inputs[name])]:
        notes.append(f"took as categories: {', '.join(text)}")
    return inputs
