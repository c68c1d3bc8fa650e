"""The look of qevo's figures. Draw on a `Figure`, not with pyplot, inside `house_style()`."""

import io
import warnings
from collections.abc import Iterable
from contextlib import AbstractContextManager

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which colour-blind readers can tell apart; their yellow is darkened.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#999933"]

_CHINESE_FONTS = [
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "PingFang SC",
    "SimHei",
    "WenQuanYi Zen Hei",
    "WenQuanYi Micro Hei",
    "Arial Unicode MS",
]


def house_style() -> AbstractContextManager[None]:
    installed = set(font_manager.get_font_names())
    return matplotlib.rc_context(
        {
            "font.family": ["sans-serif", *[f for f in _CHINESE_FONTS if f in installed][:1]],
            "font.size": 9,
            "axes.titlesize": 10,
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "grid.color": "#e8e8e8",
            "legend.frameon": False,
            "text.parse_math": False,  # a user's $ is a dollar
            "text.usetex": False,
            "svg.fonttype": "none",  # the browser draws the text, with fonts for every script
            "svg.hashsalt": "qevo",
            "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
        }
    )


def as_svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # only matplotlib's font lacks it
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def as_pdf(figures: Iterable[Figure]) -> bytes:
    """A page for each figure."""
    from matplotlib.backends.backend_pdf import PdfPages

    buffer = io.BytesIO()
    with house_style(), PdfPages(buffer) as pages:
        for figure in figures:
            pages.savefig(figure)
    return buffer.getvalue()
