"""Checkpoints of formats 1 and 2, which held a search's arrays and not its evaluations."""

import numpy as np

from .contents import SPENT, VERSION, evaluation_frames
from .evaluations import Evaluations, Inheritance
from .frames import SIGNATURE, note_frame


def converted(header: dict, saved: np.ndarray) -> bytes:
    """The file in today's format: the best point, the history, the points visited, and the
    finished rows of the open batch. A damaged one gives a ValueError, LookupError or TypeError."""
    ledger, size = saved["run.ledger.now"][0], int(saved["run.batch.now"][0]["size"])
    nfev, nit, entries = (int(ledger[name]) for name in ("nfev", "nit", "entries"))
    best, counts = saved["run.ledger.best.points"].astype(float), saved["run.ledger.history_nfev"]
    settings = header["settings"]
    finished = saved["run.finished"][:size].astype(bool)
    if not (0 <= entries <= len(counts) and len(finished) == size and min(nfev, nit) >= 0):
        raise ValueError("the counts are not sound")

    outputs = saved["outputs" if "outputs" in (saved.dtype.names or ()) else "run.batch.outputs"]
    rows, outputs = saved["run.rows"][:size][finished], outputs[:size][finished]
    numbers, spent = nfev + np.arange(len(rows)), nfev + len(rows)
    history = saved["run.ledger.history_best"][:entries].tolist()
    gains = list(zip(counts[:entries].tolist(), history, strict=True))
    if nfev and not gains:  # nothing was feasible
        gains = [(nfev, float(ledger["fun"]))]
    if gains and outputs.shape[1] == 1:  # with no constraints, all of the best is on record
        rows, outputs = np.vstack([best, rows]), np.vstack([[gains[-1][1]], outputs])
        numbers = np.append(gains[-1][0] - 1, numbers)

    violation = saved["run.ledger.best.violations"].item()
    inheritance = Inheritance(best[0].tolist(), violation, gains, _visited(saved, size))
    note = {
        "version": VERSION,
        "settings": settings,
        "objectives": header["objectives"],
        "columns": best.shape[1],
        "seed": header.get("phase", {}).get("seed", settings["seed"] or 0),
        "inheritance": inheritance._asdict(),
        "limits": None,
    }
    found = Evaluations(rows, outputs, np.full(len(rows), np.nan))
    frames = [note_frame(note, 0, 0), evaluation_frames(SPENT, numbers, found, spent, nit)]
    return b"".join([SIGNATURE, *frames, note_frame({}, spent, nit)])


def _visited(saved: np.ndarray, size: int) -> list[tuple[int, float, float]]:
    """Those of the open batch have no values yet."""
    used = saved["run.visited.used"].astype(bool)
    if len(used):
        used[saved["run.visited.evaluated"][:size]] = False
    columns = (
        saved[f"run.visited.{name}"][used].tolist() for name in ("keys", "values", "violations")
    )
    return list(zip(*columns, strict=True))
