"""What `monotonic_cst` adds to `ANFISClassifier` and `ANFISRegressor`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from ...models.base import Estimator
from ...models.shared.directions import (
    Constraints,
    Evidence,
    read_directions,
    warn_if_contradicted,
)
from ...models.shared.examples import Examples
from ...models.shared.likelihood import Gaussian, Likelihood, Ordinal
from ...models.shared.names import category_of, source_columns
from ...models.shared.scaling import Scaler
from ...models.shared.stored import StoredArrays
from ...models.threads import using_threads
from ...numerics.jit import Floats, Ints
from ..estimator import ANFIS
from .system import RampSystem
from .training import Settings, Trained, as_system, train

_SHARED_SETTINGS = {"optimizer", "max_evals", "n_rules", "n_jobs", "random_state"}
_TAIL = 0.01  # of the rows at each end of an input, over which a class's score is level


@dataclass(kw_only=True, eq=False, repr=False)
class DirectedANFIS(ANFIS):
    """An ANFIS whose `system_` is a `RampSystem` if its inputs have directions."""

    monotonic_cst: Constraints | Literal["auto"] = "auto"

    @property
    def monotone_(self) -> bool:
        """Whether the fitted model is the monotone one."""
        return self.directions_ is not None

    @property
    def n_rules_(self) -> int:
        """The number of rules."""
        return len(self.system_) if self.monotone_ else super().n_rules_

    def takes_directions(self, n_targets: int = 1) -> bool:
        return not self._ordinary_settings()

    def _ordinary_settings(self) -> list[str]:
        """Those that were changed, and that only the ordinary ANFIS has."""
        own = [field for field in fields(ANFIS) if field.name not in _SHARED_SETTINGS]
        return [field.name for field in own if getattr(self, field.name) != field.default]

    def _declared_directions(self) -> Ints | None:
        """Also forgets those of an earlier fit."""
        self.directions_, self.contradicted_ = None, list[str]()
        given = self.monotonic_cst
        if given is None or (isinstance(given, str) and given == "auto"):
            return None
        if changed := self._ordinary_settings():
            name = changed[0]
            raise ValueError(
                f"an ANFIS with {name}={getattr(self, name)!r} cannot keep directions; "
                "leave out that setting, or the directions"
            )
        return read_directions(given, self.input_names_)

    def _train_numbers(
        self, X: Floats, Y: Floats, weights: Floats, times: Ints | None, directions: Ints
    ) -> None:
        """Each output has its own rules."""
        self._cover(X, weights)
        scaler = Scaler.standard(Y)
        rows = Examples.merged(X, scaler.transform(Y), weights, None, average=True, times=times)
        rows = rows._replace(weights=rows.weights / rows.weights.mean())
        targets = [rows._replace(Y=y[:, None]) for y in rows.Y.T]
        trained = self._train_scores(targets, Gaussian(), directions, self.usual_range_)
        intercepts = np.array([one.rules.fit.offsets[0] for one in trained])
        self.system_: Any = as_system(
            trained, X, scaler.scale, scaler.offset + scaler.scale * intercepts
        )
        self._name_other_categories(X)

    def _train_classes(
        self, X: Floats, ranks: Ints, weights: Floats, times: Ints | None, directions: Ints | None
    ) -> Trained:
        """The score is 0 where no rule fires."""
        self._cover(X, weights)
        Y, ends = ranks[:, None].astype(np.float64), np.quantile(X, [_TAIL, 1 - _TAIL], axis=0)
        rows = Examples.merged(X, Y, weights / weights.mean(), None, average=False, times=times)
        likelihood, ends = Ordinal(int(ranks.max()) + 1), ends.clip(*self.usual_range_)
        (trained,) = self._train_scores([rows], likelihood, directions, ends)
        self.system_ = as_system([trained], X, np.ones(1), np.zeros(1))
        self.thresholds_ = trained.rules.fit.offsets - self.system_.intercepts
        self.system_.intercepts[:] = 0.0
        self._name_other_categories(X)
        return trained

    def _name_other_categories(self, X: Floats) -> None:
        """Turn "is not A" into "is B", where every training row is either A or B."""
        inputs, knots, columns = self.system_.inputs, self.system_.knots, source_columns(self)
        undirected = np.flatnonzero(np.asarray(self.directions_) == 0)
        for column in dict.fromkeys(columns):
            pair = [j for j in undirected if columns[j] == column]
            if len(pair) == 2 and (X[:, pair].sum(axis=1) == 1).all():
                negated = np.isin(inputs, pair) & (knots == (1, 0)).all(axis=2)
                inputs[negated], knots[negated] = sum(pair) - inputs[negated], (0, 1)

    def _train_scores(
        self,
        targets: Sequence[Examples],
        likelihood: Likelihood,
        directions: Ints | None,
        ends: Floats,
    ) -> list[Trained]:
        """With no `directions`, it takes those that the rows support."""
        chosen, names = self._settings(), self.input_names_
        with using_threads(self.n_jobs, len(targets[0].X)):
            if directions is None:
                directions = Evidence.of(targets[0], likelihood).supported()
                directions[[category_of(self, j) is not None for j in range(len(names))]] = 0
            else:
                self.contradicted_ = warn_if_contradicted(targets, likelihood, directions, names)
            search = chosen.optimizer, chosen.max_evals, chosen.seed
            settings = Settings(directions, ends, chosen.n_rules, *search)
            trained = [train(rows, likelihood, settings) for rows in targets]
        self.directions_, self.search_ = directions, trained[0].search
        self.trials_, self.refine_steps_ = [], 0
        return trained

    def firing_strengths(self, X: ArrayLike) -> Floats:
        """Each rule's share in each row's outputs, as [row, rule]; if monotone, its firing."""
        if not self.monotone_:
            return super().firing_strengths(X)
        return self._by_blocks(lambda rows: [self.system_.firing(rows).T], X)[0]

    def summary(self) -> str:
        if not self.monotone_:
            return super().summary()
        return f"monotone ANFIS with {self.n_rules_} rule(s) on {self._count_inputs()} input(s)"

    def _remoteness(self, rows: Floats) -> Floats:
        return Estimator._remoteness(self, rows) if self.monotone_ else super()._remoteness(rows)

    def _infer(self, rows: Floats) -> tuple[Floats, Floats]:
        if not self.monotone_:
            return super()._infer(rows)
        return self.system_.predict(rows), self._remoteness(rows)

    def to_arrays(self) -> dict[str, np.ndarray]:
        if self.directions_ is None:
            return super().to_arrays()
        own = {"directions": self.directions_, **self.system_.to_arrays()}
        if is_classifier(self):
            own["class_thresholds"] = self.thresholds_
        return Estimator.to_arrays(self) | own

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        if "directions" not in stored:
            super().check_arrays(stored, n_inputs, n_outputs)
            return
        Estimator.check_arrays(stored, n_inputs, n_outputs)
        directions = stored.integers("directions", n_inputs, low=-1, high=1)
        RampSystem.check_arrays(stored, directions, n_outputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.directions_ = arrays.get("directions")
        if self.directions_ is None:
            super().from_arrays(arrays)
            return
        Estimator.from_arrays(self, arrays)
        self.system_ = RampSystem.from_arrays(arrays)
        if is_classifier(self):
            self.thresholds_ = arrays["class_thresholds"]
