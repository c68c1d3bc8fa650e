"""From class scores to probabilities, and from probabilities to a decision about a hazard."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq

from ..numerics.jit import Floats, Ints
from ..optim.checks import suggestion

_LOG_SHARPNESS = (-4.0, 5.0)


class OutsideCoverageWarning(UserWarning):
    """A row is unlike any that the model was trained on, so its class is a guess."""


def class_ranks(labels: np.ndarray, classes: Sequence[Any] | None) -> Ints | None:
    """Each sorted label's place from safest to most dangerous; None if they have no order.

    Numbers have their own order. Text has only the one that `classes` gives it.
    """
    if classes is None:
        return None if isinstance(labels[0], str) else np.arange(len(labels))
    if isinstance(classes, str) or len(set(classes)) < len(classes):
        raise ValueError(f"classes must list each label once, safest first, not {classes!r}")
    order = list(classes)
    for label in labels.tolist():
        if label not in order:
            known = suggestion(label, map(str, order))
            raise ValueError(f"the label {label!r} is not among the classes; {known}")
    return np.array([order.index(label) for label in labels.tolist()])


def require_order(ranks: Ints | None, purpose: str) -> Ints:
    if ranks is None:
        raise ValueError(
            f"{purpose} needs the order of the classes: list them safest first, "
            "with classes= or --classes"
        )
    return ranks


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def fit_sharpness(scores: Floats, truth: Floats, weights: Floats) -> float:
    """The factor on held-out scores whose softmax has the least log loss (temperature scaling).

    As in Platt's method, the truth is softened by one row a class, so that a small table with no
    errors yields no certainty.
    """
    n_rows, n_classes = truth.shape
    softened = (n_rows * truth + 1) / (n_rows + n_classes)

    def slope(log_factor: float) -> float:
        excess = softmax(np.exp(log_factor) * scores) - softened
        return float(weights @ (excess * scores).sum(axis=1))

    low, high = _LOG_SHARPNESS
    if not slope(low) < 0:  # the scores are no better than chance: keep their order, but barely
        return float(np.exp(low))
    return float(np.exp(high if slope(high) <= 0 else brentq(slope, low, high, xtol=1e-6)))


def decide(
    probabilities: Floats, ranks: Ints | None, miss_cost: float, never_safest: np.ndarray
) -> Ints:
    """The class of least expected cost for each row.

    Naming a safer class than the true one costs `miss_cost`, and any other mistake costs 1.
    """
    if ranks is None:
        return probabilities.argmax(axis=1)
    truth, named = ranks[:, None], ranks
    costs = probabilities @ ((miss_cost * (named < truth) + (named > truth)) - 1.0)
    costs[never_safest[:, None] & (ranks == 0)] = np.inf
    return costs.argmin(axis=1)
