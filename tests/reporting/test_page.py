import base64
import re
from xml.etree import ElementTree

from matplotlib.figure import Figure

from qevo.reporting.figures import house_style
from qevo.reporting.page import Page
from qevo.reporting.table import Table

TEXT = '"><script>$\\oops$ 瓦斯'


def test_a_page_holds_its_parts_and_keeps_text_as_text(tmp_path):
    with house_style():
        figure = Figure()
        figure.add_subplot().set_title(TEXT)
    page = Page(TEXT, TEXT)
    page.add_text(TEXT)
    page.add_code(TEXT, TEXT)
    page.add_table(Table(TEXT, [TEXT], [[TEXT]], TEXT))
    page.add_figure(TEXT, figure, TEXT)
    page.add_downloads({TEXT: b"a,b"})
    page.save(tmp_path / "page.html")

    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<script" not in html
    svg, download = map(base64.b64decode, re.findall(r'base64,(.*?)"', html))
    assert TEXT in ElementTree.fromstring(svg).itertext()
    assert download == b"a,b"
