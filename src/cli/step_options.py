"""The flags for the steps between a table and its model."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from .pairs import counts, items, read_pairs, span

if TYPE_CHECKING:
    from ..workflows.data.steps import Steps


def _repeated(text: str, metavar: str) -> Any:
    return Option(help=f"{text} It can be repeated.", metavar=metavar)


Limits = Annotated[
    list[str] | None,
    _repeated(
        "Leave out rows outside these. A table has column, lower, upper and any brand column.",
        "NAME=LOW:HIGH|TABLE",
    ),
]
Derive = Annotated[list[str] | None, _repeated("An input computed from others.", "NAME=A*B/C")]
SumAs = Annotated[
    str | None,
    Option(help="Also predict the sum of the targets, or of these.", metavar="NAME[=A,B]"),
]
Separate = Annotated[bool, Option("--separate", help="Fit a model of its own to each target.")]
Stratify = Annotated[str | None, Option(help="Split within each of its values.", metavar="COLUMN")]
Reduce = Annotated[int | None, Option(help="Train on this many k-means centres a stratum.")]
ClusterOn = Annotated[list[str] | None, Option(help="The inputs for k-means.", metavar="A,B")]
Tolerance = Annotated[list[str] | None, _repeated("A target's allowed error.", "NAME=VALUE")]

Select = Annotated[bool, Option("--select", help="Choose inputs as `qevo select` does.")]
Selector = Annotated[
    str | None, Option(help="Test against shuffling, or follow the paper.", metavar="qevo|paper")
]
RankBy = Annotated[list[str] | None, Option(help="Select for these outputs too.", metavar="A,B")]
ColumnGroup = Annotated[list[str] | None, _repeated("Inputs that share a quota.", "NAME=A,B*")]
Quota = Annotated[
    list[str] | None, _repeated("The most inputs from a group for each target.", "[GROUP=]N")
]
Keep = Annotated[list[str] | None, Option(help="Inputs to select regardless.", metavar="A,B")]
Ranges = Annotated[
    Path | None, Option(help="Inputs' allowed ranges, under column, lower, upper.", metavar="TABLE")
]
MaxMic = Annotated[float | None, Option(help="Where near-duplicates begin; 0.9 by default.")]
MaxFeatures = Annotated[int | None, Option(help="The most inputs to select.")]


def steps_from(context: Context) -> "Steps":
    """From whichever of these flags the command has."""
    from ..workflows.data.steps import Steps

    given = {name: value for name, value in context.params.items() if value not in (None, ())}
    plain = ("separate", "stratify", "reduce", "cluster_on", "rank_by")
    selecting = given.get("select") or "selector" in given or context.command.name == "select"
    sum_as, *sum_of = map(str.strip, re.split("[=＝]", given.get("sum_as", ""), maxsplit=1))
    if sum_of and not sum_as:
        raise ValueError("--sum-as takes NAME or NAME=A,B")
    return Steps(
        limits=_limits(context),
        derive=read_pairs("--derive", given.get("derive"), str, commas=True),
        sum_as=sum_as or None,
        sum_of=sum_of,
        selector=_selector(given, bool(selecting)),
        **{name: given[name] for name in plain if name in given},
    )


def _limits(context: Context) -> Any:
    files = limit_files(context)
    texts = [text for text in context.params.get("limits") or () if Path(text) not in files]
    pairs = read_pairs("--limits", texts, span)
    if not files:
        return pairs
    import pandas as pd

    from ..tables.reading.table import read_table
    from ..workflows.data.limits import as_table

    given = [*(read_table(path, row_numbers=True) for path in files), pairs]
    return pd.concat([as_table(limits) for limits in given], ignore_index=True)


def limit_files(context: Context) -> list[Path]:
    """The tables among the --limits."""
    paths = map(Path, context.params.get("limits") or ())
    return [path for path in paths if path.suffix[1:].isalpha()]


def _selector(given: dict[str, Any], wanted: bool) -> Any:
    flags = ("column_group", "quota", "keep", "ranges", "max_mic", "max_features")
    if not wanted:
        if unused := [name for name in flags if name in given]:
            raise ValueError(f"--{unused[0].replace('_', '-')} needs --select")
        return None
    from ..checks import check_name
    from ..models import GreyMICSelector
    from ..tables.reading.table import read_table
    from ..workflows.pipeline.selection import read_ranges

    groups = read_pairs("--column-group", given.get("column_group"), items, commas=True)
    quotas = [text if {"=", "＝"} & set(text) else f"*={text}" for text in given.get("quota", ())]
    quota = read_pairs("--quota", quotas, counts, commas=True)
    common = dict.fromkeys([*groups, "other"], quota.pop("*")) if "*" in quota else {}
    variants: dict[str, Any] = {"qevo": GreyMICSelector, "paper": GreyMICSelector.paper}
    variant = given.get("selector", "qevo")
    check_name("--selector", variant, variants)
    return variants[variant](
        groups=groups,
        quota=common | quota,
        keep=[name for text in given.get("keep", ()) for name in items(text)],
        ranges=read_ranges(read_table(given["ranges"])) if "ranges" in given else None,
        **{name: given[name] for name in ("max_mic", "max_features") if name in given},
    )
