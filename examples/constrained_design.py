"""The cheapest cylindrical tank of 20 m³ whose plate is thick enough. The prices are made up."""

from math import pi

from scipy.optimize import NonlinearConstraint

import qevo
from qevo.optim import Choice, Integer, Real

STEELS = {"mild": {"price": 1.0, "strength": 120}, "alloy": {"price": 1.6, "strength": 260}}
PRESSURE_MPA = 1.5


def cost(p):
    area = 2 * pi * p["radius"] * (p["radius"] + p["length"])
    return STEELS[p["steel"]]["price"] * area * p["plate_mm"]


def overstress(p):
    return PRESSURE_MPA * p["radius"] * 1000 / p["plate_mm"] - STEELS[p["steel"]]["strength"]


space = {
    "radius": Real(0.3, 3),
    "length": Real(1, 12),
    "plate_mm": Integer(3, 30),
    "steel": Choice(list(STEELS)),
}
volume = NonlinearConstraint(lambda p: pi * p["radius"] ** 2 * p["length"], 20, 20)
result = qevo.minimize(cost, space, constraints=[overstress, volume], seed=0)
print(result.x, result.fun)
