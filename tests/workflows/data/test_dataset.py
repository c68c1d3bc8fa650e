import numpy as np
import pandas as pd
import pytest

import qevo
from qevo.tables.encoding import Input, encode
from qevo.workflows import prepare, simulated_outbursts
from qevo.workflows.data import screening
from qevo.workflows.data.splits import cross_validation, hold_out

TABLE = simulated_outbursts()
INPUTS = list(TABLE)[:5]
LEVELS = TABLE.outburst.map({"none": 0, "ordinary": 1, "severe": 2})


@pytest.mark.parametrize(
    ("name", "column", "reason"),
    [
        ("case", range(1, 85), "numbers the rows"),
        ("mine_id", np.arange(84) % 7, "is an identifier"),
        ("day", pd.date_range("2024-01-01", periods=84).astype(str), "holds dates"),
        ("remark", [f"note {chr(20000 + i)}" for i in range(84)], "is text with 84"),
        ("SampleID", np.array(["7", "12", "12b"])[np.arange(84) % 3], "is an identifier"),
        ("Unnamed: 0", np.arange(84) * 37 % 101, "numbers the rows"),
        ("column 9", [1.5, 2.5] + [np.nan] * 82, "has no name"),
        ("when", pd.date_range("2024-01-01", periods=84, tz="UTC"), "holds dates"),
        ("when", pd.to_timedelta(np.arange(84) % 4, "h"), "holds dates"),
        (
            "when",
            np.array(["3 Jan 2024", "Feb 7, 2024", "3月5日"])[np.arange(84) % 3],
            "holds dates",
        ),
        ("日期", 45292 + 3 * np.arange(84), "holds dates"),
        ("seam", 3, "has only one value"),
        ("level", LEVELS, "leaks the target 'outburst'"),
        ("happened", np.where(LEVELS > 0, "yes", "no"), "leaks the target 'outburst'"),
    ],
)
def test_columns_that_are_no_inputs_are_left_out_by_name(name, column, reason):
    data = prepare(TABLE.assign(**{name: column}), "outburst")
    assert list(data.inputs) == INPUTS
    assert data.notes[0].startswith(f"left out {name!r}, which {reason}")


@pytest.mark.parametrize(
    ("cells", "works"),
    [
        (["0.0cwt", "0.2cwt", "0.4cwt"], False),
        (["<LOD"] * 9 + ["1.5", "2.5", "4"], False),
        (["<LOD", "1.5", "2.5", "4"], True),
    ],
)
def test_text_as_gap_is_advised_only_where_it_works(cells, works, tmp_path):
    TABLE.assign(dose=np.resize(cells, 84)).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match="column 'dose'") as refusal:
        prepare(qevo.read_table(tmp_path / "t.csv"), "outburst")
    assert ("text_as_gap" in str(refusal.value)) == works
    assert (qevo.read_table(tmp_path / "t.csv", text_as_gap=True).dose.dtype == float) == works


def test_ordinary_codes_and_categories_are_kept():
    extra = {
        "structure_index": np.arange(84) % 5,
        "seam": np.array(["1#", "2#", "B"])[np.arange(84) % 3],
    }
    assert list(prepare(TABLE.assign(**extra), "outburst").inputs) == [*INPUTS, *extra]


def test_numbers_stored_as_text_are_numbers():
    padded = TABLE.assign(depth=[f"{i * 37 % 500:04}" for i in range(84)])
    assert prepare(padded, "outburst").inputs.depth[:2].tolist() == [0, 37]


def test_percentages_are_fractions_as_in_a_spreadsheet():
    cells = [f"{i * 37 % 500 / 10}%" for i in range(84)]
    data = prepare(TABLE.assign(ash=cells, loss=cells[::-1]), "loss")
    assert (data.task, data.y.iloc[-2]) == ("regress", 0.037)
    assert data.inputs.ash[:3].tolist() == [0, 0.037, 0.074]
    assert "percentages in 'loss' as fractions" in data.notes[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.convert_dtypes(),
        lambda table: table.astype(object),
        lambda table: table.astype(str).fillna("-"),
        lambda table: table.astype({"outburst": "category"}),
        lambda table: table.set_axis([0] * len(table)),
        lambda table: table.set_axis(pd.date_range("2024", periods=len(table))),
        lambda table: table.set_axis(pd.MultiIndex.from_product([table, [""]]), axis=1),
    ],
    ids=["nullable", "objects", "text", "categorical", "one label", "dated", "two levels"],
)
@pytest.mark.parametrize("target", ["outburst", "firmness_f"])
def test_any_kind_of_data_frame_gives_the_same_data(change, target):
    table = with_cell("porosity_pct", np.nan).assign(wet=np.arange(84) % 5 == 0)
    plain, changed = prepare(table, target), prepare(change(table), target)
    assert (changed.task, changed.y.tolist()) == (plain.task, plain.y.tolist())
    inputs = [Input.learn(column) for _, column in plain.inputs.items()]
    expected, doubts = encode(inputs, table, ())
    for rows in (changed.inputs, change(table)):
        np.testing.assert_array_equal(encode(inputs, rows, ())[0], expected)
        np.testing.assert_array_equal(encode(inputs, rows, ())[1], doubts)


def test_numbered_columns_and_categoricals_mean_what_they_say():
    assert list(prepare(TABLE.set_axis(range(6), axis=1), 5, drop=[0, 1]).inputs) == [*"234"]
    order = ["severe", "ordinary", "none"]
    table = TABLE.assign(
        seam=pd.Categorical(np.arange(84) % 3), outburst=pd.Categorical(TABLE.outburst, order, True)
    )
    data = prepare(table, "outburst")
    assert (data.classes, Input.learn(data.inputs.seam).categories) == (order, ["0", "1", "2"])


def test_too_many_categories_for_the_rows_are_refused(monkeypatch):
    monkeypatch.setattr(screening, "MAX_ENCODED_CELLS", 2000)
    with pytest.raises(ValueError, match=r"84 rows of 25 inputs pass .* `drop=` for some of k"):
        prepare(TABLE.assign(k=[chr(97 + i % 20) for i in range(84)]), "outburst")


def test_subtler_give_aways_are_named():
    tonnes = TABLE.assign(tonnes=100 * LEVELS + np.linspace(0, 50, 84))
    assert "'tonnes' alone determines 'outburst'" in prepare(tonnes, "outburst").notes[0]
    total = TABLE[INPUTS].assign(total=TABLE.porosity_pct - 3 * TABLE.firmness_f)
    assert "sum of 'porosity_pct', 'firmness_f'" in prepare(total, "total").notes[0]
    graded = TABLE[INPUTS].assign(grade=np.where(TABLE.firmness_f > 0.5, "hard", "soft"))
    assert "'grade' alone determines 'firmness_f'" in prepare(graded, "firmness_f").notes[0]
    named = prepare(TABLE.assign(level=LEVELS), "outburst", features="level,firmness_f")
    assert list(named.inputs) == ["level", "firmness_f"]
    assert "WARNING: 'level' leaks" in named.notes[0]


def test_the_task_follows_the_target():
    table = TABLE.assign(outburst=LEVELS)
    assert prepare(table, "outburst").task == "classify"
    assert prepare(table, "outburst", task="regress").task == "regress"
    assert prepare(table, "firmness_f").task == "regress"
    assert prepare(table, "outburst", classes="2,1,0").labels == [2, 1, 0]
    assert not prepare(TABLE, "outburst").ordered


def with_cell(column, value):
    table = TABLE.astype({column: object}) if isinstance(value, str) else TABLE.copy()
    table.loc[9, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (with_cell("porosity_pct", "1.3 L"), {}, "row 9, column 'porosity_pct': '1.3 L'"),
        (with_cell("porosity_pct", "1.3 L"), {"target": "porosity_pct"}, "row 9"),
        (with_cell("porosity_pct", np.inf), {}, "row 9"),
        (TABLE.assign(porosity_pct=TABLE.porosity_pct.astype(str) + " L"), {}, "units in the"),
        (TABLE.set_axis([*"aabcd", "outburst"], axis=1), {}, "2 columns are named 'a'"),
        (with_cell("firmness_f", -999), {}, "`missing=-999`"),
        (with_cell("outburst", "Severe"), {}, "use one spelling"),
        (TABLE, {"classes": "none,ordinary,sever"}, "did you mean 'sever'"),
        (TABLE, {"target": "outbrust"}, "did you mean 'outburst'"),
        (TABLE, {"features": "outburst"}, "cannot be an input"),
        (TABLE, {"task": "regress"}, "is not a number"),
        (TABLE[:4], {}, "4 row"),
        (TABLE[LEVELS == 0], {}, "only one value"),
    ],
)
def test_faults_in_a_table_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        prepare(table, **{"target": "outburst"} | options)


def test_splits_are_stratified_and_keep_twins_together():
    data = prepare(pd.concat([TABLE, TABLE[:20]], ignore_index=True), "outburst")
    splits = cross_validation(data, 5, 2, seed=0)
    assert sorted(row for split in list(splits)[:5] for row in split.test.y.index) == list(
        range(104)
    )
    for train, test, _ in splits:
        assert train.inputs.merge(test.inputs).empty
        assert set(test.y[test.y.index < 84].value_counts()) <= {5, 6}


def test_a_hold_out_of_18_rows_takes_each_class_in_proportion():
    splits = hold_out(prepare(TABLE, "outburst"), 18, 3, seed=0)
    assert len({tuple(split.test.y.index) for split in splits}) == 3
    for train, test, _ in splits:
        assert (len(train), len(test)) == (66, 18)
        assert set(test.y.value_counts()) <= {5, 6, 7}
