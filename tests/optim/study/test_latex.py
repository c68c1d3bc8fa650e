import re
import shutil
import subprocess

import numpy as np
import pytest

from qevo.optim import Study
from qevo.optim.functions import Function
from qevo.optim.study import tables
from qevo.optim.study.cases import new_case
from qevo.optim.study.entrants import new_entrant
from qevo.optim.study.journal import CURVE_POINTS, Record
from qevo.optim.study.ready import CentreBias
from qevo.reporting.latex import as_latex

TEMPLATES = [
    "{article}",
    "[journal]{IEEEtran}",
    "[review,12pt]{elsarticle}",
    "[5p,twocolumn]{elsarticle}",
]
LABELS = [
    "irqga(pop_size=30, gauss_cauchy=False, latin_hypercube=False)",
    r"[\input{x}] 50% & $5 #1 ~^ <a|b> --\"*",
    "改进的灰狼算法",
    "α-DE, Müller's (µ+λ)-ES",
    "C:\\Users\\someone\\experiments\\second_attempt\\WWWWWWWWWWWWWWWWWWWWWWWWWWWWWW.py:opt",
    *[
        "auto",
        "mealpy:GWO",
        "mealpy:WOA",
        "pycma",
        "pymoo:de",
        "pymoo:ga",
        "qpso",
        "L-SHADE",
        "*jSO",
        "_mine",
    ],
]


def simulated_study(optimizers, kind=Study):
    """Close means, huge errors, negative values and failures: all that makes a table wide."""
    rng = np.random.default_rng(optimizers)
    mine = Function("a_function_of_my_own_with_a_long_name 函数", sum, [(0, 1)])
    given = ["sphere", "schwefel-2.22", "rosenbrock", "penalized-1", "ackley", mine]
    cases = [new_case(one, 10, None, True, True) for one in given]
    entrants = [new_entrant(label, "random") for label in LABELS[:optimizers]]

    def run(i, j):
        if (i, j) == (4, 1):
            return Record(
                "failed", 0.0, [np.nan] * CURVE_POINTS, message=f"OSError: {LABELS[4]}" * 9
            )
        finals = [10 ** rng.normal(j - 9), 1e100 * rng.random(), 3.98 + 1e-7 * (j + rng.random())]
        final = [*finals, rng.lognormal(j / 4), rng.random(), -12569.4866 + 1e-5 * j][i]
        curve = final + np.geomspace(1e4, 1e-12, CURVE_POINTS)
        return Record("ok", 0.0, curve.tolist(), final, 0.0, 2000 - j % 2, 0.01)

    records = [[[run(i, j) for _ in range(10)] for j in range(optimizers)] for i in range(6)]
    return kind("Study", cases, entrants, range(10), records, LABELS[0], "", 0)


def compile_tables(latex, template, folder, engine="pdflatex", preamble=""):
    needed = [re.findall(r"{(\w+)}", template)[0] + ".cls"]
    if "xeCJK" in preamble:
        needed += ["xeCJK.sty", "ctexhook.sty", "FandolSong-Regular.otf"]
    if not shutil.which(engine) or subprocess.call(["kpsewhich", *needed]):
        pytest.skip(f"needs {engine}, with {needed}")
    (folder / "tables.tex").write_text(latex, encoding="utf-8")
    (folder / "paper.tex").write_text(
        rf"\documentclass{template}\usepackage{{booktabs,graphicx}}{preamble}"
        r"\begin{document}Text.\input{tables}\end{document}"
    )
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return (folder / "paper.log").read_text(errors="replace")


@pytest.fixture(scope="module")
def latex():
    studies = [simulated_study(count) for count in (2, 4, 7, 15)]
    bias = as_latex(simulated_study(15, CentreBias).findings()[:1])
    means = as_latex(table for study in studies for table in tables.means(study))
    return "\\clearpage".join([*(study.to_latex() for study in studies), means, bias])


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_tables_fit_the_page(latex, template, tmp_path):
    log = compile_tables(latex, template, tmp_path)
    assert not re.findall("Overfull.*|Float too large.*|Missing character.*", log)


def test_splitting_a_table_loses_no_row_and_keeps_a_function_on_one_page():
    latex = simulated_study(15).to_latex()
    floats = [part for part in latex.split(r"\begin{table*}") if r"\caption{Results" in part]
    counts = [part.count("& pycma &") for part in floats]
    assert len(floats) > 1
    assert sum(counts) == 6
    assert counts == [part.count(r"& \_mine &") for part in floats]


@pytest.mark.parametrize(("preamble", "shown"), [("", "6539"), (r"\usepackage{xeCJK}", "改")])
def test_xelatex_never_drops_a_label_in_chinese(preamble, shown, tmp_path):
    latex = as_latex(tables.means(simulated_study(3))) + r"\showoutput"
    log = compile_tables(latex, "{article}", tmp_path, "xelatex", preamble)
    assert "Missing character" not in log
    assert shown in log


@pytest.mark.filterwarnings("ignore:no installed font")
def test_a_manuscript_finds_a_studys_figures_and_refers_to_them(tmp_path):
    simulated_study(2).save(tmp_path / "my_study")
    latex = "".join(rf"\input{{my_study/{name}}}" for name in ("means", "figures", "tables"))
    log = compile_tables(latex, "[journal]{IEEEtran}", tmp_path)
    assert not re.findall("Overfull.*|Float too large.*", log)
    labels = dict(re.findall(r"newlabel{(.*?)}{{(.*?)}", (tmp_path / "paper.aux").read_text()))
    assert labels["tab:my_study:means"] == "I"
    assert labels["fig:my_study:critical-difference"] == "4"
