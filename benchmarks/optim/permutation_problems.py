"""Random problems over permutations, compiled, each as `(function, args)` for a size and a seed.

The search was tuned on tours, flow shops and assignments with seed 0, and on no others.
"""

import numpy as np
from numba import njit
from scipy.spatial.distance import cdist


@njit(cache=True)
def tour_length(order, distances):
    total = 0.0
    for k in range(len(order)):
        total += distances[order[k - 1], order[k]]
    return total


def tour(n, rng):
    cities = rng.random((n, 2))
    return tour_length, (cdist(cities, cities),)


@njit(cache=True)
def makespan(order, times):
    done = np.zeros(times.shape[1])
    for job in order:
        ready = 0.0
        for machine in range(len(done)):
            ready = done[machine] = max(ready, done[machine]) + times[job, machine]
    return done[-1]


def flow_shop(n, rng):
    """As Taillard draws them, with 10 machines."""
    return makespan, (rng.integers(1, 100, (n, 10)).astype(float),)


@njit(cache=True)
def assignment_cost(places, pairs, flows, distances):
    total = 0.0
    for k in range(len(flows)):
        total += flows[k] * distances[places[pairs[k, 0]], places[pairs[k, 1]]]
    return total


def assignment(n, rng):
    """Quadratic: departments on a grid, with flows among 4n pairs of them."""
    grid = np.column_stack(np.divmod(np.arange(n), int(n**0.5)))
    flows = rng.integers(1, 10, 4 * n).astype(float)
    return assignment_cost, (
        rng.integers(n, size=(4 * n, 2)),
        flows,
        cdist(grid, grid, "cityblock"),
    )


@njit(cache=True)
def weighted_tardiness(order, times, due, weights):
    clock = total = 0.0
    for job in order:
        clock += times[job]
        total += weights[job] * max(clock - due[job], 0.0)
    return total


def tardiness(n, rng):
    times = rng.integers(1, 101, n).astype(float)
    due = times.sum() * rng.uniform(0.1, 0.7, n)
    return weighted_tardiness, (times, due, rng.integers(1, 11, n).astype(float))


@njit(cache=True)
def fleet_distance(order, distances, demands):
    """A van goes back to the depot, the last point, when the next load would not fit."""
    total, load, here = 0.0, 0.0, -1
    for stop in order:
        if load + demands[stop] > 100:
            total, load, here = total + distances[here, -1], 0.0, -1
        total, load, here = total + distances[here, stop], load + demands[stop], stop
    return total + distances[here, -1]


def deliveries(n, rng):
    stops = rng.random((n + 1, 2))
    return fleet_distance, (cdist(stops, stops), rng.integers(1, 20, n).astype(float))


@njit(cache=True)
def job_shop_makespan(order, machines, times):
    """Each item stands for the next operation of its job."""
    jobs, width = times.shape
    step, job_done, machine_done = np.zeros(jobs, np.int64), np.zeros(jobs), np.zeros(width)
    for item in order:
        job = item // width
        machine = machines[job, step[job]]
        start = max(job_done[job], machine_done[machine])
        job_done[job] = machine_done[machine] = start + times[job, step[job]]
        step[job] += 1
    return job_done.max()


def job_shop(n, rng):
    width = 5 if n < 100 else 10
    machines = rng.random((n // width, width)).argsort()
    return job_shop_makespan, (machines, rng.integers(1, 100, machines.shape).astype(float))


KINDS = {
    make.__name__: make for make in (tour, flow_shop, assignment, tardiness, deliveries, job_shop)
}


def instance(kind, n, seed):
    return KINDS[kind](n, np.random.default_rng([n, seed]))
