import numpy as np
import pandas as pd
import pytest

import qevo
from qevo.workflows import anfis_function, prepare

X = np.random.default_rng(0).normal(size=(60, 2))
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": 500 * np.sin(X).sum(axis=1) + 90})
LEVELS = TABLE.assign(y=pd.qcut(TABLE["y"], 3, labels=["low", "mid", "high"]).astype(str))


@pytest.mark.parametrize(("table", "classes"), [(TABLE, None), (LEVELS, "low,mid,high")])
def test_one_rule_starts_at_the_linear_fit(table, classes):
    f = anfis_function(prepare(table, "y", classes=classes), n_rules=1)
    y = table["y"].map(classes.split(",").index) if classes else table["y"] / table["y"].std(ddof=0)
    squares = np.linalg.lstsq(np.column_stack([X, np.ones(60)]), y)[1]
    assert f(f.x0) == pytest.approx(squares[0] / 60, rel=1e-3)


def test_every_optimiser_starts_from_the_extracted_rules():
    f = anfis_function(prepare(TABLE, "y"), n_rules=3)
    study = qevo.benchmark(["qpso", "pymoo:de", "scipy:de"], functions=f, runs=1, max_evals=400)
    assert study.curves[..., 0] == pytest.approx(f(f.x0))
    assert study.errors.max() <= f(f.x0)


def test_text_classes_need_an_order():
    with pytest.raises(ValueError, match="`classes=`"):
        anfis_function(prepare(LEVELS, "y"))
