"""A `Report` as HTML."""

import base64
import platform
from contextlib import suppress
from datetime import date
from importlib import metadata
from importlib.resources import files
from pathlib import Path

import jinja2

from .figures import as_svg
from .report import WARNING, Report, warnings_among
from .text import printable

_LIBRARIES = ("qevo", "numpy", "numba", "scipy", "scikit-learn", "pandas", "pymoo", "ioh", "torch")
# Not from `mimetypes`, which on Windows gives whatever other programs have left in the registry.
_TYPES = {".svg": "image/svg+xml", ".csv": "text/csv", ".pdf": "application/pdf"}


def render(report: Report) -> str:
    blocks = [block for part in report.parts for block in (part() if callable(part) else [part])]
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = template.render(
        report=report,
        warnings=[note.removeprefix(WARNING) for note in warnings_among(report.notes)],
        notes=[note for note in report.notes if not note.startswith(WARNING)],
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
