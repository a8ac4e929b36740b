"""Patterns that are compiled on first use.

`mailweir filter` starts anew for each message, and most messages need few of them.
"""

import re
from typing import Any, AnyStr, cast


class _Pattern:
    def __init__(self, source: Any, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        found = self.__dict__[name] = getattr(re.compile(self._source, self._flags), name)
        return found


def pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Like `re.compile`. Use its methods: the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _Pattern(source, flags))
