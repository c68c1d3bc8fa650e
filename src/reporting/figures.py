"""The look of qevo's figures. Draw on a `HouseFigure`, not with pyplot, inside `house_style()`."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from .fonts import font_families, pdf_font_type, undrawable
from .text import shortened

# Okabe and Ito's colours, which colour-blind readers can tell apart; their yellow is darkened.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#999933"]
INK, GREY, GRID = "#222222", "#9aa3ab", "#e8e8e8"


def house_style() -> AbstractContextManager[None]:
    """A context in which matplotlib uses qevo's fonts and colours."""
    return matplotlib.rc_context(
        {
            "font.family": font_families(),
            "font.size": 9,
            "axes.titlesize": 10,
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "grid.color": GRID,
            "legend.frameon": False,
            "text.parse_math": False,  # a user's $ is a dollar
            "text.usetex": False,
            "axes.formatter.use_mathtext": False,
            "axes.formatter.useoffset": False,
            "savefig.dpi": 150,
            "svg.fonttype": "none",  # the browser draws the text, with fonts for every script
            "svg.hashsalt": "qevo",
        }
    )


class HouseFigure(Figure):
    """Keeps the style wherever it is shown or saved: matplotlib makes some labels only then."""

    def draw(self, renderer: Any) -> None:
        with house_style():
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        kind = str(options.get("format") or fname).lower()[-3:]
        own_pdf = kind == "pdf" and not hasattr(fname, "savefig")  # `PdfPages` has one type for all
        with _pdf_style([self]) if own_pdf else house_style(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # one for each character
            super().savefig(fname, **options)
        if kind == "svg":
            return  # whatever shows it draws the text
        if lost := undrawable(_text_of([self])):
            warnings.warn(
                f"no installed font has {shortened(lost, 20)!r}, so the plot shows boxes for them. "
                "Save it as .svg, or install a font, as with `apt install fonts-noto-cjk`",
                stacklevel=2,
            )


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """A new figure of this size in inches, which lays itself out."""
    with house_style():
        yield HouseFigure((width, height), layout="constrained")


@contextmanager
def panels(count: int, width: float, height: float) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure with a grid of panels, each of this size."""
    columns = min(count, 4 if count == 4 or count > 6 else 3)
    rows = math.ceil(count / columns)
    with drawing(width * columns + 1, height * rows + 0.3) as figure:
        yield figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def add_legend(owner: Figure | SubFigure | Axes, artists: Sequence[Any], **placement: Any) -> None:
    """Left to itself, a legend drops any label that starts with an underscore."""
    owner.legend(artists, [shortened(one.get_label(), 44) for one in artists], **placement)


def plot_history(history: Any) -> Figure:
    """A search's convergence."""
    with drawing(6, 3.4) as figure:
        history.plot(figure.subplots())
    return figure


def as_svg(figure: Figure) -> bytes:
    """The figure as SVG, with no date in it."""
    buffer = io.BytesIO()
    with house_style():
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def as_pdf(figures: Sequence[Figure]) -> bytes:
    """A page for each figure."""
    from matplotlib.backends.backend_pdf import PdfPages

    buffer = io.BytesIO()
    with _pdf_style(figures), PdfPages(buffer) as pages:
        for figure in figures:
            pages.savefig(figure)
    return buffer.getvalue()


@contextmanager
def _pdf_style(figures: Sequence[Figure]) -> Iterator[None]:
    with house_style(), matplotlib.rc_context({"pdf.fonttype": pdf_font_type(_text_of(figures))}):
        yield


def _text_of(figures: Sequence[Figure]) -> str:
    return "".join(text.get_text() for figure in figures for text in figure.findobj(Text))
