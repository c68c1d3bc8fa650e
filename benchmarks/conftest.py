"""Adds a table of microseconds an evaluation to pytest-benchmark's report."""

from collections import defaultdict

import pytest

_times = defaultdict(dict)


@pytest.fixture
def timed(benchmark):
    """Time `run`, which returns its number of evaluations. The quickest round counts."""

    def time_it(group, name, run, rounds=3):
        benchmark.group = group
        evaluations = benchmark.pedantic(run, rounds=rounds)
        _times[group][name] = 1e6 * benchmark.stats["min"] / evaluations

    return time_it


def pytest_terminal_summary(terminalreporter):
    if _times:
        terminalreporter.section("microseconds an evaluation")
    for group, times in _times.items():
        cells = (f"{name} {time:.4g}" for name, time in times.items())
        terminalreporter.line(f"{group}: {', '.join(cells)}")
