"""`result.evaluations`."""

import pickle

import numba
import numpy as np
import pandas as pd
import pytest

import qevo
from qevo import Choice, Integer

OPTIONS = {"optimizer": "qpso", "max_evals": 90, "seed": 0}


def sphere(x):
    return ((x - 1) ** 2).sum()


@pytest.mark.parametrize("named", [False, True])
def test_it_is_the_log_and_a_checkpoint_keeps_it(named, tmp_path):
    def design(p):
        if p["n"] == 3:
            raise RuntimeError("no mesh")
        return p["r"], p["n"] - 4

    space = {"r": (0, 1), "n": Integer(1, 5), "kind": Choice(["a", "b"])}
    options = OPTIONS | {"on_error": "worst", "n_constraints": int(named), "maximize": True}
    options |= {"log": tmp_path / "log.csv", "checkpoint": tmp_path / "run.ckpt"}
    for _ in range(2):
        problem = (design, space) if named else (sphere, [(-5e-9, 5), (0, 1e20)])
        frame = qevo.minimize(*problem, **options).evaluations
        log = pd.read_csv(options["log"])
        log["error"] = log["error"].astype(object).fillna("").astype(str)
        pd.testing.assert_frame_equal(frame, log, check_dtype=False, rtol=1e-12, atol=1e-9)
        assert ("RuntimeError: no mesh" in set(frame.error)) == named


@pytest.mark.parametrize("objective", [sphere, numba.njit(sphere)], ids=["plain", "njit"])
@pytest.mark.parametrize("most", [0, 30, None])
def test_past_its_limit_it_holds_the_first_and_the_best(objective, most, caplog):
    result = qevo.minimize(objective, [(-5, 5)] * 3, max_kept=most, **OPTIONS)
    frame = pickle.loads(pickle.dumps(result)).evaluations
    assert len(frame) == (90 if most is None else most + 1)
    assert ("max_kept=" in caplog.text) == (most is not None)
    assert frame.value.tolist() == pytest.approx(list(map(sphere, frame.iloc[:, :3].to_numpy())))
    assert frame.iloc[frame.value.argmin(), :3].tolist() == result.x.tolist()


def test_a_run_that_is_cut_short_has_all_that_finished():
    calls, early = [], []

    def f(x):
        calls.append(x[0])
        return sphere(x) if len(calls) <= 47 else 1 / 0

    with pytest.raises(ZeroDivisionError) as caught:
        qevo.minimize(f, [(-5, 5)], callback=early.append, **OPTIONS)
    assert caught.value.qevo_result.evaluations.x0.tolist() == calls[:47]
    assert early[0].evaluations.x0.tolist() == calls[:20]
    assert np.all(early[0].evaluations.seconds > 0)


def test_pandas_is_imported_only_when_it_is_asked_for(python):
    script = "import qevo, sys; r = qevo.minimize(sum, [(0, 1)], optimizer='qpso', max_evals=9)\n"
    script += "qevo.minimize(sum, [(0, 1)], optimizer='qpso', max_evals=9, known=r)\n"
    assert python("-c", script + "print('pandas' in sys.modules)").stdout == "False\n"
