"""What a checkpoint must have been saved with, for a search to resume from it."""

import re
from typing import Any

import numpy as np

from .fingerprint import fingerprint


def settings_of(search: Any, noisy: bool | None) -> dict[str, Any]:
    """`search` is a `PhasedSearch`, and `noisy` is the option that it was given."""
    scale = search.space.scale
    return {
        "space": fingerprint(search.space.description),
        "optimiser": re.sub(r" at 0x\w+", "", repr(search.optimizer)),
        "seed": search.seed,
        "x0": search.space.starts.tolist(),
        "scale": np.nan_to_num(scale).tolist() if np.isfinite(scale).any() else None,
        "direction": "minimize" if search.sign > 0 else "maximize",
        "noisy": noisy,
        "number of constraints": search.n_constraints,
        **({} if search.goals is None else search.goals.settings),
    }
