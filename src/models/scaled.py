"""What the SVR and BP estimators share: their scaling, coverage and stored state."""

from collections.abc import Callable, Mapping

import numpy as np
from sklearn.base import is_classifier

from ..checks import check_name
from ..numerics.jit import Floats
from .base import Estimator
from .shared.examples import Examples
from .shared.region import Region
from .shared.scaling import Scaler
from .shared.stored import StoredArrays
from .shared.strays import are_usual

_CELLS = 2**16  # intermediate values that a prediction holds at once, so they stay in cache
_JUDGING_ROWS = 2000  # and the most inputs that a linear fit to them can judge


def choose_scaler(rows: Examples, scaling: str) -> Scaler:
    """With "auto", a skewed input is bent only if that clearly helps a linear fit."""
    check_name("scaling", scaling, ["auto", "standard", "robust"])
    straight = Scaler.standard(rows.X)
    if scaling == "standard" or (scaling == "auto" and rows.X.shape[1] > _JUDGING_ROWS):
        return straight
    bent = Scaler.robust(rows.X)
    if scaling == "robust" or bent.affine:
        return bent
    some = rows.sample(_JUDGING_ROWS, np.random.default_rng(0))
    Z, Y = straight.transform(some.X), some.Y - some.Y.mean(axis=0)
    inverse = np.linalg.inv(Z.T @ Z + 1e-3 * np.eye(Z.shape[1]))
    slopes, bends = inverse @ Z.T @ Y, bent.transform(some.X)
    along = inverse @ (Z.T @ bends)
    residuals, novelty = Y - Z @ slopes, bends - Z @ along
    # What each bent column would add to the fit, less what its straight twin would then still add.
    sizes = (novelty * bends).sum(axis=0) + 1e-3
    added = novelty.T @ residuals / sizes[:, None]
    twins = slopes - np.diag(along)[:, None] * added
    kept = (twins**2).sum(axis=1) / (np.diag(inverse) + np.diag(along) ** 2 / sizes)
    gains = sizes * (added**2).sum(axis=1) - kept
    helps = (bent.knee > 0) & (gains > (0.02 + 4 / len(Z)) * (residuals**2).sum())
    parts = zip(vars(bent).values(), vars(straight).values(), strict=True)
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
        """Scale the rows and pass them on in chunks, given how many values each row spawns."""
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
