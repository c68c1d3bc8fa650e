import sys
from itertools import chain

import pytest

from qevo.optim import functions
from qevo.optim.functions.competitions import COMPETITIONS

# At the origin in 10-D, by the organisers' C code.
AT_THE_ORIGIN = {
    "cec2014": """4604017218 1.642492979e10 8798332.525 12017.89733 521.9270432 615.1350722
        1119.372374 984.2455712 1021.647655 3369.983858 4016.477216 1211.016214 1308.072165
        1466.113999 113563.2058 1604.783841 33584263.06 199405813.8 3039.175781 824178075.7
        2675464152 11523.4404 2500 2600 2700 2800 2900 3000 3100 3200""",
    "cec2017": """2.997543252e10 1343217.04 5901.656453 726.7145613 741.7754941 939.7163239
        946.6454809 4306.132498 6138.308625 65027134.71 5721203472 2841537129 2215435592
        769548252.9 3437.762946 3283.008457 1.446875271e10 1.228913549e10 3152.34244 2828.614568
        5302.49804 4335.929885 3392.208831 4820.812334 5733.919057 5055.892697 4517.335285
        48958.52982 506077323""",
}


@pytest.mark.parametrize("name", list(chain(*COMPETITIONS.values())))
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


@pytest.mark.parametrize("suite", AT_THE_ORIGIN)
def test_the_older_cec_suites_give_the_values_of_the_organisers_code(suite):
    pytest.importorskip("minionpy")
    built = [functions.get(name, 10) for name in functions.SUITES[suite]]
    official = list(map(float, AT_THE_ORIGIN[suite].split()))
    assert [f([0] * 10) for f in built] == pytest.approx(official, rel=1e-9)
