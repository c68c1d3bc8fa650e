"""A model file's header, as docs/reference/file-formats.md lists it. msgspec checks its types."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import pandas as pd
from msgspec import UNSET, Meta, Struct, UnsetType, convert, field

from ...checks import check_number
from ...models.shared.decisions import check_decision
from ...tables.encoding import Input
from ...tables.expressions import Expression
from ...tables.times.timeline import Clock
from ..scoring.scores import COST, RELATIVE, Scores

Label = str | bool | int | float
_Share = Annotated[float, Meta(ge=0, le=1)]
_TargetNames = Annotated[list[str], Meta(min_length=1)]


class TableHeader(Struct):
    """What a `TableModel` adds to its estimator."""

    inputs: Annotated[list[Input], Meta(min_length=1)]
    targets: _TargetNames
    classes: list[Label] | str | None
    miss_cost: float | None
    missing: list[str] | str
    held_out: Scores
    derived: list[Input] = []
    sum_as: str | None = None
    sum_of: list[str] = []
    separate: bool = False

    def __post_init__(self) -> None:
        _check_inputs(self.inputs, self.derived)
        _check_scores(self.held_out, self.targets)

    @property
    def features(self) -> list[str]:
        """The name of every encoded column."""
        return [name for one in (*self.inputs, *self.derived) for name in one.features]


class SeriesHeader(Struct):
    """What a `SeriesModel` adds to its forecaster."""

    clock: Clock
    inputs: list[Input]
    target: Input
    missing: list[str] | str
    margins: list[Annotated[float, Meta(ge=0)]]
    level: Annotated[float, Meta(gt=0, lt=1)]
    trained_until: str | None
    held_out: Scores

    def __post_init__(self) -> None:
        _check_inputs([*self.inputs, self.target], [])
        _check_scores(self.held_out, [self.target.name])
        if self.clock.step is not None:
            check_number("the clock's step", self.clock.step, 1e-100, 1e100)
        if self.target.categories or pd.Timestamp(self.trained_until).tz:
            raise ValueError("the target must be numbers, and its last time have no zone")


class Header(Struct):
    """The estimator's kind, settings and names."""

    written_by: str
    kind: str
    task: str
    settings: dict[str, Any]
    n_features: Annotated[int, Meta(ge=0)]
    features: list[str] | None
    targets: _TargetNames
    labels: Annotated[list[Label], Meta(min_length=1)] | None
    table: TableHeader | None = None
    series: SeriesHeader | None = None

    def __post_init__(self) -> None:
        forecasts, classifies = self.task == "forecast", self.task == "classify"
        if self.features is not None and len(self.features) != self.n_features:
            raise ValueError("the features do not match their number")
        if (self.table if forecasts else self.series) or not (forecasts or self.n_features):
            raise ValueError("the inputs do not suit the task")
        if (self.labels is not None) != classifies or (classifies and len(self.targets) > 1):
            raise ValueError("the labels or targets do not suit the task")
        if self.labels and (
            len(set(map(type, self.labels))) > 1
            or sorted({label for label in self.labels if label == label}) != self.labels
        ):
            raise ValueError("the labels are not distinct, sorted and of one type")
        if self.table:
            self._check_table(self.table)

    def _check_table(self, table: TableHeader) -> None:
        if not self.features or not set(self.features) <= set(table.features):
            raise ValueError("the estimator takes a feature that no input gives")
        if table.separate and (self.labels or len(set(self.targets)) < 2):
            raise ValueError("only a regression of several targets has a model for each")
        sums = [] if table.sum_as is None else [table.sum_as]
        expected = 1 if self.labels else len(self.targets) + len(sums)
        if len(table.targets) != expected or table.targets[len(self.targets) :] != sums:
            raise ValueError("the table's targets are not the estimator's")
        if not set(table.sum_of) <= set(table.targets[: len(self.targets)]):
            raise ValueError("the sum has a part that is not a target")
        _check_distinct(table.targets)
        if self.labels:
            check_order(self.labels, table.classes, table.miss_cost)


def check_order(labels: list[Any], classes: Any, miss_cost: Any) -> None:
    """0.1.0 kept an order that was given as a pandas array only as its description."""
    if not (isinstance(classes, str) and "dtype" in classes):
        check_decision(pd.Index(labels).to_numpy(), classes, miss_cost)


def _check_inputs(read: list[Input], derived: list[Input]) -> None:
    known = {name for one in read for name in one.features}
    for one in derived:
        sources = set(Expression(one.formula).columns)
        if one.categories or not sources or not sources <= known:
            raise ValueError(f"{one.name!r} is not derived from the inputs before it")
        known.add(one.name)
    for one in read:
        if one.formula:
            raise ValueError(f"{one.name!r} is both read and derived")
    for one in (*read, *derived):
        if not -math.inf < one.low <= one.median <= one.high < math.inf:
            raise ValueError(f"the range of {one.name!r} is out of order")
    _check_distinct(one.name for one in (*read, *derived))


def _check_distinct(names: Iterable[str]) -> None:
    index = pd.Index(list(names))
    if index.has_duplicates:
        raise ValueError(f"{index[index.duplicated()][0]!r} is named twice")


class _Metric(Struct):
    mean: float
    sd: float | None
    range: float | UnsetType | None = UNSET


class _Recall(Struct):
    rows: int
    recall: float | None = None
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if self.rows and None in (self.recall, self.low, self.high):
            raise ValueError("a class has no recall")


class _Curve(Struct, rename={"false_alarms": "false alarm rate"}):
    event: str
    share: _Share
    recall: list[_Share]
    precision: list[_Share]
    false_alarms: list[_Share]
    predicted: Annotated[list[_Share], Meta(min_length=1)]
    observed: list[_Share]
    rows: list[Annotated[int, Meta(ge=1)]]

    def __post_init__(self) -> None:
        if not len(self.recall) == len(self.precision) == len(self.false_alarms) or not (
            len(self.predicted) == len(self.observed) == len(self.rows)
        ):
            raise ValueError("a curve's points do not match")


class _AtCost(Struct, rename={"miss_cost": "miss cost"}):
    miss_cost: float
    confusion: list[list[float]]
    saving: float
    useful: bool


class _Alarms(Struct, rename={"by_cost": "by cost"}):
    order: list[int]
    by_cost: Annotated[list[_AtCost], Meta(min_length=1)]

    def __post_init__(self) -> None:
        for line in self.by_cost:
            if {len(line.confusion), *map(len, line.confusion)} != {len(self.order)}:
                raise ValueError("the alarms do not match the classes")


class _ModelScores(Struct, rename={"miss_cost": "miss cost"}):
    rows: int
    runs: int
    metrics: dict[str, dict[str, _Metric]]
    outside: float = 0.0
    seconds: float = 0.0
    labels: list[str] = []
    confusion: list[list[float]] = []
    recall: list[_Recall] = []
    ordered: bool = False
    miss_cost: float = 1.0
    curves: list[_Curve] = []
    alarms: _Alarms | None = None

    def __post_init__(self) -> None:
        if self.alarms and sorted(self.alarms.order) != list(range(len(self.labels))):
            raise ValueError("the alarms' order does not match the labels")
        if {len(self.confusion), *map(len, self.confusion), len(self.recall)} != {len(self.labels)}:
            raise ValueError("the classes' scores do not match their labels")
        if any(own[RELATIVE].range is UNSET for own in self.metrics.values() if RELATIVE in own):
            raise ValueError("a relative error has no range")


class _ErrorsByStep(Struct):
    ahead: list[int]
    RMSE: dict[str, list[float]]

    def __post_init__(self) -> None:
        if any(len(errors) != len(self.ahead) for errors in self.RMSE.values()):
            raise ValueError("the errors do not match the steps")


class _Tolerance(Struct, rename={"high": "95th percentile"}, forbid_unknown_fields=True):
    tolerance: float
    MAE: float
    high: float
    within: float


class _ReversalsOfInput(Struct):
    direction: Literal[-1, 1]
    reversed: int
    safer: int
    greatest_fall: float


class _Reversals(Struct):
    rows: int
    reversed: int
    inputs: dict[str, _ReversalsOfInput]


class _HeldOut(Struct):
    method: str
    models: Annotated[dict[str, _ModelScores], Meta(min_length=2)]
    shuffled: Annotated[dict[str, _ModelScores], Meta(min_length=2)] | UnsetType = UNSET
    notes: list[str] = []
    seed: int = 0
    ranges: dict[str, tuple[float, float]] = {}  # of the measured targets
    tolerances: dict[str, _Tolerance] = {}
    reversals: _Reversals | None = None
    steps: _ErrorsByStep = field(default_factory=lambda: _ErrorsByStep([], {}))


def _check_scores(held_out: Scores, targets: list[str]) -> None:
    """They stay plain dicts, so they keep whatever else they hold."""
    if not held_out:
        return
    models = convert(held_out, _HeldOut).models.values()
    needed = {"accuracy"} if any(scores.labels for scores in models) else {"MAE", "RMSE"}
    if len({scores.miss_cost for scores in models}) > 1:
        raise ValueError("the held-out scores have different miss costs")
    if any(scores.miss_cost != 1 for scores in models):
        needed.add(COST)
    for scores in models:
        if list(scores.metrics) != targets or any(
            not needed <= metrics.keys() for metrics in scores.metrics.values()
        ):
            raise ValueError("the held-out scores do not fit the targets")
