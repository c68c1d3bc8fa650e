"""`qevo compare`: several models, scored on the same held-out rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.base import clone

from ..checks import check_count
from ..files import PathLike
from ..models.shared.directions import contradiction
from ..notes import WarningNote
from ..reporting.report import Block, Plot, Report
from ..reporting.spreadsheets import check_row_count
from ..reporting.table import Table
from . import paper_results
from .contenders import POPULATION, new_contenders
from .data import splits as splitting
from .data.dataset import Dataset
from .data.splits import OnReadings, Split
from .data.steps import Steps
from .data.suspects import DataCheck
from .pipeline.table_model import TableModel
from .scoring.alarms import alarm_tables, miss_warnings
from .scoring.cross_validation import HeldOutResults, baseline, evaluate
from .scoring.parallel import on_threads
from .scoring.reversals import count_reversals, is_hazard, supported_directions
from .scoring.tables import class_table, glossary, metrics_table, relative_error_tables
from .scoring.verdicts import UNSELECTED, best_model, verdict
from .views.directions import compared_reversals

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLOCKS = 5  # of rows that have an order
_SELECTED_SHOWN = 20  # or as many as one split kept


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
    iterations: pd.DataFrame
    """The iteration at which each search's curve reaches the final value of each column's."""
    unrounded: pd.DataFrame
    """For each of the paper's classifiers, the errors of its output before that is rounded."""
    notes: list[str]
    seed: int
    check: DataCheck | None = None
    reversals: Mapping[str, Any] = field(default_factory=dict)
    """Each model's, if the table is of a hazard."""
    selected: Sequence[Sequence[str]] = ()
    """For each split, the inputs that a selector chose from its training rows."""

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
        if self.selected:
            found["selected"] = self.selected
            tables.append(self._selection_table())
        if self.reversals:
            found["reversals"] = self.reversals
            tables.insert(0, compared_reversals(self.reversals))
        tables += paper_results.tables(self.iterations, self.unrounded, self.coverage)
        shown = list(scores)[:-1] if by_class is None else by_class
        tables += [class_table(name, scores[name]) for name in shown if "labels" in scores[name]]
        best = best_model(scores, next(iter(next(iter(scores.values()))["metrics"])))
        tables = [*alarm_tables(best, scores[best]), *tables]
        headline = metrics_table(f"Scores on {self.method}", scores)
        traces = {"convergence": self.curves, "coverage": self.coverage}
        traces |= {"iterations": self.iterations, "unrounded": self.unrounded}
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
            else plot_curves(self.curves, POPULATION, title)
        )

    def plot_samples(self) -> "Figure":
        """The first run's measured values by sample, beside the best few models' predictions."""
        from .views.samples import plot_samples

        runs = {name: found.runs[0] for name, found in self.evaluations.items()}
        return plot_samples(runs, self.scores)

    def _data_check(self) -> list[Block]:
        return [self.check.table()] if self.check else []

    def _plots(self) -> Iterator[Block]:
        from .views.curves import compared_curve_plots
        from .views.plots import plot_scores

        note = "Best first. A bar spans a standard deviation either side of the mean."
        yield Plot("The models beside the baseline", plot_scores(self.scores), note)
        note = "The first run's held-out rows, in the table's order, for the best few models."
        yield Plot("Measured and predicted", self.plot_samples(), note)
        yield from compared_curve_plots(self.scores)
        if not self.curves.empty:
            note = "The error on the training rows. A lower one need not mean better predictions."
            yield Plot("Convergence", self.plot(), note)

    def _selection_table(self) -> Table:
        counts = Counter(chain(*self.selected))
        sizes = sorted({len(names) for names in self.selected})
        shown = counts.most_common(max(sizes[-1], _SELECTED_SHOWN))
        rows = [[name, f"{count} of {len(self.selected)}"] for name, count in shown]
        span = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
        note = f"Each split kept {span}, chosen on its own training rows."
        if rest := len(counts) - len(shown):
            note += f" {rest} more were kept no more often than these."
        return Table("Selected inputs", ["input", "splits that kept it"], rows, note)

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
    hold_out: float | None = None,
    ablation: bool = False,
    miss_cost: float = 1.0,
    seed: int = 0,
    workers: int = -1,
    progress: bool = False,
    bound_for: PathLike | None = None,
) -> Comparison:
    """Score each of `models` on held-out rows, in several runs.

    Each run holds out a fresh, stratified fifth of the rows; or, if they have an order, the blocks
    that `fit_table` does. `hold_out` sets that share or, from 1 up, a count, in which a group or a
    set of replicates counts once. With a `test` table or a `test_size`, the held-out rows are
    fixed, and only the seeds differ.

    An `ablation` also scores each model without each of averaging, reduction and selection that
    the data has. Only the training changes: the held-out rows are the same.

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
    runs = check_count("runs", runs, 1)
    splits, method = _splits(data, runs, test, test_size, hold_out, seed)
    ablated = _ablations(contenders, data, splits) if ablation else []
    scored = contenders | baseline(data, miss_cost)
    count = len(scored) + len(ablated) * len(contenders)
    check_row_count(count * sum(len(split.test) for split in splits), bound_for)
    papers = [n for n, m in contenders.items() if getattr(m.estimator, "training", "") == "paper"]
    examine = paper_results.examiners(contenders, data)
    found = evaluate(scored, data, splits, seed, workers, progress, examine)
    trivial = found.popitem()
    for variants, own_splits in ablated:
        found |= evaluate(variants, data, own_splits, seed, workers, progress)
    found.update([trivial])

    notes = [data.describe(), *data.notes]
    with on_threads(workers):
        reversals = _reversals(contenders, data, seed, notes) if is_hazard(data) else {}
    searches = {name: [fit.search for fit in found[name].fits] for name in papers}
    searches = {name: own for name, own in searches.items() if own[0]}
    return Comparison(
        method,
        found,
        paper_results.mean_curves(searches),
        paper_results.coverage(found[papers[0]].fits if papers else []),
        paper_results.iterations_to_reach(searches),
        paper_results.unrounded({name: found[name].fits for name in examine}),
        notes,
        seed,
        data.check,
        reversals,
        [fit.columns for fit in found[next(iter(contenders))].fits if data.steps.selector],
    )


def _ablations(
    models: Mapping[str, TableModel], data: Dataset, splits: Sequence[Split]
) -> list[tuple[dict[str, TableModel], Sequence[Split]]]:
    """For each step that the data has, the models without it and the splits that they take."""
    steps, without = data.steps, dict[str, tuple[Steps, Sequence[Split]]]()
    if data.readings is not None:
        without[" without averaging"] = steps, OnReadings(splits, data.readings)
    if steps.reduce is not None:
        without[" without reduction"] = replace(steps, reduce=None), splits
    if steps.selector is not None:
        without[UNSELECTED] = replace(steps, selector=None), splits
    if not without:
        raise ValueError(
            "`ablation=True` needs a step to leave out: `average_repeats=True`, `reduce=` or "
            "`selector=`"
        )
    return [
        ({name + label: clone(one).set_params(steps=rest) for name, one in models.items()}, own)
        for label, (rest, own) in without.items()
    ]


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
    data: Dataset,
    runs: int,
    test: pd.DataFrame | None,
    test_size: float | None,
    hold_out: float | None,
    seed: int,
) -> tuple[Sequence[Split], str]:
    if sum(way is not None for way in (test, test_size, hold_out)) > 1:
        raise ValueError("give only one of `test=`, `test_size=` and `hold_out=`")
    if hold_out is not None:
        splits = splitting.fresh_hold_out(data, hold_out, runs, seed)
        return splits, splits.method
    if test is not None:
        fixed = splitting.against(data, data.like(test))
        method = f"the same {len(fixed.test)} held-out rows in each run"
        if repeated := len(data) - len(fixed.train):
            method += f", without training on the {repeated} row(s) that they repeat"
        return [fixed._replace(run=run) for run in range(runs)], method
    if data.order is not None:
        if test_size is None:
            splits = splitting.cross_validation(data, _BLOCKS, runs, seed)
        else:
            splits = splitting.hold_out(data, test_size, runs, seed)
        return splits, splits.method
    if test_size is None:
        method = f"a fresh fifth of the {len(data)} rows in each run"
        return splitting.hold_out(data, 0.2, runs, seed), method + data.grouping
    fixed = splitting.hold_out(data, test_size, 1, seed)[0]
    method = f"the same {len(fixed.test)} held-out rows in each run"
    return [fixed._replace(run=run) for run in range(runs)], method + data.grouping
