"""What a study found."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...numerics.jit import Floats
from . import statistics
from .cases import Case
from .entrants import Entrant
from .journal import Record


@dataclass(frozen=True, eq=False)
class Results:
    """A study's runs and their statistics. The arrays are indexed by (function, optimiser, run)."""

    title: str
    cases: list[Case]
    entrants: list[Entrant]
    seeds: range
    records: list[list[list[Record]]]
    reference: str
    placement: str
    """How the classic functions were moved, in words; empty if there are none."""
    reused: int
    """How many runs were taken from an earlier study in the same folder."""
    by_igd_plus: bool = False
    """Whether this is the view that `igd_plus` gives."""

    @property
    def measure(self) -> str:
        """What `errors` holds: "error" or, with several objectives, "hypervolume gap" or "IGD+"."""
        if self.cases[0].n_objectives == 1:
            return "error"
        return "IGD+" if self.by_igd_plus else "hypervolume gap"

    @cached_property
    def igd_plus(self) -> Self:
        """With several objectives: the same study, with each run's final IGD+ as its error."""
        if self.measure == "error":
            raise ValueError("IGD+ scores a Pareto front, but this study has one objective")
        return replace(self, by_igd_plus=True)

    @property
    def views(self) -> list[Self]:
        """The study under each of its measures."""
        return [self] if self.measure == "error" else [self, self.igd_plus]

    @property
    def functions(self) -> list[str]:
        """The test functions' names, each with its dimension if it is run in several."""
        return [f"{c.name}, {c.dim}-D" if c.name in self._repeated else c.name for c in self.cases]

    @cached_property
    def by_dimension(self) -> dict[str, list[int]]:
        """The functions' positions, under words for a title: one group, or one for each `dim`."""
        groups: dict[str, list[int]] = {}
        for position, case in enumerate(self.cases):
            others = ", fixed dimensions" if self._repeated else ""
            words = f", {case.dim}-D" if case.name in self._repeated else others
            groups.setdefault(words, []).append(position)
        return groups

    @cached_property
    def _repeated(self) -> set[str]:
        return {name for name, n in Counter(case.name for case in self.cases).items() if n > 1}

    @property
    def optimizers(self) -> list[str]:
        """The optimisers' names."""
        return [entrant.name for entrant in self.entrants]

    def field(self, name: str) -> Any:
        """One field of every run's record, such as "seconds", as an array."""
        return np.array(
            [[[getattr(r, name) for r in runs] for runs in row] for row in self.records]
        )

    @cached_property
    def curves(self) -> Floats:
        """`errors` as each run went on, along a last axis. `curve_counts` gives its positions."""
        curves = self.field("curve") - np.nan_to_num(self.field("optimum"))[..., None]
        if self.by_igd_plus:  # which is measured only at the end
            curves[..., :-1], curves[..., -1] = np.nan, self.field("igd_plus")
        curves[np.isnan(curves)] = np.inf
        for case, errors in zip(self.cases, curves, strict=True):
            if case.optimum_known:
                errors[abs(errors) < statistics.SOLVED] = 0.0
            else:  # so that rounding decides no test
                errors[np.isclose(errors, errors.min(), rtol=1e-12, atol=0)] = errors.min()
        return curves

    @property
    def errors(self) -> Floats:
        """Each run's best value less the optimum, or the value itself if that is unknown.
        With several objectives, its `measure`.

        An error below 1e-8 is 0. A run that failed, or found nothing feasible, has inf.
        """
        return self.curves[..., -1]

    @cached_property
    def descriptives(self) -> dict[str, Floats]:
        """The best, worst, mean, standard deviation and median of `errors` over the runs."""
        errors, runs = self.errors, len(self.seeds)
        with np.errstate(invalid="ignore", over="ignore"):
            spread = errors.std(axis=2, ddof=1) if runs > 1 else errors[..., 0] * np.nan
            return {
                "best": errors.min(axis=2),
                "worst": errors.max(axis=2),
                "mean": errors.mean(axis=2),
                "std": spread,
                "median": np.median(errors, axis=2),
            }

    @cached_property
    def quartiles(self) -> Floats:
        """Of `curves`, along a new first axis. The outer two are actual runs, as inf cannot be
        interpolated."""
        return np.array(
            [
                np.quantile(self.curves, 0.25, axis=2, method="lower"),
                np.median(self.curves, axis=2),
                np.quantile(self.curves, 0.75, axis=2, method="higher"),
            ]
        )

    @cached_property
    def rank_sums(self) -> statistics.RankSums:
        """Wilcoxon's rank-sum tests of the reference optimiser against the others."""
        return statistics.rank_sums(self.errors, self.optimizers.index(self.reference))

    @property
    def ranks(self) -> dict[str, float]:
        """Each optimiser's Friedman rank: 1 is the best possible."""
        return dict(zip(self.optimizers, statistics.friedman(self.errors)[0].tolist(), strict=True))

    @cached_property
    def targets_reached(self) -> Floats | None:
        """As (optimiser, curve position), over the runs on functions whose optimum is known."""
        if self.measure != "error":
            return None
        known = self.curves[[case.optimum_known for case in self.cases]]
        return statistics.targets_reached(known).mean(axis=(0, 2)) if len(known) else None
