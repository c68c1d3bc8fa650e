import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from qevo import read_table
from qevo.tables.columns import find_column

TABLE = pd.DataFrame(
    {
        "depth": np.arange(8) * 35 + 410,
        "rock": ["shale", "sand"] * 4,
        "gas": np.arange(8) * 1.25 + 0.5,
        "flow": np.arange(8)[::-1] * 0.5 + 20.25,
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")


def with_rows(table, **rows):
    lines = table.to_csv(index=False).splitlines()
    for place in sorted(rows, reverse=True):
        lines.insert(int(place[-1]), rows[place])
    return "\n".join(lines)


@pytest.mark.parametrize("options", [{}, {"text_as_gap": True}])
@pytest.mark.parametrize(
    "second",
    ["\nsite,kind,ash,heat\n", "site,kind,ash,heat\n", "ash,heat\n", "\nLab results\nash,heat\n"],
)
def test_a_second_table_is_refused(read, second, options):
    body = ",".join(["1.5", "7", "2", "9"][: second.count(",") + 1]) + "\n"
    with pytest.raises(ValueError, match=r"row 1[012] holds words .* second table"):
        read(CLEAN + second + body * 12, **options)


def test_an_empty_row_within_the_data_is_named_unless_the_rows_are_double_spaced(read):
    (note,) = read(CLEAN + "\n\n2021,year,2022,2023\n1,sand,2,3\n").attrs["notes"]
    assert "empty row(s) 10; if a second table" in note
    assert not read(CLEAN.replace("\n", "\n\n")).attrs["notes"]


def test_column_numbers_in_brackets_stay_out_of_the_names(read):
    assert_frame_equal(read(with_rows(TABLE, at1="(1),(2),(3),(4)")), TABLE)


@pytest.mark.parametrize("numbers", ["1,2,3,4", "0,1,2,3", "栏次,1,2,3", "-1,-2,-3,-4"])
def test_a_row_of_column_numbers_is_skipped_and_named(read, numbers):
    table = read(with_rows(TABLE, at1=numbers))
    assert_frame_equal(table, TABLE)
    assert table.attrs["notes"] == ["skipped row(s) 2: the columns' numbers"]


def test_a_first_row_that_counts_like_the_others_is_kept(read):
    ranks = read("a,b,c\n1,2,3\n" + "3,1,2\n2,3,1\n1,3,2\n" * 2)
    assert len(ranks) == 7
    assert "only numbers the columns" in ranks.attrs["notes"][0]
    assert len(read("a,b,c\n" + "".join(f"{i},{i + 1},{i + 2}\n" for i in range(1, 30, 3)))) == 10


@pytest.mark.parametrize("first", ["depth", "rock"])
def test_section_titles_are_skipped_and_named(read, first):
    clean = TABLE[[first, *TABLE.columns.drop(first)]]
    table = read(with_rows(clean, at1="North shaft", at5="2. South,,,"))
    assert_frame_equal(table, clean)
    assert table.attrs["notes"][0].startswith("skipped row(s) 2, 7: section titles")


def test_a_lone_label_among_names_may_be_a_row_and_is_kept_and_named(read):
    table = read(with_rows(TABLE.assign(depth=list("abcdefgh")), at5="South"))
    assert len(table) == 9
    assert "kept row(s) 6, with one label" in table.attrs["notes"][0]


@pytest.mark.parametrize("delimiter", " ,;\t")
@pytest.mark.parametrize("skipped", [0, 1])
def test_a_table_pasted_into_one_column_is_refused(tmp_path, delimiter, skipped):
    column = pd.Series(CLEAN.replace(",", delimiter).splitlines()[skipped:])
    column.to_excel(tmp_path / "t.xlsx", index=False, header=False)
    with pytest.raises(ValueError, match="one column holds whole rows"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time depth (m) y\n" + "2024-03-01 10:00 1.5 2\n" * 4, r"'depth \(m\)' in row 1"),
        ("depth [m] y\n" + "A 1.5 2\n" * 4, r"'depth \[m\]' in row 1"),
        ("n depth gas\n   m   MPa\n" + "1 410 2.5\n" * 4, "do not show which belong together"),
    ],
)
def test_names_that_spaces_would_shift_are_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_quoted_name_with_a_unit_is_read_between_spaces(read):
    assert list(read('"depth (m)" y\n' + "1.5 2\n" * 4)) == ["depth (m)", "y"]


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}])
def test_a_table_on_its_side_is_turned(read, options):
    sides = pd.DataFrame([[name, *TABLE[name]] for name in TABLE]).astype(str)
    sides = sides.replace(r"\.", options.get("decimal", "."), regex=True)
    text = sides.to_csv(index=False, header=False, sep=options.get("sep", ","))
    assert_frame_equal(read("Shafts\n\n" + text, transpose=True), TABLE)


def test_a_sheet_on_its_side_is_turned_with_its_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in ["Shafts"], ["mine", "A", None, "B"], ["gas", 1.5, 2.5, 4]:
        book.active.append(row)
    book.active.merge_cells("A1:D1"), book.active.merge_cells("B2:C2")
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", transpose=True)
    assert table.to_dict("list") == {"mine": ["A", "A", "B"], "gas": [1.5, 2.5, 4]}


@pytest.mark.parametrize("header", [",May,June,July", "year,2021,2022,2023"])
def test_a_table_on_its_side_gets_a_hint(read, header):
    with pytest.raises(ValueError, match=r"`transpose=True`"):
        find_column(read(header + "\nflow,1.5,2,3\nacid,4,6.5,5\n"), "Flow")


def test_any_text_among_numbers_can_be_a_gap(read):
    content = "a,b,kind,share\n1,0.5.,x,5%\n2,-200,7,lost\n<1,2.5,y,7%\n4,3,z,9%\n"
    table = read(content, text_as_gap=True, missing=[-200])
    assert table.fillna({"a": -1, "b": -1, "share": ""}).to_dict("list") == {
        "a": [1, 2, -1, 4],
        "b": [-1, -1, 2.5, 3],
        "kind": ["x", "7", "y", "z"],
        "share": ["5%", "", "7%", "9%"],
    }
    assert "took 1 cell(s) of 'b' as gaps, such as '0.5.' in row 2" in table.attrs["notes"]
    assert read(content, text_as_gap=True, numbers=["b"]).a.tolist() == ["1", "2", "<1", "4"]
