"""The models that `qevo compare` can compare, and which settings go to which."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

from sklearn.utils import get_tags

from ..checks import check_name
from ..optim import IRQGA, QPSO, RQGA
from .data.dataset import Dataset
from .fitting import new_model
from .pipeline.kinds import KINDS, all_kinds, new_estimator, table_kinds
from .pipeline.table_model import TableModel

POPULATION = 20  # the paper's


class Contender(NamedTuple):
    """A kind of model, with any settings that its name stands for."""

    kind: str
    fixed: Mapping[str, Any] = {}
    """The settings that make it this contender."""
    rival: str = ""
    """The "module:name" of an estimator in place of the kind's. It is not compared by default."""

    @property
    def from_paper(self) -> bool:
        """Whether it is one of the outburst paper's models."""
        return "training" in self.fixed

    def free_settings(self, task: str) -> list[str]:
        """Those that the user may set."""
        estimator = resolve_name(self.rival)() if self.rival else new_estimator(self.kind, task, {})
        names = [name for name in estimator.get_params() if name not in self.fixed]
        return names + self._optimizer_settings()

    def _optimizer_settings(self) -> list[str]:
        """The population stays fixed, so that an iteration means the same for every search."""
        if (optimizer := self.fixed.get("optimizer")) is None:
            return []
        fixed = ["pop_size", "variant"]
        if isinstance(optimizer, IRQGA) and optimizer.variant != "paper":
            fixed += IRQGA.PAPER_SPIRAL
        return [one.name for one in fields(optimizer) if one.name not in fixed]

    def model(self, data: Dataset, settings: Mapping[str, Any], miss_cost: float) -> TableModel:
        """Unfitted, with some of its `free_settings`."""
        if self.rival:
            if data.targets.shape[1] > 1:
                raise ValueError("rbf-svr predicts one target, so compare it on each in turn")
            model = new_model(data, self.kind, {}, miss_cost)
            return model.set_params(estimator=resolve_name(self.rival)(**settings))
        own = {**self.fixed, **settings}
        if changes := {name: own.pop(name) for name in self._optimizer_settings() if name in own}:
            own["optimizer"] = replace(own["optimizer"], **changes)
        return new_model(data, self.kind, own, miss_cost)

    def suits(self, data: Dataset) -> bool:
        """Whether the estimator takes this task, so many targets and rows, and the directions."""
        estimator_class = KINDS[self.kind].estimator_class(data.task)
        if self.rival or estimator_class is None or len(data) > estimator_class.max_rows:
            return False
        n_targets = 1 if data.steps.separate else data.targets.shape[1]
        if data.directions and not estimator_class(**self.fixed).takes_directions(n_targets):
            return False
        return n_targets == 1 or get_tags(estimator_class()).target_tags.multi_output


def _paper(optimizer: Any) -> Contender:
    return Contender("anfis", {"training": "paper", "optimizer": optimizer})


_PAPER_MODELS = {
    "untuned-anfis": _paper(None),
    "plain-anfis": Contender("anfis", {"training": "hybrid"}),
    "rqga-anfis": _paper(RQGA(pop_size=POPULATION)),
    "qpso-anfis": _paper(QPSO(pop_size=POPULATION)),
    "irqga-paper-anfis": _paper(IRQGA.paper()),
    "irqga-anfis": _paper(IRQGA(pop_size=POPULATION)),
}
_TREE = Contender("forest", {"n_estimators": 1, "bootstrap": False, "max_features": 1.0})
_RBF_SVR = Contender("svr", rival="qevo.models.svr.rbf:MinMaxSVR")


def all_contenders() -> dict[str, Contender]:
    """The outburst paper's models, every registered kind, and the octane paper's two rivals."""
    registered = {kind: Contender(kind) for kind in table_kinds(all_kinds())}
    return _PAPER_MODELS | registered | {"tree": _TREE, "rbf-svr": _RBF_SVR}


def new_contenders(
    data: Dataset, names: Sequence[str], settings: Mapping[str, Any], miss_cost: float
) -> dict[str, TableModel]:
    """The named models, unfitted and with their settings. By default, all that suit the table."""
    known = all_contenders()
    names = list(names) or [name for name, one in known.items() if one.suits(data)]
    for name in names:
        check_name("model", name, known)
    chosen = {name: known[name] for name in names}
    free = {name: one.free_settings(data.task) for name, one in chosen.items()}
    given: dict[str, dict[str, Any]] = {name: {} for name in chosen}
    for key in sorted(settings, key=lambda key: "." in key):  # so that a model's own wins
        model, _, setting = key.rpartition(".")
        for name in _models_for(model.replace("_", "-"), setting, chosen, free):
            given[name][setting] = settings[key]
    return {name: one.model(data, given[name], miss_cost) for name, one in chosen.items()}


def _models_for(
    model: str, setting: str, chosen: Mapping[str, Contender], free: Mapping[str, list[str]]
) -> list[str]:
    """The models that this setting is for. There is at least one."""
    if model:
        check_name(f"model among those compared, in {model}.{setting},", model, free)
    candidates = [model] if model else list(free)
    takers = [name for name in candidates if setting in free[name]]
    if not takers:
        for name in candidates:
            if setting in chosen[name].fixed:
                raise ValueError(f"{setting} is fixed for {name}, so that setting reaches no model")
        known = dict.fromkeys(one for name in candidates for one in free[name])
        check_name(f"setting of {', '.join(candidates)},", setting, known)
    return [name for name in takers if chosen[name].from_paper] or takers
