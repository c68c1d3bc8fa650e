"""Running a study that is described in text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..checks import check_name
from ..optim.functions import Function
from ..optim.loading import load_object, names_a_file
from ..optim.study.api import benchmark
from ..optim.study.exports import summary_rows
from ..optim.study.ready import ablation, centre_bias, folder_name
from ..optim.study.study import Study
from ..reporting.report import Report
from .minimizing import parse_bounds

_SET_BY_THE_STUDY = {
    "comparison": [],
    "ablation": ["reference"],
    "centre-bias": ["suite", "shift", "n_objectives"],
}


def run_study(name: str, out: Path, workers: int | None, **given: Any) -> dict[Path, Study]:
    """Each part of the study, by the folder that it is saved in. None leaves an option alone."""
    check_name("study", name, _SET_BY_THE_STUDY)
    options = {key: value for key, value in given.items() if value is not None}
    options["workers"] = workers
    for key in _SET_BY_THE_STUDY[name]:
        if key in options:
            raise ValueError(f"the {name} study sets `{key}=` itself")
    if name == "ablation":
        return {out / folder_name(k): part for k, part in ablation(out=out, **options).items()}
    if "switches" in options:
        raise ValueError('`switches=` is for `study="ablation"`')
    return {out: (benchmark if name == "comparison" else centre_bias)(out=out, **options)}


def studies_report(studies: Mapping[Path, Study]) -> Report:
    """For the terminal. Each study has written a page of its own."""
    pages = {folder / "report.html": study for folder, study in studies.items()}
    facts = [
        {"title": one.title, "report": page, "ranks": one.ranks, "summary": [*summary_rows(one)]}
        for page, one in pages.items()
    ]
    texts = [f"{one}\n\nReport: {page}" for page, one in pages.items()]
    return Report("", "", texts, {"studies": facts})


def with_bounds(
    names: Sequence[str],
    ranges: Sequence[str] | None,
    dims: Sequence[int] | None,
    n_objectives: int | None = None,
) -> list[Any]:
    """The named functions, with these bounds given to those that are in files."""
    if not ranges:
        return list(names)
    if not any(map(names_a_file, names)):
        raise ValueError('`bounds=` is for a function of your own: add `functions="FILE.py:NAME"`')
    boxes = [parse_bounds(ranges, dim) for dim in dims or [None]]  # type: ignore[list-item]
    problems: list[Any] = []
    for name in names:
        found: Any = load_object(name) if names_a_file(name) else name
        if callable(found) and not isinstance(found, Function):
            problems += [Function(name, found, b, n_objectives=n_objectives or 1) for b in boxes]
        else:
            problems.append(found)
    return problems
