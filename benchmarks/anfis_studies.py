"""The accuracy figures in docs/measurements.md.

    python benchmarks/anfis_studies.py accuracy    default ANFIS beside a forest and an SVM
    python benchmarks/anfis_studies.py protocol    the outburst paper's protocol, on rockburst

The real tables are found through QEVO_DATA.
"""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble, model_selection, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qevo.fuzzy import ANFISClassifier, ANFISRegressor, paper_problem
from qevo.models.coverage import OutsideCoverageWarning
from qevo.optim import IRQGA, QPSO, RQGA

DATA = Path(os.environ.get("QEVO_DATA", Path(__file__).parents[2] / "shared" / "data")) / "clean"


def real(name, inputs, target):
    table = pd.read_csv(DATA / f"{name}.csv")
    return table[inputs.split()].to_numpy(float), table[target].to_numpy()


def rockburst():
    return real("rockburst_zhou_246", "sigma_theta_mpa sigma_c_mpa sigma_t_mpa scf wet", "grade")


CLASSIFICATIONS = {
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "rockburst": rockburst,
}
REGRESSIONS = {
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True, scaled=False),
    "auto_mpg": lambda: real(
        "auto_mpg", "cylinders displacement horsepower weight acceleration year origin", "mpg"
    ),
}


def accuracy(names, repeats):
    warnings.simplefilter("ignore", OutsideCoverageWarning)
    print("mean score ± its standard error over the repeats of 5-fold cross-validation")
    for name in names or CLASSIFICATIONS | REGRESSIONS:
        if name in CLASSIFICATIONS:
            table, splitter = CLASSIFICATIONS[name](), model_selection.RepeatedStratifiedKFold
            models = ANFISClassifier(), ensemble.RandomForestClassifier(random_state=0), svm.SVC()
        else:
            table, splitter = REGRESSIONS[name](), model_selection.RepeatedKFold
            svr = TransformedTargetRegressor(svm.SVR(), transformer=StandardScaler())
            models = ANFISRegressor(), ensemble.RandomForestRegressor(random_state=0), svr
        anfis, forest, machine = models
        contenders = {
            "ANFIS": anfis,
            "forest": forest,
            "SVM": make_pipeline(StandardScaler(), machine),
        }
        folds = splitter(n_splits=5, n_repeats=repeats, random_state=2027)
        print(f"{name:10}", end="")
        for label, model in contenders.items():
            scores = model_selection.cross_val_score(model, *table, cv=folds)
            print(f"  {label} {summary(scores.reshape(repeats, 5).mean(axis=1), 3)}", end="")
        print(flush=True)


def protocol(runs=30, max_evals=820):
    optimizers = {
        "IRQGA, qevo's variant": IRQGA(pop_size=20),
        "IRQGA, reconstruction": IRQGA.paper(),
        "QPSO": QPSO(pop_size=20),
        "RQGA": RQGA(pop_size=20),
    }
    X, y = rockburst()
    problem = paper_problem(X, y, n_rules=7)
    print(f"training MSE on {len(y)} rows: mean ± standard error of {runs} runs")
    for budget in (max_evals, 10 * max_evals):
        print(f"\n{budget} evaluations\n{'untuned start':24}{problem.loss(problem.x0)[0]:.4f}")
        for name, optimizer in optimizers.items():
            errors = [problem.search(optimizer, budget, seed).fun for seed in range(runs)]
            print(f"{name:24}{summary(errors, 4)}")


def summary(values, digits):
    return f"{np.mean(values):.{digits}f} ± {pd.Series(values).sem():.{digits}f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["accuracy", "protocol"])
    parser.add_argument("tables", nargs="*", help="for the accuracy study; by default all")
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.study == "accuracy":
        accuracy(arguments.tables, arguments.repeats)
    else:
        protocol()
