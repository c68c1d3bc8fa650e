import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qevo.reporting import spreadsheets
from qevo.reporting.spreadsheets import check_fits, csv_blocks, write_table

TEXTS = ["007", "=1+1", "{=A1}", "http://a.b", "<r>a</r>", "@x", "1e5", "TRUE", "瓦斯\n含量"]


def read_back(table):
    return list(csv.reader(io.StringIO("".join(csv_blocks(table)), newline="")))


def test_a_workbook_keeps_numbers_as_numbers_and_text_as_text(tmp_path):
    columns = {
        "=name": TEXTS,
        "x": [0.1, np.nan, np.inf, *range(6)],
        "serial": [123456789012, 2**60, *range(7)],
        "煤层原始瓦斯含量": np.arange(9) > 0,
    }
    write_table(pd.DataFrame(columns), tmp_path / "t.XLSX")
    sheet = openpyxl.load_workbook(tmp_path / "t.XLSX").active
    assert [(c.value, c.data_type, c.hyperlink) for c in sheet["A"]] == [
        (text, "s", None) for text in ["=name", *TEXTS]
    ]
    assert [cell.value for cell in sheet["B"][1:5]] == [0.1, None, "inf", 0]
    assert [cell.value for cell in sheet["C"][1:3]] == [123456789012, str(2**60)]
    assert [cell.data_type for cell in sheet["D"][1:]] == ["b"] * 9
    assert (sheet.freeze_panes, sheet["C2"].number_format) == ("A2", "0")
    assert sheet.column_dimensions["D"].width > 16


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"a": np.zeros(2**20)}), "1,048,575 rows of data, not 1,048,576"),
        (pd.DataFrame(np.zeros((1, 2**14 + 1))), "16,384 columns"),
        (pd.DataFrame({"a": ["x", "😀" * 2**14]}), "32,767 characters in a cell of 'a'"),
    ],
)
def test_what_excel_would_cut_short_is_refused(tmp_path, table, message):
    with pytest.raises(ValueError, match=message):
        write_table(table, tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())
    check_fits(table, tmp_path / "t.csv")


def test_a_csv_file_is_marked_as_utf_8_and_holds_no_formula(tmp_path):
    write_table(pd.DataFrame({"=a": ["-b", "瓦斯"], "n": [-2.0, np.nan]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes() == "'=a,n\n'-b,-2\n瓦斯,\n".encode("utf-8-sig")


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.text('a瓦,"\r\n =', max_size=4))))
def test_csv_gives_back_every_cell(rows):
    rows = [(x, f"a{text}") for x, text in [*rows, (0.1, "\r=1")]]
    _, *found = read_back(pd.DataFrame(rows))
    assert [(float(x), text) for x, text in found] == rows


def test_blocks_join_up(monkeypatch):
    monkeypatch.setattr(spreadsheets, "_BLOCK_CELLS", 6)
    table = pd.DataFrame({"a": range(10), "b": list("xyzxyzxyzx")})
    assert "".join(csv_blocks(table)) == table.to_csv(index=False, lineterminator="\n")
