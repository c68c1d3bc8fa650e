"""`qevo demo`: the paper's comparison on a simulated table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..reporting.report import WARNING
from .comparison import Comparison, compare
from .dataset import prepare

CLASSES = ["none", "ordinary", "severe"]
MODELS = ["untuned-anfis", "rqga-anfis", "qpso-anfis", "irqga-anfis", "anfis"]


def simulated_outbursts(n_rows: int = 84, seed: int = 0) -> pd.DataFrame:
    """A made-up table with the paper's five inputs and three classes. It describes no real mine.

    Danger rises with gas content, pressure and release velocity, most of all in soft coal, and
    falls with porosity. The classes are cut from it in the paper's shares, 30 : 29 : 25.
    """
    rng = np.random.default_rng(seed)
    gassy, soft, *own = rng.standard_normal((8, n_rows))
    content, pressure = 0.8 * gassy + 0.6 * own[0], 0.7 * gassy + 0.7 * own[1]
    porosity, velocity = own[2], 0.6 * soft + 0.8 * own[3]
    danger = content + pressure + 0.6 * velocity + soft - 0.4 * porosity + 0.5 * own[4]
    danger += 0.6 * np.maximum(pressure, 0) * soft
    levels = np.searchsorted(np.quantile(danger, [30 / 84, 59 / 84]), danger)
    return pd.DataFrame(
        {
            "gas_content_m3_t": (11 * np.exp(0.25 * content)).round(1),
            "gas_pressure_mpa": (1.3 * np.exp(0.45 * pressure)).round(2),
            "porosity_pct": (5 * np.exp(0.2 * porosity)).round(1),
            "firmness_f": (0.42 * np.exp(-0.35 * soft)).round(2),
            "release_velocity_mmhg": (11 * np.exp(0.35 * velocity)).round(1),
            "outburst": np.array(CLASSES)[levels],
        }
    )


def run_demo(seed: int = 0, progress: bool = False) -> Comparison:
    """The paper's 7 rules, with enough rows and evaluations for its 112 parameters."""
    data = prepare(simulated_outbursts(600, seed), "outburst", classes=CLASSES)
    found = compare(
        data, MODELS, {"n_rules": 7, "max_evals": 8000}, runs=10, seed=seed, progress=progress
    )
    notes = [*found.notes, f"{WARNING}these figures describe simulated rows, and no real mine"]
    return replace(found, method=f"simulated rows: {found.method}", notes=notes)
