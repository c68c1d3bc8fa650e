import shutil
from pathlib import Path

import qevo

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
    printed = python("-c", SCRIPT, env={"NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}).stdout
    assert printed.split()[:2] == python("-c", SCRIPT).stdout.split()[:2]
