"""What makes one seed give one model."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.utils.validation import check_random_state
from threadpoolctl import ThreadpoolController

from ...checks import check_count


def seed_of(random_state: int | np.random.RandomState | None) -> int:
    if not isinstance(random_state, int):
        return check_random_state(random_state).randint(2**31)
    return check_count("random_state", random_state, 0) % 2**32


def one_thread() -> Any:
    """A context in which one seed gives one model, whatever the core count."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
