"""Finished runs, a line of JSON each, so that an interrupted study can go on."""

import hashlib
import json
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ...files import Appender, PathLike
from ...numerics.arrays import Ints

CURVE_POINTS = 80
_JOURNAL = "journal.jsonl"
OUTPUTS = (
    "report.html",
    "runs.csv",
    "summary.csv",
    "curves.csv",
    "curves.pdf",
    "tables.md",
    "tables.tex",
    "means.tex",
    "figures.tex",
)
_LIBRARIES = ("qevo", "numpy", "numba", "scipy", "pymoo", "moocore", "ioh", "minionpy")


@cache
def curve_counts(max_evals: int) -> Ints:
    """The evaluation counts at which a run's best value is kept."""
    return np.ceil(max_evals * np.geomspace(0.002, 1, CURVE_POINTS)).astype(np.int64)


class Record(NamedTuple):
    status: str  # "ok", "infeasible" or "failed"
    optimum: float  # of this run's instance; NaN if unknown
    curve: list[float]  # the best feasible value at each of `curve_counts`; NaN before the first
    value: float = math.nan
    violation: float = math.nan
    evaluations: int = 0
    seconds: float = math.nan
    compile_seconds: float = 0.0
    x: str = ""
    message: str = ""
    row: Sequence[float] = ()  # `x` in numbers
    constraints: Sequence[float] = ()  # at `x`, for a function of the user's
    # With several objectives, the value is the hypervolume gap, and `constraints` has all outputs.
    hypervolume: float = math.nan
    igd_plus: float = math.nan
    fronts: Sequence[list[list[float]]] = ()  # over time, until there is a reference front


class Journal:
    """Only ever appended to. Runs made by other code or other libraries stay, and go unused."""

    def __init__(self, folder: PathLike) -> None:
        self._path = claim_folder(folder) / _JOURNAL

    def read(self) -> dict[str, Record]:
        records = {}
        with self._path.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError, KeyError):  # a crash cut this line short
                    entry = json.loads(line)
                    if entry["software"] == _software():
                        records[entry["key"]] = Record(**entry["run"])
        return records

    def append(self, key: str, record: Record) -> None:
        line = json.dumps({"software": _software(), "key": key, "run": record._asdict()})
        self._file.append(f"\n{line}".encode())  # the break comes first, to close any torn line

    def __enter__(self) -> Self:
        self._file = Appender(self._path)
        return self

    def __exit__(self, *_: object) -> None:
        self._file.__exit__()


def fresh_folder(name: str) -> Path:
    """Make a folder of this name or, if that is taken, of the name with the next free number."""
    for number in count(1):
        folder = Path(name if number == 1 else f"{name}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def claim_folder(folder: PathLike) -> Path:
    """Make `folder` a study's, unless that would overwrite files that no study wrote."""
    path = Path(folder)
    if path.is_file():
        raise NotADirectoryError(f"{folder} is a file, but a study needs a folder")
    if not (path / _JOURNAL).exists():
        for name in OUTPUTS:
            if (path / name).exists():
                raise FileExistsError(f"{path / name} is not a study's: choose another folder")
    path.mkdir(parents=True, exist_ok=True)
    (path / _JOURNAL).touch()
    return path


@cache
def library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@cache
def _software() -> str:
    """qevo's source counts as well as its version, since researchers edit it in place."""
    digest = hashlib.sha256(json.dumps(library_versions()).encode())
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
