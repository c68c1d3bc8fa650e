import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from qevo import read_table
from qevo.tables.cells import NO_NUMBER, as_number
from qevo.tables.columns import find_columns
from qevo.tables.encoding import as_numbers
from qevo.tables.metadata import dialect_of

CLEAN = "压力,depth,class\n2.75,1620,大\n0.5,445,None\n-1.25,52,小\n"
EXPECTED = pd.DataFrame(
    {"压力": [2.75, 0.5, -1.25], "depth": [1620, 445, 52], "class": ["大", "None", "小"]}
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "GBK": CLEAN.encode("gbk"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "NUL and Ctrl-Z": CLEAN.replace("大", "大\0\0") + "\x1a",
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1620", "1.620"),
    "thousands spaces": EUROPEAN.replace("1620", "1\u202f620"),
    "thousands commas": CLEAN.replace("1620", '"1,620"'),
    "sep line": "sep=;\n" + EUROPEAN,
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace("445", ' "445" '),
    "tabs before commas": CLEAN.replace(",", "\t,").replace("\n", "\t\n"),
    "signed above": "填表人,张三,审核\n" + CLEAN,
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "Chinese commas": CLEAN.replace(",", "，", 6),
    "Markdown": "|"
    + CLEAN.replace(",", "|").replace("\n", "\n---|---|---\n", 1).replace("\n", "|\n|")[:-1],
    "fenced": f"```csv\n{CLEAN}```\n",
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,\n"),
    "full-width": CLEAN.replace("445", "４４５").replace("-", "−"),
    "title": "Mine 7: outbursts\n\n" + CLEAN,
    "titles": "Mine 7,,\nYear,2024,\n" + CLEAN,
    "preamble": "# Exported: 2024-05-01\n# Source: lab\n" + CLEAN,
    "no units": CLEAN.replace("\n", "\n-,-,\n", 1),
    "total and note": CLEAN + "合计,2117,\n\nMeasured in May\n",
    "signatures": CLEAN + "制表：张三,,审核：李四\n",
    "note with commas": CLEAN + "Source: the mine, 2024, page 3, table 2\n",
    "header again": CLEAN.replace("-1.25", CLEAN.split()[0] + "\n-1.25"),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_give_the_clean_table(read, form):
    assert_frame_equal(read(SAVED[form]), EXPECTED)


def test_a_file_is_known_by_its_content_and_its_table_can_be_edited(read):
    for name in ("table.xls", "table.gz"):
        assert_frame_equal(read(CLEAN, name), EXPECTED)
    table = read("a,b,c,d\n1.5,2,x,\n2.5,3,y,\n")
    table.iloc[0] = [7.5, 8, "z", 9.0]
    assert table.iloc[0].tolist() == [7.5, 8, "z", 9.0]


def cells_of(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("gas pressure\n1.5\n2\n", {"gas pressure": [1.5, 2]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\n1.3 L\n2\n3\n", {"x": ["1.3 L", "2", "3"]}),
        ("x\n1\nNA\n\n3\n", {"x": [1, None, 3]}),
        ("seam\nNorth\n", {"seam": ["North"]}),
        ("id,x,sign\n007,,-\n", {"id": ["007"], "x": [None], "sign": ["-"]}),
        ("Faces\n\nx,y\nMPa,m\n1.5,2\n", {"x MPa": [1.5], "y m": [2]}),
        ("x,y\n1/s,10⁻³ m\n1,2\n3,4\n", {"x 1/s": [1, 3], "y 10⁻³ m": [2, 4]}),
        ("x,y\n<0.01,2\n1,3\n4,5\n", {"x": ["<0.01", "1", "4"], "y": [2, 3, 5]}),
        ("w,MPa,\n,3d,7d\n1,2,3\n", {"w": [1], "MPa 3d": [2], "MPa 7d": [3]}),
        (",a,a\n1,2,3\n", {"column 1": [1], "a column 2": [2], "a column 3": [3]}),
        ("a,b\n1,1\n2_0,10²\n", {"a": ["1", "2_0"], "b": ["1", "10²"]}),
        ("a,b\n1.5,1\ninf,TRUE\n2,3\n", {"a": ["1.5", "inf", "2"], "b": ["1", "TRUE", "3"]}),
        (
            "a,b\n1,1e20\n1234567890123456789,2\n",
            {"a": ["1", "1234567890123456789"], "b": [1e20, 2]},
        ),
        ('a,b\n"1,620",1\n445,2\n790,3\n', {"a": [1620, 445, 790], "b": [1, 2, 3]}),
        ("a;b\n1.620;1\n445;2\n790;3\n", {"a": [1620, 445, 790], "b": [1, 2, 3]}),
        ('"a\n(m)", "b\nc"\n1, "x\ny"\n', {"a (m)": [1], "b c": ["x\ny"]}),
    ],
)
def test_small_and_odd_tables(read, content, expected):
    assert cells_of(read(content)) == expected


def test_gaps_and_options(read):
    table = read("a,b\n1,-\n-200,+\nn/a,+\n-,\nlost,#REF!\n", missing=[-200, "lost"])
    assert cells_of(table) == {"a": [1, *[None] * 4], "b": ["-", "+", "+", None, None]}
    assert read("a;b\n1,234;5\n", decimal=",").a.tolist() == [1.234]
    assert read("a;b\n1,234;5\n", decimal=".").a.tolist() == [1234]
    assert cells_of(read("1,2\n3,4\n", header=0)) == {"column 1": [1, 3], "column 2": [2, 4]}
    assert cells_of(read("x,y\n" * 300 + "400,410\n3,4\n", header=301)) == {"400": [3], "410": [4]}
    assert list(read("壓力,b\n1,2\n".encode("big5"), encoding="big5")) == ["壓力", "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk"])
@pytest.mark.parametrize("labels", [["砂岩", "泥岩"], ["√", "×"], ["Ⅰ", "Ⅱ"], ["未测", "无"]])
@pytest.mark.parametrize("rows", [1, 150])
def test_a_few_words_said_over_and_over_are_decoded(read, encoding, labels, rows):
    content = "σθ,岩性\n" + "".join(f"{i}.5,{label}\n" for i, label in enumerate(labels * rows))
    for options in ({}, {"encoding": encoding}):
        assert list(table := read(content.encode(encoding), **options)) == ["σθ", "岩性"]
        assert table["岩性"].tolist() == labels * rows


def test_columns_that_need_not_be_numbers_are_kept_as_written(read):
    table = read("id,face,region,n,X\n1.1,12E3,NA,1,2.50\n1.10,13E1,EU,2.5,NA\n", numbers=["x"])
    assert cells_of(table) == {
        "id": ["1.1", "1.10"],
        "face": ["12E3", "13E1"],
        "region": ["NA", "EU"],
        "n": [1, 2.5],
        "X": [2.5, None],
    }


ROWS = "face,kind,x,y\n" + "".join(f"F{i},poor,{i + 0.5},{i * i}\n" for i in range(1, 7))


@pytest.mark.parametrize(
    "foot",
    [
        "Total,,24,91",
        "合 计,,4.0,91",
        "7,Average,4,15.2\n,Max,6.5,36\n,SD,1.87,13.38",
        "North total,,24,91\nGrand Total,,24,91",
        ",,24,91",
        "Total,,30,99",
        "注：x 为实测值",
        "合计(6个),,24,91",
        "All faces,,24,91",
        "Mean value,,4,15.2\nStandard deviation,,1.71,12.2",
        "Data from Mine 7",
        "制表人,张三,审核人,李四",
        "\nChecked by,Zhang",
    ],
)
def test_totals_and_notes_are_skipped_and_listed(read, foot):
    table = read(ROWS + foot)
    assert_frame_equal(table, read(ROWS))
    assert table.attrs["notes"][0].startswith("skipped row(s)")


@pytest.mark.parametrize(
    "row",
    [
        "F7,average,9.5,3",
        "Total,poor,9.5,3",
        "F7,,,",
        "注浆孔1,,9.5,3",
        "F7,average,4,15",
        "Admin,,1.5,1",
        "FT_9402.TOTAL,,150,5500",
        "Total,poor,150,5500",
        "F7,poor,max,3",
        ",,1.3 L,",
        "F7,,lost,lost",
        ",,NA,NA",
        ",,,7",
    ],
)
def test_data_that_looks_like_a_total_or_a_note_is_kept(read, row):
    assert read(ROWS + row, row_numbers=True).index.tolist() == list(range(2, 9))


def test_scenarios_and_the_means_of_replicates(read):
    assert len(read("case,x\nlow,1\nhigh,3\naverage,2\n")) == 3
    assert read("run,x\nA1,1\nA2,3\n平均,2\nB1,5\nB2,6\n平均,5.5\n").x.tolist() == [1, 3, 5, 6]


def test_subtotals_go_and_a_mean_that_is_wrong_is_named(read):
    table = read("mine,x\nA,1\nA,2.5\nA 小计,3.5\nB,4\nB,5\nB 小计,9\n总计,12.5\n")
    assert table.x.tolist() == [1, 2.5, 4, 5]
    stale = read("face,x\nA,1\nB,2\n小计,3\nC,4\n小计,4\nD,5\nE,6\n小计,5\n")
    assert stale.x.tolist() == [1, 2, 4, 5, 6]
    assert "WARNING: kept row(s) 8" in read(ROWS + "Average,,3,20").attrs["notes"][0]


@pytest.mark.parametrize(
    ("last", "column", "expected"),
    [
        ("007,1.5,2", "a", ["12", "007"]),
        ("1234567890123456,1.5,2", "a", ["12", "1234567890123456"]),
        ("12,1.3 L,2", "b", ["2.50", "1.3 L"]),
        ('12,"1,234.5",2', "b", [2.5, 1234.5]),
        ("12,1.5,2,,,", "b", [2.5, 1.5]),
        ("12,1.5,2\nTotal,1,2", "a", [12, 12]),
        ("12,True,2", "b", ["2.50", "True"]),
    ],
)
def test_a_cell_far_below_the_sample_is_read_as_one_in_it(read, last, column, expected):
    for rows in (1, 300_000):  # pandas converts in blocks
        table = read("a,b,c\n" + "12,2.50,3\n" * rows + last)
        assert (len(table), table[column].iloc[[0, -1]].tolist()) == (rows + 1, expected)


def test_a_decimal_mark_far_below_the_sample_is_found(read):
    table = read("a;b\n" + "445;2\n" * 300 + "1.620;2,5\n")
    assert table.iloc[-1].tolist() == [1620, 2.5]


def test_floats_are_correctly_rounded(read):
    rng = np.random.default_rng(0)
    digits = [f"{rng.integers(10**18)}{rng.integers(1000)}" for _ in range(3000)]
    cells = [f"{d[0]}.{d[1 : rng.integers(2, 22)]}e{rng.integers(-320, 14)}" for d in digits]
    content = "a;b\n" + "".join(f"{cell};1\n" for cell in cells)
    for form in (content, content.replace(".", ",")):
        assert read(form).a.tolist() == list(map(float, cells))


@settings(max_examples=100)
@given(st.lists(st.text("0123456789.,eE+- infx", max_size=5), max_size=3), st.sampled_from(".,"))
def test_pandas_takes_for_a_number_only_what_the_rules_do(tmp_path_factory, cells, mark):
    path = tmp_path_factory.getbasetemp() / "numbers.tsv"
    cells = [f"1{mark}5"] * 4 + cells
    path.write_text("a\tb\n" + "".join(f"1\t{cell}\n" for cell in cells))
    cells = [cell.strip() for cell in cells]
    expected = [np.nan if cell in NO_NUMBER else as_number(cell, mark) for cell in cells]
    found = read_table(path, decimal=mark).b
    if None in expected:
        assert found.fillna("").tolist() == cells
    else:
        assert_array_equal(found, expected)


@settings(max_examples=50)
@given(
    st.lists(st.text('ab ,;"\n\t煤', min_size=1).map("x{}x".format), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_that_csv_writes_comes_back(tmp_path_factory, texts, delimiter, quoting):
    written = io.StringIO()
    rows = [[i + 0.5, text, i] for i, text in enumerate(texts)]
    csv.writer(written, delimiter=delimiter, quoting=quoting).writerows([["a", "b", "c"], *rows])
    path = tmp_path_factory.getbasetemp() / "texts.csv"
    path.write_bytes(written.getvalue().encode("utf-8-sig"))
    assert read_table(path).to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows of data"),
        ("1,2\n3,4\n5,6\n", "`header=0`"),
        ("a,b\n1,2\n1,5,3\n4,5\n", "row 3 has 3 cells"),
        ("a,b\n" + "1,2\n" * 300 + "1,5,3\n", "row 302 has 3 cells"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n1 2 3\n", "row 3 has 2 of 3 cells"),
        ("a;b\n1,234;5\n", "'1,234' .row 2, column 'a'. can be read two ways"),
        ("a;b\n1.234;5\n", "'1.234' .row 2, column 'a'. can be read two ways"),
        ('a,b\n1,"2\n3,4\n', "quote in row 2"),
        ('a,b\n1,2\n1,"2\n3,4\n5,"6\n', "quote in row 3"),
        ('a,b,c\n1,2,A\n3,4,"\n5,6,"\n7,8,B\n', "row 3 holds whole rows"),
        ('a,b\n1.5,1\n"1,253",2\n0.75,3\n', "'1,253' .row 3, column 'a'. can be read two ways"),
        ('a,b\n3.630,"1,25"\n2.030,2\n', "'3.630' .row 2, column 'a'. can be read two ways"),
        ("<html><table><tr><td>1</td></tr></table>", "web page or XML"),
        (bytes(range(256)), "known encoding"),
        ("a," * 100_001 + "\n1\n", "limit of .* 100,000 columns"),
        ("a," * 3000 + "\n" + "1," * 3000 + "\n" * 70_000, "limit of 200,000,000 cells"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_is_ambiguous_broken_or_too_large_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_file_past_the_limit_is_not_opened(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(ValueError, match="limit of 1 GB"):
        read_table(path)


def test_reading_loads_no_compiler_and_no_models(python, tmp_path):
    (tmp_path / "t.csv").write_text("a\n1\n")
    script = "import qevo, sys; qevo.read_table('t.csv'); print(*sys.modules)"
    assert not {"numba", "sklearn", "scipy"} & set(python("-c", script).stdout.split())


def test_a_name_is_found_without_its_unit_or_its_underscores(read):
    table = read("Gas Content,p,p max,y\nm3/t,MPa,MPa,-\n1.50,2,3,4\n", numbers=["gas_content"])
    assert find_columns(table, "gas_content,p,y") == ["Gas Content m3/t", "p MPa", "y -"]
    assert table.iloc[0, 0] == 1.5
    with pytest.raises(ValueError, match="no column 'p'"):
        find_columns(read("p max,y\n,m\n1,2\n"), "p")


def test_attrs_hold_a_dialect_only_where_a_file_has_one(read):
    assert read("a,b\n1,2\n3,4\n").attrs == {"notes": []}
    table = read("a;b\n1,5;1,250%\n2,5;3,500%\n", missing=[-200])
    assert dialect_of(table) == (",", ("-200",), False)
    assert as_numbers(table["b"]).tolist() == [0.0125, 0.035]
