"""Remember a function's answers for short texts, at the price of a dictionary lookup."""

from collections.abc import Callable, Sized
from typing import TypeVar

_Key = TypeVar("_Key", bound=Sized)
_Value = TypeVar("_Value")


class Memo(dict[_Key, _Value]):
    """`memo[key]` is `work(key)`. For keys that come from mail by the hundred.

    `lru_cache` takes twice as long for a hit, and would keep a key of any size.
    """

    __slots__ = ("_longest", "_most", "_work")

    def __init__(self, work: Callable[[_Key], _Value], most: int, longest: int) -> None:
        self._work, self._most, self._longest = work, most, longest

    def __missing__(self, key: _Key) -> _Value:
        value = self._work(key)
        if len(key) <= self._longest:
            if len(self) >= self._most:
                self.clear()
            self[key] = value
        return value
