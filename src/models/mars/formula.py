"""A MARS model as text that a person can read and a program can evaluate."""

from collections.abc import Sequence

from ...checks import check_count
from ...numerics.jit import Floats
from ..shared.names import quoted
from .terms import LEFT, LINEAR, Factor, Term


def write_formula(
    terms: list[Term],
    coefficients: Floats,
    inputs: Sequence[str],
    outputs: Sequence[str],
    limits: tuple[Floats, Floats] | None,
    digits: int,
) -> str:
    """`digits` rounds only the coefficients: a knot's digits matter however far it lies from 0."""
    check_count("digits", digits, 1)
    inputs, lines = list(map(quoted, inputs)), []
    if limits:
        used = sorted({factor.input for term in terms for factor in term})
        lines += [held(inputs[j], *limits[0][:, j]) for j in used]
    for k, output in enumerate(map(quoted, outputs)):
        lines += [f"{output} = (", f"    {coefficients[k, 0]:.{digits}g}"]
        for term, coefficient in zip(terms[1:], coefficients[k, 1:], strict=True):
            product = " * ".join(_factor(factor, inputs[factor.input]) for factor in term)
            sign = "-" if coefficient < 0 else "+"
            lines.append(f"    {sign} {abs(coefficient):.{digits}g} * {product}")
        lines += [")", held(output, *limits[1][:, k])] if limits else [")"]
    return "\n".join(lines)


def held(name: str, low: float, high: float) -> str:
    return f"{name} = min(max({name}, {low + 0.0:.15g}), {high + 0.0:.15g})"  # never -0


def _factor(factor: Factor, name: str) -> str:
    if factor.shape == LEFT:
        return f"max(0, {factor.knot:.15g} - {name})"
    past = f"{name} {'+' if factor.knot < 0 else '-'} {abs(factor.knot):.15g}"
    if factor.shape == LINEAR:
        return f"({past})" if factor.knot else name
    return f"max(0, {past})"
