import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from qevo.workflows import compare, fit_table, prepare, simulated_pulp
from qevo.workflows.data.splits import against, cross_validation, hold_out
from qevo.workflows.simulated import PAPERS

PULP = simulated_pulp(40).drop(columns="ash")
FEW = {"n_estimators": 3}


def recipes_of(data):
    return set(map(tuple, data.inputs.to_numpy()))


@pytest.mark.parametrize("sigma", [0, 2, 3])
def test_outliers_and_means_match_a_plain_loop(sigma):
    kept = {}
    for _, rows in PULP.groupby(PAPERS, sort=False):
        y = rows["brightness"]
        kept[y.index[0]] = y[abs(y - y.mean()) <= (sigma or np.inf) * np.std(y, ddof=1)]
    data = prepare(PULP, "brightness", outlier_sigma=sigma).for_training()
    assert list(data.y.index) == list(pd.concat(kept.values()).index)
    assert (len(data) < len(PULP)) == bool(sigma) == ("outlier_sigma" in "".join(data.notes))
    means = prepare(PULP, "brightness", outlier_sigma=sigma, average_repeats=True)
    np.testing.assert_allclose(means.y, [y.mean() for y in kept.values()])


def test_outliers_are_tested_but_never_trained_on():
    data = prepare(PULP, "brightness", outlier_sigma=2)
    outliers = set(data.y.index[data.outliers])
    splits = cross_validation(data, 5, 1, 0)
    assert outliers
    assert sorted(row for _, test, _ in splits for row in test.y.index) == list(PULP.index)
    assert not any(outliers & set(train.y.index) for train, _, _ in splits)
    spoiled = PULP.assign(brightness=PULP.brightness.mask(PULP.index == 0, 1e6))
    model = fit_table(prepare(spoiled, "brightness", outlier_sigma=2), "forest", FEW, repeats=1)
    assert model.predict(PULP[:1]) < 100


def test_no_row_is_dropped_by_its_target_unless_rows_are_said_to_be_repeats():
    assert len(prepare(PULP, "brightness")) == len(PULP)
    by_default, at_three = (
        prepare(PULP, "brightness", average_repeats=True, **given)
        for given in ({}, {"outlier_sigma": 3})
    )
    assert by_default.y.equals(at_three.y)
    assert "outlier_sigma=0" in "".join(by_default.notes)


def test_common_categories_are_split_by_row_and_the_run_says_so():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shift": rng.choice(list("abc"), 300), "wet": rng.random(300) < 0.5})
    table.loc[:2, ["shift", "wet"]] = "rare", True
    data = prepare(table.assign(y=(table["shift"] == "a") + rng.normal(0, 0.1, 300)), "y")
    assert "split by row" in "".join(data.notes)
    for train, test, _ in cross_validation(data, 5, 1, 0):
        assert {shift for shift, _ in recipes_of(train) & recipes_of(test)} == set("abc")


def noise_experiment(seed):
    """A replicated design of some shape, whose target owes nothing to its settings."""
    rng = np.random.default_rng(seed)
    n_recipes, readings = rng.choice([6, 9, 16, 20, 21, 40]), rng.choice([2, 3, 12])
    levels = rng.integers(rng.choice([3, 4, 100]), size=(n_recipes, rng.integers(4, 7)))
    design = pd.DataFrame(levels).add_prefix("x")
    if seed % 3 == 0 and n_recipes > 9 and levels.max() < 4:
        design = design.map("abcd".__getitem__)
    table = design.assign(y=rng.normal(50, 5, n_recipes)).loc[design.index.repeat(readings)]
    table["y"] += rng.normal(0, 0.3, len(table))
    if seed % 5 == 0:
        table["Rep"] = np.arange(len(table)) % readings + 1
    if seed % 2:
        table = table.sample(frac=1, random_state=seed)
    if seed % 4 > 1:
        table["date"] = pd.date_range("2024-01-01", periods=len(table))
    return table.reset_index(drop=True)


def test_a_replicated_noise_target_scores_no_better_than_the_baseline():
    ratios = []
    for seed in range(40):
        data = prepare(noise_experiment(seed), "y")
        settings = replace(data, inputs=data.inputs.filter(like="x"))
        for train, test, _ in [*cross_validation(data, 5, 1, 0), *hold_out(data, 0.25, 1, 0)]:
            trained, tested = (settings.take(part.y.index) for part in (train, test))
            assert not recipes_of(trained) & recipes_of(tested)
        scores = fit_table(data, "forest", FEW, repeats=1).held_out_["models"]
        own, trivial = (one["metrics"]["y"]["MSE"]["mean"] for one in scores.values())
        ratios.append(own / trivial)
    # A handful of recipes can be lucky, but a replicate that was seen would give about 0.1.
    assert min(ratios) > 0.4
    assert np.median(ratios) > 1


def factorial(readings=3):
    """Its `press` is coded 1, 2, 3, just as a trial's number is."""
    rng = np.random.default_rng(0)
    levels = itertools.product([150, 175, 200], [1, 2, 3], [10, 20])
    design = pd.DataFrame(levels, columns=["temp", "press", "speed"])
    table = design.assign(y=rng.normal(50, 5, 18)).loc[design.index.repeat(readings)]
    return table.assign(y=table.y + rng.normal(0, 0.5, len(table))).reset_index(drop=True)


SHUFFLE = np.random.default_rng(1).permutation(54)


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize(
    "extra",
    [
        {"p": np.arange(54) + 1, "q": SHUFFLE + 1},
        {"p": 10_000 + 7 * SHUFFLE},
        {"p": [1, 2, 3] * 18},
        {"p": list("ABC") * 18, "q": SHUFFLE},
        {"room": 20 + SHUFFLE / 10},
    ],
    ids=["two orders", "serial numbers", "trial", "letters and an order", "a measurement"],
)
def test_no_counter_parts_replicates_whatever_its_name(extra, dated):
    table = factorial().assign(**extra).sample(frac=1, random_state=0)
    if dated:
        table["date"] = pd.date_range("2024-01-01", periods=54)
    data = prepare(table, "y")
    assert list(data.settings) == ["temp", "press", "speed"]
    for train, test, _ in cross_validation(data, 5, 1, 0):
        assert not set(train.y.index // 3) & set(test.y.index // 3)


def test_a_factor_that_looks_like_a_counter_stays_one():
    table = factorial(1).assign(y=lambda t: t.temp / 25 + t.press, dose=SHUFFLE[SHUFFLE < 18])
    for rows in (table.drop(columns="dose"), table.drop(columns="press").assign(y=table.dose**2)):
        data = prepare(rows, "y")
        assert (data.inputs.shape[1], data.units.max()) == (3, 17)


@pytest.mark.parametrize("stay", [1, 25])
def test_a_log_learns_from_earlier_visits_to_a_setpoint_but_not_from_the_same_visit(stay):
    rng = np.random.default_rng(0)
    speed = np.tile([100, 120, 140], 4).repeat(25) if stay > 1 else rng.choice(8, 300) * 10
    table = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=300), "speed": speed})
    table["y"] = speed / 10 + rng.normal(0, 0.3, 300)
    visits = (table.speed.diff() != 0).cumsum()
    data = prepare(table, "y")
    given = against(prepare(table[:240], "y"), data.like(table[240:]))
    for train, test, _ in [*cross_validation(data, 5, 1, 0), given]:
        assert not set(visits[train.y.index]) & set(visits[test.y.index])
        assert recipes_of(test) <= recipes_of(train)
    scores = fit_table(data, "forest", FEW).held_out_["models"]["forest"]
    assert scores["metrics"]["y"]["RMSE"]["mean"] == pytest.approx(0.3, rel=0.2)


@pytest.mark.parametrize("group", [None, "batch"])
def test_repeats_and_groups_stay_on_one_side(group):
    batches = PULP.index // 70  # some recipes fall in two batches
    data = prepare(PULP.assign(batch=batches) if group else PULP, "brightness", group=group)
    assert list(data.inputs) == PAPERS
    for train, test, _ in [*cross_validation(data, 5, 2, 0), *hold_out(data, 0.2, 3, 0)]:
        assert not recipes_of(train) & recipes_of(test)
        assert not group or not set(batches[train.y.index]) & set(batches[test.y.index])


def test_relative_error_and_its_range():
    data = prepare(PULP, "brightness", average_repeats=True)
    found = compare(data, ["bp"], runs=2)
    each = [
        np.mean(abs(run["predicted brightness"] / run["brightness"] - 1))
        for run in found.evaluations["bp"].runs
    ]
    tables = {getattr(part, "title", ""): part for part in found.report().parts}
    name, mean, spread, seconds = tables["Relative error"].rows[0]
    assert (name, mean, spread) == ("bp", f"{np.mean(each):.2%}", f"{np.ptp(each):.2%}")
    assert float(seconds) > 0


def test_a_target_of_both_signs_has_no_relative_error():
    table = PULP.assign(brightness=PULP["brightness"] - PULP["brightness"].median())
    model = fit_table(
        prepare(table, "brightness", average_repeats=True), "svr", {"C": 1}, repeats=1
    )
    assert model.estimator_.search_ is None
    assert "relative error" not in model.held_out_["models"]["svr"]["metrics"]["brightness"]


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (PULP.index % 2, {"average_repeats": True, "target": "extra"}, "cannot be averaged"),
        (np.where(PULP.index == 7, np.nan, 1), {"group": "extra"}, "row 7 has no group"),
        (1, {"group": "extra"}, "only one value"),
        (1, {"outlier_sigma": 0.5}, "the least is 1"),
        (PULP.index % 2, {"group": "extra"}, "none is left to train on"),
    ],
)
def test_mistakes_are_named(column, options, message):
    with pytest.raises(ValueError, match=message):
        fit_table(prepare(PULP.assign(extra=column), **{"target": "brightness"} | options))
