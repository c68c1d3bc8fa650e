import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1

from qevo import fuzzy, models
from qevo.models.coverage import OutsideCoverageWarning

pytestmark = pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")

X, Y = make_friedman1(150, 5, noise=0.5, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcde"))
NETWORK = {"hidden_units": 40, "alpha": 1, "activation": "tanh", "epochs": 20}
MODELS = [
    fuzzy.ANFISRegressor(optimizer=None),
    fuzzy.ANFISClassifier(optimizer=None, membership="bell", miss_cost=2),
    models.MixedKernelSVR(),
    models.BPRegressor(**NETWORK),
    models.BPClassifier(**NETWORK),
    models.MARSRegressor(),
    models.ForestRegressor(n_estimators=3),
    models.ForestClassifier(n_estimators=3),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__, scope="module")
def model(request):
    return clone(request.param).fit(FRAME, Y // 10 if is_classifier(request.param) else Y)


def test_many_rows_give_what_each_gives_alone_in_little_memory(model):
    rows = pd.DataFrame(np.random.default_rng(0).random((100_000, 5)), columns=FRAME.columns)
    rows.iloc[-1] = 9.0
    model._block_cells = 2**14
    model.predict(rows[:1])  # loads the kernels
    tracemalloc.start()
    with pytest.warns(OutsideCoverageWarning) as caught:
        together = model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.size * 8
    assert [warning.filename for warning in caught] == [__file__]
    assert model.outside(rows)[-1]
    for i in [0, 3275, 3276, 99_999]:
        assert model.predict(rows[i : i + 1]) == pytest.approx(together[i], rel=1e-10)


def test_the_quick_check_refuses_what_scikit_learns_does(model):
    for wrong, message in [
        (FRAME[list("edcba")], "same order"),
        (FRAME.drop(columns="a"), "now missing"),
        (FRAME.assign(a=np.nan), "NaN"),
        (FRAME.assign(a=np.inf), "infinity"),
        (FRAME.assign(a="x"), "could not convert"),
        (FRAME[:0], "0 sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(wrong)
    with pytest.warns(UserWarning, match="valid feature names"):
        model.predict(X)


def test_the_type_of_the_numbers_does_not_matter(model):
    whole = FRAME.round()
    for kind in (int, "Int64", np.float32, bool, object):
        np.testing.assert_array_equal(model.predict(whole.astype(kind)), model.predict(whole))
