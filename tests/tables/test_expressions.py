import contextlib
import math
import os
import random

import numpy as np
import pytest

from qevo.tables.expressions import Expression

TRIALS = int(os.environ.get("QEVO_FUZZ_TRIALS", 25))
COLUMNS = {"a": np.array([2.0]), "yield": np.array([3.0]), "质量 (g)": np.array([5.0])}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a + yield * `质量 (g)`", 17),
        ("1 + a^yield^a * -a**2", 1 - 512 * 4),
        ("pi * (a / 2e0) ^ 2 / .5 / 01", 2 * math.pi),
        ("max(ln(exp(a)), sqrt(abs(-9))) - log10(100) + min(a, 0)", 1),
        ("max（a，yield）×（a÷4）", 1.5),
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
        "-" * 1999 + "a",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"cannot read|unknown function|may have|too deeply"):
        Expression(text)


def test_random_text_is_evaluated_or_refused():
    pieces, rng, evaluated = [*"a1.e+-*/^(),` _'", "max(", "abs(", "pi"], random.Random(0), 0
    for _ in range(200 * TRIALS):
        with contextlib.suppress(ValueError):
            expression = Expression("".join(rng.choices(pieces, k=rng.randint(1, 7))))
            evaluated += expression(lambda _: np.ones(1)).dtype == np.float64
    assert evaluated > 200


def random_arithmetic(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "pi"])
    form = rng.choice(["{}+{}", "{} - {}", "{}*{}", "{}/{}", "{}**{}", "-{}", "({})", "abs({})"])
    return form.format(*(random_arithmetic(rng, rng.randrange(depth)) for _ in range(2)))


def test_random_arithmetic_means_what_it_does_in_python():
    rng, values = random.Random(0), {"a": np.array([1.5, -2, 0]), "b": np.array([0.3, 3, -1])}
    for _ in range(40 * TRIALS):
        text = random_arithmetic(rng, 6)
        with np.errstate(all="ignore"):
            expected = eval(text, values | {"pi": np.float64(math.pi)})
        found = Expression(text.replace("**", "^"))(values.__getitem__)
        np.testing.assert_allclose(found, np.where(np.isfinite(expected), expected, np.nan), 1e-9)
