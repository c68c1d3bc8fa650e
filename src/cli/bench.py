"""`qevo bench`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option
from typer.core import TyperCommand

from . import options, terminal
from . import table_options as flags
from .flag_groups import reading, taking
from .pairs import read_settings

_DEFAULT_FOLDER = "qevo-bench"


class ListsAfterOneFlag(TyperCommand):
    """Reads `--optimizers a b` as `--optimizers a --optimizers b`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lists = {flag for option in self.params if option.multiple for flag in option.opts}
        spelt_out: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("--"):
                flag = word.partition("=")[0]
            elif flag in lists and spelt_out[-1] != flag:
                spelt_out.append(flag)
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)


@taking(reading)
def bench(
    context: Context,
    optimizers: Annotated[
        list[str] | None,
        Option(
            help="Names such as irqga, pymoo:de, scipy:de, pycma, mealpy:GWO or random; "
            "'qpso(pop_size=30)'; or FILE.py:NAME. Put LABEL= in front to name one in the tables. "
            "By default auto, irqga, rqga, qpso and pymoo's ga, de and pso; or, with several "
            "objectives, auto, nsga2, irqga and pymoo's nsga2, nsga3, moead and sms.",
            metavar="NAME...",
        ),
    ] = None,
    suite: Annotated[
        str | None,
        Option(
            help="scalable (the default), classic, engineering, bbob, cec2014, cec2017 or cec2022; "
            "or, with several objectives, zdt, dtlz, wfg, constrained or whole-number.",
            metavar="NAME",
        ),
    ] = None,
    functions: Annotated[
        list[str] | None, Option(help="Names from the suites, or FILE.py:NAME.", metavar="NAME...")
    ] = None,
    bounds: Annotated[
        list[str] | None,
        Option(help="For plain functions in files, as in qevo minimize.", metavar="RANGE..."),
    ] = None,
    dim: Annotated[
        list[int] | None,
        Option(help="The number of variables, or several; 10 in the suites.", metavar="N..."),
    ] = None,
    objectives: Annotated[
        int | None, Option(help="How many objectives: of DTLZ and WFG (3), or of your functions.")
    ] = None,
    runs: Annotated[
        int | None, Option(help="For each optimiser and function. By default 8; papers use 30.")
    ] = None,
    max_evals: Annotated[
        list[int] | None,
        Option(help="The budget of objective evaluations, or one for each --dim.", metavar="N..."),
    ] = None,
    reference: Annotated[
        str | None,
        Option(
            help="The proposed method, to test against the others; by default the first.",
            metavar="NAME",
        ),
    ] = None,
    shift: Annotated[
        bool | None, Option(help="Shift the classic functions; on by default.")
    ] = None,
    rotate: Annotated[bool, Option(help="Rotate the classic functions.")] = True,
    study: Annotated[
        str, Option(help="comparison, ablation or centre-bias.", metavar="NAME")
    ] = "comparison",
    switches: Annotated[
        list[str] | None,
        Option(
            help="For an ablation: settings to reverse, or NAME=VALUE. By default, all that "
            "are True.",
            metavar="NAME...",
        ),
    ] = None,
    seed: options.Seed = 0,
    workers: Annotated[
        int | None,
        Option(
            help="How many runs to make at once; -1 for every core. By default every core, except "
            "that a Python function of your own gets one run at a time.",
            callback=options.check_workers,
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="The study's folder. By default a new one: qevo-bench, qevo-bench-2, ..."),
    ] = None,
    table: Annotated[
        Path | None, Option(help="Make training ANFIS on this table a function.", metavar="TABLE")
    ] = None,
    target: Annotated[
        list[str] | None, Option(help="The table's column to predict.", metavar="COLUMN")
    ] = None,
    features: flags.Features = None,
    drop: flags.Drop = None,
    task: flags.Task = None,
    classes: flags.Classes = None,
    real: flags.Real = None,
    settings: flags.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Compare optimisers on test functions, with a report.

    Given the folder of an earlier study as --out, it goes on from the runs that had finished.
    """
    from ..optim.study.entrants import with_label
    from ..workflows.benchmarking import run_study, studies_report, with_bounds
    from ..workflows.minimizing import locating_errors

    if (table is None) != (target is None):
        raise ValueError("--table and --target go together")
    try:
        with (
            _study_folder(out, table) as out,
            terminal.users_code(context),
            locating_errors(
                [*(with_label(one)[1] for one in optimizers or ()), *(functions or ())]
            ),
        ):
            problems = with_bounds(functions or [], bounds, dim, objectives)
            if table is not None:
                from ..workflows.anfis_problem import anfis_function

                data = flags.dataset_from(context, table)
                problems.append(anfis_function(data, **read_settings(settings)))
            studies = run_study(
                study,
                out,
                workers,
                optimizers=optimizers,
                suite=suite,
                functions=problems or None,
                dim=dim,
                n_objectives=objectives,
                runs=runs,
                max_evals=max_evals,
                reference=reference,
                shift=shift,
                rotate=rotate,
                seed=seed,
                switches=switches,
            )
    except OSError as error:
        if out is not None and (found := getattr(error, "qevo_result", None)) is not None:
            terminal.show_result(context, studies_report({out: found}))
        raise
    terminal.deliver(context, studies_report(studies))


@contextmanager
def _study_folder(out: Path | None, table: Path | None) -> Iterator[Path]:
    """`out`, or else a new folder, which is removed again if the study never began."""
    from ..optim.study.journal import fresh_folder

    folder = fresh_folder(_DEFAULT_FOLDER) if out is None else out
    _check_folder(folder, table)
    try:
        yield folder
    except BaseException:
        if out is None:
            with suppress(OSError):
                folder.rmdir()
            if folder.exists():
                advice = "qevo: finished runs are kept; to go on from them, add --out %s"
                logging.getLogger("qevo").warning(advice, folder)
        raise


def _check_folder(out: Path, table: Path | None) -> None:
    """An earlier study's own CSV files could be given as the table, and would be replaced."""
    from ..optim.study.journal import OUTPUTS
    from ..reporting.outputs import same_file

    written = (folder / name for folder in (out, *out.glob("*/")) for name in OUTPUTS)
    if table is not None and any(same_file(path, table) for path in written):
        raise ValueError(f"{table} is a file that this study would write; choose another --out")
