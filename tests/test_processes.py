"""How much memory worker processes may count on."""

from types import SimpleNamespace

import psutil
import pytest

from qevo import processes


@pytest.mark.parametrize(
    ("limit", "free"), [(None, 5000), ("max", 5000), ("9000", 5000), ("2000", 1700), ("100", 0)]
)
def test_a_containers_limit_counts_but_its_file_cache_does_not(tmp_path, monkeypatch, limit, free):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=5000))
    monkeypatch.setattr(processes, "_CONTAINER", tmp_path)
    if limit:
        (tmp_path / "memory.max").write_text(f"{limit}\n")
        (tmp_path / "memory.stat").write_text("anon 300\nfile 1500\n")
    assert processes.free_memory() == free
