import sys

import pytest

import qevo
from qevo.optim.loading import load_object

RUN = "def run(f, bounds, max_evals, seed):\n    {}f([[0, 0]] * {})\n"
OWN_PATH = "import sys, os; sys.path.append(os.path.dirname(__file__) + '/tools')\n"
OPTIONS = {"functions": ["sphere"], "dim": 2, "runs": 2, "max_evals": 500}


@pytest.fixture
def two_folders(tmp_path, monkeypatch):
    """Each has a `params`, with N at 5 and at 50, and a package that imports it."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(source):
        for count in (5, 50):
            (tmp_path / str(count) / "tools").mkdir(parents=True)
            (tmp_path / str(count) / "params.py").write_text(f"N = {count}")
            (tmp_path / str(count) / "tools" / "sizes.py").write_text("from params import N")
            (tmp_path / str(count) / "opt.py").write_text(source)
        return [f"{tmp_path / str(count) / 'opt.py'}:run" for count in (5, 50)]

    yield write
    for name in ("params", "tools", "tools.sizes", "sizes", "opt"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("imports", "count"),
    [
        ("import params\n", "params.N"),
        ("from tools import sizes\n", "sizes.N"),
        (OWN_PATH + "import sizes\n", "sizes.N"),
    ],
)
def test_each_file_imports_its_own_siblings(imports, count, workers, two_folders):
    study = qevo.benchmark(two_folders(imports + RUN.format("", count)), workers=workers, **OPTIONS)
    assert study.runs["evaluations"].tolist() == [5, 5, 50, 50]


def test_an_import_inside_a_function_is_right_alone_and_refused_beside_a_namesake(two_folders):
    files = two_folders(RUN.format("import params; ", "params.N"))
    counts = [qevo.benchmark(file, **OPTIONS).runs["evaluations"][0] for file in files * 2]
    assert counts == [5, 50, 5, 50]
    with pytest.raises(ImportError, match="imports params inside a function"):
        qevo.benchmark(files, **OPTIONS)


def test_the_callers_own_module_of_that_name_is_neither_used_nor_lost(two_folders):
    file = two_folders("from params import N as run")[0]
    sys.modules["params"] = callers = type(sys)("params")
    assert load_object(file) == 5
    assert sys.modules["params"] is callers


def test_siblings_that_share_a_librarys_name_are_refused(two_folders, tmp_path):
    files = two_folders("import scipy\n" + RUN.format("", "scipy.N"))
    for folder in tmp_path.iterdir():
        (folder / "scipy.py").write_text("from params import N")
    with pytest.raises(ImportError, match="a library's name"):
        qevo.benchmark(files, **OPTIONS)
