"""Scoring one candidate on one fold, and gathering such scores as scikit-learn's searches do."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags  # public, despite its name

from ...numerics.jit import Ints


class FoldResult(NamedTuple):
    scores: dict[str, float | None]
    """By names such as "test_score". None for a metric that failed, and empty after an error."""
    fit_time: float
    score_time: float
    error: Exception | None = None
    scoring_failures: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class FoldRunner:
    """What every fit of a search has in common."""

    estimator: Any
    X: Any
    y: Any
    fit_params: Mapping[str, Any]
    scorer: Any
    score_params: Mapping[str, Any]
    score_training: bool
    raises: bool

    def run(self, candidate: dict[str, Any], train: Ints, test: Ints) -> FoldResult:
        started, scores = time.perf_counter(), dict[str, Any]()
        failures: list[str] = []
        try:
            model = configured(self.estimator, candidate)
            model.fit(*self._rows(train, train), **self._params(self.fit_params, train))
            fitted = time.perf_counter()
            sides = {"test": test, "train": train} if self.score_training else {"test": test}
            for side, rows in sides.items():
                params = self._params(self.score_params, rows)
                found = self.scorer(model, *self._rows(rows, train), **params)
                found = found if isinstance(found, Mapping) else {"score": found}
                # One of several metrics that fails gives its traceback, as text.
                failures += [score for score in found.values() if isinstance(score, str)]
                for name, score in found.items():
                    scores[f"{side}_{name}"] = None if isinstance(score, str) else float(score)
        except Exception as error:
            if self.raises:
                raise
            return FoldResult({}, time.perf_counter() - started, 0.0, error.with_traceback(None))
        return FoldResult(scores, fitted - started, time.perf_counter() - fitted, None, failures)

    @cached_property
    def _pairwise(self) -> bool:
        return get_tags(self.estimator).input_tags.pairwise

    def _rows(self, rows: Ints, train: Ints) -> tuple[Any, ...]:
        X = _safe_indexing(self.X, rows)
        if self._pairwise:  # a kernel's columns are training rows
            X = _safe_indexing(X, train, axis=1)
        return (X,) if self.y is None else (X, _safe_indexing(self.y, rows))

    def _params(self, params: Mapping[str, Any], rows: Ints) -> dict[str, Any]:
        """Those with a value for each row are split like the rows."""
        return {
            name: _safe_indexing(value, rows) if _length(value) == _length(self.X) else value
            for name, value in params.items()
        }


def configured(estimator: Any, candidate: dict[str, Any]) -> Any:
    """A fresh copy. A candidate's values are copied too, since they can be estimators."""
    return clone(estimator).set_params(**clone(candidate, safe=False))


def _length(value: Any) -> int | None:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[0] if shape else None


def gather(
    candidates: list[dict[str, Any]], outcomes: Sequence[Sequence[FoldResult]], error_score: float
) -> dict[str, Any]:
    """`cv_results_`, from each candidate's outcome on each fold."""
    results: dict[str, Any] = {}

    def summarise(name: str, values: np.ndarray) -> None:
        with np.errstate(invalid="ignore"):
            results[f"mean_{name}"], results[f"std_{name}"] = values.mean(1), values.std(1)

    for name in ("fit_time", "score_time"):
        summarise(name, np.array([[getattr(one, name) for one in row] for row in outcomes]))
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        results[f"param_{name}"] = _column(candidates, name)
    results["params"] = candidates
    for name in dict.fromkeys(name for row in outcomes for one in row for name in one.scores):
        found = np.array([[one.scores.get(name) for one in row] for row in outcomes])
        scores = np.where(found == None, error_score, found).astype(float)  # noqa: E711
        results |= {f"split{fold}_{name}": column for fold, column in enumerate(scores.T)}
        summarise(name, scores)
        if name.startswith("test_"):
            losses = np.where(np.isnan(means := results[f"mean_{name}"]), np.inf, -means)
            results[f"rank_{name}"] = 1 + np.sort(losses).searchsorted(losses).astype(np.int32)
    return results


def _column(candidates: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """Masked where a candidate has no such parameter."""
    values = {i: candidate[name] for i, candidate in enumerate(candidates) if name in candidate}
    numeric = all(isinstance(value, int | float | np.number) for value in values.values())
    kind = np.array(list(values.values())).dtype if numeric else object
    column = np.ma.masked_all(len(candidates), kind)
    column[list(values)] = np.fromiter(values.values(), kind)
    return column
