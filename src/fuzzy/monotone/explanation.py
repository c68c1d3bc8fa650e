"""A monotone ANFIS in words, in the user's column names and units."""

import re
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ...models.shared.directions import describe_directions
from ...models.shared.names import category_of, source_columns
from ...notes import first_few
from ...reporting.text import number_text

_UNIT = re.compile(r"(.+?)\s*[(\[（]([^()\[\]（）]{1,16})[)\]）]")
_EXTREME = 0.4  # of the way from an end of the range to the median
_HEDGES = ("", "very ", "extremely ")
_EXACT = 12  # digits, which show a rounded knot in full


def describe_ramp_rules(anfis: Any, digits: int) -> str:
    """The directions, the rules with the most influential first, and how they add up."""
    system, outputs = anfis.system_, output_names(anfis)
    lines = [anfis.summary()]
    if kept := describe_directions(dict(zip(anfis.input_names_, anfis.directions_, strict=True))):
        lines.append(f"By its form, {' and '.join(outputs)} {kept}.")
    if unused := _unused_columns(anfis):
        lines.append(f"These are in no rule, and so have no effect: {first_few(unused, 20)}.")
    lines += [
        "A condition is met by degrees: not at all at the start of its ramp, and fully at the end.",
        "A rule adds its amount, times the degree of each of its conditions.",
        "",
    ]
    for r in range(len(system)):
        k = np.flatnonzero(system.consequents[:, r])[0]
        for c, condition in enumerate(conditions(anfis, r)):
            lines.append(f"{r + 1:>3}  IF   {condition}" if c == 0 else f"     AND  {condition}")
        lines.append(f"     THEN {outputs[k]} {_signed(system.consequents[k, r], digits - 1)}")
    lines.append("")
    for name, intercept in zip(outputs, system.intercepts, strict=True):
        lines.append(f"Before any rule, {name} is {number_text(intercept, digits)}.")
    if is_classifier(anfis):
        lines += [
            f"At danger {number_text(threshold, digits - 1)}, {name} is as likely as not."
            for name, threshold in zip(levels_reached(anfis), anfis.thresholds_, strict=True)
        ]
        lines.append("Each further point of danger multiplies those odds by e, or 2.7.")
    return "\n".join(lines)


def _unused_columns(anfis: Any) -> list[str]:
    """A text column is used if any of its categories is."""
    columns, system = source_columns(anfis), anfis.system_
    used = {columns[j] for r in range(len(system)) for j, _, _ in system.conditions(r)}
    return [name for name in dict.fromkeys(columns) if name not in used]


def explain_ramp_row(anfis: Any, row: Any) -> pd.DataFrame:
    """Each rule's IF, how far the row meets it, and what it adds; the greatest effect first."""
    system, firing = anfis.system_, anfis.firing_strengths(row)[0]
    effects = system.consequents * firing + 0.0
    columns = {
        "if": [" AND ".join(conditions(anfis, r, ramps=False)) for r in range(len(system))],
        "met": firing,
        **{f"adds to {name}": own for name, own in zip(output_names(anfis), effects, strict=True)},
    }
    table = pd.DataFrame(columns, pd.RangeIndex(1, len(system) + 1, name="rule"))
    return table.iloc[np.argsort(-abs(effects).sum(axis=0), kind="stable")]


def output_names(anfis: Any) -> list[str]:
    return ["danger"] if is_classifier(anfis) else list(anfis.target_names_)


def levels_reached(anfis: Any) -> list[str]:
    """What passing each threshold means."""
    _, *middle, worst = anfis.classes_[np.argsort(anfis.levels_)].tolist()
    return [*(f"{label} or worse" for label in middle), str(worst)]


def conditions(anfis: Any, rule: int, ramps: bool = True) -> list[str]:
    return [_condition(anfis, j, a, b, ramps) for j, a, b in anfis.system_.conditions(rule)]


def _condition(anfis: Any, j: int, foot: float, shoulder: float, with_ramp: bool) -> str:
    rising = shoulder > foot
    if (category := category_of(anfis, j)) and {foot, shoulder} == {0.0, 1.0}:
        return f"{category[0]} {'is' if rising else 'is not'} {category[1]}"
    name, unit = anfis.input_names_[j], ""
    if parts := _UNIT.fullmatch(name):
        name, unit = parts[1], f" {parts[2]}"
    middle, relation = (foot + shoulder) / 2, "over" if rising else "under"
    term = _distinct_term(anfis, j, foot, shoulder)
    places = -int(np.floor(np.log10(abs(shoulder - foot) / 3)))
    about = number_text(round(middle, places) + 0.0, _EXACT)
    ramp = f"; ramp {number_text(foot, _EXACT)} to {number_text(shoulder, _EXACT)}"
    return f"{name} is {term} ({relation} about {about}{unit}{ramp if with_ramp else ''})"


def _distinct_term(anfis: Any, j: int, foot: float, shoulder: float) -> str:
    """Ramps of one input that would share a term are graded, from the most easily met."""
    system, term = anfis.system_, _term(anfis, j, foot, shoulder)
    ramps = {(a, b) for r in range(len(system)) for i, a, b in system.conditions(r) if i == j}
    alike = sorted(
        (ramp for ramp in ramps if _term(anfis, j, *ramp) == term),
        key=lambda ramp: (sum(ramp), ramp[1]),
        reverse=shoulder < foot,
    )
    grade = alike.index((foot, shoulder))
    if term in ("low", "high") and len(alike) <= len(_HEDGES):
        return _HEDGES[grade] + term
    return term if len(alike) == 1 else f"{term}, grade {grade + 1} of {len(alike)}"


def _term(anfis: Any, j: int, foot: float, shoulder: float) -> str:
    rising, middle = shoulder > foot, (foot + shoulder) / 2
    low, high = anfis.usual_range_[:, j]
    median, unmet = anfis.input_spread_[1, j], low if rising else high
    side, other = ("high", "low") if rising else ("low", "high")
    if abs(middle - unmet) >= abs(median - unmet):
        return side
    if abs(middle - unmet) >= _EXTREME * abs(median - unmet):
        return f"medium or {side}"
    return f"not very {other}"


def _signed(value: float, digits: int) -> str:
    return f"{'+' if value > 0 else ''}{number_text(value, digits)}"
