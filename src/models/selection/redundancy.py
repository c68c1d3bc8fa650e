"""Dropping the columns that others can replace."""

from collections.abc import Sequence

import numpy as np

from ...numerics.jit import Floats, Ints
from .relevance import Predictors
from .sieve import Sieve

_TOLERANCE = 0.003  # of the target's variance
_RELATIVE_TOLERANCE = 0.05  # of the squared error, for a target that is predicted very closely
_MAX_BATCHES = 16


class Pruner:
    """Tries dropping what a proposal drops, the worst in `order` first.

    It refits without them, and compares each target's held-out error with the least so far.
    """

    def __init__(self, sieve: Sieve, models: Sequence[Predictors], order: Ints) -> None:
        self._sieve, self._models, self._worst_first = sieve, models, order[::-1].tolist()
        self._least: list[Floats] = []

    def drop_unless_needed(self, proposal: Sieve) -> None:
        """A column goes unless the error clearly rises."""
        self._prune(proposal, standard_errors=-2)

    def drop_if_harmless(self, proposal: Sieve) -> None:
        """A column stays if the error might rise, as it often might on few rows."""
        self._prune(proposal, standard_errors=1)

    def _prune(self, proposal: Sieve, standard_errors: float) -> None:
        sieve = self._sieve
        suspects = [j for j in self._worst_first if sieve.kept[j] and not proposal.kept[j]]
        batches = [suspects] if suspects else []
        while batches:
            batch = batches.pop()
            if self._can_spare(batch, standard_errors):
                for j in batch:
                    sieve.drop(j, proposal.steps[j], proposal.reasons[j])
            elif len(batch) > max(len(suspects) / _MAX_BATCHES, 1):
                batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]

    def _can_spare(self, batch: list[int], standard_errors: float) -> bool:
        kept = np.flatnonzero(self._sieve.kept)
        if not len(rest := np.setdiff1d(kept, batch)):
            return False
        self._least = self._least or [model.losses(kept) for model in self._models]
        found = []
        for model, least in zip(self._models, self._least, strict=True):
            losses = model.losses(rest)
            rises = losses - least
            rise = rises.mean() + standard_errors * rises.std() / np.sqrt(len(rises))
            if rise > min(_TOLERANCE, _RELATIVE_TOLERANCE * least.mean() + 1e-5):
                return False
            found.append(min(losses, least, key=np.mean))
        self._least = found
        return True
