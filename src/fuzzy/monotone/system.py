"""A zero-order Sugeno system of ramp memberships, whose outputs are weighted sums of its rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...models.shared.stored import ANY_SIZE, StoredArrays
from ...numerics.jit import Floats, Ints, allocating_kernel

MAX_CONDITIONS = 3
UNUSED = -1
_STORED = ("ramp_inputs", "ramp_knots", "consequents", "intercepts")


@dataclass(frozen=True, eq=False)
class RampSystem:
    """Each output is its intercept plus, for each rule, its consequent times its firing.

    A rule's firing is the product of its ramps. A ramp is 0 up to its foot, 1 from its shoulder on,
    and straight between. With the shoulder above the foot it reads "high", and otherwise "low".
    """

    inputs: Ints
    """The input of each [rule, condition], or UNUSED."""
    knots: Floats
    """The foot and the shoulder of each [rule, condition], in the input's own units."""
    consequents: Floats
    """[output, rule]"""
    intercepts: Floats

    def __len__(self) -> int:
        return len(self.inputs)

    def conditions(self, rule: int) -> list[tuple[int, float, float]]:
        """The input, foot and shoulder of each of a rule's ramps."""
        pairs = zip(self.inputs[rule].tolist(), self.knots[rule].tolist(), strict=True)
        return [(j, foot, shoulder) for j, (foot, shoulder) in pairs if j != UNUSED]

    def firing(self, X: Floats) -> Floats:
        """As [rule, row]."""
        return fire(np.array(X.T, np.float64, order="C"), self.inputs, self.knots)

    def predict(self, X: Floats) -> Floats:
        """As [row, output]."""
        return _weighted_sums(self.firing(X), self.consequents, self.intercepts).T

    def to_arrays(self) -> dict[str, np.ndarray]:
        return dict(zip(_STORED, vars(self).values(), strict=True))

    @staticmethod
    def check_arrays(stored: StoredArrays, directions: Ints, n_outputs: int) -> None:
        """The kernels trust the indices, and users trust the directions."""
        last = len(directions) - 1
        inputs = stored.integers("ramp_inputs", ANY_SIZE, MAX_CONDITIONS, low=UNUSED, high=last)
        knots = stored.array("ramp_knots", *inputs.shape, 2)
        consequents = stored.array("consequents", n_outputs, len(inputs))
        stored.array("intercepts", n_outputs)
        used, rising = inputs != UNUSED, knots[..., 1] > knots[..., 0]
        with np.errstate(over="ignore", divide="ignore"):
            slopes = 1 / (knots[..., 1] - knots[..., 0])[used]
        if not (np.isfinite(slopes).all() and slopes.all()):
            raise ValueError("a ramp has no finite slope")
        if not (used[:, 0].all() and consequents.any(axis=0).all()):
            raise ValueError("a rule has no condition, or no conclusion")
        signs = np.sign(consequents)[..., None] * np.where(rising, 1, -1) * directions[inputs]
        if (used & (signs < 0)).any():
            raise ValueError("a rule goes against its input's direction")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*(np.array(arrays[name], order="C") for name in _STORED))


@allocating_kernel
def fire(columns: Floats, inputs: Ints, knots: Floats) -> Floats:
    """Each rule's firing as [rule, row], for `columns` as [input, row]."""
    firing = np.ones((len(inputs), columns.shape[1]))
    for r in range(len(inputs)):
        for c in range(inputs.shape[1]):
            if inputs[r, c] != UNUSED:
                values, foot, own = columns[inputs[r, c]], knots[r, c, 0], firing[r]
                slope = 1 / (knots[r, c, 1] - foot)
                for i in range(len(values)):
                    own[i] *= min(max((values[i] - foot) * slope, 0.0), 1.0)
    return firing


@allocating_kernel
def _weighted_sums(firing: Floats, consequents: Floats, intercepts: Floats) -> Floats:
    """Every row is summed in one order, unlike in BLAS, so not even rounding reverses two rows."""
    sums = np.empty((len(intercepts), firing.shape[1]))
    for k in range(len(sums)):
        sums[k] = intercepts[k]
        for r in range(len(firing)):
            for i in range(firing.shape[1]):
                sums[k, i] += consequents[k, r] * firing[r, i]
    return sums
