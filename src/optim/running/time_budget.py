"""Spending a budget of time, with algorithms whose schedules count evaluations."""

from ..phased_search import PhasedSearch

# The first phase only measures the pace. A later one is cut short if it would leave no time to
# polish its best point.
_FIRST_CUT, _LAST_CUT = 0.05, 0.95  # shares of the time
_NOISY_CUT, _NOISY_MARGIN = 0.8, 0.6  # a share of the time, and of what the rest should buy
_PLANNED_SHARE = 0.9  # of the time left
_LEAST_EVALS_PER_VARIABLE = 20


class TimeBudget:
    """Runs the search in phases. Each starts from the best point, with the evaluations that the
    time left should buy. So the second takes most of the time, and short ones then polish."""

    def __init__(self, search: PhasedSearch, seconds: float) -> None:
        self._search, self._seconds = search, seconds
        self._halfway = 0, 0.0  # evaluations and seconds
        self._evaluations = 0  # before this phase
        self._phase_began, self._cut = 0.0, _FIRST_CUT * seconds

    def update(self, elapsed: float) -> None:
        search = self._search
        # A slow start, as from loading code, can make a phase far too short.
        was_short = search.is_phase_over and elapsed < self._seconds / 3 and not search.patience
        if search.is_noisy and self._evaluations and not was_short:
            self._hurry(elapsed)
            if search.is_averaging:
                return  # a further phase would only put a worse estimate in place of a good one
        if not search.is_phase_over and elapsed >= self._cut:
            search.end_phase()
        if search.is_phase_over and search.could_go_on:
            pace = (search.nfev - self._evaluations) / (elapsed - self._phase_began)
            affordable = int(_PLANNED_SHARE * pace * (self._seconds - elapsed))
            least = _LEAST_EVALS_PER_VARIABLE * len(search.space.levels)
            self._phase_began, last_cut = elapsed, _LAST_CUT * self._seconds
            self._cut = last_cut if elapsed < last_cut else self._seconds
            self._evaluations = search.nfev
            search.begin_phase(max(affordable, least))

    def _hurry(self, elapsed: float) -> None:
        """Leave time for the race and the new evaluations, at the latest pace."""
        nfev = self._search.nfev
        if elapsed < _NOISY_CUT * self._seconds / 2:
            self._halfway = nfev, elapsed
        elif elapsed >= _NOISY_CUT * self._seconds:
            pace = (nfev - self._halfway[0]) / (elapsed - self._halfway[1])
            affordable = pace * (self._seconds - elapsed)
            self._search.hurry(int(_NOISY_MARGIN * affordable))
