import re

import numpy as np
import pandas as pd
import pytest

from qevo.fuzzy import (
    ANFISClassifier,
    ANFISRegressor,
    describe_rules,
    explain_row,
    plot_memberships,
    plot_surface,
)
from qevo.reporting.figures import as_svg

RNG = np.random.default_rng(0)
X = pd.DataFrame({"depth": RNG.uniform(300, 900, 120), "gas": RNG.lognormal(0, 1, 120)})
Y = (np.log(X.gas) * (X.depth / 300) ** 2).rename("risk")


@pytest.fixture(scope="module")
def model():
    return ANFISRegressor(n_rules=4, scaling="robust", refine=False).fit(X, Y)


def test_the_printed_formulas_give_the_prediction(model):
    text, row = describe_rules(model, digits=15), X.iloc[7]
    names = dict(row, asinh=np.arcsinh)
    names["s_gas"] = eval(re.search(r"s\(gas\) = (.*)", text)[1], names)
    shares, total = model.firing_strengths(X[7:8])[0], 0.0
    for number, formula in re.findall(r"Rule (\d+),.*?THEN risk = (.*?)\n", text, re.DOTALL):
        formula = formula.replace("·", "*").replace("s(gas)", "s_gas")
        total += shares[int(number) - 1] * eval(formula, names)
    assert total == pytest.approx(model.predict(X[7:8])[0])


def test_conditions_are_in_the_users_units(model):
    conditions = re.findall(r"depth is (.*?) \(near ([\d.]+)", describe_rules(model))
    words = [word for word, _ in sorted(conditions, key=lambda found: float(found[1]))]
    assert all(300 < float(centre) < 900 for _, centre in conditions)
    assert "low" in words[0]
    assert "high" in words[-1]


def test_a_rows_rules_add_up_to_its_prediction(model):
    rules = explain_row(model, X.iloc[3])
    assert rules.share.is_monotonic_decreasing
    assert rules.share.sum() == pytest.approx(1)
    assert rules.share @ rules.risk == pytest.approx(model.predict(X[3:4])[0])


def test_memberships_are_drawn_over_raw_values(model):
    depth, gas = plot_memberships(model).axes
    assert (depth.get_xlabel(), len(gas.lines)) == ("depth", 4)
    assert depth.lines[0].get_xdata()[[0, -1]].tolist() == [X.depth.min(), X.depth.max()]
    assert plot_surface(model, y="depth", x="gas").axes[0].get_xlabel() == "gas"
    assert plot_surface(model, y="depth").axes[0].get_ylabel() == "depth"


def test_labels_stay_text_in_plots():
    named, labels = X.rename(columns={"gas": r"$\bad{$"}), np.where(Y > 0, "_突出", "$x^$")
    svg = as_svg(plot_surface(ANFISClassifier(n_rules=2).fit(named, labels))).decode()
    assert all(text in svg for text in (r"$\bad{$", "_突出", "$x^$"))


def test_slopes_that_all_rules_share_are_printed_once():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((60, 3)), columns=["a", "b", "c"])
    y = np.sin(12 * rows.a) + rows.b + rng.normal(0, 0.1, 60)
    model = ANFISRegressor(scaling="standard", random_state=0).fit(rows, y.rename("y"))
    text = describe_rules(model, digits=15)
    assert text.count("·a") == 1
    trend = eval(re.search(r"trend of y = (.*)", text)[1].replace("·", "*"), dict(rows.iloc[7]))
    shares = model.firing_strengths(rows[7:8])[0]
    rules = re.findall(r"Rule (\d+),.*?THEN y = (.*?)\n", text, re.DOTALL)
    total = sum(shares[int(r) - 1] * eval(then, {"trend": trend}) for r, then in rules)
    assert total == pytest.approx(model.predict(rows[7:8])[0])
