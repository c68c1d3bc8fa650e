from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

from qevo.models import grey_relational_grades, mic, mic_matrix


def test_mic_equals_minepys(data):
    folder = data.parent / "reference" / "mic"
    expected = pd.read_csv(folder / "minepy_values.csv").query("est == 'mic_approx'")
    pairs = pd.read_csv(folder / "pairs.csv").groupby("case")
    assert len(expected) == 17
    for case, value in zip(expected["case"], expected["mic"], strict=True):
        pair = pairs.get_group(case)
        assert [mic(pair.x, pair.y), mic(pair.y, pair.x)] == pytest.approx([value] * 2, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_mic_equals_a_search_of_every_cut(seed):
    """With 12 rows, alpha 0.85 allows 8 cells, and 2, 3 or 4 rows of exactly equal mass."""
    x, y = np.arange(12), np.random.default_rng(seed).permutation(12)
    best = max(
        mutual_info_score(np.searchsorted(cuts, a, "right"), b * rows // 12)
        / np.log(min(rows, count + 1))
        for a, b in ((x, y), (y, x))
        for rows in (2, 3, 4)
        for count in range(1, 8 // rows)
        for cuts in combinations(range(1, 12), count)
        if count == 1 or all(b[a == cut] // 6 != b[a == cut - 1] // 6 for cut in cuts)
    )
    assert mic(x, y, alpha=0.85) == pytest.approx(best, abs=1e-12)


def test_the_matrix_holds_each_pair_on_any_number_of_threads():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 5)).round(1), columns=list("abcde"))
    found = mic_matrix(X, workers=2)
    assert found.equals(mic_matrix(X, workers=1))
    assert found.loc["d", "b"] == found.loc["b", "d"] == mic(np.exp(X["b"]), X["d"])


def test_mic_sees_a_curve_in_many_rows():
    x, noise = np.random.default_rng(0).random((2, 8000))
    assert mic(x, np.sin(20 * x)) > 0.999
    assert mic(x, noise) < 0.08


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mic([1, 2, 3], [1, np.nan, 3]), "y holds nan at row 1"),
        (lambda: mic_matrix(pd.DataFrame({"a": [1, 2], "b": [np.inf, 1]})), "row 0, column 'b'"),
        (lambda: mic([1, 2, 3], [1, 2]), "of one length"),
        (lambda: mic([1], [1]), "at least 2 rows"),
        (lambda: mic(np.zeros(200_000), np.zeros(200_000)), "use a sample"),
        (lambda: grey_relational_grades([[1], [2]], [3, 3]), "y is constant"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_grades_worked_by_hand():
    X = pd.DataFrame({"same": [5, 6, 7], "falls": [4, 2, 0], "late": [0, 0, 9], "flat": [1, 1, 1]})
    # Δ is (0, 0, 0), (1, 0, 1) and (0, ½, 0), so ρΔmax is ½; or ¼ once "falls" is flipped.
    plain = grey_relational_grades(X, [10, 20, 30], orient=False)
    assert plain.to_dict() == pytest.approx({"same": 1, "falls": 5 / 9, "late": 5 / 6, "flat": 0})
    assert grey_relational_grades(X.to_numpy(), [10, 20, 30]) == pytest.approx([1, 1, 7 / 9, 0])
