"""`benchmark`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import Any

from ...checks import check_count, check_name
from ...files import PathLike
from ...reporting.progress import is_wanted, new_progress_bar
from ..functions import SUITES
from ..loading import check_imports_apart
from ..registry import PYMOO_PARETO
from .cases import Case, list_functions, list_sizes, new_cases
from .entrants import check_distinct, name_optimizers, new_entrant
from .indicators import scored_together
from .journal import Journal, Record
from .reuse import reusable, with_constraints
from .runs import Task
from .scheduling import perform_all
from .study import Study

DEFAULT_OPTIMIZERS = ("auto", "irqga", "rqga", "qpso", "pymoo:ga", "pymoo:de", "pymoo:pso")
DEFAULT_FOR_SEVERAL = ("auto", "nsga2", "irqga", *PYMOO_PARETO)
MOST_RUNS = 10**6  # each keeps a curve and a point, in memory


def benchmark(
    optimizers: Any = None,
    *,
    suite: str | None = None,
    functions: Any = None,
    dim: int | Sequence[int] = 10,
    n_objectives: int = 3,
    runs: int = 8,
    max_evals: int | Sequence[int] | None = None,
    seed: int = 0,
    shift: bool = True,
    rotate: bool = True,
    reference: str | None = None,
    workers: int | Executor | None = 1,
    out: PathLike | None = None,
    progress: bool | None = None,
    title: str = "Benchmark",
) -> Study:
    """Run every optimiser on every function, `runs` times, at the same budget, and compare them.

    Parameters
    ----------
    optimizers
        A list, or a dict that names its entries, of: anything that `qevo.minimize` takes as its
        `optimizer`; "scipy:de", "pycma" or "mealpy:NAME"; functions `opt(f, bounds, max_evals,
        seed)` that run their own loop; or "FILE.py:NAME" for any of those. Text may start with a
        label, as in "Ours=my.py:opt". By default, qevo's and pymoo's main ones.
    suite
        "scalable" (the default, unless `functions` is given), "classic", "engineering", "bbob",
        "cec2014", "cec2017" or "cec2022". Or, with several objectives: "zdt", "dtlz", "wfg",
        "constrained" or "whole-number". Runs are then scored by hypervolume and IGD+.
    functions
        Names from the suites, `qevo.optim.functions.Function` objects, pymoo problems, or
        "FILE.py:NAME".
    dim
        The number of variables of those functions that can have any; or a list of such numbers.
    n_objectives
        The number of objectives of DTLZ and WFG.
    max_evals
        Each run's budget, or one for each `dim`. By default 200 a variable, and at least 2,000.
    seed
        Run r uses `seed` + r, both for the optimiser and for the function's instance.
    shift, rotate
        Move the classic functions afresh for each run. Some methods search the centre of the
        bounds first, so an optimum there makes them look better than they are.
    reference
        The proposed method, from whose side the tables give +, = and −. By default the first.
    workers
        Make runs in parallel: a count (-1 for every core), or a `concurrent.futures` executor.
        None, as in `qevo bench`, uses every core where that saves time and is safe.
    out
        A folder for the report and tables. Runs are kept there as they finish, and are not made
        again unless their optimiser, function or budget has changed. The study says how many it
        reused.
    progress
        Show a progress bar. By default, on a terminal.

    Examples
    --------
    >>> import qevo
    >>> study = qevo.benchmark(["qpso", "random"], functions=["sphere"], dim=5, runs=3)
    >>> study.ranks
    {'qpso': 1.0, 'random': 2.0}
    """
    listed = list_functions(suite, functions)
    sizes = list_sizes(dim, max_evals)
    form = {"shift": shift, "rotate": rotate, "n_objectives": n_objectives}
    cases = [case for given in listed for case in new_cases(given, sizes, **form)]
    if optimizers is None:
        is_single = all(case.n_objectives == 1 for case in cases)
        optimizers = DEFAULT_OPTIMIZERS if is_single else DEFAULT_FOR_SEVERAL
    placement = ""
    if any(isinstance(given, str) and given in SUITES["classic"] for given in listed):
        moves = [
            f"{'' if on else 'not '}{word}"
            for on, word in [(shift, "shifted"), (rotate, "rotated")]
        ]
        placement = f"Classic functions are {' and '.join(moves)}."
    return conduct(
        Study, title, optimizers, cases, placement, runs, seed, reference, workers, out, progress
    )


def conduct(
    kind: type[Any],
    title: str,
    optimizers: Any,
    cases: list[Case],
    placement: str,
    runs: int,
    seed: int = 0,
    reference: str | None = None,
    workers: int | Executor | None = 1,
    out: PathLike | None = None,
    progress: bool | None = None,
) -> Any:
    """Make the runs, and return them as a `Study` of this kind."""
    named = name_optimizers(optimizers)
    check_imports_apart([*(given for _, given in named), *(case.source for case in cases)])
    for dim in {case.dim for case in cases} or [0]:
        check_distinct("function", [case.name for case in cases if case.dim == dim])
    fewest, most = (pick(cases, key=lambda case: case.n_objectives) for pick in (min, max))
    if fewest.n_objectives == 1 < most.n_objectives:
        raise ValueError(
            f"{fewest.name} has one objective and {most.name} has {most.n_objectives}, so they are "
            "scored differently: make a study of each kind"
        )
    shared = most.n_objectives if most.n_objectives == fewest.n_objectives else None
    entrants = [new_entrant(name, given, shared) for name, given in named]
    reference = entrants[0].name if reference is None else reference
    check_name("reference", reference, [entrant.name for entrant in entrants])
    first = check_count("seed", seed, 0)
    seeds = range(first, first + check_count("runs", runs, 1))
    if (total := len(seeds) * len(cases) * len(entrants)) > MOST_RUNS:
        raise ValueError(f"this study would make {total:,} runs, and the limit is {MOST_RUNS:,}")

    # With the seeds outermost, slow and quick runs are mixed, so the time left is well estimated.
    tasks = [Task(case, entrant, seed) for seed in seeds for case in cases for entrant in entrants]
    journal = None if out is None else Journal(out)
    reused = {} if journal is None else reusable(tasks, journal.read())
    found = _collect(tasks, reused, workers, journal, progress)
    records = [[[found[Task(c, e, s).key] for s in seeds] for e in entrants] for c in cases]
    records = list(map(scored_together, records))
    if all(found[task.key].status == "failed" for task in tasks):
        raise ValueError(f"every run failed, the first with {found[tasks[0].key].message}")
    study = kind(title, cases, entrants, seeds, records, reference, placement, len(reused))
    if out is not None:
        study.save(out)
    return study


def _collect(
    tasks: Sequence[Task],
    reused: Mapping[str, Record],
    workers: int | Executor | None,
    journal: Journal | None,
    progress: bool | None,
) -> dict[str, Record]:
    found = dict(reused)
    waiting = [task for task in tasks if task.key not in found]
    with ExitStack() as cleanup:
        if journal is not None:
            cleanup.enter_context(journal)
        if bar := cleanup.enter_context(new_progress_bar()) if is_wanted(progress) else None:
            line = bar.add_task("runs", total=len(tasks), completed=len(tasks) - len(waiting))
        finished = perform_all(waiting, workers, None if journal is None else _prepare_report)
        for task, record in cleanup.enter_context(closing(finished)):
            found[task.key] = record
            if journal is not None and record.status != "failed":  # the cause may pass
                journal.append(task.key, with_constraints(task, record))
            if bar:
                bar.advance(line)
    return found


def _prepare_report() -> None:
    from .report import prepare

    prepare()
