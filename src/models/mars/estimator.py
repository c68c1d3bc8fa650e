"""`MARSRegressor`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ...checks import check_count, check_number
from ...numerics.jit import Flags, Floats
from ...reporting.outputs import write_plot
from ...reporting.report import Listing, Plot
from ...reporting.table import Table
from ..base import MultiRegressor
from ..coverage import covered_range
from ..shared.folds import forward_folds
from ..shared.names import input_names, quoted, source_columns
from ..shared.stored import AT_LEAST_ONE, StoredArrays
from ..shared.weights import timed_rows
from .formula import held, write_formula
from .forward import MARSSettings, build
from .pruning import Pruning
from .terms import LEFT, LINEAR, Term, as_tables, evaluate, from_tables
from .validation import best_size

MAX_TERMS = 500
_FOLDS = 3
_MAX_CELLS = 2**29  # rows × terms, which is 4 GB
_MAX_CANDIDATES = 2**28  # knots × the terms that they may multiply, which is 7 GB


@dataclass(kw_only=True, eq=False, repr=False)
class MARSRegressor(MultiRegressor):
    """Multivariate adaptive regression splines: a sum of products of hinges, pruned by GCV.

    Several outputs share their terms, and count equally whatever their units. Whole-number sample
    weights count as repeated rows; any others are relative. See docs/guides/mars.md.

    Parameters
    ----------
    max_degree
        The most hinges in a term. 1 gives an additive model.
    max_terms
        The most terms before pruning, with the constant. By default 21, or twice the inputs and
        one, up to 201.
    penalty
        GCV's penalty for a knot, in parameters. By default 2 for degree 1, and otherwise 3.
        If it is given, GCV alone chooses the size, even for rows with `times`.
    min_gain
        The forward pass ends when no pair of hinges adds this much to R².
    min_span, end_span
        The fewest rows between two knots, and beyond the outer ones. By default Friedman's.
    max_knots
        The most values of one input that are tried as knots.
    passes
        The most rounds of growing and pruning. Each starts from the terms that the last one kept.
    saturate
        Hold inputs and outputs within a quarter of their training range past either end.
    n_jobs
        Threads for a large prediction, as in scikit-learn.

    Attributes
    ----------
    terms_ : list of tuple of Factor
    coef_ : array [output, term]
    gcv_, rss_ : float
        With several outputs, each is first scaled to the spread of the first.
    pruning_ : Pruning
        The best subset of each size of the forward pass's terms, with its RSS and GCV.
    importances_ : DataFrame
        Each input's `nsubsets`, `gcv` and `rss`, the most important first.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import MARSRegressor
    >>> X = np.random.default_rng(0).random((120, 2))
    >>> y = np.sin(3 * X[:, 0]) + X[:, 1]
    >>> model = MARSRegressor(max_degree=1).fit(X[:100], y[:100])
    >>> model.score(X[100:], y[100:]) > 0.9
    True
    """

    max_degree: int = 2
    max_terms: int | None = None
    penalty: float | None = None
    min_gain: float = 1e-4
    min_span: int | None = None
    end_span: int | None = None
    max_knots: int = 512
    passes: int = 3
    saturate: bool = True
    n_jobs: int | None = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, times: Any = None, groups: Any = None
    ) -> Self:
        """Grow the terms, then prune them.

        With `times`, a date or number for each row, later rows limit how many terms are kept.

        Rows with one value of `groups` are held out together to measure the intervals.
        """
        X, Y = self._examples(X, y, sample_weight=sample_weight, groups=groups, times=times)
        X, Y, weights, times = timed_rows(X, Y, sample_weight, times)
        if (weights % 1).any():
            weights = weights / weights.mean()
        settings = self._settings(len(X))
        self._cover(X, weights)
        self.output_range_ = np.array([Y.min(axis=0), Y.max(axis=0)])
        _check_spans(np.ptp(self.input_spread_, axis=0), np.ptp(self.output_range_, axis=0))

        shifted = Y - Y[0]  # so that a constant output is exactly 0
        spreads = np.sqrt(np.average((shifted - np.average(shifted, 0, weights)) ** 2, 0, weights))
        spreads[spreads == 0] = 1.0
        scales = spreads / spreads[0]
        if self.penalty is None and (folds := forward_folds(times, _FOLDS)):
            size = best_size(X, shifted / scales, weights, settings, folds)
            settings = settings._replace(max_kept=size)
        terms, self.pruning_, coefficients = build(X, shifted / scales, weights, settings)
        self.forward_shapes_, self.forward_knots_ = as_tables(terms, X.shape[1])
        self.coef_ = coefficients * scales[:, None]
        self.coef_[:, 0] += Y[0]
        self._prepare()
        return self

    def outputs(self, rows: Floats) -> Floats:
        """Predict as [row, output], with no checks."""
        held_inputs, held_outputs = self._limits if self.saturate else self._no_limits
        return evaluate(rows, held_inputs, *self._kept, self.coef_).T.clip(*held_outputs)

    _outputs = outputs

    def formula(self, digits: int = 12) -> str:
        """The model as Python assignments. A name that Python would refuse is in backticks."""
        check_is_fitted(self)
        limits = self._limits if self.saturate else None
        names = input_names(self), self.target_names_
        return write_formula(self.terms_, self.coef_, *names, limits, digits)

    def summary(self) -> str:
        used = set(np.array(source_columns(self))[self._used])
        return (
            f"MARS with {self.pruning_.kept.sum()} term(s) on {len(used)} of "
            f"{self._count_inputs()} input(s), GCV {self.gcv_:.4g}"
        )

    def input_importances(self) -> pd.Series:
        return self.importances_["gcv"].rename("fall in GCV, with the greatest as 100")

    def report_formula(self, indicators: Sequence[str], digits: int) -> str:
        needless = {held(quoted(name), -0.25, 1.25) for name in indicators}  # 0 and 1 are within
        return "\n".join(line for line in self.formula(digits).splitlines() if line not in needless)

    def report_sections(self) -> list[Listing | Table]:
        used = self.importances_.query("nsubsets > 0")
        rows = [[name, str(n), f"{g:.1f}", f"{r:.1f}"] for name, n, g, r, _ in used.itertuples()]
        return [Table("Importance", ["input", "nsubsets", "GCV", "RSS"], rows)]

    def report_plots(self) -> Iterator[Plot]:
        from .plots import plot_gcv  # matplotlib is slow to import

        note = "GCV estimates the squared error on new rows. The size with the least is kept."
        yield Plot("Pruning", plot_gcv(self), note)

    def report_files(self) -> dict[str, Callable[..., None]]:
        from .plots import plot_effects, plot_gcv

        return {
            "gcv": lambda path: write_plot(plot_gcv(self), path),
            "effects": lambda path: write_plot(plot_effects(self), path),  # with the interactions
        }

    @property
    def terms_(self) -> list[Term]:
        """The terms that pruning kept, each a tuple of hinges. The first is the constant."""
        return from_tables(*self._kept)

    @property
    def gcv_(self) -> float:
        """The generalised cross-validation error of the kept terms."""
        return float(self.pruning_.gcv[self.pruning_.best])

    @property
    def rss_(self) -> float:
        """The residual sum of squares of the kept terms."""
        return float(self.pruning_.rss[self.pruning_.best])

    @property
    def importances_(self) -> pd.DataFrame:
        """Each input's `nsubsets`, `gcv` and `rss`, the most important first."""
        found = self.pruning_.importances(self.forward_shapes_ != 0).T
        table = pd.DataFrame(found, input_names(self), ["nsubsets", "gcv", "rss"])
        table = table.astype({"nsubsets": int}).assign(used=self._used)
        return table.sort_values(["nsubsets", "gcv"], ascending=False)

    @property
    def feature_importances_(self) -> Floats:
        """Each input's share of nsubsets."""
        counts = self.pruning_.importances(self.forward_shapes_ != 0)[0]
        return counts / max(counts.sum(), 1)

    @property
    def _used(self) -> Flags:
        return self.pruning_.kept @ (self.forward_shapes_ != 0)

    def _prepare(self) -> None:
        """Work out once what every prediction needs. An unused input makes no row `outside`."""
        kept, infinite = self.pruning_.kept, np.array([[-np.inf], [np.inf]])
        self._kept = self.forward_shapes_[kept], self.forward_knots_[kept]
        self._limits = _held(*self.input_spread_[::2]), _held(*self.output_range_)
        self._no_limits = tuple(ends + infinite for ends in self._limits)
        self.covered_[:, ~self._used] = infinite

    def _settings(self, n_rows: int) -> MARSSettings:
        degree = check_count("max_degree", self.max_degree, 1)
        terms = min(max(2 * self.n_features_in_, 20), 200) + 1
        terms = terms if self.max_terms is None else check_count("max_terms", self.max_terms, 1)
        knots = check_count("max_knots", self.max_knots, 4)
        most = min(MAX_TERMS, _MAX_CELLS // n_rows)
        if degree > 1:
            most = min(most, _MAX_CANDIDATES // (self.n_features_in_ * min(knots, n_rows)))
        if terms > most:
            raise ValueError(
                f"max_terms may be at most {most} with {n_rows:,} rows of "
                f"{self.n_features_in_:,} input(s), not {terms}"
            )
        penalty = min(degree + 1, 3) if self.penalty is None else self.penalty
        min_span, end_span = (
            None if value is None else check_count(name, value, 1)
            for name, value in {"min_span": self.min_span, "end_span": self.end_span}.items()
        )
        return MARSSettings(
            degree,
            terms,
            check_number("penalty", penalty, 0, 1e6),
            check_number("min_gain", self.min_gain, 0, 1),
            min_span,
            end_span,
            knots,
            check_count("passes", self.passes, 1),
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {
            "shapes": self.forward_shapes_,
            "knots": self.forward_knots_,
            "subsets": self.pruning_.subsets,
            "rss": self.pruning_.rss,
            "gcv": self.pruning_.gcv[np.isfinite(self.pruning_.gcv)],
            "coefficients": self.coef_,
            "output_range": self.output_range_,
        }

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        super().check_arrays(stored, n_inputs, n_outputs)
        n_terms = len(stored.integers("shapes", AT_LEAST_ONE, n_inputs, low=LEFT, high=LINEAR))
        stored.array("knots", n_terms, n_inputs)
        subsets = stored.array("subsets", n_terms, n_terms, dtype=bool)
        rss, gcv = stored.array("rss", n_terms), stored.array("gcv", range(n_terms + 1))
        kept = Pruning(subsets, rss, np.append(gcv, np.inf)).kept
        stored.array("coefficients", n_outputs, int(kept.sum()))
        stored.ascending("output_range", 2, n_outputs)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.forward_shapes_, self.forward_knots_ = arrays["shapes"], arrays["knots"]
        size = len(arrays["rss"])
        scores = np.pad(arrays["gcv"], (0, size - len(arrays["gcv"])), constant_values=np.inf)
        self.pruning_ = Pruning(arrays["subsets"], arrays["rss"], scores)
        self.coef_, self.output_range_ = arrays["coefficients"], arrays["output_range"]
        self._prepare()


def _held(low: Floats, high: Floats) -> Floats:
    """The covered range in round numbers, as they are printed with the formula."""
    span = np.where(high > low, high - low, np.abs(high) * 1e-9 + 1e-30)
    unit = 10.0 ** (np.floor(np.log10(span)) - 3)
    return np.round(covered_range(low, high) / unit) * unit


def _check_spans(*spans: Floats) -> None:
    """Products of a few inputs get squared, and must neither overflow nor vanish."""
    for span in np.concatenate(spans):
        if span and not 1e-30 < span < 1e30:
            raise ValueError(f"a column spans {span:g}; rescale it to between 1e-30 and 1e30")
