"""Support vector regression with a mix of a polynomial and a radial kernel."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ...checks import check_count, check_number
from ...numerics.jit import Floats
from ...optim.api import minimize
from ...optim.optimizer import Optimizer
from ...optim.registry import get_optimizer
from ..base import Regressor
from ..scaled import ScaledModel
from ..shared.examples import Examples
from ..shared.names import target_names
from ..shared.scaling import Scaler
from ..shared.seeding import seed_of
from ..shared.stored import ANY_SIZE, StoredArrays
from ..threads import in_threads, using_threads
from .search import SPACE, Race, prepared_folds, rounded
from .solver import Hyperparameters, InnerProducts, mean_squares, solve

MAX_ROWS = 10_000  # whose kernel matrix takes 400 MB
_FEWEST_POOLS = 10  # for each input, or pooling its readings would be too like averaging
_TUNING_ROWS = 1500  # a larger table is sampled for the search
_MAX_STEPS = 10_000_000


@dataclass(kw_only=True, eq=False, repr=False)
class MixedKernelSVR(Regressor, ScaledModel):
    """Support vector regression with a mix of a polynomial and a Gaussian kernel.

    K(x, z) = mix·(x·z + 1)^degree + (1 − mix)·exp(−‖x − z‖² / (2·sigma2)).

    Inputs are standardised, then divided by the root of their number. The target is standardised.

    Parameters
    ----------
    C, epsilon
        The penalty on errors, and the error that has no penalty, in the target's deviations.
    mix, degree, sigma2
        The polynomial's share of the kernel, its degree, and the radial part's variance.
    optimizer, max_evals
        Any qevo optimiser, to search all five from these values for the least cross-validated
        squared error. By default the budget is from 45 for a large table to 110 for a small one.
    cv
        A number of folds, which keep each of `groups` and each row's repeats together; or any
        scikit-learn splitter. If `fit` is given each row's time in `times`, the folds run forward.
    scaling
        "standard", or "robust" to transform skewed inputs too. "auto" does so where it helps.
    n_jobs
        Threads, as in scikit-learn. They never change the result.

    Attributes
    ----------
    params_ : dict
        The five hyperparameters that were used.
    search_ : qevo.Result or None
    cv_error_ : float
        After a search, their mean squared error, which is optimistic since it chose them.
    support_vectors_, dual_coef_, intercept_
        Rows as `scaler_` transforms them, and their weights and constant in the target's units.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import MixedKernelSVR
    >>> X = np.random.default_rng(0).random((120, 2))
    >>> y = np.sin(3 * X[:, 0]) + X[:, 1]
    >>> model = MixedKernelSVR(optimizer="auto", max_evals=30).fit(X[:100], y[:100])
    >>> model.score(X[100:], y[100:]) > 0.9
    True
    """

    C: float = 4.0
    epsilon: float = 0.1
    mix: float = 0.85
    degree: int = 1
    sigma2: float = 1.0
    optimizer: str | Optimizer | None = None
    max_evals: int | None = None
    cv: Any = 5
    scaling: Literal["auto", "standard", "robust"] = "auto"
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0

    max_rows = MAX_ROWS

    @classmethod
    def workflow_defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """It tunes itself, unless the user has set a hyperparameter."""
        return {} if given.keys() & set(Hyperparameters._fields) else {"optimizer": "auto"}

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Tune the settings if there is an `optimizer`, and find the support vectors.

        Rows with one value of `groups`, or the same inputs, are validated together.

        With `times`, a date or number for each row, validation is on later rows.
        """
        params = _checked(self.get_params(deep=False))
        if len(target_names(y)) > 1:
            raise ValueError(
                "an SVR predicts one target: fit a model for each (`separate=True`), or use BP"
            )
        X, Y = self._examples(X, y, sample_weight=sample_weight, groups=groups, times=times)
        given = X, Y, sample_weight
        rows = _pooled(Examples.merged(*given, groups, average=False, times=times), MAX_ROWS)
        if len(rows.X) > MAX_ROWS:
            raise ValueError(
                f"an SVR of {len(rows.X):,} rows needs a {4e-9 * len(rows.X) ** 2:.1f} GB kernel, "
                f"and the limit is {MAX_ROWS:,} rows. Average repeated measurements "
                "(`average_repeats=True`), reduce the rows to k-means centres (`reduce=`), "
                "or use BP"
            )
        with using_threads(self.n_jobs, len(rows.X)):
            self._survey(rows)
            self.search_: Any = None
            if self.optimizer is not None:
                params = self._tune(params, rows, given, groups)
            self._solve(rows, params)
        return self

    def summary(self) -> str:
        chosen = ", ".join(f"{name} {value:.3g}" for name, value in self.params_.items())
        return f"SVR with {len(self.dual_coef_)} support vector(s), {chosen}"

    def training_rows_kept(self) -> str:
        return f"an SVR's {len(self.dual_coef_):,} support vectors are training rows"

    def _refit_settings(self) -> dict[str, Any]:
        """The user's own splits may suit only the whole table."""
        return {} if isinstance(self.cv, Integral) else {"cv": MixedKernelSVR.cv}

    def _outputs(self, rows: Floats) -> Floats:
        params, support = Hyperparameters(**self.params_), self.support_vectors_

        def kernel_sum(Z: Floats) -> Floats:
            return InnerProducts.between(Z, support, self._squares).kernel(params) @ self.dual_coef_

        return self._apply(kernel_sum, rows, 2 * len(support))[:, None] + self.intercept_

    def _tune(
        self, params: Hyperparameters, rows: Examples, given: Any, groups: Any
    ) -> Hyperparameters:
        optimizer, seed = get_optimizer(self.optimizer), seed_of(self.random_state)
        rng = np.random.default_rng(seed)
        if isinstance(self.cv, Integral):
            pairs = rows.sample(_TUNING_ROWS, rng).folds(check_count("cv", self.cv, 2), rng)
        else:
            from sklearn.model_selection import check_cv  # slow to import, and seldom needed

            X, Y, weights = given
            weights = np.ones(len(X)) if weights is None else np.asarray(weights, np.float64)
            every = Examples(X, Y, weights)
            pairs = (
                (every.take(fitted).sample(_TUNING_ROWS, rng), every.take(tested))
                for fitted, tested in check_cv(self.cv).split(X, Y, groups)
            )
        folds = prepared_folds(list(pairs), self.scaling)
        if not folds:
            return params
        budget = int(np.clip(30_000 / len(rows.X), 45, 110))
        self.search_ = minimize(
            race := Race(folds),
            SPACE,
            optimizer=optimizer,
            max_evals=budget if self.max_evals is None else self.max_evals,
            x0={n: min(max(x, SPACE[n].low), SPACE[n].high) for n, x in params._asdict().items()},
            noisy=False,
            seed=seed,
            progress=False,
        )
        best = rounded(self.search_.x)
        self.cv_error_ = race.exact_error(best)
        return best

    def _solve(self, rows: Examples, params: Hyperparameters) -> None:
        Z, outputs = self.scaler_.transform(rows.X), Scaler.standard(rows.Y)
        kernel, squares = np.empty((len(Z), len(Z)), np.float32), mean_squares(Z)

        def fill(start: int) -> None:  # a few rows, so that only one full matrix is ever held
            block = InnerProducts.between(Z[start : start + 64], Z, squares)
            kernel[start : start + 64] = block.kernel(params, np.float32)

        list(in_threads(fill, range(0, len(Z), 64)))
        if not kernel.diagonal().max() < 1e30:
            raise ValueError(f"a kernel of degree {params.degree} overflows on these rows")
        found = solve(kernel, outputs.transform(rows.Y)[:, 0], rows.weights, params, _MAX_STEPS)
        if not found.converged:
            warnings.warn("the SVR did not converge; lower C or degree", ConvergenceWarning, 3)
        support = found.coefficients != 0
        self.params_ = params._asdict()
        self.support_vectors_, self._squares = Z[support], squares[support]
        self.dual_coef_ = outputs.scale * found.coefficients[support]
        self.intercept_ = (outputs.scale * found.intercept + outputs.offset).item()

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {
            "hyperparameters": np.array(list(self.params_.values()), np.float64),
            "support_vectors": self.support_vectors_,
            "dual_coef": self.dual_coef_,
            "intercept": np.array(self.intercept_),
        }

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        super().check_arrays(stored, n_inputs, n_outputs)
        if n_outputs != 1:
            raise ValueError("an SVR has one target")
        stored.array("hyperparameters", len(Hyperparameters._fields))
        n_vectors = len(stored.array("support_vectors", ANY_SIZE, n_inputs))
        stored.array("dual_coef", n_vectors)
        stored.array("intercept")

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        stored = dict(zip(Hyperparameters._fields, arrays["hyperparameters"].tolist(), strict=True))
        self.params_, self.support_vectors_ = _checked(stored)._asdict(), arrays["support_vectors"]
        self.dual_coef_, self.intercept_ = arrays["dual_coef"], float(arrays["intercept"])
        self._squares = mean_squares(self.support_vectors_)


def _pooled(rows: Examples, most: int) -> Examples:
    """At most this many, if they are mostly repeats: an input's nearest readings take their mean.

    The loss of a pool is exact unless an edge of the epsilon tube passes through it. `rows` are
    sorted, as `Examples.merged` leaves them.
    """
    if len(rows.X) <= most:
        return rows
    starts = np.flatnonzero(np.append(True, (rows.X[1:] != rows.X[:-1]).any(axis=1)))
    if len(starts) * _FEWEST_POOLS > most:
        return rows
    counts = np.diff(starts, append=len(rows.X))
    pools = np.minimum(counts, most // len(starts))
    firsts = np.concatenate(
        [
            start + np.arange(n) * count // n
            for start, count, n in zip(starts, counts, pools, strict=True)
        ]
    )
    weights = np.add.reduceat(rows.weights, firsts)
    means = np.add.reduceat(rows.weights[:, None] * rows.Y, firsts) / weights[:, None]
    return rows.take(firsts)._replace(Y=means, weights=weights)


def _checked(settings: Mapping[str, Any]) -> Hyperparameters:
    check_number("degree", settings["degree"], 1, 20)
    return Hyperparameters(
        check_number("C", settings["C"], 1e-12, 1e12),
        check_number("epsilon", settings["epsilon"], 0, 1e12),
        check_number("mix", settings["mix"], 0, 1),
        check_count("degree", settings["degree"], 1),
        check_number("sigma2", settings["sigma2"], 1e-12, 1e12),
    )
