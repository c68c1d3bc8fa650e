"""`GreyMICSelector`."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ...checks import check_count, check_name, check_number, suggestion
from ...numerics.jit import Flags, Floats, Ints
from ..shared.folds import time_ranks
from ..shared.names import input_names
from ..threads import using_threads
from .columns import replicates, unit_range
from .drift import History, drop_drifting, time_blocks
from .grey import grey_relational_grades
from .labels import coded, features_of, targets_of, text_columns
from .redundancy import Pruner
from .relevance import Predictors, drop_noise
from .sieve import Sieve, drop_collinear, drop_dependent, fill_quota, ranks_of

_LATE_STEPS = ("collinearity", "quota", "MIC", "count")  # of columns that are significant
STEPS = ("range", "variance", "shuffling", "drift", "redundancy", *_LATE_STEPS)
OTHERS = "other"
_PAPER_QUOTA = 20
_NEAR_COPY = 0.98  # a correlation
_MAX_UNCERTAIN = 10  # columns that follow a target, yet help no model
_MAX_COMPARED = 40  # by MIC, whose time grows as their square


@dataclass(kw_only=True, eq=False, repr=False)
class GreyMICSelector(SelectorMixin, BaseEstimator):
    """Keep the columns that help to predict the targets, less those that others can replace.

    A column must pass a permutation test: shuffling it must make held-out predictions worse. One
    that is collinear, or has a high MIC, with a more useful one stays only if the predictions need
    both. Text and categorical columns are classes, in X and in y. `GreyMICSelector.paper()` is Shen
    and Tian's procedure, which ranks by grey relational grade and tests nothing. See
    docs/guides/selection.md.

    Parameters
    ----------
    groups
        Each group's columns, by name, position or a pattern such as "feed_*". A column joins the
        first group that lists it, and the rest form the group "other".
    quota
        The most columns that a group sends on for each target: one number, or one for each group,
        where a list has one for each target. With none there is no limit, or the paper's 20.
    keep
        Columns that pass every step.
    ranges, max_outside
        Columns' allowed (low, high), and the share of rows that may lie outside them.
    min_variance
        Of a column scaled to [0, 1].
    alpha
        The false discovery rate of the test against shuffling. More keeps weaker columns.
    max_correlation, max_mic
        Beyond either, two columns are near-duplicates. 1 turns the step off.
    max_features
        The most columns to keep in all.
    rho, orient
        As in `grey_relational_grades`.
    variant
        "qevo" or "paper".
    n_jobs
        Threads, as in scikit-learn. They never change the result.
    random_state
        Seeds the trees and the shuffling.

    Attributes
    ----------
    report_ : DataFrame
        For each column: its `group`, its importance and grade for each target, whether it is
        `kept`, the `step` that dropped it, and `why`. The kept columns come first, the best at the
        top. The paper's variant has no importances.
    n_pairs_ : int
        How many pairs' MIC was computed.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import GreyMICSelector
    >>> X = np.random.default_rng(0).random((200, 5))
    >>> y = np.sin(6 * X[:, 0]) + 2 * X[:, 3]
    >>> selector = GreyMICSelector(max_features=2).fit(X, y)
    >>> selector.get_feature_names_out().tolist()
    ['x0', 'x3']
    """

    groups: Mapping[str, Sequence[str | int]] | None = None
    quota: int | Mapping[str, int | Sequence[int]] | None = None
    keep: Sequence[str | int] = ()
    ranges: Mapping[Any, tuple[float, float]] | None = None
    max_outside: float = 0.2
    min_variance: float = 0.0
    alpha: float = 0.05
    max_correlation: float = 0.9
    max_mic: float = 0.9
    max_features: int | None = None
    rho: float = 0.5
    orient: bool = True
    variant: str = "qevo"
    n_jobs: int | None = None
    random_state: int = 0

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """Make the paper's selector: quotas by grey relational grade, then MIC. It keeps noise."""
        return cls(**{"min_variance": 1e-4, "max_mic": 0.5, "variant": "paper", **settings})

    def fit(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> Self:
        """Choose the columns.

        Rows with the same value in `groups` are held out together; by default, equal rows.
        For a history, give each row's date or number in `times`. Neighbouring rows are then held
        out together, and a column that only drifts with the target is dropped.
        """
        self._check_settings()
        text = text_columns(X)
        X = validate_data(self, coded(X), dtype=np.float64, ensure_min_samples=2)
        targets, names = targets_of(y), input_names(self)
        check_consistent_length(X, groups, *targets.values())
        if text and self.variant == "paper":
            raise ValueError(f"the paper's procedure takes numbers, and {names[text[0]]} is text")
        sieve = Sieve(names, np.isin(np.arange(len(names)), _find(self.keep, names)))
        column_groups, outputs = self._column_groups(names), pd.concat(targets.values(), axis=1)
        self._drop_out_of_range(sieve, X)
        self._drop_low_variance(sieve, X)
        _require_some(sieve)
        grades = self._grades(sieve, X, outputs, column_groups)
        grades.iloc[text] = np.nan
        scores = grades.add_prefix("grade for ")
        if self.variant == "paper":
            order = self._select_by_grade(sieve, X, grades, column_groups)
        else:
            times = time_ranks(times, len(X))
            groups = time_blocks(times) if groups is None and times is not None else groups
            rows = replicates(X) if groups is None else pd.factorize(np.asarray(groups))[0]
            features, seed = features_of(X, text), self.random_state
            Ys = [Y.to_numpy() for Y in targets.values()]
            models = [Predictors(*features, Y, rows, seed) for Y in Ys]
            history = None if times is None else History(*features, Ys, times)
            with using_threads(self.n_jobs, len(X)):
                importances = self._select_by_test(sieve, X, text, models, history)
            order = self._apply_limits(
                sieve, pd.DataFrame(importances, None, list(targets)), column_groups
            )
            labels = [f"importance for {name}" for name in targets]
            scores = pd.DataFrame(importances, columns=labels).join(scores)
        _require_some(sieve)

        self.support_ = sieve.kept
        verdicts = {"kept": sieve.kept, "step": sieve.steps, "why": sieve.reasons}
        report = pd.DataFrame({"group": column_groups, **scores, **verdicts})
        report.index = pd.Index(names, name="column")
        self.report_ = report.iloc[order].sort_values("kept", ascending=False, kind="stable")
        return self

    @property
    def ranked_by(self) -> str:
        """The measure that ranks the inputs in `report_`: "importance" or "grade"."""
        return "grade" if self.variant == "paper" else "importance"

    @property
    def candidates_(self) -> pd.DataFrame:
        """The part of `report_` that was significant or, in the paper, was within its quota."""
        later = ["", "MIC", "count"] if self.variant == "paper" else ["", *_LATE_STEPS]
        return self.report_[self.report_["step"].isin(later)]

    def _select_by_grade(
        self, sieve: Sieve, X: Floats, grades: pd.DataFrame, groups: np.ndarray
    ) -> Ints:
        """The paper's steps. Returns the columns, best first."""
        scores, unit, quota_ranks = grades.to_numpy(), unit_range(X), np.full(len(groups), np.inf)
        for group, quota in self._quotas(grades.shape[1]).items():
            if len(members := np.flatnonzero(sieve.kept & (groups == group))):
                ranked = members[np.argsort(ranks_of(scores[members]).min(axis=1), kind="stable")]
                drop_collinear(sieve, unit, ranked, self.max_correlation)
                members = members[sieve.kept[members]]
                quota_ranks[members] = fill_quota(
                    sieve, members, scores[members], quota, list(grades)
                )
        _require_some(sieve)
        order = np.lexsort([-np.nan_to_num(scores).max(axis=1), quota_ranks, ~sieve.protected])
        most = self.max_features or len(order)
        self.n_pairs_ = drop_dependent(sieve, X, order, self.max_mic, most)
        return order

    def _select_by_test(
        self,
        sieve: Sieve,
        X: Floats,
        text: list[int],
        models: list[Predictors],
        history: History | None,
    ) -> Floats:
        """Drop noise, then what others can replace. Returns importances, as [column, target]."""
        passed, importances = drop_noise(sieve, models, self.alpha, len(X))
        n_relevant, order = sieve.kept.sum(), _best_first(importances)
        if history is not None:
            drop_drifting(sieve, history, order, self.alpha)
        unit = unit_range(X)
        unit[:, text] = 0  # classes have no correlation
        pruner = Pruner(sieve, models, order)
        unneeded = order[(sieve.kept & ~passed)[order]]
        pruner.drop_unless_needed(_without(sieve, unneeded[_MAX_UNCERTAIN:]))

        proposal = deepcopy(sieve)
        drop_collinear(proposal, unit, order, max(self.max_correlation, _NEAR_COPY))
        pruner.drop_unless_needed(proposal)
        pruner.drop_if_harmless(_without(sieve, unneeded))

        proposal = deepcopy(sieve)
        drop_collinear(proposal, unit, order, self.max_correlation)
        compared = order[proposal.kept[order]][:_MAX_COMPARED]
        self.n_pairs_ = drop_dependent(proposal, X, compared, self.max_mic, len(compared))
        pruner.drop_if_harmless(proposal)
        for j in np.flatnonzero(sieve.kept & ~proposal.kept):
            sieve.reasons[j] = f"{proposal.reasons[j]}, but may add to it"

        if len(kept := np.flatnonzero(sieve.kept)) < n_relevant:  # duplicates shared importance
            for k, model in enumerate(models):
                importances[kept, k] = model.relevance(kept, self.alpha).importances[kept]
        return importances

    def _apply_limits(self, sieve: Sieve, importances: pd.DataFrame, groups: np.ndarray) -> Ints:
        """The quotas and the count. Returns the columns, best first."""
        scores = importances.to_numpy()
        for group, quota in self._quotas(importances.shape[1]).items():
            if len(members := np.flatnonzero(sieve.kept & (groups == group))):
                fill_quota(sieve, members, scores[members], quota, list(importances))
        order = _best_first(scores)
        for j in sieve.in_turn(order)[self.max_features or len(order) :]:
            sieve.drop(j, "count", f"comes after the best {self.max_features}")
        return order

    def _check_settings(self) -> None:
        check_name("variant", self.variant, ["qevo", "paper"])
        for name in ("max_outside", "min_variance", "alpha", "max_correlation", "max_mic"):
            check_number(name, getattr(self, name), 0, 1)
        check_count("random_state", self.random_state, 0)
        if self.max_features is not None:
            check_count("max_features", self.max_features, 1)

    def _column_groups(self, names: list[str]) -> np.ndarray:
        groups = np.full(len(names), OTHERS, object)
        for group, members in reversed(list((self.groups or {}).items())):
            groups[_find(members, names)] = group
        return groups

    def _quotas(self, n_targets: int) -> dict[str, Ints]:
        """For each target, of each group that has a limit."""
        groups = [*(self.groups or {}), OTHERS]
        quotas: dict[str, Any] = (
            dict.fromkeys(groups, _PAPER_QUOTA) if self.variant == "paper" else {}
        )
        if isinstance(self.quota, Mapping):
            for group in self.quota:
                check_name("group", group, groups)
            quotas |= self.quota
        elif self.quota is not None:
            quotas = dict.fromkeys(groups, self.quota)
        for group, quota in quotas.items():
            counts = [check_count("a quota", count, 0) for count in np.ravel(quota).tolist()]
            if len(counts) not in (1, n_targets):
                raise ValueError(f"{group!r} has {len(counts)} quotas for {n_targets} target(s)")
            quotas[group] = np.broadcast_to(counts, n_targets)
        return quotas

    def _grades(
        self, sieve: Sieve, X: Floats, outputs: pd.DataFrame, groups: np.ndarray
    ) -> pd.DataFrame:
        grades = np.full((X.shape[1], outputs.shape[1]), np.nan)
        for group in set(groups[sieve.kept]):
            members = np.flatnonzero(sieve.kept & (groups == group))
            for k, output in enumerate(outputs.to_numpy().T):
                grades[members, k] = grey_relational_grades(
                    X[:, members], output, rho=self.rho, orient=self.orient
                )
        return pd.DataFrame(grades, columns=outputs.columns)

    def _drop_low_variance(self, sieve: Sieve, X: Floats) -> None:
        for j, variance in enumerate(unit_range(X).var(axis=0)):
            if variance <= self.min_variance:
                why = f"has a scaled variance of {variance:.2g}" if variance else "is constant"
                sieve.drop(j, "variance", why)

    def _drop_out_of_range(self, sieve: Sieve, X: Floats) -> None:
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


def _best_first(importances: Floats) -> Ints:
    """By each column's best rank for any target, so that every target has its turn."""
    return np.lexsort([-importances.max(axis=1), ranks_of(importances).min(axis=1)])


def _without(sieve: Sieve, unneeded: Ints) -> Sieve:
    proposal = deepcopy(sieve)
    for j in unneeded.tolist():
        proposal.drop(j, "redundancy", "follows the target, but adds nothing to the others")
    return proposal


def _require_some(sieve: Sieve) -> None:
    if not sieve.kept.any():
        first = f"{sieve.names[0]} {sieve.reasons[0]}"
        raise ValueError(f"no column is left to select: {first}, and so on")


def _find(columns: Sequence[str | int], names: list[str]) -> list[int]:
    found = []
    if isinstance(columns, str):
        columns = [columns]
    for column in columns:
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
