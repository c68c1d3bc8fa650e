"""What is known of the noise when a search starts."""

from ..engine.memory import shows_noise
from ..saving.evaluations import Past
from ..space import Space

_LEAST_TO_TEST = 50  # evaluations; fewer are better spent on the search


def noise_at(past: Past, max_evals: int, space: Space) -> bool | None:
    """Whether to take the objective as noisy. None if the search is to test that."""
    if past.nfev and (shown := shows_noise(past.spent)) is not None:
        return shown
    # The test takes one evaluation, which a budget for exactly the whole space cannot spare.
    budget, unseen = max_evals - past.nfev, space.size - len(past.known)
    return None if budget >= _LEAST_TO_TEST and unseen not in (1, max_evals) else False
