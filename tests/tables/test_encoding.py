import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from qevo import read_table
from qevo.tables.encoding import Input, as_numbers, encode
from qevo.workflows import TableModel, predict_table

INPUTS = [
    Input("depth", 300, 500, 700),
    Input("ash", 0.5, 10, 20),
    Input("seam", categories=["1.50", "North", "True"]),
]


def test_columns_are_matched_by_name_and_each_doubt_is_given():
    seams = ["north", "TRUE", 1.5, "South", None]
    table = pd.DataFrame({"Seam": seams, "id": "x", "ash ": 2, "depth": [400, -1, 900, "-", "1"]})
    X, doubts = encode(INPUTS, table, ["-1"])
    assert list(X) == ["depth", "ash", "seam=1.50", "seam=North", "seam=True"]
    assert X.to_numpy().tolist() == [
        [400, 2, 0, 1, 0],
        [500, 2, 0, 0, 1],
        [900, 2, 1, 0, 0],
        [500, 2, 0, 0, 0],
        [1, 2, 0, 0, 0],
    ]
    assert doubts.tolist() == [
        "",
        "depth is missing",
        "depth is far outside 300 to 700",
        "depth is missing; seam is not a known category",
        "depth is far outside 300 to 700; seam is missing",
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"dept": [1], "x": 1},
            r"lacks 3 columns: 'depth' \(did you mean 'dept'\?\), 'ash', 'seam'",
        ),
        ({"depth": ["400", "1.3 L"], "ash": 1, "seam": 1}, "row 1, column 'depth': '1.3 L' is not"),
        ({"depth": 400, "ash": ["12%"], "seam": 1}, "12% means 0.12, but the model learned from"),
        ({"depth": 400, "ash": ["12%", "12"], "seam": 1}, "row 0, column 'ash': '12%'"),
    ],
)
def test_faults_in_a_table_to_predict_are_named(columns, message):
    with pytest.raises(ValueError, match=message):
        encode(INPUTS, pd.DataFrame(columns), ())


def test_a_column_of_text_is_read_with_its_files_decimal_mark(tmp_path):
    rows = "a;b;c;d\n1,5;1.620;12,5%;1,234\n2,5;lost;3%;1.3\n3,5;2.000;;2,5\n"
    (tmp_path / "t.csv").write_text(rows)
    table = read_table(tmp_path / "t.csv", row_numbers=True)
    assert encode([Input("b")], table, ["lost"])[0].b.tolist() == [1620, 0, 2000]
    np.testing.assert_array_equal(as_numbers(table.c), [0.125, 0.03, np.nan])
    with pytest.raises(ValueError, match=r"row 3, column 'd': '1\.3' is not a number with ','"):
        as_numbers(table.d)


def test_each_row_of_a_file_gets_its_own_prediction_beside_its_id(tmp_path):
    training = pd.DataFrame({"x": np.arange(20) * 7 % 20 / 2, "kind": ["poor", "average"] * 10})
    model = TableModel(LinearRegression()).fit(training, (2 * training.x).rename("y"))
    rows = "KIND,face,x\npoor,007,1\npoor,010,3\n\naverage,011,2\n,012,\n"
    (tmp_path / "t.csv").write_text(rows)
    table = predict_table(model, read_table(tmp_path / "t.csv")).table
    assert table.face.tolist() == ["007", "010", "011", "012"]
    np.testing.assert_allclose(table["predicted y"], [2, 6, 4, 9.5])
    assert table.outside.tolist() == [False, False, False, True]
