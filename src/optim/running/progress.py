"""What a run shows on standard error."""

import time
from typing import Any, Self

from ...reporting.progress import is_wanted, new_progress_bar
from ..phased_search import PhasedSearch

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.1


class ProgressBar:
    """Evaluations made, the best value, and the time left."""

    def __init__(self, search: PhasedSearch, progress: bool | None, total: int | None) -> None:
        self._search, self._total, self._wanted = search, total, is_wanted(progress)
        self._due = 0.0 if progress else _QUIET_SECONDS
        self._bar: Any = None

    def update(self, elapsed: float) -> None:
        if self._wanted and elapsed >= self._due:
            began = time.perf_counter()
            self._show()  # which is slow for a large front
            self._due = elapsed + max(_REFRESH_SECONDS, 20 * (time.perf_counter() - began))

    def _show(self) -> None:
        result = self._search.result()
        if self._bar is None:
            self._bar = new_progress_bar()
            self._bar.add_task("", total=self._total, completed=result.nfev)
            self._bar.start()
        label = f"best {result.fun:.6g}" + (" (infeasible)" if result.violation else "")
        if self._search.goals is not None:
            label = self._search.found().brief if result.success else "nothing feasible"
        self._bar.update(self._bar.task_ids[0], completed=result.nfev, description=label)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._show()
            self._bar.stop()
