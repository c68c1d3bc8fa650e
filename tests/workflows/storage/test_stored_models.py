"""The files in model_files/, whole and damaged. Never regenerate them: users' files are like them.

Their data are simulated, and answers.json holds what the release that wrote them predicted.
"""

import json
import os
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qevo
from qevo.files import read_archive, write_archive
from qevo.workflows import TableModel, model_report, predict_table, score_tables
from qevo.workflows.pipeline.kinds import KINDS
from qevo.workflows.storage.file import FORMAT_VERSION, is_forecaster, load_for_tables

pytestmark = pytest.mark.filterwarnings("ignore:some rows lie outside", "ignore:.*training rows")

FOLDER = Path(__file__).with_name("model_files")
NAMES = sorted(path.stem for path in FOLDER.glob("*.qevo"))
ANSWERS = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
ROWS, SERIES = pd.read_csv(FOLDER / "rows.csv"), pd.read_csv(FOLDER / "series.csv")
TRIALS = int(os.environ.get("QEVO_FUZZ_TRIALS", 25))


def stored(name):
    return read_archive(FOLDER / f"{name}.qevo", "model", FORMAT_VERSION)


def answers(model):
    if is_forecaster(model):
        return predict_table(model, SERIES).table[2:]
    if isinstance(model, TableModel) or hasattr(model, "feature_names_in_"):
        model = load_for_tables(model)
        ends = model.predict_interval(ROWS) if model.error_models() else ()
        ends = [end.reshape(len(ROWS), -1)[:, 0] for end in ends]  # of the first target
        return model.assess(ROWS).assign(**dict(zip(["low", "high"], ends, strict=False)))
    return pd.DataFrame(model.predict(ROWS[["a", "b"]].to_numpy())).rename(columns=str)


@pytest.mark.parametrize("name", NAMES)
def test_it_still_gives_its_answers(name, tmp_path):
    qevo.save(model := qevo.load(FOLDER / f"{name}.qevo"), tmp_path / "again.qevo")
    expected = pd.DataFrame(ANSWERS[name])
    if "low" in expected and not is_forecaster(model):  # the last row is too far out to have any
        expected.loc[len(ROWS) - 1, ["low", "high"]] = -np.inf, np.inf
    found = answers(model)[expected.columns].reset_index(drop=True)
    precision = 1e-5 if "lstm" in name else 1e-9
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=precision, atol=1e-12)

    (header, arrays), (again, kept) = (
        stored(name),
        read_archive(tmp_path / "again.qevo", "model", FORMAT_VERSION),
    )
    for key, array in arrays.items():
        if header["version"] > 1 or not key.startswith("region_"):
            np.testing.assert_equal(kept[key], array)
    for part in {"table", "series"} & header.keys():
        for key in header[part].keys() - {"inputs", "derived", "target", "clock"}:
            assert again[part][key] == header[part][key]


def test_format_1_flags_by_the_whole_range():
    estimator = qevo.load(FOLDER / "1_svr_regress.qevo")
    np.testing.assert_equal(estimator.usual_range_, stored("1_svr_regress")[1]["input_spread"][::2])


def test_there_is_one_for_each_kind_and_task():
    tasks = {(name, task) for name, kind in KINDS.items() for task in kind._fields}
    expected = {(name, task) for name, task in tasks if getattr(KINDS[name], task)}
    assert {(header["kind"], header["task"]) for header, _ in map(stored, NAMES)} == expected


def rewritten(path, header, arrays):
    write_archive(path, "model", header.get("version"), header, arrays)
    return path


@pytest.mark.parametrize("name", NAMES)
def test_an_array_that_is_absent_or_of_another_shape_is_refused(name, tmp_path):
    header, arrays = stored(name)
    for key, array in arrays.items():
        others = {other: kept for other, kept in arrays.items() if other != key}
        for wrong in ({}, {key: np.ones((13, *array.shape[1:]), array.dtype)[..., None]}):
            with pytest.raises(ValueError, match="damaged"):
                qevo.load(rewritten(tmp_path / "m.qevo", header, others | wrong))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("1_anfis_classify_table", {"kind": "os.system"}, "holds a 'os.system' model"),
        ("1_anfis_classify_table", {"settings": None}, r"Expected `object`.*settings"),
        ("1_anfis_classify_table", {"labels": ["无", "小", "大"]}, "not distinct, sorted"),
        ("1_anfis_classify_table", {"labels": ["a", "b", "c"]}, "'a' is not among the classes"),
        ("1_anfis_classify_table", {"radius": np.nan}, "'radius' holds a number"),
        ("1_anfis_regress_unnamed", {"output_shape": [10**12]}, "'output_shape' holds"),
        ("1_anfis_regress_unnamed", {"n_features": 10**12}, "shape of 'input_spread'"),
        ("1_svr_regress", {"scale": [1.0, 0.0]}, "'scale' holds a number"),
        ("1_svr_regress", {"hyperparameters": [1, 1, 1, 1e9, 1]}, "degree must be"),
        ("1_forest_classify", {"roots": [0, 10**6]}, "index out of range"),
        ("1_forest_classify", {"roots": [0.0, 0.5]}, "'roots' holds float64"),
        ("1_lstm_rf_series", {"window": 10**9}, "'window' holds a number"),
        ("1_lstm_rf_series", {"columns": [0, 1, 7]}, "'columns' holds a number"),
        ("1_lstm_rf_series", {"steps": [5, 2]}, "do not count up"),
    ],
)
def test_a_refusal_names_its_cause(name, change, message, tmp_path):
    header, arrays = stored(name)
    (header if change.keys() <= header.keys() else arrays).update(change)
    with pytest.raises(ValueError, match=message):
        qevo.load(rewritten(tmp_path / "m.qevo", header, arrays))


ODD = [
    None,
    True,
    0,
    -1,
    2,
    0.5,
    10**30,
    float("nan"),
    "",
    "a",
    "a +",
    [],
    [[]],
    ["a"],
    {},
    {"a": 1},
]


def damage_header(header, rng):
    parent, key = header, rng.choice([*header, *({"table", "series"} & header.keys()), "settings"])
    while isinstance(child := parent[key], dict | list) and child and rng.random() < 0.85:
        parent, key = (
            child,
            rng.choice(list(child) if isinstance(child, dict) else range(len(child))),
        )
    if rng.random() < 0.2:
        del parent[key]
    else:
        siblings = list(parent.values()) if isinstance(parent, dict) else parent
        parent[key] = rng.choice(rng.choice([ODD, ODD, siblings]))


def damage_arrays(arrays, rng):
    array = arrays[name := rng.choice(sorted(arrays))]
    axis, other = rng.randrange(max(array.ndim, 1)), rng.choice([bool, ">f8", "f4", "i4", "U3"])
    if (way := rng.randrange(5)) < 2 and array.size:
        array.flat[rng.randrange(array.size)] = rng.choice([0, 1, -1, 2, 7, 10**9, -(10**9)])
    elif way == 2 and array.ndim and array.size:
        count = array.shape[axis] + rng.choice([-array.shape[axis], -1, 1])
        arrays[name] = array.take(range(count), axis, mode="wrap")
    else:
        arrays[name] = rng.choice([array.astype(other), array.T, np.array(array, order="F")])


@pytest.mark.parametrize("name", NAMES)
def test_a_randomly_damaged_file_works_or_gets_a_value_error(name, tmp_path):
    for seed in range(TRIALS):
        (header, arrays), rng = stored(name), random.Random(f"{name} {seed}")
        damage_header(header, rng) if seed % 2 else damage_arrays(arrays, rng)
        try:
            found = answers(model := qevo.load(rewritten(tmp_path / "m.qevo", header, arrays)))
        except ValueError:
            continue
        numbers = found.filter(regex=r"^predicted|^P\(|^\d").select_dtypes(float)
        assert np.isfinite(numbers.to_numpy()).all()
        score_tables(getattr(model, "held_out_", {}))
        if isinstance(model, TableModel):
            assert str(model_report(model))
        qevo.save(model, tmp_path / "m.qevo")
