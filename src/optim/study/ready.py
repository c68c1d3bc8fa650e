"""Two ready studies: an ablation, and a test for bias toward the centre of the box."""

import inspect
import re
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ...checks import check_name
from ...files import PathLike
from ...numerics.jit import Floats
from ...reporting.table import Table
from ..functions.classic import CLASSIC
from ..loading import load_object, names_a_file
from ..optimizer import Optimizer
from ..registry import parse_spec
from .api import DEFAULT_OPTIMIZERS, benchmark, conduct
from .cases import list_functions, list_sizes, new_case
from .entrants import as_arguments, check_distinct, method_of, name_optimizers, settings_of
from .statistics import SOLVED
from .study import Study
from .tables import failures, short_runs

STRATEGIES = ("latin_hypercube", "adaptive_angle", "spiral", "differential", "gauss_cauchy")
_DESCRIPTIONS = {
    "irqga": "IRQGA, qevo's variant",
    "irqga-paper": "IRQGA, the reconstruction of the paper",
}

BIASED_ABOVE = 10.0
# Those whose textbook optimum is at the centre, or within 2% of the box from it.
_CENTRED = [name for name, entry in CLASSIC.items() if entry.scalable and entry.movable]
_CENTRED.remove("step")  # its errors are whole numbers, and 1 against 0 would count as 1e8


def ablation(
    optimizers: Any = None,
    *,
    switches: Sequence[str] | None = None,
    runs: int = 30,
    out: PathLike | None = None,
    **options: Any,
) -> dict[str, Study]:
    """A study of each optimiser, against itself with one setting changed at a time.

    Parameters
    ----------
    optimizers
        As for `qevo.benchmark`, whose other options it takes too. By default, "irqga" and
        "irqga-paper", with their five strategies as the switches.
    switches
        Each is the name of a True or False setting, which is reversed, or "name=value". By
        default, every setting that is True.
    out
        Each study gets a folder of its own inside this one.
    """
    if optimizers is None:
        optimizers, switches = list(_DESCRIPTIONS), switches or STRATEGIES
    switches = [switches] if isinstance(switches, str) else switches
    named = name_optimizers(optimizers)
    variants = {name: {name: given} | _variants(name, given, switches) for name, given in named}
    check_distinct("study's folder", [folder_name(name) for name in variants])
    return {
        name: benchmark(
            entries,
            runs=runs,
            out=None if out is None else Path(out, folder_name(name)),
            title=f"Ablation of {_DESCRIPTIONS.get(name, name)}",
            **options,
        )
        for name, entries in variants.items()
    }


def folder_name(optimizer: str) -> str:
    return re.sub(r"\W+", "-", optimizer).strip("-")[:100] or "optimizer"


def _variants(name: str, given: Any, switches: Sequence[str] | None) -> dict[str, Any]:
    method = method_of(given)
    settings = settings_of(method)
    if isinstance(method, Optimizer):  # an attribute that cannot be passed is no setting
        passed = inspect.signature(type(method)).parameters
        settings = {key: value for key, value in settings.items() if key in passed}
    if not switches:
        switches = [key for key, value in settings.items() if value is True]
    if not switches:
        raise ValueError(
            f"{name} has no setting that is True: say what to change, as in "
            '`switches="pop_size=10"`'
        )
    variants = {}
    for switch in switches:
        if "=" in switch:
            label, change = switch, parse_spec(f"{folder_name(name)}({switch})")[1]
        else:
            flags = [key for key, value in settings.items() if isinstance(value, bool)]
            check_name(f"True or False setting of {name}", switch, flags)
            label = f"no {switch}" if settings[switch] else f"with {switch}"
            change = {switch: not settings[switch]}
        variants[label] = _changed(given, method, settings, change)
    return variants


def _changed(given: Any, method: Any, settings: dict[str, Any], change: dict[str, Any]) -> Any:
    """Built anew, so that whatever depends on the setting follows it."""
    if isinstance(given, str):
        name, written = parse_spec(given)
        if not names_a_file(name) or not isinstance(load_object(name), Optimizer):
            return f"{name}({as_arguments(written | change)})"
    if not isinstance(method, Optimizer):
        return partial(method, **change)
    parameters = inspect.signature(type(method)).parameters
    if lost := [key for key in parameters if key not in settings | change]:
        raise TypeError(
            f"{type(method).__name__} keeps no attribute {lost[0]!r}, so it cannot be built again "
            "with one setting changed: keep each argument under its own name"
        )
    for key in change:
        check_name(f"{type(method).__name__} setting", key, parameters)
    return type(method)(**settings | change)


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
        names = [name.replace(", centred", "") for name in self.functions[::2]]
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
        return [table, *failures(self), *short_runs(self)]


def centre_bias(
    optimizers: Any = DEFAULT_OPTIMIZERS,
    *,
    functions: Any = _CENTRED,
    dim: int | Sequence[int] = 10,
    runs: int = 10,
    max_evals: int | Sequence[int] | None = None,
    rotate: bool = True,
    **options: Any,
) -> CentreBias:
    """Run each function with its optimum at the centre and away from it, and compare the errors.

    It also takes `qevo.benchmark`'s `seed`, `reference`, `workers`, `out` and `progress`.
    """
    cases = []
    for name, (n, budget) in product(list_functions(None, functions), list_sizes(dim, max_evals)):
        check_name("centred function", name, _CENTRED)
        for shift, word in [(False, "centred"), (True, "shifted")]:
            case = new_case(name, n, budget, shift, rotate)
            cases.append(case._replace(name=f"{name}, {word}"))
    placement = f"Each is run centred and shifted{', with the same rotation' if rotate else ''}."
    return conduct(CentreBias, "Centre bias", optimizers, cases, placement, runs, **options)
