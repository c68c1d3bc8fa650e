"""What the counts and indices of a restored search must satisfy, since kernels check no bounds."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .algorithms import auto, axes, cmaes, irqga, lshade, plan, qpso, rqga
from .algorithms.descent import Descent
from .algorithms.strategy import Strategy
from .algorithms.surrogate import Surrogate
from .driver import HISTORY_SPACING, Run
from .population import Batch

if TYPE_CHECKING:
    from .search import Search

Rules = Iterator[Any]
"""Truth values. Each may rely on those before it."""


def is_sound(search: "Search") -> bool:
    return all(np.all(rule) for rule in _search(search))


def _within(values: Any, low: float, high: float) -> Any:
    return (low <= values) & (values <= high)


def _is_permutation(rows: np.ndarray) -> Any:
    return np.sort(rows) == np.arange(len(rows))


def _search(search: "Search") -> Rules:
    run, space = search.run, search.space
    yield from _run(run, search.max_evals)
    for rows in (run.rows[: search.size], run.ledger.best.points):
        yield ~((rows < space.low) | (rows > space.high))
        yield np.isfinite(rows[:, run.box.column[run.box.whole]])
    if search.done:
        return
    waiting = search.size
    if search.rescue is not None:
        yield from _descent(search.rescue.descent)
        waiting = 0 if search.rescue.now[0]["running"] else waiting
    if rules := _ALGORITHMS.get(type(search.state)):
        yield from rules(search.state, run.batch, waiting)


def _run(run: Run, budget: int) -> Rules:
    now, ledger, visited = run.batch.now[0], run.ledger.now[0], run.visited
    spent, size, entries = int(now["spent"]), int(now["size"]), int(ledger["entries"])
    yield now["budget"] == budget and 0 <= spent <= budget and ledger["nfev"] == spent
    yield 0 <= size <= min(len(run.rows), budget - spent)
    yield ~run.finished[size:]
    yield abs(ledger["sign"]) == 1 and 0 <= entries <= len(run.ledger.history_nfev)
    yield not entries or ledger["next_entry_at"] >= HISTORY_SPACING ** (entries - 1)
    if len(visited.keys):
        yield np.count_nonzero(visited.used) <= spent + size  # so a free slot and point remain
        yield _within(np.append(visited.asked, visited.evaluated), 0, len(visited.keys) - 1)


def _qpso(state: qpso.State, batch: Batch, waiting: int) -> Rules:
    yield waiting <= len(state.particles)


def _rqga(state: rqga.State, batch: Batch, waiting: int) -> Rules:
    yield waiting <= len(state.angles)


def _irqga(state: irqga.State, batch: Batch, waiting: int) -> Rules:
    now = state.now[0]
    yield _is_permutation(state.members)
    yield state.settings[0]["last_size"] <= now["size"] <= len(state.members)
    yield 1 <= now["elite"] < now["size"]


def _lshade(state: lshade.State, batch: Batch, waiting: int) -> Rules:
    now, count = state.now[0], len(state.members)
    yield _is_permutation(state.members)
    yield lshade.FINAL_SIZE <= now["size"] <= count and 1 <= now["elite"] <= now["size"]
    yield 0 <= now["archived"] <= len(state.parents.points) - count
    yield 0 <= now["slot"] < state.memory.shape[1]
    yield ~(state.memory < 0)  # or drawing a positive F could take for ever


def _cmaes(state: cmaes.State, batch: Batch, waiting: int) -> Rules:
    yield state.settings[0]["size"] <= state.now[0]["large"] <= len(state.strategy.order)
    if batch.now[0]["spent"]:
        yield from _strategy(state.strategy, waiting)


def _auto(state: auto.State, batch: Batch, waiting: int) -> Rules:
    now = state.now[0]
    yield 0 <= now["stage"] < len(state.plan) and now["least_size"] >= 4
    yield from _descent(state.descent)
    yield from _lshade(state.evolution, batch, waiting)
    yield 0 <= state.surrogate.now[0]["stored"] <= batch.now[0]["spent"]
    yield _within(state.surrogate.queue, 0, len(state.surrogate.queue) - 1)
    method = state.plan[now["stage"]]["method"]
    if method == plan.OPENING:  # the axes will start from one of these
        yield np.isfinite(np.vstack([state.best.points, batch.points[:waiting]]))
    elif method == plan.AXES:
        yield from _axes(state.axes, batch, waiting)
    elif method == plan.STRATEGY:
        yield from _surrogate(state.surrogate, state.strategy, waiting)


def _strategy(strategy: Strategy, waiting: int) -> Rules:
    size = strategy.now[0]["size"]
    yield max(4, waiting) <= size <= len(strategy.order)
    yield _is_permutation(strategy.order[:size])


def _surrogate(model: Surrogate, strategy: Strategy, waiting: int) -> Rules:
    now, dim = model.now[0], len(strategy.mean)
    yield from _strategy(strategy, waiting)
    yield 0 <= now["evaluated"] <= strategy.now[0]["size"] - max(waiting, 1)
    yield now["terms"] in (0, dim + 1, 2 * dim + 1, (dim + 1) * (dim + 2) // 2)
    yield now["terms"] <= len(model.gram) and (len(model.gram) or not now["enabled"])


def _descent(descent: Descent) -> Rules:
    qp = descent.qp
    yield 0 <= qp.now[0]["factored"] <= min(len(qp.rows), len(qp.active))
    yield _within(qp.rows, 0, max(len(qp.active) - 1, 0))
    yield len(descent.penalties) == 1 or not descent.now[0]["central"]  # its batch has no room


def _axes(state: axes.Axes, batch: Batch, waiting: int) -> Rules:
    known, dim = state.now[0]["known"], len(state.base)
    yield 1 <= known <= axes.MOST_ROUNDS
    probed = np.column_stack([state.places[:, :known], batch.points[:dim].diagonal()])
    yield np.isfinite(np.column_stack([probed, state.base]))
    if waiting and (known != 3 or state.now[0]["additive"]):  # `tell` looks up the joint point
        yield (probed == batch.points[dim, :, None]).any(axis=1)


_ALGORITHMS: dict[type, Any] = {
    auto.State: _auto,
    cmaes.State: _cmaes,
    irqga.State: _irqga,
    lshade.State: _lshade,
    qpso.State: _qpso,
    rqga.State: _rqga,
}
