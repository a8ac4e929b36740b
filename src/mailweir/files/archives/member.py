"""A file inside another, and a cursor for the binary headers that describe it."""

from collections.abc import Callable
from typing import NamedTuple

from mailweir.files.budget import UnreadableError


class Member(NamedTuple):
    name: str  # With its folders; empty where the list of names is encrypted too.
    size: int  # As claimed; 0 if unknown.
    read: Callable[[int], bytes] | None = None  # Gives up to so many bytes, if we can unpack it.
    encrypted: bool = False


HIDDEN_LISTING = Member("", 0, encrypted=True)


class Cursor:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data, self.position = data, position

    @property
    def left(self) -> int:
        return len(self.data) - self.position

    def take(self, size: int) -> bytes:
        if not 0 <= size <= self.left:
            raise UnreadableError("the archive is damaged or cut short")
        self.position += size
        return self.data[self.position - size : self.position]

    def fixed(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")
