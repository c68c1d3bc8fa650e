"""Flags that commands take in groups, and that are read back from the context."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from . import options, step_options
from . import table_options as flags

Command = Callable[..., None]


def results(report: options.Report = None, as_json: options.Json = False) -> None:
    """How `terminal.deliver` gives the result."""


def reading(
    sheet: flags.Sheet = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    missing: flags.Missing = None,
    text_as_gap: flags.TextAsGap = False,
    transpose: flags.Transpose = False,
) -> None:
    """How a table's file is read."""


def columns(
    features: flags.Features = None,
    drop: flags.Drop = None,
    task: flags.Task = None,
    classes: flags.Classes = None,
    real: flags.Real = None,
    limits: step_options.Limits = None,
    derive: step_options.Derive = None,
    group: flags.Group = None,
    time: flags.Time = None,
) -> None:
    """Which columns and rows make the data, and how the rows are related."""


def training(
    average_repeats: flags.AverageRepeats = False,
    outlier_sigma: flags.OutlierSigma = None,
    separate: step_options.Separate = False,
    sum_as: step_options.SumAs = None,
    stratify: step_options.Stratify = None,
    reduce: step_options.Reduce = None,
    cluster_on: step_options.ClusterOn = None,
    select: step_options.Select = False,
) -> None:
    """How rows are split, and what is done to the training side."""


def selection(
    selector: step_options.Selector = None,
    rank_by: step_options.RankBy = None,
    column_group: step_options.ColumnGroup = None,
    quota: step_options.Quota = None,
    keep: step_options.Keep = None,
    max_mic: step_options.MaxMic = None,
    max_features: step_options.MaxFeatures = None,
) -> None:
    """The selector's settings."""


def taking(*groups: Command) -> Callable[[Command], Command]:
    """Give a command the parameters of these groups as flags, after its own."""
    shared = [flag for group in groups for flag in inspect.signature(group).parameters.values()]

    def decorate(command: Command) -> Command:
        own = inspect.signature(command)

        @wraps(command)
        def run(**given: Any) -> None:
            command(**{name: given[name] for name in own.parameters})

        vars(run)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *shared])
        return run

    return decorate
