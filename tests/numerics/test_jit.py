import inspect
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numba.extending import is_jitted

import qevo
from qevo.numerics import jit
from qevo.numerics.methods import kernel_of

SCRIPT = """
import numpy as np
from qevo.numerics.rng import fill_normals
table = np.zeros((1, 2))
fill_normals(np.ones(1, np.uint64), table, 1)
print(table.tolist(), len(fill_normals.stats.cache_hits))
"""


def test_editing_a_helper_in_another_file_recompiles(python, tmp_path):
    copy = shutil.copytree(Path(qevo.__file__).parent, tmp_path / "qevo")
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    cold, warm = (python("-c", SCRIPT, env=env).stdout.rsplit(maxsplit=1) for _ in range(2))
    assert (cold[0], cold[1], warm[1]) == (warm[0], "0", "1")
    helper = copy / "numerics" / "elementary.py"
    source = helper.read_text(encoding="utf-8")
    helper.write_text(source.replace("return x * _poly", "return -x * _poly"), encoding="utf-8")
    assert not python("-c", SCRIPT, env=env).stdout.startswith(cold[0])


def test_kernels_run_where_nothing_can_be_cached(python, tmp_path):
    (tmp_path / "file").touch()
    process = python("-c", SCRIPT, env={"NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")})
    assert process.stdout.split()[:2] == python("-c", SCRIPT).stdout.split()[:2]
    assert process.stderr.count("must compile again") == 1


def test_a_constant_in_a_file_with_no_kernels_counts_and_an_unrelated_file_does_not(
    python, tmp_path
):
    copy = shutil.copytree(Path(qevo.__file__).parent, tmp_path / "qevo")
    (copy / "limits.py").write_text("LIMIT = 1")
    (copy / "relay.py").write_text("from .limits import (\n    LIMIT,\n)")
    source = "from . import relay\nfrom .numerics.jit import kernel\n"
    (copy / "toy.py").write_text(source + "@kernel\ndef limit():\n    return relay.LIMIT")
    script = "from qevo.toy import limit; print(limit(), len(limit.stats.cache_hits))"
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    assert python("-c", script, env=env).stdout.split() == ["1", "0"]
    (copy / "unrelated.py").write_text("LIMIT = 5")
    assert python("-c", script, env=env).stdout.split() == ["1", "1"]
    (copy / "limits.py").write_text("LIMIT = 22")
    assert python("-c", script, env=env).stdout.split() == ["22", "0"]


@pytest.mark.parametrize("damage", ["empty", "truncated", "flipped", "swapped"])
def test_a_damaged_cache_heals_itself(damage, python, tmp_path):
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    script = (
        SCRIPT + "from qevo.numerics.rng import fill_uniforms as f; f(np.ones(1, 'u8'), table, 1)"
    )
    numbers = python("-c", script, env=env).stdout.rsplit(maxsplit=1)[0]
    contents = {path: path.read_bytes() for path in (tmp_path / "cache/qevo/kernels").iterdir()}
    for (path, content), other in zip(contents.items(), np.roll(list(contents), 1), strict=True):
        half = len(content) // 2
        damaged = {
            "empty": b"",
            "truncated": content[:half],
            "flipped": content[:half] + bytes([content[half] ^ 1]) + content[half + 1 :],
            "swapped": contents[other],
        }
        path.write_bytes(damaged[damage])
    assert [python("-c", SCRIPT, env=env).stdout for _ in range(2)] == [
        f"{numbers} {hits}\n" for hits in (0, 1)
    ]


def test_running_without_the_compiler_is_refused_by_name(python):
    process = python("-c", SCRIPT, env={"NUMBA_DISABLE_JIT": "1"}, check=False)
    assert "unset NUMBA_DISABLE_JIT" in process.stderr


def test_a_first_run_is_announced_in_a_pipe_and_fills_the_cache(python, tmp_path, monkeypatch):
    """Two processes share the compiling, and neither changes the result."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    call = "qevo.minimize(sum, [(-1, 2)] * 3, optimizer='rqga', max_evals=99, seed=0).fun"
    script = f"import qevo.numerics.notice; qevo.numerics.notice._QUIET_SECONDS = 0; print({call})"
    first, second = (python("-c", script) for _ in range(2))
    assert (first.notices, second.notices) == (1, 0)
    assert (second.stdout, second.stderr) == (first.stdout, "")


HELPER_ALONE = """
import qevo
from qevo.optim.engine import first_run

class Waiting(first_run.Processes):
    def submit(self, *task):
        super().submit(*task).result()

def report(kernel, types, patience):
    print(first_run.is_missing(kernel, types))

first_run.Processes, first_run._compile_unless_taken = Waiting, report
first_run.count_workers = lambda _: 2
qevo.minimize(sum, [(-1, 2)] * 3, optimizer="rqga", max_evals=99)
"""


def test_a_helper_can_compile_every_kernel_of_a_first_run(python, tmp_path):
    """Its failure would otherwise show only as a longer wait."""
    missing = python("-c", HELPER_ALONE, env={"NUMBA_CACHE_DIR": str(tmp_path)}).stdout.split()
    assert set(missing) == {"False"}


def names_in(function):
    """What its code names: globals, and attributes of global modules."""
    names = function.__code__.co_names
    found = [function.__globals__.get(name) for name in names]
    modules = [one for one in found if inspect.ismodule(one) and one.__name__.startswith("qevo")]
    return found + [vars(module).get(name) for module in modules for name in names]


def test_no_kernel_calls_one_whose_sums_are_reordered():
    """A machine's first run would then differ from its later ones in the last digits."""
    root = Path(jit.__file__).parents[1]
    sources = [file for file in root.rglob("*.py") if "jit import" in file.read_text("utf-8")]
    modules = [
        ".".join(["qevo", *file.relative_to(root).with_suffix("").parts]) for file in sources
    ]
    members = [kernel_of(one) for name in modules for one in vars(import_module(name)).values()]
    reached = [one.py_func for one in members if is_jitted(one)]
    assert len(reached) > 100
    for function in reached:  # the list grows as the loop goes
        for callee in names_in(function):
            assert not (is_jitted(callee) and callee.targetoptions["fastmath"]), function
            is_own = inspect.isfunction(callee) and callee.__module__.startswith("qevo")
            if is_own and callee not in reached:
                reached.append(callee)


SWALLOWED_CTRL_C = """
import contextlib, signal, qevo
from qevo.optim.engine import first_run

def compile_as_llvm_may(*_):
    with contextlib.suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    raise RuntimeError("no compiled object yet")

signal.signal(signal.SIGINT, signal.default_int_handler)
first_run._compile_unless_taken, first_run.count_workers = compile_as_llvm_may, lambda _: 1
try:
    qevo.minimize(sum, [(0, 1)] * 2)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_ctrl_c_that_the_compiler_swallows_is_still_a_ctrl_c(python, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert python("-c", SWALLOWED_CTRL_C).stdout.strip() == "interrupted"
