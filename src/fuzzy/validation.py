"""Outputs for rows that the consequents were not fitted to: each row left out, or later rows."""

from contextlib import suppress

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from ..models.shared.decisions import compiled_best_sharpness, soften
from ..models.shared.examples import Examples
from ..models.shared.folds import forward_folds
from ..numerics.blocked import in_blocks
from ..numerics.jit import Flags, Floats
from .consequents import design, left_out_outputs
from .system import Premises

_FOLDS = 5


def folds_of(rows: Examples) -> list[tuple[Flags, Flags]]:
    """There are none, unless the rows have times to validate forward by."""
    return forward_folds(rows.times, _FOLDS)


def unseen_outputs(
    premises: Premises, rows: Examples, penalties: Floats
) -> tuple[Examples, Floats]:
    """The rows that were tested, and their outputs."""
    if not (folds := folds_of(rows)):
        return rows, left_out_outputs(premises, rows, penalties)
    regressors, roots = design(premises, rows, penalties), np.sqrt(rows.weights)[:, None]
    normal = np.diag(penalties[np.isfinite(penalties)])
    moments = np.zeros((len(normal), rows.Y.shape[1]))
    outputs, learned = np.full(rows.Y.shape, 1e50), np.zeros(len(roots), bool)
    for earlier, tested in folds:  # each adds to the normal equations of the one before
        added, learned = earlier & ~learned, earlier
        block = regressors[:, added]
        normal += block @ block.T
        moments += block @ (rows.Y[added] * roots[added])
        with suppress(LinAlgError):  # such premises keep outputs that no search will choose
            solution = cho_solve(cho_factor(normal, check_finite=False), moments)
            outputs[tested] = regressors[:, tested].T @ solution / roots[tested]
    later = np.flatnonzero(~folds[0][0])
    return rows.take(later), outputs[later]


def forward_error(
    premises: Premises, rows: Examples, penalties: Floats, class_scores: bool
) -> float:
    """The MSE on later rows or, for class scores, their calibrated log loss."""
    tested, outputs = unseen_outputs(premises, rows, penalties)
    if not class_scores:
        return float(np.average(((outputs - tested.Y) ** 2).mean(axis=1), weights=tested.weights))
    tables = outputs, soften(tested.Y), tested.weights[:, None]
    scores, truth, weights = (in_blocks(table, len(table))[0] for table in tables)
    return compiled_best_sharpness(scores, truth, weights[0])[1]
