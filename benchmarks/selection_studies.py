"""The octane paper: `python benchmarks/selection_studies.py TARGET`.

Variables are ranked against product_sulfur and TARGET, which is product_ron or ron_loss.
Needs the real tables, through QEVO_DATA.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from qevo.models import ForestRegressor, GreyMICSelector, SigmaClipper

DATA = Path(os.environ.get("QEVO_DATA", Path(__file__).parents[2] / "shared" / "data"))
OUTPUTS = ["product_sulfur", "product_ron", "ron_loss"]


def octane_table():
    table = pd.read_csv(DATA / "clean" / "octane_325.csv").drop(columns=["sample_id", "time"])
    return table.drop(columns=OUTPUTS), table[OUTPUTS]


def octane(ranked_for="product_ron"):
    """The paper's steps, each fitted to the 228 training rows of a fresh split."""
    X, Y = octane_table()
    ranges = pd.read_csv(DATA / "clean" / "octane_variable_ranges.csv", index_col="column")
    selector = GreyMICSelector(
        groups={"property": ["feed_*", "spent_*", "regen_*"]},
        quota={"property": 6, "other": [20, 24]},
        ranges=dict(zip(ranges.index, ranges[["lower", "upper"]].to_numpy(), strict=True)),
        max_features=30,
    )
    steps, found = make_pipeline(SigmaClipper(), selector).set_output(transform="pandas"), []
    for train, test in ShuffleSplit(30, test_size=97, random_state=0).split(X):
        started, known, truth = time.perf_counter(), Y.iloc[train], Y.iloc[test]
        rows = steps.fit_transform(X.iloc[train], known[["product_sulfur", ranked_for]])
        forest = ForestRegressor(n_estimators=50).fit(rows, known.product_ron)
        seconds, new = time.perf_counter() - started, steps.transform(X.iloc[test])
        feed = X.feed_ron.iloc[test]
        loss = ForestRegressor(n_estimators=50).fit(rows, known.ron_loss).predict(new)
        others = {"SVR": SVR(), "one tree": DecisionTreeRegressor(random_state=0)}
        octanes = {"forest": forest.predict(new)} | {
            name: make_pipeline(MinMaxScaler(), model).fit(rows, known.product_ron).predict(new)
            for name, model in others.items()
        }
        octanes["feed less a constant"] = feed - known.ron_loss.mean()
        octanes["feed less the forest's loss"] = feed - loss
        found.append(
            {f"R², {name}": r2_score(truth.product_ron, p) for name, p in octanes.items()}
            | {"R² on the loss, forest": r2_score(truth.ron_loss, loss), "kept": rows.shape[1]}
            | {"feed_ron kept": float("feed_ron" in rows), "MIC pairs": selector.n_pairs_}
            | {"seconds to select and fit": seconds}
        )
    print(pd.DataFrame(found).agg(["mean", "std", "median", "min", "max"]).T.round(3))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    octane(*sys.argv[1:])
