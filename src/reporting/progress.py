"""Progress bars."""

import sys
from typing import Any


def is_wanted(progress: bool | None) -> bool:
    return (sys.stderr is not None and sys.stderr.isatty()) if progress is None else progress


def new_progress_bar() -> Any:
    """A rich `Progress` on standard error, in qevo's one style."""
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        speed_estimate_period=86_400,  # a slow simulator finishes nothing in rich's usual 30 s
        redirect_stdout=False,
    )
