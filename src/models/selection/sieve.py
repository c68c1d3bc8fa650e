"""The columns' verdicts, and the steps that go through the columns best first."""

import numpy as np

from ...numerics.jit import Flags, Floats, Ints
from .information import Pairs

_BATCH = 256  # columns whose correlations are held at once
_MIC_ROWS = 1000  # a pair takes milliseconds, and MIC's chance level is down to 0.14
_FEW_ROWS = 100  # below this, chance alone can lift MIC to a usual limit


class Sieve:
    """Which columns are still in, and the reason for each verdict."""

    def __init__(self, names: list[str], protected: Flags) -> None:
        self.names, self.protected, self.kept = names, protected, np.ones(len(names), bool)
        self.steps, self.reasons = [""] * len(names), ["was asked for"] * len(names)

    def drop(self, j: int, step: str, why: str) -> None:
        if self.kept[j] and not self.protected[j]:
            self.kept[j], self.steps[j], self.reasons[j] = False, step, why

    def in_turn(self, order: Ints) -> list[int]:
        """The kept columns in this order, but with the protected ones first."""
        return sorted(order[self.kept[order]].tolist(), key=lambda j: not self.protected[j])


def ranks_of(scores: Floats) -> Ints:
    """1 for the best. Scores that differ only by rounding go by position."""
    return 1 + np.argsort(-scores.round(12), axis=0, kind="stable").argsort(axis=0)


def drop_collinear(sieve: Sieve, unit: Floats, ranked: Ints, limit: float) -> None:
    turn = sieve.in_turn(ranked)
    directions, accepted = unit.T[turn], np.zeros(len(turn), bool)
    directions -= directions.mean(axis=1, keepdims=True)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300
    for start in range(0, len(turn), _BATCH):
        end = start + _BATCH
        for a, row in enumerate(directions[start:end] @ directions[:end].T, start):
            correlations = (row * accepted[:end]).clip(-1, 1)
            k = np.abs(correlations).argmax()
            if abs(correlations[k]) > limit:
                why = f"correlates {correlations[k]:.2f} with {sieve.names[turn[k]]}"
                sieve.drop(turn[a], "collinearity", why)
            accepted[a] = sieve.kept[turn[a]]


def fill_quota(
    sieve: Sieve, members: Ints, scores: Floats, quota: Ints, targets: list[str]
) -> Floats:
    """Returns each member's best rank as a share of the quota, which compares across groups."""
    ranks = ranks_of(scores)
    shares = (ranks - 0.5) / np.maximum(quota, 1e-9)
    for j, own, k in zip(members, ranks, (shares - 1e-9 * scores).argmin(axis=1), strict=True):
        why = f"ranks {own[k]} of {len(members)} in its group for {targets[k]}"
        if own[k] > quota[k]:
            sieve.drop(j, "quota", f"{why}, and the quota is {quota[k]}")
        elif not sieve.protected[j]:
            sieve.reasons[j] = why
    return shares.min(axis=1)


def drop_dependent(sieve: Sieve, X: Floats, order: Ints, limit: float, most: int) -> int:
    """Accept columns best first, each unless it depends on an accepted one. Counts the pairs."""
    candidates, accepted, n_pairs = sieve.in_turn(order), list[int](), 0
    pairs = Pairs(mic_sample(X)[:, candidates])
    # A column that is mostly one value has a low MIC even with its own copy.
    ceilings = [pairs.mic(a, a) for a in range(len(candidates))]
    limit = max(limit, _chance_level(len(X)))
    for a, j in enumerate(candidates):
        if len(accepted) >= most:
            sieve.drop(j, "count", f"comes after the best {most}")
        to_compare = accepted if sieve.kept[j] and limit < 1 else []
        for b in to_compare:
            n_pairs += 1
            allowed = limit * max(ceilings[a], ceilings[b])
            if pairs.exceeds(a, b, allowed):
                sieve.drop(
                    j, "MIC", f"has MIC {pairs.mic(a, b):.2f} with {sieve.names[candidates[b]]}"
                )
                break
        if sieve.kept[j]:
            accepted.append(a)
    return n_pairs


def mic_sample(X: Floats) -> Floats:
    """The rows that MIC is computed on: all of them, or a fixed random sample."""
    return X[np.random.default_rng(0).permutation(len(X))[:_MIC_ROWS]]


def _chance_level(n_rows: int) -> float:
    """The MIC that one pair of independent columns in a hundred reaches."""
    if n_rows >= _FEW_ROWS:
        return 0.0
    noise = Pairs(np.random.default_rng(0).random((n_rows, 21))).matrix()
    return float(np.quantile(noise[np.triu_indices(21, 1)], 0.99))
