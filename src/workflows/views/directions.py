"""A model's directions and reversals in words and tables, and what would lower one row's class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...models.shared.directions import contradiction, describe_directions
from ...notes import WarningNote, first_few
from ...numerics.arrays import Floats
from ...reporting.table import Table
from ...reporting.text import number_text
from ...tables.cells import label_text
from ...tables.encoding import Input
from ..pipeline.table_model import TableModel
from ..scoring.reversals import TOLERANCE, kept_directions, own_values, ranks, varied

_WORDS = {1: "rising", -1: "falling"}
_METHOD = "Each input was made worse, from a row's own value to the end of its training range."
_GRID = 200  # the fewest steps across an input's range, in looking for the smallest change


def direction_notes(model: TableModel, reversals: Mapping[str, Any] | None) -> list[str]:
    """What `fit` says of the directions that a model took, or should have."""
    estimator, notes = model.estimator_, list[str]()
    if contradicted := getattr(estimator, "contradicted_", ()):
        notes.append(WarningNote(contradiction(contradicted)))
    automatic = str(getattr(estimator, "monotonic_cst", None)) == "auto"
    if automatic and model.classes is not None and estimator.takes_directions():
        notes.append(_choice_note(model))
    if reversals and reversals["reversed"]:
        notes.append(
            WarningNote(
                f"{reversals['reversed']} of {reversals['rows']} rows are rated lower when an "
                "input gets worse; the table of reversals names the inputs"
            )
        )
    return notes


def _choice_note(model: TableModel) -> str:
    if model.estimator_.directions_ is None:
        return WarningNote(
            "this model is not monotone, since a monotone one was clearly less accurate on "
            "held-out rows. `rising=` and `falling=` make it monotone all the same"
        )
    advice = "Give those that you know with `rising=` and `falling=`"
    if not (kept := kept_directions(model)):
        return WarningNote(f"the rows support no direction, so the model keeps none. {advice}")
    taken = f"directions were taken from the rows: danger {describe_directions(kept)}."
    numbers = [one.name for one in (*model.inputs_, *model.derived_) if not one.categories]
    if free := [name for name in numbers if name in model.columns_ and name not in kept]:
        taken += f" They show none for {first_few(free, 20)}."
    return f"{taken} {advice}"


def reversal_tables(model: TableModel, reversals: Mapping[str, Any] | None) -> list[Table]:
    """A line for each directed input."""
    if not reversals:
        return []
    kept, rows = kept_directions(model), []
    for name, own in reversals["inputs"].items():
        source = "yes" if name in kept else "no"
        counts = [own["reversed"], own["safer"]] if model.labels else [own["reversed"]]
        fall = number_text(own["greatest_fall"], 2)
        rows.append([name, _WORDS[own["direction"]], source, *map(str, counts), fall])
    header = ["input", "direction", "guaranteed", "rows reversed", "class lowered", "greatest fall"]
    meaning = f"the probability of reaching some class fell by over {TOLERANCE}, or its class fell"
    if model.labels is None:
        header.remove("class lowered")
        meaning = f"its prediction fell by over {TOLERANCE:.0%} of the predictions' range"
    title = f"Reversals: {reversals['reversed']} of {reversals['rows']} real rows"
    return [Table(title, header, rows, f"{_METHOD}\nA row is reversed if {meaning}.", labels=3)]


def compared_reversals(found: Mapping[str, Mapping[str, Any]]) -> Table:
    """A line for each model."""
    rows, directions = [], dict[str, int]()
    for name, own in found.items():
        inputs = own["inputs"]
        directions |= {column: counts["direction"] for column, counts in inputs.items()}
        fall = max(counts["greatest_fall"] for counts in inputs.values())
        rows.append([name, f"{own['reversed']} of {own['rows']}", number_text(fall, 2)])
    note = f"{_METHOD}\nWith no reversal, the output {describe_directions(directions)}."
    header = ["model", "rows reversed", "greatest fall"]
    return Table("Reversals, after a fit to every row", header, rows, note)


def smallest_changes(model: TableModel, row: pd.DataFrame) -> pd.DataFrame:
    """For each directed input, the nearest round value at which the row gets a safer class.

    The other inputs stay as they are. The value is NaN if none in the training range is enough.
    """
    directions, found = kept_directions(model) if model.labels else {}, []
    present = ranks(model, model.assess(row))[0] if directions else 0
    for one in model.inputs_ if present else []:
        if one.name not in directions or np.isnan(now := own_values(model, row, one)[0]):
            continue
        values, needed, label = _safer_values(one, now, directions[one.name]), np.nan, None
        if len(values):
            assessed = varied(model, row, {one.name: values[None]})[one.name]
            if (lower := ranks(model, assessed) < present).any():
                needed, label = values[lower.argmax()], assessed.iloc[lower.argmax(), 0]
        found.append((one.name, now, needed, label))
    return pd.DataFrame(found, columns=["input", "now", "needed", "class"])


def _safer_values(one: Input, now: float, direction: int) -> Floats:
    """Round values in the training range, from the nearest to the safest."""
    if one.low == one.high:
        return np.empty(0)
    digits = -int(np.floor(np.log10((one.high - one.low) / _GRID)))
    if all(float(value).is_integer() for value in (one.low, one.median, one.high, now)):
        digits = min(digits, 0)  # as of a count
    values = np.arange(one.low, one.high, 10.0**-digits).round(digits)
    values = np.append(values, one.high)[::-direction]
    return values[direction * values < direction * now]


def change_tables(changes: pd.DataFrame, outside: bool) -> list[Table]:
    """The `smallest_changes`, if there are any, of a row that may be `outside`."""
    rows = [
        [name, number_text(now, 8), "", "", "none is enough"]
        if np.isnan(needed)
        else [name, *(number_text(x, 8) for x in (now, needed, needed - now)), label_text(label)]
        for name, now, needed, label in changes.itertuples(index=False)
    ]
    header = ["input", "now", "at", "a change of", "the class is"]
    note = (
        "One input changes at a time, within its training range. This shows what the model would "
        "say,\nand not what a measure would achieve."
    )
    if outside:
        note += "\nWhile a gap or a far value may hide a danger, no change gives the safest class."
    return [Table("The smallest change that lowers its class", header, rows, note)] if rows else []
