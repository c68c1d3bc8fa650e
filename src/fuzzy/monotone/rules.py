"""Growing the rules of one score, from a family that says how detailed they may be."""

from typing import NamedTuple

import numpy as np

from ...models.shared.examples import Examples
from ...models.shared.likelihood import Fit, Likelihood
from ...numerics.jit import Floats, Ints
from .ramps import Ramps, Spans, spans
from .selection import select_rules
from .system import MAX_CONDITIONS, fire

READABLE_RULES = 25
_FEW_INPUTS, _CHANCE = 25, 1.5
_STAGES = (0.25, 0.5, 1.0, 1.4, 1.0)  # of the rule count: too many are grown, and then pruned


class Family(NamedTuple):
    levels: Spans
    """The quantiles between which ramps rise."""
    penalty: float
    costs: tuple[float, ...]
    """The log likelihood that a rule of one, two or three conditions must gain."""
    fewest_rows: int = 0
    most_rules: int = READABLE_RULES


# A smooth effect of each input; broad interactions; and fine detail. The plainest is first.
CLASS_FAMILIES = [
    Family(spans(2, 1), 0.05, (0.05,)),
    Family(spans(8, 8, 4, 2), 0.2, (0.3, 2.0, 3.0), fewest_rows=500),
    Family(spans(32, 1), 3.0, (0.05, 0.05, 0.05), fewest_rows=120),
]
NUMBER_FAMILIES = [
    Family([(0, 1), *spans(2, 1)], 2.0, (0.3,)),
    Family(spans(8, 8, 4, 2), 4.0, (0.5, 2.0, 3.0), fewest_rows=30),
    Family(spans(8, 8, 4, 2, 1), 20.0, (0.3, 0.6, 0.8), 250, most_rules=75),
]


class Rules(NamedTuple):
    """One score's premises, as a `RampSystem` holds them, with each rule's sign and weight."""

    inputs: Ints
    knots: Floats
    signs: Floats
    fit: Fit

    def columns(self, X: Floats) -> Floats:
        """Each rule's firing times its sign, as [rule, row]."""
        return self.signs[:, None] * fire(X.T.copy(), self.inputs, self.knots)

    def scores(self, X: Floats) -> Floats:
        return self.fit.weights @ self.columns(X)


def grow_rules(
    rows: Examples, likelihood: Likelihood, family: Family, directions: Ints, ends: Floats
) -> Rules:
    """Select rules in stages. After each, the least squares approximate the likelihood afresh."""
    ramps = Ramps.over(rows.X, family.levels, directions, ends)
    chosen, fit = np.empty((0, 1 + MAX_CONDITIONS), np.int64), likelihood.start(rows)
    # The best of many inputs gains about the log of their number by chance.
    costs = np.add(family.costs, _CHANCE * np.log(max(len(directions) / _FEW_INPUTS, 1)))
    for share in _STAGES:
        most = max(int(share * family.most_rules), 1)
        working = fit.working_response, fit.precisions
        chosen, weights = select_rules(ramps, chosen, *working, family.penalty, costs, most)
        rules = Rules(*ramps.premises(chosen[:, 1:]), chosen[:, 0].astype(np.float64), fit)
        columns = rules.columns(rows.X)
        shift = (weights @ columns - fit.working_response) @ fit.precisions / fit.precisions.sum()
        start = fit._replace(weights=weights, offsets=likelihood.shifted(fit.offsets, shift))
        fit = likelihood.refit(start, columns, rows, family.penalty)
    return rules._replace(fit=fit)
