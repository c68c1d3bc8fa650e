"""Real problems for optimisers, each as a batch objective and its bounds."""

import numpy as np

QUICK_CEC2011 = [n for n in range(1, 23) if n not in (3, 4, 10, 12, 19, 20)]


def cec2011(number):
    import minionpy

    problem = minionpy.CEC2011Functions(number)
    return lambda X: np.array(problem(X.tolist())), np.array(problem.get_bounds(), float)


def trajectory(name):
    """One of the European Space Agency's GTOP missions."""
    from fcmaes import astro

    problem = getattr(astro, name)()
    bounds = np.column_stack([problem.bounds.lb, problem.bounds.ub])
    return lambda X: np.array([problem.fun(x) for x in X]), bounds


def network(hidden=8):
    """The weights of a small network that fits a curved surface."""
    inputs = np.random.default_rng(0).uniform(-2, 2, (60, 2))
    target = np.sin(2 * inputs[:, 0]) * inputs[:, 1]

    def error(X):
        W = X.reshape(len(X), 4, hidden)
        units = np.tanh(inputs @ W[:, :2] + W[:, 2:3])
        return (((units * W[:, 3:]).sum(axis=2) - target) ** 2).mean(axis=1)

    return error, np.array([(-4.0, 4.0)] * 4 * hidden)


def spectrum(peaks=4):
    """The heights, places and widths of overlapping peaks."""
    axis = np.linspace(0, 1, 60)[:, None]

    def curves(X):
        height, place, width = X.reshape(len(X), 3, 1, peaks).transpose(1, 0, 2, 3)
        return (height * np.exp(-(((axis - place) / width) ** 2))).sum(axis=2)

    bounds = np.repeat([(0.0, 3.0), (0.0, 1.0), (0.01, 0.3)], peaks, axis=0)
    seen = curves(np.array([[1, 2, 0.7, 1.5, 0.15, 0.4, 0.5, 0.85, 0.03, 0.06, 0.04, 0.08]]))
    return lambda X: ((curves(X) - seen) ** 2).mean(axis=1), bounds


def depots(count=10):
    """Sites that keep the mean distance to 80 customers short."""
    customers = np.random.default_rng(1).beta(2, 3, (80, 2)) @ [1, 1j]

    def distance(X):
        sites = X[:, ::2] + 1j * X[:, 1::2]
        return np.abs(customers[:, None] - sites[:, None]).min(axis=2).mean(axis=1)

    return distance, np.array([(0.0, 1.0)] * 2 * count)


def packing(count=10):
    """Points in a square, as far apart as can be."""
    first, second = np.triu_indices(count, 1)

    def crowding(X):
        points = X[:, ::2] + 1j * X[:, 1::2]
        return -np.abs(points[:, first] - points[:, second]).min(axis=1)

    return crowding, np.array([(0.0, 1.0)] * 2 * count)


def antenna(elements=8):
    """The places and currents of a symmetric array, for the lowest side lobe in decibels."""
    cosines = np.linspace(0.14, 1, 70)[:, None]

    def side_lobe(X):
        places, currents = X[:, None, :elements].cumsum(axis=2), X[:, None, elements:]
        field = (currents * np.cos(2 * np.pi * cosines * places)).sum(axis=2)
        return 20 * np.log10(np.abs(field).max(axis=1) / currents.sum(axis=(1, 2)))

    return side_lobe, np.repeat([(0.25, 1.0), (0.1, 1.0)], elements, axis=0)


MISSIONS = ["Cassini1", "Gtoc1", "Rosetta", "Messenger", "MessFull", "Sagas"]
SUITES = {
    "CEC2011": {f"CEC2011 {n}": lambda n=n: cec2011(n) for n in QUICK_CEC2011},
    "fits": {make.__name__: make for make in (network, spectrum, depots)},
    "unseen": {name: lambda name=name: trajectory(name) for name in MISSIONS}
    | {make.__name__: make for make in (packing, antenna)},
}
