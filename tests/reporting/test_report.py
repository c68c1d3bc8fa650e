import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from qevo.notes import WarningNote
from qevo.reporting.figures import drawing
from qevo.reporting.report import Downloads, Listing, Plot, Report
from qevo.reporting.table import Table

TEXT = '"><script>$\\oops$ 瓦斯'


def test_a_page_holds_its_parts_and_keeps_text_as_text(tmp_path):
    with drawing(4, 3) as figure:
        figure.add_subplot().set_title(TEXT)
    blocks = [Plot(TEXT, figure, TEXT), Downloads({TEXT: b"a,b"})]
    parts = [TEXT, Listing(TEXT, TEXT), Table(TEXT, [TEXT], [[TEXT]], TEXT), lambda: blocks]
    Report(TEXT, TEXT, parts, notes=[TEXT, WarningNote(TEXT)], command=TEXT).save(tmp_path / "p")

    html = (tmp_path / "p").read_text(encoding="utf-8")
    assert "<script" not in html
    svg, download = map(base64.b64decode, re.findall(r'base64,(.*?)"', html))
    assert TEXT in ElementTree.fromstring(svg).itertext()
    assert download == b"a,b"


def test_warnings_come_first_and_the_seed_and_versions_last():
    html = Report("T", "in short", ["the body"], {}, ["done", WarningNote("a leak")], 41).to_html()
    marks = ["a leak", "in short", "<li>done", "the body", "Seed 41", f"numpy {np.__version__}"]
    assert sorted(marks, key=html.index) == marks


def test_text_leaves_out_what_is_for_the_page_and_cannot_command_a_terminal():
    parts = ["a\x1b[2Jb", lambda: 1 / 0, Listing("unsaid", "x =\n\t1\x07")]
    assert str(Report("T", "S", parts)) == "a [2Jb\n\nx =\n\t1 "


def test_json_is_strict_and_ascii():
    rows = pd.DataFrame({"瓦斯": [0.1, np.nan, np.inf], "n": [1, 2, 3], "s": ["a", None, "c"]})
    facts = {"x": np.array([1.0, np.nan]), "y": {"z": (-np.inf, np.int64(2))}, "rows": rows}
    text = Report("T", "S", [], facts, ["note"]).to_json()
    assert text.isascii()
    assert json.loads(text) == {
        "x": [1.0, None],
        "y": {"z": [None, 2]},
        "rows": [
            {"瓦斯": 0.1, "n": 1, "s": "a"},
            {"瓦斯": None, "n": 2, "s": None},
            {"瓦斯": None, "n": 3, "s": "c"},
        ],
        "notes": ["note"],
    }
