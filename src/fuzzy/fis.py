"""Sugeno systems as `.fis` files, the format of MATLAB's and Octave's fuzzy logic toolboxes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from charset_normalizer import from_bytes
from sklearn.base import is_classifier

from ..files import PathLike, check_ordinary, write_whole
from ..numerics.jit import Floats
from .explanation import as_anfis
from .inference import GAUSSIAN
from .monotone.explanation import levels_reached, output_names
from .system import Premises, SugenoSystem

MAX_BYTES = 16 * 2**20
_MAX_NUMBERS = 10**7  # in the system that a file describes
_FAR = 1e30  # times the greatest input: where a trapezoid's other side lies
_ENCODINGS = ["ascii", "utf_8", "utf_16", "gb18030"]  # older MATLABs write the system's own
_SPELLINGS = {"algebraic_product": "prod", "product": "prod"}  # Octave's
_FUNCTION = re.compile(r"(?>'.*?'\s*:\s*')(\w+)'\s*,\s*\[(.*)\]")
_RULE = re.compile(r"([^,]*),([^(]*)\(([^)]*)\)\s*:\s*(\d)")

Section = dict[str, str]


def write_fis(model: Any, path: PathLike) -> None:
    """Export a fitted ANFIS, in its inputs' own units, or a `SugenoSystem`.

    A classifier's outputs are its class scores: the highest is the likeliest class, and their
    softmax gives the probabilities. One trained to a single output exports that, to be rounded.
    A monotone one has an output for each class but the safest: the log odds of that class or worse.
    """
    if isinstance(model, SugenoSystem):
        layout = _sugeno_layout(model)
    elif (anfis := as_anfis(model)).monotone_:
        layout = _ramp_layout(anfis)
    else:
        system = anfis.system_in_units()
        warped = [name for name, k in zip(system.inputs, anfis.scaler_.knee, strict=True) if k]
        if warped:
            raise ValueError(
                f".fis cannot express how this model transforms {', '.join(warped)}; "
                'fit it with `scaling="standard"`'
            )
        layout = _sugeno_layout(system)
    text = "\n".join(_lines(layout, Path(path).stem)) + "\n"
    write_whole(text.encode(), path)


class _Layout(NamedTuple):
    inputs: Sequence[str]
    outputs: Sequence[str]
    ranges: Floats
    functions: list[list[str]]
    """For each input and then each output: each rule's function, or "" if it has none."""
    defuzzification: str


def _sugeno_layout(system: SugenoSystem) -> _Layout:
    premises = system.premises
    n_variables = premises.centres.shape[1] + len(system.consequents)
    if system.ranges is None or len(system.inputs + system.outputs) != n_variables:
        raise ValueError(".fis needs a name and a range for each input and output")
    by_input = np.dstack([premises.widths, premises.slopes, premises.centres]).swapaxes(0, 1)
    functions = [[_membership(*rule) for rule in rules] for rules in by_input]
    functions += [[_consequent(rule) for rule in rules] for rules in system.consequents]
    return _Layout(system.inputs, system.outputs, system.ranges, functions, "wtaver")


def _ramp_layout(anfis: Any) -> _Layout:
    """A ramp is a trapezoid with one side far away. A last rule, always met, is the intercept."""
    system, outputs = anfis.system_, output_names(anfis)
    consequents, intercepts = system.consequents, system.intercepts
    if is_classifier(anfis):
        outputs, intercepts = levels_reached(anfis), -anfis.thresholds_
        consequents = consequents.repeat(len(outputs), axis=0)
    far = _FAR * (1 + abs(anfis.input_limits_).max())
    functions = [[""] * (len(system) + 1) for _ in anfis.input_names_]
    for r in range(len(system)):
        for j, foot, shoulder in system.conditions(r):
            ends = [far, 2 * far] if foot < shoulder else [-2 * far, -far]
            functions[j][r] = f"'trapmf',{_numbers(sorted([foot, shoulder, *ends]))}"
    functions[0][-1] = f"'trapmf',{_numbers([-2 * far, -far, far, 2 * far])}"
    amounts = np.column_stack([consequents, intercepts])
    functions += [[_consequent(amount) for amount in own[:, None]] for own in amounts]
    reach = np.column_stack([amounts.clip(max=0).sum(axis=1), amounts.clip(min=0).sum(axis=1)])
    ranges = np.vstack([anfis.input_limits_.T, reach])
    return _Layout(anfis.input_names_, outputs, ranges, functions, "wtsum")


def _lines(layout: _Layout, name: str) -> Iterator[str]:
    n_inputs, n_outputs, n_rules = len(layout.inputs), len(layout.outputs), len(layout.functions[0])
    if len(set(map(_quoted, layout.inputs))) < n_inputs:
        raise ValueError(".fis would give two inputs one name, as spaces, quotes and = become _")
    yield from ["[System]", f"Name={_quoted(name)}", "Type='sugeno'", "Version=2.0"]
    yield from [f"NumInputs={n_inputs}", f"NumOutputs={n_outputs}", f"NumRules={n_rules}"]
    yield from ["AndMethod='prod'", "OrMethod='probor'", "ImpMethod='prod'", "AggMethod='sum'"]
    yield f"DefuzzMethod='{layout.defuzzification}'"

    headings = [f"Input{j + 1}" for j in range(n_inputs)]
    headings += [f"Output{k + 1}" for k in range(n_outputs)]
    columns = []
    for heading, label, (low, high), own in zip(
        headings, [*layout.inputs, *layout.outputs], layout.ranges, layout.functions, strict=True
    ):
        numbers = {text: m for m, text in enumerate(dict.fromkeys(filter(None, own)), 1)}
        span = _numbers([low, high] if low < high else [low - 1, high + 1])
        yield from ["", f"[{heading}]", f"Name={_quoted(label)}", f"Range={span}"]
        yield f"NumMFs={len(numbers)}"
        yield from (f"MF{m}='mf{m}':{text}" for text, m in numbers.items())
        columns.append([str(numbers.get(text, 0)) for text in own])
    yield from ["", "[Rules]"]
    for rule in zip(*columns, strict=True):
        yield f"{' '.join(rule[:n_inputs])}, {' '.join(rule[n_inputs:])} (1) : 1"


def _membership(width: float, slope: float, centre: float) -> str:
    if np.isinf(width):
        return ""
    if slope == GAUSSIAN:
        return f"'gaussmf',{_numbers([width, centre])}"
    return f"'gbellmf',{_numbers([width, slope, centre])}"


def _consequent(terms: Floats) -> str:
    return f"'{'linear' if len(terms) > 1 else 'constant'}',{_numbers(np.roll(terms, -1))}"


def _numbers(values: Iterable[float]) -> str:
    return f"[{' '.join(repr(float(value)) for value in values)}]"


def _quoted(name: str) -> str:
    """The format has no escapes, and readers split lines at these characters."""
    return "'" + re.sub(r"[\s'=\x00-\x1f]", "_", name) + "'"


def read_fis(path: PathLike, encoding: str | None = None) -> SugenoSystem:
    """Import a Sugeno system with Gaussian or bell memberships and product firing."""
    check_ordinary(path)
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
        content = Path(path).read_bytes()
        text: object
        if encoding:
            text = content.decode(encoding).removeprefix("\ufeff")
        elif (text := from_bytes(content, threshold=1e9, cp_isolation=_ENCODINGS).best()) is None:
            raise ValueError("it is not Unicode or GBK text; name another with encoding=")
        return _parse(*_sections(str(text)))
    except KeyError as error:
        raise ValueError(f"cannot import {path}: it has no {error.args[0]}") from None
    except (ValueError, LookupError) as error:  # the second is an unknown encoding
        raise ValueError(f"cannot import {path}: {error!s:.300}") from None


def _sections(text: str) -> tuple[dict[str, Section], list[str]]:
    sections: dict[str, Section] = {}
    rules, current = [], ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            current = line
        elif line and not line.startswith(("%", "#")):
            if current == "[Rules]":
                rules.append(line)
            else:
                key, _, value = map(str.strip, line.partition("="))
                if sections.setdefault(current, {}).setdefault(key, value) != value:
                    raise ValueError(f"{current} gives {key} twice")
    return sections, rules


def _parse(sections: dict[str, Section], rules: list[str]) -> SugenoSystem:
    system = sections["[System]"]
    _require(system, "Type", "sugeno")
    _require(system, "DefuzzMethod", "wtaver")
    inputs = [sections[f"[Input{j + 1}]"] for j in range(int(system["NumInputs"]))]
    outputs = [sections[f"[Output{k + 1}]"] for k in range(int(system["NumOutputs"]))]
    if not (inputs and outputs and rules and len(rules) == int(system["NumRules"])):
        raise ValueError(f"it needs inputs, outputs and {system['NumRules']} rules, at least one")
    if len(rules) * len(inputs) * len(outputs) > _MAX_NUMBERS:
        raise ValueError(f"it has over {_MAX_NUMBERS:,} coefficients")

    premises, conclusions = _read_rules(rules, len(inputs), len(outputs))
    if np.count_nonzero(premises, axis=1).max() > 1:
        _require(system, "AndMethod", "prod")
    memberships = _look_up(_read_membership, inputs, premises)
    terms = _look_up(partial(_read_consequent, n_inputs=len(inputs)), outputs, conclusions)
    ranges = [_read_numbers(part["Range"].strip("[]"), 2) for part in inputs + outputs]
    return SugenoSystem(
        Premises(*memberships.T),
        terms if terms[..., 1:].any() else terms[..., :1],
        tuple(part["Name"].strip("'") for part in inputs),
        tuple(part["Name"].strip("'") for part in outputs),
        np.array(ranges),
    )


def _require(system: Section, key: str, needed: str) -> None:
    given = system[key].strip("'").lower()
    if _SPELLINGS.get(given, given) != needed:
        raise ValueError(f"its {key} is {system[key]}, and qevo computes only '{needed}'")


def _read_rules(rules: list[str], n_inputs: int, n_outputs: int) -> tuple[Floats, Floats]:
    """The functions' numbers, as [rule, input] and [rule, output]."""
    rows, sizes = [], (n_inputs, n_outputs, 1, 1)
    for rule in rules:
        if not (parts := _RULE.fullmatch(rule)):
            raise ValueError(f"{rule[:80]!r} is not a rule")
        rows.append(np.concatenate(list(map(_read_numbers, parts.groups(), sizes))))
    table = np.array(rows)
    numbers, weights, connectives = table[:, :-2], table[:, -2], table[:, -1]
    premises, conclusions = np.hsplit(numbers, [n_inputs])
    unsupported = {
        "NOT or a hedge": ((numbers < 0) | (numbers % 1 > 0)).any(axis=1),
        "OR": (connectives != 1) & (np.count_nonzero(premises, axis=1) > 1),
        "a weight other than 1": weights != 1,
        "an output with no conclusion": ~conclusions.all(axis=1),
    }
    for feature, present in unsupported.items():
        if present.any():
            rule = rules[present.argmax()][:80]
            raise ValueError(f"the rule {rule!r} has {feature}, which qevo does not compute")
    return premises, conclusions


def _look_up(read: Callable[..., Any], variables: list[Section], numbers: Floats) -> Floats:
    """Parameters as [variable, rule, parameter]. A function that rules share is read once."""
    found = []
    for variable, column in zip(variables, numbers.T, strict=True):
        used, places = np.unique(column, return_inverse=True)
        found.append(np.array([read(variable, f"MF{number:.0f}") for number in used])[places])
    return np.array(found)


def _read_membership(variable: Section, key: str) -> tuple[float, float, float]:
    """Centre, width and slope."""
    if key == "MF0":
        return 0.0, np.inf, GAUSSIAN
    kind, values = _read_function(variable, key, {"gaussmf": 2, "gbellmf": 3}, padded=True)
    if abs(values[0]) < 1e-150 or (kind == "gbellmf" and values[1] <= 0):
        raise ValueError(f"{key} of {variable['Name']} has no width or no positive slope")
    return values[-1], abs(values[0]), values[1] if kind == "gbellmf" else GAUSSIAN


def _read_consequent(variable: Section, key: str, n_inputs: int) -> Floats:
    values = _read_function(variable, key, {"constant": 1, "linear": n_inputs + 1})[1]
    return np.concatenate([values[-1:], values[:-1], np.zeros(n_inputs + 1 - len(values))])


def _read_function(
    variable: Section, key: str, sizes: dict[str, int], padded: bool = False
) -> tuple[str, Floats]:
    """Older MATLABs pad a membership's parameters with zeros, up to four."""
    if not (parts := _FUNCTION.fullmatch(variable[key])):
        raise ValueError(f"{key} of {variable['Name']} is not a membership function")
    kind, words = parts[1], parts[2].split()
    if kind not in sizes:
        raise ValueError(f"{variable['Name']} uses {kind}, but qevo has {' and '.join(sizes)}")
    if padded and len(words) == 4 and set(words[sizes[kind] :]) == {"0"}:
        words = words[: sizes[kind]]
    return kind, _read_numbers(" ".join(words), sizes[kind])


def _read_numbers(text: str, count: int) -> Floats:
    values = np.array(text.replace(",", " ").split(), np.float64)
    if len(values) != count or not np.isfinite(values).all():
        raise ValueError(f"[{text[:80]}] should be {count} finite number(s)")
    return values
