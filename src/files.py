"""Writing and reading qevo's own files without losing anything or running anything."""

import json
import logging
import math
import os
import secrets
import shutil
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO, Self

import numpy as np

PathLike = str | os.PathLike[str]

MAX_ARCHIVE_BYTES, MAX_HEADER_BYTES = 8 * 2**30, 64 * 2**20
_HEADER = "header.json"
_RETRY_DELAYS = (0.01, 0.03, 0.1, 0.3, 0.6)  # seconds: a virus scanner soon lets go of a file
_MOST_UNWRITTEN_BYTES = 256 * 2**20

_log = logging.getLogger("qevo")


class NotReplacedError(PermissionError):
    """The old file stands, and the new one is whole under the name `spare`."""

    spare: Path


def check_ordinary(path: PathLike) -> None:
    """Refuse a folder or a device. A file that does not exist yet is fine."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is a {'folder' if os.path.isdir(path) else 'device'}, not a file")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on the disk."""
    check_ordinary(path)
    final, mark = Path(os.path.realpath(path)), secrets.token_hex(4)
    draft = final.with_name(_draft_name(final, mark))
    try:
        with draft.open("xb") as file:
            if os.access(final, os.W_OK):
                with suppress(OSError):  # not every file system has permissions
                    shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if _replace(draft, final):
            return
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            raise type(error)(f"cannot write {path}: {error.strerror or error}") from error
        raise
    with suppress(OSError):
        draft = draft.rename(final.with_name(f"{final.stem[:50]}.new-{mark}{final.suffix[:10]}"))
    refusal = NotReplacedError(
        f"cannot replace {path}, which is read-only or open in another program; "
        f"the new file is {draft}"
    )
    refusal.spare = draft
    raise refusal


def _draft_name(final: Path, mark: str) -> str:
    """It tells whose draft it is, and is short however long that name is."""
    return f".qevo-{zlib.crc32(os.fsencode(final.name)):08x}-{mark}.tmp"


@contextmanager
def owning(path: PathLike) -> Iterator[None]:
    """Keep other processes off this file, and clear away what a killed one left half written."""
    from filelock import FileLock, Timeout

    check_ordinary(path)
    final = Path(os.path.realpath(path))
    if not final.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no such folder")
    # One lock serves this whole process, so a notebook can start again beside its old search.
    lock = FileLock(final.with_name(f".{final.name}.lock"), thread_local=False, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BlockingIOError(
            f"{path} is in use by another qevo run: wait for it to end, or name another file"
        ) from None
    try:
        if lock.lock_counter == 1:
            for draft in final.parent.glob(_draft_name(final, "*")):
                draft.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


class Appender:
    """Adds to a file at once. What a full disk refuses waits in memory, and is tried again."""

    def __init__(self, path: PathLike) -> None:
        self._path, self._file = path, Path(path).open("ab", buffering=0)  # noqa: SIM115
        self._unwritten, self._dropped_bytes = bytearray(), 0
        self._warned = False

    def append(self, content: bytes) -> None:
        """Write these bytes, after any that are still waiting."""
        if len(self._unwritten) < _MOST_UNWRITTEN_BYTES:
            self._unwritten += content
        else:
            self._dropped_bytes += len(content)
        try:
            while self._unwritten:
                del self._unwritten[: self._file.write(self._unwritten)]
        except OSError as error:
            if not self._warned:
                message = "qevo: the run goes on, and will try again, but cannot write %s: %s"
                _log.warning(message, self._path, error.strerror)
            self._warned = True

    def sync(self) -> None:
        """Put it on the disk, where a power cut cannot lose it."""
        with suppress(OSError):
            os.fsync(self._file.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.append(b"")
        with suppress(OSError):
            self._file.close()
        if missing := len(self._unwritten) + self._dropped_bytes:
            _log.warning("qevo: %s lacks %d bytes that could not be written", self._path, missing)


def write_whole(content: bytes, path: PathLike) -> None:
    """Write a file atomically, as `replacing` does."""
    with replacing(path) as file:
        file.write(content)


def _replace(draft: Path, final: Path) -> bool:
    """Windows refuses while any program has either file open."""
    if final.exists() and not os.access(final, os.W_OK):
        return False
    for seconds in (*_RETRY_DELAYS, 0):
        with suppress(PermissionError):
            os.replace(draft, final)
            return True
        time.sleep(seconds)
    return False


def write_archive(
    path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write an uncompressed `.npz` of numeric arrays, led by `header.json`."""
    text = json.dumps({"format": f"qevo {kind}", "version": version, **header})
    _check_sizes(path, len(text), sum(np.asarray(array).nbytes for array in arrays.values()))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_HEADER, text)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_archive(
    path: PathLike, kind: str, newest_version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays that `write_archive` wrote. They take no more memory than the file."""
    check_ordinary(path)
    with Path(path).open("rb") as file:
        start, size = file.read(30 + len(_HEADER)), os.fstat(file.fileno()).st_size
        if (start[:4], start[30:]) != (b"PK\3\4", _HEADER.encode()):  # a zip's first member
            raise ValueError(f"{path} is not a qevo {kind}")
        with _as_damage(path, kind):
            archive = zipfile.ZipFile(file)
            first, *others = members = archive.infolist()
            if any(member.compress_type != zipfile.ZIP_STORED for member in members):
                raise ValueError("it is compressed")
            if sum(max(member.file_size, member.compress_size) for member in members) > size:
                raise ValueError("its members overlap")
        # Each member has a header of its own, of up to 100 kB, before its numbers.
        _check_sizes(path, first.file_size, sum(max(m.file_size - 10**5, 0) for m in others))
        with _as_damage(path, kind):
            header = json.loads(archive.read(first))
            found, version = header["format"], header["version"]
            if type(version) is not int or version < 1:
                raise ValueError("it has no format number")
        if found != f"qevo {kind}":
            raise ValueError(f"{path} is a {found!r:.40}, not a qevo {kind}")
        if version > newest_version:
            raise ValueError(f"{path} is a {kind} of format {version}; upgrade qevo to read it")
        with _as_damage(path, kind):
            return header, {
                m.filename.removesuffix(".npy"): _read_array(archive.open(m), m.file_size)
                for m in others
            }


def _check_sizes(path: PathLike, header: int, arrays: int) -> None:
    if header > MAX_HEADER_BYTES or arrays > MAX_ARCHIVE_BYTES:
        raise ValueError(
            f"{path} is too large: the limits are {MAX_ARCHIVE_BYTES >> 30} GB of numbers, and "
            f"{MAX_HEADER_BYTES >> 20} MB of names and settings"
        )


@contextmanager
def _as_damage(path: PathLike, kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ValueError(f"{path} does not fit in this computer's free memory") from None
    except Exception as error:  # zipfile, json and numpy each fail in several ways
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"{path} is a damaged or unfinished qevo {kind} ({cause})") from error


def _read_array(member: IO[bytes], size: int) -> np.ndarray:
    """An array that fills its member exactly. Reading to the end is also what checks the CRC."""
    with member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member, max_header_size=10**5)
        if math.prod(shape) * dtype.itemsize != size - member.tell():
            raise ValueError(f"{member.name} is not as long as it claims")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False, max_header_size=10**5)


def as_cell(value: Any) -> Any:
    """Quote text that a spreadsheet would otherwise run as a formula."""
    if not (isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return value
    try:
        float(value)
    except ValueError:
        return "'" + value
    return value
