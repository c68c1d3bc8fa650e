"""From a table to a saved, checked hazard model. The table here is simulated."""

import tempfile
from pathlib import Path

import qevo
from qevo.fuzzy import explain_row
from qevo.workflows import fit_table, prepare, score_tables, simulated_outbursts

table = simulated_outbursts()  # for your own: qevo.read_table("mine.xlsx")
data = prepare(
    table,
    "outburst",
    classes=["none", "ordinary", "severe"],
    rising=["gas_content_m3_t", "gas_pressure_mpa", "release_velocity_mmhg"],
    falling=["firmness_f", "porosity_pct"],
)
model = fit_table(data, miss_cost=3, repeats=2)
for scores in score_tables(model.held_out_):
    print(scores.to_text(), end="\n\n")

with tempfile.TemporaryDirectory() as folder:
    qevo.save(model, path := Path(folder, "mine.qevo"))
    model = qevo.load(path)

faces = simulated_outbursts(3, seed=1).drop(columns="outburst")
faces.loc[2, "gas_pressure_mpa"] = 25.0  # typed in bar, not MPa
print(model.assess(faces).round(2).to_string(), end="\n\n")
print(explain_row(model, faces.iloc[0]).round(2).to_string())
