"""A simulated mill log, in the shape of the pulp paper's data, which is not public."""

import numpy as np
import pandas as pd

PAPERS = [f"paper_{letter}" for letter in "abcdefghij"]
_BRIGHTNESS = np.array([0.82, 0.76, 0.71, 0.66, 0.62, 0.58, 0.55, 0.51, 0.47, 0.42])
_ASH = np.array([19.0, 7.0, 24.0, 11.0, 5.0, 21.0, 9.0, 15.0, 6.0, 13.0])


def true_properties(shares: np.ndarray) -> pd.DataFrame:
    """Of blends given in percent. Absorption mixes linearly, as in Kubelka and Munk's theory."""
    absorption = shares / 100 @ ((1 - _BRIGHTNESS) ** 2 / (2 * _BRIGHTNESS))
    brightness = 100 * (1 + absorption - np.sqrt(absorption**2 + 2 * absorption))
    washed_out = 8e-4 * shares[:, 0] * shares[:, 2]
    return pd.DataFrame({"brightness": brightness, "ash": shares / 100 @ _ASH - washed_out})


def simulated_pulp(recipes: int = 138, readings: int = 20, seed: int = 0) -> pd.DataFrame:
    """Blends of ten waste papers, each read many times. One reading in a hundred is a blunder."""
    rng = np.random.default_rng(seed)
    shares = rng.multinomial(100, rng.dirichlet(np.full(len(PAPERS), 0.7), recipes))
    batches = true_properties(shares) + rng.normal(0, [0.5, 0.2], (recipes, 2))
    table = pd.DataFrame(shares, columns=PAPERS).join(batches)
    table = table.loc[table.index.repeat(readings)].reset_index(drop=True)
    noise = rng.normal(0, 1, (len(table), 2)) + 15 * (rng.random((len(table), 2)) < 0.01)
    table[list(batches)] = (table[list(batches)] + noise * [1.0, 0.4]).round(2)
    return table
