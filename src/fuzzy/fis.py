"""Sugeno systems as `.fis` files, the format of MATLAB's and Octave's fuzzy logic toolboxes."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..files import PathLike, replacing
from ..numerics.jit import Floats
from .explanation import as_anfis
from .inference import GAUSSIAN
from .system import Premises, SugenoSystem

MAX_BYTES = 16 * 2**20
_MOST_NUMBERS = 10**7  # in the system that a file describes
_NEEDED = {"Type": "sugeno", "AndMethod": "prod", "DefuzzMethod": "wtaver"}
_FUNCTION = re.compile(r"'.*'\s*:\s*'(\w+)'\s*,\s*\[(.*)\]")
_RULE = re.compile(r"([^,]*),([^(]*)\(([^)]*)\)\s*:\s*(\d)")

Section = dict[str, str]


def write_fis(model: Any, path: PathLike) -> None:
    """Export a fitted ANFIS, in its inputs' own units, or a `SugenoSystem`.

    A classifier's outputs are its class scores: the highest is the likeliest class, and their
    softmax gives the probabilities. One trained to a single output exports that, to be rounded.
    """
    system = model
    if not isinstance(model, SugenoSystem):
        model = as_anfis(model)
        system = model.system_in_units()
        if bent := [
            name for name, knee in zip(system.inputs, model.scaler_.knee, strict=True) if knee
        ]:
            raise ValueError(
                f".fis cannot express how this model bends {', '.join(bent)}; "
                "fit it with scaling='standard' (--set scaling=standard)"
            )
    text = "\n".join(_lines(system, Path(path).stem)) + "\n"
    with replacing(path) as file:
        file.write(text.encode())


def _lines(system: SugenoSystem, name: str) -> Iterator[str]:
    premises, n_outputs = system.premises, len(system.consequents)
    n_rules, n_inputs = premises.centres.shape
    if system.ranges is None or len(system.inputs + system.outputs) != n_inputs + n_outputs:
        raise ValueError(".fis needs a name and a range for each input and output")
    yield from ["[System]", f"Name={_quoted(name)}", "Type='sugeno'", "Version=2.0"]
    yield from [f"NumInputs={n_inputs}", f"NumOutputs={n_outputs}", f"NumRules={n_rules}"]
    yield from ["AndMethod='prod'", "OrMethod='probor'", "ImpMethod='prod'", "AggMethod='sum'"]
    yield "DefuzzMethod='wtaver'"

    by_input = np.dstack([premises.widths, premises.slopes, premises.centres]).swapaxes(0, 1)
    functions = [[_membership(*rule) for rule in rules] for rules in by_input]
    functions += [[_consequent(rule) for rule in rules] for rules in system.consequents]
    headings = [f"Input{j + 1}" for j in range(n_inputs)] + [
        f"Output{k + 1}" for k in range(n_outputs)
    ]
    columns = []
    for heading, label, (low, high), own in zip(
        headings, system.inputs + system.outputs, system.ranges, functions, strict=True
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


def read_fis(path: PathLike, encoding: str = "utf-8-sig") -> SugenoSystem:
    """Import a Sugeno system with Gaussian or bell memberships and product firing."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
        return _parse(*_sections(Path(path).read_text(encoding)))
    except KeyError as error:
        raise ValueError(f"cannot import {path}: it has no {error.args[0]}") from None
    except ValueError as error:
        raise ValueError(f"cannot import {path}: {error}") from None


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
                key, _, value = line.partition("=")
                sections.setdefault(current, {})[key.strip()] = value.strip()
    return sections, rules


def _parse(sections: dict[str, Section], rules: list[str]) -> SugenoSystem:
    system = sections["[System]"]
    for key, needed in _NEEDED.items():
        if system[key].strip("'").lower().removeprefix("algebraic_").removesuffix("uct") != needed:
            raise ValueError(f"its {key} is {system[key]}, and qevo computes only '{needed}'")
    inputs = [sections[f"[Input{j + 1}]"] for j in range(int(system["NumInputs"]))]
    outputs = [sections[f"[Output{k + 1}]"] for k in range(int(system["NumOutputs"]))]
    if not (inputs and outputs and len(rules) == int(system["NumRules"]) > 0):
        raise ValueError(f"it needs inputs, outputs and {system['NumRules']} rules, at least one")
    if len(rules) * len(inputs) * len(outputs) > _MOST_NUMBERS:
        raise ValueError(f"it has over {_MOST_NUMBERS:,} coefficients")

    memberships, consequents = [], []
    for rule in rules:
        premise, conclusion = _read_rule(rule, len(inputs), len(outputs))
        memberships.append([_read_membership(*pair) for pair in zip(inputs, premise, strict=True)])
        pairs = zip(outputs, conclusion, strict=True)
        consequents.append([_read_consequent(*pair, len(inputs)) for pair in pairs])
    terms = np.array(consequents).swapaxes(0, 1)
    ranges = [_read_numbers(part["Range"].strip("[]"), 2) for part in inputs + outputs]
    return SugenoSystem(
        Premises(*np.moveaxis(np.array(memberships), 2, 0)),
        terms if terms[..., 1:].any() else terms[..., :1],
        tuple(part["Name"].strip("'") for part in inputs),
        tuple(part["Name"].strip("'") for part in outputs),
        np.array(ranges),
    )


def _read_rule(rule: str, n_inputs: int, n_outputs: int) -> tuple[Floats, Floats]:
    if not (parts := _RULE.fullmatch(rule)):
        raise ValueError(f"{rule[:80]!r} is not a rule")
    premise, conclusion = _read_numbers(parts[1], n_inputs), _read_numbers(parts[2], n_outputs)
    unsupported = {
        "NOT or a hedge": any(
            (part < 0).any() or (part % 1).any() for part in (premise, conclusion)
        ),
        "OR": parts[4] != "1" and np.count_nonzero(premise) > 1,
        "a weight other than 1": _read_numbers(parts[3], 1)[0] != 1,
        "an output with no conclusion": not conclusion.all(),
    }
    for feature, present in unsupported.items():
        if present:
            raise ValueError(f"the rule {rule[:80]!r} has {feature}, which qevo does not compute")
    return premise, conclusion


def _read_membership(variable: Section, number: float) -> tuple[float, float, float]:
    """Centre, width and slope."""
    if not number:
        return 0.0, np.inf, GAUSSIAN
    kind, values = _read_function(variable, number, {"gaussmf": 2, "gbellmf": 3})
    if values[0] == 0 or (kind == "gbellmf" and values[1] <= 0):
        raise ValueError(f"a membership of {variable['Name']} has no width or no positive slope")
    return values[-1], abs(values[0]), values[1] if kind == "gbellmf" else GAUSSIAN


def _read_consequent(variable: Section, number: float, n_inputs: int) -> Floats:
    values = _read_function(variable, number, {"constant": 1, "linear": n_inputs + 1})[1]
    return np.pad(np.roll(values, 1), (0, n_inputs + 1 - len(values)))


def _read_function(variable: Section, number: float, sizes: dict[str, int]) -> tuple[str, Floats]:
    if not (parts := _FUNCTION.fullmatch(variable[f"MF{number:.0f}"])):
        raise ValueError(f"MF{number:.0f} of {variable['Name']} is not a membership function")
    if parts[1] not in sizes:
        raise ValueError(f"{variable['Name']} uses {parts[1]}, but qevo has {' and '.join(sizes)}")
    return parts[1], _read_numbers(parts[2], sizes[parts[1]])


def _read_numbers(text: str, count: int) -> Floats:
    values = np.array(text.replace(",", " ").split(), np.float64)
    if len(values) != count or not np.isfinite(values).all():
        raise ValueError(f"[{text[:80]}] should be {count} finite number(s)")
    return values
