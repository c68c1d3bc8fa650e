import copy
import json
import pickle

import numpy as np
import pandas as pd

import qevo
from qevo.notes import WarningNote, parse_note, warnings_among
from qevo.workflows import fit_table, prepare


def test_a_warning_survives_copies_and_json():
    note = WarningNote("a leak")
    stored = parse_note(json.loads(json.dumps(note)))
    copies = [copy.deepcopy(note), pickle.loads(pickle.dumps(note)), stored]
    assert warnings_among([*copies, parse_note("plain")]) == ["WARNING: a leak"] * 3


def test_a_model_file_gives_its_warnings_back(tmp_path):
    x = np.random.default_rng(0).random(40)
    data = prepare(pd.DataFrame({"x": x, "y": 2 * x}), "y", features="x")
    model = fit_table(data, "mars", folds=2, repeats=1)
    qevo.save(model, tmp_path / "m.qevo")
    (warning,) = warnings_among(qevo.load(tmp_path / "m.qevo").held_out_["notes"])
    assert warning.startswith("WARNING: 'x' leaks the target 'y'")
    assert warning.endswith("see `drop=`")
