import sys

import pytest

from qevo.optim import functions


@pytest.mark.parametrize("name", functions.SUITES["bbob"] + functions.SUITES["cec2022"])
def test_each_function_takes_its_optimum_at_its_solution(name):
    pytest.importorskip("ioh" if name.startswith("bbob") else "minionpy")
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


def test_cec2022_gives_the_values_of_the_organisers_code():
    pytest.importorskip("minionpy")
    official = {3: 741.77549, 5: 3843.9383, 9: 4768.7527}
    # All are built before any is called, as the C code keeps its data in globals.
    built = {number: functions.get(f"cec2022-{number}", 10) for number in official}
    assert {number: f([0] * 10) for number, f in built.items()} == pytest.approx(official, rel=1e-7)
