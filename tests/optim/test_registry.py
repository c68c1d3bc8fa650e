import pytest
from pymoo.algorithms.soo.nonconvex.ga import GA

from qevo.optim import IRQGA, QPSO
from qevo.optim.registry import get_optimizer, parse_spec


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("QPSO", QPSO()),
        ("qpso()", QPSO()),
        (" qpso (pop_size=30, beta_end=.25)", QPSO(pop_size=30, beta_end=0.25)),
        ("irqga-paper(spiral=False)", IRQGA.paper(spiral=False)),
    ],
)
def test_a_name_may_carry_settings(spec, expected):
    assert get_optimizer(spec) == expected


def test_pymoo_settings_reach_pymoo():
    algorithm = get_optimizer("pymoo:de(pop_size=12, CR=0.9)").algorithm
    assert (algorithm.pop_size, algorithm.mating.CR.value) == (12, 0.9)


def test_a_path_may_hold_brackets():
    assert parse_spec(r"C:\new (2)\my.py:opt(a=-1)") == (r"C:\new (2)\my.py:opt", {"a": -1})


@pytest.mark.parametrize(
    "settings", ["(30)", "(pop_size=30", "(pop_size=n)", "(a=1)(b=2)", "(a=1) + 1", "(**{'a': 1})"]
)
def test_malformed_settings_are_refused(settings):
    with pytest.raises(ValueError, match=r"write qpso\(key=value"):
        get_optimizer(f"qpso{settings}")


def test_settings_run_no_code(tmp_path):
    with pytest.raises(ValueError, match="cannot read the settings"):
        get_optimizer(f"qpso(pop_size=open({str(tmp_path / 'ran')!r}, 'w'))")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["qpso", "irqga-paper", "random", "pymoo:ga", "pymoo:pso"])
def test_a_misspelt_setting_is_named(name):
    with pytest.raises(ValueError, match="did you mean 'pop_size'"):
        get_optimizer(f"{name}(popsize=30)")


def test_a_class_is_not_an_instance():
    with pytest.raises(TypeError, match=r"write GA\(\)"):
        get_optimizer(GA)
