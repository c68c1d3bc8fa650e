"""`qevo demo`: the paper's comparison on a simulated table."""

from dataclasses import replace

from ..notes import WarningNote
from .comparing import Comparison, compare
from .data.dataset import prepare
from .simulated import CLASSES, DIRECTIONS, simulated_outbursts

MODELS = ["untuned-anfis", "rqga-anfis", "qpso-anfis", "irqga-anfis", "anfis"]


def run_demo(seed: int = 0, progress: bool = False) -> Comparison:
    """The paper's 7 rules, with enough rows and evaluations for its 112 parameters."""
    data = prepare(simulated_outbursts(600, seed), "outburst", classes=CLASSES)
    settings = {"n_rules": 7, "max_evals": 8000, "anfis.monotonic_cst": DIRECTIONS}
    found = compare(data, MODELS, settings, runs=10, seed=seed, progress=progress)
    notes = [*found.notes, WarningNote("these figures describe simulated rows, and no real mine")]
    return replace(found, method=f"simulated rows: {found.method}", notes=notes)
