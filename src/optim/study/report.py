"""The files that a study leaves."""

import csv
import io
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from ...files import PathLike, as_cell, write_whole
from ...reporting.figures import as_pdf, house_style
from ...reporting.fonts import font_families
from ...reporting.latex import as_latex, figures_as_latex
from ...reporting.outputs import write_each
from ...reporting.report import Block, Downloads, Report
from ...reporting.table import Table
from . import figures, tables
from .exports import Rows, curve_rows, run_rows, summary_rows
from .journal import claim_folder
from .results import Results


def prepare() -> None:
    """Load now the libraries and fonts that `save` needs, which takes as long as saving does."""
    for name in ("pdf", "svg"):
        import_module(f"matplotlib.backends.backend_{name}")
    import_module("...reporting.page", __package__)
    font_families()


def save(
    study: Results, findings: list[Table], markdown: str, latex: str, folder: PathLike
) -> None:
    """If a file cannot be replaced the rest are still written, and the error keeps the study."""
    folder = claim_folder(folder)
    with house_style():
        drawn = figures.plots(study)
    means = tables.means(study)
    exports = {
        "runs.csv": _as_csv(run_rows(study)),
        "summary.csv": _as_csv(summary_rows(study)),
        "curves.csv": _as_csv(curve_rows(study)),
        "curves.pdf": as_pdf([plot.figure for plot in drawn]),
        "tables.md": markdown.encode(),
        "tables.tex": latex.encode(),
        "means.tex": as_latex(means).encode(),
        "figures.tex": figures_as_latex(drawn, "curves.pdf").encode(),
    }
    blocks: list[Block] = [
        Downloads(exports),
        *findings,
        *drawn,
        *means,
        *tables.results(study),
        tables.settings(study),
    ]
    page = Report(study.title, tables.description(study), [lambda: blocks])
    writers: dict[Path | None, Any] = {
        folder / name: partial(write_whole, content) for name, content in exports.items()
    }
    try:
        write_each(writers | {folder / "report.html": page.save})
    except OSError as error:
        vars(error)["qevo_result"] = study
        raise


def _as_csv(rows: Rows) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    for position, row in enumerate(rows):
        if position == 0:
            writer.writerow(row)
        writer.writerow("" if cell != cell else as_cell(cell) for cell in row.values())
    # Excel needs the mark to read anything but ASCII.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")
