"""Forecast a simulated furnace's NOx three hours ahead. Needs the lstm extra."""

import numpy as np
import pandas as pd

import qevo
from qevo.workflows import forecast_table

rng = np.random.default_rng(0)
hours = pd.date_range("2024-03-01", periods=800, freq="h")
load = 70 + 15 * np.sin(2 * np.pi * hours.hour / 24) + rng.normal(0, 5, len(hours))
history = pd.DataFrame({"time": hours, "load": load, "oxygen": rng.normal(7, 1, len(hours))})
formed = history["load"] ** 2 / 100 + 4 * history["oxygen"]
history["nox"] = formed.ewm(halflife=2).mean().shift(1) + rng.normal(0, 1, len(hours))
history.loc[rng.choice(700, 30), "nox"] = np.nan

found = forecast_table(history[:750], "nox", {"horizon": 3, "window": 6, "max_epochs": 10})
for table in found.tables():
    print(table.to_text(), end="\n\n")

qevo.save(found.model, "nox.qevo")
print(qevo.load("nox.qevo").next_values(history).round(1))  # fifty hours later
