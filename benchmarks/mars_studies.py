"""MARS beside R's earth: `python benchmarks/mars_studies.py speed ROWS`, or `accuracy`.

Needs Linux, and Rscript with the earth package. Accuracy reads the tables in QEVO_DATA.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import RepeatedKFold

from qevo.models import MARSRegressor

DATA = Path(os.environ.get("QEVO_DATA", Path(__file__).parents[2] / "shared" / "data"))

# Reads columns (y, X...), then for each fold's 0/1 column prints what `qevo` returns.
EARTH = """
suppressMessages(library(earth))
given <- commandArgs(TRUE); n <- as.integer(given[2]); p <- as.integer(given[3])
table <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), n)
peak <- function() gsub("[^0-9]", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))
for (fold in (p + 2):ncol(table)) {
  tested <- table[, fold] == 1; X <- table[!tested, 2:(p + 1)]; y <- table[!tested, 1]
  before <- peak()
  seconds <- system.time(model <- earth(X, y, degree = 2))[["elapsed"]]
  after <- peak()
  error <- mean((predict(model, table[tested, 2:(p + 1)]) - table[tested, 1])^2)
  cat(seconds, error, before, after, "\n")
}
"""


def earth(X, y, folds):
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([y, X, *folds]).T.tofile(path := Path(folder, "table"))
        (script := Path(folder, "earth.R")).write_text(EARTH)
        command = ["Rscript", script, path, *map(str, X.shape)]
        return np.loadtxt(subprocess.check_output(command, text=True).splitlines(), ndmin=2).T


def peak():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def qevo(X, y, folds):
    """Each fold's seconds, test MSE, and the process's peak kB before and after the fit."""
    found = []
    for tested in folds:
        rows, before, started = (X[~tested], y[~tested]), peak(), time.perf_counter()
        model = MARSRegressor(max_degree=2).fit(*rows)
        seconds, after = time.perf_counter() - started, peak()
        found.append([seconds, np.mean((model.predict(X[tested]) - y[tested]) ** 2), before, after])
    return np.transpose(found)


def speed(rows):
    """Friedman #1 with noise 1, tested on 20,000 further rows. Memory is the whole process's."""
    X, y = datasets.make_friedman1(int(rows) + 20_000, noise=1, random_state=1)
    folds = [np.arange(len(X)) >= int(rows)] * (7 if int(rows) < 20_000 else 1)
    MARSRegressor().fit(X[:200], y[:200])  # loads the kernels
    for fit in (qevo, earth):
        seconds, errors, before, after = fit(X, y, folds)
        memory = (
            f"{before[0] / 1024:.0f} MB before the fit and {after[0] / 1024:.0f} MB at its peak"
        )
        print(f"{fit.__name__}: {seconds.min():.3f} s, test MSE {errors[0]:.3f}, {memory}")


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
        ours, theirs = (fit(X, np.asarray(y), folds)[1].mean() for fit in (qevo, earth))
        print(f"{name} {X.shape}: {ours / theirs:.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"speed": speed, "accuracy": accuracy}[sys.argv[1]](*sys.argv[2:])
