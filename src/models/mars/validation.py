"""How many terms help on later rows. GCV cannot tell, as it takes the rows to be independent."""

import numpy as np

from ...numerics.jit import Flags, Floats
from ..coverage import covered_range
from .forward import MARSSettings, build
from .terms import as_tables, evaluate


def best_size(
    X: Floats, Y: Floats, weights: Floats, settings: MARSSettings, folds: list[tuple[Flags, Flags]]
) -> int:
    """The number of terms with the least squared error over the folds."""
    errors = np.zeros(settings.max_terms)
    for earlier, tested in folds:
        own = _errors_by_size(X, Y, weights, settings, earlier, tested)
        errors += np.pad(own, (0, len(errors) - len(own)), mode="edge")
    # Sizes that no fold reached tie with the last that one did, and more rows may support them.
    return int(np.flatnonzero(errors == errors.min())[-1]) + 1


def _errors_by_size(
    X: Floats, Y: Floats, weights: Floats, settings: MARSSettings, earlier: Flags, tested: Flags
) -> Floats:
    """Of the best subset of each size, up to the one that GCV keeps."""
    terms, pruning, _ = build(X[earlier], Y[earlier], weights[earlier], settings)
    inputs, outputs = (covered_range(a[earlier].min(0), a[earlier].max(0)) for a in (X, Y))
    tables = as_tables(terms, X.shape[1])
    fitted, later = (
        evaluate(X[rows], inputs, *tables, np.eye(len(terms))).T for rows in (earlier, tested)
    )
    root_weights = np.sqrt(weights[earlier])[:, None]
    sizes = np.linalg.norm(fitted * root_weights, axis=0)
    Q, R = np.linalg.qr(fitted * root_weights / sizes)
    projected, errors = Q.T @ (Y[earlier] * root_weights), []
    for subset in pruning.subsets[: pruning.best + 1]:
        coefficients = np.linalg.lstsq(R[:, subset], projected)[0] / sizes[subset, None]
        predicted = (later[:, subset] @ coefficients).clip(*outputs)
        errors.append(weights[tested] @ ((predicted - Y[tested]) ** 2).sum(axis=1))
    return np.array(errors)
