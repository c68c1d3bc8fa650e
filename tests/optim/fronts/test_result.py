import json
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from pymoo.problems import get_problem

import qevo
from qevo import Choice, Integer

LINE = [Integer(0, 100)]


def front_of(f, bounds=LINE, **options):
    options = {"optimizer": "random", "seed": 0, "max_evals": 400} | options
    return qevo.pareto(f, bounds, **options)


def circle(x):
    return x[0], 1e6 * np.sqrt(1 - (x[0] / 100) ** 2)


def test_the_knee_is_at_the_bend_in_any_units():
    def bent(x):
        return 1e-6 * x[0], np.interp(x[0], [0, 15, 100], [0, 700, 1_000])

    knee = (front := front_of(bent, maximize=[False, True])).knee()
    assert knee.x.tolist() == [15]
    assert knee.f.tolist() == front.F[knee.row].tolist()


def test_a_concave_front_has_no_knee_and_weights_reach_all_of_it():
    front = front_of(circle, n_objectives=2)
    assert front.knee().x == 71
    assert "no clear knee" in repr(front)
    chosen = [front.choose([w, 1 - w]).x.item() for w in (1, 0.8, 0.5, 0.2, 0)]
    assert chosen == [0, 24, 71, 97, 100]  # where w·x = (1 − w)·√(1 − x²)


def test_choose_takes_names_and_limits():
    front = front_of(lambda x: (x[0], x[0] ** 0.5), names=["cost", "life"], maximize=[False, True])
    assert front.choose({"life": 1}, limits={"cost": 49.5}).x == 49
    assert front.choose([1, 0], limits=[None, 8]).x == 64
    for weights, limits, message in [
        ([1], None, "an entry for each"),
        ([0, 0], None, "not all 0"),
        ([-1, 2], None, "0 or more"),
        ({"cots": 1}, None, "did you mean 'cost'"),
        (None, {"life": 11}, "the bests are cost 0, life 10"),
    ]:
        with pytest.raises(ValueError, match=message):
            front.choose(weights, limits=limits)


@pytest.mark.parametrize("m", [2, 3, 5])
def test_the_table_plot_and_pages_keep_users_text(m):
    names = ["<b>$\\cost$", *map(str, range(1, m))]
    space = {"n": Integer(0, 9), "kind": Choice(["<i>", "$x^$"])}
    front = front_of(lambda x: [x["n"]] + [-x["n"] - len(x["kind"])] * (m - 1), space, names=names)
    table = front.table()
    assert list(table) == ["n", "kind", *names]
    assert table["n"].dtype.kind == "i"
    assert table[["n", "kind"]].to_dict("records") == front.X
    assert table[names].to_numpy().tolist() == front.F.tolist()
    ax = front.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    assert len(ax.collections[0].get_offsets() if m <= 3 else ax.collections[0].get_paths()) == 10
    if m == 2:
        for page in (front.report().to_html(), front._repr_html_()):
            assert "&lt;b&gt;" in page
            assert "<b>" not in page
    assert json.loads(front.report().to_json())["F"] == front.F.tolist()
    assert pickle.loads(pickle.dumps(front)).X == front.X


def test_an_empty_front_says_why():
    front = front_of(lambda x: (x[0], -x[0]), n_objectives=2, constraints=lambda x: 103 - x[0])
    assert (front.success, len(front), front.F.shape, front.X.shape) == (False, 0, (0, 2), (0, 1))
    assert (front.closest.tolist(), front.violation) == ([100], 3)
    assert front.table().shape == (0, 3)
    for text in (repr(front), front._repr_html_(), front.report().to_html()):
        assert "no feasible point was found" in text
    for method in (front.knee, front.choose, front.plot):
        with pytest.raises(ValueError, match="empty: no feasible point"):
            method()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "say how many values"),
        ({"n_objectives": 1}, "qevo.minimize"),
        ({"n_objectives": 11}, "from 2 to 10"),
        ({"n_objectives": 3}, "must give 3 numbers"),
        ({"n_objectives": 2, "maximize": [True]}, "has 1 entries"),
        ({"maximize": ["min", "max"]}, "True or False"),
        ({"names": ["a", "a"]}, "different names"),
        ({"names": ["x0", "a"]}, "both called 'x0'"),
        ({"n_objectives": 2, "target": 1}, "no one target"),
        ({"n_objectives": 2, "max_eval": 9}, "did you mean 'max_evals'"),
        ({"n_objectives": 2, "optimizer": "qpso"}, "QPSO optimises one objective"),
        ({"n_objectives": 2, "optimizer": "pymoo:de"}, "optimises one objective"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        front_of(circle, **options)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((circle, LINE), {}),
        ((lambda X: np.hstack([X, X]), LINE), {"vectorized": True}),
        ((get_problem("zdt1"),), {}),
        ((sum, LINE), {"maximize": [False, True]}),
        ((sum, LINE), {"optimizer": "pymoo:nsga3"}),
    ],
)
def test_minimize_points_to_pareto(arguments, options):
    with pytest.raises((ValueError, TypeError), match=r"qevo\.pareto"):
        qevo.minimize(*arguments, **{"optimizer": "random"} | options)


@pytest.mark.parametrize("name", ["nsga2", "nsga3", "moead", "sms"])
def test_pymoos_algorithms_take_a_constrained_pymoo_problem(name):
    problem = get_problem("bnh")
    front = qevo.pareto(problem, optimizer=f"pymoo:{name}", max_evals=220, seed=0)
    F, G = problem.evaluate(front.X)
    assert front.nfev == 220
    assert len(front) > 30
    assert np.allclose(F, front.F)
    assert G.max() <= 0


def test_a_front_that_runs_off_is_no_success():
    front = qevo.pareto(lambda x: (x[0] ** 2, -x[0]), x0=[3], n_objectives=2, seed=0)
    assert not front.success
    assert "give it a bound" in repr(front)


def test_only_objectives_that_span_decades_get_log_axes():
    options = {"n_objectives": 2, "max_evals": 2_000, "optimizer": "random", "seed": 0}
    ax = qevo.pareto(lambda x: (1e3 ** x[0], 1e3 ** -x[0]), [(0, 1)], **options).figure().axes[0]
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert "100" in [label.get_text() for label in ax.get_xticklabels()]
    ax = qevo.pareto(lambda x: (x[0] ** 2, (1 - x[0]) ** 4), [(0, 1)], **options).figure().axes[0]
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "linear")
