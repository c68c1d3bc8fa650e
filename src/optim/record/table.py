"""The evaluations that a result keeps, with the columns of the log."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...numerics.arrays import Floats
from ..saving.evaluations import Evaluations, keys_of
from ..space import Space
from ..variables import Choice, Integer, Real

if TYPE_CHECKING:
    from pandas import DataFrame

Columns = list[tuple[Any, Any]]
"""Names and cells. It is no dict, since a variable may be called "value"."""

LAST_COLUMNS = ["status", "seconds", "error"]
_INCOMPLETE = (
    "qevo: this result holds only %d of its %d evaluations. "
    "max_kept= raises the limit, and log= keeps them all"
)
_log = logging.getLogger("qevo")


def variable_names(space: Space) -> list[Any]:
    return space.names or [f"x{j}" for j in range(len(space.variables))]


def output_names(objective_names: Sequence[str], n_constraints: int) -> list[str]:
    return [*objective_names, *(f"g{k}" for k in range(n_constraints))]


@dataclass(frozen=True, eq=False)
class Record:
    """Making one copies nothing, so a callback may be given one after every batch."""

    space: Space
    objective_names: Sequence[str]
    signs: Floats
    """−1 for an objective to maximise, and 1 for one to minimise."""
    parts: Sequence[Evaluations]
    """The first holds those that were known beforehand."""
    nfev: int

    @cached_property
    def evaluations(self) -> Evaluations:
        return Evaluations.joined(self.parts)

    @property
    def n_left_out(self) -> int:
        return max(self.nfev - sum(map(len, self.parts[1:])), 0)

    def columns(self) -> Columns:
        found, space = self.evaluations, self.space
        n_constraints = found.outputs.shape[1] - len(self.objective_names)
        errors = np.full(len(found), "", object)
        failed = np.flatnonzero(np.isnan(found.outputs[:, 0]))
        errors[failed] = [found.errors.get(key, "") for key in keys_of(found.rows[failed])]
        status = np.where(errors == "", "ok", "failed").astype(object)
        status[: len(self.parts[0])] = "known"
        names = variable_names(space) + output_names(self.objective_names, n_constraints)
        cells = [*map(_cells, space.variables, found.rows.T), *found.outputs.T]
        return list(zip(names + LAST_COLUMNS, [*cells, status, found.seconds, errors], strict=True))

    @cached_property
    def frame(self) -> "DataFrame":
        import pandas as pd

        if self.n_left_out:
            _log.warning(_INCOMPLETE, self.nfev - self.n_left_out, self.nfev)
        names, cells = zip(*self.columns(), strict=True)
        frame = pd.DataFrame(dict(enumerate(cells))).infer_objects()
        return frame.set_axis(pd.Index(names, tupleize_cols=False), axis="columns")

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}


def _cells(variable: Real | Choice, column: Floats) -> np.ndarray:
    if isinstance(variable, Choice):
        return np.fromiter(variable.options, object)[column.astype(np.int64)]
    return column.astype(np.int64) if isinstance(variable, Integer) else column
