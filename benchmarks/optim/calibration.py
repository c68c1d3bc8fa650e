"""NIST's nonlinear regressions, from their own starting points, with loose bounds or none.

    python benchmarks/optim/calibration.py [minimize] [least_squares]

A problem is solved on reaching its certified sum of squares to within 1e-4. The files are read
from nist/ in the folder that QEVO_DATA names.
"""

import os
import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize

import qevo

DATA = Path(os.environ.get("QEVO_DATA", Path(__file__).parents[3] / "shared" / "data")) / "nist"


def problems():
    """Each file states its model as text, which is turned into NumPy here."""
    for path in sorted(DATA.glob("*.dat")):
        if path.stem == "ENSO":  # its periods make it a search of another kind
            continue
        text = path.read_text()
        formula = re.search(r"^\s*y\s*=(.*?)\+\s*e\s*$", text, re.MULTILINE | re.DOTALL)[1]
        formula = " ".join(formula.split()).replace("[", "(").replace("]", ")")
        model = compile(re.sub(r"b(\d)", r"b[\1 - 1]", formula), path.name, "eval")
        y, x = np.loadtxt(path, skiprows=60, unpack=True)
        names = {"exp": np.exp, "arctan": np.arctan, "pi": np.pi, "x": x}
        columns = re.findall(r"^\s*b\d\s*=\s*(.*)$", text, re.MULTILINE)
        first, second, _, errors = np.array([line.split() for line in columns], float).T
        least = float(re.search(r"Residual Sum of Squares:\s*(\S+)", text)[1])
        yield partial(_residuals, model, names, y), (first, second), least, errors


def _residuals(model, names, y, b):
    return eval(model, {"__builtins__": {}}, names | {"b": b}) - y


class Solved(Exception):  # noqa: N818
    pass


def evaluations_to_solve(solve, residuals, x0, least):
    """0 if it never does."""
    calls = []

    def counted(b):
        calls.append(found := residuals(b))
        if found @ found <= least * (1 + 1e-4):
            raise Solved
        return found

    try:
        solve(counted, x0)
    except Solved:
        return len(calls)
    except ValueError:  # SciPy's, on meeting inf
        pass
    return 0


def scalar(residuals):
    return lambda b: np.sum(residuals(b) ** 2)


def one_sided(x0):
    return [(0, 1e6) if value > 0 else (-1e6, 0) for value in x0]


def minimize(bounds_for):
    return lambda f, x0: qevo.minimize(scalar(f), bounds_for(x0), x0=x0, seed=0)


SOLVERS = {
    "minimize": {
        "qevo in (0, 1e6)": minimize(one_sided),
        "qevo in ±1e9": minimize(lambda x0: [(-1e9, 1e9)] * len(x0)),
        "qevo, no bounds": minimize(lambda _: None),
        "Nelder-Mead in (0, 1e6)": lambda f, x0: optimize.minimize(
            scalar(f),
            x0,
            method="Nelder-Mead",
            bounds=one_sided(x0),
            options={"maxfev": 2000 * len(x0)},
        ),
    },
    "least_squares": {
        "qevo.least_squares": lambda f, x0: qevo.least_squares(f, x0=x0, seed=0),
        "scipy least_squares": lambda f, x0: optimize.least_squares(f, x0),
    },
}

if __name__ == "__main__":
    np.seterr(all="ignore")
    for table in sys.argv[1:] or SOLVERS:
        for start in (1, 0) if table == "least_squares" else (1,):
            for name, solve in SOLVERS[table].items():
                counts = [
                    evaluations_to_solve(solve, f, x0[start], least)
                    for f, x0, least, _ in problems()
                ]
                solved = [count for count in counts if count]
                print(f"start {start + 1}, {name}: {len(solved)} of {len(counts)},", end=" ")
                print(f"in a median of {np.median(solved):.0f} evaluations", counts, flush=True)
