"""Fit ANFIS in raw units, read its rules, and export it for MATLAB or Octave."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from qevo.fuzzy import ANFISRegressor, describe_rules, read_fis, write_fis

rng = np.random.default_rng(0)
X = pd.DataFrame({"speed_rpm": rng.uniform(600, 3000, 300), "load": rng.uniform(0, 1, 300)})
y = (40 + X.load * (X.speed_rpm / 500) ** 2 + rng.normal(0, 0.5, 300)).rename("temperature")

model = ANFISRegressor(n_rules=3, scaling="standard").fit(X[:240], y[:240])
print(f"held-out R² on simulated rows: {model.score(X[240:], y[240:]):.3f}\n")
print(describe_rules(model))

with tempfile.TemporaryDirectory() as folder:
    write_fis(model, path := Path(folder, "bearing.fis"))
    print("\nfrom the .fis file:", read_fis(path).predict([[1500, 0.5]]))
