"""The report of a model, which `qevo fit` and `qevo explain` give, and of one row."""

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..models.separate import SeparateRegressor
from ..notes import WarningNote
from ..reporting.outputs import write_plot
from ..reporting.report import Block, Listing, Part, Plot, Report
from ..reporting.table import Table
from ..tables.cells import label_text
from ..tables.columns import find_column
from .forecasting.explanation import forecaster_report, origin_report
from .pipeline.kinds import kind_of
from .pipeline.table_model import TableModel
from .scoring.reversals import count_reversals, directions_to_check, kept_directions
from .scoring.tables import glossary, score_tables
from .scoring.verdicts import verdict
from .storage.file import is_forecaster, load_for_tables, model_from
from .views.directions import change_tables, reversal_tables, smallest_changes
from .views.intervals import DEFAULT_LEVEL, interval_parts, why_no_intervals, with_intervals
from .views.text import cell_text, formula, importances, main_sections, miss_cost_text, rules


def model_report(model: Any, *, brief: bool = False, rows: pd.DataFrame | None = None) -> Report:
    """The report of a model or its file: its scores, rules or formula, and plots.

    If `brief`, the JSON is `held_out_` and the text has no rules. The plots of each input's
    effect follow some real `rows`: by default the training rows, which only `fit_table` leaves.

    Examples
    --------
    >>> from qevo.workflows import fit_table, model_report, prepare, simulated_outbursts
    >>> model = fit_table(prepare(simulated_outbursts(), "outburst"), "linear", repeats=1)
    >>> report = model_report(model)  # print it, or call report.save("fit.html")
    >>> report.title, report.facts["kind"]
    ('A model of outburst', 'linear')
    """
    if is_forecaster(model := model_from(model)):
        return forecaster_report(model)
    model = load_for_tables(model)
    held_out, summary = model.held_out_, model.estimator_.summary()
    parts: list[Part] = [lambda: _data_check(model), *score_tables(held_out)]
    parts += [*interval_parts(model), lambda: _score_details(model)]
    if held_out:
        summary += ", fitted to every row."
    parts.append(Listing("The model", summary))
    parts += _decision_rule(model)
    parts += reversal_tables(model, held_out.get("reversals"))
    parts += [lambda: _other_reversals(model), *main_sections(model)]
    parts.append(lambda: _model_plots(model, rows))
    parts += [lambda: rules(model)] if brief else rules(model)
    return Report(
        f"A model of {', '.join(model.targets_)}",
        verdict(held_out, next(iter(held_out["models"])))
        if held_out
        else "It has no held-out scores, which `fit_table` makes.",
        [*parts, lambda: [_input_table(model)]],
        held_out if brief else _facts(model),
        held_out.get("notes", []),
        held_out.get("seed"),
    )


def row_report(model: Any, table: pd.DataFrame, number: int | None = None) -> Report:
    """A row's inputs and prediction, and the rules behind it. `number` is its index.

    A forecaster also reads the rows before it, and says how far each input moves its forecast.
    """
    model = model_from(model)
    if number is None and len(table) == 1:
        number = table.index[0]
    if number is None or number not in table.index:
        raise ValueError(
            f"choose a row of data with `number=`, from {table.index[0]} to {table.index[-1]}"
        )
    if is_forecaster(model):
        return origin_report(model, table, number)
    model, row = load_for_tables(model), table.loc[[number]]
    inputs = {one.name: row[find_column(row, one.name)].item() for one in model.inputs_}
    found = model.assess(row)
    if model.labels is None and not why_no_intervals(model, DEFAULT_LEVEL):
        found = with_intervals(found, model, row, DEFAULT_LEVEL)
    assessed = found.to_dict("records")[0]
    facts = {"row": number, "inputs": inputs, "prediction": assessed}
    facts["miss_cost"] = model.labels and model.miss_cost

    *results, _, (_, why) = assessed.items()
    values = [[name, cell_text(value, 8)] for name, value in inputs.items()]
    values += [[n, f"{v:.4f}" if n.startswith("P(") else cell_text(v)] for n, v in results]
    caution = f"OUTSIDE what the model covers: {why}." if why else ""
    parts: list[Part] = [Table(f"Row {number}", ["column", "value"], values, caution)]
    parts += _decision_rule(model)
    explanation = model.estimator_.report_row(model.encode(row))
    facts |= explanation.facts
    parts += explanation.sections
    if len(changes := smallest_changes(model, row)):
        facts["smallest_changes"] = changes
        parts += change_tables(changes, outside=bool(why))
    named = "; ".join(f"{n} is {cell_text(v)}" for n, v in results if n.startswith("predicted "))
    if "low" in assessed and pd.isna(assessed["low"]):
        named += ", with no interval, as the row is too far outside what the model covers"
    elif "low" in assessed:
        low, high = cell_text(assessed["low"]), cell_text(assessed["high"])
        named += f", with a {DEFAULT_LEVEL:.0%} interval from {low} to {high}"
    whole = model_report(model, brief=True, rows=table).unprinted()
    parts += whole.parts
    title, summary = f"Row {number}, explained", f"For this row, the {named}."
    notes = list(whole.notes)
    if why:
        notes.append(WarningNote(f"row {number} is {caution}"))
    return replace(whole, title=title, summary=summary, parts=parts, facts=facts, notes=notes)


def model_files(
    model: Any, name: str, path: Path, **options: Any
) -> dict[Path, Callable[[Path], None]]:
    """What writes one of the estimator's `report_files`, or "effects", which every model has.

    Separate models get a file each, with the target's number and name added to that of `path`.
    """
    if is_forecaster(model):
        raise ValueError(f"a forecaster has no {name} to save; its report has its figures")
    model = load_for_tables(model)

    def write_effects(path: Path) -> None:
        from .views.effects import plot_all_effects

        write_plot(plot_all_effects(model), path)

    owners = {path: model.estimator_}
    if isinstance(model.estimator_, SeparateRegressor) and name != "effects":
        owners = {
            path.with_stem(f"{path.stem}-{number}-{_in_file_name(target)}"): estimator
            for number, (target, estimator) in enumerate(model.estimator_.estimators_.items(), 1)
        }
    files: dict[Path, Callable[[Path], None]] = {}
    for own_path, estimator in owners.items():
        writers = {"effects": write_effects} | estimator.report_files()
        if name not in writers:
            kind, known = kind_of(model.estimator_)[0], ", ".join(writers)
            raise ValueError(f"this {kind} model has no {name} to save; it has only: {known}")
        files[own_path] = partial(writers[name], **options)
    return files


def _in_file_name(text: str) -> str:
    return "_".join(re.findall(r"\w+", text))[:40]


def _decision_rule(model: TableModel) -> list[str]:
    """For classes that have an order, and so a miss."""
    if not (labels := model.labels) or (model.classes is None and isinstance(labels[0], str)):
        return []
    rule = f"{miss_cost_text(model).capitalize()}.\nEach row gets the class of least expected cost."
    if len(labels) == 2:
        threshold = 100 / (1 + model.miss_cost)
        rule += f" That is {label_text(labels[1])!r} from a probability of {threshold:.3g}%."
    return [rule]


def _facts(model: TableModel) -> dict[str, Any]:
    kind, task = kind_of(model.estimator_)
    shares = importances(model.estimator_)
    return {
        "kind": kind,
        "task": task,
        "summary": model.estimator_.summary(),
        "targets": model.targets_,
        "classes": model.labels,
        "miss_cost": model.labels and model.miss_cost,
        "inputs": [asdict(one) for one in (*model.inputs_, *model.derived_)],
        "held_out": model.held_out_ or None,
        "directions": kept_directions(model),
        "rules": model.estimator_.report_rules(),
        "formula": formula(model),
        "importances": None if shares is None else shares.to_dict(),
    }


def _data_check(model: TableModel) -> Iterator[Block]:
    if check := getattr(model, "data_check_", None):
        yield check.table()


def _score_details(model: TableModel) -> Iterator[Block]:
    from .views.plots import score_plots

    if model.held_out_:
        yield glossary(model.held_out_)
        yield from score_plots(model.held_out_, getattr(model, "held_out_rows_", None))


def _other_reversals(model: TableModel) -> list[Table]:
    """Of a model that is not of a hazard, in the directions that its training rows support."""
    if "reversals" in model.held_out_ or not (data := getattr(model, "training_sample_", None)):
        return []
    found = count_reversals(model, data.inputs, directions_to_check(model, data))
    return reversal_tables(model, found)


def _model_plots(model: TableModel, rows: pd.DataFrame | None) -> Iterator[Block]:
    from ..reporting.figures import plot_history
    from .views.clusters import cluster_blocks
    from .views.effects import effect_plots

    if rows is None and hasattr(model, "training_sample_"):
        rows = model.training_sample_.inputs
    yield from effect_plots(model, rows)
    yield from model.estimator_.report_plots()
    yield from cluster_blocks(model)
    if (search := getattr(model.estimator_, "search_", None)) is not None:
        note = "The optimiser's objective in the final fit, on training rows."
        yield Plot("Convergence", plot_history(search.history), note)


def _input_table(model: TableModel) -> Table:
    rows = [
        [one.name, ", ".join(one.categories) or one.formula]
        + ["" if one.categories else cell_text(x) for x in (one.low, one.median, one.high)]
        for one in (*model.inputs_, *model.derived_)
    ]
    values = "values" if any(row[1] for row in rows) else ""
    header = ["input", values, "least", "median", "greatest"]
    note = "In the training rows, without any suspect cells. A row far outside these is flagged."
    return Table("Inputs", header, rows, note, labels=2)
