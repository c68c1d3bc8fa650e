"""The compiled driver: all that lies between one batch's values and the next batch's points.

It owns the budget, decoding and `x0`, and has each batch recorded, so algorithms do none of that.
Every way of running a search goes through `close_batch` and
`open_batch`, which is why they all give the same result.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.elementary import clip
from ...numerics.jit import Flags, Floats, inline, kernel, part
from ...numerics.lanes import load, steps, store
from ...numerics.linalg import copy
from ...numerics.methods import method, method_if
from ...numerics.random_keys import order_by
from ..population import Batch, Population, progress
from ..space import Box, Space
from ..warping import warped
from .journal import Journal, write
from .records import Ledger, is_satisfied, record, sign_objectives
from .visited import Visited, answer_repeats, replace_repeats

_SLACK_ENDS_AT = 0.85  # of the budget


class Run(NamedTuple):
    batch: Batch
    rows: Floats  # the batch, decoded
    finished: Flags  # the rows whose outputs are in
    recalled: Flags  # those of them that were known, and so cost nothing
    seconds: Floats  # that each took, or NaN
    journal: Journal
    ledger: Ledger
    visited: Visited
    box: Box
    x0_rows: Floats
    x0_units: Floats


@method
def open_batch(run: Run, proposed: int) -> int:
    batch, now = run.batch, run.batch.now[0]
    now.size = min(proposed, now.budget - now.spent)
    _decode(run.box, batch.points, run.rows, now.size)
    for i in range(min(now.size, len(run.x0_rows) - now.spent)):
        copy(run.rows[i], run.x0_rows[now.spent + i])
        copy(batch.points[i], run.x0_units[now.spent + i])
    if len(run.visited.keys):
        _replace_repeats(run)
    return now.size


@method_if(lambda run: len(run.visited.keys))
def _replace_repeats(run: Run) -> None:
    rows, best = run.rows[: run.batch.now[0].size], run.ledger.best.points[0]
    replace_repeats(run.visited, run.box, rows, best, run.batch.rng)


@part
def _decode(box: Box, units: Floats, rows: Floats, count: int) -> None:
    """Fill the free columns of `rows`. Clipping comes last, as origin + span can exceed high."""
    dim = len(box.column)
    plain = dim == rows.shape[1] and not len(box.warp.scale)
    for j in range(dim):
        plain &= not (box.log[j] | box.whole[j])
    n_keys = 0
    for k in range(len(box.permutations)):
        n_keys += box.permutations[k, 1] - box.permutations[k, 0]
    for i in range(count):
        if plain:
            for j in steps(dim):
                low, high, span = load(box.low, j), load(box.high, j), load(box.span, j)
                store(rows[i], j, clip(low + load(units[i], j) * span, low, high))
        elif n_keys < dim:
            for j in range(dim):
                x = box.origin[j] + units[i, j] * box.span[j]
                x = math.exp(x) if box.log[j] else x
                if len(box.warp.scale) and box.warp.scale[j] > 0:
                    # Rounding must not keep it off a bound.
                    end = box.low[j] if units[i, j] <= 0 else box.high[j]
                    x = warped(box.warp, j, x) if 0 < units[i, j] < 1 else end
                x = np.floor(x) if box.whole[j] else x
                rows[i, box.column[j]] = clip(x, box.low[j], box.high[j])
        for k in range(len(box.permutations)):
            start, stop = box.permutations[k, 0], box.permutations[k, 1]
            first = box.column[start]
            order_by(units[i, start:stop], rows[i, first : first + stop - start])


decode = kernel(_decode)


@method
def close_batch(run: Run) -> bool:
    """Returns whether the search goes on."""
    batch, now, ledger = run.batch, run.batch.now[0], run.ledger
    start = 0
    while start < now.size:
        stop = start + 1
        while stop < now.size and run.recalled[stop] == run.recalled[start]:
            stop += 1
        _take_in(run, start, stop)
        start = stop
    sign_objectives(ledger.archive, batch)
    for i in range(now.size):
        run.finished[i] = run.recalled[i] = False
    if len(run.visited.keys):
        answer_repeats(run.visited, batch)
    now.spent += now.size
    ledger.now[0].nit += 1
    if batch.outputs.shape[1] > batch.objectives.shape[1]:
        _shrink_slack(batch)
    if now.spent == now.budget or is_satisfied(ledger):
        now.size = 0
    return now.size > 0


@inline
def _take_in(run: Run, start: int, stop: int) -> None:
    """Score these rows. If they are new, they are counted and kept too."""
    batch, ledger, outputs = run.batch, run.ledger, run.batch.outputs[start:stop]
    scored = Population(
        run.rows[start:stop], batch.values[start:stop], batch.violations[start:stop]
    )
    record(ledger, scored.points, scored.values, scored.violations, outputs)
    if run.recalled[start]:
        ledger.now[0].nfev -= stop - start
    else:
        write(run.journal, scored, outputs, run.seconds[start:stop], ledger.best)


@inline
def _shrink_slack(batch: Batch) -> None:
    """Takahama and Sakai's ε level. It falls whenever enough of a batch lies within it."""
    now, within, least = batch.now[0], 0, math.inf
    for i in range(now.size):
        within += batch.violations[i] <= now.slack
        least = min(least, batch.violations[i])
    if now.spent == now.size:
        now.slack = now.first_slack = least if math.isfinite(least) else 0.0
    elif within > 0.4 * now.size:
        now.slack *= math.exp(-50 * now.size / now.budget)
    now.slack = min(
        now.slack, now.first_slack * max(0.0, 1 - progress(batch) / _SLACK_ENDS_AT) ** 3
    )


def rows_from_units(space: Space, units: Floats) -> Floats:
    rows = space.blank_rows(len(units))
    decode(space.box, np.ascontiguousarray(units), rows, len(rows))
    return rows
