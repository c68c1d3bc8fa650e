"""The answer belongs to the user's function, whatever form it takes."""

import signal
import time

import numba
import numpy as np
import pytest

import qevo
from qevo.optim import Choice

BOX = [(-5, 5)] * 2
OPTIONS = {"optimizer": "lshade", "max_evals": 1500, "seed": 0}

CLOSURES = """
import sys, numba, numpy as np, qevo

def make(a):
    @numba.njit(cache=True)
    def plain(x):
        return ((x - a) ** 2).sum()

    @numba.njit(cache=True)
    def constrained(x):
        return ((x - a) ** 2).sum(), x[:1] - 9

    return plain, constrained

made = [f for a in sys.argv[1:] for f in enumerate(make(float(a)))]
for _, f in made:
    f(np.zeros(2))
for count, f in made:
    print(qevo.minimize(f, [(-5, 5)] * 2, optimizer="lshade", n_constraints=count, seed=0).x[0])
"""


def test_cached_closures_that_share_a_symbol_are_each_called_as_themselves(python, tmp_path):
    (tmp_path / "closures.py").write_text(CLOSURES)
    python("closures.py", 1)
    python("closures.py", 3)
    found = list(map(float, python("closures.py", 1, 3).stdout.split()))
    assert found == pytest.approx([1, 1, 3, 3], abs=1e-3)


def test_a_parallel_objective_on_several_workers_with_numbas_fallback_threads(python):
    script = """
import numba, qevo

@numba.njit(parallel=True)
def f(x):
    total = 0.0
    for i in numba.prange(50_000):
        total += abs(x[0] - 1)
    return total

print(qevo.minimize(f, [(-5, 5)], optimizer="lshade", max_evals=300, seed=0, workers=2).x[0])
"""
    printed = python("-c", script, env={"NUMBA_THREADING_LAYER": "workqueue"}).stdout
    assert float(printed) == pytest.approx(1, abs=0.01)


def test_threads_do_not_share_an_njit_objectives_scratch_array():
    @numba.njit
    def f(x, scratch):
        for i in range(len(scratch)):
            scratch[i] = abs(x[i % 2] - 1)
        return scratch.sum()

    alone, shared = (
        qevo.minimize(f, BOX, args=(np.zeros(200_000),), workers=workers, **OPTIONS)
        for workers in (1, 4)
    )
    assert shared.history.best.tolist() == alone.history.best.tolist()


@pytest.mark.parametrize("vectorized", [False, True])
def test_torch_results_that_track_gradients_are_taken_as_their_values(vectorized):
    torch = pytest.importorskip("torch")
    one = torch.ones((), dtype=torch.float64, requires_grad=True)
    result = qevo.minimize(
        lambda x: ((torch.tensor(x) - one) ** 2).sum(-1),
        BOX,
        constraints=lambda x: (torch.tensor(x) * one)[..., 0] if vectorized else [one * x[0]],
        vectorized=vectorized,
        **OPTIONS,
    )
    assert result.x == pytest.approx([0, 1], abs=0.01)


@pytest.mark.parametrize("entry", [[16, 32], [16, 32, 64], [0.1, 0.5], {16, 32}, range(2)])
def test_options_in_a_named_space_are_never_taken_for_a_range(entry):
    with pytest.raises(TypeError, match=r"could be options or a range.*Choice\("):
        qevo.minimize(lambda p: 0.0, {"batch": entry})
    assert qevo.minimize(lambda p: p["n"], {"n": Choice(list(entry))}).fun == min(entry)


def test_a_pair_of_booleans_is_no_range():
    with pytest.raises(TypeError, match="Choice"):
        qevo.minimize(lambda p: 0.0, {"on": (False, True)})


def turning_slow(x, calls):
    """Quick for 300 calls, so that many are handed over at a time. Then each takes 0.1 s."""
    calls[0] += 1
    if calls[0] > 300:
        with numba.objmode():
            time.sleep(0.1)
    return x[0]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("options", [{}, {"on_error": "worst"}, {"log": "log.csv"}], ids=str)
def test_no_evaluation_begins_after_max_time(compiled, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    f, calls = numba.njit(turning_slow) if compiled else turning_slow, np.array([299])
    options = options | {"args": (calls,), "optimizer": "qpso(pop_size=1000)"}
    qevo.minimize(f, BOX, max_evals=2, **options)
    calls[0] = 0
    result = qevo.minimize(f, BOX, max_time=0.25, **options)
    assert result.nfev == calls[0] <= 303


def test_threads_never_share_an_object_that_cannot_be_copied(caplog):
    f, scratch = numba.njit(lambda x, scratch: x[0] + scratch[0]), numba.typed.List([1.0])
    assert qevo.minimize(f, BOX, args=(scratch,), workers=2, **OPTIONS).fun == pytest.approx(-4)
    assert "using one thread, since the List" in caplog.text


@pytest.mark.parametrize("options", [{}, {"constraints": lambda x: -1}, {"checkpoint": "run"}])
def test_the_value_of_a_call_that_swallowed_ctrl_c_is_not_kept(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calls = []

    def training(x):
        try:
            calls.append(x)
            if len(calls) == 30:
                signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            return -99
        return x[0]

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(qevo.Interrupted) as caught:
            qevo.minimize(training, BOX, **OPTIONS, **options)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (len(calls), caught.value.result.fun >= -5) == (30, True)
    assert qevo.minimize(training, BOX, **OPTIONS, **options).fun == pytest.approx(-5)
