"""The arrays that each kind of model file holds, as docs/model-files.md lists them.

Kernels check no bounds, so every type, shape and index is checked here first.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...models.forecasting.forecaster import MAX_REACH
from ...models.forecasting.gaps import WIDTHS
from ...models.mars.pruning import Pruning
from ...models.mars.terms import LEFT, LINEAR

_TINY = 5e-324  # as a lower limit, it means "positive"
_SOME, _ANY = range(1, 2**63), range(2**63)


class _Stored:
    """A file's arrays, of which those that have been asked for are in `checked`."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays, self.checked = arrays, dict[str, np.ndarray]()

    def __call__(
        self,
        name: str,
        *sizes: int | range,
        low: float = -math.inf,
        high: float = math.inf,
        dtype: Any = np.float64,
    ) -> np.ndarray:
        """The array, which must have these sizes and hold finite numbers within these limits."""
        if (array := self.arrays.get(name)) is None:
            raise ValueError(f"it has no array {name!r}")
        allowed = [size if isinstance(size, range) else [size] for size in sizes]
        if array.ndim != len(sizes) or any(
            size not in known for size, known in zip(array.shape, allowed, strict=True)
        ):
            raise ValueError(f"the shape of {name!r}, {array.shape}, does not fit the rest")
        if not np.can_cast(array.dtype, dtype):
            raise ValueError(f"{name!r} holds {array.dtype.name}, not {np.dtype(dtype)}")
        array = self.checked[name] = array.astype(dtype, copy=False)
        if not (np.isfinite(array) & (low <= array) & (array <= high)).all():
            raise ValueError(f"{name!r} holds a number that is out of range or not finite")
        return array

    def whole(self, name: str, *sizes: int | range, low: float = 0, high: float) -> np.ndarray:
        return self(name, *sizes, low=low, high=high, dtype=np.int64)

    def rising(self, name: str, *sizes: int) -> None:
        array = self(name, *sizes)
        if (array[1:] < array[:-1]).any():
            raise ValueError(f"the rows of {name!r} are out of order")


def checked_arrays(
    arrays: Mapping[str, np.ndarray], kind: str, task: str, n_inputs: int, n_outputs: int
) -> dict[str, np.ndarray]:
    """The arrays in the types that kernels take. A classifier has an output for each label."""
    stored = _Stored(arrays)
    if task != "forecast":
        _ranges(stored, n_inputs)
    if task == "regress" and kind != "svr":
        sizes = range(n_outputs > 1, 2)
        stored.whole("output_shape", sizes, low=n_outputs, high=n_outputs)
    if task == "regress" and "region_radius" in arrays:
        stored("region_anchors", _SOME, n_inputs)
        stored("region_whitening", n_inputs, n_inputs)
        stored("region_radius", low=0)
    _LAYOUTS[kind](stored, task, n_inputs, n_outputs)
    for name in arrays.keys() - stored.checked.keys():
        raise ValueError(f"it has an array {name!r:.40} that does not belong")
    return stored.checked


def _ranges(stored: _Stored, d: int, prefix: str = "") -> None:
    stored.rising(f"{prefix}input_spread", 3, d)
    stored.rising(f"{prefix}usual_range", 2, d)


def _scaling(stored: _Stored, d: int) -> None:
    stored("pivot", d)
    stored("knee", d, low=0)
    stored("offset", d)
    stored("scale", d, low=_TINY)


def _anfis(stored: _Stored, task: str, d: int, k: int) -> None:
    if task == "classify":
        stored("sharpness", low=_TINY)
        k = 1 if len(stored("levels", range(0, k + 1, k))) else k
    _scaling(stored, d)
    r = len(stored("centres", _SOME, d))
    stored("widths", r, d, low=_TINY)
    stored("slopes", r, d, low=0)
    stored("consequents", k, r, range(1, d + 2, d))
    stored("radius", low=_TINY)
    stored("rule_shares", r, low=0)
    stored.rising("output_range", 2, k)


def _svr(stored: _Stored, task: str, d: int, k: int) -> None:
    if k != 1:
        raise ValueError("an SVR has one target")
    _scaling(stored, d)
    stored("hyperparameters", 5)
    stored("dual_coef", len(stored("support_vectors", _ANY, d)))
    stored("intercept")


def _bp(stored: _Stored, task: str, d: int, k: int) -> None:
    _scaling(stored, d)
    h = len(stored("hidden_weights", _SOME, d + 1))
    stored("output_weights", k, h + 1)
    activation, units, _ = stored("design", 3, low=0)
    if activation not in (0, 1) or not 1 <= units <= h:
        raise ValueError("'design' does not fit the weights")


def _mars(stored: _Stored, task: str, d: int, k: int) -> None:
    m = len(stored.whole("shapes", _SOME, d, low=LEFT, high=LINEAR))
    stored("knots", m, d)
    subsets, rss = stored("subsets", m, m, dtype=bool), stored("rss", m)
    gcv = stored("gcv", range(m + 1))
    kept = Pruning(subsets, rss, np.append(gcv, math.inf)).kept
    stored("coefficients", k, int(kept.sum()))
    stored.rising("output_range", 2, k)


def _forest(stored: _Stored, task: str, d: int, k: int, prefix: str = "") -> None:
    """`Trees.check` then follows the indices."""
    n = len(stored(f"{prefix}thresholds", _SOME))
    stored(f"{prefix}roots", range(1, n + 1), dtype=np.int64)
    stored(f"{prefix}inputs", n, dtype=np.int64)
    stored(f"{prefix}children", n, 2, dtype=np.int64)
    stored(f"{prefix}values", n, k)
    stored(f"{prefix}importances", d)


def _ridge(stored: _Stored, task: str, d: int, k: int, guided: bool = False) -> tuple[int, int]:
    """Returns how many levels a row has, and how many moves."""
    window = int(stored.whole("window", low=1, high=MAX_REACH))
    steps = stored.whole("steps", range(1, MAX_REACH + 1), high=MAX_REACH)
    if steps.tolist() != list(range(min(steps[-1], 1), steps[-1] + 1)):
        raise ValueError("the steps do not count up to the horizon")
    stored.whole("gap_width", low=WIDTHS[0], high=WIDTHS[-1])
    stored.whole("max_gap", high=MAX_REACH)
    stored("never_negative", dtype=bool)
    _scaling(stored, d + 1)
    moves = len(stored.whole("columns", _ANY, high=d - 1)) + bool(stored("sees_past", dtype=bool))
    levels = guided + moves + 2 * len(stored("periods", _ANY, low=1))
    stored("weights", window * levels + 1, len(steps))
    if not moves or k != 1:
        raise ValueError("a forecaster reads at least one series, and has one target")
    return levels, moves


def _lstm(stored: _Stored, task: str, d: int, k: int) -> None:
    guided = "forest.roots" in stored.arrays
    levels, moves = _ridge(stored, task, d, k, guided)
    if guided:
        _forest(stored, task, levels - 1, 1, "forest.")
        _ranges(stored, levels - 1, "forest.")
        stored.whole("forest.output_shape", 0, high=0)
        stored("importances", d)
    stored("move_scale", moves, low=_TINY)
    stored("residual_scale")
    stored.whole("n_epochs", high=math.inf)

    def layer(name: str, *sizes: int | range) -> np.ndarray:
        return stored(f"network.{name}", *sizes, dtype=np.float32)

    width, window, steps = levels + moves, stored.checked["window"], len(stored.checked["steps"])
    if "network.front.weight" in stored.arrays:
        width = len(layer("front.weight", _SOME, width, range(1, window + 1)))
        layer("front.bias", width)
    h = layer("head.weight", steps, _SOME).shape[1]
    layer("head.bias", steps)
    layer("lstm.weight_ih_l0", 4 * h, width)
    layer("lstm.weight_hh_l0", 4 * h, h)
    layer("lstm.bias_ih_l0", 4 * h)
    layer("lstm.bias_hh_l0", 4 * h)


_LAYOUTS: dict[str, Callable[[_Stored, str, int, int], object]] = {
    "anfis": _anfis,
    "svr": _svr,
    "bp": _bp,
    "mars": _mars,
    "forest": _forest,
    "lstm": _lstm,
    "ridge": _ridge,
}
