"""Whether a saved forecaster's intervals still hold as many targets as they should."""

from scipy.special import betainc

from ...notes import WarningNote
from ..scoring.scores import Scores

_SIGNIFICANCE = 0.005
_LEAST_SHORTFALL = 0.05


def interval_note(intervals: Scores, calibration_rows: float) -> str:
    """What they held at the horizon; or a warning, if they fell short there or one step ahead."""
    level = intervals["level"]
    steps = list(zip(intervals["ahead"], intervals["held"], intervals["targets"], strict=True))
    short = [one for one in (steps[-1], steps[0]) if _falls_short(level, calibration_rows, *one)]
    ahead, held, targets = short[0] if short else steps[-1]
    text = (
        f"the {level:.0%} intervals held {held} of {targets} scored targets "
        f"({held / targets:.0%}), {ahead} step(s) ahead"
    )
    if not short:
        return text
    return WarningNote(
        f"{text}. The plant has drifted since the model was fitted, so its intervals are "
        "too narrow; fit it again with the newer rows"
    )


def _falls_short(
    level: float, calibration_rows: float, ahead: int, held: int, targets: int
) -> bool:
    """A one-sided binomial test. It counts fewer targets than there are, since the intervals'
    width was itself measured on a sample, and forecasts that overlap miss together."""
    share, trials = held / targets, 1 / (1 / targets + 1 / calibration_rows) / max(ahead, 1)
    if share > level - _LEAST_SHORTFALL:
        return False
    return bool(betainc(trials * (1 - share), trials * share + 1, 1 - level) < _SIGNIFICANCE)
