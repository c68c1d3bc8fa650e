import datetime
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from pandas.testing import assert_frame_equal

from qevo import read_table
from qevo.tables.reading import workbook

ROWS = [["x", "y"], [1.5, 2], [2.5, 3]]


@pytest.fixture
def book(tmp_path):
    def save(rows=ROWS, edit=lambda sheet: None, name="book.xlsx"):
        made = openpyxl.Workbook()
        for row in rows:
            made.active.append(row)
        edit(made.active)
        made.save(tmp_path / name)
        return tmp_path / name

    return save


def test_a_merged_header_and_numbers_as_text(book):
    rows = [["a note"], ["id", "feed", None, "product", None], [None, "S", "RON", "S", "RON"]]
    path = book(
        [*rows, [1, 2.5, " 90.5", 1, 89], [2, 3, 91, 2, 90]], lambda s: s.merge_cells("A2:A3")
    )
    table = read_table(path, row_numbers=True)
    assert list(table) == ["id", "feed S", "feed RON", "product S", "product RON"]
    assert table["feed RON"].to_dict() == {4: 90.5, 5: 91}


def test_a_merged_cell_stands_for_each_of_its_rows(book):
    def merge(sheet):
        for cells in ("A2:A3", "B2:B3", "A5:A6"):
            sheet.merge_cells(cells)

    rows = [["mine", "depth", "x"], ["A", 620, 1], [None, None, 2], ["B", None, 3], ["C", 445, 4]]
    table = read_table(book(rows, merge)).fillna(0)
    assert table.to_numpy().tolist() == [["A", 620, 1], ["A", 620, 2], ["B", 0, 3], ["C", 445, 4]]


def test_each_kind_of_cell(book):
    def style(sheet):
        sheet["A2"].number_format = "0.0%"
        sheet.row_dimensions[3].hidden = True
        sheet["XFD1048576"].number_format = "0.0"  # a "used range" with nothing in it

    noon = datetime.datetime(2024, 3, 1, 12)
    rows = [[0.125, "#DIV/0!", True, noon, "007", 1], [0.1 + 0.2, 2, False, noon.date(), 12, True]]
    assert read_table(book([list("abcdef"), *rows], style)).fillna(-1).to_dict("list") == {
        "a": [0.125, pytest.approx(0.3)],
        "b": [-1, 2],
        "c": ["True", "False"],
        "d": ["2024-03-01 12:00:00", "2024-03-01"],
        "e": ["007", "12"],
        "f": ["1", "True"],
    }


def test_decimal_commas_in_text_leave_true_numbers_alone(book):
    table = read_table(book([["x", "y"], [1.234, "2,5"], ["1.234,5", "3,25"]]))
    assert table.to_dict("list") == {"x": [1.234, 1234.5], "y": [2.5, 3.25]}


def test_the_sheet_is_the_first_visible_one_with_a_table(book):
    def add_sheets(sheet):
        hidden, cover = sheet.parent.create_sheet("old", 0), sheet.parent.create_sheet("about", 1)
        hidden.append(["z"]), hidden.append([9]), cover.append(["Exported in May"])
        hidden.sheet_state, sheet.parent.active = "hidden", 1

    path = book(edit=add_sheets, name="book.xls")
    assert_frame_equal(table := read_table(path), read_table(book()))
    assert table.attrs["notes"] == ["read sheet 'Sheet'; `sheet=` chooses among about, Sheet"]
    assert read_table(path, sheet="old").z.tolist() == [9]
    with pytest.raises(ValueError, match="did you mean 'about'"):
        read_table(path, sheet="abuot")


@pytest.mark.parametrize("cell", ["XFD1048576", "Z1000"])
def test_one_far_cell_is_refused_with_the_fix(book, cell, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_CELLS", 25_000)
    with pytest.raises(ValueError, match=r"limit of .* cells.*Ctrl\+End"):
        read_table(book(edit=lambda sheet: sheet.__setitem__(cell, 1)))


def test_a_workbook_that_unpacks_past_the_limit_is_not_unpacked(book, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 10**6)
    with zipfile.ZipFile(path := book(), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", b" " * 10**6)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_table(path)


def test_what_is_no_table_is_named(book, read):
    whole = book().read_bytes()
    for content in (whole[:-100], whole[:4], b"\xd0\xcf\x11\xe0" + bytes(600)):
        with pytest.raises(ValueError, match="damaged, or locked with a password"):
            read(content)
    with pytest.raises(ValueError, match="it is empty"):
        read_table(book([]))


def test_a_header_of_group_name_and_unit(book):
    def merge(sheet):
        for cells in ("A1:A3", "B1:C1", "D1:D2"):
            sheet.merge_cells(cells)

    rows = [["id", "seam", None, "gas"], [None, "depth", "p"], [None, "m", "MPa", "m3/t"]]
    table = read_table(book([*rows, ["S1", 682, 1.03, 4.7], ["S2", 310, 2.5, 18.6]], merge))
    assert list(table) == ["id", "seam depth m", "seam p MPa", "gas m3/t"]


def test_a_form_that_is_mostly_spare_rows(book):
    rows = [["Gas"], ["id", "p", "y"], ["S0", 1.5, 2], *([f"S{i}"] for i in range(1, 30))]
    assert read_table(book(rows)).iloc[0].to_dict() == {"id": "S0", "p": 1.5, "y": 2}


@pytest.mark.parametrize("engine", ["xlsxwriter", "openpyxl"])
def test_a_formula_that_was_never_calculated_is_a_gap(tmp_path, engine):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine=engine) as writer:
        pd.DataFrame().to_excel(writer, sheet_name="cover")
        pd.DataFrame({"a": [1, 0, 3], "b": ["=A2*2", 0, "=A4*2"]}).to_excel(writer, index=False)
    table = read_table(tmp_path / "t.xlsx")
    assert table.fillna(-1).to_dict("list") == {"a": [1, 0, 3], "b": [-1, 0, -1]}
    assert "took 2 formula(s) as gaps, from B2 on" in table.attrs["notes"][-1]


def test_results_that_a_program_supplied_are_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as made:
        sheet = made.add_worksheet()
        sheet.write_row("A1", ["a", "b", "c"]), sheet.write_column("A2", [0, 3])
        sheet.write_formula("B2", "=A2*2", value=0), sheet.write_formula("B3", "=A3*2", value=6)
        sheet.write_array_formula("C2:C3", "{=A2:A3*2}")
    table = read_table(tmp_path / "t.xlsx").fillna(-1)
    assert table.to_dict("list") == {"a": [0, 3], "b": [0, 6], "c": [-1, -1]}


@pytest.mark.parametrize("style", ["[h]:mm:ss", "hh:mm"])
def test_the_end_of_a_day_is_24_00(book, style):
    def as_times(sheet):
        for cell in sheet["A"][1:]:
            cell.number_format = style

    table = read_table(book([["time", "y"], [0.5, 1], [1, 2], [1.0625, 3]], as_times))
    assert table["time"].tolist() == ["12:00:00", "24:00:00", "25:30:00"]
