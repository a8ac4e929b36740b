"""How values travel between the server and its own workers: a length, a kind, then the value.

Scans and their answers go as MessagePack, which costs a fraction of a pickle. All else is pickled.
"""

import pickle
import struct
from collections.abc import Callable
from typing import Any, BinaryIO

from msgspec import ValidationError, msgpack

from mailweir.server.jobs import Scan, Scanned

_HEAD = struct.Struct("!QB")
_PICKLED = 0
_KINDS: dict[type, int] = {Scan: 1, Scanned: 2}
_DECODERS: list[Callable[[Any], Any]] = [pickle.loads, *(msgpack.Decoder(k).decode for k in _KINDS)]
_encode = msgpack.Encoder().encode


class Failure(str):
    """What a worker sends in place of an answer."""


def frame(value: object) -> bytes:
    if kind := _KINDS.get(type(value)):
        try:
            data = _encode(value)
        except (TypeError, ValueError, OverflowError):  # Such as a lone surrogate in an address.
            pass
        else:
            return _HEAD.pack(len(data), kind) + data
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return _HEAD.pack(len(data), _PICKLED) + data


def read(stream: BinaryIO) -> Any:
    """Wait for the next value. EOFError means that the other side has gone."""
    if len(head := stream.read(_HEAD.size)) == _HEAD.size:
        size, kind = _HEAD.unpack(head)
        if len(data := stream.read(size)) == size:
            return _DECODERS[kind](data)
    raise EOFError


def is_whole(data: bytes | bytearray) -> bool:
    size = len(data) - _HEAD.size
    return size >= 0 and size >= _HEAD.unpack_from(data)[0]


def answer_in(data: bytes | bytearray) -> Any:
    """Return the value of one whole frame from a worker."""
    try:
        return _DECODERS[data[_HEAD.size - 1]](data[_HEAD.size :])
    except ValidationError as error:  # A check has put a value of the wrong type into a result.
        return Failure(f"failed with {type(error).__name__}")
