"""The figures in docs/measurements.md. The real tables are found through QEVO_DATA.

python benchmarks/recipe_studies.py grid        the SVR's search beside the paper's grid
python benchmarks/recipe_studies.py concrete    R² on folds that keep recipes apart
python benchmarks/recipe_studies.py restarts    searching BP's weights, or restarting
python benchmarks/recipe_studies.py margins     how recommended recipes do in the simulated mill
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from anfis_studies import DATA, REGRESSIONS
from scipy.linalg.lapack import dposv
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ParameterGrid, cross_val_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVR
from sklearn.utils.validation import has_fit_parameter

import qevo
from qevo.models import BPRegressor, MixedKernelSVR
from qevo.models.bp.network import Design, Network
from qevo.models.coverage import OutsideCoverageWarning
from qevo.workflows import fit_table, prepare, simulated_pulp
from qevo.workflows.simulated import PAPERS, true_properties

POWERS = (2.0 ** np.arange(-10, 11)).tolist()
GRID = {"mix": [0.5, 0.7, 0.85, 0.95], "degree": [1, 2, 3], "sigma2": POWERS, "C": POWERS}


class PlainSVR(RegressorMixin, BaseEstimator):
    """The same scaling and kernel around scikit-learn's SVR, and nothing else."""

    def __init__(self, C=1.0, mix=0.5, degree=1, sigma2=1.0):
        self.C, self.mix, self.degree, self.sigma2 = C, mix, degree, sigma2

    def kernel(self, X):
        A, B = (X - self.centre_) / self.unit_, (self.X_ - self.centre_) / self.unit_
        products = A @ B.T
        distances = (A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - 2 * products
        radial = np.exp(-distances / (2 * self.sigma2))
        return self.mix * (products + 1) ** self.degree + (1 - self.mix) * radial

    def scale_by(self, X):
        self.X_, self.centre_, self.unit_ = X, X.mean(axis=0), X.std(axis=0) * np.sqrt(X.shape[1])
        return self

    def fit(self, X, y):
        self.scale_by(X).y_ = y
        self.svr_ = SVR(kernel="precomputed", C=self.C).fit(
            self.kernel(X), (y - y.mean()) / y.std()
        )
        return self

    def predict(self, X):
        return self.svr_.predict(self.kernel(X)) * self.y_.std() + self.y_.mean()


def concrete_table():
    table = pd.read_csv(DATA / "concrete.csv")
    groups, y = table.pop("recipe_id").to_numpy(), table.pop("strength_mpa").to_numpy()
    return table.to_numpy(), y, groups


def small_tables():
    """138 rows of 10 inputs each."""
    pulp = prepare(simulated_pulp(), "brightness", drop="ash", average_repeats=True)
    X, y = REGRESSIONS["diabetes"]()
    return {
        "pulp": (pulp.inputs.to_numpy(float), pulp.y.to_numpy()),
        "diabetes": (X[:138], y[:138]),
    }


def interior_point(K, y, C, epsilon=0.1):
    """The SVR's coefficients and intercept, in a time that, unlike libsvm's, ignores C."""
    signs, n = np.array([[1.0], [-1.0]]), len(y)
    a, floor, ceiling, b = np.full((2, n), C / 2), np.ones((2, n)), np.ones((2, n)), 0.0
    while (gap := np.mean(floor * a + ceiling * (C - a)) / 2) > 1e-6 * min(C, 1):
        aim, stiffness = gap / 20, floor / a + ceiling / (C - a)
        pull = aim / a - aim / (C - a) - epsilon - signs * (K @ (a[0] - a[1]) + b - y)
        give = (1 / stiffness).sum(axis=0)
        wanted = np.column_stack([(signs * pull / stiffness).sum(axis=0) / give, np.ones(n)])
        u, v = dposv(K + np.diag(1 / give), wanted)[1].T
        db = (u.sum() + a[0].sum() - a[1].sum()) / v.sum()
        da = (pull - signs * (K @ (u - db * v) + db)) / stiffness
        moves = da, -da, (aim - floor * da) / a - floor, (aim + ceiling * da) / (C - a) - ceiling
        step = 1 / max(1, -np.min(np.divide(moves, [a, C - a, floor, ceiling])) / 0.99)
        a, b = a + step * da, b + step * db
        floor, ceiling = floor + step * moves[2], ceiling + step * moves[3]
    return a[0] - a[1], b


def least_on_grid(X, y, folds):
    """A candidate stops once its folds so far add up to more than the best one's total."""
    least, best = np.inf, None
    for params in ParameterGrid(GRID):
        total, model = 0.0, PlainSVR(**params)
        for fitted, tested in folds:
            K, mean, spread = model.scale_by(X[fitted]).kernel(X), y[fitted].mean(), y[fitted].std()
            weights, b = interior_point(K[fitted], (y[fitted] - mean) / spread, model.C)
            total += np.mean((mean + spread * (K[tested] @ weights + b) - y[tested]) ** 2)
            if total >= least:
                break
        least, best = (total, model) if total < least else (least, best)
    confirmed = -cross_val_score(best, X, y, cv=folds, scoring="neg_mean_squared_error").mean()
    return f"{least / len(folds):.5g} at {best}; libsvm gives {confirmed:.5g} there"


def grid(options):
    every = list(ParameterGrid(GRID))
    sample = np.random.default_rng(0).choice(every, options.sample, replace=False)
    for name, (X, y) in small_tables().items():
        if options.only and name not in options.only:
            continue
        folds = list(KFold(5, shuffle=True, random_state=0).split(X))
        if not options.sample:
            print(f"{name}: the grid's least error is {least_on_grid(X, y, folds)}")
            continue
        candidates = [{key: [value] for key, value in one.items()} for one in sample]
        search = GridSearchCV(PlainSVR(), candidates, cv=folds, scoring="neg_mean_squared_error")
        seconds = timed(search.fit, X, y) * len(every) / len(sample)
        print(f"{name}: GridSearchCV would take {seconds:.0f} s")
        MixedKernelSVR(optimizer="auto", max_evals=5).fit(X, y)  # loads the optimiser
        for seed in range(options.seeds):
            model = MixedKernelSVR(
                optimizer="auto", cv=folds, scaling="standard", random_state=seed
            )
            print(f"  qevo: {timed(model.fit, X, y):.2f} s, error {model.cv_error_:.5g}")


def timed(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def concrete(options):
    X, y, groups = concrete_table()
    models = {
        "svr": MixedKernelSVR(optimizer="auto"),
        "untuned-svr": MixedKernelSVR(),
        "bp": BPRegressor(),
        "forest": RandomForestRegressor(random_state=0),
        "mlp": make_pipeline(
            StandardScaler(), MLPRegressor(max_iter=1000, learning_rate_init=0.01, random_state=0)
        ),
    }
    for name in options.only or models:
        model, scores, started = models[name], [], time.process_time()
        for seed in range(10, 10 + options.seeds):
            predicted = np.empty(len(y))
            for fitted, tested in GroupKFold(5, shuffle=True, random_state=seed).split(
                X, y, groups
            ):
                extra = {"groups": groups[fitted]} if has_fit_parameter(model, "groups") else {}
                predicted[tested] = model.fit(X[fitted], y[fitted], **extra).predict(X[tested])
            scores.append(r2_score(y, predicted))
        seconds = (time.process_time() - started) / (5 * options.seeds)
        print(f"{name}: R² {np.mean(scores):.3f} {np.round(scores, 3)}, {seconds:.2f} s a fit")


def restarts(options):
    """One search and its refinement, then as many plain starts as fit in the same time."""
    tables = {"concrete": concrete_table(), "auto_mpg": REGRESSIONS["auto_mpg"]()}
    records = []
    for name, (X, y, *groups) in (tables | {"pulp": small_tables()["pulp"]}).items():
        Z, Y = scale(X), scale(y)[:, None]
        for seed in range(options.seeds):
            rng = np.random.default_rng(seed)
            tested = rng.random(len(y))[groups[0] if groups else slice(None)] < 0.25
            for units in (5, 50):
                fit, test = (
                    Network.on(
                        Z[rows], Y[rows], np.ones(rows.sum()), Design("tanh", units, alpha), False
                    )
                    for rows, alpha in [(~tested, 0.3), (tested, 0.0)]
                )
                for optimizer in options.only or ["irqga", "cmaes"]:
                    problem = fit.problem(fit.start(rng))
                    problem.search(optimizer, 30, seed)  # loads the optimiser
                    started = time.process_time()
                    searched = fit.descend(problem.search(optimizer, 2000, seed).x, 300)[0]
                    deadline, found = 2 * time.process_time() - started, []
                    while True:
                        x = fit.descend(fit.start(rng), 300)[0]
                        if found and time.process_time() > deadline:
                            break
                        found.append(x)
                    both = [searched, found[problem.loss(found).argmin()]]
                    ratios = [np.divide(*side.problem(x).loss(both)) for side in (fit, test)]
                    records.append((optimizer, units, name, len(found), *ratios))
    table = pd.DataFrame(records, columns=["optimizer", "units", "table", "starts", "fit", "test"])
    print("the searched network's loss over the best restart's; below 1 the search won")
    print(table.groupby(["optimizer", "units", "table"]).median().round(3))
    print(f"median {table[['fit', 'test']].median().to_dict()}")
    print(f"won {(table[['fit', 'test']] < 1).sum().to_dict()} of {len(table)}")


def margins(options):
    """The true brightness of the cheapest blend of at least 62, less 62, in each seed's mill."""
    prices = dict(zip(PAPERS, [30, 22, 21, 15, 14, 11, 10, 9, 7, 6], strict=True))
    asked, records = {"prices": prices, "at_least": {"brightness": 62}, "total": 100}, []
    for seed in range(10, 10 + options.seeds):
        data = prepare(simulated_pulp(seed=seed), "brightness", drop="ash", average_repeats=True)
        for kind in options.only or ["anfis", "svr", "bp", "mars", "forest"]:
            model = fit_table(data, kind, repeats=1)
            for name, margin in {"none": 0, "default": None}.items():
                found = qevo.recommend(model, **asked, margin=margin, trade_off="none")
                truth = true_properties(np.array([list(found.recipe.values())])).brightness[0]
                records.append((kind, name, truth >= 62, truth - 62, found.cost))
    table = pd.DataFrame(records, columns=["model", "margin", "met", "excess", "cost"])
    wanted = {"met": "sum", "excess": ["min", "median"], "cost": "mean"}
    print(table.groupby(["model", "margin"], sort=False).agg(wanted).round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("study", choices=["grid", "concrete", "restarts", "margins"])
    parser.add_argument("only", nargs="*", help="some of its tables, models or optimisers")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sample", type=int, default=300, help="of the grid; 0 finds its best")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", OutsideCoverageWarning)
    globals()[arguments.study](arguments)
