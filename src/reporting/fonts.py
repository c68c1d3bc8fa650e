"""Finding a font for Chinese, which none of matplotlib's own has."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_PREFERRED = [
    "Microsoft YaHei",  # Windows
    "SimHei",
    "Hiragino Sans GB",  # macOS
    "PingFang SC",
    "Arial Unicode MS",
    "Noto Sans CJK SC",  # Linux
    "Source Han Sans SC",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Noto Sans CJK JP",  # the only name by which matplotlib before 3.11 knows that collection
]


@cache
def font_families() -> list[str]:
    """Each character is drawn in the first of these that has it."""
    found = set(_PREFERRED).intersection(font_manager.get_font_names()) or _add_chinese_fonts()
    known = font_manager.get_font_names()
    candidates = [name for name in _PREFERRED if name in known] + sorted(found)
    return ["sans-serif", *candidates[:1]]


def _add_chinese_fonts() -> set[str]:
    """matplotlib lists the system's fonts once, and never sees those that are installed later."""
    names = set()
    for path in font_manager.findSystemFonts():
        with suppress(OSError, RuntimeError):  # not a font that it can read
            if (font := FT2Font(path)).get_char_index(ord("压")):
                font_manager.fontManager.addfont(path)
                names.add(font.family_name)
    return names


def undrawable(text: str) -> str:
    """Those of its characters that none of the families has."""
    return _lacking(text, _fonts())


def pdf_font_type(text: str) -> int:
    """Publishers refuse Type 3. But matplotlib embeds any font as if it were TrueType in Type 42,
    which for Noto's and Hiragino's PostScript outlines makes a PDF that some readers garble."""
    first, *others = _fonts()
    tables = filter(None, (font.get_sfnt_table("maxp") for font in others))
    postscript = any(table["version"][0] == 0 for table in tables)
    return 3 if postscript and _lacking(text, [first]) else 42


def _fonts() -> list[FT2Font]:
    wanted = (font_manager.FontProperties(family=[name]) for name in font_families())
    return [font_manager.get_font(font_manager.findfont(one)) for one in wanted]


def _lacking(text: str, fonts: list[FT2Font]) -> str:
    known = {code for font in fonts for code in font.get_charmap()}
    return "".join(c for c in dict.fromkeys(text) if ord(c) not in known and not c.isspace())
