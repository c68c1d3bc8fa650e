"""`GreyMICSelector`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ...numerics.jit import Flags, Floats, Ints
from ...optim.checks import check_count, check_name, check_number, suggestion
from ..names import input_names, target_names
from .columns import unit_range
from .grey import grey_relational_grades
from .information import Pairs

STEPS = ("range", "variance", "collinearity", "quota", "MIC", "count")
OTHERS = "other"
_QUOTA = 20
_BATCH = 256  # columns whose correlations are held at once
_MIC_ROWS = 1000  # a pair takes milliseconds, and MIC's chance level is down to 0.14
_FEW_ROWS = 100  # below this, chance alone can lift MIC to a usual limit


@dataclass(kw_only=True, eq=False, repr=False)
class GreyMICSelector(SelectorMixin, BaseEstimator):
    """Keep the columns that follow the targets most closely and repeat each other least.

    The steps, in order: drop columns that are often out of range; that hardly vary; that are
    collinear with a better one in their group; that miss their group's quota for every target, by
    grey relational grade; and that have a high MIC with a better one. See docs/selection.md.

    Parameters
    ----------
    groups
        Each group's columns, by name, position or a pattern such as "feed_*". A column joins the
        first group that lists it, and the rest form the group "other".
    quota
        How many columns a group sends on for each target: one number, or one for each group, where
        a list has one for each target. A group that is not named sends 20.
    keep
        Columns that pass every step.
    ranges, max_outside
        Columns' allowed (low, high), and the share of rows that may lie outside them.
    min_variance
        Of a column scaled to [0, 1].
    max_correlation, max_mic
        Between two kept columns. 1 turns the step off.
    max_features
        The most columns to keep in all.
    rho, orient
        As in `grey_relational_grades`.

    Attributes
    ----------
    report_ : DataFrame
        For each column: its `group`, its grade for each target, whether it is `kept`, the `step`
        that dropped it, and `why`. The kept columns come first, the best at the top.
    n_pairs_ : int
        How many pairs' MIC was computed.
    """

    groups: Mapping[str, Sequence[str | int]] | None = None
    quota: int | Mapping[str, int | Sequence[int]] = _QUOTA
    keep: Sequence[str | int] = ()
    ranges: Mapping[Any, tuple[float, float]] | None = None
    max_outside: float = 0.2
    min_variance: float = 1e-4
    max_correlation: float = 0.9
    max_mic: float = 0.5
    max_features: int | None = None
    rho: float = 0.5
    orient: bool = True

    def fit(self, X: Any, y: Any) -> Self:
        targets = target_names(y)
        options = {"multi_output": True, "y_numeric": True, "ensure_min_samples": 2}
        X, y = validate_data(self, X, y, dtype=np.float64, **options)
        Y, names = np.asarray(y, np.float64).reshape(len(X), -1), input_names(self)
        for name in ("max_outside", "min_variance", "max_correlation", "max_mic"):
            check_number(name, getattr(self, name), 0, 1)
        most = len(names) if self.max_features is None else self.max_features
        groups, quotas = self._groups(names, len(targets))
        sieve = _Sieve(names, np.isin(np.arange(len(names)), _find(self.keep, names)))

        self._drop_out_of_range(sieve, X)
        unit = unit_range(X)
        for j, variance in enumerate(unit.var(axis=0)):
            if variance <= self.min_variance:
                why = f"has a scaled variance of {variance:.2g}" if variance else "is constant"
                sieve.drop(j, "variance", why)
        grades, standing = np.full((len(names), len(targets)), np.nan), np.full(len(names), np.inf)
        for group, quota in quotas.items():
            if len(members := np.flatnonzero(sieve.kept & (groups == group))):
                for k, target in enumerate(Y.T):
                    grades[members, k] = grey_relational_grades(
                        X[:, members], target, rho=self.rho, orient=self.orient
                    )
                ranked = members[np.argsort(_ranks(grades[members]).min(axis=1), kind="stable")]
                _drop_collinear(sieve, unit, ranked, self.max_correlation)
                members = members[sieve.kept[members]]
                standing[members] = _fill_quota(sieve, members, grades[members], quota, targets)
        if not sieve.kept.any():
            raise ValueError(
                f"no column is left to select: {names[0]} {sieve.reasons[0]}, and so on"
            )
        order = np.lexsort([-np.nan_to_num(grades).max(axis=1), standing, ~sieve.protected])
        self.n_pairs_ = _drop_dependent(
            sieve, X, order, self.max_mic, check_count("max_features", most, 1)
        )

        self.support_ = sieve.kept
        columns = {f"grade for {name}": grades[:, k] for k, name in enumerate(targets)}
        verdicts = {"kept": sieve.kept, "step": sieve.steps, "why": sieve.reasons}
        report = pd.DataFrame(
            {"group": groups, **columns, **verdicts}, pd.Index(names, name="column")
        )
        self.report_ = report.iloc[order].sort_values("kept", ascending=False, kind="stable")
        return self

    @property
    def candidates_(self) -> pd.DataFrame:
        """The part of `report_` that made its quota, and so came to MIC pruning."""
        return self.report_[self.report_["step"].isin(["", "MIC", "count"])]

    def _groups(self, names: list[str], n_targets: int) -> tuple[np.ndarray, dict[str, Ints]]:
        """Each column's group, and each group's quota for each target."""
        groups = np.full(len(names), OTHERS, object)
        for group, members in reversed(list((self.groups or {}).items())):
            groups[_find(members, names)] = group
        quotas: dict[str, Any] = dict.fromkeys([*(self.groups or {}), OTHERS], self.quota)
        if isinstance(self.quota, Mapping):
            for group in self.quota:
                check_name("group", group, quotas)
            quotas = {group: self.quota.get(group, _QUOTA) for group in quotas}
        for group, quota in quotas.items():
            counts = [check_count("a quota", count, 0) for count in np.ravel(quota).tolist()]
            if len(counts) not in (1, n_targets):
                raise ValueError(f"{group!r} has {len(counts)} quotas for {n_targets} target(s)")
            quotas[group] = np.broadcast_to(counts, n_targets)
        return groups, quotas

    def _drop_out_of_range(self, sieve: "_Sieve", X: Floats) -> None:
        for column, (low, high) in (self.ranges or {}).items():
            if not low <= high:
                raise ValueError(f"the range of {column!r} must be (low, high), not {low, high}")
            for j in _find([column], sieve.names):
                if (share := np.mean((X[:, j] < low) | (X[:, j] > high))) > self.max_outside:
                    sieve.drop(j, "range", f"is outside {low:g} to {high:g} in {share:.0%} of rows")

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


class _Sieve:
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


def _find(columns: Sequence[str | int], names: list[str]) -> list[int]:
    found = []
    for column in [columns] if isinstance(columns, str) else columns:
        if not isinstance(column, str):
            if check_count("a column's position", column, 0) >= len(names):
                raise ValueError(f"there is no column {column} among {len(names)}")
            found.append(int(column))
        elif column in names:
            found.append(names.index(column))
        elif matches := [j for j, name in enumerate(names) if fnmatchcase(name, column)]:
            found += matches
        else:
            raise ValueError(f"no input matches {column!r}; {suggestion(column, names)}")
    return found


def _ranks(grades: Floats) -> Ints:
    """1 for the best. Grades that differ only by rounding go by position."""
    return rankdata(-grades.round(12), "ordinal", axis=0)


def _drop_collinear(sieve: _Sieve, unit: Floats, ranked: Ints, limit: float) -> None:
    turn = sieve.in_turn(ranked)
    directions, accepted = unit.T[turn], np.zeros(len(turn), bool)
    directions -= directions.mean(axis=1, keepdims=True)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300
    for start in range(0, len(turn), _BATCH):
        end = start + _BATCH
        for a, row in enumerate(directions[start:end] @ directions[:end].T, start):
            correlations = (row * accepted[:end]).clip(-1, 1)
            if abs(r := correlations[k := np.abs(correlations).argmax()]) > limit:
                why = f"correlates {r:.2f} with {sieve.names[turn[k]]}"
                sieve.drop(turn[a], "collinearity", why)
            accepted[a] = sieve.kept[turn[a]]


def _fill_quota(
    sieve: _Sieve, members: Ints, grades: Floats, quota: Ints, targets: list[str]
) -> Floats:
    """Returns each member's standing: its best rank as a share of the quota, which spans groups."""
    ranks = _ranks(grades)
    shares = (ranks - 0.5) / np.maximum(quota, 1e-9)
    for j, own, k in zip(members, ranks, (shares - 1e-9 * grades).argmin(axis=1), strict=True):
        why = f"ranks {own[k]} of {len(members)} in its group for {targets[k]}"
        if own[k] > quota[k]:
            sieve.drop(j, "quota", f"{why}, and the quota is {quota[k]}")
        elif not sieve.protected[j]:
            sieve.reasons[j] = why
    return shares.min(axis=1)


def _drop_dependent(sieve: _Sieve, X: Floats, order: Ints, limit: float, most: int) -> int:
    """Accept columns best first, each unless it depends on an accepted one. Counts the pairs."""
    candidates, accepted, n_pairs = sieve.in_turn(order), list[int](), 0
    pairs = Pairs(mic_sample(X)[:, candidates])
    # A column that is mostly one value has a low MIC even with its own copy.
    ceilings = [pairs.mic(a, a) for a in range(len(candidates))]
    limit = max(limit, _chance_level(len(X)))
    for a, j in enumerate(candidates):
        if len(accepted) >= most:
            sieve.drop(j, "count", f"comes after the best {most}")
        for b in accepted if sieve.kept[j] and limit < 1 else ():
            n_pairs += 1
            allowed = limit * max(ceilings[a], ceilings[b])
            if pairs.mic(a, b, enough=allowed) > allowed:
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
