"""A file that only grows: a series of checksummed frames, each a JSON note or a table of numbers.

A crash can leave only the last frame unfinished, and that one is dropped on reading.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays import Floats

SIGNATURE = b"qevo checkpoint\n"
NOTE = b"N"
_HEAD = struct.Struct("<cIQQQI")  # kind, columns, bytes, nfev, nit, the content's checksum
_CHECKSUM = struct.Struct("<I")  # of the head, so that a wrong length cannot pass for a crash


class Frame(NamedTuple):
    kind: bytes
    columns: int
    nfev: int  # the search's counts when it was written
    nit: int
    content: memoryview
    end: int  # in the file


def note_frame(note: dict[str, Any], nfev: int, nit: int) -> bytes:
    return _frame(NOTE, 0, json.dumps(note).encode(), nfev, nit)


def table_frame(kind: bytes, table: Floats, nfev: int, nit: int) -> bytes:
    content = table.astype("<f8", copy=False).tobytes()
    return _frame(kind, table.shape[1], content, nfev, nit) if len(table) else b""


def _frame(kind: bytes, columns: int, content: bytes, nfev: int, nit: int) -> bytes:
    head = _HEAD.pack(kind, columns, len(content), nfev, nit, zlib.crc32(content))
    return b"".join([head, _CHECKSUM.pack(zlib.crc32(head)), content])


def frames_in(file: bytes) -> Iterator[Frame]:
    """Raises a ValueError at one that is damaged."""
    view, at = memoryview(file), len(SIGNATURE)
    written = len(file.rstrip(b"\0"))  # a power cut may leave zeros for the last bytes
    while (start := at + _HEAD.size + _CHECKSUM.size) <= written:
        kind, columns, length, nfev, nit, checksum = _HEAD.unpack_from(view, at)
        if _CHECKSUM.unpack_from(view, at + _HEAD.size)[0] != zlib.crc32(view[at:][: _HEAD.size]):
            raise ValueError(f"the frame at byte {at} has a wrong checksum")
        at = start + length
        if zlib.crc32(view[start:at]) != checksum or at > len(file):
            if at > written:
                return
            raise ValueError(f"the content at byte {start} has a wrong checksum")
        yield Frame(kind, columns, nfev, nit, view[start:at], at)


def as_table(content: bytes | bytearray, columns: int) -> Floats:
    return np.frombuffer(content, "<f8").reshape(-1, columns)
