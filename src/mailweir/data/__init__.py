"""Tables that ship with the package. Each file opens with its source and licence."""

from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent


def rows(name: str) -> list[str]:
    """Return a table's lines, without its comments."""
    lines = (FOLDER / name).read_text(encoding="utf-8").split("\n")
    return [line for line in lines if line and not line.startswith("#")]


@cache
def entries(name: str) -> frozenset[str]:
    return frozenset(rows(name))
