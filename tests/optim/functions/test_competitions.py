import sys

import pytest

from qevo.optim import functions


@pytest.mark.parametrize("name", functions.SUITES["bbob"] + functions.SUITES["cec2022"])
def test_each_function_takes_its_optimum_at_its_solution(name):
    pytest.importorskip("ioh")
    f = functions.get(name, 10, seed=2)
    assert f(f.solution) == pytest.approx(f.optimum, abs=1e-8)


def test_seed_zero_is_the_first_bbob_instance():
    pytest.importorskip("ioh")
    assert functions.get("bbob-1", seed=0).optimum == pytest.approx(79.48)
    with pytest.raises(ValueError, match="10 and 20 dimensions"):
        functions.get("cec2022-1", 30)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ioh", None)
    with pytest.raises(ImportError, match="pip install ioh"):
        functions.get("bbob-1")
