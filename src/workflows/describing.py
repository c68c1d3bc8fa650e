"""A model's selected inputs, formula and importances, in words and tables."""

from typing import Any

from ..models.mars.estimator import MARSRegressor
from ..models.mars.formula import held
from ..models.names import input_names, quoted
from ..reporting.table import Table
from .model import TableModel


def as_mars(model: TableModel) -> MARSRegressor:
    if not isinstance(model.estimator_, MARSRegressor):
        raise ValueError(f"only MARS has these plots, and this is {model.estimator_.summary()}")
    return model.estimator_


def formula(model: TableModel, digits: int = 12) -> str:
    """A MARS model's formula, from the table's own columns to every output."""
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


def findings(model: TableModel) -> list[str]:
    """Paragraphs: the selected inputs, the formulas and the importances, where there are any."""
    estimator, parts = model.estimator_, []
    if hasattr(model, "selector_"):
        kept = model.selector_.report_.query("kept").index
        parts.append(f"Selected {len(kept)} of {len(model.selector_.report_)}: {', '.join(kept)}")
    if isinstance(estimator, MARSRegressor):
        used = estimator.importances_.query("nsubsets > 0")
        rows = [[name, str(n), f"{g:.1f}", f"{r:.1f}"] for name, n, g, r, _ in used.itertuples()]
        table = Table("Importance", ["input", "nsubsets", "GCV", "RSS"], rows)
        return [*parts, formula(model), table.to_text()]
    parts += _derivations(model)
    if hasattr(estimator, "feature_importances_"):
        parts.append(_shares(estimator).to_text())
    return parts


def _shares(estimator: Any, most: int = 15) -> Table:
    ranked = sorted(zip(-estimator.feature_importances_, input_names(estimator), strict=True))
    note = f"The top {most} of {len(ranked)}." * (len(ranked) > most)
    rows = [[name, f"{abs(share):.1%}"] for share, name in ranked[:most]]
    return Table("Importance", ["input", "share of the fall in impurity"], rows, note)
