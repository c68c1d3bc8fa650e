"""A model's selected inputs, rules, formula and importances, in words and tables."""

from typing import Any

import pandas as pd

from ... import fuzzy
from ...models.shared.names import input_names, quoted
from ...reporting.report import Listing
from ...reporting.table import Table
from ...reporting.text import number_text
from ..pipeline.kinds import kind_of
from ..pipeline.table_model import TableModel

_MOST_IMPORTANCES = 15


def is_a(kind: str, model: TableModel) -> bool:
    return kind_of(model.estimator_)[0] == kind


def as_mars(model: TableModel) -> Any:
    if not is_a("mars", model):
        raise ValueError(f"only MARS has these plots, and this is {model.estimator_.summary()}")
    return model.estimator_


def formula(model: TableModel, digits: int = 12) -> str:
    """A MARS model's formula, from the table's own columns to every output."""
    from ...models.mars.formula import held

    mars = as_mars(model)
    lines = _derivations(model)
    flags = [quoted(name) for one in model.inputs_ if one.categories for name in one.features]
    if flags:
        lines.append("# `A=b` is 1 where column A holds b, and otherwise 0")
    idle = {held(flag, -0.25, 1.25) for flag in flags}  # which 0 and 1 are always within
    lines += [line for line in mars.formula(digits).splitlines() if line not in idle]
    if (total := model.steps.sum_as) is not None:
        lines.append(f"{quoted(total)} = {' + '.join(map(quoted, mars.target_names_))}")
    return "\n".join(lines)


def _derivations(model: TableModel) -> list[str]:
    return [f"{quoted(one.name)} = {one.formula}" for one in model.derived_]


def rules(model: TableModel) -> list[Listing]:
    return [Listing("Rules", fuzzy.describe_rules(model))] if is_a("anfis", model) else []


def workings(model: TableModel) -> list[Listing | Table]:
    return [*findings(model), *rules(model)]


def findings(model: TableModel) -> list[Listing | Table]:
    """The selected inputs, the formulas and the importances, where there are any."""
    found: list[Listing | Table] = []
    if hasattr(model, "selector_"):
        kept = model.selector_.report_.query("kept").index
        listed = f"Selected {len(kept)} of {len(model.selector_.report_)}: {', '.join(kept)}"
        found.append(Listing("Selected inputs", listed))
    if is_a("mars", model):
        used = model.estimator_.importances_.query("nsubsets > 0")
        rows = [[name, str(n), f"{g:.1f}", f"{r:.1f}"] for name, n, g, r, _ in used.itertuples()]
        table = Table("Importance", ["input", "nsubsets", "GCV", "RSS"], rows)
        return [*found, Listing("Formula", formula(model)), table]
    if model.derived_:
        found.append(Listing("Derived inputs", "\n".join(_derivations(model))))
    if (shares := importances(model.estimator_)) is not None:
        rows = [[name, f"{share:.1%}"] for name, share in shares.head(_MOST_IMPORTANCES).items()]
        note = f"The top {len(rows)} of {len(shares)}." * (len(shares) > len(rows))
        found.append(Table("Importance", ["input", str(shares.name)], rows, note))
    return found


def importances(estimator: Any) -> pd.Series | None:
    """The estimator's own measure, if it has one, which names the series. The greatest is first."""
    if hasattr(estimator, "importances_"):
        found = estimator.importances_.iloc[:, 1].rename("fall in GCV, with the greatest as 100")
    elif hasattr(estimator, "feature_importances_"):
        name = "share of the fall in impurity"
        found = pd.Series(estimator.feature_importances_, input_names(estimator), name=name)
    else:
        return None
    return found.sort_values(ascending=False, kind="stable")


def cell_text(value: object, digits: int = 6) -> str:
    if pd.isna(value):
        return ""
    return number_text(value, digits) if isinstance(value, float) else str(value)
