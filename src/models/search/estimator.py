"""Hyperparameter search for any scikit-learn estimator, by any qevo optimiser."""

import sys
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice, product
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from ...checks import check_count, check_name, check_number
from ...optim.interrupts import InterruptGuard
from ...optim.optimizer import Optimizer
from ...optim.registry import get_optimizer
from ...optim.result import Interrupted, Result
from ...optim.search import Search
from ...optim.space import Space
from ...optim.variables import Choice, Integer, Real
from ..shared.seeding import seed_of
from .results import FoldResult, FoldRunner, configured, gather

_Tried = dict[Any, list[FoldResult]]


class _Grids:
    """One or several dicts of parameters, as a single space of numbers.

    With several, one more variable picks the dict, and the others' are unused. Many points then
    mean one candidate. So if the budget covers every candidate, they are numbered instead.
    """

    def __init__(self, space: Any, budget: int) -> None:
        grids = [space] if isinstance(space, Mapping) else space
        if not (isinstance(grids, Sequence) and grids) or not all(
            isinstance(grid, Mapping) for grid in grids
        ):
            raise TypeError(f"space must be a dict of parameters, or a list of them, not {space!r}")
        self.grids = [{name: _variable(name, v) for name, v in grid.items()} for grid in grids]
        self.bounds: dict[Any, Any] = {"grid": _positions(self.grids)}
        for number, grid in enumerate(self.grids):
            for name, v in grid.items():
                self.bounds[number, name] = _positions(v.options) if isinstance(v, Choice) else v
        self._all: list[tuple[Any, ...]] = []
        if len(grids) > 1 and sum(map(self._size, range(len(grids)))) <= budget:
            self._all = [key for number in range(len(grids)) for key in self._keys(number)]
            self.bounds = {"candidate": Integer(0, len(self._all) - 1)}

    def _size(self, number: int) -> float:
        return Space({None: (0, 0), **self.grids[number]}).size

    def _keys(self, number: int) -> Iterator[tuple[Any, ...]]:
        ranges = [self.bounds[number, name] for name in self.grids[number]]
        return product([number], *map(_levels, ranges))

    def key(self, point: dict[Any, float]) -> tuple[Any, ...]:
        """The same for all points that mean one candidate."""
        if self._all:
            return self._all[int(point["candidate"])]
        number = int(point["grid"])
        return number, *(point[number, name] for name in self.grids[number])

    def candidate(self, key: tuple[Any, ...]) -> dict[str, Any]:
        values = zip(self.grids[key[0]].items(), key[1:], strict=True)
        return {name: v.options[int(x)] if isinstance(v, Choice) else x for (name, v), x in values}


def _positions(options: Sequence[Any]) -> Integer | Choice:
    """A variable for the position of an option. As text, positions have no order."""
    if Choice(options).is_ordered:
        return Integer(0, len(options) - 1)
    return Choice([str(position) for position in range(len(options))])


def _levels(variable: Real | Choice) -> Sequence[Any]:
    if isinstance(variable, Integer):
        return range(int(variable.low), int(variable.high) + 1)
    return variable.options if isinstance(variable, Choice) else [float(variable.low)]


def _variable(name: str, entry: Any) -> Any:
    if isinstance(entry, Real | Choice):
        return entry
    if isinstance(entry, tuple) and len(entry) == 2 and {*map(type, entry)} <= {int, float}:
        raise TypeError(
            f"{name!r}: {entry} could be a range or two options; "
            f"write Real{entry}, Integer{entry} or {list(entry)}"
        )
    if not isinstance(entry, list | tuple | range | np.ndarray):
        raise TypeError(f"{name!r} needs a Real, an Integer or a list of options, not {entry!r}")
    return Choice(list(entry))


@dataclass(eq=False, repr=False)
class EvolutionSearchCV(BaseSearchCV):
    """Like `GridSearchCV`, but an optimiser chooses which candidates to try.

    Parameters
    ----------
    space
        For each parameter a `Real`, an `Integer`, or a `Choice` or list of options; or a list of
        such dicts. So any `param_grid` will do.
    optimizer, max_evals
        Any qevo optimiser, and the most candidates to cross-validate. None is fitted twice.
    error_score
        "raise", or the score recorded for a failed fit. The optimiser ranks such a candidate last.

    Notes
    -----
    The other parameters, and the attributes, are `GridSearchCV`'s. With several metrics, `refit`
    names the one to search on. `search_` is the `qevo.Result`, for its `history` and `message`.

    After Ctrl-C or an error, `cv_results_` and `best_params_` hold the finished candidates.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from qevo import Real
    >>> from qevo.models import EvolutionSearchCV
    >>> space = {"C": Real(0.01, 100, log=True), "kernel": ["linear", "rbf"]}
    >>> search = EvolutionSearchCV(SVC(), space, max_evals=10, cv=3)
    >>> search.fit(*load_iris(return_X_y=True)).best_score_ > 0.95
    True
    """

    estimator: Any
    space: Any
    _: KW_ONLY
    optimizer: str | Optimizer = "auto"
    max_evals: int = 100
    scoring: Any = None
    n_jobs: int | None = None
    refit: Any = True
    cv: Any = None
    verbose: int = 0
    pre_dispatch: int | str = "2*n_jobs"
    error_score: float | str = np.nan
    return_train_score: bool = False
    random_state: int | np.random.RandomState | None = 0

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search.

        `groups` goes to the splitter, and the other `params` to the estimator's `fit`.
        """
        grids = _Grids(self.space, check_count("max_evals", self.max_evals, 1))
        raises = self.error_score == "raise"
        is_nan = isinstance(self.error_score, float | np.floating) and np.isnan(self.error_score)
        if not (raises or is_nan):
            check_number("error_score", self.error_score)
        for grid in grids.grids:
            for name in grid:
                if not any(name.startswith(f"{step}__") for step in grid):
                    check_name("parameter", name, self.estimator.get_params())
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=raises)
        if isinstance(self.scoring, list | tuple | set | dict):
            self._metric(list(self.scoring))
        X, y = indexable(X, y)
        for_fit, for_split, for_score = self._route(params)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = list(splitter.split(X, y, **for_split))
        if not folds:
            raise ValueError("cv gave no folds")
        runner = FoldRunner(
            self.estimator, X, y, for_fit, scorer, for_score, self.return_train_score, raises
        )

        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # or an earlier fit's model could pass for an unfinished one's
        self.n_splits_, self.scorer_ = len(folds), getattr(scorer, "_scorers", scorer)
        search = get_optimizer(self.optimizer).start(
            grids.bounds, max_evals=self.max_evals, seed=seed_of(self.random_state), noisy=False
        )
        tried: _Tried = {}
        try:
            self._search(search, grids, runner, folds, tried)
        except KeyboardInterrupt:
            self._keep(search.result("interrupted"), grids, tried)
            raise Interrupted(self.search_) from None
        except Exception as error:
            self._keep(search.result(f"stopped by {error!r}"), grids, tried)
            vars(error)["qevo_result"] = self.search_
            raise
        self._keep(search.result(), grids, tried)
        self._report_failures([one for row in tried.values() for one in row])
        if self.refit:
            started, rows = time.perf_counter(), (X,) if y is None else (X, y)
            self.best_estimator_ = configured(self.estimator, self.best_params_)
            self.best_estimator_.fit(*rows, **for_fit)
            self.refit_time_ = time.perf_counter() - started
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        tags.target_tags.multi_output = inner.target_tags.multi_output
        return tags

    def _search(
        self, search: Search, grids: _Grids, runner: FoldRunner, folds: list[Any], tried: _Tried
    ) -> None:
        """Adds each candidate to `tried` as its last fold finishes."""
        parallel = Parallel(self.n_jobs, pre_dispatch=self.pre_dispatch, return_as="generator")
        with parallel, InterruptGuard() as interrupts:
            while not search.done:
                keys = [grids.key(point) for point in search.ask()]
                untried = [key for key in dict.fromkeys(keys) if key not in tried]
                jobs: list[Any] = [
                    (one, *fold) for one in map(grids.candidate, untried) for fold in folds
                ]
                if effective_n_jobs(self.n_jobs) == 1:  # joblib costs 0.1 ms a job even so
                    outcomes = (runner.run(*job) for job in jobs)
                else:
                    outcomes = parallel(delayed(runner.run)(*job) for job in jobs)
                for key in untried:
                    found = list(islice(outcomes, len(folds)))
                    interrupts.check()  # an estimator may take Ctrl-C as a cue to stop training
                    tried[key] = found
                    search.note(keys.index(key), self._loss(tried[key]))
                next(outcomes, None)  # joblib takes more jobs only once this has ended
                search.tell([self._loss(tried[key]) for key in keys])
                if self.verbose and untried:
                    best = -search.result().fun
                    print(f"{len(tried)} candidates; best score {best:.6g}", file=sys.stderr)

    def _keep(self, result: Result, grids: _Grids, tried: _Tried) -> None:
        self.search_ = result
        if not result.success:
            return
        error_score = np.nan if self.error_score == "raise" else float(self.error_score)
        candidates = list(map(grids.candidate, tried))
        self.cv_results_ = results = gather(candidates, list(tried.values()), error_score)
        self.multimetric_ = "mean_test_score" not in results
        if callable(self.refit):
            self.best_index_ = self.refit(results)
        else:
            losses = [self._loss(row) for row in tried.values()]
            self.best_index_ = int(np.argmin(np.nan_to_num(losses, nan=np.inf)))
            self.best_score_ = -losses[self.best_index_]
        self.best_params_ = candidates[self.best_index_]

    def _loss(self, outcomes: list[FoldResult]) -> float:
        if any(one.error is not None for one in outcomes):
            return np.nan
        names = [name[5:] for name in outcomes[0].scores if name.startswith("test_")]
        metric = "score" if names == ["score"] else self._metric(names)
        scores = [one.scores[f"test_{metric}"] for one in outcomes]
        return -sum(np.nan if score is None else score for score in scores) / len(scores)

    def _metric(self, names: list[str]) -> str:
        if self.refit not in names:
            raise ValueError(f"with several metrics, refit must name the one to search on: {names}")
        return self.refit

    def _route(self, params: dict[str, Any]) -> tuple[Any, Any, Any]:
        """The parameters for fitting, splitting and scoring."""
        routed, groups = self._get_routed_params_for_fit(params), params.get("groups")
        for_fit = dict(routed.estimator.fit)
        is_by_hand = not get_config()["enable_metadata_routing"]
        if is_by_hand and groups is not None and has_fit_parameter(self.estimator, "groups"):
            for_fit["groups"] = groups
        return for_fit, routed.splitter.split, routed.scorer.score

    def _report_failures(self, outcomes: list[FoldResult]) -> None:
        if unscored := [text for one in outcomes for text in one.scoring_failures]:
            message = f"Scoring failed {len(unscored)} times, first with:\n{unscored[0]}"
            warnings.warn(message, UserWarning, stacklevel=3)
        if errors := [one.error for one in outcomes if one.error is not None]:
            message = f"{len(errors)} of {len(outcomes)} fits failed; the first with {errors[0]!r}"
            if not self.search_.success:
                raise ValueError(f"no candidate could be scored: {message}") from errors[0]
            warnings.warn(message, FitFailedWarning, stacklevel=3)
        if not self.search_.success:
            raise ValueError("no candidate could be scored: every one gave NaN on some fold")
