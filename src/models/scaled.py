"""What the SVR and BP estimators share: their scaling, coverage and stored state."""

from collections.abc import Callable, Mapping

import numpy as np
from sklearn.base import is_classifier

from ..checks import check_name
from ..numerics.jit import Floats
from .base import Estimator
from .shared.examples import Examples
from .shared.outliers import are_usual
from .shared.region import Region
from .shared.scaling import Scaler
from .shared.stored import StoredArrays

_CELLS = 2**16  # intermediate values that a prediction holds at once, so they stay in cache
_PROBE_ROWS = 2000  # and the most inputs that a linear fit to them can judge


def choose_scaler(rows: Examples, scaling: str) -> Scaler:
    """With "auto", a skewed input is transformed only if that clearly helps a linear fit."""
    check_name("scaling", scaling, ["auto", "standard", "robust"])
    standard = Scaler.standard(rows.X)
    if scaling == "standard" or (scaling == "auto" and rows.X.shape[1] > _PROBE_ROWS):
        return standard
    robust = Scaler.robust(rows.X)
    if scaling == "robust" or robust.affine:
        return robust
    some = rows.sample(_PROBE_ROWS, np.random.default_rng(0))
    Z, Y = standard.transform(some.X), some.Y - some.Y.mean(axis=0)
    inverse = np.linalg.inv(Z.T @ Z + 1e-3 * np.eye(Z.shape[1]))
    beta, W = inverse @ Z.T @ Y, robust.transform(some.X)
    projection = inverse @ (Z.T @ W)
    residuals, orthogonal = Y - Z @ beta, W - Z @ projection
    # What each transformed column would add to the fit, less what its original would then add.
    squares = (orthogonal * W).sum(axis=0) + 1e-3
    beta_new = orthogonal.T @ residuals / squares[:, None]
    beta_original = beta - np.diag(projection)[:, None] * beta_new
    variances = np.diag(inverse) + np.diag(projection) ** 2 / squares
    gains = squares * (beta_new**2).sum(axis=1) - (beta_original**2).sum(axis=1) / variances
    helps = (robust.knee > 0) & (gains > (0.02 + 4 / len(Z)) * (residuals**2).sum())
    parts = zip(vars(robust).values(), vars(standard).values(), strict=True)
    return Scaler(*(np.where(helps, *pair) for pair in parts))


class ScaledModel(Estimator):
    """Works in the user's units, and holds each input near its training range."""

    scaling: str
    random_state: int | np.random.RandomState | None

    def _survey(self, rows: Examples) -> None:
        self.scaler_ = choose_scaler(rows, self.scaling)
        self._cover(rows.X, rows.weights)
        usual = are_usual(rows.X, self.usual_range_)
        self.region_ = None if is_classifier(self) else Region.of(rows.X[usual])

    def _apply(self, function: Callable[[Floats], Floats], rows: Floats, width: int) -> Floats:
        """Scale the rows and pass them on in chunks, given how many values each row gives."""
        Z, step = self.scaler_.transform(self.saturate_inputs(rows)), max(_CELLS // (width + 1), 16)
        return np.concatenate(
            [function(Z[start : start + step]) for start in range(0, len(Z), step)]
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return vars(self.scaler_) | super().to_arrays()

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        super().check_arrays(stored, n_inputs, n_outputs)
        Scaler.check_arrays(stored, n_inputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.scaler_ = Scaler.from_arrays(arrays)
