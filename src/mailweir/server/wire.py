"""How values travel between the server and its own workers: a length, then a pickle."""

import copyreg
import pickle
import struct
from dataclasses import fields
from operator import attrgetter
from typing import Any, BinaryIO

from mailweir.result import Hit, Result

_LENGTH = struct.Struct("!Q")


def _pickle_as_arguments(kind: type) -> None:
    """Left to itself a frozen dataclass looks up its fields anew for every instance."""
    arguments = attrgetter(*(field.name for field in fields(kind)))
    copyreg.pickle(kind, lambda value: (kind, arguments(value)))


_pickle_as_arguments(Hit)
_pickle_as_arguments(Result)


def frame(value: object) -> bytes:
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(data)) + data


def read(stream: BinaryIO) -> Any:
    """Wait for the next value. EOFError means that the other side has gone."""
    if len(head := stream.read(_LENGTH.size)) == _LENGTH.size:
        (size,) = _LENGTH.unpack(head)
        if len(data := stream.read(size)) == size:
            return pickle.loads(data)
    raise EOFError


def is_whole(buffer: bytearray) -> bool:
    size = len(buffer) - _LENGTH.size
    return size >= 0 and size >= _LENGTH.unpack_from(buffer)[0]


def take(buffer: bytearray) -> Any:
    """Empty a buffer that holds one whole value."""
    value = pickle.loads(buffer[_LENGTH.size :])
    buffer.clear()
    return value
