import numpy as np
import pytest

from qevo.models import MARSRegressor
from qevo.optim.saving.fingerprint import fingerprint

SOURCE = """
import numpy as np, functools
WEIGHTS, LABELS = np.array([1.0, 2.0]), {"a", "b", "c"}
NOISE = np.random.default_rng()
def helper(x, power=2): return x**power + NOISE.normal()
class Plant:
    rate = 3
    def __init__(self): self.size = 4
    def cost(self, x): return self.rate * self.size * x
    @property
    def tax(self): return 5
    @staticmethod
    def fee(): return 6
@functools.cache
def lookup(): return 7
def make(offset):
    plant = Plant()
    return lambda x: sum(helper(v) for v in WEIGHTS * x) + plant.cost(offset, LABELS, lookup())
f = make(8)
"""


def fingerprint_of(source):
    namespace = {"__name__": "users_script"}
    exec(source, namespace)
    return fingerprint(namespace["f"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("2.0]", "2.5]"), ('"c"', '"d"'), ("x**power", "x*power"), ("sum(", "max(")]
    + [(f" {n}\n", " 9\n") for n in range(3, 8)]
    + [("power=2", "power=3"), ("make(8)", "make(9)")],
)
def test_any_edit_that_the_objective_reaches_changes_its_fingerprint(old, new):
    assert old in SOURCE
    assert fingerprint_of(SOURCE.replace(old, new)) != fingerprint_of(SOURCE)


@pytest.mark.parametrize(
    "source",
    [
        "import numba; f = numba.typed.List([1.0])",
        "import types; f = types.MappingProxyType({'a': 1.0})",
        "f = {'a': 1.0}.values()",
        "f = {'a': 1.0}.get",
        "import scipy.sparse as s; f = s.linalg.splu(s.csc_array([[1.0]]))",
        "import collections; f = collections.defaultdict(lambda: 1.0)",
        "import typing\nclass A(typing.NamedTuple):\n def cost(self): return 1.0\nf = A()",
        "import types; f = types.ModuleType('settings'); f.rate = 1.0",
        "def f(): return f.rate\nf.rate = 1.0",
        "class A:\n def __getattr__(self, name): raise KeyError\n rate = 1.0\nf = A()",
        "import numba\n@numba.experimental.jitclass([('a', numba.f8)])\n"
        "class A:\n def __init__(self, a): self.a = a\nf = A(1.0)",
    ],
)
def test_data_counts_whatever_holds_it(source):
    assert fingerprint_of(source) == fingerprint_of(source)
    assert fingerprint_of(source) != fingerprint_of(source.replace("1.0", "2.0"))


def test_comments_unreached_code_and_the_process_do_not_change_a_fingerprint(python):
    expected = fingerprint_of(SOURCE)
    assert fingerprint_of(f"# a note\n\ncost = 1\n{SOURCE}") == expected
    script = (
        f"{SOURCE}\nfrom qevo.optim.saving.fingerprint import fingerprint\nprint(fingerprint(f))"
    )
    assert python("-c", script, env={"PYTHONHASHSEED": "5"}).stdout.strip() == expected


@pytest.mark.parametrize("line", ["import helper; helper.rate()", "from helper import rate"])
def test_a_fingerprint_follows_an_import_inside_the_function(line, python, tmp_path):
    script = (
        f"from qevo.optim.saving.fingerprint import *\ndef f():\n {line}\nprint(fingerprint(f))"
    )
    found = set()
    for rate in (1, 22):
        (tmp_path / "helper.py").write_text(f"def rate(): return {rate}")
        found.add(python("-c", script).stdout)
    assert len(found) == 2


def test_a_fingerprint_reads_tables_and_fitted_models():
    import pandas as pd
    from sklearn.ensemble import RandomForestRegressor

    def model(last):
        table = pd.DataFrame({"x": [1.0, 2.0, last], "name": ["a", "b", "c"]})
        return table, RandomForestRegressor(2, random_state=0).fit(table[["x"]], table["x"])

    for same, again, other in zip(model(3.0), model(3.0), model(4.0), strict=True):
        assert fingerprint(same) == fingerprint(again) != fingerprint(other)


def test_a_package_from_another_environment_counts_by_name_alone(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "layered_solver.py").write_text("TOLERANCE = 1")
    monkeypatch.syspath_prepend(folder)
    source = "import layered_solver\nf = lambda: layered_solver.TOLERANCE\n"
    assert fingerprint_of(source) == fingerprint_of(source + "layered_solver.TOLERANCE = 2")


def test_a_model_counts_by_what_it_learned_and_not_by_its_caches():
    X = np.arange(40.0)[:, None]
    model, other = (MARSRegressor().fit(X, abs(X[:, 0] - knot)) for knot in (10, 20))
    before = fingerprint(model)
    model._cached_by_a_later_release = 1
    assert fingerprint(model) == before != fingerprint(other)


DATA_SCRIPT = """
import sys, numpy as np, pandas as pd, scipy.interpolate, scipy.sparse, scipy.spatial
from sklearn import ensemble, neighbors, svm
from qevo.optim.saving.fingerprint import fingerprint

litter = [np.full(n, 7.0) for n in range(int(sys.argv[1]))]  # so that addresses and padding differ
del litter[::2]
X = np.random.default_rng(int(sys.argv[2])).random((60, 2))
y = X[:, 0]
data = [
    scipy.spatial.KDTree(X), scipy.spatial.Delaunay(X), scipy.sparse.csr_array(X), pd.DataFrame(X),
    scipy.interpolate.NearestNDInterpolator(X, y), scipy.interpolate.RBFInterpolator(X, y),
    neighbors.KNeighborsRegressor().fit(X, y), neighbors.BallTree(X), svm.SVR().fit(X, y),
    ensemble.RandomForestRegressor(2, random_state=0).fit(X, y),
]
if sys.argv[1] != "0":
    data[6].predict(X)
try:
    import torch
    torch.manual_seed(int(sys.argv[2]))
    tensor = torch.tensor(X)
    data += [tensor, tensor[0, 0], tensor.T.bfloat16(), tensor.to_sparse(), torch.nn.LSTM(2, 2)]
    data.append(torch.jit.trace(torch.nn.Linear(2, 1), torch.ones(2)))
except ImportError:
    pass
print(*map(fingerprint, data))
"""


def test_libraries_objects_count_by_their_content_in_every_process(python):
    first, again, changed = (
        python("-c", DATA_SCRIPT, *run).stdout.split() for run in [(0, 0), (900, 0), (0, 1)]
    )
    assert first == again
    assert not set(first) & set(changed)
