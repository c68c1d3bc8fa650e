"""Names for the kinds of array. Worker processes import these, and need not import numba."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Scalars = NDArray[Any]

# For a method's arguments, which must say how many dimensions they have.
Vector = Annotated[Floats, 1]
Matrix = Annotated[Floats, 2]
