"""Checkpoint files: resumed, extended, old, large and damaged."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import BallTree

import qevo
from qevo.files import read_archive, write_archive
from qevo.optim import QPSO, Integer, Optimizer
from qevo.optim.saving import checkpoint
from qevo.optim.saving.fingerprint import fingerprint
from qevo.optim.saving.frames import NOTE, SIGNATURE, as_table, frames_in, note_frame, table_frame

STORED = Path(__file__).with_name("checkpoints")
OPTIMIZERS = ["auto", "cmaes", "irqga", "lshade", "qpso", "rqga"]


def sphere(x):
    return float(((x - 1) ** 2).sum())


def minimize(path, objective=sphere, **options):
    options = {"optimizer": "qpso", "max_evals": 200, "seed": 0} | options
    return qevo.minimize(
        objective, [(-5, 5)] * 2, checkpoint=path, checkpoint_key="stored", **options
    )


def resume_stored(name, path, calls, **options):
    def objective(x):
        calls.append(x)
        return sphere(x), x[0] - 4

    return minimize(path, objective, optimizer=name, max_evals=400, n_constraints=1, **options)


def counted(calls, function=sphere):
    return lambda x: calls.append(tuple(x)) or function(x)


OLD = [f"1_{name}" for name in OPTIMIZERS] + ["2_auto", "2_qpso", "2_random", "2_qpso_finished"]


@pytest.mark.parametrize("stored", OLD)
def test_an_old_format_keeps_its_records_and_then_resumes_exactly(stored, tmp_path, caplog):
    """Never regenerate these files: users' files are like them."""
    name, path = stored.split("_")[1], STORED / f"{stored}.ckpt"
    old = read_archive(path, "checkpoint", 2)[1]["search"]
    ledger = old["run.ledger.now"][0]
    spent, earlier = ledger["nfev"] + old["run.finished"].sum(), slice(ledger["entries"] - 1)
    paths = [shutil.copy(path, tmp_path / copy) for copy in "ab"]
    unbroken = resume_stored(name, paths[0], calls := [])
    assert f"after {spent} evaluations" in caplog.text
    assert (unbroken.nfev, len(calls)) == (400, 400 - spent)
    assert unbroken.history.at(spent) <= ledger["fun"]
    assert unbroken.fun < 0.25
    assert unbroken.history.at(old["run.ledger.history_nfev"][earlier]).tolist() == (
        old["run.ledger.history_best"][earlier].tolist()
    )
    resume_stored(name, paths[1], calls := [], callback=lambda _: len(calls) > 30)
    assert resume_stored(name, paths[1], []).x.tolist() == unbroken.x.tolist()


def test_an_old_run_that_had_ended_gives_its_result(tmp_path):
    path = shutil.copy(STORED / "2_qpso_finished.ckpt", tmp_path)
    for _ in range(2):
        result = minimize(path, lambda x: 1 / 0, max_evals=100, n_constraints=1)
        assert (result.fun, result.nfev, result.nit) == (0.012314781569535534, 100, 5)
        assert sphere(result.x) == result.fun


@pytest.mark.parametrize(("version", "spent"), [(1, 57), (2, 40)])
def test_an_old_discrete_search_repeats_no_point(version, spent, tmp_path):
    calls = []
    result = qevo.minimize(
        lambda x: calls.append(tuple(x)) or sphere(x),
        [Integer(-9, 9)] * 2,
        optimizer="qpso",
        max_evals=100,
        seed=0,
        checkpoint=shutil.copy(STORED / f"{version}_qpso_discrete.ckpt", tmp_path),
        checkpoint_key="stored",
    )
    assert (result.fun, len(set(calls))) == (0, 100 - spent)
    assert {1: (1, 1), 2: (1, 2)}[version] not in calls  # it had been there already


@pytest.mark.parametrize("name", ["auto", "qpso", "random"])
@pytest.mark.parametrize("stop", [None, 70])
def test_a_larger_budget_extends_a_run_and_repeats_nothing(name, stop, tmp_path):
    def run(path, calls, max_evals, stop=None):
        options = {"optimizer": name, "max_evals": max_evals}
        stops = stop and (lambda result: result.nfev >= stop)
        return minimize(tmp_path / path, counted(calls), callback=stops, **options)

    first = run("a", before := [], 150, stop)
    shutil.copy(tmp_path / "a", tmp_path / "b")
    extended = run("a", after := [], 400)
    assert extended.nfev == len(before + after) == 400
    run("c", unbroken := [], 400)  # in which `auto` repeats a point to test for noise
    assert before + after == unbroken or not set(before) & set(after)
    assert extended.fun <= first.fun == extended.history.at(first.nfev)
    assert extended.evaluations[["x0", "x1"]].to_numpy().tolist() == [*map(list, before + after)]
    run("b", broken := [], 400, stop=250)
    assert run("b", broken, 400).x.tolist() == extended.x.tolist()
    assert broken == after


def test_a_run_that_reached_its_target_goes_on_only_for_a_harder_one(tmp_path):
    first = minimize(path := tmp_path / "run.ckpt", target=0.5)
    again = minimize(path, lambda x: 1 / 0, target=0.5, max_evals=999)
    assert (again.nfev, again.message) == (first.nfev, "reached the target")
    assert minimize(path, target=1e-3, max_evals=999).fun <= 1e-3


def test_an_extended_run_knows_that_it_is_noisy(tmp_path):
    rng, chosen = np.random.default_rng(0), []
    for budget in (300, 340):
        options = {"optimizer": "auto", "max_evals": budget}
        result = minimize(tmp_path / "run.ckpt", lambda x: sphere(x) + rng.normal(), **options)
        assert result.fun_error > 0
        chosen.append(result.x.tolist())
    assert result.evaluations.iloc[300, :2].tolist() == chosen[0]  # and not its luckiest point


def test_an_extended_front_keeps_its_points(tmp_path):
    def run(max_evals):
        options = {"optimizer": "random", "checkpoint": tmp_path / "run", "checkpoint_key": "f"}
        objective = counted(calls, lambda x: (sphere(x), sphere(-x)))
        return qevo.pareto(objective, [(-2, 2)] * 2, n_objectives=2, max_evals=max_evals, **options)

    calls = []
    first, extended = run(150), run(160)
    assert len(calls) == len(set(calls)) == 160
    assert all((point >= extended.F).all(axis=1).any() for point in first.F)


UNSEEDED = np.random.default_rng(0)


@dataclass(frozen=True)
class Unrepeatable(Optimizer):
    """Like any algorithm after an upgrade, it proposes other points the next time."""

    def propose(self, problem):
        yield problem.sample(12)
        while True:
            yield UNSEEDED.random((7, problem.dim))


def test_an_optimiser_that_proposes_other_points_goes_on_from_the_record(tmp_path):
    calls, path = [], tmp_path / "run.ckpt"
    for stop in (30, 90, 999):
        options = {"optimizer": Unrepeatable(), "callback": lambda r, n=stop: r.nfev > n}
        result = minimize(path, counted(calls), **options)
        assert result.nfev == len(calls) == len(set(calls))
        assert result.fun == min(sphere(np.array(x)) for x in calls) == sphere(result.x)
    assert result.nfev == 200


def test_a_file_cut_at_any_byte_loses_only_what_was_cut(tmp_path):
    search = QPSO().start([(-5, 5)] * 2, max_evals=200, seed=0, checkpoint=tmp_path / "whole")
    ends = []
    while not search.done:
        ends.append((tmp_path / "whole").stat().st_size)
        search.tell(list(map(sphere, search.ask())))
    whole, rng = (tmp_path / "whole").read_bytes(), np.random.default_rng(0)
    for cut in rng.integers(ends[0], ends[-1], 20):
        (path := tmp_path / f"{cut}").write_bytes(whole[:cut] + bytes(rng.choice([0, 5_000])))
        again = QPSO().start([(-5, 5)] * 2, max_evals=200, seed=0, checkpoint=path)
        assert again.result().nfev == 20 * (np.searchsorted(ends, cut, "right") - 1)
        while not again.done:
            again.tell(list(map(sphere, again.ask())))
        assert QPSO().start([(-5, 5)] * 2, max_evals=200, seed=0, checkpoint=path).done
        assert again.result().fun == search.result().fun


@pytest.mark.parametrize("keeps_values", [True, False])
def test_a_large_file_keeps_values_and_then_only_the_best(keeps_values, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "MOST_BYTES_WITH_POINTS", 1_000)
    monkeypatch.setattr(checkpoint, "MOST_BYTES_WITH_VALUES", 10**9 if keeps_values else 2_000)

    def run(path, **options):
        options |= {"checkpoint": path, "checkpoint_key": "f", "max_evals": 6_000, "seed": 0}
        return qevo.minimize(counted(calls), [(-5, 5)] * 30, optimizer="qpso", **options)

    calls, path = [], tmp_path / "run.ckpt"
    first = run(path, callback=lambda result: result.nfev >= 4_000)
    result = run(path)
    assert len(calls) == result.nfev == 6_000
    assert result.history.at(4_000) == first.fun
    assert path.stat().st_size < 6_000 * 30 * 8 / 3
    assert (result.fun == run(None).fun) == keeps_values


def test_a_damaged_or_newer_checkpoint_is_refused_and_kept(tmp_path):
    minimize(path := tmp_path / "run.ckpt")
    whole, old = path.read_bytes(), (STORED / "1_qpso.ckpt").read_bytes()
    flips = np.random.default_rng(0).integers(len(whole), size=30)
    flipped = [whole[:k] + bytes([whole[k] ^ 1]) + whole[k + 1 :] for k in flips]
    newer = whole + note_frame({"version": 4}, 200, 10)
    for content in (b"", b"my notes", SIGNATURE, old[:9_000], newer, *flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"not a qevo checkpoint|damaged|upgrade qevo"):
            minimize(path)
        assert path.read_bytes() == content


def test_wild_contents_with_sound_checksums_are_refused_or_harmless(tmp_path):
    path, rng = Path(shutil.copy(STORED / "1_qpso.ckpt", tmp_path)), np.random.default_rng(0)
    resume_stored("qpso", path, calls := [], callback=lambda _: len(calls) > 30)
    frames, outcomes = list(frames_in(path.read_bytes())), set()
    for _ in range(80):
        parts, victim = [SIGNATURE], rng.integers(len(frames))
        for k, (kind, columns, nfev, nit, content, _) in enumerate(frames):
            wild = [-1, 10**12, 0, float("nan"), None, "text", [[10**12, 0]]][rng.integers(7)]
            if k == victim and rng.random() < 0.3:
                nfev, wild = int(rng.choice([0, 10**12])), 0
            if kind == NOTE:
                note = json.loads(bytes(content))
                if k == victim and (inner := note.get("inheritance") if rng.integers(2) else note):
                    inner[rng.choice(list(inner))] = wild
                parts.append(note_frame(note, nfev, nit))
            else:
                table = as_table(bytearray(content), columns)
                if k == victim:
                    table[0, rng.integers(columns)] = rng.choice([-1, 1e12, np.nan])
                parts.append(table_frame(kind, table, nfev, nit))
        path.write_bytes(b"".join(parts))
        try:
            outcomes.add(resume_stored("qpso", path, []).nfev)
        except ValueError as error:
            outcomes.add(path.name in str(error))
    assert outcomes == {400, True}


def test_a_wild_count_in_an_old_file_is_refused_or_harmless(tmp_path):
    header, arrays = read_archive(STORED / "1_qpso.ckpt", "checkpoint", 1)
    record, outcomes = arrays["search"], set()
    parts = [record[field] for field in record.dtype.names]
    parts += [part[field] for part in parts for field in part.dtype.names or ()]
    for part in (part for part in parts if part.dtype.kind == "i" and part.size):
        before = part.copy()
        for wild in (-(10**12), 10**12):
            part[...] = wild
            write_archive(path := tmp_path / "run.ckpt", "checkpoint", 1, header, arrays)
            try:
                outcomes.add(resume_stored("qpso", path, []).nfev)
            except ValueError as error:
                outcomes.add(path.name in str(error))
        part[...] = before
    assert outcomes == {400, True}


def test_a_checkpoint_that_cannot_be_written_is_refused_before_any_work(tmp_path):
    with pytest.raises(FileNotFoundError, match="cannot write"):
        minimize(tmp_path / "absent" / "run.ckpt", lambda x: 1 / 0)
    with pytest.raises(ValueError, match="is a folder"):
        minimize(tmp_path, lambda x: 1 / 0)


def test_a_checkpoint_that_knew_a_tree_by_its_pickle_resumes(tmp_path):
    tree = BallTree(np.eye(2))
    options = {
        "args": (tree,),
        "optimizer": "qpso",
        "max_evals": 40,
        "checkpoint": tmp_path / "run",
    }

    def f(x, tree):
        return sphere(x)

    old_key = fingerprint((f, (tree,), None, 1e-6, []), by_pickle=True)
    first = qevo.minimize(f, [(0, 1)], checkpoint_key=old_key, **options)
    assert qevo.minimize(f, [(0, 1)], **options).fun == first.fun
