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
    return ["sans-serif", *[*(name for name in _PREFERRED if name in known), *sorted(found)][:1]]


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
    paths = (
        font_manager.findfont(font_manager.FontProperties(family=[f])) for f in font_families()
    )
    known = {code for path in paths for code in font_manager.get_font(path).get_charmap()}
    return "".join(c for c in dict.fromkeys(text) if ord(c) not in known and not c.isspace())
