"""The models that `qevo compare` can set against each other, and which settings reach which."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..checks import check_name
from ..models.svr.estimator import MAX_ROWS
from ..optim import IRQGA, QPSO, RQGA
from .data.dataset import Dataset
from .fitting import new_model
from .pipeline.kinds import new_estimator
from .pipeline.table_model import TableModel

_POPULATION = 20  # the paper's


class Contender(NamedTuple):
    kind: str
    fixed: Mapping[str, Any] = {}
    """The settings that make it this contender."""

    @property
    def from_paper(self) -> bool:
        return "training" in self.fixed

    def free_settings(self, task: str) -> list[str]:
        names = new_estimator(self.kind, task, {}).get_params()
        return [name for name in names if name not in self.fixed]


def _paper(optimizer: Any) -> Contender:
    return Contender("anfis", {"training": "paper", "optimizer": optimizer})


CONTENDERS = {
    "untuned-anfis": _paper(None),
    "plain-anfis": Contender("anfis", {"training": "hybrid"}),
    "rqga-anfis": _paper(RQGA(pop_size=_POPULATION)),
    "qpso-anfis": _paper(QPSO(pop_size=_POPULATION)),
    "irqga-paper-anfis": _paper("irqga-paper"),
    "irqga-anfis": _paper(IRQGA(pop_size=_POPULATION)),
    "anfis": Contender("anfis"),
    "svr": Contender("svr"),
    "bp": Contender("bp"),
    "mars": Contender("mars"),
    "forest": Contender("forest"),
    "tree": Contender("forest", {"n_estimators": 1, "bootstrap": False, "max_features": 1.0}),
}


def new_contenders(
    data: Dataset, names: Sequence[str], settings: Mapping[str, Any], miss_cost: float
) -> dict[str, TableModel]:
    """By default, all that suit the table."""
    for name in (names := list(names or _suited(data))):
        check_name("model", name, CONTENDERS)
    free = {name: CONTENDERS[name].free_settings(data.task) for name in names}
    given = {name: dict(CONTENDERS[name].fixed) for name in names}
    for key in sorted(settings, key=lambda key: "." in key):  # so that a model's own wins
        model, _, setting = key.rpartition(".")
        for name in _reached(model.replace("_", "-"), setting, free):
            given[name][setting] = settings[key]
    return {name: new_model(data, CONTENDERS[name].kind, given[name], miss_cost) for name in names}


def _reached(model: str, setting: str, free: Mapping[str, list[str]]) -> list[str]:
    """The models that this setting is for. There is at least one."""
    if model:
        check_name(f"model among those compared, in {model}.{setting},", model, free)
    candidates = [model] if model else list(free)
    takers = [name for name in candidates if setting in free[name]]
    if not takers:
        for name in candidates:
            if setting in CONTENDERS[name].fixed:
                raise ValueError(f"{setting} is fixed for {name}, so that setting reaches no model")
        known = dict.fromkeys(one for name in candidates for one in free[name])
        check_name(f"setting of {', '.join(candidates)},", setting, known)
    return [name for name in takers if CONTENDERS[name].from_paper] or takers


def _suited(data: Dataset) -> list[str]:
    one_number = data.task == "regress" and data.targets.shape[1] == 1
    suits = {"svr": one_number and len(data) <= MAX_ROWS, "mars": data.task == "regress"}
    return [name for name in CONTENDERS if suits.get(name, True)]
