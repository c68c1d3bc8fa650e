"""Choose among 60 simulated, interdependent sensors, then fit a forest to the few that are kept."""

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from qevo.models import ForestRegressor, GreyMICSelector

rng = np.random.default_rng(0)
states = rng.uniform(-1, 1, (400, 12))
readings = np.tanh(states.repeat(5, axis=1) * rng.uniform(0.5, 3, 60))
readings += rng.normal(0, 0.05, readings.shape)
X = pd.DataFrame(readings, columns=[f"state{j // 5}_sensor{j % 5}" for j in range(60)])
y = pd.Series(3 * states[:, 0] - 2 * states[:, 7] + rng.normal(0, 0.2, 400), name="quality")

selector = GreyMICSelector()
steps = make_pipeline(selector, ForestRegressor()).set_output(transform="pandas")
steps.fit(X[:300], y[:300])
print(f"held-out R² on simulated rows: {steps.score(X[300:], y[300:]):.3f}\n")
print(selector.report_.head(12).round(3).to_string())
