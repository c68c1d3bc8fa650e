"""Formulas that a program wrote into a workbook, and that no spreadsheet has calculated."""

import io
import re
from collections import defaultdict
from xml.etree import ElementTree
from zipfile import ZipFile

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_TO_BE_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')
_FORMULA = re.compile(rb"<f[ >]")


def uncalculated_formulas(book: ZipFile, sheet: str) -> list[str]:
    """Their cells, such as B2; or for an array formula its range, such as B2:B9.

    Such programs ask for a calculation on loading, and save 0 or nothing as each result. Where a
    column has other results too, the program supplied them, and its zeros are real.
    """
    if _BOOK not in book.namelist() or not _TO_BE_CALCULATED.search(book.read(_BOOK)):
        return []
    content = book.read(_part_of(book, sheet))
    if not _FORMULA.search(content):
        return []
    formulas, results = [], defaultdict(set)
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag.endswith("}row"):
            for cell in element.iterfind("{*}c[{*}f][@r]"):
                column, result = cell.attrib["r"].rstrip("0123456789"), cell.findtext("{*}v") or ""
                array = cell.find("{*}f[@t='array'][@ref]")
                place = cell.attrib["r"] if array is None else array.attrib["ref"]
                formulas.append((place, column, result))
                results[column].add(result)
            element.clear()
    return [
        place for place, column, result in formulas if results[column] <= {"", "0"} or not result
    ]


def _part_of(book: ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(book.read(_BOOK)).iterfind(".//{*}sheet")
    attributes = next(one.attrib for one in sheets if one.get("name") == sheet)
    link = next(value for name, value in attributes.items() if name.endswith("}id"))
    links = ElementTree.fromstring(book.read(_LINKS))
    target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"
