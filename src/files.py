"""Writing and reading qevo's own files without losing anything or running anything."""

import json
import os
import secrets
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on the disk."""
    final = Path(path).resolve()
    draft = final.with_name(f".{final.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)


def write_archive(
    path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write an uncompressed `.npz` of numeric arrays, plus `header.json`."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        stamped = {"format": f"qevo {kind}", "version": version, **header}
        archive.writestr("header.json", json.dumps(stamped))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_archive(
    path: PathLike, kind: str, newest_version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays that `write_archive` wrote."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header, arrays = _read_members(archive)
            found, version = header["format"], int(header["version"])
        except Exception as error:  # zipfile, json and numpy each fail in several ways
            raise ValueError(f"{path} is not a qevo {kind}, or is damaged ({error})") from error
    if found != f"qevo {kind}":
        raise ValueError(f"{path} is a {found}, not a qevo {kind}")
    if version > newest_version:
        raise ValueError(f"{path} is a {kind} of format {version}; upgrade qevo to read it")
    return header, arrays


def _read_members(archive: zipfile.ZipFile) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("it is compressed")  # so a small file cannot unpack to a huge one
    header = json.loads(archive.read("header.json"))
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with archive.open(name) as member:
                array = np.lib.format.read_array(member, allow_pickle=False, max_header_size=10**5)
                if member.read(1):  # reading to the end is also what checks the CRC
                    raise ValueError(f"{name} is longer than its header says")
            arrays[name.removesuffix(".npy")] = array
    return header, arrays


def as_cell(value: Any) -> Any:
    """Quote text that a spreadsheet would otherwise run as a formula."""
    if not (isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return value
    try:
        float(value)
    except ValueError:
        return "'" + value
    return value
