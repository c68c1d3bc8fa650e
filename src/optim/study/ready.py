"""Two ready studies: IRQGA's ablation, and a test for bias toward the centre of the box."""

from pathlib import Path
from typing import Any

import numpy as np

from ...checks import check_name
from ...files import PathLike
from ...numerics.jit import Floats
from ...reporting.table import Table
from ..functions.classic import CLASSIC
from .api import DEFAULT_OPTIMIZERS, benchmark, conduct
from .cases import list_functions, new_case
from .statistics import SOLVED
from .study import Study

STRATEGIES = ("latin_hypercube", "adaptive_angle", "spiral", "differential", "gauss_cauchy")
_SETTINGS = {"irqga": "qevo's variant", "irqga-paper": "the reconstruction of the paper"}

BIASED_ABOVE = 10.0
# Those whose textbook optimum is at the centre, or within 2% of the box from it.
_CENTRED = [name for name, entry in CLASSIC.items() if entry.scalable and entry.movable]
_CENTRED.remove("step")  # its errors are whole numbers, and 1 against 0 would count as 1e8


def ablation(*, runs: int = 30, out: PathLike | None = None, **options: Any) -> dict[str, Study]:
    """A study of each IRQGA setting, against itself with each of the five strategies off in turn.

    The options are `qevo.benchmark`'s. Each study gets a folder of its own inside `out`.
    """
    return {
        name: benchmark(
            {name: name} | {f"no {key}": f"{name}({key}=False)" for key in STRATEGIES},
            runs=runs,
            out=None if out is None else Path(out, name),
            title=f"Ablation of IRQGA, {description}",
            **options,
        )
        for name, description in _SETTINGS.items()
    }


class CentreBias(Study):
    """Its functions come in pairs: centred, then shifted."""

    @property
    def ratios(self) -> dict[str, float]:
        """How many times larger each optimiser's errors are once the optimum leaves the centre."""
        means = np.exp(np.log(self._ratios_by_function()).mean(axis=0))
        return dict(zip(self.optimizers, means.tolist(), strict=True))

    def _ratios_by_function(self) -> Floats:
        medians = np.maximum(self.descriptives["median"], SOLVED)
        medians[np.isinf(medians)] = np.nan
        return medians[1::2] / medians[0::2]

    def findings(self) -> list[Table]:
        names = [name.removesuffix(", centred") for name in self.functions[::2]]
        means = list(self.ratios.values())
        numbers = zip([*names, "geometric mean"], [*self._ratios_by_function(), means], strict=True)
        rows = [[name, *(f"{ratio:.3g}" for ratio in ratios)] for name, ratios in numbers]
        verdicts = [
            "unknown" if np.isnan(m) else "yes" if m > BIASED_ABOVE else "no" for m in means
        ]
        note = (
            "The median error with the optimum shifted, divided by that with it at the centre. "
            f"A geometric mean above {BIASED_ABOVE:g} marks a pull toward the centre."
        )
        table = Table(
            "Centre bias", ["function", *self.optimizers], [*rows, ["biased", *verdicts]], note
        )
        _, *caveats = super().findings()
        return [table, *caveats]


def centre_bias(
    optimizers: Any = DEFAULT_OPTIMIZERS,
    *,
    functions: Any = _CENTRED,
    dim: int = 10,
    runs: int = 10,
    max_evals: int | None = None,
    rotate: bool = True,
    **options: Any,
) -> CentreBias:
    """Run each function with its optimum at the centre and away from it, and compare the errors.

    It also takes `qevo.benchmark`'s `seed`, `reference`, `workers`, `out` and `progress`.
    """
    cases = []
    for name in list_functions(None, functions):
        check_name("centred function", name, _CENTRED)
        for shift, word in [(False, "centred"), (True, "shifted")]:
            case = new_case(name, dim, max_evals, shift, rotate)
            cases.append(case._replace(name=f"{name}, {word}"))
    placement = f"Each is run centred and shifted{', with the same rotation' if rotate else ''}."
    return conduct(CentreBias, "Centre bias", optimizers, cases, placement, runs, **options)
