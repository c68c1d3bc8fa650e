import numpy as np
import pandas as pd
import pytest

from qevo.workflows import prepare, simulated_outbursts
from qevo.workflows.splits import cross_validation, hold_out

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
        ("seam", 3, "has only one value"),
        ("level", LEVELS, "gives 'outburst' away"),
        ("happened", np.where(LEVELS > 0, "yes", "no"), "gives 'outburst' away"),
    ],
)
def test_columns_that_are_no_inputs_are_left_out_by_name(name, column, reason):
    data = prepare(TABLE.assign(**{name: column}), "outburst")
    assert list(data.inputs) == INPUTS
    assert data.notes[0].startswith(f"left out {name!r}, which {reason}")


def test_ordinary_codes_and_categories_are_kept():
    extra = {
        "structure_index": np.arange(84) % 5,
        "seam": np.array(["1#", "2#", "B"])[np.arange(84) % 3],
    }
    assert list(prepare(TABLE.assign(**extra), "outburst").inputs) == [*INPUTS, *extra]


def test_numbers_stored_as_text_are_numbers():
    padded = TABLE.assign(depth=[f"{i * 37 % 500:04}" for i in range(84)])
    assert prepare(padded, "outburst").inputs.depth[:2].tolist() == [0, 37]


def test_subtler_give_aways_are_named():
    tonnes = TABLE.assign(tonnes=100 * LEVELS + np.linspace(0, 50, 84))
    assert "'tonnes' alone gives 'outburst' away" in prepare(tonnes, "outburst").notes[0]
    total = TABLE[INPUTS].assign(total=TABLE.porosity_pct - 3 * TABLE.firmness_f)
    assert "sum of 'porosity_pct', 'firmness_f'" in prepare(total, "total").notes[0]
    named = prepare(TABLE.assign(level=LEVELS), "outburst", features="level,firmness_f")
    assert list(named.inputs) == ["level", "firmness_f"]
    assert "WARNING: 'level' gives" in named.notes[0]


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
        (TABLE.assign(porosity_pct=TABLE.porosity_pct.astype(str) + "%"), {}, "not a number"),
        (with_cell("firmness_f", -999), {}, "--missing=-999"),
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
    assert sorted(row for split in splits[:5] for row in split.test.y.index) == list(range(104))
    for train, test, _ in splits:
        assert train.inputs.merge(test.inputs).empty
        assert set(test.y[test.y.index < 84].value_counts()) <= {5, 6}


def test_a_hold_out_of_18_rows_takes_each_class_in_proportion():
    splits = hold_out(prepare(TABLE, "outburst"), 18, 3, seed=0)
    assert len({tuple(split.test.y.index) for split in splits}) == 3
    for train, test, _ in splits:
        assert (len(train), len(test)) == (66, 18)
        assert set(test.y.value_counts()) <= {5, 6, 7}
