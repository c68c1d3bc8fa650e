import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.problems import get_problem

import qevo
from qevo.optim import QPSO, Choice, Optimizer, Study, functions
from qevo.optim.functions import Function
from qevo.optim.study import scheduling

SMALL = {"functions": ["sphere", "ackley"], "dim": 3, "runs": 3, "max_evals": 120}

SCRIPT = """
import os
import numpy as np

def opt(f, bounds, max_evals, seed, scale=1.0):
    if seed == int(os.environ.get("STOP_AT", -1)):
        raise KeyboardInterrupt
    print("run", seed)
    f(scale * np.random.default_rng(seed).uniform(*np.transpose(bounds)))
"""


def sampler(f, bounds, max_evals, seed, share=1.0):
    rng = np.random.default_rng(seed)
    f(rng.uniform(*np.transpose(bounds), (int(share * max_evals), len(bounds))))


def broken(f, bounds, max_evals, seed):
    raise ArithmeticError("no luck")


class Corner(Optimizer):
    def propose(self, problem):
        yield np.zeros((1, problem.dim))


@pytest.fixture
def resumed(tmp_path, capsys, monkeypatch):
    """Runs a study of SCRIPT in one folder, and returns the seeds that were really run."""
    monkeypatch.setattr(Study, "save", lambda *_: None)
    (tmp_path / "my.py").write_text(SCRIPT)

    def run(settings="", **options):
        options = SMALL | {"functions": "sphere", "out": tmp_path / "out"} | options
        run.study = qevo.benchmark(f"{tmp_path}/my.py:opt{settings}", **options)
        return [int(word) for word in capsys.readouterr().out.split()[1::2]]

    return run


def test_each_run_is_what_minimize_gives_for_its_seed():
    study = qevo.benchmark(["qpso", "pymoo:pso"], seed=7, **SMALL)
    assert len(study.runs) == 12
    for run in study.runs.itertuples():
        f = functions.get(run.function, 3, run.seed)
        result = f.minimize(optimizer=run.optimizer, max_evals=120, seed=run.seed)
        assert (run.error, run.evaluations, run.status) == (result.fun - f.optimum, 120, "ok")
    expected = study.runs.groupby(["function", "optimizer"], sort=False)["error"]
    assert study.summary[["best", "worst", "mean", "std", "median"]].to_numpy() == pytest.approx(
        expected.agg(["min", "max", "mean", "std", "median"]).to_numpy()
    )


def test_every_kind_of_optimiser_takes_part_and_is_described():
    given = [QPSO(pop_size=8), DE(pop_size=9), "scipy:de", Corner(), partial(sampler, share=0.5)]
    study = qevo.benchmark(given, **SMALL)
    names = ["QPSO(pop_size=8)", "pymoo:DE", "scipy:de", "Corner", "sampler(share=0.5)"]
    assert study.optimizers == names
    assert study.field("evaluations")[0, :, 0].tolist() == [120, 120, 120, 1, 60]
    origins = [entrant.version.split()[0] for entrant in study.entrants]
    assert origins == ["qevo", "pymoo", "scipy", "code", "code"]
    for entrant, setting in zip(
        study.entrants, ["beta_end=0.5", "CR=0.2", "popsize=15"], strict=False
    ):
        assert setting in entrant.settings


def test_every_kind_of_function_takes_part():
    space = {"a": (0, 1), "b": Choice([10, 2])}
    named = Function("named", lambda p: p["a"] + p["b"], space)
    given = [named, get_problem("g6"), "three-bar-truss"]
    study = qevo.benchmark({"swarm": "qpso", "mine": sampler}, functions=given, runs=2)
    assert study.functions == ["named", "G6", "three-bar-truss"]
    assert study.errors[0] == pytest.approx(2, abs=0.01)
    assert np.all((study.errors[2] > 0) & (study.errors[2] < 5))
    assert "the best value is shown for named, G6" in str(study)


def test_errors_below_1e_minus_8_tie_and_larger_ones_do_not():
    def at(x):
        return lambda f, bounds, max_evals, seed: f([x * (1 + seed / 100)])

    line = Function("line", sum, [(0, 1)], optimum=0)
    optimizers = {"a": at(1e-20), "b": at(9e-9), "c": at(2e-8)}
    study = qevo.benchmark(optimizers, functions=line, runs=8, reference="b")
    assert study.summary["verdict"].tolist() == ["tie", "", "loss"]
    assert study.ranks == {"a": 1.5, "b": 1.5, "c": 3}


def test_a_failure_is_recorded_and_the_study_goes_on():
    study = qevo.benchmark(["random", broken], **SMALL)
    assert study.runs.groupby("optimizer")["status"].unique().map(list).to_dict() == {
        "broken": ["failed"],
        "random": ["ok"],
    }
    assert study.ranks == {"random": 1, "broken": 2}
    assert "6 failed  sphere, seed 0: ArithmeticError: no luck" in str(study)
    with pytest.raises(ValueError, match=r"every run failed.*no luck"):
        qevo.benchmark(broken, **SMALL)


def test_an_infeasible_run_ranks_last_however_low_its_value():
    study = qevo.benchmark(["qpso", Corner()], functions="g06", runs=1)
    corner = study.runs.iloc[1]
    assert (corner.status, corner.value < corner.optimum) == ("infeasible", True)
    assert math.isnan(corner.error)
    assert study.ranks == {"qpso": 1, "Corner": 2}


def test_workers_change_no_result():
    given = ["qpso", "pymoo:cmaes", lambda f, bounds, max_evals, seed: f([seed] * len(bounds))]
    serial = qevo.benchmark(given, **SMALL).curves
    with ThreadPoolExecutor(3) as threads:
        for workers in (2, threads, None):
            assert np.array_equal(qevo.benchmark(given, workers=workers, **SMALL).curves, serial)


def test_by_default_long_studies_use_processes_unless_that_is_unsafe(monkeypatch):
    monkeypatch.setattr(scheduling, "count_workers", lambda _: 2)
    monkeypatch.setattr(scheduling, "_ENOUGH_TO_JUDGE", 0)
    sent = []

    def dispatched(tasks, workers):
        sent.extend(task.case.name for task in tasks)
        return ((task, scheduling.perform(*task)) for task in tasks)

    monkeypatch.setattr(scheduling, "_dispatched", dispatched)
    options = SMALL | {"functions": ["sphere", Function("mine", sum, [(0, 1)])], "workers": None}
    qevo.benchmark(sampler, **options)
    assert not sent
    monkeypatch.setattr(scheduling, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(scheduling, "_START_SECONDS", 1e-9)
    qevo.benchmark(partial(sampler, share=1), **options)
    assert sent == ["sphere"] * 2
    lock = threading.Lock()
    qevo.benchmark(lambda *given: lock.locked() or sampler(*given), **options)
    assert len(sent) == 2


def test_several_dimensions_give_the_runs_of_each_alone():
    given = ["Ours=qpso(pop_size=8)", "R (c=2)=random"]
    options = {"functions": ["sphere", "branin"], "runs": 2}
    study = qevo.benchmark(given, dim=[3, 5], max_evals=[60, 100], **options)
    assert study.optimizers == ["Ours", "R (c=2)"]
    assert study.functions == ["sphere, 3-D", "sphere, 5-D", "branin"]
    alone = qevo.benchmark(given, dim=5, max_evals=100, **options)
    assert np.array_equal(study.curves[1], alone.curves[0])
    assert "Results, 5-D" in str(study)
    assert study.summary["dim"].tolist() == [3, 3, 5, 5, 2, 2]


def test_a_crashed_worker_is_reported():
    with pytest.raises(ChildProcessError, match="a worker crashed"):
        qevo.benchmark(lambda *_: os._exit(1), workers=2, **SMALL)


def test_an_interrupted_study_goes_on_from_its_finished_runs(resumed, monkeypatch, capsys):
    monkeypatch.setenv("STOP_AT", "2")
    with pytest.raises(KeyboardInterrupt):
        resumed()
    assert capsys.readouterr().out == "run 0\nrun 1\n"
    monkeypatch.delenv("STOP_AT")
    assert resumed() == [2]
    assert resumed(runs=4) == [3]
    curves = resumed.study.curves
    assert resumed(runs=4, out=None) == [0, 1, 2, 3]
    assert np.array_equal(resumed.study.curves, curves)


def test_a_torn_line_costs_one_run(resumed, tmp_path):
    resumed()
    journal = tmp_path / "out" / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-40])
    assert resumed() == [2]
    assert resumed() == []


def test_any_change_makes_the_runs_again(resumed, tmp_path):
    resumed()
    changes = [{"settings": "(scale=0.5)"}, {"max_evals": 121}, {"dim": 4}, {"shift": False}]
    for change in [*changes, {"rotate": False}]:
        assert resumed(**change) == [0, 1, 2]
    for data in (1.0, 2.0):
        assert resumed(functions=Function("f", np.dot, [(0, 1)], args=([data],))) == [0, 1, 2]
    (tmp_path / "my.py").write_text(SCRIPT.replace("scale *", "0.5 * scale *"))
    assert resumed() == [0, 1, 2]
    (tmp_path / "my.py").write_text("# only a comment\n" + SCRIPT)
    assert resumed() == []


def test_compile_time_is_kept_apart():
    import numba

    jitted = Function("jitted", numba.njit(lambda x: x[0] ** 2), [(-1, 1)])
    study = qevo.benchmark("qpso", functions=jitted, runs=2, max_evals=100)
    first, second = study.records[0][0]
    assert first.compile_seconds > max(first.seconds, second.compile_seconds)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizers": []}, "at least one optimizer"),
        ({"optimizers": ["qpso", "qpso"]}, "more than one optimizer is called 'qpso'"),
        ({"optimizers": lambda f, bounds: 0}, r"must take \(f, bounds, max_evals, seed\)"),
        ({"optimizers": "scipy:de(pop_size=3)"}, "did you mean 'popsize'"),
        ({"optimizers": "my.py"}, "expected FILE.py:NAME"),
        ({"suite": "clasic"}, "did you mean 'classic'"),
        ({"suite": "scalable"}, "more than one function is called 'sphere'"),
        ({"functions": [sum]}, "needs bounds for 'sum'"),
        ({"functions": Function("f", sum, [(1, 0)])}, "reversed"),
        ({"reference": "qpso"}, "unknown reference 'qpso'"),
        ({"dim": [3, 3]}, "different numbers"),
        ({"dim": [2, 3, 4], "max_evals": [10, 20]}, "one for each dimension"),
        ({"optimizers": "=qpso"}, "expected LABEL=OPTIMIZER"),
        ({"optimizers": "pycma(popsiz=3)"}, "did you mean 'popsize'"),
        ({"optimizers": "pycma", "functions": "zdt1"}, "takes one objective"),
        ({"runs": 0}, "runs must be"),
        ({"workers": 0}, "workers must be"),
    ],
)
def test_bad_input_is_refused_before_any_run(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qevo.benchmark(**{"optimizers": "random"} | SMALL | options)
