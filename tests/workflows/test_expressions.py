import contextlib
import math
import random

import numpy as np
import pytest

from qevo.workflows.expressions import Expression

COLUMNS = {"a": np.array([2.0]), "yield": np.array([3.0]), "质量 (g)": np.array([5.0])}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a + yield * `质量 (g)`", 17),
        ("1 + a^yield^a * -a**2", 1 - 512 * 4),
        ("pi * (a / 2e0) ^ 2 / .5 / 01", 2 * math.pi),
        ("max(ln(exp(a)), sqrt(abs(-9))) - log10(100) + min(a, 0)", 1),
        ("a / (yield - 3)", math.nan),
        ("9^9^9^9 * a", math.nan),
    ],
)
def test_arithmetic(text, value):
    assert Expression(text)(COLUMNS.__getitem__) == pytest.approx([value], nan_ok=True)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a.real",
        "open(a)",
        "a[0]",
        "'a'",
        "a b",
        "a, a",
        "max(a)",
        "2(a)",
        "(" * 999,
        "a" * 9999,
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"cannot read|unknown function|may have"):
        Expression(text)


def test_random_text_is_evaluated_or_refused():
    pieces, rng, evaluated = [*"a1.e+-*/^(),` _'", "max(", "abs(", "pi"], random.Random(0), 0
    for _ in range(5000):
        with contextlib.suppress(ValueError):
            expression = Expression("".join(rng.choices(pieces, k=rng.randint(1, 7))))
            evaluated += expression(lambda _: np.ones(1)).dtype == np.float64
    assert evaluated > 200
