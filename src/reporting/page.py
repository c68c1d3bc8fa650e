"""One HTML file that holds its own styles, figures and downloads, and runs no script."""

import base64
import mimetypes
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import jinja2
from matplotlib.figure import Figure

from ..files import PathLike, replacing
from .figures import as_svg
from .table import Table


@dataclass
class Page:
    """Add blocks in reading order, then `save`. Whatever text is given stays text."""

    title: str
    summary: str = ""
    _blocks: list[tuple[str, Any]] = field(default_factory=list, init=False, repr=False)

    def add_text(self, text: str) -> None:
        self._blocks.append(("text", text))

    def add_code(self, title: str, text: str) -> None:
        """Text whose spacing matters, such as a formula or a list of rules."""
        self._blocks.append(("code", {"title": title, "text": text}))

    def add_table(self, table: Table) -> None:
        self._blocks.append(("table", table))

    def add_figure(self, title: str, figure: Figure, note: str = "") -> None:
        source = _data_url("figure.svg", as_svg(figure))
        self._blocks.append(("figure", {"title": title, "source": source, "note": note}))

    def add_downloads(self, contents: Mapping[str, bytes]) -> None:
        """A button for each file name."""
        links = {name: _data_url(name, content) for name, content in contents.items()}
        self._blocks.append(("downloads", links))

    def to_html(self) -> str:
        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        return template.render(title=self.title, summary=self.summary, blocks=self._blocks)

    def save(self, path: PathLike) -> None:
        with replacing(path) as file:
            file.write(self.to_html().encode(errors="backslashreplace"))


def _data_url(name: str, content: bytes) -> str:
    kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
