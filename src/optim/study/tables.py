"""A study as tables: for people to read, and tidy rows for programs."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...reporting.table import Table
from . import statistics
from .indicators import MOST_EXACT_OBJECTIVES
from .journal import curve_counts
from .results import Results

_VERDICTS = {1: "win", 0: "tie", -1: "loss"}
_UNLISTED = ("curve", "row", "constraints", "fronts")
_INDICATORS = ("hypervolume", "igd_plus")
Rows = Iterator[dict[str, Any]]


def description(study: Results) -> str:
    dims, budgets = [c.dim for c in study.cases], [c.max_evals for c in study.cases]
    seeds = _span([study.seeds[0], study.seeds[-1]])
    reused = (
        f"{study.reused:,} of the runs are reused from an earlier study." if study.reused else ""
    )
    design = (
        f"{_count(len(study.entrants), 'optimiser')} on {_count(len(dims), 'function')} of "
        f"{_span(dims)} variables; {_count(len(study.seeds), 'run')} (seeds {seeds}) of "
        f"{_span(budgets)} evaluations."
    )
    return " ".join(filter(None, [design, study.placement, reused]))


def views(study: Results) -> list[Results]:
    """The study under each of its measures."""
    return [study] if study.measure == "error" else [study, study.igd_plus]


def _titled(title: str, study: Results) -> str:
    return title if study.measure == "error" else f"{title} by {study.measure}"


def _definition(study: Results) -> str:
    if study.measure == "error":
        return "The error is the best value less the optimum, and counts as 0 below 1e-8."
    if study.by_igd_plus:
        return (
            "IGD+ is the mean distance by which a run's front falls short of each point of the "
            "reference front, with the objectives scaled to that front's range."
        )
    notes = [
        "The gap is 1 − (the hypervolume of a run's feasible points) / (that of the reference "
        "front), and at least 1e-4. The reference point is 1.1 times that front's range."
    ]
    if any(case.n_objectives > MOST_EXACT_OBJECTIVES for case in study.cases):
        notes.append(f"Past {MOST_EXACT_OBJECTIVES} objectives, hypervolume is estimated.")
    if pooled := [case.name for case in study.cases if case.is_pooled]:
        notes.append(f"The reference front is the best of all these runs for {', '.join(pooled)}.")
    return " ".join(notes)


def errors(study: Results) -> Table:
    rows: list[list[str]] = []
    bold = set()
    for i, case in enumerate(study.cases):
        for statistic, values in study.descriptives.items():
            form = ".2e" if case.optimum_known or statistic == "std" else ".6g"
            cells = [_number(value, form) for value in values[i]]
            if statistic in ("mean", "median") and math.isfinite(least := values[i].min()):
                bold |= {(len(rows), 2 + j) for j in np.flatnonzero(values[i] == least).tolist()}
            rows.append([case.name if statistic == "best" else "", statistic, *cells])
        if len(study.entrants) > 1:
            rows.append(["", "test", *(_verdict(study, i, j) for j in range(len(study.entrants)))])
    notes = [_definition(study)]
    if unknown := [case.name for case in study.cases if not case.optimum_known]:
        notes = notes if len(unknown) < len(study.cases) else []
        notes.append(f"With no known optimum, the best value is shown for {', '.join(unknown)}.")
    if np.isposinf(study.errors).any():
        notes.append("A run that failed or found nothing feasible counts as inf.")
    header = ["function", "", *study.optimizers]
    return Table(_titled("Results", study), header, rows, " ".join(notes), 2, bold)


def standing(study: Results) -> Table:
    ranks, p_value = statistics.friedman(study.errors)
    tallies = [
        "/".join(str(np.sum(verdicts == verdict)) for verdict in _VERDICTS)
        for verdicts in study.rank_sums.verdicts.T
    ]
    tallies[study.optimizers.index(study.reference)] = "reference"
    columns = {
        "optimiser": study.optimizers,
        "Friedman rank": [f"{rank:.2f}" for rank in ranks],
        "win/tie/loss": tallies,
    }
    if study.targets_reached is not None:
        columns["targets reached"] = [f"{share:.1%}" for share in study.targets_reached[:, -1]]
    if study.measure == "hypervolume gap":  # finding nothing feasible leaves the whole gap
        means = np.exp(np.log(study.errors.clip(max=1)).mean(axis=(0, 2)))
        columns["geometric mean"] = [f"{mean:.3g}" for mean in means]
    paces = study.field("seconds") / np.maximum(study.field("evaluations"), 1)
    medians = [np.ma.median(np.ma.masked_invalid(pace)) for pace in paces.swapaxes(0, 1)]
    columns["µs/evaluation"] = [
        _number(1e6 * np.ma.filled(m, np.nan).item(), ",.2f") for m in medians
    ]
    columns["compile s"] = [f"{s:.2f}" for s in study.field("compile_seconds").sum(axis=(0, 2))]

    notes = [
        f"Wins, ties and losses are against {study.reference}: a rank-sum test on each function, "
        f"at {statistics.ALPHA} after Holm's correction. Ranks are by median {study.measure}."
    ]
    if not math.isnan(p_value):
        notes.append(f"Friedman's p = {p_value:.2g}.")
    if not statistics.enough_runs(len(study.seeds), len(study.entrants)):
        notes.append("There are too few runs to show a difference, so every result is a tie.")
    rows = list(zip(*columns.values(), strict=True))
    ranked = [rows[j] for j in np.argsort(ranks, kind="stable")]
    return Table(_titled("Standing", study), list(columns), ranked, " ".join(notes))


def failures(study: Results) -> list[Table]:
    """One table, or none if every run gave a result."""
    rows = []
    for j, name in enumerate(study.optimizers):
        for status in ("failed", "infeasible"):
            found = [
                f"{case.name}, seed {seed}: {record.message}"
                for case, row in zip(study.cases, study.records, strict=True)
                for seed, record in zip(study.seeds, row[j], strict=True)
                if record.status == status
            ]
            if found:
                rows.append([name, f"{len(found)} {status}", found[0]])
    header = ["optimiser", "runs", "the first of them"]
    return [Table("Runs with no result", header, rows, labels=3)] if rows else []


def short_runs(study: Results) -> list[Table]:
    """One table, or none if every run spent its budget."""
    budgets = np.array([min(case.max_evals, case.points) for case in study.cases])
    shares = study.field("evaluations") / budgets[:, None, None]
    short = (shares < 1) & (study.field("status") != "failed")
    rows = []
    for j, name in enumerate(study.optimizers):
        if short[:, j].any():
            median = np.median(shares[:, j][short[:, j]])
            rows.append([name, f"{short[:, j].sum()} of {short[:, j].size}", f"{median:.1%}"])
    header = ["optimiser", "runs", "median share of the budget that they used"]
    note = "These stopped by their own rules, so they are compared on fewer evaluations."
    return [Table("Runs that stopped short of the budget", header, rows, note)] if rows else []


def settings(study: Results) -> Table:
    rows = [[entrant.name, entrant.version, entrant.settings] for entrant in study.entrants]
    note = "A setting of None follows the dimension and the budget."
    return Table("Settings", ["optimiser", "version", "settings"], rows, note, labels=3)


def run_rows(study: Results) -> Rows:
    unlisted = _UNLISTED + (_INDICATORS if study.measure == "error" else ("x", "optimum", "value"))
    for i, j, pair in _pairs(study):
        for seed, record in zip(study.seeds, study.records[i][j], strict=True):
            fields = {key: value for key, value in record._asdict().items() if key not in unlisted}
            error = record.value - record.optimum if record.status == "ok" else math.nan
            yield (
                pair
                | {"seed": seed, "max_evals": study.cases[i].max_evals, "error": error}
                | fields
            )


def summary_rows(study: Results) -> Rows:
    for view in views(study):
        measure = {} if view.measure == "error" else {"measure": view.measure}
        for i, j, pair in _pairs(view):
            row = pair | measure | {name: table[i, j] for name, table in view.descriptives.items()}
            yield row | {"verdict": _verdict(view, i, j), "p_holm": view.rank_sums.p_values[i, j]}


def curve_rows(study: Results) -> Rows:
    lower, median, upper = bands(study)
    reached = statistics.targets_reached(study.curves).mean(axis=2)
    for i, j, pair in _pairs(study):
        counts, positions = np.unique(curve_counts(study.cases[i].max_evals), return_index=True)
        for count, k in zip(counts, positions, strict=True):
            has_targets = study.cases[i].optimum_known and study.measure == "error"
            yield pair | {
                "evaluations": count,
                "lower_quartile": lower[i, j, k],
                "median": median[i, j, k],
                "upper_quartile": upper[i, j, k],
                "targets_reached": reached[i, j, k] if has_targets else math.nan,
            }


def bands(study: Results) -> tuple[Any, Any, Any]:
    """The curves' quartiles. The outer two are actual runs, as inf cannot be interpolated."""
    return (
        np.quantile(study.curves, 0.25, axis=2, method="lower"),
        np.median(study.curves, axis=2),
        np.quantile(study.curves, 0.75, axis=2, method="higher"),
    )


def _pairs(study: Results) -> Iterator[tuple[int, int, dict[str, Any]]]:
    for i, case in enumerate(study.cases):
        for j, name in enumerate(study.optimizers):
            yield i, j, {"function": case.name, "dim": case.dim, "optimizer": name}


def _verdict(study: Results, i: int, j: int) -> str:
    is_reference = study.optimizers[j] == study.reference
    return "" if is_reference else _VERDICTS[study.rank_sums.verdicts[i, j]]


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else "0" if value == 0 else format(value, form)


def _span(numbers: list[int]) -> str:
    low, high = min(numbers), max(numbers)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
