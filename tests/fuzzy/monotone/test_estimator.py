import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import qevo
from qevo.files import read_archive, write_archive
from qevo.fuzzy import (
    ANFISClassifier,
    ANFISRegressor,
    describe_rules,
    explain_row,
    plot_memberships,
    plot_surface,
    write_fis,
)
from qevo.models import ForestClassifier, ForestRegressor
from qevo.models.shared.directions import DirectionWarning
from qevo.workflows.storage.file import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore:some rows lie outside", "ignore:.*gives training")

WORDS = np.array(["safe", "minor", "alarm"])  # whose sorted order is the reverse
DIRECTIONS = {"pressure (MPa)": 1, "firmness": -1, "count": 1}


def table(n_rows, seed=0):
    """Danger has an interaction, and a hump in an input with no direction."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.random((3, n_rows))
    count, wet = rng.poisson(1, n_rows), rng.random(n_rows) < 0.3
    X = pd.DataFrame({"pressure (MPa)": 3 * a, "firmness": b, "dip": 90 * c, "count": count})
    X["roof=wet"] = wet.astype(float)
    danger = 4 * a * (1 - b) + np.sin(np.pi * c) + 0.2 * count + 0.7 * wet
    return X, danger + rng.normal(0, 0.15, n_rows)


def graded(danger):
    return WORDS[np.digitize(danger, [1.6, 2.6])]


def fitted(kind, n_rows=300, **settings):
    X, danger = table(n_rows)
    if kind in (ANFISRegressor, ForestRegressor):
        return kind(monotonic_cst=DIRECTIONS, **settings).fit(X, danger)
    return kind(monotonic_cst=DIRECTIONS, classes=list(WORDS), **settings).fit(X, graded(danger))


def pairs(model, count=20_000):
    """Rows well past the training range, and copies in which some directed inputs are worse."""
    rng, (low, high) = np.random.default_rng(1), model.usual_range_
    rows = low + (high - low) * rng.uniform(-0.6, 1.6, (count, len(low)))
    free = model.directions_ == 0
    rows[::2, free] = rows[::2, free].clip(low[free], high[free])
    steps = rng.random(rows.shape) ** 4 * (rng.random(rows.shape) < 0.5) * (high - low)
    both = rows, rows + steps * model.directions_
    return [pd.DataFrame(own, columns=model.feature_names_in_) for own in both]


@pytest.mark.parametrize("miss_cost", [1, 7, 0.3])
@pytest.mark.parametrize(
    ("kind", "n_rows"), [(ANFISClassifier, 40), (ANFISClassifier, 600), (ForestClassifier, 150)]
)
def test_a_worse_row_is_never_safer(kind, n_rows, miss_cost):
    model = fitted(kind, n_rows)
    model.miss_cost = miss_cost
    rows, worse = pairs(model)
    reached = [model.predict_proba(own).cumsum(axis=1) for own in (rows, worse)]
    assert (reached[1] >= reached[0] - 1e-14).all()
    ranks = [pd.Index(WORDS).get_indexer(model.predict(own)) for own in (rows, worse)]
    assert (ranks[1] >= ranks[0]).all()
    assert set(ranks[0]) == {0, 1, 2}


@pytest.mark.parametrize("kind", [ANFISRegressor, ForestRegressor])
def test_a_worse_row_never_has_a_lower_output(kind):
    model = fitted(kind, 400)
    rows, worse = pairs(model)
    assert (model.predict(worse) >= model.predict(rows)).all()
    X, danger = table(500, seed=1)
    assert model.score(X, danger) > (0.93 if kind is ANFISRegressor else 0.7)
    low, high = model.predict_interval(X)
    assert 0.84 < np.mean((low <= danger) & (danger <= high)) < 0.97


def test_only_rows_past_the_safe_end_may_be_called_safest():
    model = fitted(ANFISClassifier)
    rows = pd.DataFrame([[-9, 0.9, 1, 0, 0], [0, 0.9, -90, 0, 0]], columns=model.feature_names_in_)
    assert model.outside(rows).all()
    assert model.predict(rows).tolist() == ["safe", "minor"]


def test_it_is_short_and_accurate():
    model = fitted(ANFISClassifier, 800)
    X, danger = table(2000, seed=1)
    best = 1 - np.mean(
        graded(danger) != graded(danger + np.random.default_rng(0).normal(0, 0.15, 2000))
    )
    assert model.score(X, graded(danger)) > best - 0.06
    assert model.n_rules_ <= 25
    assert fitted(ANFISClassifier, n_rules=4).n_rules_ == 4


def test_the_printed_rules_are_the_model():
    model, (X, _) = fitted(ANFISRegressor), table(50, seed=2)
    text = describe_rules(model, digits=12)
    total, firing = float(text.split("Before any rule, y is ")[1].rstrip(".")), 1.0
    for line in text.splitlines():
        words = line[10:].replace(")", "").split()
        if line[5:9] == "THEN":
            total, firing = total + firing * float(words[-1]), 1.0
        elif line[5:9] in ("IF  ", "AND ") and words[0] == "roof":
            assert words[-1] == "wet"
            firing = firing * (1 - X["roof=wet"] if "not" in words else X["roof=wet"])
        elif line[5:9] in ("IF  ", "AND "):
            foot, shoulder = float(words[-3]), float(words[-1])
            assert (" MPa;" in line) == (words[0] == "pressure")
            assert ("over" in line) == (shoulder > foot)
            values = X.filter(like=words[0]).squeeze()
            firing = firing * ((values - foot) / (shoulder - foot)).clip(0, 1)
    np.testing.assert_allclose(total, model.predict(X), rtol=1e-8)
    added = explain_row(model, X.iloc[3])["adds to y"].sum()
    assert added + model.system_.intercepts[0] == pytest.approx(model.predict(X)[3])


def test_the_default_takes_the_directions_that_the_rows_show():
    X, danger = table(400)
    model = ANFISClassifier(classes=list(WORDS)).fit(X, graded(danger))
    assert model.directions_.tolist() == [1, -1, 0, 1, 0]
    for settings in {"monotonic_cst": None}, {"classes": None}, {"scaling": "standard"}:
        ordinary = ANFISClassifier(**{"classes": list(WORDS), "optimizer": None} | settings)
        assert not ordinary.fit(X[:60], graded(danger[:60])).monotone_


def test_the_default_gives_up_classes_that_have_no_such_order():
    X = np.random.default_rng(0).normal(size=(300, 2))
    sectors = (np.arctan2(*X.T) * 4 / np.pi + 4).astype(int) * 3 % 8
    model = ANFISClassifier(classes=list(range(8)), optimizer=None).fit(X, sectors)
    assert not model.monotone_
    assert model.score(X, sectors) > 0.85


@pytest.mark.parametrize("kind", [ANFISRegressor, ForestRegressor])
def test_a_contradicted_direction_is_named_and_kept(kind):
    X, danger = table(200)
    with pytest.warns(DirectionWarning, match="given for firmness, dip\\."):
        model = kind(monotonic_cst=[1, 1, 1, 1, 0]).fit(X, danger)
    rows, worse = pairs(model, 2000)
    assert (model.predict(worse) >= model.predict(rows)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"firmnes": 1}}, "did you mean 'firmness'"),
        ({"monotonic_cst": [1, 0]}, "each of the 5 inputs"),
        ({"monotonic_cst": "rising"}, "each of the 5 inputs"),
        ({"monotonic_cst": {"dip": 2}}, "not 2"),
        ({"monotonic_cst": {"dip": 1}, "training": "paper"}, "training='paper' cannot keep"),
        ({"monotonic_cst": {"dip": 1}, "classes": None}, "needs the order of the classes"),
    ],
)
def test_bad_settings_are_named(settings, message):
    X, danger = table(30)
    with pytest.raises(ValueError, match=message):
        ANFISClassifier(**{"classes": list(WORDS)} | settings).fit(X, graded(danger))


@pytest.mark.filterwarnings("ignore::qevo.models.shared.directions.DirectionWarning")
@pytest.mark.parametrize("seed", range(12))
def test_awkward_tables_fit_save_and_print(seed, tmp_path):
    """Few rows, nearly constant inputs, extreme units, rare classes, weights, times."""
    rng = np.random.default_rng(seed)
    n_rows = [2, 3, 7, 30, 150, 520][seed % 6]
    X = rng.normal(size=(n_rows, 5)) * [1e-9, 1e12, 0, 1, 0] + [0, 0, 3, 1e9, 0]
    X[0, 4] = 1
    X = X[:, 2:3] if seed == 9 else X
    y = np.append([3, 0], rng.integers(0, 2, n_rows - 2))
    given = {"sample_weight": rng.random(n_rows) + 0.1, "times": np.arange(n_rows)}
    for kind in ANFISClassifier, ANFISRegressor:
        model = kind(monotonic_cst=[1, -1, 1, 0, -1][: X.shape[1]])
        model.fit(X, y, **(given if seed > 5 else {}))
        qevo.save(model, tmp_path / "m.qevo")
        np.testing.assert_equal(qevo.load(tmp_path / "m.qevo").predict(X), model.predict(X))
        assert np.isfinite(model.system_.predict(X)).all()
        assert "Before any rule" in describe_rules(model)


def test_a_large_table_keeps_the_rows_of_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2))
    chances = 1 / (1 + np.exp(7 - 1.5 * X[:, 0]))
    model = ANFISClassifier(monotonic_cst=[1, 0]).fit(X, rng.random(len(X)) < chances)
    predicted = model.predict_proba(X)[:, 1]
    assert predicted.mean() == pytest.approx(chances.mean(), rel=0.25)
    assert np.corrcoef(predicted, chances)[0, 1] > 0.75


def test_many_idle_inputs_get_no_rules():
    X = np.random.default_rng(0).normal(size=(600, 200))
    y = np.digitize(X[:, 0] - X[:, 1], [-0.5, 0.5])
    model = ANFISClassifier(classes=[0, 1, 2]).fit(X[:100], y[:100])
    assert model.n_rules_ <= 6
    assert model.score(X[100:], y[100:]) > 0.85


def test_several_outputs_each_keep_the_directions():
    X, danger = table(200)
    Y = np.column_stack([danger, 1000 * X["pressure (MPa)"]])
    model = ANFISRegressor(monotonic_cst=DIRECTIONS).fit(X, Y)
    rows, worse = pairs(model, 2000)
    assert (model.predict(worse) >= model.predict(rows)).all()
    np.testing.assert_allclose(model.predict(X)[:, 1], Y[:, 1], atol=10)
    assert len(plot_surface(model).axes) == 4
    assert len(plot_memberships(model).axes) >= 5
    with pytest.raises(ValueError, match="one target"):
        ForestRegressor(monotonic_cst=DIRECTIONS).fit(X, Y)


def test_any_optimiser_tunes_it():
    for optimizer in "irqga", "cmaes":
        search = fitted(ANFISRegressor, 100, optimizer=optimizer, max_evals=90).search_
        assert search.nfev == 90
        assert search.fun < search.history.at([1])[0]
    assert fitted(ANFISRegressor, 100, optimizer=None).search_ is None


def test_a_file_whose_rules_break_its_directions_is_refused(tmp_path):
    qevo.save(fitted(ANFISClassifier), path := tmp_path / "m.qevo")
    header, arrays = read_archive(path, "model", FORMAT_VERSION)
    write_archive(
        path, "model", FORMAT_VERSION, header, arrays | {"directions": -arrays["directions"]}
    )
    with pytest.raises(ValueError, match="against its input's direction"):
        qevo.load(path)


@pytest.mark.skipif(not shutil.which("octave"), reason="needs octave-fuzzy-logic-toolkit")
@pytest.mark.parametrize("kind", [ANFISClassifier, ANFISRegressor])
def test_octave_computes_the_same(kind, tmp_path):
    model, (X, _) = fitted(kind), table(12, seed=3)
    X = X.astype(float)
    X.iloc[0], X.iloc[1] = model.input_limits_
    write_fis(model, tmp_path / "model.fis")
    np.savetxt(tmp_path / "X.txt", X)
    script = (
        "pkg load fuzzy-logic-toolkit; y = evalfis(load('X.txt'), readfis('model.fis'));"
        "dlmwrite('y.txt', y, ' ', 'precision', 17);"
    )
    subprocess.run(["octave", "--no-gui", "--eval", script], cwd=tmp_path, check=True)
    if kind is ANFISRegressor:
        expected = model.predict(X)[:, None]
    else:
        expected = logit(model.predict_proba(X).cumsum(axis=1)[:, 1::-1])
    np.testing.assert_allclose(np.loadtxt(tmp_path / "y.txt", ndmin=2), expected, rtol=1e-6)


def test_each_ramp_has_its_own_words_and_a_category_of_two_is_named():
    rng = np.random.default_rng(0)
    x, wet = rng.random(400), rng.random(400) < 0.5
    X = pd.DataFrame({"x": x, "roof=dry": 1.0 - wet, "roof=wet": 1.0 * wet})
    y = np.exp(4 * x) + 30 * x * wet - 5 * wet + rng.normal(0, 0.1, 400)
    model = ANFISRegressor(monotonic_cst={"x": 1}).fit(X, y)
    text = describe_rules(model)
    ramps = set(re.findall(r"x is (.*) \(.*; (ramp .*)\)", text))
    assert len(dict(ramps)) == len(ramps) > 3
    assert "on 2 input(s)" in text
    assert "roof is" in text
    assert "roof is not" not in text
    assert model.score(X, y) > 0.99
