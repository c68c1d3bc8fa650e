"""The flags that the commands on tables share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from .step_options import steps_from
from .terminal import tell

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..workflows.data.dataset import Dataset

TableFile = Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV, Excel or ARFF file.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]

Target = Annotated[list[str], Option(help="The column, or columns, to predict.", metavar="COLUMN")]
Features = Annotated[list[str] | None, Option(help="Use only these inputs.", metavar="A,B")]
Drop = Annotated[list[str] | None, Option(help="Leave these columns out.", metavar="A,B")]
Task = Annotated[
    str | None, Option(help="By default, from the target.", metavar="classify|regress")
]
Classes = Annotated[str | None, Option(help="The classes, safest first.", metavar="A,B,C")]
Rising = Annotated[
    list[str] | None,
    Option(help="Inputs whose rise must never lower the target or its class.", metavar="A,B"),
]
Falling = Annotated[
    list[str] | None,
    Option(help="Inputs whose rise must never raise the target or its class.", metavar="A,B"),
]
Real = Annotated[
    list[float] | None,
    Option(help="A value, such as -999, that is no gap marker and no mistake.", metavar="VALUE"),
]
Group = Annotated[
    str | None,
    Option(help="Rows with one value here stay on one side of a split.", metavar="COLUMN"),
]
Time = Annotated[
    str | None,
    Option(
        help="What puts the rows in time order; found by default. `rows` is oldest first.",
        metavar="COLUMN|rows|none",
    ),
]
AverageRepeats = Annotated[
    bool, Option("--average-repeats", help="Merge rows with identical inputs into their mean.")
]
OutlierSigma = Annotated[
    float | None,
    Option(help="Train on no reading this many deviations from its repeats; 3 if averaged."),
]
MissCost = Annotated[
    float | None, Option(help="The cost of naming too safe a class; other mistakes cost 1.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", help="A parameter of the model. It can be repeated.", metavar="NAME=VALUE"),
]

Sheet = Annotated[str | None, Option(help="A workbook's sheet.", metavar="NAME")]
Header = Annotated[
    int | None, Option(help="The row that names the columns; 0 for none.", metavar="ROW")
]
Decimal = Annotated[str | None, Option(help="The decimal mark.", metavar=".|,")]
Encoding = Annotated[str | None, Option(help="A text file's encoding.", metavar="NAME")]
Missing = Annotated[list[str] | None, Option(help="A cell that marks a gap.", metavar="VALUE")]
TextAsGap = Annotated[bool, Option("--text-as-gap", help="Among numbers, any other cell is a gap.")]
Transpose = Annotated[
    bool, Option("--transpose", help="The table lies on its side, with names in its first column.")
]


def table_from(context: Context, path: Path, numbers: list[str] | None = None) -> "DataFrame":
    """Read a table as the command's reading flags say."""
    from ..tables.metadata import notes_of
    from ..tables.reading.table import read_table

    names = "sheet", "header", "decimal", "encoding", "text_as_gap", "transpose"
    flags = {name: context.params[name] for name in names}
    flags |= {"missing": context.params["missing"] or (), "numbers": numbers}
    table = read_table(path, **flags, row_numbers=True)
    tell(context, *notes_of(table))  # now, as they may explain a later error
    return table


def dataset_from(context: Context, path: Path) -> "Dataset":
    """Read a table, choose its columns as the command's flags say, and tell what was chosen."""
    from ..workflows.data.dataset import prepare

    names = ("features", "drop", "task", "classes", "real", "rising", "falling")
    flags = {k: v for k in names if (v := context.params.get(k))}
    flags |= {
        k: context.params[k]
        for k in ("group", "time", "average_repeats", "outlier_sigma")
        if k in context.params
    }
    if "time" not in context.params:  # a command that holds out no rows has no use for their order
        flags["time"] = "none"
    data = prepare(
        table_from(context, path), context.params["target"], steps=steps_from(context), **flags
    )
    tell(context, data.describe(), *data.notes)
    return data
