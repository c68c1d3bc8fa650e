import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.lines import Line2D

import qevo
from qevo.optim.functions import Function
from qevo.optim.study import figures, tables

AWKWARD = "=1+1 <b>$x$ é"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def sometimes(f, bounds, max_evals, seed):
        f(np.ones(len(bounds)) / seed if seed else None)

    folder = tmp_path_factory.mktemp("study")
    optimizers = {"qpso": "qpso", AWKWARD: "random", "_sometimes": sometimes}
    given = ["sphere", "hartmann-3", Function(AWKWARD, sum, [(-1, 1)] * 2)]
    return qevo.benchmark(optimizers, functions=given, runs=5, max_evals=300, out=folder), folder


def curves_in(figure):
    return [artist for artist in figure.artists if isinstance(artist, Line2D)]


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
    assert re.findall(r'alt="(.*?)"', html) == [
        "Targets reached",
        "Convergence",
        "Box plots",
        "Critical difference",
    ]
    assert "<b>" not in html
    assert "beta_start=1.0" in html
    assert study.entrants[0].version in html
    assert b"/Count 4" in (folder / "curves.pdf").read_bytes()
    assert (folder / "tables.tex").read_text(encoding="utf-8") == study.to_latex()


def test_the_convergence_plot_ends_at_the_median_errors(saved):
    study, _ = saved
    figure = figures.convergence(study, [0])
    ends = [line.get_ydata()[-1] for line in curves_in(figure)]
    assert ends == pytest.approx(np.log10(np.median(study.errors[0], axis=1)))
    assert len({line.get_marker() for line in curves_in(figure)}) == 3
    assert [text.get_text() for text in figure.legends[0].texts] == study.optimizers


def test_files_that_no_study_wrote_are_not_overwritten(saved, tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(FileExistsError, match=r"runs\.csv is not a study's"):
        saved[0].save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_each_box_is_named_beside_it(saved):
    study, _ = saved
    heights = {text.get_text(): text.get_position()[1] for text in figures.boxes(study, [0]).texts}
    assert sorted(study.optimizers, key=heights.get, reverse=True) == study.optimizers
    assert heights["1×"] == heights["_sometimes"]


def settling_at(value):
    def loop(f, bounds, max_evals, seed):
        f(value + np.geomspace(1e6, 1e-9, max_evals)[:, None] + 1e-6 * seed)

    return loop


@pytest.fixture(scope="module")
def close():
    given = {
        "ours": settling_at(5885.33),
        "worse": settling_at(5885.34),
        "better": settling_at(5885.3),
    }
    line = Function("line", sum, [(0, 1e7)], optimum=0)
    return qevo.benchmark(given, functions=line, runs=6, max_evals=100)


def test_close_results_fill_a_good_part_of_the_panel(close):
    figure = figures.convergence(close, [0])
    lines = curves_in(figure)
    ends = [line.get_transform().transform(line.get_xydata()[-1])[1] for line in lines]
    panel = lines[0].get_clip_box()
    assert panel.y0 < min(ends) < max(ends) < panel.y1
    assert np.ptp(ends) > panel.height / 5


def test_the_table_tells_means_apart_and_takes_the_proposed_methods_side(close):
    [table] = tables.results(close)
    columns = dict(zip(table.header, zip(*table.rows, strict=True), strict=True))
    assert columns["mean"] == ("5.88533e+03", "5.88534e+03", "5.88530e+03")
    assert [i for i, j in table.bold if table.header[j] == "mean"] == [2]
    assert (columns["p"], columns["test"]) == (("", "0.004", "0.004"), ("", "+", "−"))
    tallies = {row[0]: row[2] for row in close.findings()[0].rows}
    assert tallies == {"ours": "reference", "worse": "1/0/0", "better": "0/0/1"}


def test_the_means_stand_side_by_side_with_their_tallies_and_ranks(close):
    [table] = tables.means(close)
    assert table.header == ["function", "ours", "worse", "better"]
    assert table.rows == [
        ["line", "5.88533e+03 (1.87e-06)", "5.88534e+03 (1.87e-06) +", "5.88530e+03 (1.87e-06) −"],
        ["+/=/−", "reference", "1/0/0", "0/0/1"],
        ["Friedman rank", "2.00", "3.00", "1.00"],
    ]
    assert table.bold == {(0, 3)}


def falling_to(value):
    def loop(f, bounds, max_evals, seed):
        f(np.geomspace(1e6, value, max_evals)[:, None])

    return loop


def study_ending_at(*values):
    line = Function("line", sum, [(0, 1e7)], optimum=0)
    given = {str(value): falling_to(value) for value in values}
    return qevo.benchmark(given, functions=line, runs=2, max_evals=900)


def test_curves_that_fall_to_the_end_cross_most_of_the_panel():
    figure = figures.convergence(study_ending_at(1e-6, 2e-6), [0])
    line = curves_in(figure)[0]
    (x, y), panel = line.get_transform().transform(line.get_xydata()).T, line.get_clip_box()
    assert np.ptp(x[y < panel.y1]) > 0.6 * panel.width
    assert "900" in [text.get_text() for text in figure.texts]


def test_the_boxes_of_a_function_that_every_run_solves_stand_at_zero():
    texts = [text.get_text() for text in figures.boxes(study_ending_at(1e-9, 1e-10), [0]).texts]
    assert set(texts) == {"0", "line", "error", "1e-09", "1e-10"}
