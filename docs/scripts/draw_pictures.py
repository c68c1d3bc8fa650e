"""Redraw the manual's pictures from simulated tables: `python docs/scripts/draw_pictures.py`.

Needs the `lstm` extra, and `chromium` on the PATH for the picture of a report.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

from qevo.fuzzy import plot_memberships, plot_surface
from qevo.workflows import fit_table, forecast_table, model_report, prepare, simulated_outbursts
from qevo.workflows.simulated import CLASSES, DIRECTIONS

IMAGES = Path(__file__).parents[1] / "images"


def simulated_furnace():
    """800 hours in which NOx follows the load and the oxygen, with a delay."""
    rng = np.random.default_rng(0)
    hours = pd.date_range("2024-03-01", periods=800, freq="h")
    load = 70 + 15 * np.sin(2 * np.pi * hours.hour / 24) + rng.normal(0, 5, len(hours))
    history = pd.DataFrame({"time": hours, "load": load, "oxygen": rng.normal(7, 1, len(hours))})
    formed = history["load"] ** 2 / 100 + 4 * history["oxygen"]
    return history.assign(nox=formed.ewm(halflife=2).mean().shift(1) + rng.normal(0, 1, len(hours)))


def photograph(report, picture):
    """Save the top of a report's page, as a browser shows it."""
    with TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        report.save(page)
        browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars"]  # our own page
        window = ["--window-size=1000,1310", f"--screenshot={picture}"]
        subprocess.run([*browser, *window, page.as_uri()], check=True, capture_output=True)


def main():
    data = prepare(simulated_outbursts(), "outburst", classes=CLASSES)
    model = fit_table(data, "anfis", {"monotonic_cst": DIRECTIONS})
    ordinary = fit_table(data, "anfis", {"monotonic_cst": None}, repeats=1)
    photograph(model_report(model), IMAGES / "report.png")
    figures = {
        "memberships": plot_memberships(ordinary),
        "surface": plot_surface(model, "gas_pressure_mpa", "firmness_f"),
        "forecast": forecast_table(simulated_furnace(), "nox", {"horizon": 6}).plot(),
    }
    for name, figure in figures.items():
        figure.savefig(IMAGES / f"{name}.png", dpi=110)
    for picture in IMAGES.glob("*.png"):  # a palette makes each file a third of the size
        Image.open(picture).convert("RGB").quantize().save(picture, optimize=True)


if __name__ == "__main__":
    main()
