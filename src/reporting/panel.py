"""A small plot with fixed limits and ticks, for figures that hold dozens of them.

matplotlib's `Axes` would take twice as long to build and draw as all that is shown in them.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, BboxTransform, TransformedBbox

from .figures import GRID, INK

_TICK, _GAP = 0.03, 0.05  # inches


class Scale(NamedTuple):
    """The limits of one direction, and the label at each tick."""

    low: float
    high: float
    ticks: Mapping[float, str]

    def share(self, place: float) -> float:
        """How far along it this place is, from 0 to 1."""
        return (place - self.low) / (self.high - self.low)


class Panel:
    """`box` is its place on the figure, in inches, and `size` that of its type, in points."""

    def __init__(self, figure: Figure, box: Bbox, x: Scale, y: Scale, size: float) -> None:
        self._figure, self._box, self._size = figure, box, size
        inches = figure.dpi_scale_trans
        self._clip = TransformedBbox(box, inches)
        self._transform = BboxTransform(Bbox([[x.low, y.low], [x.high, y.high]]), box) + inches
        self._y = y

        left, bottom, right, top = box.extents
        frame, grid = [[(left, top), (left, bottom), (right, bottom)]], []
        for place, label in x.ticks.items():
            at = left + box.width * x.share(place)
            frame.append([(at, bottom), (at, bottom - _TICK)])
            grid.append([(at, bottom), (at, top)])
            self._write(at, bottom - _GAP, label, size - 1, ha="center", va="top")
        for place, label in y.ticks.items():
            at = bottom + box.height * y.share(place)
            frame.append([(left, at), (left - _TICK, at)])
            grid.append([(left, at), (right, at)])
            self._write(left - _GAP, at, label, size - 1, ha="right", va="center_baseline")
        for lines, colour, order in [(grid, GRID, 0.5), (frame, INK, 2.5)]:
            style: dict[str, Any] = {"colors": colour, "linewidths": 0.6, "zorder": order}
            figure.add_artist(LineCollection(lines, transform=inches, **style))

    def add(self, artist: Artist) -> None:
        """Draw this in the panel's own units, cut off at its edges."""
        artist.set_transform(self._transform)
        artist.set_clip_box(self._clip)
        self._figure.add_artist(artist)

    def title(self, text: str) -> None:
        """Write above the panel."""
        middle = self._box.x0 + self._box.width / 2
        self._write(middle, self._box.y1 + _GAP, text, self._size, ha="center")

    def label(self, y: float, text: str, side: str = "left") -> None:
        """Write at this height: before the panel's left side, or just inside its right."""
        at = self._box.y0 + self._box.height * self._y.share(y)
        x = self._box.x0 - _GAP if side == "left" else self._box.x1
        self._write(x, at, text, self._size, ha="right", va="center_baseline")

    def _write(self, x: float, y: float, text: str, size: float, **placement: Any) -> None:
        inches = self._figure.dpi_scale_trans
        self._figure.text(x, y, text, size=size, transform=inches, **placement)
