import re

import numpy as np
import pandas as pd
import pytest

import qevo
from qevo.optim.functions import Function
from qevo.optim.study import figures

AWKWARD = "=1+1 <b>$x$ é"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def sometimes(f, bounds, max_evals, seed):
        f(np.ones(len(bounds)) / seed if seed else None)

    folder = tmp_path_factory.mktemp("study")
    optimizers = {"qpso": "qpso", AWKWARD: "random", "_sometimes": sometimes}
    given = ["sphere", "hartmann-3", Function(AWKWARD, sum, [(-1, 1)] * 2)]
    return qevo.benchmark(optimizers, functions=given, runs=5, max_evals=300, out=folder), folder


def test_the_csv_files_hold_the_studys_numbers(saved):
    study, folder = saved
    runs = pd.read_csv(folder / "runs.csv")
    np.testing.assert_allclose(runs["error"], study.runs["error"], rtol=1e-12)
    assert set(runs["optimizer"]) == {"qpso", f"'{AWKWARD}", "_sometimes"}
    curves = pd.read_csv(folder / "curves.csv")
    finals = curves[curves["evaluations"] == 300]["median"]
    assert finals.tolist() == pytest.approx(pd.read_csv(folder / "summary.csv")["median"].tolist())
    assert (curves["lower_quartile"] <= curves["median"]).all()
    assert (curves["median"] <= curves["upper_quartile"]).all()


def test_the_report_is_whole_and_keeps_text_as_text(saved):
    study, folder = saved
    html = (folder / "report.html").read_text(encoding="utf-8")
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', html)
    )
    assert re.findall(r'alt="(.*?)"', html) == ["Targets reached", "Convergence", "Box plots"]
    assert "<b>" not in html
    assert "beta_start=1.0" in html
    assert study.entrants[0].version in html
    assert b"/Count 3" in (folder / "curves.pdf").read_bytes()
    assert (folder / "tables.tex").read_text(encoding="utf-8") == study.to_latex()


def test_the_convergence_plot_ends_at_the_median_errors(saved):
    study, _ = saved
    figure = figures.convergence(study)
    ends = [line.get_ydata()[-1] for line in figure.axes[0].lines]
    assert ends == pytest.approx(np.log10(np.median(study.errors[0], axis=1)))
    assert [text.get_text() for text in figure.legends[0].texts] == study.optimizers


def test_files_that_no_study_wrote_are_not_overwritten(saved, tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(FileExistsError, match=r"runs\.csv is not a study's"):
        saved[0].save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
