"""How good are the fronts? qevo's searches for several objectives beside their peers.

    python benchmarks/optim/pareto_quality.py [main] [many] [tiny] [--solvers auto] [--sets NAME]

A run's gap is 1 − (the hypervolume of every feasible point evaluated) / (that of the reference
front), with each objective scaled to that front's range, a reference point of 1.1, and a floor of
1e-4. A set's gap is the geometric mean over its problems and seeds. Where no front is known, the
reference pools the peers' runs with long runs of qevo's.

The peers' points and the references are kept in .benchmarks/, as they take a quarter of an hour.
"""

import argparse
from functools import cache, partial
from pathlib import Path

import cocoex
import moocore
import numpy as np
from pareto_peers import PEERS, Recorder

import qevo
from qevo.optim import Integer, functions

KEPT = Path(".benchmarks/pareto")
FLOOR, LONG_RUN = 1e-4, 100_000


def biobj(suite, number, dim):
    """COCO's function, in the box that holds its single objectives' optima."""
    problem = coco_suite(suite).get_problem_by_function_dimension_instance(number, dim, 1)
    whole = problem.number_of_integer_variables
    bounds = [Integer(0, int(high)) for high in problem.upper_bounds[:whole]]
    return functions.Function(
        problem.id, problem, bounds + [(-5, 5)] * (dim - whole), n_objectives=2
    )


@cache
def coco_suite(name):
    return cocoex.Suite(name, "instances: 1", "dimensions: 5,10")


def textbook(names, n_objectives):
    for name in names.split():
        dim = {"zdt1": 30, "zdt2": 30, "zdt3": 30, "dtlz1": n_objectives + 4}.get(name)
        dim = dim or {"zdt": 10, "dtl": n_objectives + 9, "wfg": 2 * n_objectives + 6}[name[:3]]
        yield functions.get(name, dim, n_objectives=n_objectives)


def suite(name):
    return [functions.get(function) for function in functions.SUITES[name]]


# The functions that were used for tuning, and then those that were not.
BIOBJ = [*range(1, 56, 5), *range(3, 56, 5)]
SETS = {
    "textbook": lambda: textbook("zdt1 zdt2 zdt3 zdt4 zdt6 dtlz1 dtlz2 dtlz4 wfg4 wfg6 wfg9", 3),
    "biobj-5": lambda: [biobj("bbob-biobj", number, 5) for number in BIOBJ],
    "biobj-10": lambda: [biobj("bbob-biobj", number, 10) for number in BIOBJ],
    "constrained": partial(suite, "constrained"),
    "whole-number": partial(suite, "whole-number"),
    "mixint-10": lambda: [biobj("bbob-biobj-mixint", number, 10) for number in range(2, 56, 7)],
    "5-objectives": partial(textbook, "dtlz1 dtlz2 dtlz4 dtlz7 wfg4 wfg9", 5),
    "8-objectives": partial(textbook, "dtlz1 dtlz2 dtlz4 dtlz7 wfg4 wfg9", 8),
}
FEW, MANY = list(SETS)[:6], list(SETS)[6:]
TABLES = {  # the sets, the budgets and the peers
    "main": (FEW, (2_000, 10_000), ["pymoo-nsga2", "pymoo-nsga2-20", "pymoo-sms", "fcmaes-mode"]),
    "many": (MANY, (2_000, 10_000), ["pymoo-nsga3"]),
    "tiny": (["textbook", "biobj-5", "constrained", "whole-number"], (100,), ["optuna"]),
}


def seeds_for(set_name):
    """COCO's sets have many problems instead."""
    return range(1 if set_name.startswith(("biobj", "mixint")) else 2)


def label(function):
    return f"{function.name}-{function.n_objectives}"


def nondominated(points):
    return points[moocore.is_nondominated(points)] if len(points) else points


def peer_fronts(peer, function, budgets, seed):
    """No peer plans for its budget, so one long run serves for every budget."""
    path = KEPT / f"{label(function)}.{peer}.{seed}.npz"
    if not path.exists():
        recorder = Recorder(function)
        PEERS[peer](recorder, max(budgets), seed)
        np.savez(path, **{str(n): nondominated(recorder.feasible(n)) for n in budgets})
    return np.load(path)


def own_front(optimizer, function, budget, seed):
    recorder = Recorder(function)
    qevo.pareto(
        recorder if function.n_constraints else lambda X: recorder(X)[0],
        function.bounds,
        n_objectives=function.n_objectives,
        n_constraints=function.n_constraints,
        vectorized=True,
        optimizer=optimizer,
        max_evals=budget,
        seed=seed,
    )
    return nondominated(recorder.feasible(budget))


def reference_front(function):
    path = KEPT / f"{label(function)}.npy"
    if not path.exists():
        runs = [np.load(run) for run in KEPT.glob(f"{label(function)}.*.npz")]
        fronts = [front for run in runs for front in run.values()]
        if function.front is None:
            fronts += [own_front(name, function, LONG_RUN, 99) for name in ("auto", "nsga2")]
        elif function.n_objectives <= 3:
            fronts = [function.front()]
        else:  # a lattice is sparse among so many objectives, so a good run could pass it
            fronts = [function.front(), own_front("auto", function, LONG_RUN // 3, 99)]
        np.save(path, nondominated(np.vstack(fronts)))
    return np.load(path)


def gap_to(reference, extent):
    """The function that gives a front's gap."""
    ideal, span = extent.min(axis=0), np.ptp(extent, axis=0)

    def volume(points):
        scaled = (points - ideal) / np.where(span > 0, span, 1)
        scaled = scaled[(scaled < 1.1).all(axis=1)]
        if not len(scaled):
            return 0.0
        if len(ideal) <= 3:
            return moocore.hypervolume(scaled, ref=1.1)
        return moocore.hv_approx(scaled, ref=1.1, nsamples=4_096)

    whole = volume(reference)
    return lambda points: max(1 - volume(points) / whole, FLOOR)


def print_set(set_name, budgets, peers, solvers):
    problems = list(SETS[set_name]())
    if any(function.n_objectives > 3 for function in problems):  # SMS-EMOA takes too long
        peers = [peer for peer in peers if peer != "pymoo-sms"]
    gaps = {(solver, n): [] for solver in [*solvers, *peers] for n in budgets}
    for function in problems:
        runs = [
            (p, peer_fronts(p, function, budgets, s)) for p in peers for s in seeds_for(set_name)
        ]
        reference = reference_front(function)
        gap = gap_to(reference, function.front() if function.front else reference)
        for budget in budgets:
            for peer, fronts in runs:
                gaps[peer, budget].append(gap(fronts[str(budget)]))
            for solver in solvers:
                fronts = [own_front(solver, function, budget, seed) for seed in range(3)]
                gaps[solver, budget] += map(gap, fronts)
    for budget in budgets:
        means = {s: np.exp(np.log(gaps[s, budget]).mean()) for s in [*solvers, *peers]}
        print(f"{set_name:13}{budget:7,}  " + "  ".join(f"{s} {g:.2g}" for s, g in means.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--solvers", nargs="+", default=["auto", "irqga", "nsga2"])
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=list(SETS))
    options = parser.parse_args()
    KEPT.mkdir(parents=True, exist_ok=True)
    for table in options.tables:
        set_names, budgets, peers = TABLES[table]
        for set_name in set_names:
            if set_name in options.sets:
                print_set(set_name, budgets, peers, options.solvers)


if __name__ == "__main__":
    main()
