import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import qevo
from qevo.workflows import fit_table, prepare
from qevo.workflows.pipeline.table_model import TableModel

AMOUNTS = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (60, 4)), columns=list("abcd"))
TABLE = AMOUNTS.assign(strength=AMOUNTS @ [3, 2, 2, 1] - 12 + np.sin(np.arange(60)))


@pytest.mark.parametrize("source", ["model file", "table"])
def test_the_trade_off_stays_within_what_was_measured(source, tmp_path):
    """With nothing in it, the model predicts −12."""
    if source == "table":
        model, table = TableModel(LinearRegression()).fit(AMOUNTS, TABLE.strength), TABLE
    else:
        model, table = tmp_path / "model.qevo", None
        qevo.save(fit_table(prepare(TABLE, "strength"), "mars", repeats=1), model)
    prices, wanted = dict.fromkeys("abcd", 1), {"strength": 30}
    found = qevo.recommend(model, prices=prices, at_least=wanted, table=table, extrapolate=True)
    levels = [one.predicted for one in found.trade_off.recipes]
    ends = TABLE.strength.min(), TABLE.strength.max()
    assert (min(levels), max(levels)) == pytest.approx(ends, abs=0.1)
