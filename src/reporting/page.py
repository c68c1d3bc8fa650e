"""A report as one HTML page."""

import base64
import platform
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from importlib import metadata
from importlib.resources import files
from pathlib import Path

import jinja2

from ..notes import WarningNote, warnings_among
from .figures import as_svg
from .text import printable

_LIBRARIES = ("qevo", "numpy", "numba", "scipy", "scikit-learn", "pandas", "pymoo", "ioh", "torch")
# Not from `mimetypes`, which on Windows gives whatever other programs have left in the registry.
_TYPES = {".svg": "image/svg+xml", ".csv": "text/csv", ".pdf": "application/pdf"}


def render(
    title: str,
    summary: str,
    blocks: Sequence[object],
    notes: Sequence[str],
    seed: int | None,
    command: str,
) -> str:
    """The whole page. The template shows each block by the name of its class."""
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = template.render(
        title=title,
        summary=summary,
        seed=seed,
        command=command,
        warnings=[note.message for note in warnings_among(notes)],
        notes=[note for note in notes if not isinstance(note, WarningNote)],
        blocks=[(type(block).__name__, block) for block in blocks],
        as_svg=as_svg,
        data_url=_data_url,
        origin=f"on {date.today()} with {_versions()}, on {platform.system()} {platform.machine()}",
    )
    return printable(page)


def _versions() -> str:
    found = [f"Python {platform.python_version()}"]
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return ", ".join(found)


def _data_url(name: str, content: bytes) -> str:
    kind = _TYPES.get(Path(name).suffix, "application/octet-stream")
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
