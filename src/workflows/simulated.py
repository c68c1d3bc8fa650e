"""Simulated tables in the shape of the outburst and pulp papers' data, which are not public."""

import numpy as np
import pandas as pd

CLASSES = ["none", "ordinary", "severe"]
DIRECTIONS = {
    "gas_content_m3_t": 1,
    "gas_pressure_mpa": 1,
    "porosity_pct": -1,
    "firmness_f": -1,
    "release_velocity_mmhg": 1,
}
PAPERS = [f"paper_{letter}" for letter in "abcdefghij"]
_BRIGHTNESS = np.array([0.82, 0.76, 0.71, 0.66, 0.62, 0.58, 0.55, 0.51, 0.47, 0.42])
_ASH = np.array([19.0, 7.0, 24.0, 11.0, 5.0, 21.0, 9.0, 15.0, 6.0, 13.0])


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


def true_properties(shares: np.ndarray) -> pd.DataFrame:
    """Of blends given in percent. Absorption mixes linearly, as in Kubelka and Munk's theory."""
    absorption = shares / 100 @ ((1 - _BRIGHTNESS) ** 2 / (2 * _BRIGHTNESS))
    brightness = 100 * (1 + absorption - np.sqrt(absorption**2 + 2 * absorption))
    washed_out = 8e-4 * shares[:, 0] * shares[:, 2]
    return pd.DataFrame({"brightness": brightness, "ash": shares / 100 @ _ASH - washed_out})


def simulated_pulp(recipes: int = 138, readings: int = 20, seed: int = 0) -> pd.DataFrame:
    """Blends of ten waste papers, each read many times. One reading in a hundred is an outlier."""
    rng = np.random.default_rng(seed)
    shares = rng.multinomial(100, rng.dirichlet(np.full(len(PAPERS), 0.7), recipes))
    batches = true_properties(shares) + rng.normal(0, [0.5, 0.2], (recipes, 2))
    table = pd.DataFrame(shares, columns=PAPERS).join(batches)
    table = table.loc[table.index.repeat(readings)].reset_index(drop=True)
    noise = rng.normal(0, 1, (len(table), 2)) + 15 * (rng.random((len(table), 2)) < 0.01)
    table[list(batches)] = (table[list(batches)] + noise * [1.0, 0.4]).round(2)
    return table
