import numpy as np
import pandas as pd
import pytest

import qevo
from qevo.workflows import compare, fit_table, model_report, prepare


def furnace():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"heat": rng.normal(1500, 10, 40), "feed": rng.uniform(25, 50, 40)})
    return table.assign(output=table.heat / 100 + table.feed / 10 + rng.normal(0, 0.2, 40)).round(2)


def spoiled():
    table = furnace()
    table.loc[[6, 21], "heat"], table.loc[9, "output"], table.loc[3, "feed"] = 0, 188.25, np.nan
    return table


def test_suspect_cells_are_named_and_kept():
    data = prepare(spoiled(), "output")
    (warning,) = [note for note in data.notes if note.startswith("WARNING")]
    assert "'heat' in rows 6, 21; 'output' in row 9." in warning
    assert len(data) == 40
    assert not prepare(furnace(), "output").notes


def test_the_pages_check_the_data_before_the_scores():
    data = prepare(spoiled(), "output")
    model = fit_table(data, "mars", repeats=1)
    for report in (model_report(model), compare(data, ["tree"], runs=1).report()):
        page = report.to_html()
        assert page.index("188.25 in row 9") < page.rindex("Scores on")
    assert [row[::3] for row in data.check.table().rows] == [
        ["heat", "0"],
        ["output", "0"],
        ["feed", "1"],
    ]
    assert "no gaps" in prepare(furnace(), "output").check.table()


def test_a_saved_model_flags_and_recommends_as_if_the_strays_were_not_there(tmp_path):
    table = furnace()
    table.loc[[6, 21], "heat"] = 0
    qevo.save(fit_table(prepare(table, "output"), "bp", repeats=1), tmp_path / "m.qevo")
    model, new = qevo.load(tmp_path / "m.qevo"), pd.DataFrame({"heat": [1500, 700], "feed": 35})
    assert model.outside(new).tolist() == model.estimator_.outside(new).tolist() == [False, True]
    found = qevo.recommend(model, prices={"heat": 1}, at_least={"output": 17})
    assert found.success
    assert found.recipe["heat"] > 1450


@pytest.mark.parametrize("missing", [(), ["NA"], ["-200"]])
def test_only_real_excuses_a_gap_marker(missing, tmp_path):
    table = furnace()
    table.loc[4, "feed"] = -999
    table.to_csv(tmp_path / "t.csv", index=False)
    table = qevo.read_table(tmp_path / "t.csv", missing=missing)
    for real in ((), [-200]):
        with pytest.raises(ValueError, match=r"`missing=-999.*`real=-999"):
            prepare(table, "output", real=real)
    data = prepare(table, "output", real=-999)
    assert data.inputs.feed.min() == -999
    assert not data.notes


def test_a_column_named_like_a_category_is_refused():
    table = furnace().rename(columns={"feed": "t=p"}).assign(t=["p", "q"] * 20)
    with pytest.raises(ValueError, match="'t=p' and 't' would both give an input named 't=p'"):
        fit_table(prepare(table, "output"), "mars", repeats=1)
