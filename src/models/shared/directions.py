"""The way in which each input may move a model's output: declared, or as the rows show it.

A direction is 1 if the output never falls as the input rises, −1 if it never rises, or else 0.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy  # which loads scipy.optimize on first use
from scipy.linalg import cholesky

from ...checks import check_name
from ...notes import first_few
from ...numerics.arrays import Flags, Floats, Ints
from .examples import Examples
from .likelihood import Likelihood, informative_sample

Constraints = Mapping[str, int] | Sequence[int] | None

_MOST_SEGMENTS, _ROWS_EACH = 4, 4  # of an input's effect, and the rows that each segment needs
_PENALTY = 0.1  # for each segment
# Wald statistics, which are about squared z-scores
_SUPPORTS, _CONFIRMS, _CONTRADICTS, _CORRELATED, _HARMLESS = 2.7, 3.8, 9.0, 9.0, 2.0
_LEAST_EFFECT = 0.005  # a row: in a large table, a smaller statistic is significant but trivial


class DirectionWarning(UserWarning):
    """The training rows contradict a declared direction. The model keeps it all the same."""


def read_directions(given: Any, names: Sequence[str]) -> Ints:
    """From `monotonic_cst`: a direction for some of these names, or a list with one for each."""
    if isinstance(given, Mapping):
        for name in given:
            check_name("input in monotonic_cst,", name, names)
        given = [given.get(name, 0) for name in names]
    if np.shape(given) != (len(names),):
        raise ValueError(
            f"monotonic_cst must be a dict by input name, or a list with an entry for each of the "
            f"{len(names)} inputs, not {given!r:.80}"
        )
    if wrong := [entry for entry in given if entry not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst takes 1 (rising), -1 (falling) or 0, not {wrong[0]!r}")
    return np.array(given, np.int64)


def describe_directions(directions: Mapping[str, int]) -> str:
    """Such as "never falls with a rise in a, b, or with a fall in c"; "" if there are none."""
    clauses = [
        f"with a {change} in {first_few(names, 20)}"
        for sign, change in [(1, "rise"), (-1, "fall")]
        if (names := [name for name, own in directions.items() if own == sign])
    ]
    return f"never falls {', or '.join(clauses)}" if clauses else ""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the rows say of each input's direction, while the other inputs are allowed for.

    Each input's effect is fitted freely, as straight segments between its quantiles. The evidence
    against a direction is the Wald statistic of the nearest effect that keeps that direction.
    """

    against_rising: Floats
    against_falling: Floats
    correlations: Floats
    """The z-score of each input's rank correlation with the target, on its own."""
    n_rows: int

    @classmethod
    def of(cls, rows: Examples, likelihood: Likelihood) -> Self:
        rows = informative_sample(rows, likelihood, np.random.default_rng(0))
        n_rows, n_inputs = rows.X.shape
        n_segments = int(np.clip(n_rows // (_ROWS_EACH * n_inputs), 1, _MOST_SEGMENTS))
        ranks = _centred_ranks(rows.X)
        segments = [_segments(column, n_segments) for column in ranks.T]
        columns, penalty = np.vstack(segments), _PENALTY * n_segments
        fit = likelihood.start(rows)._replace(weights=np.zeros(len(columns)))
        for _ in range(2):  # the first estimates a regression's noise
            fit = likelihood.refit(fit, columns, rows, penalty, signed=True)
        centred = columns - np.average(columns, axis=1, weights=fit.precisions)[:, None]
        information = (centred * fit.precisions) @ centred.T + penalty * np.eye(len(columns))
        covariance = np.linalg.inv(information)

        against, start = np.zeros((2, n_inputs)), 0
        for j, count in enumerate(map(len, segments)):
            own, start = slice(start, start + count), start + count
            if count:
                root = cholesky(np.linalg.inv(covariance[own, own]))
                moments = root @ fit.weights[own]
                against[:, j] = [scipy.optimize.nnls(root, moments * s)[1] ** 2 for s in (1, -1)]
        target = _centred_ranks(rows.Y)[:, 0]
        spreads = np.linalg.norm(ranks, axis=0) * np.linalg.norm(target)
        correlations = target @ ranks * np.sqrt(n_rows) / (spreads + 1e-300)
        return cls(against[0], against[1], correlations, n_rows)

    def contradicts(self, directions: Ints) -> Flags:
        """Less evidence is enough where the input also clearly correlates the other way."""
        against = self._against(directions)
        opposed = (directions * self.correlations < 0) & (self.correlations**2 > _CORRELATED)
        confirmed = opposed & (against - self._against(-directions) > _CONFIRMS)
        return (confirmed | (against > _CONTRADICTS)) & (against > _LEAST_EFFECT * self.n_rows)

    def supported(self) -> Ints:
        """Inputs that rise together share their evidence, so a clear correlation counts too."""
        lead = self.against_falling - self.against_rising
        own, alone = np.sign(lead), np.sign(self.correlations)
        correlated = (self.correlations**2 > _CORRELATED) & (self._against(alone) < _HARMLESS)
        found = np.where(abs(lead) > _SUPPORTS, own, np.where(correlated, alone, 0))
        return np.where(self.contradicts(found), 0, found).astype(np.int64)

    def _against(self, directions: Ints) -> Floats:
        return np.select(
            [directions > 0, directions < 0], [self.against_rising, self.against_falling]
        )


def warn_if_contradicted(
    targets: Sequence[Examples], likelihood: Likelihood, directions: Ints, names: Sequence[str]
) -> list[str]:
    """Returns the names of the inputs whose direction the rows of some target contradict."""
    wrong = np.any([Evidence.of(rows, likelihood).contradicts(directions) for rows in targets], 0)
    if found := [name for name, flag in zip(names, wrong, strict=True) if flag]:
        warnings.warn(contradiction(found), DirectionWarning, stacklevel=4)
    return found


def contradiction(names: Sequence[str]) -> str:
    return (
        f"the training rows contradict the direction given for {first_few(names, 20)}. The model "
        "keeps it, and fits them less well; check the direction, and the rows"
    )


def _centred_ranks(X: Floats) -> Floats:
    """Of each column, from −1/2 to 1/2. Ties share their mean rank."""
    ranks = np.empty_like(X)
    for j, column in enumerate(X.T):
        ordered = np.sort(column)
        ranks[:, j] = ordered.searchsorted(column) + ordered.searchsorted(column, "right")
    return (ranks / len(X) - 1) / 2


def _segments(ranks: Floats, count: int) -> Floats:
    """Ramps that follow each other over the ranks, as [ramp, row]."""
    knots = np.unique(np.sort(ranks)[np.linspace(0, len(ranks) - 1, count + 1).astype(int)])
    return ((ranks - knots[:-1, None]) / np.diff(knots)[:, None]).clip(0, 1)
