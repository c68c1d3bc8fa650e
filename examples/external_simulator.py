"""Drive a program that can crash or hang, keep its workers busy, and pay for no point twice.

Kill this script and run it again: it resumes. Raise `max_evals`, and it goes on from where it
ended. The "simulator" is a stand-in for a real one, and its numbers are invented.
"""

import subprocess
import sys

import pandas as pd

import qevo

SIMULATOR = """
import random, sys, time
nozzle, fuel, air = sys.argv[1], *map(float, sys.argv[2:])
time.sleep(600 if air > 2.9 else random.uniform(0.01, 0.1))
if fuel < 0.3:
    sys.exit("flame-out")
emissions = (fuel - 1) ** 2 + (air - 1.8 * fuel) ** 2 + {"cone": 0.5, "fan": 0.2}[nozzle]
print(emissions, 900 + 400 * fuel)
"""


def burner(p):
    """The emissions, and by how much the wall is over 1,250 K."""
    command = [sys.executable, "-S", "-c", SIMULATOR, p["nozzle"], str(p["fuel"]), str(p["air"])]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    emissions, temperature = map(float, output.split())
    return emissions, [temperature - 1250]


# Earlier results, with the log's columns. The path of an earlier log does as well.
last_week = pd.DataFrame(
    [["cone", 1.5, 2.0, 1.24, 250], ["fan", 0.5, 1.5, 0.81, -150]],
    columns=["nozzle", "fuel", "air", "value", "g0"],
)

result = qevo.minimize(
    burner,
    {"nozzle": qevo.Choice(["cone", "fan"]), "fuel": (0, 2), "air": (0, 3)},
    n_constraints=1,
    max_evals=40,
    known=last_week,
    workers=2,
    asynchronous=True,  # a free worker does not wait for the others
    timeout=2,  # kills a simulator that hangs
    on_error="worst",  # a crash costs one point
    log="evaluations.csv",
    checkpoint="burner.ckpt",
)
print(result.x, result.fun)
print(result.evaluations["status"].value_counts(), result.importances(), sep="\n")
result.plot_variables().savefig("variables.png")
