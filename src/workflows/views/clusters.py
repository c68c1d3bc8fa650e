"""How tight the clusters of `reduce=` are, by their number."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from ...reporting.figures import drawing
from ...reporting.report import Block, Plot
from ...reporting.table import Table
from ..pipeline.table_model import TableModel


def cluster_blocks(model: TableModel) -> Iterator[Block]:
    """None, unless the model was just fitted to cluster centres: a file keeps no rows."""
    if (clustering := getattr(model, "clustering_", None)) is None:
        return
    found = clustering.sums_of_squares()
    rows = [
        [f"{count:,}", f"{centres:,}", f"{squares:.5g}", f"{share:.2%}"]
        for count, centres, squares, share in found.itertuples()
    ]
    header = ["clusters in each stratum", "training rows", "sum of squares", "share of the total"]
    note = "Summed over the strata, with the columns standardised in each. One cluster gives the "
    note += "total. Choose a count past which it falls little."
    title = "Within-cluster sum of squares"
    yield Table(title, header, rows, note, labels=0)
    yield Plot(f"{title}, by the count", _plot(found, clustering.count))


def _plot(found: pd.DataFrame, count: int) -> Figure:
    shown = found["sum of squares"]
    if count > 2:  # one cluster's sum would dwarf the rest
        shown = shown.drop(1)
    with drawing(5, 3.4) as figure:
        axes = figure.add_subplot(xlabel="clusters in each stratum", ylabel="sum of squares")
        axes.plot(shown, "o-", markersize=3)
        axes.plot(count, shown[count], "o", label=f"used: {count:,}")
        axes.set_ylim(bottom=0)
        axes.locator_params("x", integer=True)
        axes.legend()
    return figure
