"""The objectives of a search that has several: their names and directions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...checks import check_count
from ...numerics.arrays import Floats
from ..record.table import variable_names
from ..space import Space

MAX_POINTS = 1_000
MOST_OBJECTIVES = 10


@dataclass(frozen=True, eq=False)
class Goals:
    names: list[str]
    signs: Floats
    """−1 for an objective to maximise, and 1 for one to minimise."""
    max_points: int

    @classmethod
    def of(
        cls,
        n_objectives: int | None = None,
        maximize: Any = False,
        names: Any = None,
        max_points: int = MAX_POINTS,
    ) -> Self:
        """From the options of `qevo.pareto`."""
        if isinstance(names, str):
            raise TypeError(
                f"`names=` must be a list with a name for each objective, not {names!r}"
            )
        lists = {"names": names, "maximize": maximize}
        lengths = {option: len(given) for option, given in lists.items() if np.ndim(given)}
        if n_objectives is None and not lengths:
            raise TypeError("say how many values the objective returns, with `n_objectives=`")
        m = max(lengths.values()) if n_objectives is None else n_objectives
        m = check_count("`n_objectives=`", m, 0)
        if not 2 <= m <= MOST_OBJECTIVES:
            advice = "; for one, use `qevo.minimize`" if m == 1 else ""
            raise ValueError(
                f"`n_objectives=` must be from 2 to {MOST_OBJECTIVES}, not {m}{advice}"
            )
        for option, length in lengths.items():
            if length != m:
                raise ValueError(f"`{option}=` has {length} entries, but there are {m} objectives")
        if np.asarray(maximize).dtype != bool:
            raise TypeError(f"`maximize=` is True or False for each objective, not {maximize!r}")
        names = [f"f{k}" for k in range(m)] if names is None else list(map(str, names))
        if len(set(names)) < m:
            raise ValueError(f"the objectives need different names, not {names}")
        signs = np.where(np.broadcast_to(maximize, m), -1.0, 1.0)
        return cls(names, signs, check_count("max_points", max_points, m))

    @property
    def most_kept(self) -> int:
        """The archive holds more than is shown, so that the front can be chosen evenly."""
        return 2 * len(self.names) * max(self.max_points, MAX_POINTS // 4)

    @property
    def settings(self) -> dict[str, Any]:
        """What a checkpoint must have been saved with."""
        directions = ["minimize" if sign > 0 else "maximize" for sign in self.signs]
        return {"direction": directions}

    def check_options(self, space: Space, target: float | None) -> None:
        """Refuses a name that is taken, and a target."""
        if shared := set(variable_names(space)) & set(self.names):
            raise ValueError(
                f"a variable and an objective are both called {shared.pop()!r}: set `names=`"
            )
        if target is not None:
            raise ValueError(
                "several objectives have no one target value: stop with `patience=` instead"
            )


def with_goals(options: dict[str, Any]) -> dict[str, Any]:
    """A search's options, with those that describe several objectives gathered as `goals`."""
    if "n_objectives" not in options and "names" not in options:
        return options
    own = ("n_objectives", "maximize", "names", "max_points")
    goals = Goals.of(**{key: options[key] for key in own if key in options})
    return {key: value for key, value in options.items() if key not in own} | {"goals": goals}
