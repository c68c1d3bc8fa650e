"""Checkpoint files: old, damaged, and locked."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import BallTree

import qevo
from qevo import files
from qevo.files import read_archive, write_archive
from qevo.optim import Integer
from qevo.optim.registry import get_optimizer
from qevo.optim.saving.checkpoint import VERSION
from qevo.optim.saving.fingerprint import fingerprint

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


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_format_1_resumes(name, tmp_path, caplog):
    """Each was stopped after its tenth batch. Never regenerate them: users' files are like them."""
    result = resume_stored(name, shutil.copy(STORED / f"1_{name}.ckpt", tmp_path), calls := [])
    assert f"after {400 - len(calls)} evaluations" in caplog.text
    assert (result.nfev, result.fun) == (400, pytest.approx(0, abs=0.05))
    assert len(calls) <= 380


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_format_1_keeps_its_records_and_then_resumes_exactly(name, tmp_path):
    old = read_archive(STORED / f"1_{name}.ckpt", "checkpoint", 1)[1]["search"]
    entries = old["run.ledger.now"]["entries"].item()
    paths = [shutil.copy(STORED / f"1_{name}.ckpt", tmp_path / copy) for copy in "ab"]
    unbroken = resume_stored(name, paths[0], calls := [])
    assert calls[0].tolist() == old["run.ledger.best.points"][0].tolist()
    assert unbroken.history.at(old["run.ledger.history_nfev"][: entries - 1]).tolist() == (
        old["run.ledger.history_best"][: entries - 1].tolist()
    )
    resume_stored(name, paths[1], calls := [], callback=lambda _: len(calls) > 30)
    assert resume_stored(name, paths[1], []).x.tolist() == unbroken.x.tolist()


def test_format_1_resumes_a_discrete_search_in_mid_batch(tmp_path):
    calls = []
    result = qevo.minimize(
        lambda x: calls.append(tuple(x)) or sphere(x),
        [Integer(-9, 9)] * 2,
        optimizer="qpso",
        max_evals=100,
        seed=0,
        checkpoint=shutil.copy(STORED / "1_qpso_discrete.ckpt", tmp_path),
        checkpoint_key="stored",
    )
    assert (result.fun, len(set(calls))) == (0, 100 - 57)
    assert (1, 1) not in calls  # it had been there already


def test_a_damaged_or_newer_checkpoint_is_refused_and_kept(tmp_path):
    minimize(path := tmp_path / "run.ckpt")
    whole, (header, arrays) = path.read_bytes(), read_archive(path, "checkpoint", VERSION)
    middle = len(whole) * 3 // 4
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in (b"", b"my notes", whole[:middle], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"not a qevo checkpoint|damaged or unfinished"):
            minimize(path)
        assert path.read_bytes() == content
    phases = [{"phase": phase} for phase in (3, {"after": 9, "budget": 10**9, "starts": [[0, 0]]})]
    others = [
        {"settings": 3},
        {"objectives": "stored"},
        {"objectives": []},
        {"version": VERSION + 1},
    ]
    for change in phases + others:
        write_archive(path, "checkpoint", VERSION, header | change, arrays)
        with pytest.raises(ValueError, match=r"damaged|upgrade qevo"):
            minimize(path)


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("version", [1, VERSION])
def test_a_wild_count_or_index_is_refused_or_harmless(name, version, tmp_path):
    path = shutil.copy(STORED / f"1_{name}.ckpt", tmp_path)
    if version == VERSION:
        resume_stored(name, path, calls := [], callback=lambda _: len(calls) > 30)
    header, arrays = read_archive(path, "checkpoint", VERSION)
    record, rng, refused = arrays["search"], np.random.default_rng(0), 0
    parts = [record[field] for field in record.dtype.names]
    parts += [part[field] for part in parts for field in part.dtype.names or ()]
    for part in (part for part in parts if part.dtype.kind == "i" and part.size):
        before = part.copy()
        part[...] = rng.choice([-(10**12), 10**12])
        write_archive(path := tmp_path / "run.ckpt", "checkpoint", 1, header, arrays)
        part[...] = before
        try:
            outcome = resume_stored(name, path, []).nfev
        except ValueError as error:
            outcome, refused = "damaged" in str(error), refused + 1
        assert outcome in (400, True)
    assert refused >= (7 if version == VERSION else 3)


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize(
    ("bounds", "n_constraints"),
    [([(-5, 5)] * 3, 0), ([(-5, 5)], 1), ([Integer(0, 9)] * 3, 0), ([Integer(0, 9), (0, 1)], 1)],
)
def test_no_state_of_a_real_search_is_refused(name, bounds, n_constraints):
    search = get_optimizer(name).start(bounds, max_evals=700, seed=0, n_constraints=n_constraints)
    while not search.done:
        assert search._search.is_sound()
        X = search.ask()
        values = np.where(X[:, 0] > 4.5, np.nan, (X**2 - np.cos(9 * X)).sum(axis=1))
        search.tell(values, 1 + X[:, :1] ** 2 if n_constraints else None)  # never feasible
    assert search._search.is_sound()


@pytest.mark.parametrize("released_at", [100, None])
def test_a_run_outlives_a_locked_checkpoint(released_at, tmp_path, monkeypatch, caplog):
    path, replace, calls = tmp_path / "run.ckpt", os.replace, []

    def locking(source, target):
        if 20 <= len(calls) < (released_at or 999):
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", locking)
    monkeypatch.setattr(files, "_RETRY_DELAYS", ())
    search = get_optimizer("qpso").start([(-5, 5)], max_evals=200, seed=0, checkpoint=path)
    while not search.done:
        calls.extend(X := search.ask())
        search.tell(X[:, 0] ** 2)
    assert caplog.text.count("the run goes on") == 1
    newest, *older = sorted(tmp_path.glob("run*"), key=lambda file: file == path)
    assert len(older) == (released_at is None)
    monkeypatch.undo()
    assert get_optimizer("qpso").start([(-5, 5)], max_evals=200, seed=0, checkpoint=newest).done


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
