"""`save` and `load`. docs/reference/file-formats.md specifies the format."""

import os
import warnings
from collections.abc import Collection, Mapping
from dataclasses import asdict
from importlib.metadata import version
from numbers import Real
from typing import Any

import msgspec
import numpy as np
from sklearn.utils.validation import check_is_fitted

from ...files import PathLike, read_archive, write_archive
from ...models.base import Estimator, Storable
from ...models.separate import SeparateRegressor
from ...models.shared.conformal import ErrorModel
from ...models.shared.names import input_names
from ...models.shared.region import Region
from ...models.shared.stored import StoredArrays
from ...notes import parse_note
from ..data.steps import Steps
from ..forecasting.series_model import SeriesModel
from ..pipeline.kinds import is_known, kind_of, new_estimator
from ..pipeline.table_model import TableModel, without_decision_settings
from .header import Header, SeriesHeader, TableHeader, check_order

FORMAT_VERSION = 2

_RESTORE_ERRORS = (ValueError, TypeError, OverflowError, RecursionError, msgspec.ValidationError)


class TrainingRowsWarning(UserWarning):
    """A model's method needs training rows, so they can be read back from its file."""


def save(model: Any, path: PathLike) -> None:
    """Write a fitted qevo model, or a search's best one. The file holds only JSON and numbers.

    It holds no training row, unless the method needs them. A `TrainingRowsWarning` then says so.

    Examples
    --------
    >>> import numpy as np, qevo
    >>> from qevo.models import MARSRegressor
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> qevo.save(MARSRegressor().fit(X, 2 * X[:, 0]), "line.qevo")
    >>> qevo.load("line.qevo").predict([[0.25]]).round(3)
    array([0.5])
    """
    estimator = model = _best_of(model)
    header: dict[str, Any] = {}
    if isinstance(model, TableModel):
        check_is_fitted(model)
        estimator, header["table"] = model.estimator_, _table_header(model)
    elif isinstance(model, SeriesModel):
        estimator, header["series"] = model.estimator_, _series_header(model)
    kind, task = kind_of(estimator)
    unfitted = estimator.estimator if isinstance(estimator, SeparateRegressor) else estimator
    check_is_fitted(estimator)
    labels = getattr(estimator, "classes_", None)
    if labels is not None and labels.dtype.kind not in "biufUO":
        raise ValueError(f"labels of type {labels.dtype} cannot be saved; use text or numbers")
    header |= {
        "written_by": f"qevo {version('qevo')}",
        "kind": kind,
        "task": task,
        "settings": unfitted.get_params(deep=False),
        "n_features": estimator.n_features_in_,
        "features": getattr(estimator, "feature_names_in_", None),
        "targets": estimator.target_names_,
        "labels": labels,
    }
    header, region = _as_json(header), getattr(model, "region_", None)
    arrays = estimator.to_arrays() | (region.to_arrays() if region else {})
    for k, errors in enumerate(model.error_models() if task == "regress" else []):
        arrays |= {f"errors.{k}.{name}": array for name, array in errors.to_arrays().items()}
    try:
        _restore(header, arrays)
    except _RESTORE_ERRORS as error:
        raise ValueError(f"this model cannot be saved, as it would not load: {error}") from error
    write_archive(path, "model", FORMAT_VERSION, header, arrays)
    if reason := estimator.training_rows_kept():
        text = f"{path} gives training rows away, so share it only as you would the table: {reason}"
        warnings.warn(text, TrainingRowsWarning, stacklevel=2)


def load(path: PathLike) -> Any:
    """The model that `save` or `qevo fit` wrote. Loading runs no code from the file.

    Examples
    --------
    >>> import qevo
    >>> from qevo.workflows import fit_table, prepare, simulated_outbursts
    >>> table = simulated_outbursts()
    >>> qevo.save(fit_table(prepare(table, "outburst"), repeats=1), "outburst.qevo")
    >>> qevo.load("outburst.qevo").labels
    ['none', 'ordinary', 'severe']
    """
    header, arrays = read_archive(path, "model", FORMAT_VERSION)
    if isinstance(kind := header.get("kind"), str) and not is_known(kind):
        raise ValueError(
            f"{path} holds a {kind!r:.40} model; upgrade qevo, or install the plug-in that wrote it"
        )
    try:
        return _restore(header, _from_format_1(arrays) if header["version"] == 1 else arrays)
    except _RESTORE_ERRORS as error:
        raise ValueError(f"{path} is a damaged qevo model ({error!s:.200})") from error


def _from_format_1(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """It did not set outliers aside, so an input's usual range is its whole range."""
    return arrays | {
        name.replace("input_spread", "usual_range"): np.atleast_1d(spread)[::2]
        for name, spread in arrays.items()
        if name.endswith("input_spread")
    }


def is_forecaster(model: Any) -> bool:
    """Whether the model forecasts a series, and so cannot predict a table's rows one by one."""
    return isinstance(model, SeriesModel | Storable) and not isinstance(model, Estimator)


def model_from(source: Any) -> Any:
    """From a file, or from anything that `save` takes."""
    return load(source) if isinstance(source, str | os.PathLike) else _best_of(source)


def load_for_tables(source: Any) -> TableModel:
    """As `model_from`, but ready for a table's rows."""
    if is_forecaster(model := model_from(source)):
        raise ValueError(
            "this model forecasts a series, so it cannot take single rows; see `predict_table`"
        )
    return model if isinstance(model, TableModel) else TableModel.around(model)


def _best_of(model: Any) -> Any:
    while hasattr(model, "refit"):
        if not hasattr(model, "best_estimator_"):
            raise ValueError("this search has no best estimator: fit it, with refit=True")
        model = model.best_estimator_
    return model


def _table_header(model: TableModel) -> dict[str, Any]:
    return {
        "inputs": [asdict(one) for one in model.inputs_],
        "derived": [asdict(one) for one in model.derived_],
        "targets": model.targets_,
        "sum_as": model.steps.sum_as,
        "sum_of": list(model.steps.sum_of),
        "separate": isinstance(model.estimator_, SeparateRegressor),
        "classes": model.classes,
        "miss_cost": model.miss_cost,
        "missing": model.missing,
        "held_out": model.held_out_,
    }


def _series_header(model: SeriesModel) -> dict[str, Any]:
    return {
        "clock": asdict(model.clock),
        "inputs": [asdict(one) for one in model.inputs],
        "target": asdict(model.target),
        "missing": model.missing,
        "margins": model.margins,
        "level": model.level,
        "trained_until": model.trained_until,
        "held_out": model.held_out_,
    }


def _restore(plain: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    header = msgspec.convert(_from_json(plain), Header)
    estimator = new_estimator(header.kind, header.task, header.settings)
    if header.table and header.table.separate:
        estimator = SeparateRegressor(estimator)
    stored = StoredArrays(arrays)
    estimator.check_arrays(stored, header.n_features, len(header.labels or header.targets))
    if header.task == "regress":
        Region.check_arrays(stored, header.n_features)
        errors = _error_models(stored, header)
    arrays = stored.all_checked()
    estimator.n_features_in_, estimator.target_names_ = header.n_features, header.targets
    if header.features is not None:
        estimator.feature_names_in_ = np.array(header.features, object)
    if labels := header.labels:
        estimator.classes_ = np.array(labels, object if isinstance(labels[0], str) else None)
        check_order(labels, header.settings.get("classes"), header.settings.get("miss_cost", 1))
    estimator.from_arrays(arrays)
    if header.series:
        return _series_model(header.series, estimator)
    model = _table_model(header.table, estimator) if header.table else estimator
    model.region_ = Region.from_arrays(arrays, holds_rows=plain.get("version") == 1)
    if header.task == "regress":
        model.set_error_models(errors)
    return model


def _error_models(stored: StoredArrays, header: Header) -> list[ErrorModel]:
    """One for each target, or none."""
    if "errors.0.scores" not in stored:
        return []
    targets = (header.table or header).targets
    return [
        ErrorModel.from_stored(stored.under(f"errors.{k}."), header.n_features)
        for k in range(len(targets))
    ]


def _table_model(table: TableHeader, estimator: Any) -> TableModel:
    columns = list(estimator.feature_names_in_)
    taken = set(columns)
    steps = Steps(
        derive={one.name: one.formula for one in table.derived},
        sum_as=table.sum_as,
        sum_of=table.sum_of,
        separate=table.separate,
        withheld=[name for name in table.features if name not in taken],
    )
    cost = table.miss_cost or 1.0
    unfitted = without_decision_settings(estimator.estimator if table.separate else estimator)
    model = TableModel(unfitted, table.classes, cost, table.missing, steps)
    model.estimator_, model.inputs_, model.derived_ = estimator, table.inputs, table.derived
    model.columns_, model.targets_, model.held_out_ = columns, table.targets, table.held_out
    if "notes" in table.held_out:
        model.held_out_["notes"] = [parse_note(text) for text in table.held_out["notes"]]
    return model


def _series_model(series: SeriesHeader, estimator: Any) -> SeriesModel:
    names, given = input_names(estimator), {name for one in series.inputs for name in one.features}
    if not {names[j] for j in estimator.channels_.columns} <= given:
        raise ValueError("the forecaster takes a feature that no input gives")
    if len(series.margins) not in (0, len(estimator.steps_)):
        raise ValueError("the intervals do not fit the steps")
    parts = msgspec.structs.asdict(series)
    return SeriesModel(estimator, held_out_=parts.pop("held_out"), **parts)


def _as_json(value: Any) -> Any:
    """A setting that JSON cannot hold, such as an `Optimizer`, is kept as its description."""
    if hasattr(value, "tolist"):  # NumPy's and pandas's arrays and numbers
        value = value.tolist()
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value) and list(value) != ["pairs"]:
            return {str(key): _as_json(item) for key, item in value.items()}
        return {"pairs": _as_json(list(value.items()))}
    return [_as_json(item) for item in value] if isinstance(value, Collection) else repr(value)


def _from_json(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    items = value["pairs"] if list(value) == ["pairs"] else value.items()
    return {key: _from_json(item) for key, item in items}
