"""The non-dominated points that `auto` breeds from, and what each adds to the hypervolume.

Seen from one member, every other lies in the cone of the objective in which it loses the most. The
nearest in each cone is a *neighbour*, and the gaps to them are the *sides* of a box that only this
member dominates. With two objectives, that box is its hypervolume contribution. With more it is a
lower bound, whose cost grows only in proportion to their number.

Until a point is feasible, the only member is the one with the least violation.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ....numerics.arrays import Matrix, Vector
from ....numerics.elementary import clip
from ....numerics.jit import Floats, Ints, Scalars, inline, part, scalars
from ....numerics.lanes import LANES, load, steps, store, total, where
from ....numerics.linalg import copy, fill, multiply
from ....numerics.methods import method

_MARGIN = 0.1  # from the nadir to the reference point
_ALPHA, _ALPHA_FROM = 1e-3, 30  # with fewer members, the scales cannot be trusted
_TINY = 1e-150
_FILLING = 0.3  # of its gain, for a point that displaces no member


class Archive(NamedTuple):
    """Past the last member the objectives are NaN, so loops may run on to a whole step."""

    points: Floats
    objectives: Floats  # a row for each objective, less `ideal` and over `scale`
    sides: Floats  # likewise; after a removal some are too short, until their next `survey`
    volumes: Floats  # of the boxes, as of the last `tidy`
    tries: Floats  # how often each member has been a parent
    ahead: Floats  # the most by which the member last compared beats each other
    behind: Floats  # and the most by which it loses
    neighbours: Ints  # of the member last surveyed; −1 for an empty cone
    ideal: Floats
    scale: Floats
    former: Floats  # a ring of members that have left, for differences
    places: Floats  # 0, 1, 2, ...
    lanes: Floats  # scratch
    now: Scalars


def new_archive(capacity: int, spare: int, former: Floats, n_objectives: int) -> Archive:
    """It may hold `spare` members over its capacity, until it is tidied."""
    room = (capacity + spare) // LANES * LANES + 2 * LANES
    volumes, tries, ahead, behind = np.zeros((4, room))
    return Archive(
        points=np.zeros((room, former.shape[1])),
        objectives=np.full((n_objectives, room), np.nan),
        sides=np.zeros((n_objectives, room)),
        volumes=volumes,
        tries=tries,
        ahead=ahead,
        behind=behind,
        neighbours=np.zeros(n_objectives, np.int64),
        ideal=np.zeros(n_objectives),
        scale=np.ones(n_objectives),
        former=former,
        places=np.arange(room, dtype=float),
        lanes=np.zeros((2, LANES)),
        now=scalars(size=0, capacity=capacity, retired=0, violation=math.inf),
    )


@method
def absorb(archive: Archive, points: Matrix, objectives: Matrix, violations: Vector) -> None:
    """Offer any number of points. The first set the scales, which a front of one cannot."""
    for k in range(len(archive.scale) if archive.now[0].size == 0 else 0):
        low, high = math.inf, -math.inf
        for i in range(len(points)):
            if violations[i] < math.inf:
                low, high = min(low, objectives[i, k]), max(high, objectives[i, k])
        if low <= high:
            archive.ideal[k], archive.scale[k] = low, (high - low) or abs(low) or 1.0
    for i in range(len(points)):
        offer(archive, points[i], objectives[i], violations[i])
        tidy(archive)


@method
def offer(archive: Archive, point: Vector, objectives: Vector, violation: float) -> float:
    """Admit the point unless it is dominated. Returns its gain, by the additive ε indicator.

    A point also counts as dominated if it gains under α times what it loses (Ikeda's α-dominance).
    Such points would stretch the scales, and draw the search away from the front.
    """
    now, relief = archive.now[0], 0.0
    if violation > now.violation or violation == math.inf:
        return 0.0
    if now.violation > 0:
        relief, now.violation = 1 - violation / now.violation, violation
        if now.size:
            _remove(archive, 0)
    new = now.size
    alpha = _ALPHA if new > _ALPHA_FROM else _TINY
    for k in range(len(objectives)):
        scaled = (objectives[k] - archive.ideal[k]) / archive.scale[k]
        archive.objectives[k, new] = clip(scaled, -1 / _TINY, 1 / _TINY)
    _compare(archive, new)
    archive.ahead[new] = archive.behind[new] = math.nan
    gain, dominating, dominated, last = _judge(archive, alpha)
    if dominating:
        for k in range(len(objectives)):
            archive.objectives[k, new] = math.nan
        return 0.0
    copy(archive.points[new], point)
    archive.tries[new] = 0.0
    _find_sides(archive, new)
    now.size += 1
    gain *= 1.0 if dominated else _FILLING
    while dominated:
        if _yields(archive.ahead[last], archive.behind[last], alpha):
            _remove(archive, last)
            dominated -= 1
        last -= 1
    return gain if new else relief


@inline
def _judge(archive: Archive, alpha: float) -> tuple[float, int, int, int]:
    """After `_compare`: the least lead, how many members dominate the point, how many it
    dominates, and the last of those."""
    zeros = 0.0 * load(archive.places, 0)
    lead, dominating, dominated, last = zeros + 1.0, zeros, zeros, zeros
    for j in steps(_padded(archive)):
        ahead, behind = load(archive.ahead, j), load(archive.behind, j)
        lead = _lower(ahead, lead)
        dominating = dominating + where(ahead < alpha * _lower(behind, 1.0), 1.0, 0.0)
        yields = _yields(ahead, behind, alpha)
        dominated = dominated + where(yields, 1.0, 0.0)
        last = where(yields, load(archive.places, j), last)
    least, highest = _least(archive, lead, zeros)[0], -_least(archive, zeros - last, zeros)[0]
    return least, int(total(dominating)), int(total(dominated)), int(highest)


@inline
def _yields(ahead: float, behind: float, alpha: float) -> bool:
    """An equal member does too, which lets the search cross a plateau."""
    return behind < alpha * _lower(ahead, 1.0) + _TINY**2


@part
def survey(archive: Archive, member: int) -> None:
    """Find this member's neighbours and sides afresh."""
    _compare(archive, member)
    _find_sides(archive, member)


@part
def _compare(archive: Archive, member: int) -> None:
    for k in range(len(archive.objectives)):
        row = archive.objectives[k]
        own = row[member]
        for j in steps(_padded(archive)):
            gap = load(row, j) - own
            lag = 0.0 - gap
            if k:
                ahead, behind = load(archive.ahead, j), load(archive.behind, j)
                gap, lag = where(ahead > gap, ahead, gap), where(behind > lag, behind, lag)
            store(archive.ahead, j, gap)
            store(archive.behind, j, lag)


@part
def _find_sides(archive: Archive, member: int) -> None:
    """After `_compare`. It also shortens the sides that this member cuts off from others."""
    zeros = 0.0 * load(archive.places, 0)
    for k in range(len(archive.objectives)):
        row, sides = archive.objectives[k], archive.sides[k]
        own, nearest, place = row[member], zeros + math.inf, zeros
        for j in steps(_padded(archive)):
            gap, behind, side = load(row, j) - own, load(archive.behind, j), load(sides, j)
            lag, is_apart = 0.0 - gap, behind > 0.0
            # NaN where the other is in another cone, is this member, or is about to leave.
            reach = where(gap < load(archive.ahead, j), math.nan, where(is_apart, gap, math.nan))
            place = where(reach < nearest, load(archive.places, j), place)
            nearest = _lower(reach, nearest)
            cut = where(lag < behind, math.nan, where(is_apart, lag, math.nan))
            store(sides, j, _lower(cut, side))
        length, neighbour = _least(archive, nearest, place)
        is_open = length == math.inf
        archive.neighbours[k] = -1 if is_open else neighbour
        sides[member] = _MARGIN + max(1 - own, 0.0) if is_open else length


@part
def _remove(archive: Archive, member: int) -> None:
    now = archive.now[0]
    copy(archive.former[now.retired % len(archive.former)], archive.points[member])
    now.retired += 1
    now.size = last = now.size - 1
    copy(archive.points[member], archive.points[last])
    for k in range(len(archive.objectives)):
        archive.objectives[k, member] = archive.objectives[k, last]
        archive.sides[k, member] = archive.sides[k, last]
        archive.objectives[k, last] = math.nan
    archive.tries[member], archive.volumes[member] = archive.tries[last], archive.volumes[last]


@method
def tidy(archive: Archive) -> None:
    """After a batch: follow the front's extent, and drop the members that add least to it."""
    now, volumes = archive.now[0], archive.volumes
    fill(volumes[: now.size], 1.0)
    for k in range(len(archive.sides) if now.size else 0):
        _rescale(archive, k)
        for j in steps(_padded(archive)):
            store(volumes, j, load(volumes, j) * load(archive.sides[k], j))
    while now.size > now.capacity:
        fill(volumes[now.size : now.size + 2 * LANES], math.inf)
        least, place = load(volumes, 0), load(archive.places, 0)
        for j in steps(_padded(archive)):
            place = where(load(volumes, j) < least, load(archive.places, j), place)
            least = _lower(load(volumes, j), least)
        recorded, member = _least(archive, least, place)
        survey(archive, member)
        volumes[member] = 1.0
        for k in range(len(archive.sides)):
            volumes[member] *= archive.sides[k, member]
        if not volumes[member] > 2 * recorded:
            _remove(archive, member)


@inline
def _rescale(archive: Archive, k: int) -> None:
    """Make an objective run from 0 to 1 over the members, unless it nearly does."""
    size, row, zeros = archive.now[0].size, archive.objectives[k], 0.0 * load(archive.places, 0)
    lows = highs = zeros + math.inf
    for j in steps(_padded(archive)):
        lows, highs = _lower(load(row, j), lows), _lower(0.0 - load(row, j), highs)
    low, high = _least(archive, lows, zeros)[0], -_least(archive, highs, zeros)[0]
    if abs(low) < _MARGIN and abs(high - 1) < _MARGIN:
        return
    archive.ideal[k] += low * archive.scale[k]
    extent = high - low
    if not 1e-12 * abs(archive.ideal[k]) + _TINY < extent * archive.scale[k] < math.inf:
        extent = 1.0  # it is constant
    archive.scale[k] *= extent
    for q in range(size):
        row[q] = (row[q] - low) / extent
    multiply(archive.sides[k, :size], 1 / extent)


@inline
def _padded(archive: Archive) -> int:
    """The members and one more, in whole steps."""
    return archive.now[0].size // LANES * LANES + LANES


@inline
def _lower(a: Any, b: Any) -> Any:
    """`b` where `a` is NaN."""
    return where(a < b, a, b)


@inline
def _least(archive: Archive, values: Any, places: Any) -> tuple[float, int]:
    """The least across the lanes, and the place that goes with it."""
    store(archive.lanes[0], 0, values)
    store(archive.lanes[1], 0, places)
    best = 0
    for lane in range(1, LANES):
        best = lane if archive.lanes[0, lane] < archive.lanes[0, best] else best
    return archive.lanes[0, best], int(archive.lanes[1, best])
