"""What close or repeated points say of the values: exact, rounded or noisy."""

from ....numerics.jit import inline
from ...local import descent
from ...population import Batch, Population
from ...problem import LEAST_NOISE


@inline
def has_changed(origin: Population, batch: Batch, all_rows: bool) -> bool:
    """A descent evaluates its starting point again, as the last of its first batch."""
    size, value, violation = batch.now[0].size, origin.values[0], origin.violations[0]
    changed = False
    for i in range(0 if all_rows else size - 1, size):
        changed |= abs(batch.values[i] - value) > LEAST_NOISE * abs(value)
        changed |= abs(batch.violations[i] - violation) > LEAST_NOISE * (1 + violation)
    return changed


@inline
def is_rough(opening: Batch) -> bool:
    """The last point is next to the first, so a gap between their values suggests noise."""
    outputs, last, rough = opening.outputs, opening.now[0].size - 1, False
    for k in range(outputs.shape[1]):  # the value, then each constraint
        spread = 0.0
        for i in range(1, last):
            spread = max(spread, abs(outputs[i, k] - outputs[0, k]))
        rough |= abs(outputs[last, k] - outputs[0, k]) > 1e-4 * spread
    return rough


@inline
def difference_step(opening: Batch) -> float:
    """The step for finite differences, or 0 if none will do."""
    values, last, dim = opening.values, opening.now[0].size - 1, opening.points.shape[1]
    if opening.outputs.shape[1] > 1:  # with constraints, even a constant objective has a use
        return descent.FINE
    if values[last] - values[0] == 0:  # rounded: a quadratic model does better, if affordable
        return descent.COARSE if opening.now[0].budget < (dim + 1) * (dim + 2) else 0.0
    return 0.0 if is_rough(opening) else descent.FINE
