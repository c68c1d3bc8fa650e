"""The files that a study leaves."""

import csv
import io
import platform
from pathlib import Path

from ...files import PathLike, as_cell, replacing
from ...reporting.figures import as_pdf, house_style
from ...reporting.page import Page
from . import figures, tables
from .journal import claim_folder, library_versions
from .results import Study

_CONVERGENCE = "The median over the runs, in a band from the lower quartile to the upper."
_BOXES = (
    "Each run's final result, with the boxes in the legend's order. "
    "A count above a box is of runs that gave none."
)
_TARGETS = (
    "The share of 51 target errors, from 1e2 to 1e-8, that the runs have reached, "
    "over the functions whose optimum is known."
)


def save(study: Study, folder: PathLike) -> None:
    folder = claim_folder(folder)
    with house_style():
        drawn = [
            ("Convergence", figures.convergence(study), _CONVERGENCE),
            ("Box plots", figures.boxes(study), _BOXES),
        ]
        if study.targets_reached is not None:
            drawn.insert(0, ("Targets reached", figures.targets(study), _TARGETS))
    exports = {
        "runs.csv": _as_csv(tables.run_rows(study)),
        "summary.csv": _as_csv(tables.summary_rows(study)),
        "curves.csv": _as_csv(tables.curve_rows(study)),
        "curves.pdf": as_pdf(figure for _, figure, _ in drawn),
        "tables.md": study.to_markdown().encode(),
        "tables.tex": study.to_latex().encode(),
    }
    for name, content in exports.items():
        with replacing(Path(folder, name)) as file:
            file.write(content)

    page = Page(study.title, tables.description(study))
    page.add_downloads(exports)
    for table in study.findings():
        page.add_table(table)
    for title, figure, note in drawn:
        page.add_figure(title, figure, note)
    page.add_table(tables.errors(study))
    page.add_table(tables.settings(study))
    versions = {"Python": platform.python_version(), **library_versions()}
    software = ", ".join(f"{name} {version}" for name, version in versions.items())
    page.add_text(f"Made with {software}, on {platform.system()} {platform.machine()}.")
    page.save(Path(folder, "report.html"))


def _as_csv(rows: tables.Rows) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    for position, row in enumerate(rows):
        if position == 0:
            writer.writerow(row)
        writer.writerow("" if cell != cell else as_cell(cell) for cell in row.values())
    # Excel needs the mark to read anything but ASCII.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")
