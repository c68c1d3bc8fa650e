import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest

from qevo import files
from qevo.files import read_archive, replacing, write_archive

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, pipes and permissions")
HEADER = json.dumps({"format": "qevo model", "version": 1})


def write(path, content=b"new"):
    with replacing(path) as file:
        file.write(content)


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out.csv").write_bytes(b"old")
    return tmp_path / "out.csv"


def test_an_interrupted_write_leaves_only_the_old_file(old):
    with pytest.raises(TypeError):
        write(old, "text, not bytes")
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]


@posix
def test_permissions_links_and_long_names_are_kept(old):
    old.chmod(0o600)
    (link := old.with_name("link.csv")).symlink_to(old)
    write(link)
    assert (link.is_symlink(), old.read_bytes(), old.stat().st_mode & 0o777) == (
        True,
        b"new",
        0o600,
    )
    write(longest := old.with_name("煤" * 85))
    assert longest.read_bytes() == b"new"


@posix
def test_a_folder_or_a_device_is_neither_replaced_nor_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for path, message in (tmp_path, "is a folder"), (pipe, "is a device"):
        with pytest.raises(ValueError, match=message):
            write(path)
        with pytest.raises(ValueError, match=message):
            read_archive(path, "model", 1)
    assert pipe.is_fifo()


def lock(monkeypatch, refusals):
    """As Windows behaves while Excel or a virus scanner has the file open."""
    replace, left = os.replace, list(range(refusals))

    def locked(source, target):
        if left:
            raise PermissionError(left.pop(), "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", locked)
    monkeypatch.setattr(files, "_RETRY_DELAYS", (0, 0, 0))


def test_a_brief_lock_is_waited_out(old, monkeypatch):
    lock(monkeypatch, 2)
    write(old)
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"new"]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_file_that_cannot_be_replaced_loses_neither_version(old, monkeypatch, read_only):
    lock(monkeypatch, 0 if read_only else 99)
    monkeypatch.setattr(os, "access", lambda *_: not read_only)
    with pytest.raises(PermissionError, match=r"out.csv, which is read-only or open in") as caught:
        write(old)
    (spare,) = old.parent.glob("out.new-*.csv")
    assert str(caught.value).endswith(f"the new file is {spare}")
    assert (old.read_bytes(), spare.read_bytes()) == (b"old", b"new")


def zipped(members, compression=zipfile.ZIP_STORED, listed=1):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        archive.filelist += archive.filelist[-1:] * (listed - 1)
    return buffer.getvalue()


def npy(shape, descr="<f8", content=b""):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    return {"header.json": HEADER, "a.npy": buffer.getvalue() + content}


FILES = {
    "empty": (b"", "is not a qevo model"),
    "CSV": (b"a,b\n1,2\n", "is not a qevo model"),
    "pickle or joblib": (pickle.dumps({"a": 1}), "is not a qevo model"),
    "torch": (zipped({"model/data.pkl": ""}), "is not a qevo model"),
    "xlsx": (zipped({"[Content_Types].xml": ""}), "is not a qevo model"),
    "npz": (zipped({"arr_0.npy": ""}), "is not a qevo model"),
    "checkpoint": (zipped({"header.json": HEADER.replace("model", "checkpoint")}), "checkpoint"),
    "newer": (zipped({"header.json": HEADER.replace("1", "2"), "b.bin": ""}), "upgrade qevo"),
    "no version": (zipped({"header.json": HEADER.replace("1", "NaN")}), "no format number"),
    "cut short": (zipped(npy((0,)))[:-30], "damaged or unfinished"),
    "deep JSON": (zipped({"header.json": "[" * 10**6}), "damaged"),
    "compressed": (zipped(npy((0,)), zipfile.ZIP_DEFLATED), "it is compressed"),
    "terabytes": (zipped(npy((10**6, 10**6))), "a.npy is not as long as it claims"),
    "objects": (zipped(npy((1,), "O", pickle.dumps(0).ljust(8))), "damaged"),
    "overlapping": (zipped(npy((1000,), content=bytes(8000)), listed=50), "members overlap"),
}


@pytest.mark.parametrize("name", FILES)
def test_foreign_and_damaged_files_are_refused(name, tmp_path):
    content, message = FILES[name]
    (path := tmp_path / "m.qevo").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_archive(path, "model", 1)


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_HEADER_BYTES"])
def test_what_is_too_large_to_read_is_not_written(limit, tmp_path, monkeypatch):
    content = "model", 1, {"names": "x" * 2000}, {"a": np.zeros(10**5)}
    write_archive(tmp_path / "m.qevo", *content)
    monkeypatch.setattr(files, limit, 1000)
    with pytest.raises(ValueError, match="too large"):
        read_archive(tmp_path / "m.qevo", "model", 1)
    with pytest.raises(ValueError, match="too large"):
        write_archive(tmp_path / "other.qevo", *content)
