import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.dummy import DummyRegressor

import qevo
from qevo.workflows import Steps, TableModel, compare, fit_table, model_report, prepare
from qevo.workflows.data.splits import cross_validation, hold_out
from qevo.workflows.scoring.cross_validation import evaluate

FOREST = "forest", {"n_estimators": 10}


def history(n_rows=300, seed=0):
    """Slow inputs, and a drift that none of them causes."""
    rng = np.random.default_rng(seed)
    slow = lfilter([1], [1, -0.98], rng.normal(size=(n_rows, 5)), axis=0)
    return pd.DataFrame(slow, columns=[*"abcd", "y"])


def independent(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    table = table.assign(level=rng.integers(8, size=n_rows), kind=rng.choice(list("pqr"), n_rows))
    y = np.sign(np.sin(4 * table.a)) + table.b * table.c + table.level % 2 + (table.kind == "q")
    return table.assign(y=y + rng.normal(0, 0.1, n_rows))


def dated(table):
    return table.assign(when=pd.date_range("2024-01-01", periods=len(table), freq="h"))


def r_squared(scores):
    return scores["forest"]["metrics"]["y"]["R²"]["mean"]


@pytest.mark.parametrize("written", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", None])
def test_tested_rows_are_later_than_trained_ones_however_the_table_is_saved(written):
    table = dated(history())
    table["when"] = table.when.dt.floor("3h")
    saved = table.assign(when=table.when.dt.strftime(written)) if written else table
    data = prepare(saved.sample(frac=1, random_state=0), "y")
    splits = cross_validation(data, 5, 1, 0)
    assert sorted(row for _, test, _ in splits for row in test.y.index) == list(range(150, 300))
    for train, test, _ in [*splits, *hold_out(data, 20, 1, 0)]:
        assert len(train) == test.y.index.min()
        assert table.when[train.y.index].max() < table.when[test.y.index].min()


@pytest.mark.parametrize(("with_dates", "method"), [(True, "by when"), (False, "contiguous")])
def test_drift_is_not_taken_for_skill(with_dates, method):
    table = dated(history()) if with_dates else history()
    found = fit_table(prepare(table, "y"), *FOREST).held_out_
    shuffled = fit_table(prepare(table, "y", time="none"), *FOREST, repeats=1).held_out_
    assert method in found["method"]
    assert r_squared(found["models"]) < 0.1
    assert r_squared(shuffled["models"]) > 0.6
    compared = compare(prepare(table, "y"), ["forest"], FOREST[1], runs=1)
    assert compared.method == found["method"]
    assert r_squared(compared.scores) == r_squared(found["models"])


def test_an_inferred_order_trains_only_on_the_rows_above():
    for train, test, _ in cross_validation(prepare(history(), "y"), 5, 1, 0):
        assert [*train.y.index, *test.y.index] == list(range(len(train) + 30))


@pytest.mark.filterwarnings("ignore:.*gives training rows away")
def test_an_inferred_order_leaves_the_shuffled_score_second(tmp_path):
    qevo.save(fit_table(prepare(history(), "y"), *FOREST), tmp_path / "m.qevo")
    model = qevo.load(tmp_path / "m.qevo")
    assert r_squared(model.held_out_["shuffled"]) > 0.6
    text = str(model_report(model))
    assert text.index("contiguous blocks") < text.index("a shuffled fifth")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("keys", ["", "y", "a", "level", "kind", "kind b", "level y", "kind level"])
def test_a_table_that_is_merely_sorted_is_shuffled(keys, seed):
    table = independent(seed=seed).sort_values(keys.split(), ascending=bool(seed % 2))
    assert prepare(table, "y").order is None


def test_other_orders_that_are_no_history():
    table = independent()
    by_class = table.assign(y=np.where(table.y > 1, "high", "low")).sort_values("y")
    grid = pd.DataFrame(itertools.product(range(6), repeat=3), columns=list("abc"))
    curing = table.assign(time=7 * table.pop("level")).sort_values("time")
    for rows in (
        pd.concat([table[:290].sort_values("y"), table[290:]]),
        pd.concat([table[k::3].sort_values("y") for k in range(3)]),
        by_class,
        grid.assign(y=np.sin(grid.a * grid.b + grid.c / 3)),
        table.loc[table.index.repeat(3)],
        curing,
    ):
        assert prepare(rows, "y").order is None


@pytest.mark.parametrize(
    "more",
    [
        {"year": np.arange(300) // 100},
        {"day": np.arange(300) // 24, "hour": np.arange(300) % 24},
        {"tonnes_so_far": np.random.default_rng(0).random(300).cumsum()},
    ],
)
def test_a_calendar_or_a_meter_among_the_inputs_hides_no_history(more):
    assert prepare(history().assign(**more), "y").order.inferred


@pytest.mark.parametrize("name", ["lot", "lot_id", "charge"])
@pytest.mark.parametrize("size", [2, 5, 15])
def test_a_lot_number_hides_no_history(name, size):
    for seed in range(4):
        assert prepare(history(seed=seed).assign(**{name: np.arange(300) // size}), "y").order


def mixes(drift=0.0):
    """80 mixes, each tested at four ages. Each has a strength that its inputs do not explain."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 4)), columns=list("abcd"))
    table["y"] = table.a + rng.normal(size=80) + drift * rng.normal(size=80).cumsum()
    table = table.loc[table.index.repeat(4)].reset_index(drop=True)
    ages = rng.permuted(np.tile([3, 7, 28, 90], (80, 1)), axis=1).ravel()
    return table.assign(age=ages, y=table.y + np.log(ages) + rng.normal(0, 0.1, 320))


@pytest.mark.parametrize("layout", ["runs", "identified", "scattered"])
def test_rows_in_clusters_are_no_history_and_each_cluster_is_held_out_whole(layout):
    table = mixes() if layout == "runs" else mixes().assign(mix_id=np.arange(320) // 4)
    data = prepare(table.sample(frac=1, random_state=0) if layout == "scattered" else table, "y")
    assert data.order is None
    for train, test, _ in cross_validation(data, 5, 1, 0):
        assert not set(train.y.index // 4) & set(test.y.index // 4)


def test_clusters_that_drift_are_a_history():
    assert prepare(mixes(drift=2), "y").order
    assert prepare(mixes(drift=2).assign(mix_id=np.arange(320) // 4), "y").order


def test_an_identifier_of_a_few_machines_groups_nothing():
    assert prepare(independent().assign(machine_id=np.arange(300) % 4), "y").groups is None


def test_a_few_joined_tables_that_are_each_sorted_by_an_input_are_no_history():
    table = independent()[["a", "b", "c"]].assign(y=np.random.default_rng(1).normal(size=300))
    pieces = [table[k::4].assign(y=table.y[k::4] + 2 * (k % 2)).sort_values("a") for k in range(4)]
    assert prepare(pd.concat(pieces), "y").order is None


@pytest.mark.parametrize("typo", ["2024-02-30", "unknown"])
def test_one_bad_date_is_named_and_shuffles_nothing(typo):
    table = history().assign(date=pd.date_range("2024-01-01", periods=300).strftime("%F"))
    table.loc[50, "date"] = typo
    with pytest.raises(ValueError, match=f"row 50, column 'date': '{typo}' is not a time"):
        prepare(table, "y")
    assert prepare(table, "y", time="rows").order


@pytest.mark.parametrize(("name", "unit"), [("timestamp", 1), ("time", 1000), ("unix_ns", 10**9)])
def test_unix_times_order_the_rows(name, unit):
    days = np.random.default_rng(0).permutation(300)
    data = prepare(independent().assign(**{name: (1_700_000_000 + 86_400 * days) * unit}), "y")
    assert data.times.tolist() == days.tolist()
    assert name not in data.inputs


def test_of_two_dates_the_time_is_the_ordered_one_or_else_the_one_named_so():
    days = pd.date_range("2024-01-01", periods=300).strftime("%F")
    table = history().assign(due=np.random.default_rng(0).permutation(days) + " 08:00")
    assert prepare(table.assign(sampled=days)[::-1], "y").order.name == "sampled"
    assert prepare(table.assign(date=days).sample(frac=1, random_state=0), "y").order.name == "date"


def test_a_rare_class_that_comes_in_spells_is_found():
    rng = np.random.default_rng(0)
    chance = np.where(np.arange(2000) // 200 % 3, 0.02, 0.25)
    table = independent(2000).assign(y=rng.random(2000) < chance)
    assert prepare(table, "y").order is not None


def test_the_user_can_say_what_the_order_is():
    table = independent().assign(heat=np.random.default_rng(0).permutation(300) * 3)
    data = prepare(table, "y", time="Heat")
    assert "heat" not in data.inputs
    assert data.times.tolist() == (table.heat // 3).tolist()
    assert prepare(dated(table)[::-1], "y", time="rows").times.is_monotonic_increasing
    assert prepare(dated(history()), "y", time="none").order is None


@pytest.mark.parametrize("columns", ["date", "year,month,day"])
def test_day_numbers_and_dates_in_parts_order_the_rows(columns):
    days = np.arange(300) // 3
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    written = {"date": 45292 + days, "year": dates.year, "month": dates.month, "day": dates.day}
    table = independent().assign(**{name: written[name] for name in columns.split(",")})
    for time in (None, columns):
        assert prepare(table[::-1], "y", time=time).times.tolist() == days[::-1].tolist()


def test_a_date_that_is_written_once_holds_for_the_rows_below():
    table = dated(independent(60))
    data = prepare(table.assign(when=table.when.where(table.index % 4 == 0)), "y")
    assert data.times.tolist() == (table.index // 4).tolist()


@pytest.mark.parametrize(
    ("time", "message"),
    [("y", "is the target"), ("kind", "is not a time"), ("one", "too few different times")],
)
def test_a_column_that_cannot_be_the_time_is_refused(time, message):
    with pytest.raises(ValueError, match=message):
        prepare(independent().assign(one=1), "y", time=time)


def test_groups_that_span_the_history_are_held_out_in_time_too():
    data = prepare(dated(independent()), "y", group="level")
    splits = cross_validation(data, 5, 1, 0)
    assert sum(len(test) for _, test, _ in splits) == 150
    for train, test, _ in splits:
        assert train.times.max() < test.times.min()
        assert not set(train.groups) & set(test.groups)


def test_blocks_are_cut_within_strata():
    table = history().assign(line=np.repeat(["A", "B"], 150))
    for _, test, _ in cross_validation(prepare(table, "y", steps=Steps(stratify="line")), 5, 1, 0):
        assert test.inputs.line.value_counts().tolist() == [15, 15]


def test_a_class_that_first_appears_late_is_scored_as_missed():
    labels = ["calm"] * 60 + ["calm", "bump"] * 15 + ["burst"] * 10
    model = fit_table(prepare(dated(independent(100)).assign(y=labels), "y"), *FOREST)
    scores = model.held_out_["models"]["forest"]
    assert scores["rows"] == 30  # before them there was only one class to learn
    assert scores["recall"][scores["labels"].index("burst")]["recall"] == 0


class Witness(DummyRegressor):
    def fit(self, X, y, times=None):
        self.search_ = times
        return super().fit(X, y)


def test_the_training_rows_times_reach_the_estimator():
    data = prepare(dated(history()), "y")
    found = evaluate({"w": TableModel(Witness())}, data, cross_validation(data, 3, 1, 0))
    assert [fit.search.tolist() for fit in found["w"].fits] == [
        list(range(n_rows)) for n_rows in (150, 200, 250)
    ]
