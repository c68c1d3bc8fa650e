import signal

import numpy as np
import pytest

import qevo
from qevo.optim import Choice
from qevo.optim.functions import Function

OPTIONS = {"runs": 2, "max_evals": 100}


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("bounds", [[(-1, 1)], {0: (-1, 1), "kind": Choice([abs, None])}])
def test_runs_are_reused_only_while_the_function_gives_its_stored_values(bounds, noise, tmp_path):
    file, rng = tmp_path / "offset", np.random.default_rng(0)
    mine = Function("f", lambda x: x[0] + int(file.read_text()) + noise * rng.normal(), bounds)
    found = []
    for offset in ("0", "0", "100", "100"):
        file.write_text(offset)
        study = qevo.benchmark("qpso", functions=[mine, "step"], out=tmp_path / "study", **OPTIONS)
        found.append((study.reused, round(study.runs["value"][0])))
    assert found == [(0, -1), (4, -1), (2, 99), (4, 99)]


@pytest.mark.parametrize("translated", [None, RuntimeError])
def test_a_run_that_swallows_ctrl_c_is_interrupted_and_not_kept(translated, tmp_path):
    def swallowing(f, bounds, max_evals, seed):
        f([0] * 10)
        try:
            if seed:
                signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            if translated:
                raise translated from None

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            qevo.benchmark(swallowing, functions="sphere", out=tmp_path, **OPTIONS)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (tmp_path / "journal.jsonl").read_text().count('"key"') == 1


def test_the_tables_name_an_optimiser_that_stopped_short():
    def lazy(f, bounds, max_evals, seed):
        f(np.zeros((25, 10)))

    study = qevo.benchmark(["qpso", lazy], functions="sphere", **OPTIONS)
    assert study.findings()[-1].rows == [["lazy", "2 of 2", "25.0%"]]
    assert "stopped short" in study.to_latex()
    assert "stopped short" not in str(qevo.benchmark("qpso", functions="sphere", **OPTIONS))


def test_a_relaxed_limit_is_a_change_and_an_infinite_value_is_none(tmp_path):
    file = tmp_path / "limit"
    limited = Function(
        "f", lambda x: (x[0], int(file.read_text()) - x[0]), [(0, 9)], n_constraints=1
    )
    hopeless = Function("g", lambda x: np.inf, [(0, 1)])
    reused = []
    for limit in ("6", "6", "1"):
        file.write_text(limit)
        study = qevo.benchmark("qpso", functions=[limited, hopeless], out=tmp_path, **OPTIONS)
        reused.append(study.reused)
    assert reused == [0, 4, 2]
