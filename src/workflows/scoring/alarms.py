"""Rare hazards: what a classifier misses, and what each miss cost would buy in alarms."""

from typing import Any

import numpy as np

from ...models.shared.decisions import decide, mistake_costs
from ...notes import WarningNote, first_few
from ...numerics.arrays import Ints
from ...reporting.table import Table
from .curves import ClassRows, by_frequency, event_name

_MISS_COSTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000)
_RARE = 0.5  # of an even share of the rows
_POOR_RECALL = 0.2
_LEAST_SAVING, _LEAST_Z = 0.05, 2.33
_MOST_CLASSES, _MOST_HAZARDS = 12, 3


def alarms_by_cost(
    rows: ClassRows, n_runs: int, ordered: bool, miss_cost: float
) -> dict[str, Any] | None:
    """The decisions that each miss cost would have given; None if no class is a rare hazard.

    Classes that have no order are given one, in which the rarer is the more dangerous.
    """
    counts = rows.counts
    present = counts[counts > 0]
    rare = present.min() < _RARE * present.mean()
    missed = (rows.confusion().diagonal() < _POOR_RECALL * counts).any()
    if len(present) < 2 or len(counts) > _MOST_CLASSES or not (rare or missed or miss_cost != 1):
        return None
    order = list(range(len(counts))) if ordered else by_frequency(counts)
    ranks = np.argsort(order)
    rows = rows._replace(true=ranks[rows.true], probabilities=rows.probabilities[:, order])
    costs = sorted({*_MISS_COSTS, miss_cost})
    lines = []
    for cost in costs:
        named = ranks[rows.named] if cost == miss_cost else _decisions(rows, cost)
        lines.append(_line(rows._replace(named=named), n_runs, cost))
        if cost >= miss_cost and np.mean(named == len(counts) - 1) > 0.9:
            break  # nearly every row has the highest alarm already
    return {"order": order, "by cost": lines}


def _decisions(rows: ClassRows, miss_cost: float) -> Ints:
    ranks = np.arange(rows.probabilities.shape[1])
    return decide(rows.probabilities, ranks, None, miss_cost, rows.outside)


def _line(rows: ClassRows, n_runs: int, miss_cost: float) -> dict[str, Any]:
    """`saving` is beside the one class that costs least if every row is given it."""
    costs = mistake_costs(np.arange(rows.probabilities.shape[1]), miss_cost)
    constant = costs[rows.true, (rows.counts @ costs).argmin()]
    gains = np.bincount(rows.ids, constant - costs[rows.true, rows.named]) / np.bincount(rows.ids)
    saving = gains.mean() / constant.mean()
    is_clear = gains.mean() > _LEAST_Z * gains.std() / np.sqrt(len(gains))
    return {
        "miss cost": float(miss_cost),
        "confusion": (rows.confusion() / n_runs).tolist(),
        "saving": float(saving),
        "useful": bool(is_clear and saving >= _LEAST_SAVING),
    }


def alarm_tables(name: str, scores: dict[str, Any]) -> list[Table]:
    """One table, if the scores hold alarms. Each of the most dangerous classes has two columns."""
    if (alarms := scores.get("alarms")) is None:
        return []
    labels = [scores["labels"][k] for k in alarms["order"]]
    totals = np.sum(alarms["by cost"][0]["confusion"], axis=1)
    hazards = [k for k in range(1, len(labels)) if totals[k:].any()][-_MOST_HAZARDS:]
    header, rows, bold = ["miss cost"], list[list[str]](), []
    for k in hazards:
        which = f", {event_name(labels, range(k, len(labels)))}" if len(labels) > 2 else ""
        header += [f"alarms{which}", f"caught of {totals[k:].sum():,.0f}"]
    header += ["precision", "recall"] if len(labels) == 2 else []
    for line in alarms["by cost"]:
        confusion, cells = np.array(line["confusion"]), [f"{line['miss cost']:g}"]
        for k in hazards:
            raised, caught = confusion[:, k:].sum(), confusion[k:, k:].sum()
            cells += [f"{raised:,.0f}", f"{caught:,.0f}"]
            if len(labels) == 2:
                cells += [f"{caught / raised:.2f}" if raised else "", f"{caught / totals[1]:.2f}"]
        if line["miss cost"] == scores.get("miss cost", 1):
            cells[0] += " (now)"
            bold = [(len(rows), column) for column in range(len(header) + 2)]
        rows.append([*cells, f"{line['saving']:z.0%}", "yes" if line["useful"] else "no"])
    alarm = repr(labels[1]) if len(labels) == 2 else f"that class, where {' < '.join(labels)}"
    note = (
        f"An alarm is a row called {alarm}.\n"
        "The saving compares the cost with that of giving every row the cheapest class.\n"
        "It is useful if it is 5% or more, and too large for chance."
    )
    if scores.get("outside"):
        note += "\nWith a miss cost, each row outside what the model covers is an alarm."
    title = f"{name}: alarms raised and hazards caught"
    if scores["runs"] > 1:
        title += ", as the mean of the runs"
    return [Table(title, [*header, "saving", "useful"], rows, note, bold=bold)]


def caught_and_tested(scores: dict[str, Any], k: int) -> tuple[float, float]:
    """A class's rows in a mean run. Under a miss cost, a hazard that is called worse is caught."""
    row = scores["confusion"][k]
    counts_worse = k > 0 and scores.get("miss cost", 1) != 1
    return sum(row[k:]) if counts_worse else row[k], sum(row)


def missed_classes(scores: dict[str, Any]) -> list[int]:
    """The places of the classes that the model seldom or never catches, with the last first."""
    counts = [caught_and_tested(scores, k) for k in range(len(scores.get("labels", ())))]
    missed = [k for k, (caught, tested) in enumerate(counts) if caught < _POOR_RECALL * tested]
    if scores.get("miss cost", 1) != 1 and 0 in missed and _is_named(scores, 0):
        missed.remove(0)  # the cost asks for false alarms
    return missed[::-1]


def _is_named(scores: dict[str, Any], k: int) -> bool:
    return any(row[k] for row in scores["confusion"])


def miss_warnings(found: dict[str, Any], name: str) -> list[str]:
    """What this one of the `models` misses, and the miss cost at which it would be useful."""
    scores = found["models"][name]
    if not (missed := missed_classes(scores)):
        return []
    text = f"{name} " + "; it ".join(_miss_text(scores, k) for k in missed[:_MOST_HAZARDS])
    if others := [repr(scores["labels"][k]) for k in missed[_MOST_HAZARDS:]]:
        text += f"; it also misses most of {first_few(others, 5)}"
    if "alarms" not in scores:
        return [WarningNote(text)]
    order = scores["alarms"]["order"]
    worst = max(missed, key=order.index)
    if worst == order[0] and scores.get("miss cost", 1) == 1:
        advice = "If that class is the hazard, put it last in `classes=`, and set `miss_cost=`"
    elif useful := _useful_costs(scores, worst):
        advice = f"It would be useful {useful}"
    elif useful := _useful_costs(found.get("shuffled", {}).get(name, {}), worst):
        advice = f"No miss cost makes it useful on later rows. On shuffled rows it is, {useful}"
    else:
        advice = (
            f"These rows show no miss cost that makes it useful for {scores['labels'][worst]!r}"
        )
    return [WarningNote(f"{text}. {advice}")]


def _miss_text(scores: dict[str, Any], k: int) -> str:
    label, (caught, tested) = scores["labels"][k], caught_and_tested(scores, k)
    if k == 0 and scores.get("miss cost", 1) != 1:
        return f"never names {label!r}, so every row gets an alarm"
    if not caught and not _is_named(scores, k):
        return f"never names {label!r}, and so misses all {tested:,.0f} such rows tested"
    count = f"{tested - caught:,.0f} of the" if round(tested - caught) < round(tested) else "all"
    return f"misses {count} {tested:,.0f} tested rows of {label!r}"


def _useful_costs(scores: dict[str, Any], hazard: int) -> str:
    """The miss costs at which the model is useful for the class of this place, or ""."""
    if (alarms := scores.get("alarms")) is None:
        return ""
    order = alarms["order"]
    labels, k = [scores["labels"][place] for place in order], order.index(hazard)
    useful = [
        line
        for line in alarms["by cost"]
        if line["useful"] and line["confusion"][k][k] >= _POOR_RECALL * sum(line["confusion"][k])
    ]
    if not useful:
        return ""
    costs = dict.fromkeys(f"{useful[end]['miss cost']:g}" for end in (0, -1))
    best = max(useful, key=lambda line: line["saving"])
    confusion, options = np.array(best["confusion"]), f"`miss_cost={best['miss cost']:g}`"
    if not scores.get("ordered"):
        options = f'`classes="{",".join(labels)}"` and {options}'
    return (
        f"at a miss cost of {' to '.join(costs)}: with {options} it calls "
        f"{confusion[:, k].sum():,.0f} rows {labels[k]!r}, and catches {confusion[k, k]:,.0f} of "
        f"the {confusion[k].sum():,.0f}"
    )
