"""The registry of model kinds: all that the commands can fit, and that a model file can hold.

A file gives only a kind's name, which is looked up here. It never names code.
"""

import re
from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

from ...checks import check_name


class Kind(NamedTuple):
    """A kind's estimator for each task: a class, or its "module:name", imported when needed."""

    classify: type | str | None = None
    regress: type | str | None = None
    forecast: type | str | None = None

    def estimator_class(self, task: str) -> Any:
        """None if this kind cannot do the task."""
        entry = getattr(self, task)
        return resolve_name(entry) if isinstance(entry, str) else entry


KINDS = {
    "anfis": Kind("qevo.fuzzy:ANFISClassifier", "qevo.fuzzy:ANFISRegressor"),
    "svr": Kind(regress="qevo.models:MixedKernelSVR"),
    "bp": Kind("qevo.models:BPClassifier", "qevo.models:BPRegressor"),
    "mars": Kind(regress="qevo.models:MARSRegressor"),
    "forest": Kind("qevo.models:ForestClassifier", "qevo.models:ForestRegressor"),
    "linear": Kind("qevo.models:LogisticClassifier", "qevo.models:LinearRegressor"),
    "lstm": Kind(forecast="qevo.models:LSTMForecaster"),
    "ridge": Kind(forecast="qevo.models:RidgeForecaster"),
}
_BUILT_IN = frozenset(KINDS)


def register_model(name: str, *, classify: type | None = None, regress: type | None = None) -> None:
    """Add a kind of model, so that `fit_table`, `compare`, `save`, `load` and the reports take it.

    `classify` is a subclass of `qevo.models.Classifier`, and `regress` one of `Regressor` or
    `MultiRegressor`. The `qevo` command finds the kind if an installed package names the module
    that calls this as an entry point in the group "qevo.models".
    """
    from ...models.base import Classifier, Regressor

    if name in _BUILT_IN:
        raise ValueError(f"{name!r} is one of qevo's own models; choose another name")
    if not re.fullmatch("[a-z][a-z0-9-]*", name):
        raise ValueError(f"a model's name has only small letters, digits and hyphens, not {name!r}")
    if classify is None and regress is None:
        raise ValueError("give the model's class as classify, regress or both")
    for given, base in (classify, Classifier), (regress, Regressor):
        if given is not None and not (isinstance(given, type) and issubclass(given, base)):
            raise TypeError(f"{given!r} is not a subclass of qevo.models.{base.__name__}")
    KINDS[name] = Kind(classify, regress)


def all_kinds() -> Mapping[str, Kind]:
    """qevo's own kinds, then those of the plug-ins."""
    _import_plugins()
    return KINDS


@cache
def _import_plugins() -> None:
    """Import every installed one, so that no file's contents can choose among them."""
    from importlib.metadata import entry_points

    for plugin in entry_points(group="qevo.models"):
        plugin.load()


def is_known(kind: str) -> bool:
    """Whether a kind has this name. qevo's own need no search for plug-ins, which is slow."""
    return kind in KINDS or kind in all_kinds()


def table_kinds(kinds: Mapping[str, Kind] = KINDS) -> list[str]:
    """The names of the kinds that classify or regress."""
    return [name for name, kind in kinds.items() if kind.classify or kind.regress]


def new_estimator(kind: str, task: str, settings: Mapping[str, Any]) -> Any:
    """An unfitted estimator with these settings, and its `workflow_defaults` for the rest."""
    if not is_known(kind):
        check_name("model", kind, KINDS)
    check_name("task", task, Kind._fields)
    if (estimator_class := KINDS[kind].estimator_class(task)) is None:
        advice = "`forecast_table`" if KINDS[kind].forecast else "`task=`"
        raise ValueError(f"the {kind} model cannot {task}; see {advice}")
    estimator = estimator_class()
    for name in settings:
        check_name(f"{kind} setting", name, estimator.get_params())
    return estimator.set_params(**{**estimator.workflow_defaults(settings), **settings})


def kind_of(estimator: Any) -> tuple[str, str]:
    """The estimator's kind and task. A model for each target is of their kind."""
    from ...models.separate import SeparateRegressor

    if isinstance(estimator, SeparateRegressor):
        estimator = estimator.estimator
    for name, kind in KINDS.items():
        for task in Kind._fields:
            if type(estimator) is kind.estimator_class(task):
                return name, task
    raise TypeError(
        f"a {type(estimator).__name__} cannot be saved; a model file holds one of the registered "
        f"kinds ({', '.join(KINDS)}). qevo.workflows.register_model adds another"
    )
