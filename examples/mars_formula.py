"""Fit MARS to simulated cigarettes, and read the model as a formula."""

import numpy as np
import pandas as pd

from qevo.models import MARSRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "mass_g": rng.uniform(0.6, 1.0, 2000).round(2),
        "permeability_cu": rng.uniform(100, 1000, 2000).round(-1),
        "humidity_pct": rng.uniform(50, 70, 2000).round(),
    }
)
packing = 900 * np.maximum(X.mass_g - 0.75, 0)
y = 950 + packing - 0.3 * np.minimum(X.permeability_cu, 600) + rng.normal(0, 8, 2000)

model = MARSRegressor().fit(X[:1600], y[:1600].rename("draw_resistance_pa"))
print(f"held-out R² on simulated rows: {model.score(X[1600:], y[1600:]):.3f}\n")
print(model.formula(digits=4), model.importances_.round(1), sep="\n\n")
