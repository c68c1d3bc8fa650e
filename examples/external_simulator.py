"""Drive a program that can crash or hang, on two workers, with a log and a checkpoint.

Kill this script and run it again: it resumes. The "simulator" is a stand-in for a real one.
"""

import subprocess
import sys

import qevo

SIMULATOR = """
import sys, time
fuel, air = map(float, sys.argv[1:])
if air > 2.7:
    time.sleep(60)
if fuel < 0.3:
    sys.exit("flame-out")
print((fuel - 1) ** 2 + (air - 1.8 * fuel) ** 2)
"""


def emissions(p):
    command = [sys.executable, "-S", "-c", SIMULATOR, str(p["fuel"]), str(p["air"])]
    return float(subprocess.run(command, capture_output=True, check=True, timeout=1).stdout)


result = qevo.minimize(
    emissions,
    {"fuel": (0, 2), "air": (0, 3)},
    max_evals=40,
    seed=0,
    workers=2,
    on_error="worst",
    log="evaluations.csv",
    checkpoint="emissions.ckpt",
)
print(result.x, result.fun)
