"""Directions from a table to its reports."""

import json

import numpy as np
import pandas as pd
import pytest

import qevo
from qevo.models import Regressor
from qevo.models.shared.directions import Evidence
from qevo.workflows import (
    Steps,
    TableModel,
    compare,
    fit_table,
    model_report,
    prepare,
    row_report,
    simulated_outbursts,
)
from qevo.workflows.scoring.reversals import count_reversals
from qevo.workflows.simulated import CLASSES, DIRECTIONS

TABLE = simulated_outbursts()
GIVEN = {
    "classes": CLASSES,
    "rising": [name for name, own in DIRECTIONS.items() if own > 0],
    "falling": "Porosity_pct,firmness_f",
}


@pytest.fixture(scope="module", params=["anfis", "forest"])
def model(request, tmp_path_factory):
    fitted = fit_table(prepare(TABLE, "outburst", **GIVEN), request.param, folds=2, repeats=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitted.estimator_, "training_rows_kept", lambda: "", raising=False)
        qevo.save(fitted, path := tmp_path_factory.mktemp("models") / "m.qevo")
    return qevo.load(path)


def ranks(model, rows):
    return pd.Index(CLASSES).get_indexer(model.assess(rows).iloc[:, 0])


def test_the_report_has_the_directions_and_no_reversal(model):
    report = model_report(model)
    assert json.loads(report.to_json())["directions"] == DIRECTIONS
    assert "Reversals: 0 of 84 real rows" in str(report)


def test_far_rows_keep_their_order_and_gaps_are_never_safest(model):
    rows = TABLE.loc[[TABLE.gas_content_m3_t.idxmin()] * 6]
    rows["gas_pressure_mpa"] = [-50, 0.5, 1, 3, 50, np.nan]
    found = ranks(model, rows)
    assert model.outside(rows).tolist() == [True, False, False, False, True, True]
    assert found[0] == 0
    assert (np.diff(found[:5]) >= 0).all()
    assert found[4:].min() > 0


def test_the_smallest_change_lowers_the_class_and_no_smaller_one_does(model):
    tested = 0
    for number in TABLE.index[TABLE.outburst == "ordinary"][:4]:
        row = TABLE.loc[[number]]
        changes = row_report(model, TABLE, number).facts.get("smallest_changes", pd.DataFrame())
        for name, _, needed, label in changes.dropna().itertuples(index=False):
            short = needed + DIRECTIONS[name] * np.ptp(TABLE[name]) / 200
            assert ranks(model, row.assign(**{name: needed})) == CLASSES.index(label)
            assert (
                ranks(model, row.assign(**{name: short}))
                == ranks(model, row)
                > CLASSES.index(label)
            )
            tested += 1
    assert tested > 3


def test_the_default_says_which_directions_it_took():
    notes = fit_table(prepare(TABLE, "outburst", classes=CLASSES), repeats=1).held_out_["notes"]
    (taken,) = (note for note in notes if "taken from the rows" in note)
    assert "gas_pressure_mpa, release_velocity_mmhg, or with a fall in firmness_f" in taken


def test_a_contradiction_is_one_warning_in_the_report():
    data = prepare(TABLE, "outburst", classes=CLASSES, falling="gas_content_m3_t")
    for notes in fit_table(data, repeats=1).held_out_["notes"], compare(data, runs=1).notes:
        (found,) = (note for note in notes if "contradict" in note)
        assert found.startswith(
            "WARNING: the training rows contradict the direction given for gas_c"
        )


def test_models_that_cannot_keep_directions_refuse_them():
    data = prepare(TABLE, "outburst", **GIVEN)
    assert {"anfis", "forest", "tree"} <= set(found := compare(data, runs=1).reversals)
    assert "bp" not in found
    assert not any(own["reversed"] for own in found.values())
    with pytest.raises(ValueError, match="the bp model cannot keep directions"):
        fit_table(data, "bp")
    with pytest.raises(ValueError, match="training='paper' cannot keep directions"):
        compare(data, ["irqga-anfis"])


def test_another_models_reversals_are_counted_and_warned_of():
    found = fit_table(prepare(TABLE, "outburst", classes=CLASSES), "forest", folds=2, repeats=1)
    assert found.held_out_["reversals"]["reversed"] > 10
    assert any("rated lower when an input gets worse" in note for note in found.held_out_["notes"])


class Hump(Regressor):
    def fit(self, X, y):
        self._cover(self._examples(X, y)[0])
        return self

    def _outputs(self, rows):
        return rows[:, :1] * (4 - rows[:, :1]) * rows[:, 1:]


def test_the_count_is_of_the_rows_that_a_known_model_reverses():
    rows = pd.DataFrame({"a": [0.0, 0.5, 1.5, 2.0, 3.0, 2.0], "b": [1.0, 1, 1, 1, 1, 0]})
    found = count_reversals(TableModel(Hump()).fit(rows, rows.a), rows, {"a": 1, "b": 1})
    assert found["inputs"]["a"] == {"direction": 1, "reversed": 2, "safer": 0, "greatest_fall": 1}
    assert (found["rows"], found["reversed"], found["inputs"]["b"]["reversed"]) == (6, 2, 0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rising": "firmness_f", "falling": "firmness_f"}, "in both"),
        ({"rising": "firmness"}, "firmness_f"),
        ({"rising": "outburst"}, "not among the inputs"),
        ({"rising": "seam"}, "holds text"),
        (
            {"falling": "firmness_f", "steps": Steps(derive={"k": "porosity_pct / firmness_f"})},
            "'k' is derived from 'firmness_f'.*put it in `rising=`",
        ),
    ],
)
def test_directions_that_cannot_be_kept_are_refused(given, message):
    table = TABLE.assign(seam=np.resize(["upper", "lower"], len(TABLE)))
    with pytest.raises(ValueError, match=message):
        prepare(table, "outburst", classes=CLASSES, **given)


def test_a_derived_input_keeps_its_sources_direction():
    steps = Steps(derive={"k": "gas_pressure_mpa / firmness_f"})
    given = GIVEN | {"rising": [*GIVEN["rising"], "k"]}
    found = fit_table(prepare(TABLE, "outburst", steps=steps, **given), folds=2, repeats=1)
    assert found.held_out_["reversals"]["reversed"] == 0


def test_a_category_is_named_as_one():
    table = TABLE.assign(seam=np.where(TABLE.firmness_f < 0.42, "soft", "hard"))
    data = prepare(table.drop(columns="firmness_f"), "outburst", classes=CLASSES)
    for settings in {}, {"monotonic_cst": None, "optimizer": None}:
        rules = fit_table(data, "anfis", settings, folds=2, repeats=1).estimator_.report_rules()
        assert "seam is soft" in rules or "seam is not hard" in rules
        assert "seam=soft is" not in rules


def test_a_wrong_direction_is_named_though_other_inputs_share_its_evidence():
    one = np.ones(3)
    evidence = Evidence(6.5 * one, 0.3 * one, np.array([-6.3, -1.0, 6.3]), n_rows=400)
    assert evidence.contradicts(np.array([1, 1, 1])).tolist() == [True, False, False]
    assert not evidence.contradicts(np.array([-1, -1, -1])).any()


def test_the_rules_name_the_inputs_that_they_leave_out():
    table = TABLE[["gas_pressure_mpa", "firmness_f", "outburst"]]
    data = prepare(table, "outburst", classes=CLASSES, rising="gas_pressure_mpa,firmness_f")
    rules = fit_table(data, folds=2, repeats=1).estimator_.report_rules()
    assert "have no effect: firmness_f." in rules


def test_advice_says_when_a_gap_bars_the_safest_class(model):
    rows = TABLE[TABLE.outburst == "severe"]
    assert "no change gives the safest" not in str(row_report(model, rows, rows.index[0]))
    rows = rows.assign(porosity_pct=np.nan)
    assert "no change gives the safest" in str(row_report(model, rows, rows.index[0]))
