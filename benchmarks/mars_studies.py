"""MARS's accuracy beside R's earth: `python benchmarks/mars_studies.py`.

Needs Rscript with the earth package, and the tables in QEVO_DATA.
"""

import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import RepeatedKFold

from qevo.models import MARSRegressor

DATA = Path(os.environ.get("QEVO_DATA", Path(__file__).parents[2] / "shared" / "data"))

# Reads columns (y, X...), then for each fold's 0/1 column prints its test MSE.
EARTH = """
suppressMessages(library(earth))
given <- commandArgs(TRUE); n <- as.integer(given[2]); p <- as.integer(given[3])
table <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), n)
for (fold in (p + 2):ncol(table)) {
  tested <- table[, fold] == 1; X <- table[!tested, 2:(p + 1)]; y <- table[!tested, 1]
  model <- earth(X, y, degree = 2)
  cat(mean((predict(model, table[tested, 2:(p + 1)]) - table[tested, 1])^2), "\n")
}
"""


def earth(X, y, folds):
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([y, X, *folds]).T.tofile(path := Path(folder, "table"))
        (script := Path(folder, "earth.R")).write_text(EARTH)
        command = ["Rscript", script, path, *map(str, X.shape)]
        return np.loadtxt(subprocess.check_output(command, text=True).splitlines())


def qevo(X, y, folds):
    errors = (MARSRegressor().fit(X[~f], y[~f]).predict(X[f]) - y[f] for f in folds)
    return np.array([np.mean(error**2) for error in errors])


def real(name, target, drop=(), step=1):
    table = pd.read_csv(DATA / name).drop(columns=list(drop)).select_dtypes("number").dropna()
    y = table.pop(target)
    return table.to_numpy(float)[::step], y.to_numpy(float)[::step]


def accuracy():
    """Test MSE as a share of earth's, over three repeats of five folds, with default settings."""
    octane = pd.read_csv(DATA / "clean/octane_325.csv")
    tables = {
        "ozone": real("../reference/earth/ozone1.csv", "O3"),
        "concrete": real("clean/concrete.csv", "strength_mpa", ["recipe_id"]),
        "auto_mpg": real("clean/auto_mpg.csv", "mpg"),
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "gas_turbine_nox": real("clean/gas_turbine_nox.csv", "nox", step=20),
        "diamonds": real("clean/diamonds.csv", "price", step=20),
        # The defaults were chosen without the tables from here on.
        "air_quality": real("clean/air_quality.csv", "nox_gt"),
        "mackey_glass": real("clean/mackey_glass_jang.csv", "x_t_plus_6"),
        "rockburst": real("clean/rockburst_zhou_246.csv", "grade"),
        "octane": (
            octane.filter(regex="^(feed|spent|regen)_").to_numpy(),
            octane.product_ron.array,
        ),
        "friedman2": datasets.make_friedman2(500, noise=125, random_state=0),
        "friedman3": datasets.make_friedman3(500, noise=0.1, random_state=0),
    }
    for name, (X, y) in tables.items():
        splits = RepeatedKFold(n_splits=5, n_repeats=3, random_state=0).split(X)
        folds = [np.isin(np.arange(len(X)), tested) for _, tested in splits]
        ours, theirs = (fit(X, np.asarray(y), folds).mean() for fit in (qevo, earth))
        print(f"{name} {X.shape}: {ours / theirs:.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    accuracy()
