import numpy as np
import pandas as pd
import pytest

from qevo.workflows import compare, fit_table, prepare, simulated_pulp
from qevo.workflows.pulp import PAPERS
from qevo.workflows.splits import cross_validation, hold_out

PULP = simulated_pulp(40).drop(columns="ash")


def recipes_of(data):
    return set(map(tuple, data.inputs.to_numpy()))


@pytest.mark.parametrize("sigma", [0, 2, 3])
def test_outliers_and_means_match_a_plain_loop(sigma):
    kept = {}
    for _, rows in PULP.groupby(PAPERS, sort=False):
        y = rows["brightness"]
        kept[y.index[0]] = y[abs(y - y.mean()) <= (sigma or np.inf) * np.std(y, ddof=1)]
    data = prepare(PULP, "brightness", outlier_sigma=sigma)
    assert list(data.y.index) == list(pd.concat(kept.values()).index)
    assert (len(data) < len(PULP)) == bool(sigma) == ("--outlier-sigma" in "".join(data.notes))
    means = prepare(PULP, "brightness", outlier_sigma=sigma, average_repeats=True)
    np.testing.assert_allclose(means.y, [y.mean() for y in kept.values()])


def test_rows_of_a_few_codes_are_not_repeats():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shift": rng.choice(list("abc"), 900), "y": rng.lognormal(size=900)})
    assert len(prepare(table, "y")) == 900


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
    name, mean, spread, seconds = found.report().parts[3].rows[0]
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
