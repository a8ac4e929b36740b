"""Tables that ship with the package. Each file opens with its source and licence."""

import re
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent
_COMMENT = re.compile(r"\n#.*")


def rows(name: str) -> list[str]:
    """Return a table's lines, without its comments."""
    text = _COMMENT.sub("", "\n" + (FOLDER / name).read_text(encoding="utf-8"))
    return list(filter(None, text.split("\n")))


@cache
def entries(name: str) -> frozenset[str]:
    return frozenset(rows(name))
