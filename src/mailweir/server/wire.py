"""How values travel between the server and its own workers: a length, then a pickle."""

import pickle
import struct
from typing import Any, BinaryIO

_LENGTH = struct.Struct("!Q")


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
