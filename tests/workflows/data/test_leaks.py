import numpy as np
import pandas as pd
import pytest

from qevo.workflows import prepare
from qevo.workflows.data import leaks

# Each gives the columns that leak, the target, and what is said of them.
LEAKS = {
    "sum": lambda a, b: ({"a": a, "b": b}, a - 2 * b, "weighted sum"),
    "rescaled": lambda a, b: ({"a": a}, 1.8 * a + 32, "left out 'a'"),
    "monotone": lambda a, b: ({"a": a}, np.exp(-a / 10), "'a' alone"),
    "graded": lambda a, b: ({"a": a // 20}, a, "'a' alone"),
    "banded": lambda a, b: ({"a": a}, 1.0 * (a > 30), "'a' alone"),
    "recoded": lambda a, b: ({"a": 5 - a // 20}, a // 20, "left out 'a'"),
}


@pytest.mark.parametrize("n_rows", [40, 300, 3000])
@pytest.mark.parametrize("spoiled", ["a", "y", None])
@pytest.mark.parametrize("leak", LEAKS)
def test_a_typo_hides_no_leak(leak, spoiled, n_rows):
    rng = np.random.default_rng(n_rows)
    a, b, other = rng.uniform(1, 60, (3, n_rows))
    columns, y, said = LEAKS[leak](a, b)
    table = pd.DataFrame({"other": other, **columns, "y": y})
    if spoiled:
        column, row = table[spoiled], table[spoiled].idxmin()
        table.loc[row, spoiled] = column.max() * (1 if column.nunique() < 10 else 100)
    assert any(said in note for note in prepare(table, "y").notes)


def test_gaps_hide_no_sum():
    table = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=list("abc"))
    y = (table.a + table.c).rename("y")
    table.loc[[5, 6, 70], "a"] = np.nan
    (found,) = leaks.suspicions(table, y, False)
    assert sorted(found.partition("sum of ")[2].split(", ")) == ["'a'", "'c'"]


@pytest.mark.parametrize("n_rows", [20, 50, 400, 3000])
def test_unrelated_columns_are_no_leak_however_rare_their_values(n_rows):
    rng = np.random.default_rng(n_rows)

    def columns():
        rare = {f"rare {k}": 1.0 * (rng.permutation(n_rows) < k) for k in (3, 5, 8)}
        mostly_zero = rare["rare 5"] * rng.random(n_rows)
        return pd.DataFrame(rare | {"zeros": mostly_zero, "plain": rng.random(n_rows)})

    inputs = columns()
    for name, y in columns().items():
        classify = name.startswith("rare")
        assert not leaks.suspicions(inputs, y, classify)
        assert not any(leaks.restates(x, y, classify) for _, x in inputs.items())


@pytest.mark.parametrize("lost", [0, 1])
def test_a_strong_factor_of_a_design_is_no_leak(lost):
    dose, batch = np.divmod(np.arange(lost, 42), 7)
    y = pd.Series(dose + np.random.default_rng(0).random(len(dose)), name="y")
    inputs = pd.DataFrame({"dose": dose, "batch": batch})
    assert not leaks.suspicions(inputs, y, False)
    assert leaks.suspicions(inputs[["dose"]], y, False)  # which could be y rounded down


def test_levels_that_lie_far_apart_are_no_grades_but_quantiles_are():
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame({"size": rng.choice([1, 2, 5], 60), "line": rng.integers(3, size=60)})
    y = (10 * inputs["size"] + rng.normal(size=60)).rename("y")
    assert not leaks.suspicions(inputs, y, False)
    assert leaks.suspicions(inputs.assign(size=pd.qcut(y, 4, labels=False)), y, False)
