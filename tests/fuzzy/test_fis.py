import os
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.special import softmax

from qevo.fuzzy import ANFISClassifier, ANFISRegressor, read_fis, write_fis
from qevo.workflows import simulated_outbursts

X = simulated_outbursts(60).rename(columns={"gas_pressure_mpa": "gas 'p' = 瓦斯\n[MPa]"})
LABELS = X.pop("outburst")
QUANTITIES = np.column_stack([X.iloc[:, 0] * X.iloc[:, 1], np.log(X.iloc[:, 3])])
MODELS = {
    "classes": (ANFISClassifier(scaling="standard"), LABELS),
    "outputs": (ANFISRegressor(scaling="standard", n_rules=5), QUANTITIES),
    "constants": (ANFISRegressor(training="paper", order=0, n_rules=4), QUANTITIES[:, 0]),
    "bell grid": (
        ANFISRegressor(training="hybrid", rules="grid", membership="bell", epochs=0, order=0),
        QUANTITIES[:, 1],
    ),
}

TIPPER = """\
[System]
Name='tip'
Type='sugeno'
NumInputs=2
NumOutputs=1
NumRules=2
AndMethod='prod'
DefuzzMethod='wtaver'

[Input1]
Name='service'
Range=[0 10]
NumMFs=2
MF1='poor':'gaussmf',[2 0]
MF2='good':'gbellmf',[4 1 10]

[Input2]
Name='food'
Range=[0 10]
NumMFs=1
MF1='tasty':'gaussmf',[1 8]

[Output1]
Name='tip'
Range=[0 30]
NumMFs=2
MF1='cheap':'constant',[5]
MF2='generous':'linear',[1 2 3]

[Rules]
1 0, 1 (1) : 1
2 1, 2 (1) : 1
"""


@pytest.fixture(params=MODELS, scope="module")
def exported(request, tmp_path_factory):
    model, y = MODELS[request.param]
    path = tmp_path_factory.mktemp("fis") / "model.fis"
    write_fis(model.fit(X, y), path)
    return model, path


def assert_same(model, outputs, rows):
    if isinstance(model, ANFISClassifier):
        np.testing.assert_allclose(softmax(outputs, axis=1), model.predict_proba(rows), atol=1e-9)
    else:
        np.testing.assert_allclose(outputs.squeeze(), model.predict(rows), rtol=0, atol=1e-9)


def test_a_round_trip_keeps_the_outputs_in_raw_units(exported):
    model, path = exported
    assert_same(model, read_fis(path).predict(X.to_numpy()), X)


@pytest.mark.skipif(not shutil.which("octave"), reason="needs octave-fuzzy-logic-toolkit")
def test_octave_computes_the_same(exported):
    model, path = exported
    np.savetxt(path.with_name("X.txt"), X[:12])
    script = (
        "pkg load fuzzy-logic-toolkit; y = evalfis(load('X.txt'), readfis('model.fis'));"
        "dlmwrite('y.txt', y, ' ', 'precision', 17);"
    )
    subprocess.run(["octave", "--no-gui", "--eval", script], cwd=path.parent, check=True)
    assert_same(model, np.loadtxt(path.with_name("y.txt"), ndmin=2), X[:12])


def test_a_file_with_mixed_and_absent_memberships(tmp_path):
    (path := tmp_path / "tip.fis").write_text(TIPPER)
    poor, good = np.exp(-0.5), np.exp(-0.5) / 5  # at service 2 and food 7
    expected = (poor * 5 + good * (2 + 14 + 3)) / (poor + good)
    write_fis(read_fis(path), path)
    assert read_fis(path).inputs == ("service", "food")
    np.testing.assert_allclose(read_fis(path).predict([[2, 7]]), [[expected]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("'sugeno'", "'mamdani'", "Type is 'mamdani'"),
        ("'prod'", "'min'", "AndMethod is 'min'"),
        ("'wtaver'", "'wtsum'", "DefuzzMethod"),
        ("'gaussmf',[1 8]", "'trimf',[1 2 3]", "'food' uses trimf"),
        ("2 1, 2 (1) : 1", "2 1, 2 (1) : 2", "has OR"),
        ("2 1, 2 (1)", "2 -1, 2 (1)", "has NOT"),
        ("2 1, 2 (1)", "2 1, 2 (0.5)", "a weight other than 1"),
        ("2 1, 2", "3 1, 2", "no MF3"),
        ("[1 2 3]", "[1 2]", "should be 3"),
        ("[1 8]", "[1 8 0 5]", "should be 2"),
        ("[Input2]", "[Input1]", "gives Name twice"),
        ("NumInputs=2", "NumInputs=99999999999", r"no \[Input3\]"),
    ],
)
def test_what_cannot_be_computed_is_refused_by_name(tmp_path, old, new, message):
    (path := tmp_path / "tip.fis").write_text(TIPPER.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_fis(path)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ("瓦斯压力", "埋深")),
        ("gbk", ("瓦斯", "f")),
        ("utf-8", ("瓦斯压力", "埋深")),
        ("utf-8-sig", ("瓦斯压力", "f")),
        ("utf-16", ("瓦斯压力", "埋深")),
        ("cp1252", ("qualité", "T_°")),
    ],
)
def test_a_file_as_matlab_saves_it_on_windows(tmp_path, encoding, names):
    text = "% $Revision: 1.1 $\n" + TIPPER.replace("service", names[0]).replace("food", names[1])
    text = text.replace("[2 0]", "[2e+000 0 0 0]").replace("1 10]", "1 10 0]").replace("=", " = ")
    (tmp_path / "theirs.fis").write_bytes(text.replace("\n", " \r\n").encode(encoding))
    (tmp_path / "clean.fis").write_text(TIPPER)
    theirs = read_fis(tmp_path / "theirs.fis", encoding if encoding == "cp1252" else None)
    assert read_fis(tmp_path / "theirs.fis", encoding).inputs == theirs.inputs
    clean = read_fis(tmp_path / "clean.fis")
    assert (theirs.inputs, theirs.predict([[2, 7]])) == (names, clean.predict([[2, 7]]))


def test_a_damaged_file_round_trips_or_gets_a_value_error(tmp_path):
    pieces, path, read = re.findall(r"\w+|\W", TIPPER), tmp_path / "tip.fis", 0
    odd = [*"-[]'=,:(%\n\0", "", "0", "-0", ".5", "1e99", "1e-320", "nan", "9" * 400, "煤"]
    for seed in range(20 * int(os.environ.get("QEVO_FUZZ_TRIALS", 25))):
        text, rng = pieces.copy(), random.Random(seed)
        for _ in range(rng.randint(1, 2)):
            text[rng.randrange(len(text))] = rng.choice(rng.choice([odd, pieces]))
        path.write_text("".join(text), encoding="utf-8")
        try:
            system = read_fis(path)
        except ValueError:
            continue
        write_fis(system, path)
        outputs = system.predict([[2, 7]])
        assert np.isfinite(outputs).all()
        np.testing.assert_array_equal(read_fis(path).predict([[2, 7]]), outputs)
        read += 1
    assert read > 10


def test_a_warped_model_names_the_setting_that_exports(tmp_path):
    skewed = np.random.default_rng(0).lognormal(size=(60, 1))
    model = ANFISRegressor(scaling="robust", n_rules=2).fit(skewed, np.log(skewed[:, 0]))
    with pytest.raises(ValueError, match='scaling="standard"'):
        write_fis(model, tmp_path / "bent.fis")
    assert not list(tmp_path.iterdir())
