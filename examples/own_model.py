"""A model of your own, which qevo then cross-validates, compares, saves, loads and reports."""

import numpy as np

import qevo
from qevo.models import MultiRegressor
from qevo.reporting.table import Table
from qevo.workflows import fit_table, model_report, prepare, register_model, simulated_outbursts


class LeastSquares(MultiRegressor):
    """Least squares, with a ridge penalty of `alpha`."""

    def __init__(self, alpha=1e-6):
        self.alpha = alpha

    def fit(self, X, y):
        X, Y = self._examples(X, y)
        self._cover(X)
        centred = X - X.mean(axis=0)
        gram = centred.T @ centred + self.alpha * np.eye(X.shape[1])
        self.slopes_ = np.linalg.solve(gram, centred.T @ Y)
        self.intercepts_ = Y.mean(axis=0) - X.mean(axis=0) @ self.slopes_
        return self

    def _outputs(self, rows):
        return rows @ self.slopes_ + self.intercepts_

    def to_arrays(self):
        return super().to_arrays() | {"slopes": self.slopes_, "intercepts": self.intercepts_}

    @classmethod
    def check_arrays(cls, stored, n_inputs, n_outputs):
        super().check_arrays(stored, n_inputs, n_outputs)
        stored.array("slopes", n_inputs, n_outputs)
        stored.array("intercepts", n_outputs)

    def from_arrays(self, arrays):
        super().from_arrays(arrays)
        self.slopes_, self.intercepts_ = arrays["slopes"], arrays["intercepts"]

    def report_sections(self):
        rows = [
            [name, *(f"{slope:.4g}" for slope in slopes)]
            for name, slopes in zip(self.feature_names_in_, self.slopes_, strict=True)
        ]
        return [Table("Slopes", ["input", *self.target_names_], rows)]


register_model("mine", regress=LeastSquares)

if __name__ == "__main__":
    table = simulated_outbursts(200).drop(columns="outburst")
    qevo.save(fit_table(prepare(table, table.columns[0]), "mine"), "own.qevo")
    print(model_report("own.qevo"))
