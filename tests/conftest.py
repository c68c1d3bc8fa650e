import logging
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

logging.getLogger("qevo.compiling").disabled = True  # on an empty cache, any test could meet it

# Forecasting needs the lstm extra.
collect_ignore_glob = [] if find_spec("torch") else ["*/forecasting/*", "*/test_forecast*"]


@pytest.fixture(scope="session")
def data():
    """The folder of real tables, which are not part of the repository."""
    folder = Path(os.environ.get("QEVO_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        missing = pytest.fail if os.environ.get("QEVO_REQUIRE_DATA") else pytest.skip
        missing(f"no real data at {folder}; set QEVO_DATA")
    return folder.resolve()


@pytest.fixture
def python(tmp_path):
    """Run Python with these arguments in a new process, inside `tmp_path`."""

    def run(*arguments, check=True, env=None):
        process = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONUTF8": "1"} | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )
        assert process.returncode == 0 or not check, process.stderr
        process.stderr, process.notices = re.subn("qevo: compiling for .*\n", "", process.stderr)
        return process

    return run


@pytest.fixture
def cli(python):
    """Run the `qevo` command as a user would."""
    return lambda *arguments, **options: python("-m", "qevo", *arguments, **options)


@pytest.fixture
def plant():
    """600 simulated hours, in which `nox` follows its own past and the hour before's `fuel`."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=["fuel", "air", "noise"])
    nox = np.zeros(600)
    for t, fuel in enumerate(table["fuel"][:-1]):
        nox[t + 1] = 0.6 * nox[t] + fuel + 0.5 * fuel**2 + 0.1 * rng.normal()
    times = pd.date_range("2024-03-01", periods=600, freq="h", name="time")
    return table.assign(nox=50 + 5 * nox).set_axis(times)
