import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import LinearRegression

import qevo
from qevo.models import BPClassifier, MixedKernelSVR
from qevo.models.shared.region import Region
from qevo.workflows import TableModel, fit_table, prepare, simulated_pulp
from qevo.workflows.recipes.prices import read_prices
from qevo.workflows.simulated import PAPERS, true_properties

RNG = np.random.default_rng(0)
SHARES = pd.DataFrame(100 * RNG.dirichlet(np.ones(4), 200), columns=list("abcd"))
WHITE, ASH = np.array([0.9, 0.7, 0.5, 0.3]), np.array([0.3, 0.05, 0.2, 0.1])
PRICES = dict(zip("abcd", [9.0, 8.0, 3.0, 2.0], strict=True))


def linear(name, slopes, table=SHARES):
    return TableModel(LinearRegression()).fit(table, (table[list("abcd")] @ slopes).rename(name))


def recommend(models=None, **options):
    defaults = {"prices": PRICES, "total": 100, "at_least": {"white": 60}, "max_evals": 600}
    defaults["trade_off"] = "none"
    return qevo.recommend(models or linear("white", WHITE), **defaults | options)


def test_linear_models_give_the_linear_programmes_answer():
    found = recommend(
        [linear("white", WHITE), linear("ash", ASH)],
        between={"ash": (10, 17)},
        at_most={"C": 40},
        fixed={"d": 10},
        extrapolate=True,
    )
    bounds = [*zip(SHARES.min()[:2], SHARES.max()[:2], strict=True), (0, 40), (10, 10)]
    best = linprog([*PRICES.values()], [-WHITE, ASH], [-60, 17], [np.ones(4)], [100], bounds)
    assert found.success
    assert found.cost == pytest.approx(best.fun, rel=1e-5)
    np.testing.assert_allclose(list(found.recipe.values()), best.x, atol=0.01)
    assert sum(found.recipe.values()) == pytest.approx(100, abs=1e-9)
    assert found.outputs["white"].predicted >= 60


def test_an_exact_target():
    found = recommend(at_least={}, between={"white": (62, 62)})
    assert found.success
    assert found.outputs["white"].predicted == pytest.approx(62, abs=0.01)


def test_it_stays_where_the_training_rows_are():
    a = RNG.uniform(0, 10, 200)
    table = pd.DataFrame({"a": a, "b": a + RNG.normal(0, 0.3, 200)})
    model = TableModel(LinearRegression()).fit(table, table.sum(axis=1).rename("y"))
    options = {"prices": {"a": 1, "b": 5}, "at_least": {"y": 10}, "total": None}
    within, beyond = recommend(model, **options), recommend(model, **options, extrapolate=True)
    assert within.success
    assert 0 < within.recipe["a"] - within.recipe["b"] < 1
    assert beyond.recipe["a"] > 9.5
    assert "saw nothing like this" in str(beyond)
    assert "saw nothing like this" not in str(within)
    assert "like the training rows" in recommend(model, **options, fixed={"a": 9, "b": 2}).message


def test_the_region_leaves_out_holes():
    clusters = RNG.normal(size=(300, 2)) + RNG.choice([-10, 10], (300, 1))
    region = Region.of(clusters)
    assert region.remoteness(np.zeros((1, 2))) > 1
    fresh = RNG.normal(size=(300, 2)) + 10
    assert 0.6 < np.mean(region.remoteness(fresh) <= 1) < 0.9


def test_it_says_when_the_target_is_out_of_reach():
    found = recommend(at_least={"white": 95})
    assert not found.success
    assert "white cannot be reached" in found.message
    assert "NOT MET" in str(found)
    assert found.outputs["white"].predicted > (SHARES @ WHITE).max() - 0.1


def test_text_inputs_must_be_fixed():
    model = linear("white", WHITE, SHARES.assign(line=RNG.choice(["east", "west"], 200)))
    assert recommend(model, fixed={"line": "west"}).recipe["line"] == "west"
    with pytest.raises(ValueError, match="one of east, west"):
        recommend(model)


def test_a_saved_models_recipe_works_in_the_simulated_mill(tmp_path):
    data = prepare(simulated_pulp(), "brightness", drop="ash", average_repeats=True)
    model = fit_table(data, repeats=1)
    qevo.save(model, tmp_path / "m.qevo")
    prices = dict(zip(PAPERS, [30, 22, 21, 15, 14, 11, 10, 9, 7, 6], strict=True))
    options = {"prices": prices, "at_least": {"brightness": 62}, "max_evals": 1200}
    found = recommend(tmp_path / "m.qevo", **options)
    expected = found.outputs["brightness"]
    assert (
        expected.rmse == model.held_out_["models"]["anfis"]["metrics"]["brightness"]["RMSE"]["mean"]
    )
    assert expected.predicted == pytest.approx(62 + 2 * expected.rmse, abs=0.01)
    truth = true_properties(np.array([list(found.recipe.values())]))["brightness"][0]
    assert truth > 62
    assert "WARNING" not in str(found)
    assert found.cost < (data.inputs @ pd.Series(prices))[data.y > expected.predicted].min()


@pytest.mark.parametrize(
    ("options", "predicted"),
    [
        ({"at_least": {"white": 60}}, 68),
        ({"at_least": {"white": 60}, "margin": 0}, 60),
        ({"at_least": {"white": 60}, "at_most": {"a": 10}}, 64),
        ({"at_least": {}, "between": {"white": (60, 65)}}, 62),
    ],
)
def test_the_default_margin_gives_way_to_what_can_be_reached(options, predicted):
    model = linear("white", WHITE)
    model.held_out_ = {"models": {"m": {"metrics": {"white": {"RMSE": {"mean": 4.0}}}}}}
    found = recommend(model, fixed={"d": 15}, extrapolate=True, **options)
    assert found.success
    assert found.outputs["white"].predicted == pytest.approx(predicted, abs=0.01)
    assert ("it may miss" in str(found)) == (predicted < 68)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_least": {"whiet": 60}}, "did you mean 'white'"),
        ({"at_least": {"a": 5}}, "a target for white"),
        ({"at_most": {"white": 50}}, "at least 60 and at most 50"),
        ({"prices": {"a": np.nan}}, "price of a"),
        ({"total": 1000}, "total cannot be 1000"),
        ({"fixed": {"a": 99.9}}, "`extrapolate=True`"),
        ({"total": None, "total_of": ["a"]}, "needs `total=`"),
        ({"margin": 1}, "held-out scores"),
        ({"derive": {"r": "a / white"}}, "numeric input"),
        ({"derive": {"a": "b / c"}}, "already have 'a'"),
        ({"derive": {"r": "__import__('os')"}}, "function"),
        ({"trade_off": "a"}, "output with a target"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        recommend(**options)


def test_bare_estimators_serve_and_classifiers_do_not():
    white = (SHARES @ WHITE).rename("white")
    found = recommend(MixedKernelSVR().fit(SHARES, white))
    assert found.success
    assert found.outputs["white"].rmse is None
    assert "white has no margin" in str(found)
    with pytest.raises(ValueError, match="needs a regression"):
        recommend(BPClassifier(hidden_units=2, epochs=2).fit(SHARES, white > 60))


def cheapest_blend(*rows):
    """By a linear programme. Each row is (coefficients, the most that their sum may be)."""
    A, b = zip(*rows, strict=True)
    bounds = list(zip(SHARES.min(), SHARES.max(), strict=True))
    return linprog([*PRICES.values()], A, b, [np.ones(4)], [100], bounds).fun


@pytest.mark.parametrize("name", ["white", "ash"])
def test_each_recipe_of_the_trade_off_is_the_cheapest_for_its_level(name):
    noise = RNG.normal(0, 0.5, 200)
    models = [
        TableModel(LinearRegression()).fit(SHARES, (SHARES @ slopes + noise).rename(output))
        for output, slopes in (("white", WHITE), ("ash", ASH))
    ]
    found = recommend(models, at_most={"ash": 15}, extrapolate=True, trade_off=name.upper())
    white, ash = (model.estimator_ for model in models)
    recipes = found.trade_off.recipes
    assert len(recipes) > 4
    assert [one.cost for one in recipes if one.is_recommended] == [pytest.approx(found.cost)]
    for one in recipes:
        asked = {"white": 60, "ash": 15} | {name: one.predicted}
        rows = (
            (-white.coef_, white.intercept_ - asked["white"]),
            (ash.coef_, asked["ash"] - ash.intercept_),
        )
        assert one.cost == pytest.approx(cheapest_blend(*rows), rel=1e-3)
        ends = models[name == "ash"].predict_interval(pd.DataFrame([one.recipe]))
        assert one.interval == pytest.approx(np.ravel(ends))


def test_limits_on_derived_columns_hold():
    derive = {"dark": "C + d", "ratio": "dark / a"}
    found = recommend(derive=derive, at_most={"ratio": 0.5}, extrapolate=True, trade_off=None)
    assert found.cost == pytest.approx(cheapest_blend((-WHITE, -60), ([-0.5, 0, 1, 1], 0)), 1e-5)
    assert found.derived["ratio"].value == pytest.approx(0.5)
    for recipe in (one.recipe for one in found.trade_off.recipes):
        assert recipe["c"] + recipe["d"] <= 0.500001 * recipe["a"]
    impossible = recommend(derive=derive, at_least={"white": 60, "dark": 150})
    assert not impossible.success
    assert "limit on dark" in impossible.message


def test_a_margin_that_falls_to_nothing_is_no_success():
    model = linear("white", WHITE)
    model.held_out_ = {"models": {"m": {"metrics": {"white": {"RMSE": {"mean": 4.0}}}}}}
    options = {
        "at_least": {"white": 60},
        "between": {"a": (0, 5), "b": (0, 50)},
        "extrapolate": True,
    }
    found = recommend(model, **options)
    assert not found.success
    assert "`margin=0`" in found.message
    assert found.outputs["white"].predicted == pytest.approx(62, abs=0.05)  # the most there is
    assert recommend(model, **options, margin=0).success


@pytest.mark.parametrize(
    "text",
    [
        "Material;unit;Price (€);stock\nA;t;9,0;5\nb;t;8,0;1\nc;t;3,0;2\nd;t;1,5;7\nlime;t;;0\n",
        "a,b,c,d\n9,8,3,1.5\n",
        "per tonne,what\n9,a\n8,b\n3,c\n1.5,d\n",
    ],
)
def test_price_lists_read_as_people_keep_them(text, tmp_path):
    (tmp_path / "prices.csv").write_text(text, "utf-8")
    assert read_prices([tmp_path / "prices.csv", {"D": 2}], list("abcd"), ())[0] == PRICES


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"name": ["a", "b", "c", "dd"], "price": [1, 2, 3, 4]}, "leave out 'd'"),
        ({"name": ["a", "b", "A"], "price": [1, 2, 3]}, "'a' twice"),
        ({"name": ["a", "b"], "price": [1, None]}, "price of b"),
        ({"name": ["a", "b"], "2025": [1, 2], "2026": [2, 3]}, "one column"),
        ({"name": ["x"], "price": [1]}, "none of the inputs"),
    ],
)
def test_a_doubtful_price_list_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        recommend(prices=pd.DataFrame(table))


def test_it_compares_with_the_cheapest_row_that_met_the_targets():
    rows = [
        (0, 10, 0, 90, 61),  # a lucky reading,
        (0, 10, 0, 90, 40),  # as its repeat shows
        (10, 10, 10, 10, 70),  # not the total
        (5, 5, 60, 30, 65),  # too much c
        (5, 5, 20, 70, None),
        (40, 20, 20, 20, 66),
        (60, 20, 10, 10, 75),
    ]
    table = pd.DataFrame(rows, columns=[*"ABCD", "White"])
    found = recommend(table=table, at_most={"c": 50})
    assert (found.cheapest_row.row, found.cheapest_row.cost) == (5, 620)
    assert f"{1 - found.cost / 620:.1%} less" in str(found)
    assert "No row of the table" in str(recommend(table=table, fixed={"c": 33}))
