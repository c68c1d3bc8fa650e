"""What `ANFISClassifier` and `ANFISRegressor` share."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from ..checks import check_count, check_name, check_number
from ..models.base import Estimator
from ..models.shared.examples import Examples
from ..models.shared.names import input_names
from ..models.shared.outliers import are_usual
from ..models.shared.scaling import Scaler
from ..models.shared.seeding import seed_of
from ..models.shared.stored import AT_LEAST_ONE, POSITIVE, StoredArrays
from ..models.threads import using_threads
from ..numerics.jit import Floats, Ints
from ..optim.optimizer import Optimizer
from ..optim.registry import get_optimizer
from .extraction import MAX_RULES
from .starts import Settings
from .system import Premises, SugenoSystem
from .training import train

_CHOICES: dict[str, list[str]] = {
    "training": ["regularized", "paper", "hybrid"],
    "rules": ["auto", "cluster", "coverage", "grid"],
    "membership": ["auto", "gaussian", "bell"],
    "scaling": ["auto", "standard", "robust"],
}


@dataclass(kw_only=True, eq=False, repr=False)
class ANFIS(Estimator):
    """An adaptive neuro-fuzzy inference system. docs/guides/anfis.md explains each choice.

    If `fit` is given `times`, a date or number for each row, then the error on later rows takes
    the place of each leave-one-out error below.

    Parameters
    ----------
    training
        "regularized": ridge consequents, and a search for the widths and penalties with the least
        leave-one-out error, which a regression steadies with the marginal likelihood. "paper":
        every parameter is searched on training error. "hybrid": Jang's least squares and gradient
        steps, with no search.
    optimizer, max_evals
        Any qevo optimiser, or None to keep the untuned start. The default budget is up to 300,
        or 820 for the paper's training.
    rules
        Where rules start: "cluster", "coverage" or "grid". "auto" clusters for the regularised
        training and otherwise uses coverage.
    n_rules, coverage, grid_size
        The rule count, or the coverage threshold, or the memberships on each input of a grid. By
        default the count is chosen by leave-one-out error.
    membership
        "gaussian" or "bell". With "auto" the regularised training chooses, unless `scaling` is
        "standard"; otherwise they are Gaussian.
    order
        1 for linear consequents, 0 for constants.
    scaling
        "standard" is affine, so the model can be exported. "robust" also transforms skewed inputs.
        With "auto" the regularised training chooses, and the others are standard.
    refine, epochs
        Whether up to `epochs` gradient steps follow the regularised search; "auto" takes them only
        while they help on held-out rows, which takes 50 rows, or 500 to classify. Hybrid
        training runs for `epochs`.
    n_jobs
        Threads, as in scikit-learn. They never change the result.

    Attributes
    ----------
    system_ : SugenoSystem
        The rules, over inputs as `scaler_` transforms them.
    trials_ : list of Trial
        Each rule base that was considered, with its leave-one-out error.
    search_ : qevo.Result or None
    refine_steps_ : int
    """

    training: Literal["regularized", "paper", "hybrid"] = "regularized"
    optimizer: str | Optimizer | None = "irqga"
    max_evals: int | None = None
    rules: Literal["auto", "cluster", "coverage", "grid"] = "auto"
    n_rules: int | None = None
    coverage: float | None = None
    grid_size: int = 2
    membership: Literal["auto", "gaussian", "bell"] = "auto"
    order: int = 1
    scaling: Literal["auto", "standard", "robust"] = "auto"
    refine: bool | Literal["auto"] = "auto"
    epochs: int = 100
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0

    @property
    def n_rules_(self) -> int:
        """The number of rules."""
        return len(self.system_.premises)

    @property
    def input_names_(self) -> list[str]:
        """The columns' names, or x0, x1 and so on."""
        return input_names(self)

    def remoteness(self, X: ArrayLike) -> Floats:
        """How far each row lies from the training rows. Above 1 it is `outside`: well past an
        input's training range, or far from every rule."""
        return self._by_blocks(lambda rows: [self._remoteness(rows)], X)[0]

    def firing_strengths(self, X: ArrayLike) -> Floats:
        """Each rule's share in each row's outputs, as [row, rule]."""
        return self._by_blocks(
            lambda rows: [self.system_.premises.strengths(self._scaled(rows)).T], X
        )[0]

    def summary(self) -> str:
        kind = "bell" if self.system_.premises.bell else "Gaussian"
        return f"ANFIS with {self.n_rules_} {kind} rule(s) on {self._count_inputs()} input(s)"

    def training_rows_kept(self) -> str:
        by_coverage = self.training != "regularized" or self.coverage is not None
        if self.rules == "coverage" or (self.rules == "auto" and by_coverage):
            return "the centres of rules that are placed by coverage start at training rows"
        return ""

    def system_in_units(self) -> SugenoSystem:
        """The rules over the user's named inputs, each raw unless `scaler_` warps it."""
        check_is_fitted(self)
        if self.directions_ is not None:
            raise TypeError("a monotone ANFIS's `system_` is in its inputs' own units already")
        system = self.system_.for_inputs(self.scaler_.offset, self.scaler_.scale)
        limits = self.scaler_.warp(self.input_limits_)
        ranges = np.vstack([limits.T, self.output_range_.T])
        names = tuple(self.input_names_)
        return replace(system, inputs=names, outputs=self._output_names(), ranges=ranges)

    def _output_names(self) -> tuple[str, ...]:
        raise NotImplementedError

    def _scaled(self, rows: Floats) -> Floats:
        return self.scaler_.transform(self.saturate_inputs(rows))

    def _remoteness(self, rows: Floats) -> Floats:
        distances = self.system_.premises.distances(self._scaled(rows))
        return np.maximum(super()._remoteness(rows), distances / self.radius_)

    def _infer(self, rows: Floats) -> tuple[Floats, Floats]:
        """The system's outputs and `_remoteness`, which share most of their work."""
        outputs, distances = self.system_.outputs_and_distances(self._scaled(rows))
        return outputs, np.maximum(super()._remoteness(rows), distances / self.radius_)

    def _train(
        self, X: Floats, Y: Floats, weights: Floats, times: Ints | None
    ) -> tuple[Examples, Floats]:
        """Fit the system. Returns some rows, and outputs for them that were not fitted to them."""
        settings, rows = self._settings(), Examples(X, Y, weights / weights.mean(), times)
        if settings.training == "regularized":
            # Merge duplicates, or a row that is left out would be predicted from its copy.
            rows = Examples.merged(X, Y, rows.weights, None, average=True, times=times)
            rows = rows._replace(weights=rows.weights / rows.weights.mean())
        with using_threads(self.n_jobs, len(rows.X)):
            trained = train(rows, settings)
        self.scaler_, self.system_, self.trials_, self.search_, self.refine_steps_, unseen = trained
        return unseen

    def _survey(self, X: Floats, weights: Floats) -> None:
        """Note how the finished system lies over the training rows."""
        self._cover(X, weights)
        Z, premises = self.scaler_.transform(X), self.system_.premises
        outputs, distances = self.system_.outputs_and_distances(Z)
        self.output_range_ = np.array([outputs.min(axis=0), outputs.max(axis=0)])
        self.radius_ = distances[are_usual(X, self.usual_range_)].max() * (1 + 1e-9) + 1e-9
        self.rule_shares_ = premises.strengths(Z[:: 1 + len(Z) // 10_000]).mean(axis=1)

    def _settings(self) -> Settings:
        chosen = {field.name: getattr(self, field.name) for field in fields(ANFIS)}
        for name, known in _CHOICES.items():
            check_name(name, chosen[name], known)
        for name, least in {"n_rules": 1, "max_evals": 1, "grid_size": 2, "epochs": 0}.items():
            if chosen[name] is not None or name in ("grid_size", "epochs"):
                chosen[name] = check_count(name, chosen[name], least)
        if (self.n_rules or 0) > MAX_RULES:
            raise ValueError(f"n_rules must be at most {MAX_RULES}, not {self.n_rules}")
        if self.order not in (0, 1):
            raise ValueError(f"order must be 0 or 1, not {self.order!r}")
        if self.refine not in ("auto", True, False):
            raise ValueError(f"refine must be 'auto', True or False, not {self.refine!r}")
        if self.optimizer is not None:
            chosen["optimizer"] = get_optimizer(self.optimizer)

        automatic = {"rules": "coverage", "membership": "gaussian", "scaling": "standard"}
        if self.training == "regularized":
            automatic = {"rules": "cluster" if self.coverage is None else "coverage"}
            if self.scaling == "standard":  # for export: Octave has no bells of fractional slope
                automatic["membership"] = "gaussian"
        chosen |= {name: value for name, value in automatic.items() if chosen[name] == "auto"}
        if self.coverage is not None:
            check_number("coverage", self.coverage, 1e-300, 1e3)
            if chosen["rules"] != "coverage" or self.n_rules is not None:
                raise ValueError("coverage sets the rule count: drop n_rules, and any other rules=")
        if self.rules == "grid" and self.n_rules is not None:
            raise ValueError("a grid's rule count follows from grid_size, so drop n_rules")
        del chosen["n_jobs"]
        chosen["seed"] = seed_of(chosen.pop("random_state"))
        return Settings(
            **chosen, class_scores=is_classifier(self) and self.training == "regularized"
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            **vars(self.scaler_),
            **vars(self.system_.premises),
            "consequents": self.system_.consequents,
            **super().to_arrays(),
            "output_range": self.output_range_,
            "rule_shares": self.rule_shares_,
            "radius": np.array(self.radius_),
        }

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        super().check_arrays(stored, n_inputs, n_outputs)
        Scaler.check_arrays(stored, n_inputs)
        n_rules = len(stored.array("centres", AT_LEAST_ONE, n_inputs))
        stored.array("widths", n_rules, n_inputs, low=POSITIVE)
        stored.array("slopes", n_rules, n_inputs, low=0)
        n_terms = range(1, n_inputs + 2, n_inputs)  # a constant, alone or with every input
        stored.array("consequents", n_outputs, n_rules, n_terms)
        stored.array("radius", low=POSITIVE)
        stored.array("rule_shares", n_rules, low=0)
        stored.ascending("output_range", 2, n_outputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.scaler_ = Scaler.from_arrays(arrays)
        premises = Premises(arrays["centres"], arrays["widths"], arrays["slopes"])
        self.system_ = SugenoSystem(premises, arrays["consequents"])
        self.output_range_, self.rule_shares_ = arrays["output_range"], arrays["rule_shares"]
        self.radius_ = float(arrays["radius"])
