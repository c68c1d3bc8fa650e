"""Time and peak memory of reading and encoding tables, beside pandas and scikit-learn.

    python benchmarks/table_speed.py FOLDER [CASE ...]

The simulated files are written to FOLDER once. Each figure is from a process of its own: the
quickest of three calls, and how far the first raised the resident memory. Linux only.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from qevo import read_table
from qevo.tables.encoding import Input, encode
from qevo.workflows import prepare

MILLION = 1_000_000
FILES = {  # rows, columns of numbers, whether there are columns of text too, and pandas' options
    "usual.csv": (1000, 10, False, {}),
    "tenfold.csv": (10_000, 10, False, {}),
    "narrow.csv": (MILLION, 10, False, {}),
    "wide.csv": (30_000, 370, False, {}),
    "text.csv": (MILLION, 6, True, {}),
    "commas.csv": (MILLION, 10, False, {"sep": ";", "decimal": ","}),
    "gbk.csv": (MILLION, 6, True, {"encoding": "gbk"}),
    "usual.xlsx": (1000, 6, True, {}),
    "tenfold.xlsx": (10_000, 6, True, {}),
    "large.xlsx": (100_000, 6, True, {}),
}


def simulated(rows, numbers, with_text):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(50, 20, (rows, numbers)).round(3)).add_prefix("x")
    if with_text:
        table["no"] = np.arange(rows)
        table["time"] = pd.date_range("2020", periods=rows, freq="min").astype(str)
        table["矿井"] = rng.choice(["平顶山", "淮南", "阳泉", "焦作"], rows)
        table["等级"] = rng.choice(list("无小中大"), rows)
        table.loc[::50, "x1"] = np.nan
    return table


def write(path):
    *shape, options = FILES[path.name]
    table = simulated(*shape)
    (table.to_csv if path.suffix == ".csv" else table.to_excel)(path, index=False, **options)


def reading(path):
    options = FILES[path.name][-1] if path.suffix == ".csv" else {"engine": "calamine"}
    peer = pd.read_csv if path.suffix == ".csv" else pd.read_excel
    return {"qevo": lambda: read_table(path), "pandas": lambda: peer(path, **options)}


def encoding(rows):
    table = simulated(max(rows, 1000), 6, True)
    training, new = prepare(table[:1000], "x0").inputs, table[:rows]
    inputs = [Input.learn(column) for _, column in training.items()]
    peer = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ).fit(training)
    calls = {"encode": lambda: encode(inputs, new, ()), "sklearn": lambda: peer.transform(new)}
    return calls | {"prepare": lambda: prepare(table, "x0")}


def measure(make_calls, case, name):
    call = make_calls(case)[name]
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, times, peaks = _peak(), [], []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        peaks.append(_peak())
    return f"{name} {1000 * min(times):,.1f} ms, {(peaks[0] - before) / 1024:.0f} MB"


def _peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    folder, *cases = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for case in cases or [*FILES, "1", "1000", "10000", str(MILLION)]:
        if case.isdigit():
            names = "encode", "sklearn", "prepare"
            figures = [apart(measure, encoding, int(case), name) for name in names]
        else:
            if not (path := Path(folder) / case).exists():
                apart(write, path)
            figures = [apart(measure, reading, path, name) for name in ("qevo", "pandas")]
        print(f"{case}: {'; '.join(figures)}", flush=True)
