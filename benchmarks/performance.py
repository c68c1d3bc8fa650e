"""The model speeds in docs/measurements.md: `python benchmarks/performance.py [PATTERN ...]`.

A pattern such as "fit svr*" chooses jobs by name. `--list` names them, `--alone` leaves out the
peers, and `--size 0` or `1` runs only the usual or the larger size. Needs Linux, GNU time, the
`peers` and `lstm` extras, Rscript with earth, a Python with minepy in MINEPY_PYTHON, and diamonds
through QEVO_DATA.

Times are processor time on one core. With `--against FOLDER`, the commands are timed by the clock
on every core, beside those of the qevo that PYTHONPATH=FOLDER gives. Run it twice: once compiles.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from copy import deepcopy
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import anfis_toolbox
import joblib
import numpy as np
import optuna
import pandas as pd
from anfis_studies import DATA
from costs import Cost, of_call, of_program
from sklearn import compose, ensemble, feature_selection, metrics, neural_network, svm
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits
from tuning_studies import MACHINE, TREE, tpe

import qevo
from qevo import fuzzy, models, workflows

SCRATCH = tempfile.TemporaryDirectory()
FOLDER, PLAIN = Path(SCRATCH.name), Path(__file__).with_name("plain_commands.py")
USUAL, ROWS, MANY, ONE = 1000, (1000, 10_000), (100_000, 1_000_000), ("array", "DataFrame")
WALL = False
INPUTS = ["rw", "r", "Tu", "Hu", "Tl", "Hl", "L", "Kw"]


class Job(NamedTuple):
    """Each side takes a size and returns its `Cost`."""

    name: str
    sizes: tuple
    ours: Callable
    peer_name: str = "no peer"
    peer: Callable | None = None


def boreholes(n_rows, seed=0):
    """Harper and Gupta's water flow through a borehole, with 5% noise, in about standard units."""
    rng = np.random.default_rng(seed)
    low = np.array([0.05, 100, 63_070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50_000, 115_600, 1110, 116, 820, 1680, 12_045])
    X = rng.uniform(-1.7, 1.7, (n_rows, 8))
    rw, r, Tu, Hu, Tl, Hl, L, Kw = (low + (high - low) * (X / 3.4 + 0.5)).T
    reach = np.log(r / rw)
    flow = 2 * np.pi * Tu * (Hu - Hl) / reach / (1 + 2 * L * Tu / (reach * rw**2 * Kw) + Tu / Tl)
    return X, (flow * rng.normal(1, 0.05, n_rows) - 78) / 46


def examples(model, n_rows, seed=0):
    X, y = boreholes(n_rows, seed)
    return X, np.digitize(y, [-0.6, 0.4]) if "Classifier" in type(model).__name__ else y


def table(n_rows, seed=0):
    X, y = boreholes(n_rows, seed)
    return pd.DataFrame(X.round(4), columns=INPUTS).assign(flow=y.round(4))


def sensors(n_columns, n_rows=500):
    """Readings of 30 hidden quantities, and a target `flow` that follows five of them."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(n_rows, 30))
    X = np.tanh(hidden @ rng.normal(size=(30, n_columns)) ** 5 / 30)
    X = pd.DataFrame(X + rng.normal(0, 0.1, X.shape)).add_prefix("s").round(4)
    return X.assign(flow=hidden[:, :5].sum(axis=1))


def history(n_rows):
    """Hourly rows whose flow follows its own past and the hour before's inputs."""
    rows = table(n_rows).set_axis(pd.date_range("2020", periods=n_rows, freq="h", name="time"))
    return rows.assign(flow=rows.flow.shift(fill_value=0).ewm(alpha=0.4).mean().round(4))


def parted(rows):
    return rows.drop(columns="flow"), rows.flow


def calling(function, arguments):
    """A side that times `function(*arguments(size))`, after a small call that loads its code."""

    def side(size):
        function(*arguments(200))
        return of_call(partial(function, *arguments(size)))

    return side


def fitting(model, n_rows, most=10**6):
    if n_rows > most:
        return fitting(model, most).times(n_rows / most)
    X, y = examples(model, 2000, seed=1)
    measure = metrics.r2_score if y.dtype == float else metrics.accuracy_score
    deepcopy(model).fit(*examples(model, 60))
    rows = examples(model, n_rows)
    return of_call(lambda: deepcopy(model).fit(*rows), lambda fit: measure(y, fit.predict(X)))


@cache
def fitted(model, named=False):
    X, y = examples(model, USUAL)
    return deepcopy(model).fit(pd.DataFrame(X, columns=INPUTS) if named else X, y)


def predicting(model, size, most=10**6):
    """A peer that is slow or hungry predicts `most` rows, and its time is scaled up."""
    n_rows, named = 1 if size in ONE else size, size == "DataFrame"
    X, predict = boreholes(min(n_rows, most), seed=1)[0], fitted(model, named).predict
    X = pd.DataFrame(X, columns=INPUTS) if named else X
    predict(X[:1])
    cost = of_call(lambda: predict(X))
    return cost if n_rows <= most else cost.times(n_rows / most)


EARTH = """
suppressMessages(library(earth))
given <- commandArgs(TRUE); table <- matrix(readBin(given[1], "double", 1e8), ncol = 9)
fitted <- seq_len(as.integer(given[2])); repeats <- as.integer(given[4])
X <- table[fitted, 1:8]; y <- table[fitted, 9]; new <- table[-fitted, , drop = FALSE]
rows <- new[, 1:8, drop = FALSE]; model <- earth(X[1:200, ], y[1:200], degree = 2)
call <- function() model <<- earth(X, y, degree = 2)
if (given[3] == "predict") { call(); call <- function() predict(model, rows) }
peak <- function() grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
invisible(gc()); cat("5", file = "/proc/self/clear_refs"); before <- peak()
seconds <- sum(system.time(for (i in 1:repeats) call())[1:2]) / repeats
kilobytes <- diff(as.numeric(gsub("[^0-9]", "", c(before, peak()))))
cat(seconds, kilobytes / 1024, 1 - mean((predict(model, rows) - new[, 9])^2) / var(new[, 9]))
"""


def earth(verb, size):
    n_fitted, n_new = (size, 2000) if verb == "fit" else (USUAL, 1 if size in ONE else size)
    rows = [np.column_stack(boreholes(n, seed)) for seed, n in enumerate([n_fitted, n_new])]
    np.vstack(rows).T.tofile(FOLDER / "rows")
    (FOLDER / "earth.R").write_text(EARTH)
    repeats = 300 if size in ONE else 1
    command = ["Rscript", FOLDER / "earth.R", FOLDER / "rows", str(n_fitted), verb, str(repeats)]
    seconds, megabytes, score = subprocess.check_output(command).split()
    memory = float(megabytes) if repeats == 1 else None
    return Cost(float(seconds), memory, float(score) if verb == "fit" else None)


def toolbox(kind, **settings):
    """Sixteen rules of its grid, as the whole has 6,561, and epochs enough for a fair score."""
    rules = np.random.default_rng(0).integers(2, size=(16, 8)).tolist()
    return kind(n_mfs=2, rules=list(map(tuple, rules)), random_state=0, **settings)


ONE_NETWORK = {"hidden_layer_sizes": (50,), "solver": "lbfgs", "max_iter": 300, "tol": 0}
PAIRS = {
    "anfis": (
        fuzzy.ANFISRegressor(),
        "anfis-toolbox",
        toolbox(anfis_toolbox.ANFISRegressor, epochs=10),
    ),
    "anfis classes": (
        fuzzy.ANFISClassifier(),
        "anfis-toolbox",
        toolbox(anfis_toolbox.ANFISClassifier, epochs=300, learning_rate=0.05),
    ),
    "svr": (models.MixedKernelSVR(mix=0), "SVR", svm.SVR(C=4, gamma=1 / 16)),
    "bp": (models.BPRegressor(), "MLPRegressor", neural_network.MLPRegressor(random_state=0)),
    "bp classes": (
        models.BPClassifier(),
        "MLPClassifier",
        neural_network.MLPClassifier(random_state=0),
    ),
    "bp, one network": (
        models.BPRegressor(activation="tanh", alpha=1, n_networks=1),
        "MLPRegressor, alike",
        neural_network.MLPRegressor(activation="tanh", alpha=1, random_state=0, **ONE_NETWORK),
    ),
    "forest": (
        models.ForestRegressor(),
        "RandomForestRegressor",
        ensemble.RandomForestRegressor(random_state=0),
    ),
    "forest classes": (
        models.ForestClassifier(),
        "RandomForestClassifier",
        ensemble.RandomForestClassifier(random_state=0),
    ),
    "mars": (models.MARSRegressor(), "earth", None),
}


def estimator_jobs():
    for name, (ours, peer_name, peer) in PAIRS.items():
        most = 100_000 if peer_name in ("SVR", "anfis-toolbox") else 10**6
        fit = partial(fitting, peer, most=17_000) if peer_name != "earth" else partial(earth, "fit")
        predict = (
            partial(predicting, peer, most=most)
            if peer_name != "earth"
            else partial(earth, "predict")
        )
        yield Job(f"fit {name}", ROWS, partial(fitting, ours), peer_name, fit)
        if name in ("anfis", "mars"):
            yield Job(
                f"fit {name}, large", (17_000, 170_000), partial(fitting, ours), peer_name, fit
            )
        yield Job(f"one row {name}", ONE, partial(predicting, ours), peer_name, predict)
        yield Job(f"predict {name}", MANY, partial(predicting, ours), peer_name, predict)


def optuna_search(model, space, budget, n_rows):
    (X, y), tested = boreholes(n_rows), boreholes(2000, seed=1)
    tried = []

    def score(params):
        tried.append(params)
        return cross_val_score(model.set_params(**params), X, y).mean()

    def search():
        best = np.argmax(tpe(score, space, budget, 0)) - budget
        return model.set_params(**tried[best]).fit(X, y)

    return of_call(search, lambda best: best.score(*tested))


def tuning_jobs():
    radial, tree = (
        {name: MACHINE[name] for name in ("C", "gamma")},
        DecisionTreeRegressor(random_state=0),
    )
    for name, ours, *theirs in [
        ("tuned svr", models.MixedKernelSVR(optimizer="auto", max_evals=60), svm.SVR(), radial, 60),
        (
            "EvolutionSearchCV",
            models.EvolutionSearchCV(tree, TREE, max_evals=50),
            deepcopy(tree),
            TREE,
            50,
        ),
    ]:
        yield Job(
            f"fit {name}",
            (200, 2000),
            partial(fitting, ours),
            "Optuna",
            partial(optuna_search, *theirs),
        )


MINEPY = """
import sys, time, numpy, minepy
mine, pairs = minepy.MINE(alpha=0.6, c=15, est="mic_approx"), numpy.load(sys.argv[1])
started = time.process_time()
for x, y in pairs:
    mine.compute_score(x, y)
print((time.process_time() - started) / len(pairs))
"""


def minepy(columns):
    """Every pair's time, from at most 45 of them."""
    pairs = np.transpose(np.triu_indices(len(columns), 1))
    np.save(
        FOLDER / "pairs.npy", np.asarray(columns)[np.random.default_rng(0).permutation(pairs)[:45]]
    )
    command = [os.environ["MINEPY_PYTHON"], "-c", MINEPY, FOLDER / "pairs.npy"]
    return Cost(float(subprocess.check_output(command)) * len(pairs), None, scaled=len(pairs) > 45)


def selection_jobs():
    def pair(n_rows):
        return sensors(2, n_rows).to_numpy().T[:2]

    def wide(n_columns):
        return parted(sensors(n_columns))

    matrix = calling(
        partial(models.mic_matrix, workers=1), lambda n: wide(5 if n == 200 else n)[:1]
    )
    by_information = calling(feature_selection.mutual_info_regression, wide)
    yield Job("mic, rows", ROWS, calling(models.mic, pair), "minepy", lambda n: minepy(pair(n)))
    yield Job("mic_matrix, columns", (15, 150), matrix, "minepy", lambda n: minepy(wide(n)[0].T))
    yield Job("grey_relational_grades", MANY, calling(models.grey_relational_grades, boreholes))
    selecting = calling(models.GreyMICSelector().fit, wide)
    yield Job(
        "GreyMICSelector, columns", (400, 4000), selecting, "mutual_info_regression", by_information
    )
    clipping, scaling = (
        calling(step.fit_transform, boreholes) for step in (models.SigmaClipper(), StandardScaler())
    )
    yield Job("SigmaClipper", MANY, clipping, "StandardScaler", scaling)
    filling = calling(partial(models.fill_gaps, width=3), lambda n: [gappy(n).to_numpy()])
    yield Job("fill_gaps", MANY, filling, "pandas", calling(pandas_fill, lambda n: [gappy(n)]))


def gappy(n_rows):
    return table(n_rows).mask(np.random.default_rng(1).random((n_rows, 9)) < 0.02)


def pandas_fill(rows):
    return rows.fillna(rows.rolling(3, min_periods=1).mean().ffill(limit=5))


def lagged_ridge(X, y):
    lags = np.lib.stride_tricks.sliding_window_view(np.column_stack([X, y]), 24, axis=0)[:-1]
    return RidgeCV().fit(lags.reshape(len(lags), -1), y[24:])


def forecasting_jobs():
    def series(n_rows):
        return parted(history(n_rows))

    @cache
    def trained(kind):
        return kind().fit(*series(USUAL))

    def forecasting(kind):
        return calling(lambda X, y: trained(kind).predict(X, y), series)

    ridge, lstm = models.RidgeForecaster, models.LSTMForecaster
    yield Job(
        "fit ridge forecaster",
        ROWS,
        calling(ridge().fit, series),
        "RidgeCV",
        calling(lagged_ridge, series),
    )
    yield Job("fit lstm forecaster", ROWS, calling(lstm().fit, series))
    yield Job(
        "compare_widths, ridge", ROWS, calling(partial(models.compare_widths, ridge()), series)
    )
    for name, kind in [("ridge", ridge), ("lstm", lstm)]:
        yield Job(f"one window {name} forecaster", (24,), forecasting(kind))
        yield Job(f"predict {name} forecaster", MANY, forecasting(kind))


def with_text(n_rows, seed=0):
    return parted(table(n_rows, seed).assign(seam=np.resize(["upper", "middle", "lower"], n_rows)))


@cache
def saved(kind, n_rows=USUAL):
    path, data = FOLDER / f"{kind}{n_rows}.qevo", workflows.prepare(table(n_rows), "flow")
    qevo.save(workflows.fit_table(data, kind, folds=2, repeats=1), path)
    return path


def file_jobs():
    @cache
    def grown(kind, n_rows):
        return kind(random_state=0).fit(*boreholes(n_rows))

    def storing(save, load, kind):
        def written(n_rows):
            save(grown(kind, n_rows), path)
            return [path]

        path = FOLDER / "forest"
        return calling(save, lambda n: (grown(kind, n), path)), calling(load, written)

    ours = storing(qevo.save, qevo.load, models.ForestRegressor)
    theirs = storing(joblib.dump, joblib.load, ensemble.RandomForestRegressor)
    for name, *sides in zip(["save", "load"], ours, theirs, strict=True):
        yield Job(f"{name} a forest", ROWS, sides[0], "joblib", sides[1])

    @cache
    def anfis(n_rules):
        settings = {"n_rules": min(n_rules, 80), "scaling": "standard", "optimizer": None}
        model = fuzzy.ANFISRegressor(**settings, refine=False).fit(*boreholes(USUAL))
        fuzzy.write_fis(model, path := FOLDER / f"{n_rules}.fis")
        return model, path

    yield Job("write_fis, rules", (8, 80), calling(fuzzy.write_fis, anfis))
    yield Job("read_fis, rules", (8, 80), calling(fuzzy.read_fis, lambda n: anfis(n)[1:]))
    yield Job(
        "describe_rules, rules", (8, 80), calling(fuzzy.describe_rules, lambda n: anfis(n)[:1])
    )
    yield Job(
        "explain_row, rules",
        (8, 80),
        calling(fuzzy.explain_row, lambda n: (anfis(n)[0], np.zeros(8))),
    )


def table_model_jobs():
    @cache
    def loaded():
        model = workflows.TableModel(PAIRS["bp, one network"][0]).fit(*with_text(USUAL))
        qevo.save(model, FOLDER / "table.qevo")
        return qevo.load(FOLDER / "table.qevo")

    @cache
    def pipeline():
        steps = compose.make_column_transformer(
            (OneHotEncoder(), ["seam"]), remainder=StandardScaler()
        )
        return make_pipeline(steps, deepcopy(PAIRS["bp, one network"][2])).fit(*with_text(USUAL))

    ours, theirs = (
        calling(lambda X, model=model: model().predict(X), lambda n: with_text(n, 1)[:1])
        for model in (loaded, pipeline)
    )
    yield Job("one row of a loaded table model", (1,), ours, "Pipeline", theirs)
    yield Job("predict a loaded table model", MANY, ours, "Pipeline", theirs)

    def recommending(n_rows):
        options = {"prices": dict.fromkeys(INPUTS, 1.0), "at_least": {"flow": 1.0}}
        qevo.recommend(path := saved("anfis", n_rows), **options)
        return of_call(lambda: qevo.recommend(path, **options))

    yield Job("recommend", (200, 2000), recommending)


def command(line, rows=table):
    """In `line`, TABLE is a file of these rows, OUT is a scratch name, and KIND.qevo is a model."""

    def side(size):
        if size == "diamonds":
            path, words = DATA / "diamonds.csv", line.replace("flow", "price").split()
        else:
            rows(size).to_csv(path := FOLDER / "table.csv", index=rows is history)
            words = line.split()
        named = {"qevo": "-mqevo", "plain": PLAIN, "TABLE": path}
        named |= {word: FOLDER / word for word in words if word.startswith("OUT")}
        named |= {word: saved(word[:-5]) for word in {"anfis.qevo", "forest.qevo"} & {*words}}
        if "forest.joblib" in words:
            named["forest.joblib"] = joblib.dump(fitted(PAIRS["forest"][2], True), FOLDER / "peer")[
                0
            ]
        return of_program(sys.executable, *(named.get(word, word) for word in words), wall=WALL)

    return side


def first_run(words, _):
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        return of_program(sys.executable, *words, wall=WALL)


def command_jobs():
    bowl = "import qevo; qevo.minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 10)"
    front = "import qevo; qevo.pareto(lambda x: (x @ x, x.sum()), [(-5, 5)] * 10, n_objectives=2)"
    yield Job("qevo first minimize", (10,), partial(first_run, ["-c", bowl]))
    yield Job("qevo first pareto", (10,), partial(first_run, ["-c", front]))
    demo = ["-mqevo", "demo", "--plot", FOLDER / "demo.png"]
    yield Job("qevo first demo", (600,), partial(first_run, demo))
    for name, sizes, folds in [("fit", ROWS, 5), ("fit diamonds,", ("diamonds",), 2)]:
        for kind in ("anfis", "svr", "bp", "mars", "forest"):
            ours = f"qevo fit TABLE --target flow --model {kind} --out OUT.qevo --folds {folds}"
            theirs = command(f"plain fit TABLE flow {kind} OUT {folds}")
            peer = [] if kind in ("anfis", "mars") else ["script", theirs]
            if kind != "svr" or sizes == ROWS:  # diamonds are past its limit
                yield Job(f"qevo {name} {kind}", sizes, command(ours), *peer)
    prices = ",".join(f"{name}=1" for name in INPUTS)
    for name, sizes, rows, ours, theirs in [
        (
            "predict",
            (10_000, 100_000),
            table,
            "forest.qevo TABLE --out OUT.csv",
            "forest.joblib TABLE OUT",
        ),
        ("explain", (USUAL,), table, "anfis.qevo", None),
        ("compare", (200, 2000), table, "TABLE --target flow", None),
        (
            "compare three",
            (200, 2000),
            table,
            "TABLE --target flow --models svr,bp,forest --runs 5",
            "TABLE flow 5",
        ),
        ("select", (400, 4000), sensors, "TABLE --target flow", "TABLE flow"),
        ("forecast", ROWS, history, "TABLE --target flow --out OUT.qevo", None),
        ("recommend", (USUAL,), table, f"anfis.qevo --price {prices} --at-least flow=1", None),
    ]:
        verb = name.split()[0]
        peer = ["script", command(f"plain {verb} {theirs}", rows)] if theirs else []
        yield Job(f"qevo {name}", sizes, command(f"qevo {verb} {ours}", rows), *peer)


GROUPS = (
    estimator_jobs,
    tuning_jobs,
    selection_jobs,
    forecasting_jobs,
    file_jobs,
    table_model_jobs,
    command_jobs,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--size", type=int, choices=[0, 1])
    parser.add_argument("--against", metavar="FOLDER")
    options = parser.parse_args()
    WALL = bool(options.against)
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for limit in () if WALL else ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
        os.environ[limit] = "1"  # for the programs
    threadpool_limits(1)
    for job in (job for group in GROUPS for job in group()):
        if not any(fnmatch(job.name, pattern) for pattern in options.patterns):
            continue
        if options.against and job.name.startswith("qevo "):
            other = patch.dict(os.environ, PYTHONPATH=options.against)(job.ours)
            job = job._replace(peer_name=options.against, peer=other)
        for size in job.sizes if options.size is None else job.sizes[options.size :][:1]:
            sides = [job.ours, None if options.alone else job.peer] * (not options.list)
            costs = [side(size) if side else "" for side in sides]
            print(job.name, size, *costs, job.peer_name, sep=" | ", flush=True)
