"""How well a classifier's probabilities rank the rows, and whether they come true."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ...numerics.arrays import Flags, Floats, Ints
from ...tables.cells import label_text

_MOST_CURVES = 6
_POINTS = 40
_MOST_BINS, _ROWS_A_BIN = 10, 20


class ClassRows(NamedTuple):
    """Tested rows, with each class as its place among the labels."""

    true: Ints
    named: Ints
    probabilities: Floats
    outside: Flags
    ids: Ints
    """A row that several runs have tested has one number."""

    @classmethod
    def of(cls, rows: pd.DataFrame, target: str, labels: list[Any]) -> Self:
        places = pd.Index(labels)
        true, named = (places.get_indexer(rows[c]) for c in (target, f"predicted {target}"))
        # A class that was absent from training has no column, and no probability.
        probabilities = rows.reindex(columns=[f"P({label_text(label)})" for label in labels])
        outside, ids = rows["outside"].to_numpy(), pd.factorize(rows.index)[0]
        return cls(true, named, probabilities.fillna(0.0).to_numpy(np.float64), outside, ids)

    @property
    def counts(self) -> Ints:
        return np.bincount(self.true, minlength=self.probabilities.shape[1])

    def confusion(self) -> Ints:
        """[true class, class named]"""
        size = self.probabilities.shape[1]
        return np.bincount(self.true * size + self.named, minlength=size**2).reshape(size, size)

    def event(self, classes: Sequence[int]) -> tuple[Flags, Floats]:
        """Whether each row is of one of these classes, and the probability given to that."""
        return np.isin(self.true, classes), self.probabilities[:, list(classes)].sum(axis=1)


def events(counts: Ints, ordered: bool) -> list[list[int]]:
    """The sets of classes that a classifier is asked to detect, with the rarest or worst first.

    Ordered classes give each class or worse. Others give each class; of two, the rarer.
    """
    if ordered:
        return [list(range(k, len(counts))) for k in range(len(counts) - 1, 0, -1)]
    rarest_first = by_frequency(counts)[::-1]
    return [[k] for k in (rarest_first[:1] if len(counts) == 2 else rarest_first)]


def by_frequency(counts: Ints) -> list[int]:
    return np.argsort(-counts, kind="stable").tolist()


def event_name(labels: Sequence[str], classes: Sequence[int]) -> str:
    return labels[classes[0]] if len(classes) == 1 else f"{labels[classes[0]]} or worse"


def auc(happened: Flags, probabilities: Floats) -> float:
    """The area under the ROC curve, as Mann and Whitney's U; NaN if only one kind of row occurs."""
    positives, negatives = happened.sum(), (~happened).sum()
    if not positives * negatives:
        return np.nan
    ranks = pd.Series(probabilities.round(12)).rank().to_numpy()  # sums of ties still tie
    return float((ranks[happened].sum() - positives * (positives + 1) / 2) / positives / negatives)


def mean_auc(rows: ClassRows, wanted: list[list[int]]) -> float:
    return float(pd.Series([auc(*rows.event(classes)) for classes in wanted]).mean())


def curves(rows: ClassRows, labels: list[str], ordered: bool) -> list[dict[str, Any]]:
    """For each event, the points of its ROC, precision-recall and calibration curves."""
    found: list[dict[str, Any]] = []
    for classes in events(rows.counts, ordered):
        happened, probabilities = rows.event(classes)
        if happened.any() and not happened.all() and len(found) < _MOST_CURVES:
            points = _detection(happened, probabilities.round(12))
            points |= _calibration(happened, probabilities, rows.ids)
            rounded = {name: values.round(4).tolist() for name, values in points.items()}
            name, share = event_name(labels, classes), float(happened.mean())
            found.append({"event": name, "share": share, **rounded})
    return found


def _detection(happened: Flags, probabilities: Floats) -> dict[str, np.ndarray]:
    """At falling thresholds, which are spread evenly over the rows of each kind."""
    levels = np.linspace(0, 1, _POINTS // 2 + 1)
    kinds = np.sort(probabilities[happened]), np.sort(probabilities[~happened])
    thresholds = np.unique([np.quantile(own, levels, method="lower") for own in kinds])[::-1]
    caught, false = (len(own) - own.searchsorted(thresholds) for own in kinds)
    return {
        "recall": caught / len(kinds[0]),
        "precision": caught / (caught + false),
        "false alarm rate": false / len(kinds[1]),
    }


def _calibration(happened: Flags, probabilities: Floats, ids: Ints) -> dict[str, np.ndarray]:
    """In bins of about equal counts. Testing a row again adds no evidence, so it counts once."""
    n_rows = ids.max() + 1
    count = min(max(n_rows // _ROWS_A_BIN, 2), _MOST_BINS)
    edges = np.quantile(probabilities, np.arange(1, count) / count)
    bins = pd.DataFrame({"p": probabilities, "y": happened}).groupby(
        edges.searchsorted(probabilities)
    )
    predicted, observed = bins.mean().to_numpy().T
    rows = np.ceil(bins.size().to_numpy() * n_rows / len(ids)).astype(int)
    return {"predicted": predicted, "observed": observed, "rows": rows}
