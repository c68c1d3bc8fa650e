"""The checks that a model file's arrays must pass before an estimator takes them.

Kernels check no bounds, so every type, shape and index is checked first.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

POSITIVE = 5e-324
"""A lower limit that refuses 0."""
AT_LEAST_ONE, ANY_SIZE = range(1, 2**63), range(2**63)


@dataclass(frozen=True, eq=False)
class StoredArrays:
    """A model file's arrays, as an estimator's `check_arrays` receives them.

    Each method checks one array and returns it, or raises a `ValueError`. A size in a shape is a
    number, or a `range` of those allowed. A file with an array that is never checked is refused.
    """

    arrays: Mapping[str, np.ndarray]
    checked: dict[str, np.ndarray] = field(default_factory=dict)
    prefix: str = ""

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.arrays

    def under(self, prefix: str) -> Self:
        """The arrays of an inner model, whose names start with this prefix."""
        return replace(self, prefix=self.prefix + prefix)

    def array(
        self,
        name: str,
        *shape: int | range,
        low: float = -math.inf,
        high: float = math.inf,
        dtype: Any = np.float64,
    ) -> np.ndarray:
        """An array of this shape and type, whose numbers are finite and within these limits."""
        name = self.prefix + name
        if (array := self.arrays.get(name)) is None:
            raise ValueError(f"it has no array {name!r}")
        allowed = [size if isinstance(size, range) else [size] for size in shape]
        if array.ndim != len(shape) or any(
            size not in known for size, known in zip(array.shape, allowed, strict=True)
        ):
            raise ValueError(f"the shape of {name!r}, {array.shape}, does not fit the rest")
        if not np.can_cast(array.dtype, dtype):
            raise ValueError(f"{name!r} holds {array.dtype.name}, not {np.dtype(dtype)}")
        array = self.checked[name] = array.astype(dtype, copy=False)
        if not (np.isfinite(array) & (low <= array) & (array <= high)).all():
            raise ValueError(f"{name!r} holds a number that is out of range or not finite")
        return array

    def integers(
        self, name: str, *shape: int | range, low: float = 0, high: float = math.inf
    ) -> np.ndarray:
        """An array of whole numbers, such as counts or indices."""
        return self.array(name, *shape, low=low, high=high, dtype=np.int64)

    def ascending(self, name: str, *shape: int) -> np.ndarray:
        """An array in which no row is below the one before it, such as lower and upper limits."""
        array = self.array(name, *shape)
        if (array[1:] < array[:-1]).any():
            raise ValueError(f"the rows of {self.prefix + name!r} are out of order")
        return array

    def all_checked(self) -> dict[str, np.ndarray]:
        """Every array, in the type that its check named."""
        if unknown := self.arrays.keys() - self.checked.keys():
            raise ValueError(f"it has an array {min(unknown)!r:.40} that does not belong")
        return self.checked


def arrays_under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """An inner model's, by the names that it knows them by."""
    return {k.removeprefix(prefix): part for k, part in arrays.items() if k.startswith(prefix)}
