import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from qevo import read_table
from qevo.workflows.columns import find_columns

CLEAN = "压力,depth,class\n2.75,1620,大\n0.5,445,None\n-1.25,52,小\n"
EXPECTED = pd.DataFrame(
    {"压力": [2.75, 0.5, -1.25], "depth": [1620, 445, 52], "class": ["大", "None", "小"]}
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("gbk"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        EUROPEAN,
        EUROPEAN.replace("1620", "1.620"),
        "sep=;\n" + EUROPEAN,
        CLEAN.replace("1620", '"1,620"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,\n"),
        CLEAN.replace("445", "４４５").replace("-", "−"),
        "Mine 7: outbursts\n\n" + CLEAN,
        "Mine 7,,\nYear,2024,\n" + CLEAN,
        CLEAN + "合计,2117,\n\nMeasured in May\n",
        CLEAN.replace("-1.25", CLEAN.split()[0] + "\n-1.25"),
    ],
    ids=range(15),
)
def test_files_as_people_save_them_give_the_clean_table(read, content):
    assert_frame_equal(read(content), EXPECTED)


def test_a_workbook_with_a_merged_header_and_numbers_as_text(tmp_path):
    rows = [["a note"], ["id", "feed", None, "product", None], [None, "S", "RON", "S", "RON"]]
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        cells = pd.DataFrame([*rows, [1, 2.5, " 90.5", 1, 89], [2, 3, 91, 2, 90]])
        cells.to_excel(book, sheet_name="first", header=False, index=False)
        EXPECTED.to_excel(book, sheet_name="second", index=False)
    table = read_table(path, row_numbers=True)
    assert list(table) == ["id", "feed S", "feed RON", "product S", "product RON"]
    assert table["feed RON"].to_dict() == {4: 90.5, 5: 91}
    assert "second" in table.attrs["notes"][0]
    assert_frame_equal(read_table(path, sheet="second"), EXPECTED)


def test_gaps_and_options(read):
    table = read("a,b\n1,-\n-200,+\nn/a,+\n-,\n", missing=[-200])
    np.testing.assert_array_equal(table.a, [1, np.nan, np.nan, np.nan])
    assert table.b.fillna("gap").tolist() == ["-", "+", "+", "gap"]
    assert read("a;b\n1,234;5\n", decimal=",").a.tolist() == [1.234]
    assert read("a;b\n1,234;5\n", decimal=".").a.tolist() == [1234]
    assert read("1,2\n3,4\n", header=0).to_dict("list") == {"column 1": [1, 3], "column 2": [2, 4]}
    assert read("a,b\n1_0,1\n2_0,2\n").a.tolist() == ["1_0", "2_0"]
    assert read("a,b\n007,1\n12,2\n").a.tolist() == ["007", "12"]
    assert list(read("壓力,b\n1,2\n".encode("big5"), encoding="big5")) == ["壓力", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows of data"),
        ("1,2\n3,4\n5,6\n", "--header 0"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("a,b\n1,2\n1,5,3\n4,5\n", "row 3 has 3 cells"),
        ("a;b\n1,234;5\n", "'1,234' .row 2, column 'a'. can be read two ways"),
        ('a,b\n1,"2\n3,4\n', "quote"),
        (b"PK\x03\x04 not a workbook", "not a workbook"),
        (bytes(range(256)), "known encoding"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_column_lists_allow_commas_in_names():
    table = pd.DataFrame(columns=["S, wt%", "RON", "a"])
    assert find_columns(table, ["ron,S, wt%", "Ａ"]) == ["RON", "S, wt%", "a"]
    with pytest.raises(ValueError, match="did you mean 'RON'"):
        find_columns(table, "a,ROM")


@pytest.mark.parametrize(
    ("raw", "columns", "clean", "twins"),
    [
        ("煤与瓦斯.csv", slice(0, 5), "outburst_22", slice(0, 5)),
        ("Concrete_Data.xls", slice(0, 9), "concrete", slice(1, 10)),
        ("附件一：325个样本数据.xlsx", slice(2, 370), "octane_325", slice(2, 370)),
        ("AirQualityUCI.csv", slice(-13, None), "air_quality", slice(-13, None)),
    ],
)
def test_real_files_give_their_clean_twins_numbers(data, raw, columns, clean, twins):
    found = read_table(data / "raw" / raw, missing=[-200] * (clean == "air_quality"))
    expected = pd.read_csv(data / "clean" / f"{clean}.csv")
    np.testing.assert_allclose(found.iloc[:, columns], expected.iloc[:, twins], rtol=1e-8)


def test_the_other_real_files_load(data):
    assert list(read_table(data / "raw" / "自建整点.csv"))[6:8] == ["风速", "压强"]
    assert (
        read_table(data / "raw" / "附件四：354个操作变量信息.xlsx")["取值范围"][353] == "-125-0.5"
    )
