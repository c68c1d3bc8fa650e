"""`save` and `load`. docs/model-files.md specifies the format."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..files import PathLike, read_archive, write_archive
from ..models.forecasting.forecaster import RidgeForecaster
from ..models.region import Region
from .forecasting.model import SeriesModel
from .inputs import Input
from .kinds import KINDS, kind_of, new_estimator
from .model import TableModel
from .steps import Steps

FORMAT_VERSION = 1
_NAMES = {"features": "feature_names_in_", "labels": "classes_"}


def save(model: Any, path: PathLike) -> None:
    """Write a fitted qevo model, or a search's best one. The file holds only JSON and numbers."""
    model = getattr(model, "best_estimator_", model)
    estimator, header = model, dict[str, Any]()
    if isinstance(model, TableModel):
        check_is_fitted(model)
        estimator, header["table"] = model.estimator_, _table_steps(model)
    elif isinstance(model, SeriesModel):
        estimator, header["series"] = model.estimator_, model.to_header()
    kind, task = kind_of(estimator)
    check_is_fitted(estimator)
    header |= {
        "written_by": f"qevo {version('qevo')}",
        "kind": kind,
        "task": task,
        "settings": estimator.get_params(deep=False),
        "n_features": estimator.n_features_in_,
        "targets": estimator.target_names_,
        **{key: getattr(estimator, name, None) for key, name in _NAMES.items()},
    }
    region = getattr(model, "region_", None)
    arrays = estimator.to_arrays() | (region.to_arrays() if region else {})
    write_archive(path, "model", FORMAT_VERSION, _as_json(header), arrays)


def load(path: PathLike) -> Any:
    """The model that `save` or `qevo fit` wrote. Loading runs no code from the file."""
    header, arrays = read_archive(path, "model", FORMAT_VERSION)
    if isinstance(kind := header.get("kind"), str) and kind not in KINDS:
        raise ValueError(f"{path} holds a {kind!r} model; upgrade qevo to read it")
    try:
        estimator = _restore_estimator(header, arrays)
        if "series" in header:
            return SeriesModel.from_header(header["series"], estimator)
        model = _restore_table_model(header["table"], estimator) if "table" in header else estimator
        model.region_ = Region.from_arrays(arrays, estimator.n_features_in_)
        return model
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(f"{path} is a damaged model file ({error!r})") from error


def is_forecaster(model: Any) -> bool:
    return isinstance(model, SeriesModel | RidgeForecaster)


def load_for_tables(source: Any) -> TableModel:
    """From a file, or from anything that `save` takes."""
    model = load(source) if isinstance(source, str | os.PathLike) else source
    model = getattr(model, "best_estimator_", model)
    if is_forecaster(model):
        raise ValueError("this model forecasts a series, so only qevo predict can use it")
    return model if isinstance(model, TableModel) else TableModel.around(model)


def _table_steps(model: TableModel) -> dict[str, Any]:
    return {
        "inputs": [asdict(one) for one in model.inputs_],
        "derived": [asdict(one) for one in model.derived_],
        "targets": model.targets_,
        "sum_as": model.steps.sum_as,
        "classes": model.classes,
        "miss_cost": model.miss_cost,
        "missing": model.missing,
        "held_out": model.held_out_,
    }


def _restore_estimator(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    settings = {name: _from_json(value) for name, value in header["settings"].items()}
    estimator = new_estimator(header["kind"], header["task"], settings)
    estimator.n_features_in_, estimator.target_names_ = int(header["n_features"]), header["targets"]
    if header["features"] is not None:
        estimator.feature_names_in_ = np.array(header["features"], object)
    if header["labels"] is not None:
        estimator.classes_ = np.array(header["labels"])
    if not all(
        array.dtype.kind in "fiub" and np.isfinite(array).all() for array in arrays.values()
    ):
        raise ValueError("an array holds something other than finite numbers")
    estimator.from_arrays(arrays)
    return estimator


def _restore_table_model(steps: dict[str, Any], estimator: Any) -> TableModel:
    model = TableModel(clone(estimator), steps["classes"], steps["miss_cost"], steps["missing"])
    model.estimator_, model.inputs_ = estimator, [Input(**one) for one in steps["inputs"]]
    model.derived_ = [Input(**one) for one in steps.get("derived", [])]
    model.columns_ = list(estimator.feature_names_in_)
    every = [name for one in (*model.inputs_, *model.derived_) for name in one.features]
    model.steps = Steps(
        derive={one.name: one.formula for one in model.derived_},
        sum_as=steps.get("sum_as"),
        withheld=[name for name in every if name not in model.columns_],
    )
    model.targets_, model.held_out_ = steps["targets"], steps["held_out"]
    model.assess(pd.DataFrame({one.name: [np.nan] for one in model.inputs_}))  # do the parts fit?
    return model


def _as_json(value: Any) -> Any:
    """A setting that JSON cannot hold, such as an `Optimizer`, is kept as its description."""
    if isinstance(value, np.ndarray | np.generic | pd.Index):
        value = value.tolist()
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value) and list(value) != ["pairs"]:
            return {key: _as_json(item) for key, item in value.items()}
        return {"pairs": _as_json(list(value.items()))}
    if isinstance(value, list | tuple | range):
        return [_as_json(item) for item in value]
    return value if isinstance(value, str | int | float | None) else repr(value)


def _from_json(value: Any) -> Any:
    return dict(value["pairs"]) if isinstance(value, dict) and list(value) == ["pairs"] else value
