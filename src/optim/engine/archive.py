"""The non-dominated points of all that a search has evaluated, in bounded memory.

A new point that no member dominates waits among the pending ones, which are merged in when they
are as many as the members. So a point costs about one descent of a tree.

Past its limit, the archive merges close neighbours. The one that stays keeps the lower corner of
the box around both, and a later point above that corner joins only if it dominates a member. So no
member is ever dominated by a point that was forgotten, as in the ε-archive of Laumanns and others
(2002), but with no grid to choose.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...numerics.jit import Flags, Floats, Ints, Scalars, inline, part, scalars
from ...numerics.lanes import flat
from ...numerics.linalg import copy
from ...numerics.methods import method
from ..saving.evaluations import Evaluations

Slots = NDArray[np.uint32]  # unsigned, so that indexing makes no test for wrapping

_LEAST_PENDING = 32
_LEAST_GAINS = (0.001, 0.01)  # of the front's extent: for two objectives, and for more
_KEY_BITS = 52  # so that a float holds the key


class Archive(NamedTuple):
    """A point keeps its slot. `order` lists the members' slots, the pending ones, then the free."""

    rows: Floats
    objectives: Floats  # all minimised
    constraints: Floats
    corners: Floats
    is_member: Flags  # or it dominates one; either way, no forgotten point dominates it
    order: Slots
    tree: Floats  # node k holds the minima of nodes 2k and 2k + 1; the leaves are the members
    corner_tree: Floats  # the same of their corners, once any have been merged
    low: Floats
    span: Floats
    now: Scalars
    signs: Floats  # −1 to maximise
    allowances: Floats  # by how much each constraint may exceed 0
    limit: Ints
    point: Floats  # this and the rest are scratch
    keys: Floats
    pairs: Slots
    spare: Slots
    is_dropped: Flags

    @classmethod
    def empty(
        cls, width: int, n_constraints: int, signs: Floats, limit: int, budget: int
    ) -> "Archive":
        m, limit = len(signs), max(min(limit, budget), _LEAST_PENDING)
        slots, nodes = 2 * limit, 2 * _leaves(limit)
        return cls(
            rows=np.zeros((slots, width)),
            objectives=np.zeros((slots, m)),
            constraints=np.zeros((slots, n_constraints)),
            corners=np.zeros((slots, m)),
            is_member=np.zeros(slots, np.bool_),
            order=np.arange(slots, dtype=np.uint32),
            tree=np.full((nodes, m), np.inf),
            corner_tree=np.full((nodes, m), np.inf),
            low=np.zeros(m),
            span=np.zeros(m),
            now=scalars(size=0, pending=0, thinned=False),
            signs=signs,
            allowances=np.zeros(n_constraints),
            limit=np.array([limit]),
            point=np.zeros(m),
            keys=np.zeros(slots),
            pairs=np.zeros(slots, np.uint32),
            spare=np.zeros(slots, np.uint32),
            is_dropped=np.zeros(slots, np.bool_),
        )

    def members(self) -> Evaluations:
        """With those that are pending. The archive is left as it is."""
        return self.members_later()()

    def members_later(self) -> Callable[[], Evaluations]:
        """`members` as they are now, for the price of a copy until they are asked for."""
        used = self.order[: self.now["size"].item() + self.now["pending"].item()]
        small = Archive.empty(0, 0, self.signs, self.limit.item(), len(used))
        small.corner_tree[:] = self.corner_tree[: len(small.corner_tree)]
        own = ("rows", "objectives", "constraints", "corners", "is_member")
        copies = {name: getattr(self, name)[used] for name in own}
        return partial(_merged_members, small._replace(now=self.now.copy(), **copies))


def _merged_members(archive: Archive) -> Evaluations:
    _merge_pending(archive)
    slots = archive.order[: archive.now["size"].item()]
    outputs = np.hstack([archive.objectives[slots] * archive.signs, archive.constraints[slots]])
    return Evaluations(archive.rows[slots], outputs, np.full(len(slots), np.nan))


@inline
def is_dominated(archive: Archive) -> bool:
    """Whether a member is nowhere worse than `archive.point`."""
    point, leaves = archive.point, _leaves(archive.now[0].size)
    if len(point) > 2:
        return _leaf_below(archive.tree, leaves, point) >= 0
    cells, first, node = flat(archive.tree), point[0], 1
    while node < leaves:  # two objectives are in order, so this is a binary search
        node = 2 * node + (cells[np.uint64(4 * node + 2)] <= first)
    return (archive.tree[node, 0] <= first) & (archive.tree[node, 1] <= point[1])


@inline
def add(archive: Archive, row: Floats, outputs: Floats, wants_gain: bool) -> bool:
    """Take in a feasible row that is not dominated, whose finite objectives are in `archive.point`.

    If that is wanted, returns whether the row moves the front by more than a trifle.
    """
    now = archive.now[0]
    slot = archive.order[now.size + now.pending]
    copy(archive.rows[slot], row)
    for k in range(len(archive.point)):
        archive.objectives[slot, k] = archive.corners[slot, k] = archive.point[k]
    for k in range(archive.constraints.shape[1]):
        archive.constraints[slot, k] = outputs[len(archive.point) + k]
    archive.is_member[slot] = False
    is_gain = wants_gain and _is_gain(archive)
    now.pending += 1
    if now.pending >= max(_LEAST_PENDING, now.size):
        _merge_pending(archive)
    return is_gain


@inline
def _is_gain(archive: Archive) -> bool:
    now, point = archive.now[0], archive.point
    for k in range(len(point)):
        point[k] += _LEAST_GAINS[min(len(point) - 2, 1)] * archive.span[k]
    for slot in archive.order[now.size : now.size + now.pending]:
        if _is_below(archive.objectives, slot, point):
            return False
    tree = archive.corner_tree if now.thinned else archive.tree
    return _leaf_below(tree, _leaves(now.size), point) < 0


@method
def _merge_pending(archive: Archive) -> None:
    now = archive.now[0]
    if not now.pending:
        return
    slots = archive.order[: now.size + now.pending]
    _sort_along_the_front(archive, slots)
    if len(archive.point) == 2:
        _drop_dominated_in_order(archive, slots)
    else:
        _drop_dominated(archive, slots)
    for slot in slots:
        if now.thinned and not (archive.is_member[slot] or archive.is_dropped[slot]):
            above = _leaf_below(archive.corner_tree, _leaves(now.size), archive.objectives[slot])
            archive.is_dropped[slot] = above >= 0
        archive.is_member[slot] = True
    slots = slots[: _close_up(archive, slots)]
    _measure(archive, slots)
    while len(slots) > archive.limit[0]:
        _merge_neighbours(archive, slots)
        slots, now.thinned = slots[: _close_up(archive, slots)], True
    now.size, now.pending = len(slots), 0
    _build(archive.tree, archive.objectives, slots)
    if now.thinned:
        _build(archive.corner_tree, archive.corners, slots)


@inline
def _sort_along_the_front(archive: Archive, slots: Slots) -> None:
    """By the first of two objectives, or in Morton order of all but the last."""
    axes = len(archive.point) - 1
    if axes == 1:
        for slot in slots:
            archive.keys[slot] = archive.objectives[slot, 0]
    else:
        _measure(archive, slots)
        bits = min(_KEY_BITS // axes, 12)
        for slot in slots:
            key = 0
            for k in range(axes):
                cell = int(_scaled(archive, archive.objectives[slot, k], k) * ((1 << bits) - 1))
                for bit in range(bits):
                    key |= (cell >> bit & 1) << (bit * axes + k)
            archive.keys[slot] = key
    _sort(slots, archive.keys, archive.spare)


@inline
def _drop_dominated_in_order(archive: Archive, slots: Slots) -> None:
    objectives, last = archive.objectives, archive.order[0]
    for slot in slots[1:]:
        if objectives[last, 1] <= objectives[slot, 1]:
            _absorb(archive, last, slot)
            continue
        if objectives[last, 0] == objectives[slot, 0]:
            _absorb(archive, slot, last)
        last = slot


@inline
def _drop_dominated(archive: Archive, slots: Slots) -> None:
    """Only a pending point can dominate another, so the tree is rebuilt of those."""
    pending, members, count = archive.pairs, archive.spare, 0
    for i, slot in enumerate(slots):
        pending[count] = members[i - count] = slot
        count += not archive.is_member[slot]
    tree, leaves = archive.tree, _leaves(count)
    _build(tree, archive.objectives, pending[:count])
    for i, slot in enumerate(pending[:count]):
        tree[leaves + i, 0] = math.inf  # hidden from itself, and for good if it is dropped
        better = _leaf_below(tree, leaves, archive.objectives[slot])
        if better >= 0:
            _absorb(archive, pending[better], slot)
        else:
            tree[leaves + i, 0] = archive.objectives[slot, 0]
    for slot in members[: len(slots) - count]:
        better = _leaf_below(tree, leaves, archive.objectives[slot])
        if better >= 0:
            _absorb(archive, pending[better], slot)


@inline
def _merge_neighbours(archive: Archive, slots: Slots) -> None:
    """Of the closer half of the pairs, drop the worse point, unless it is an end of the front."""
    objectives, corners = archive.objectives, archive.corners
    pairs = archive.pairs[: len(slots) - 1]
    for i in range(len(pairs)):
        a, b, pairs[i], archive.keys[i] = slots[i], slots[i + 1], i, 0.0
        for k in range(len(archive.point)):
            archive.keys[i] += _scaled(archive, max(objectives[a, k], objectives[b, k]), k)
            archive.keys[i] -= _scaled(archive, min(corners[a, k], corners[b, k]), k)
    _sort(pairs, archive.keys, archive.spare)
    for i in pairs[: len(pairs) // 2]:
        a, b = slots[i], slots[i + 1]
        if archive.is_member[a] and archive.is_member[b]:  # cleared, to merge each only once
            archive.is_member[a] = archive.is_member[b] = False
            if _merit(archive, b) < _merit(archive, a):
                a, b = b, a
            _absorb(archive, a, b)
    for slot in slots:
        archive.is_member[slot] = True


@inline
def _merit(archive: Archive, slot: int) -> float:
    """The sum of the scaled objectives; and far less for the best in any of them."""
    total = 0.0
    for k in range(len(archive.point)):
        share = _scaled(archive, archive.objectives[slot, k], k)
        total += share if share > 0 else -len(archive.point)
    return total


@inline
def _absorb(archive: Archive, kept: int, dropped: int) -> None:
    for k in range(len(archive.point)):
        archive.corners[kept, k] = min(archive.corners[kept, k], archive.corners[dropped, k])
    archive.is_member[kept] |= archive.is_member[dropped]
    archive.is_dropped[dropped] = True


@inline
def _close_up(archive: Archive, slots: Slots) -> int:
    """Move the dropped slots last, with the others in their order. Returns how many those are."""
    size = 0
    for i in range(len(slots)):
        slot = slots[i]
        slots[i], slots[size] = slots[size], slot
        size += not archive.is_dropped[slot]
        archive.is_dropped[slot] = False
    return size


@inline
def _measure(archive: Archive, slots: Slots) -> None:
    for k in range(len(archive.point)):
        low, high = math.inf, -math.inf
        for slot in slots:
            value = archive.objectives[slot, k]
            low, high = min(low, value), max(high, value)
        archive.low[k], archive.span[k] = low, max(high - low, 0.0)


@inline
def _scaled(archive: Archive, value: float, k: int) -> float:
    span = archive.span[k]
    return (value - archive.low[k]) / span if 0 < span < math.inf else 0.0


@part
def _sort(items: Slots, keys: Floats, spare: Slots) -> None:
    """A merge sort by `keys[item]`, which passes over stretches that are in order."""
    width = 1
    while width < len(items):
        for start in range(0, len(items) - width, 2 * width):
            middle, end = start + width, min(start + 2 * width, len(items))
            if keys[items[middle - 1]] <= keys[items[middle]]:
                continue
            for i in range(start, middle):
                spare[i] = items[i]
            left, right, out = start, middle, start
            while left < middle and right < end:
                first = keys[spare[left]] <= keys[items[right]]
                items[out] = spare[left] if first else items[right]
                left, right, out = left + first, right + (not first), out + 1
            for i in range(middle - left):
                items[out + i] = spare[left + i]
        width *= 2


@inline
def _leaves(count: int) -> int:
    """The least power of two that is no less."""
    below = max(count - 1, 0)
    for shift in (1, 2, 4, 8, 16):
        below |= below >> shift
    return below + 1


@part
def _build(tree: Floats, points: Floats, slots: Slots) -> None:
    leaves = _leaves(len(slots))
    for i in range(leaves):
        for k in range(tree.shape[1]):
            tree[leaves + i, k] = points[slots[i], k] if i < len(slots) else math.inf
    for node in range(leaves - 1, 0, -1):
        for k in range(tree.shape[1]):
            tree[node, k] = min(tree[2 * node, k], tree[2 * node + 1, k])


@part
def _leaf_below(tree: Floats, leaves: int, point: Floats) -> int:
    """A leaf that is nowhere above `point`, or −1."""
    node = 1
    while node:
        if not _is_below(tree, node, point):
            while node & 1:
                node >>= 1
            node += node > 0
        elif node >= leaves:
            return node - leaves
        else:
            node *= 2
    return -1


@inline
def _is_below(table: Floats, row: int, point: Floats) -> bool:
    below = True
    for k in range(len(point)):
        below &= table[row, k] <= point[k]
    return below
