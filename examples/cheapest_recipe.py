"""Model a simulated pulp mill's log, then ask for the cheapest blend that is bright enough."""

import qevo
from qevo.workflows import fit_table, prepare, simulated_pulp

log = simulated_pulp()
brightness = prepare(log, "brightness", drop="ash", average_repeats=True)
ash = prepare(log, "ash", drop="brightness", average_repeats=True)
models = [
    fit_table(brightness, "svr", {"max_evals": 40}, folds=3, repeats=1),
    fit_table(ash, "bp", {"hidden_units": 10}, folds=3, repeats=1),
]

prices = dict(zip(brightness.inputs, [30, 22, 21, 15, 14, 11, 10, 9, 7, 6], strict=True))
print(
    qevo.recommend(
        models,
        prices=prices,
        at_least={"brightness": 62},
        at_most={"ash": 12, "paper_d": 30},
        total=100,
    )
)
