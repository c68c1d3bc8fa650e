"""Which variables matter, the plots, and the view in a notebook."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot

import qevo
from qevo import Choice, Integer, Permutation, Real


def minimize(objective, bounds, **options):
    options = {"optimizer": "random", "max_evals": 120, "seed": 3} | options
    return qevo.minimize(objective, bounds, **options)


def test_importances_are_ishigamis_total_indices():
    """The closed form, with a = 7 and b = 0.1. The fourth variable does nothing."""

    def ishigami(x):
        return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2

    first, second, joint = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225
    totals = np.array([first + joint, second, joint, 0])
    found = minimize(ishigami, [(-np.pi, np.pi)] * 4, max_evals=400).importances()
    assert found.sort_index().to_numpy() == pytest.approx(totals / totals.sum(), abs=0.03)


def test_importances_see_through_a_crowd_of_points_and_a_penalty(caplog):
    def f(p):
        value = 12**0.5 * p["a"] + 3**0.5 * np.log10(p["rate"]) / 2 + {"u": 0, "v": 2}[p["kind"]]
        seen.append(p)
        return 1e30 if len(seen) == 7 else value

    seen = []
    space = {"a": (0, 1), "rate": Real(0.01, 1, log=True), "kind": Choice(["u", "v"])}
    found = minimize(f, space | {"idle": Integer(0, 50)}, optimizer="qpso", max_evals=2_000)
    expected = {"a": 4 / 9, "rate": 1 / 9, "kind": 4 / 9, "idle": 0}  # variances of 1, 1/4 and 1
    assert found.importances().to_dict() == pytest.approx(expected, abs=0.06)
    assert not caplog.text


def test_importances_say_when_they_cannot_be_trusted(caplog):
    rng = np.random.default_rng(0)
    minimize(lambda x: rng.random(), [(0, 1)] * 3).importances()
    assert "Only a rough guide" in caplog.text
    with pytest.raises(ValueError, match="need 10 different points"):
        minimize(sum, [(0, 1)] * 3, max_evals=9).importances()


def test_a_front_has_importances_for_each_objective():
    options = {"names": ["cost", "mass"], "optimizer": "random", "max_evals": 40}
    front = qevo.pareto(lambda x: (x[0], -x[1]), [(0, 1)] * 2, **options)
    assert front.importances("mass")["x1"] > 0.99 < front.importances()["x0"]
    assert qevo.pareto(sorted, [(0, 1)] * 2, known=front, **options).evaluations.shape == (80, 7)


def test_the_plot_shows_each_point_against_its_own_variable():
    result = minimize(lambda x: -x[13], [(0, 1)] * 14, max_evals=40)
    figure, frame = result.plot_variables(), result.evaluations
    panels = {ax.get_xlabel(): ax for ax in figure.axes if ax.get_xlabel()}
    assert len(panels) == 12
    _, points, best, _ = (marks.get_offsets().tolist() for marks in panels["x13"].collections)
    assert (points, best) == (
        frame[["x13", "value"]].to_numpy().tolist(),
        [[result.x[13], result.fun]],
    )
    pyplot.close(figure)


def test_in_a_notebook_a_users_text_stays_text():
    name = "<script>$a^{$ 温度"
    space = {name: Choice(["<img src=x>", "$b$"]), "r": (0, 1), "route": Permutation(3)}
    page = minimize(lambda p: p["r"] + p["route"][0], space, max_evals=30)._repr_html_()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    pictures = [base64.b64decode(one) for one in re.findall(r'base64,([^"]+)', page)]
    assert len(pictures) == page.count("<img") == 3
    assert all(name in "".join(ElementTree.fromstring(svg).itertext()) for svg in pictures[1:])


@pytest.mark.parametrize(
    "objective", [lambda x: np.nan, lambda x: 0, lambda x: 1e300 * (x[0] > 0.9) + x[1]]
)
def test_any_result_has_a_view(objective):
    result = minimize(objective, [(0, 1)] * 2, max_evals=20)
    assert result.summary in result._repr_html_()
