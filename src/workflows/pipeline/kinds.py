"""The closed list of model kinds: all that the commands can fit, and that a model file can hold."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ... import fuzzy, models
from ...checks import check_name


class Kind(NamedTuple):
    """A kind's estimator class for each task, looked up only when it is called for.

    Each is a scikit-learn estimator with `to_arrays()` and `from_arrays(arrays)` for its fitted
    state, a one-line `summary()`, and after fitting `target_names_` and `input_spread_` (each
    input's minimum, median and maximum) and `usual_range_`. It may have `outside(X)`, for rows that
    it does not cover, and `training_rows_kept()`, if its state gives rows away.
    """

    classify: Callable[[], type] | None
    regress: Callable[[], type] | None
    forecast: Callable[[], type] | None = None
    """For `qevo forecast`. It needs no `input_spread_` and no `summary()`."""


KINDS = {
    "anfis": Kind(lambda: fuzzy.ANFISClassifier, lambda: fuzzy.ANFISRegressor),
    "svr": Kind(None, lambda: models.MixedKernelSVR),
    "bp": Kind(lambda: models.BPClassifier, lambda: models.BPRegressor),
    "mars": Kind(None, lambda: models.MARSRegressor),
    "forest": Kind(lambda: models.ForestClassifier, lambda: models.ForestRegressor),
    "lstm": Kind(None, None, lambda: models.LSTMForecaster),
    "ridge": Kind(None, None, lambda: models.RidgeForecaster),
}


def new_estimator(kind: str, task: str, settings: Mapping[str, Any]) -> Any:
    check_name("model", kind, KINDS)
    check_name("task", task, Kind._fields)
    if (find_class := getattr(KINDS[kind], task)) is None:
        advice = "qevo forecast" if KINDS[kind].forecast else "`task=`"
        raise ValueError(f"the {kind} model cannot {task}; see {advice}")
    estimator = find_class()()
    for name in settings:
        check_name(f"{kind} setting", name, estimator.get_params())
    if kind == "svr" and not settings.keys() & {"C", "epsilon", "mix", "degree", "sigma2"}:
        estimator.optimizer = "auto"  # it tunes itself, unless the user has
    return estimator.set_params(**settings)


def kind_of(estimator: Any) -> tuple[str, str]:
    """The estimator's kind and task."""
    for name, kind in KINDS.items():
        for task, find_class in kind._asdict().items():
            if find_class is not None and type(estimator) is find_class():
                return name, task
    raise TypeError(
        f"a {type(estimator).__name__} cannot be saved; a model file holds one of qevo's own "
        f"kinds ({', '.join(KINDS)})"
    )
