"""`qevo compare`: the outburst paper's experiment, on any table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..checks import check_count
from ..files import PathLike
from ..models.shared.directions import contradiction
from ..notes import WarningNote
from ..reporting.report import Block, Plot, Report
from ..reporting.spreadsheets import check_row_count
from ..reporting.table import Table
from .contenders import new_contenders
from .data.dataset import Dataset
from .data.splits import Split, against, cross_validation, hold_out
from .data.suspects import DataCheck
from .pipeline.table_model import TableModel
from .scoring.alarms import alarm_tables, miss_warnings
from .scoring.cross_validation import HeldOutResults, baseline, evaluate
from .scoring.reversals import count_reversals, is_hazard, supported_directions
from .scoring.tables import class_table, glossary, metrics_table, relative_error_tables
from .scoring.verdicts import best_model, verdict
from .views.directions import compared_reversals

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLOCKS = 5  # of rows that have an order


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found: each model's held-out scores and predictions."""

    method: str
    """How the rows were split."""
    evaluations: dict[str, HeldOutResults]
    curves: pd.DataFrame
    """Each of the paper's searches' mean best training MSE, by the evaluations made."""
    coverage: pd.DataFrame
    """The rule counts that the paper's models considered, with their thresholds and errors."""
    notes: list[str]
    seed: int
    check: DataCheck | None = None
    reversals: Mapping[str, Any] = field(default_factory=dict)
    """Each model's, if the table is of a hazard."""

    @property
    def scores(self) -> dict[str, Any]:
        """Each model's held-out scores, and last the baseline's."""
        return {name: found.scores for name, found in self.evaluations.items()}

    def report(self, by_class: Sequence[str] | None = None) -> Report:
        """The result as text, JSON or a page.

        `by_class` names the models whose confusion matrices are wanted; by default all.
        """
        scores = self.scores
        found: dict[str, Any] = {"method": self.method, "models": scores}
        tables = relative_error_tables(scores)
        if not tables or not self.curves.empty:
            tables.append(self._training_table())
        if self.reversals:
            found["reversals"] = self.reversals
            tables.insert(0, compared_reversals(self.reversals))
        if len(self.coverage) > 1:
            tables.append(self._coverage_table())
        shown = list(scores)[:-1] if by_class is None else by_class
        tables += [class_table(name, scores[name]) for name in shown if "labels" in scores[name]]
        best = best_model(scores, next(iter(next(iter(scores.values()))["metrics"])))
        tables = [*alarm_tables(best, scores[best]), *tables]
        headline = metrics_table(f"Scores on {self.method}", scores)
        traces = {"convergence": self.curves, "coverage": self.coverage}
        summary = verdict(found)
        if len(scores) > 2:
            summary += " The best score of several tends to be optimistic."
        return Report(
            f"Models of {', '.join(next(iter(scores.values()))['metrics'])}, compared",
            summary,
            [self._data_check, headline, lambda: [glossary(found)], self._plots, *tables],
            found | {key: trace.reset_index().to_dict("list") for key, trace in traces.items()},
            [*self.notes, *miss_warnings(found, best)],
            self.seed,
        )

    def predictions(self) -> pd.DataFrame:
        """A line for each model, run and tested row."""
        runs = {
            (name, run): rows
            for name, found in self.evaluations.items()
            for run, rows in enumerate(found.runs, 1)
        }
        return pd.concat(runs, names=["model", "run", "row"]).reset_index(allow_duplicates=True)

    def plot(self, title: str = "") -> "Figure":
        """The mean convergence curves; or the scores, if no model searches as the paper does."""
        from .views.plots import plot_curves, plot_scores

        return (
            plot_scores(self.scores, title)
            if self.curves.empty
            else plot_curves(self.curves, title)
        )

    def _data_check(self) -> list[Block]:
        return [self.check.table()] if self.check else []

    def _plots(self) -> Iterator[Block]:
        from .views.curves import compared_curve_plots
        from .views.plots import plot_scores

        note = "Best first. A bar spans a standard deviation either side of the mean."
        yield Plot("The models beside the baseline", plot_scores(self.scores), note)
        yield from compared_curve_plots(self.scores)
        if not self.curves.empty:
            note = "The error on the training rows. A lower one need not mean better predictions."
            yield Plot("Convergence", self.plot(), note)

    def _coverage_table(self) -> Table:
        rows = [[str(n), f"{t:.3g}", f"{e:.4g}"] for n, t, e in self.coverage.itertuples()]
        note = "Medians over the runs. Each run chooses by this error, inside its training rows."
        header = ["rules", "coverage threshold", "validation MSE"]
        return Table("Rules by coverage", header, rows, note, labels=0)

    def _training_table(self) -> Table:
        rows = []
        for name, found in list(self.evaluations.items())[:-1]:
            error = ""
            if name in self.curves:
                ends = pd.Series([fit.search.fun for fit in found.fits])
                error = f"{ends.mean():.4f}"
                if len(ends) > 1:
                    error += f" ± {ends.sem():.4f}"
            rows.append([name, error, f"{found.scores['seconds']:.3f}"])
        note = ""
        if not self.curves.empty:
            note = f"Mean ± standard error. Every search starts at {self.curves.iloc[0, 0]:.4f}."
        return Table("Training", ["model", "training MSE", "seconds per fit"], rows, note)


def compare(
    data: Dataset,
    models: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    *,
    runs: int | None = None,
    test: pd.DataFrame | None = None,
    test_size: float | None = None,
    miss_cost: float = 1.0,
    seed: int = 0,
    workers: int = 1,
    progress: bool = False,
    bound_for: PathLike | None = None,
) -> Comparison:
    """Score each of `models` on held-out rows, in several runs.

    Each run holds out a fresh, stratified fifth of the rows; or, if they have an order, the blocks
    that `fit_table` does. With a `test` table or a `test_size`, the held-out rows are fixed, as in
    the paper, and only the seeds differ.

    A setting such as "forest.n_estimators" goes to the model that it names. A bare name goes to
    the paper's ANFIS models or, if none of them takes it, to every model that does. If the
    `predictions` are `bound_for` a workbook that cannot hold them, that is refused at once.

    Examples
    --------
    >>> from qevo.workflows import compare, prepare, simulated_outbursts
    >>> data = prepare(simulated_outbursts(), "outburst")
    >>> found = compare(data, ["forest", "tree"], {"forest.n_estimators": 20}, runs=3)
    >>> list(found.scores)
    ['forest', 'tree', 'majority class']
    """
    contenders = new_contenders(data, models, settings or {}, miss_cost)
    if runs is None:  # a large table's scores vary little, and its fits take long
        runs = min(max(30_000 // len(data), 3), 30)
        if data.order is not None and test is None and test_size is None:
            runs = max(runs // _BLOCKS, 1)  # since each run fits once a block
    splits, method = _splits(data, check_count("runs", runs, 1), test, test_size, seed)
    compared, contenders = contenders, contenders | baseline(data, miss_cost)
    check_row_count(len(contenders) * sum(len(split.test) for split in splits), bound_for)
    found = evaluate(contenders, data, splits, seed, workers, progress)

    papers = [n for n, m in contenders.items() if getattr(m.estimator, "training", "") == "paper"]
    curves = {name: _mean_curve(found[name]) for name in papers if found[name].fits[0].search}
    trials = [trial for name in papers[:1] for fit in found[name].fits for trial in fit.trials]
    coverage = pd.DataFrame(
        [(t.n_rules, t.coverage, t.error) for t in trials], columns=["rules", "threshold", "error"]
    )
    coverage = coverage.dropna().groupby("rules").median()
    notes = [data.describe(), *data.notes]
    reversals = _reversals(compared, data, seed, notes) if is_hazard(data) else {}
    traces = pd.DataFrame(curves), coverage
    return Comparison(method, found, *traces, notes, seed, data.check, reversals)


def _reversals(
    models: Mapping[str, TableModel], data: Dataset, seed: int, notes: list[str]
) -> dict[str, Any]:
    """Of each model, fitted to every row, in the user's directions or else those of the rows."""
    if not (directions := data.directions or supported_directions(data)):
        return {}
    rows, found, contradicted = data.for_training(), {}, list[str]()
    for name, model in models.items():
        model.reseeded(seed).fit(rows.inputs, rows.y, rows.groups, rows.side, rows.times)
        found[name] = count_reversals(model, data.inputs, directions)
        contradicted = contradicted or getattr(model.estimator_, "contradicted_", [])
    if contradicted:
        notes.append(WarningNote(contradiction(contradicted)))
    return {name: counts for name, counts in found.items() if counts}


def _splits(
    data: Dataset, runs: int, test: pd.DataFrame | None, test_size: float | None, seed: int
) -> tuple[Sequence[Split], str]:
    if test is not None and test_size is not None:
        raise ValueError("give a test table or a test size, not both")
    if test is not None:
        fixed = against(data, data.like(test))
        method = f"the same {len(fixed.test)} held-out rows in each run"
        if repeated := len(data) - len(fixed.train):
            method += f", without training on the {repeated} row(s) that they repeat"
        return [fixed._replace(run=run) for run in range(runs)], method
    if data.order is not None:
        if test_size is None:
            splits = cross_validation(data, _BLOCKS, runs, seed)
        else:
            splits = hold_out(data, test_size, runs, seed)
        return splits, splits.method
    if test_size is None:
        method = f"a fresh fifth of the {len(data)} rows in each run"
        return hold_out(data, 0.2, runs, seed), method + data.grouping
    fixed = hold_out(data, test_size, 1, seed)[0]
    method = f"the same {len(fixed.test)} held-out rows in each run"
    return [fixed._replace(run=run) for run in range(runs)], method + data.grouping


def _mean_curve(found: HeldOutResults) -> pd.Series:
    searches = [fit.search for fit in found.fits]
    counts = np.unique(np.linspace(1, searches[0].nfev, 83).round().astype(int))
    best = np.mean([search.history.at(counts) for search in searches], axis=0)
    return pd.Series(best, pd.Index(counts, name="evaluations"))
