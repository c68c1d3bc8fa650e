"""From class scores to probabilities, and from probabilities to a decision about a hazard."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # which loads scipy.optimize on first use
from scipy.special import log_softmax

from ...checks import check_number, suggestion
from ...numerics.elementary import exp, log
from ...numerics.jit import Flags, Floats, Ints, fitness_kernel, fitness_part

_MIN_SHARPNESS, _MAX_SHARPNESS = 0.02, 200.0  # sharpness is the inverse of softmax's temperature
_RIDGE = 0.5  # on the distance from temperature scaling
_INTERCEPT_SCALING = 0.3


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
            f"{purpose} needs the order of the classes: list them safest first, with `classes=`"
        )
    return ranks


def softmax(scores: Floats) -> Floats:
    """Of each row. Classes go outermost, where NumPy's reductions are quick."""
    exponentials = scores.T.copy()
    np.exp(exponentials - exponentials.max(axis=0), out=exponentials)
    return (exponentials / exponentials.sum(axis=0)).T


def soften(truth: Floats) -> Floats:
    """Label smoothing, as Platt's: a row of each class, so a small table never gives certainty."""
    return (len(truth) * truth + 1) / sum(truth.shape)


@fitness_part
def best_sharpness(scores: Floats, truth: Floats, weights: Floats) -> tuple[float, float]:
    """The factor on scores[class, row] whose softmax has the least mean log loss, and that loss."""
    n_classes, n_rows = scores.shape
    factor, low, high = 4.0, _MIN_SHARPNESS, _MAX_SHARPNESS
    for _ in range(40):  # Newton's method, inside a shrinking bracket
        loss = slope = curvature = weight = 0.0
        for i in range(n_rows):
            top = scores[0, i]
            for k in range(n_classes):
                top = max(top, scores[k, i])
            total = first = second = right = 0.0  # `right` is the true class's score
            for k in range(n_classes):
                score = scores[k, i] - top
                odds = exp(factor * score)
                total, first = total + odds, first + odds * score
                second, right = second + odds * score * score, right + truth[k, i] * score
            weight += weights[i]
            loss += weights[i] * (log(total) - factor * right)
            slope += weights[i] * (first / total - right)
            curvature += weights[i] * (second / total - (first / total) ** 2)
        low, high = (low, factor) if slope > 0.0 else (factor, high)
        step = factor - slope / curvature
        step = step if low <= step <= high else math.sqrt(low * high)
        if abs(step - factor) < 1e-3 * factor:
            break
        factor = step
    return factor, loss / weight


compiled_best_sharpness = fitness_kernel(best_sharpness)


def fit_sharpness(scores: Floats, truth: Floats, weights: Floats) -> float:
    """Temperature scaling, for held-out scores[row, class]."""
    return compiled_best_sharpness(scores.T.copy(), soften(truth).T.copy(), weights.copy())[0]


def log_losses(scores: Floats, truth: Floats, weights: Floats) -> Floats:
    """Each row's, weighted, after temperature scaling."""
    logs = log_softmax(fit_sharpness(scores, truth, weights) * scores, axis=1)
    return -weights * (soften(truth) * logs).sum(axis=1)


def brier_scores(probabilities: Floats, truth: Floats | Flags) -> Floats:
    """Each row's. `truth` gives each class's share in the row, which may stand for several."""
    return 1 + (probabilities * (probabilities - 2 * truth)).sum(axis=1)


def fit_logit_map(scores: Floats, truth: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The matrix and offsets that turn held-out scores[row, class] into calibrated logits.

    This is a logistic regression, drawn toward temperature scaling. It lets a middle grade, which
    least squares tends to mask, borrow from its neighbours' scores.
    """
    (n_rows, n_classes), softened = truth.shape, soften(truth)
    inputs = np.column_stack([scores - 1 / n_classes, np.full(n_rows, _INTERCEPT_SCALING)])
    start = fit_sharpness(scores, truth, weights) * np.eye(n_classes + 1, n_classes)

    def loss_and_gradient(change: Floats) -> tuple[float, Floats]:
        logs = log_softmax(inputs @ (start + change.reshape(start.shape)), axis=1)
        loss = _RIDGE * change @ change / 2 - weights @ (softened * logs).sum(axis=1)
        gradient = (inputs.T * weights) @ (np.exp(logs) - softened)
        return loss, gradient.ravel() + _RIDGE * change

    change = scipy.optimize.minimize(
        loss_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B"
    ).x
    best = start + change.reshape(start.shape)
    return best[:-1], _INTERCEPT_SCALING * best[-1] - best[:-1].mean(axis=0)


def check_decision(
    labels: np.ndarray, classes: Sequence[Any] | None, miss_cost: float
) -> Ints | None:
    """`class_ranks`, once it is clear that they suit the miss cost."""
    ranks = class_ranks(labels, classes)
    if check_number("miss_cost", miss_cost, 1e-3, 1e6) != 1:
        require_order(ranks, "a miss cost")
    return ranks


def mistake_costs(ranks: Ints, miss_cost: float) -> Floats:
    """As [true class, class named], for classes with these places from safest to most dangerous."""
    truth, named = ranks[:, None], ranks
    return np.select([named < truth, named > truth], [miss_cost, 1.0])


def decide(
    probabilities: Floats,
    labels: np.ndarray,
    classes: Sequence[Any] | None,
    miss_cost: float,
    outside: Flags,
) -> np.ndarray:
    """The label of least expected cost for each row.

    Naming a safer class than the true one costs `miss_cost`, and any other mistake costs 1. Once an
    order or a cost says that this is a hazard, no row that is `outside` gets the safest class.
    """
    ranks = check_decision(labels, classes, miss_cost)
    if ranks is None or (classes is None and miss_cost == 1):
        return labels[probabilities.argmax(axis=1)]
    costs = probabilities @ mistake_costs(ranks, miss_cost)
    costs[outside[:, None] & (ranks == 0)] = np.inf
    order = np.argsort(-ranks)  # a tie goes to the more dangerous class
    return labels[order[costs[:, order].argmin(axis=1)]]
