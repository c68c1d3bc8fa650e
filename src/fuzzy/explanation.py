"""A fitted ANFIS in words, in the user's column names and units."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ..models.shared.names import category_of
from ..numerics.jit import Floats
from ..reporting.text import number_text
from .estimator import ANFIS
from .extraction import HALF_HEIGHT
from .inference import GAUSSIAN
from .monotone.explanation import describe_ramp_rules, explain_ramp_row

_TERMS = ["very low", "low", "medium", "high", "very high"]
_TERM_EDGES = [-1.3, -0.45, 0.45, 1.3]  # in deviations from the input's mean
_FLAT = 0.8  # a membership that keeps this share of its height over the range says nothing


def as_anfis(model: Any) -> Any:
    """The ANFIS itself, from it or from the model that `qevo fit` saved."""
    inner = getattr(model, "estimator_", model)
    if not isinstance(inner, ANFIS):
        raise TypeError(f"only ANFIS has rules, not a {type(inner).__name__}")
    return inner


def describe_rules(model: Any, digits: int = 4) -> str:
    """Every rule as IF … THEN …, the most used first, with numbers of this many digits."""
    anfis = as_anfis(model)
    if anfis.monotone_:
        return describe_ramp_rules(anfis, digits)
    system, scaler = anfis.system_in_units(), anfis.scaler_
    terms = [
        f"s({name})" if knee else name
        for name, knee in zip(system.inputs, scaler.knee, strict=True)
    ]
    at_centres = _output_texts(anfis, system.predict(system.premises.centres))
    lines = [anfis.summary(), "A rule's share in a row grows with how well the row meets its IF."]
    consequents, outputs = system.consequents, _output_terms(anfis)
    share_slopes = _share_slopes(consequents)
    if share_slopes:
        lines += ["", "All the rules have the same slopes, which make a trend:"]
        for output, slopes in zip(outputs, consequents[:, 0, 1:], strict=True):
            trend = " ".join(_products(slopes, terms, digits)).removeprefix("+ ")
            lines.append(f"  trend of {output} = {trend}")
    for r in np.argsort(-anfis.rule_shares_, kind="stable"):
        lines += ["", f"Rule {r + 1}, with a mean share of {anfis.rule_shares_[r]:.0%}"]
        conditions = list(_conditions(anfis, r, digits)) or ["anything"]
        lines += [f"  {'AND ' if j else 'IF  '} {text}" for j, text in enumerate(conditions)]
        for k, output in enumerate(outputs):
            constant, slopes = consequents[k, r, 0], consequents[k, r, 1:]
            rest = ["+ trend"] if share_slopes else _products(slopes, terms, digits)
            formula = " ".join([number_text(constant, digits), *rest])
            lines.append(f"  {'    ' if k else 'THEN'} {output} = {formula}")
        lines.append(f"  At its centre, all the rules together give {at_centres[r]}.")
    if not scaler.affine:
        lines += ["", "Skewed inputs enter through s, which is linear, then logarithmic:"]
        for j in np.flatnonzero(scaler.knee):
            shifted = f"{system.inputs[j]} {_signed(-scaler.pivot[j], 12)}"
            lines.append(f"  {terms[j]} = asinh(({shifted}) / {scaler.knee[j]:.12g})")
    return "\n".join(lines)


def explain_row(model: Any, row: Any) -> pd.DataFrame:
    """List each rule's share, conclusions and worst-met condition for a row, strongest first.

    The conclusions, weighted by the shares, add up to the model's outputs. For a monotone ANFIS
    it gives each rule's IF, how far the row meets it, and what it adds.
    """
    anfis = as_anfis(model)
    row = row.to_frame().T if isinstance(row, pd.Series) else row
    row = model.encode(row) if anfis is not model else row
    X = row if isinstance(row, pd.DataFrame) else np.atleast_2d(row)
    if len(X) != 1:
        raise ValueError(f"give one row, not {len(X)}")
    if anfis.monotone_:
        return explain_ramp_row(anfis, X)
    shares, system = anfis.firing_strengths(X)[0], anfis.system_in_units()
    warped = anfis.scaler_.warp(anfis.saturate_inputs(np.asarray(X, np.float64)))
    memberships = system.premises.memberships(warped)[0]
    columns = {
        "share": shares,
        **dict(zip(_output_terms(anfis), system.conclusions(warped)[..., 0], strict=True)),
        "least met": np.array(system.inputs)[memberships.argmin(axis=1)],
        "membership": memberships.min(axis=1),
    }
    table = pd.DataFrame(columns, pd.RangeIndex(1, len(shares) + 1, name="rule"))
    return table.sort_values("share", ascending=False)


def _output_terms(anfis: Any) -> list[str]:
    names = anfis.system_in_units().outputs
    return [f"score({name})" if is_classifier(anfis) and len(names) > 1 else name for name in names]


def _conditions(anfis: Any, r: int, digits: int) -> Iterator[str]:
    """A rule's memberships, less those that are nearly flat over the training range."""
    premises, scaler = anfis.system_in_units().premises, anfis.scaler_
    half = premises.widths[r] * np.where(premises.slopes[r] == GAUSSIAN, HALF_HEIGHT, 1)
    low, centre, high = scaler.unwarp(premises.centres[r] + np.outer([-1, 0, 1], half))
    least, _, most = anfis.input_spread_
    points = scaler.warp(np.array([least, most, np.clip(centre, least, most)]))
    heights = premises.memberships(points)[:, r]
    words = np.digitize(anfis.system_.premises.centres[r], _TERM_EDGES)
    for j, name in enumerate(anfis.input_names_):
        if heights[:2, j].min() >= _FLAT * heights[2, j] > 0:
            continue
        if category := category_of(anfis, j):
            yield (" is " if heights[1, j] > heights[0, j] else " is not ").join(category)
            continue
        ends = [number_text(x, digits - 1) for x in (low[j], high[j]) if least[j] <= x <= most[j]]
        half_met = f", half met at {' and '.join(ends)}" if ends else ""
        near = number_text(centre[j], digits - 1)
        yield f"{name} is {_TERMS[words[j]]} (near {near}{half_met})"


def _share_slopes(consequents: Floats) -> bool:
    """Whether there are several rules, with slopes, that differ only in their constants."""
    slopes = consequents[..., 1:]
    if slopes.shape[1] == 1 or not slopes.any():
        return False
    return np.allclose(slopes, slopes[:, :1], rtol=1e-12, atol=0)


def _products(slopes: Floats, terms: Sequence[str], digits: int) -> list[str]:
    return [f"{_signed(c, digits)}·{term}" for c, term in zip(slopes, terms, strict=False)]


def _signed(value: float, digits: int) -> str:
    return f"{'-' if value < 0 else '+'} {number_text(abs(value), digits)}"


def _output_texts(anfis: Any, outputs: Floats) -> list[str]:
    if is_classifier(anfis):
        probabilities = anfis.probabilities_from(outputs)
        return [f"{anfis.classes_[row.argmax()]} ({row.max():.0%})" for row in probabilities]
    return [", ".join(number_text(value, 4) for value in row) for row in outputs]
