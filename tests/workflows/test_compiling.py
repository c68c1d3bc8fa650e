"""`qevo compile` leaves a user's jobs nothing of qevo's to compile."""

import pytest

from qevo.workflows import compiling


def test_a_job_covers_other_problems_of_its_kind(python):
    compiling._search("qpso")
    script = """
import qevo
from numba.core import event

space = {"a": qevo.Real(1, 9, log=True), "b": qevo.Integer(0, 5), "c": qevo.Choice(["x", "y"])}
with event.install_recorder("numba:compile") as recorder:
    qevo.minimize(lambda p: p["a"], space, optimizer="qpso", max_evals=90)
    qevo.minimize(lambda x: (x[0], x[1:]), [(-1, 1)] * 7, optimizer="qpso", n_constraints=6)
print(len(recorder.buffer))
"""
    assert python("-c", script).stdout.strip() == "0"


def test_a_study_of_the_test_functions_announces_no_wait(python):
    compiling._benchmark()
    script = """
import qevo.numerics.notice

qevo.numerics.notice._QUIET_SECONDS = 0
for suite in "classic", "engineering":
    qevo.benchmark(["irqga", "pymoo:de"], suite=suite, runs=2, max_evals=200)
"""
    assert python("-c", script).notices == 0


def test_a_cache_that_cannot_be_written_is_refused_at_once(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(OSError, match=r"cannot be kept in .*file.* set NUMBA_CACHE_DIR"):
        next(compiling.compile_all())
