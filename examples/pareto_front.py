"""A steel cantilever's mass against its deflection, and three ways to choose between them."""

import qevo
from qevo import Integer

LENGTH_MM, LOAD_N, MODULUS_MPA, ALLOWED_MPA = 2_000, 5_000, 210_000, 160


def second_moment(tube):
    width, height, wall = tube["width"], tube["height"], tube["wall"]
    return (width * height**3 - (width - 2 * wall) * (height - 2 * wall) ** 3) / 12


def mass_and_deflection(tube):
    area = 2 * tube["wall"] * (tube["width"] + tube["height"] - 2 * tube["wall"])
    deflection = LOAD_N * LENGTH_MM**3 / (3 * MODULUS_MPA * second_moment(tube))
    return 7.85e-6 * area * LENGTH_MM, deflection


def overstress(tube):
    return LOAD_N * LENGTH_MM * tube["height"] / 2 / second_moment(tube) - ALLOWED_MPA


def slenderness(tube):
    return tube["height"] / tube["wall"] - 40


front = qevo.pareto(
    mass_and_deflection,
    {"width": (40, 150), "height": (60, 250), "wall": Integer(3, 12)},
    names=["mass_kg", "deflection_mm"],
    constraints=[overstress, slenderness],
    seed=0,
)
print(front)
print("mass matters most:", front.choose([3, 1]).x)
print("the lightest within 5 mm:", front.choose([1, 0], limits={"deflection_mm": 5}).x)
