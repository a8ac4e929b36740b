"""tar, with the long names of GNU and pax.

`tarfile` is not used: before Python 3.11.10 a crafted pax header stalls it.
"""

import re
from collections.abc import Iterator
from functools import partial

from mailweir.files.archives.member import Member
from mailweir.files.budget import MEMBERS, Budget, UnreadableError
from mailweir.files.unpack import unpack

_BLOCK = 512
_MAX_NAME = 8_192
_OCTAL = re.compile(rb" *+([0-7]*+)[ \0]*+")
_PAX_PATH = re.compile(rb"\d path=([^\n]*+)")


def members(data: bytes, budget: Budget) -> Iterator[Member]:
    position, long_name = 0, b""
    while (header := data[position : position + _BLOCK]).strip(b"\0"):
        budget.spend(MEMBERS)
        if not (digits := _OCTAL.fullmatch(header[124:136])) or len(header) < _BLOCK:
            raise UnreadableError("the archive is damaged or cut short")
        size, kind = int(digits[1] or b"0", 8), header[156:157]
        start = position + _BLOCK
        body = memoryview(data)[start : start + size]
        position = start + size + -size % _BLOCK
        if kind == b"L":
            long_name = bytes(body[:_MAX_NAME])
        elif kind == b"x":
            long_name = path[1] if (path := _PAX_PATH.search(body[:_MAX_NAME])) else b""
        else:
            name = (long_name or header[:100]).partition(b"\0")[0].decode(errors="replace")
            long_name = b""
            if kind in b"07\0":
                yield Member(name, size, partial(unpack, None, body, budget=budget))
