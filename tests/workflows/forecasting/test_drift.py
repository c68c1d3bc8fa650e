import numpy as np
import pandas as pd

from qevo.workflows import forecast_table, predict_table
from qevo.workflows.forecasting.drift import interval_note


def test_predict_counts_what_the_intervals_held_and_names_a_drift():
    noise = np.random.default_rng(0).normal(size=900)
    table = pd.DataFrame({"t": pd.date_range("2024", periods=900, freq="h"), "y": 50 + noise})
    settings = {"window": 4, "hidden_size": 2, "max_epochs": 1, "horizon": 2}
    model = forecast_table(table[:600], "y", settings, variants="lstm").model
    for spread, drifted in (1, False), (2.5, True):
        table.loc[600:, "y"] = 50 + spread * noise[600:]
        found = predict_table(model, table)
        ends = found.table[["low +2", "high +2"]].shift(2)
        held = table["y"].between(ends["low +2"], ends["high +2"])[600:].sum()
        assert found.scores["intervals"]["held"][-1] == held
        assert f"90% intervals held {held} of 300 scored targets" in found.notes[-1]
        assert ("has drifted" in found.notes[-1]) == drifted


def test_a_steady_plant_is_seldom_said_to_drift():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(500):
        ahead, before, after = rng.choice([1, 6]), *rng.integers(20, 500, 2)
        errors = np.abs(
            np.convolve(rng.normal(size=before + after + ahead), np.ones(ahead), "valid")
        )
        held = (errors[before:][:after] <= np.quantile(errors[:before], 0.9)).sum()
        intervals = {"level": 0.9, "ahead": [ahead], "held": [held], "targets": [after]}
        alarms += "drifted" in interval_note(intervals, before)
    assert alarms <= 5
