"""Names for the kinds of array. Worker processes import these, and need not import numba."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Scalars = NDArray[Any]
