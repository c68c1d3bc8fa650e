"""How a gene of qevo's variant gives a position in the unit interval.

sin²θ is flat at both ends, so steps in θ grow finer toward a bound, and find an optimum that is on
or near one. But it also bends every straight valley. This curve is a parabola at each end and a
straight line between, like pycma's linear-quadratic transformation.
"""

import math

from ....numerics.jit import Floats, inline, part
from ....numerics.lanes import flat, load, steps, store, where

BEND = 0.16  # of a gene's range, at each end, which is about a tenth of the variable's


@part
def decode(points: Floats, genes: Floats, rows: int) -> None:
    """The positions of the leading rows."""
    target, source = flat(points), flat(genes)
    for k in steps(rows * genes.shape[1]):
        gene = load(source, k)
        depth = where(gene < 1.0 - gene, gene, 1.0 - gene)  # from the nearer end
        bent = where(depth < BEND, depth, BEND)
        inset = bent * (depth - 0.5 * bent) * (1.0 / (BEND * (1.0 - BEND)))
        store(target, k, where(gene < 0.5, inset, 1.0 - inset))


@inline
def gene_at(position: float) -> float:
    """The inverse of `decode`."""
    inset = min(position, 1.0 - position) * (1.0 - BEND)
    depth = math.sqrt(2.0 * BEND * inset) if inset < BEND / 2 else inset + BEND / 2
    return depth if position < 0.5 else 1.0 - depth
