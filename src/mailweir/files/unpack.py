"""Decompress in memory, in steps that the budget pays for."""

import bz2
import lzma
import zlib
from collections.abc import Callable
from typing import NamedTuple, Protocol

from mailweir.files.budget import FILE_SIZE, UNPACKED, Budget

_INPUT_STEP = 2**12
_OUTPUT_STEP = 2**20


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, /, max_length: int) -> bytes: ...


class Method(NamedTuple):
    start: Callable[[], Decompressor]
    # Slow methods pay more for each byte, so that the limit on bytes also bounds the time.
    weight: int = 1
    start_cost: int = 0
    next_stream: bytes = b""  # How a further stream starts, in formats that allow several.


DEFLATE = Method(lambda: zlib.decompressobj(-zlib.MAX_WBITS))
GZIP = Method(lambda: zlib.decompressobj(16 + zlib.MAX_WBITS), 1, 2**10, b"\x1f\x8b")
# bzip2 decodes a whole block of up to 900 kB before it gives the first byte.
BZIP2 = Method(bz2.BZ2Decompressor, 4, 900_000, b"BZh")
XZ = Method(lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ, 2**28), 2, 2**16, b"\xfd7zXZ")


def raw_lzma(*filters: dict[str, int]) -> Method:
    return Method(lambda: lzma.LZMADecompressor(lzma.FORMAT_RAW, None, filters), 2, 2**14)


def lzma1_filter(properties: bytes) -> dict[str, int]:
    """Read the five bytes of LZMA properties that ZIP and 7z store."""
    rest, lc = divmod(int.from_bytes(properties[:1]), 9)
    pb, lp = divmod(rest, 5)
    # No match reaches back further than we unpack, whatever size the file asks for.
    size = min(int.from_bytes(properties[1:5], "little"), FILE_SIZE.most)
    return {"id": lzma.FILTER_LZMA1, "lc": lc, "lp": lp, "pb": pb, "dict_size": size}


def unpack(method: Method | None, packed: bytes | memoryview, most: int, budget: Budget) -> bytes:
    """Return up to `most` bytes; no method means stored. A failure is noted, and ends the data."""
    out = bytearray()
    with budget.contained():
        if method is None:
            out += packed[: min(most, budget.available(UNPACKED))]
            budget.exhaust(UNPACKED, min(most, len(packed)))
        else:
            _decompress(method, memoryview(packed), most, budget, out)
    return bytes(out)


def _decompress(
    method: Method, packed: memoryview, most: int, budget: Budget, out: bytearray
) -> None:
    budget.spend(UNPACKED, method.start_cost)
    decompressor, position, filled = method.start(), 0, False
    while len(out) < most:
        if filled:  # More output waits. zlib hands back the input it left; the others keep it.
            step = getattr(decompressor, "unconsumed_tail", b"")
        elif step := bytes(packed[position : position + _INPUT_STEP]):
            position += len(step)
        else:
            return
        wanted = min(most - len(out), _OUTPUT_STEP, budget.available(UNPACKED) + 1)
        piece = decompressor.decompress(step, wanted)
        out += piece
        filled = len(piece) == wanted
        # Input counts too: empty blocks give nothing, and many entries can share them.
        budget.exhaust(UNPACKED, max(len(piece), len(step)) * method.weight)
        if decompressor.eof:
            position -= len(decompressor.unused_data)
            following = packed[position : position + len(method.next_stream)]
            if not method.next_stream or following != method.next_stream:
                return
            budget.spend(UNPACKED, method.start_cost)
            decompressor, filled = method.start(), False
