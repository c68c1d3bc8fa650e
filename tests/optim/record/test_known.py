"""`known=`: starting from earlier results, in every form that they come in."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import qevo
from qevo import Choice, Integer, Permutation
from qevo.optim import QPSO

BOX = [(-5, 5)] * 3
SPACE = {
    "温度": (0, 1),
    "n": Integer(1, 9),
    "kind": Choice(["钢", "-a", "0.5"]),
    "on": Choice([True, False, None]),
}


def sphere(x):
    return float(((x - 1) ** 2).sum())


def design(p):
    return p["温度"] + p["n"] + (p["kind"] != "-a") + (p["on"] is not None), 0.2 - p["温度"]


def minimize(objective, bounds=BOX, **options):
    return qevo.minimize(
        objective, bounds, **{"optimizer": "qpso", "max_evals": 60, "seed": 0} | options
    )


def counted(calls, function=sphere):
    return lambda x: calls.append(tuple(x)) or function(x)


@pytest.mark.parametrize("name", ["auto", "qpso", "cmaes", "lshade", "random", "pymoo:de"])
@pytest.mark.parametrize("bounds", [BOX, [Integer(-9, 9)] * 3], ids=["real", "whole"])
def test_any_optimiser_goes_on_and_pays_only_for_new_points(name, bounds):
    first = minimize(counted(before := []), bounds, max_evals=100)
    result = minimize(counted(after := []), bounds, optimizer=name, known=first, max_evals=250)
    assert result.nfev == len(after) == 250
    assert not set(before) & set(after)
    assert result.fun <= first.fun == result.history.at(0)
    assert result.evaluations.status.value_counts().to_dict() == {"ok": 250, "known": 100}
    if name != "random" and bounds is BOX:  # it made use of them
        assert np.median([sphere(np.array(x)) for x in after[-20:]]) < 25


def test_every_form_gives_the_same_run(tmp_path):
    first = minimize(sphere, log=tmp_path / "log.csv")
    frame, X = first.evaluations, first.evaluations.iloc[:, :3]
    frame.to_excel(tmp_path / "log.xlsx", index=False)
    forms = [first, frame, tmp_path / "log.csv", str(tmp_path / "log.csv"), (X, frame.value)]
    forms += [(X.to_numpy(), frame.value.to_numpy()), (X.to_numpy().tolist(), list(frame.value))]
    assert len({minimize(sphere, known=known).fun for known in forms}) == 1
    from_workbook = minimize(sphere, known=tmp_path / "log.xlsx")
    assert from_workbook.history.at(0) == pytest.approx(first.fun)


@pytest.mark.parametrize(
    ("encoding", "separator", "decimal"),
    [("utf-8-sig", ",", "."), ("gbk", ",", "."), ("utf-8", ";", ","), ("utf-16", "\t", ".")],
)
def test_a_log_saved_again_by_a_spreadsheet_is_read(encoding, separator, decimal, tmp_path, caplog):
    first = minimize(design, SPACE, n_constraints=1, log=(path := tmp_path / "log.csv"))

    def as_saved(cell):
        try:
            return f"{float(cell):.9G}".replace(".", decimal)
        except ValueError:
            return cell.upper() if cell in ("True", "False") else cell

    lines, text = csv.reader(path.read_text("utf-8-sig").splitlines()), io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [*(map(as_saved, line) for line in lines), [""] * 9]
    )
    path.write_bytes(text.getvalue().encode(encoding))
    result = minimize(design, SPACE, n_constraints=1, known=path, max_evals=1)
    assert not caplog.text
    pd.testing.assert_frame_equal(
        result.evaluations.iloc[:60, :6], first.evaluations.iloc[:, :6], rtol=1e-8
    )


def test_rounded_values_do_not_pass_for_noise():
    frame = minimize(sphere).evaluations.round(2)
    result = minimize(sphere, optimizer="auto", known=frame, max_evals=400)
    assert (result.fun_error, result.fun) == (0, pytest.approx(0, abs=1e-6))


def test_it_says_what_it_could_not_use(caplog):
    good = {"温度": 0.5, "n": 2, "kind": "钢", "on": True, "value": 1.0, "g0": 0.0, "status": "ok"}
    faults = [{"温度": 3}, {"n": 2.5}, {"kind": "lead"}, {"status": "queued"}, {"value": "#NUM!"}]
    frame = pd.DataFrame([good, *(good | fault for fault in faults)]).assign(note="mine")
    result = minimize(design, SPACE, n_constraints=1, known=frame)
    assert (result.evaluations.status == "known").sum() == 1
    for words in [
        "using 1 of the 6",
        "1 whose status is not 'ok' or 'failed', such as 'queued'",
        "1 where '温度' is out of bounds, such as '3.0'",
        "1 where 'n' is not whole",
        "1 where 'kind' is not one of its choices, such as 'lead'",
        "1 with a result that is missing or not a number",
        "ignored: 'note'",
    ]:
        assert words in caplog.text


def fragile(x):
    if x[0] < 0:
        raise RuntimeError("diverged")
    return np.nan if x[1] < 0 else sphere(x)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_known_failure_is_not_paid_for_again(tmp_path, asynchronous, caplog):
    grid, options = [Integer(-4, 4)] * 2, {"on_error": "worst", "asynchronous": asynchronous}
    first = minimize(fragile, grid, max_evals=50, log=tmp_path / "log.csv", **options)
    before = first.evaluations
    assert {*before.status[before.value.isna()]} == {"ok", "failed"}
    for known in (first, before, tmp_path / "log.csv"):
        table = minimize(fragile, grid, known=known, **options).evaluations
        assert len(table) == len(table.drop_duplicates(["x0", "x1"])) == 81
        assert table.error[:50].tolist() == before.error.tolist()
    assert "Left out" not in caplog.text


def test_the_model_learns_where_known_points_failed():
    def failures(known):
        options = {"optimizer": "kriging", "max_evals": 10, "on_error": "worst", "known": known}
        return (minimize(slope, BOX[:2], **options).evaluations.status == "failed").sum()

    def slope(x):
        return x[0] + x[1] ** 2 + 0 * fragile([x[0], 0] * np.ones(2))

    table = minimize(slope, BOX[:2], optimizer="random", on_error="worst").evaluations
    assert failures(table) < failures(table.query("status == 'ok'"))


def test_failures_from_before_the_objective_was_mended_are_forgotten(caplog):
    broken = pd.DataFrame({"x0": [0, 1, 2], "value": np.nan, "status": "failed"})
    assert minimize(sphere, [Integer(0, 2)], known=broken).nfev == 3
    assert "3 that failed, since none worked" in caplog.text
    mended = pd.concat([broken, pd.DataFrame({"x0": [1], "value": 0.0, "status": "ok"})])
    result = minimize(sphere, [Integer(0, 2)], known=mended)
    assert (result.nfev, result.fun, len(result.evaluations)) == (0, 0, 3)


def test_a_line_that_a_crash_cut_short_is_not_believed(tmp_path):
    (path := tmp_path / "log.csv").write_text("x0,x1,x2,value,status,seconds,error\n4,4,4,-2")
    assert minimize(sphere, known=path).fun > 0


def test_what_cannot_be_known_is_refused_by_name(tmp_path):
    wider, named = minimize(sphere, BOX + BOX), minimize(design, SPACE, n_constraints=1)
    minimize(sphere, checkpoint=tmp_path / "run.ckpt")
    for known, message in [
        (wider, "more variables than this search: 'x3'"),
        (named, "no column for 'x0', 'x1', 'x2'"),
        ((np.zeros((4, 2)), np.zeros(4)), r"X in `known=` has shape \(4, 2\)"),
        ((np.zeros((4, 3)), np.zeros(5)), "different lengths"),
        (tmp_path / "run.ckpt", "is a checkpoint"),
        (tmp_path / "absent.csv", "no such file"),
        (3, "takes a Result"),
    ]:
        with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message):
            minimize(lambda x: 1 / 0, known=known)
    with pytest.raises(ValueError, match="no column for 'g0'"):
        minimize(lambda x: 1 / 0, known=minimize(sphere), n_constraints=1)
    with pytest.raises(ValueError, match="'on' varies"):
        minimize(lambda x: 1 / 0, dict(list(SPACE.items())[:3]), known=named, n_constraints=1)


def test_one_file_serves_as_the_log_and_the_known(tmp_path):
    path, space = tmp_path / "log.csv", {"value": (0, 1), "route": Permutation(4)}
    for runs in (1, 2):
        result = minimize(lambda p: p["value"] - 2 + p["route"][0], space, log=path, known=path)
        assert len(result.evaluations) == len(pd.read_csv(path)) == 60 * runs
    assert result.fun == result.x["value"] - 2


def test_known_points_may_end_a_search_before_it_begins():
    result = minimize(lambda x: 1 / 0, known=([[1, 1, 1]], [7.0]), target=5, maximize=True)
    assert (result.x.tolist(), result.fun, result.nfev, result.success) == ([1, 1, 1], 7, 0, True)
    everything = minimize(sphere, [Integer(0, 4)])
    assert "all 5 points" in minimize(lambda x: 1 / 0, [Integer(0, 4)], known=everything).message


def test_a_checkpoint_keeps_the_known_and_takes_more(tmp_path):
    options = {"checkpoint": tmp_path / "run.ckpt", "known": minimize(sphere)}
    minimize(sphere, callback=lambda result: result.nfev > 20, **options)
    assert minimize(sphere, **options).fun == minimize(sphere, known=options["known"]).fun
    result = minimize(sphere, **options | {"known": ([[1, 1, 1]], [0])})
    assert (result.fun, result.nfev, len(result.evaluations)) == (0, 60, 121)


def test_a_budget_of_time_repeats_no_known_point():
    first = minimize(counted(before := []))
    minimize(counted(after := []), known=first, max_evals=None, max_time=0.05)
    assert after
    assert not set(before) & set(after)


def test_ask_gives_only_new_points():
    first = minimize(counted(before := []))
    search, asked = QPSO().start(BOX, known=first, max_evals=50, seed=0), []
    while not search.done:
        asked += map(tuple, X := search.ask())
        search.tell(list(map(sphere, X)))
    assert len(set(asked) - set(before)) == len(asked) == search.result().nfev == 50


def test_least_squares_goes_on_from_the_best_known_point():
    t = np.arange(6.0)

    def fit(**options):
        return qevo.least_squares(
            lambda p: p[0] * np.exp(-p[1] * t) - 3 * np.exp(-t), [(0, 9)] * 2, seed=0, **options
        )

    first = fit(max_evals=15)
    result = fit(known=first, max_evals=40)
    assert result.x == pytest.approx([3, 1]) != first.x
