"""Writing results without harming what the user already has."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..files import PathLike, as_cell, replacing

if TYPE_CHECKING:
    import pandas as pd

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def check_outputs(
    inputs: Iterable[Path | None], *outputs: tuple[Path | None, Sequence[str]]
) -> None:
    """Before any work: each output has a folder, one of its suffixes, and a name of its own."""
    taken = list(filter(None, inputs))
    for path, suffixes in outputs:
        if path is None:
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder, or its folder does not exist")
        for other in taken:
            exist = path.exists() and other.exists()
            if path.samefile(other) if exist else path.resolve() == other.resolve():
                raise ValueError(
                    f"{path} is a file that this command also uses; choose another name"
                )
        if path.suffix.lower() not in suffixes:
            raise ValueError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
        taken.append(path)


def beside(table: "pd.DataFrame", results: "pd.DataFrame") -> "pd.DataFrame":
    """The table with these columns added. An earlier run's are kept, under other names."""
    return table.rename(columns={name: f"{name} (before)" for name in results}).join(results)


def as_csv(table: "pd.DataFrame") -> str:
    """Text that a spreadsheet would run as a formula is quoted."""
    safe = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype.kind not in "biuf":
            safe[name] = column.map({cell: as_cell(cell) for cell in column.unique()})
    return safe.rename(columns=as_cell).to_csv(index=False, lineterminator="\n")


def write_csv(table: "pd.DataFrame", path: PathLike) -> None:
    """With the byte order mark by which Excel knows UTF-8."""
    with replacing(path) as file:
        file.write(as_csv(table).encode("utf-8-sig"))


def write_plot(figure: Any, path: PathLike) -> None:
    from ..reporting.figures import house_style

    with house_style(), replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)
