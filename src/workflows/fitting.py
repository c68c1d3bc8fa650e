"""`qevo fit`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..models.shared.outliers import usual_range
from .data.dataset import Dataset
from .data.splits import cross_validation, hold_out
from .pipeline.kinds import new_estimator
from .pipeline.table_model import TableModel
from .scoring.alarms import miss_warnings
from .scoring.cross_validation import baseline, evaluate
from .scoring.parallel import warm_up
from .scoring.reversals import count_reversals, directions_to_check, is_hazard
from .scoring.scores import Scores
from .scoring.tolerances import check_tolerances, tolerance_scores
from .scoring.verdicts import UNSELECTED, baseline_warnings, selection_warnings
from .views.directions import direction_notes

_SAMPLE = 2000  # rows


def new_model(
    data: Dataset, kind: str, settings: Mapping[str, Any], miss_cost: float = 1.0
) -> TableModel:
    """An unfitted model of this kind, for this table's task and steps."""
    if miss_cost != 1 and data.task != "classify":
        raise ValueError("a miss cost is for classes, and this is a regression")
    if taken := settings.keys() & {"classes", "miss_cost", "random_state"}:
        raise ValueError(
            f"{taken.pop()} has an option of its own: `classes=`, `miss_cost=` or `seed=`"
        )
    estimator = new_estimator(kind, data.task, settings)
    if data.directions:
        if "monotonic_cst" in settings:
            raise ValueError("give directions with `rising=` and `falling=`, or as monotonic_cst")
        if "monotonic_cst" not in estimator.get_params():
            raise ValueError(
                f"the {kind} model cannot keep directions; choose anfis or forest, or leave out "
                "`rising=` and `falling=`"
            )
    directions = data.directions or None
    return TableModel(estimator, data.classes, miss_cost, data.missing, data.steps, directions)


def fit_table(
    data: Dataset,
    kind: str = "anfis",
    settings: Mapping[str, Any] | None = None,
    *,
    miss_cost: float = 1.0,
    tolerances: Mapping[str, float] | None = None,
    folds: int = 5,
    repeats: int | None = None,
    seed: int = 0,
    workers: int = -1,
    progress: bool = False,
) -> TableModel:
    """Cross-validate a model beside the baseline, then fit it to every row.

    The scores are in `held_out_`, and the first run's predictions in `held_out_rows_`, which is
    not saved. A small table is by default split several times over, unless its rows have an order.

    Examples
    --------
    >>> from qevo.workflows import fit_table, prepare, simulated_outbursts
    >>> table = simulated_outbursts()
    >>> data = prepare(table, "outburst", classes=["none", "ordinary", "severe"])
    >>> model = fit_table(data, "anfis", repeats=1)
    >>> list(model.held_out_["models"])
    ['anfis', 'majority class']
    >>> model.predict(table).shape
    (84,)
    """
    model = new_model(data, kind, settings or {}, miss_cost)
    tolerances = check_tolerances(data, tolerances or {})
    if repeats is None:
        repeats = 1 if data.order else min(max(600 // len(data), 1), 10)
    splits = cross_validation(data, folds, repeats, seed)
    scored, rows = {kind: clone(model)} | baseline(data, miss_cost), data.for_training()

    def fit_every_row() -> None:
        model.reseeded(seed).fit(rows.inputs, rows.y, rows.groups, rows.side, rows.times)

    warm_up(getattr(model.estimator, "optimizer", None))
    found = evaluate(scored, data, splits, seed, workers, progress, meanwhile=fit_every_row)
    remarks = list[str]()
    if data.steps.selector is not None:
        unselected = clone(model).set_params(steps=replace(data.steps, selector=None))
        try:
            beside = evaluate(
                {kind + UNSELECTED: unselected}, data, splits, seed, workers, progress
            )
            found = {kind: found.pop(kind), **beside, **found}
        except ValueError as refusal:  # as of more inputs than this model can take
            remarks.append(f"there is no score without selection: {refusal}")
    if data.task == "regress":
        tested = pd.concat(found[kind].runs)
        model.calibrate_on_held_out(tested, data.inputs, data.y, data.groups, data.times)
    model.held_out_ = {
        "method": splits.method,
        "models": {name: evaluation.scores for name, evaluation in found.items()},
    }
    if data.task == "regress":
        measured = pd.DataFrame(data.y).items()
        model.held_out_["ranges"] = {
            name: list(usual_range(y.to_numpy(float))) for name, y in measured
        }
    if tolerances:
        model.held_out_["tolerances"] = tolerance_scores(found[kind].runs, tolerances)
    if data.order and data.order.inferred:
        model.held_out_["shuffled"] = _on_shuffled_rows(scored, data, seed, workers)
    # The page counts any other model's reversals, and draws each model's curves, from these rows.
    model.training_sample_ = data.take(
        np.sort(np.random.default_rng(0).permutation(len(data))[:_SAMPLE])
    )
    reversals = None
    if is_hazard(data):
        reversals = count_reversals(model, data.inputs, directions_to_check(model, data))
        model.held_out_["reversals"] = reversals
    # Kept with the scores, so that a warning about them reaches whoever is sent the model.
    notes = [data.describe(), *data.notes, *remarks, *direction_notes(model, reversals)]
    notes += miss_warnings(model.held_out_, kind)
    notes += baseline_warnings(model.held_out_) + selection_warnings(model.held_out_)
    model.held_out_ |= {"notes": notes, "seed": seed}
    model.held_out_rows_, model.data_check_ = found[kind].runs[0], data.check
    return model


def _on_shuffled_rows(
    models: Mapping[str, TableModel], data: Dataset, seed: int, workers: int
) -> Scores:
    """The scores that hold if the order, which was only inferred, means nothing after all."""
    data = replace(data, order=None)
    found = evaluate(models, data, hold_out(data, 0.2, 1, seed), seed, workers)
    return {name: evaluation.scores for name, evaluation in found.items()}
