"""A study as tables for people, laid out as the field's papers have them."""

import math
from collections.abc import Iterable
from itertools import combinations, pairwise

import numpy as np

from ...numerics.arrays import Floats, Ints
from ...reporting.table import Table
from . import statistics
from .indicators import MOST_EXACT_OBJECTIVES
from .results import Results

_SIGNS = {-1: "+", 0: "=", 1: "−"}  # for a rival's verdict, from the reference's side
_TALLY = "+/=/−"
_MOST_DIGITS = 12
_MOST_ON_ONE_LINE = 4  # optimisers, each with its mean and its deviation


def description(study: Results) -> str:
    dims, budgets = [c.dim for c in study.cases], [c.max_evals for c in study.cases]
    seeds = _span([study.seeds[0], study.seeds[-1]])
    reused = (
        f"{study.reused:,} of the runs are reused from an earlier study." if study.reused else ""
    )
    functions = len({case.name for case in study.cases})
    design = (
        f"{_count(len(study.entrants), 'optimiser')} on {_count(functions, 'function')} of "
        f"{_span(dims)} variables; {_count(len(study.seeds), 'run')} (seeds {seeds}) of "
        f"{_span(budgets)} evaluations."
    )
    return " ".join(filter(None, [design, study.placement, reused]))


def titled(title: str, study: Results) -> str:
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
    if pooled := _distinct(case.name for case in study.cases if case.is_pooled):
        notes.append(f"The reference front is the best of all these runs for {', '.join(pooled)}.")
    return " ".join(notes)


def results(study: Results) -> list[Table]:
    """A table for each measure, and for each dimension if the study has several."""
    return [
        _results(view, positions, titled("Results", view) + suffix)
        for view in study.views
        for suffix, positions in study.by_dimension.items()
    ]


def _results(study: Results, positions: list[int], title: str) -> Table:
    """A row for each optimiser, so that the table is as wide for fifteen of them as for two."""
    rows: list[list[str]] = []
    bold: set[tuple[int, int]] = set()
    has_rivals = len(study.entrants) > 1
    for i in positions:
        columns = [[study.cases[i].name, *[""] * (len(study.entrants) - 1)], study.optimizers]
        for statistic in study.descriptives:
            bold |= {(len(rows) + j, len(columns)) for j in _lowest(study, i, statistic)}
            columns.append(_cells(study, i, statistic))
        if has_rivals:
            verdicts, p_values, _ = (table[i] for table in study.rank_sums)
            columns.append(["" if math.isnan(p) else _p_value(p) for p in p_values])
            columns.append(
                [_SIGNS[v] if p else "" for v, p in zip(verdicts, columns[-1], strict=True)]
            )
        rows += map(list, zip(*columns, strict=True))

    header, notes = ["function", "optimiser", *study.descriptives], _design(study, positions)
    if has_rivals:
        header += ["p", "test"]
        notes += ["The lowest values are in bold.", _meaning_of_signs(study)]
    return Table(title, header, rows, " ".join(notes), 2, bold)


def means(study: Results) -> list[Table]:
    """`results` in brief, for a paper's main text: the optimisers are side by side."""
    return [
        _means(view, positions, titled("Means", view) + suffix)
        for view in study.views
        for suffix, positions in study.by_dimension.items()
    ]


def _means(study: Results, positions: list[int], title: str) -> Table:
    rows: list[list[str]] = []
    bold: set[tuple[int, int]] = set()
    for i in positions:
        bold |= {(len(rows), 1 + j) for j in _lowest(study, i, "mean")}
        name, averages = study.cases[i].name, _cells(study, i, "mean")
        spreads = [f"({cell})" for cell in _cells(study, i, "std")]
        signs = [_SIGNS[verdict] for verdict in study.rank_sums.verdicts[i]]
        signs[study.optimizers.index(study.reference)] = ""
        if len(study.entrants) <= _MOST_ON_ONE_LINE:
            rows.append([name, *_joined(averages, spreads, signs)])
        else:
            rows += [[name, *_joined(averages, signs)], ["", *spreads]]
    notes = ["The mean (and standard deviation) of", *_design(study, positions)]
    if len(study.entrants) > 1:
        ranks = statistics.friedman(study.errors[positions])[0]
        rows.append([_TALLY, *_tallies(study, study.rank_sums.verdicts[positions])])
        rows.append(["Friedman rank", *(f"{rank:.2f}" for rank in ranks)])
        notes.append(f"The lowest means are in bold, and ranks are by median {study.measure}.")
        notes.append(_meaning_of_signs(study, "column"))
    return Table(title, ["function", *study.optimizers], rows, " ".join(notes), 1, bold)


def _joined(*rows: list[str]) -> list[str]:
    return [" ".join(words).rstrip() for words in zip(*rows, strict=True)]


def _design(study: Results, positions: list[int]) -> list[str]:
    """Sentences that say what was run, and what the numbers are."""
    cases = [study.cases[i] for i in positions]
    design = (
        f"{_count(len(study.seeds), 'run')} of {_span([c.max_evals for c in cases])} evaluations, "
        f"in {_span([c.dim for c in cases])} variables."
    )
    notes = [_definition(study)]
    if unknown := [case.name for case in cases if not case.optimum_known]:
        notes = notes if len(unknown) < len(cases) else []
        notes.append(f"With no known optimum, the best value is shown for {', '.join(unknown)}.")
    if np.isposinf(study.errors[positions]).any():
        notes.append("A run that failed or found nothing feasible counts as inf.")
    return [design, *notes]


def _lowest(study: Results, i: int, statistic: str) -> list[int]:
    """The optimisers to put in bold: all whose cell reads as the best one's does."""
    values, cells = study.descriptives[statistic][i], _cells(study, i, statistic)
    if len(cells) == 1 or statistic == "std" or not math.isfinite(values.min()):
        return []
    return [j for j, cell in enumerate(cells) if cell == cells[values.argmin()]]


def _cells(study: Results, i: int, statistic: str) -> list[str]:
    values, means = study.descriptives[statistic][i], study.descriptives["mean"][i]
    if statistic != "std" and not study.cases[i].optimum_known:
        return [_number(value, f"#.{digits_to_tell_apart(means, 6)}g") for value in values]
    digits = digits_to_tell_apart(values, 3, statistics.SOLVED) if statistic == "mean" else 3
    return [_number(value, f".{digits - 1}e") for value in values]


def digits_to_tell_apart(values: Floats, least: int, resolution: float = 0.0) -> int:
    """The fewest significant digits that show each difference above `resolution` and rounding."""
    pairs = [
        (low, high)
        for low, high in pairwise(np.unique(values[np.isfinite(values)]))
        if high - low > max(resolution, 10.0 ** (1 - _MOST_DIGITS) * max(-low, high))
    ]
    for digits in range(least, _MOST_DIGITS):
        if all(f"{low:.{digits}g}" != f"{high:.{digits}g}" for low, high in pairs):
            return digits
    return _MOST_DIGITS


def _p_value(p: float) -> str:
    """Never rounded up to the level that it is below."""
    if p < 0.001:
        return f"{p:.1e}"
    return f"{min(p, statistics.ALPHA - 0.001) if p < statistics.ALPHA else p:.3f}"


def _meaning_of_signs(study: Results, place: str = "row") -> str:
    meaning = (
        f"+ means that {study.reference} is better than the {place}'s optimiser, − that it is "
        "worse, and = that no difference is shown: a two-sided rank-sum test at "
        f"{statistics.ALPHA}, with p after Holm's correction on each function."
    )
    if statistics.enough_runs(len(study.seeds), len(study.entrants)):
        return meaning
    return f"{meaning} There are too few runs for the test to be sure of showing any difference."


def standing(study: Results) -> Table:
    ranks, p_value = statistics.friedman(study.errors)
    columns = {
        "optimiser": study.optimizers,
        "Friedman rank": [f"{rank:.2f}" for rank in ranks],
        _TALLY: _tallies(study, study.rank_sums.verdicts),
    }
    if study.targets_reached is not None:
        columns["targets reached"] = [f"{share:.1%}" for share in study.targets_reached[:, -1]]
    if study.measure == "hypervolume gap":  # finding nothing feasible leaves the whole gap
        means = np.exp(np.log(study.errors.clip(max=1)).mean(axis=(0, 2)))
        columns["geometric mean"] = [f"{mean:#.3g}" for mean in means]
    seconds, evaluations = np.nansum(study.field("seconds"), 2), study.field("evaluations").sum(2)
    paces = np.ma.median(np.ma.masked_equal(evaluations, 0) ** -1.0 * seconds, axis=0)
    columns["µs per evaluation"] = [_number(1e6 * pace, ",.2f") for pace in paces.filled(np.nan)]

    notes = [f"Ranks are by median {study.measure}."]
    if not math.isnan(p_value):
        notes.append(f"Friedman's p = {p_value:.2g}.")
    if len(study.entrants) > 1:
        notes.append(_meaning_of_signs(study))
    return _by_rank(titled("Standing", study), columns, ranks, notes + _duplicates(study))


def standing_by_dimension(study: Results) -> list[Table]:
    """One table, or none if the study has one dimension."""
    if len(study.by_dimension) == 1:
        return []
    columns, notes = {"optimiser": study.optimizers}, []
    for positions in study.by_dimension.values():
        dims = _span([study.cases[i].dim for i in positions])
        ranks, p_value = statistics.friedman(study.errors[positions])
        columns[f"{dims}-D rank"] = [f"{rank:.2f}" for rank in ranks]
        columns[f"{dims}-D {_TALLY}"] = _tallies(study, study.rank_sums.verdicts[positions])
        if not math.isnan(p_value):
            notes.append(f"In {dims}-D, Friedman's p = {p_value:.2g}.")
    title = titled("Standing", study) + " in each dimension"
    return [_by_rank(title, columns, statistics.friedman(study.errors)[0], notes)]


def _by_rank(title: str, columns: dict[str, list[str]], ranks: Floats, notes: list[str]) -> Table:
    rows = list(zip(*columns.values(), strict=True))
    ranked = [rows[j] for j in np.argsort(ranks, kind="stable")]
    return Table(title, list(columns), ranked, " ".join(notes))


def _tallies(study: Results, verdicts: Ints) -> list[str]:
    tallies = ["/".join(str(np.sum(one == kind)) for kind in _SIGNS) for one in verdicts.T]
    tallies[study.optimizers.index(study.reference)] = "reference"
    return tallies


def _duplicates(study: Results) -> list[str]:
    """In an ablation, such a switch does nothing, which is not the same as making no difference."""
    pairs = combinations(zip(study.optimizers, study.curves.swapaxes(0, 1), strict=True), 2)
    same = {
        second: first
        for (first, curves), (second, others) in reversed(list(pairs))
        if np.isfinite(curves).any() and np.array_equal(curves, others)
    }
    return [f"Every run of {name} went exactly as {first}'s did." for name, first in same.items()]


def failures(study: Results) -> list[Table]:
    """One table, or none if every run gave a result."""
    rows = []
    for j, name in enumerate(study.optimizers):
        for status in ("failed", "infeasible"):
            found = [
                f"{function}, seed {seed}: {record.message}"
                for function, row in zip(study.functions, study.records, strict=True)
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
    has_none = any("=None" in entrant.settings for entrant in study.entrants)
    note = "A setting of None follows the dimension and the budget." if has_none else ""
    return Table("Settings", ["optimiser", "version", "settings"], rows, note, labels=3)


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else "0" if value == 0 else format(value, form).rstrip(".")


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _span(numbers: list[int]) -> str:
    low, high = min(numbers), max(numbers)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
