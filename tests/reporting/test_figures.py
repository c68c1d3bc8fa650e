import warnings
from xml.etree import ElementTree

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import font_manager, get_data_path
from rich.cells import cell_len

from qevo.reporting.figures import add_legend, as_svg, drawing
from qevo.reporting.fonts import font_families
from qevo.reporting.text import one_line, shortened, wrapped


def labelled(text):
    with drawing(4, 3) as figure:
        axes = figure.add_subplot()
        axes.barh(["a", "b", text], [1, 2, 3])
        add_legend(axes, axes.plot([0, 1], label=f"_{text}"))
    return figure


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A machine with only matplotlib's fonts, and a way to install one that it has not listed."""
    own = [f for f in font_manager.fontManager.ttflist if f.fname.startswith(get_data_path())]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(
        font_manager, "findSystemFonts", lambda: [*map(str, tmp_path.glob("*.ttf"))]
    )

    def install(family):
        pen, builder = TTGlyphPen(None), FontBuilder(1000)
        pen.moveTo((0, 0))
        pen.lineTo((0, 800))
        pen.lineTo((800, 800))
        pen.closePath()
        glyphs = dict.fromkeys([".notdef", "mark"], pen.glyph())
        builder.setupGlyphOrder(list(glyphs))
        builder.setupCharacterMap(dict.fromkeys(map(ord, "压力"), "mark"))
        builder.setupGlyf(glyphs)
        builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
        builder.setupHorizontalHeader(ascent=800, descent=-200)
        builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": "Mark"})
        builder.setupOS2()
        builder.setupPost()
        builder.save(tmp_path / f"{family}.ttf")

    font_families.cache_clear()
    yield install
    font_families.cache_clear()
    font_manager.fontManager._findfont_cached.cache_clear()


def test_labels_stay_text_when_a_figure_is_saved_outside_the_style(tmp_path):
    labelled(text := r"$\oops$ <b>").savefig(tmp_path / "p.svg")
    assert {text, f"_{text}"} <= set(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())


@pytest.mark.parametrize("kind", ["png", "pdf"])
def test_with_no_chinese_font_one_warning_names_the_characters(install, tmp_path, kind):
    with pytest.warns(UserWarning, match="no installed font has '压力'") as caught:
        labelled("压力 p").savefig(tmp_path / f"p.{kind}")
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_an_svg_needs_no_font(install):
    assert "压力" in as_svg(labelled("压力")).decode()


@pytest.mark.parametrize("family", ["Microsoft YaHei", "Hiragino Sans GB", "Of Any Name"])
def test_a_font_that_was_installed_later_is_used(install, tmp_path, family):
    install("Second Best")
    install(family)
    (tmp_path / "broken.ttf").write_text("no font")
    with warnings.catch_warnings(action="error", category=UserWarning):
        labelled("压力").savefig(tmp_path / "p.png")
        labelled("压力").savefig(tmp_path / "p.pdf")
    assert font_families() == ["sans-serif", family]
    assert b"/Type3" not in (tmp_path / "p.pdf").read_bytes()


@given(st.text("ab 瓦斯\n\x1b", max_size=90), st.integers(8, 40))
def test_labels_fit_their_width_and_keep_both_ends(text, width):
    short, whole = shortened(text, width), one_line(text)
    assert cell_len(short) <= width
    assert (short[:1], short[-1:]) == (whole[:1], whole[-1:])
    lines = wrapped(text, width).split("\n")
    assert len(lines) <= 2
    assert max(map(cell_len, lines)) <= width + 1
