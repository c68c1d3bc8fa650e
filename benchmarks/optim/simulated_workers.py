"""Runs an asynchronous search against a simulated clock, so that no evaluation has to sleep."""

import heapq

import numpy as np

from qevo.optim.registry import get_optimizer


def simulate(function, bounds, workers, optimizer="auto", **options):
    """Each evaluation takes from 0.1 to 1 s. Returns the result, and when each one finished."""
    search = get_optimizer(optimizer).start(bounds, asynchronous=True, **options)
    rng, running, times, now = np.random.default_rng(options["seed"]), [], [], 0.0
    while running or not search.done:
        for x in () if search.done else search.ask(workers - len(running)):
            heapq.heappush(running, (now + 0.1 * 10 ** rng.random(), id(x), x))
        if running:
            now, _, x = heapq.heappop(running)
            if options.get("n_constraints"):
                value, constraints = function(x)
                search.tell([value], [constraints], points=[x])
            else:
                search.tell([function(x)], points=[x])
            times.append(now)
    return search.result(), np.array(times)
