"""The names in a Microsoft cabinet ([MS-CAB] sections 2.1 and 2.3)."""

from collections.abc import Iterator

from mailweir.files.archives.member import Cursor, Member
from mailweir.files.budget import MEMBERS, Budget

_MAX_NAME = 256


def members(data: bytes, budget: Budget) -> Iterator[Member]:
    cursor = Cursor(data, Cursor(data, 16).fixed(4))
    for _ in range(Cursor(data, 28).fixed(2)):
        budget.spend(MEMBERS)
        size = cursor.fixed(4)
        cursor.take(12)
        name = data[cursor.position : cursor.position + _MAX_NAME].partition(b"\0")[0]
        cursor.take(len(name) + 1)
        yield Member(name.decode(errors="replace"), size)
