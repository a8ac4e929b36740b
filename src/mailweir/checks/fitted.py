"""Symbols whose points are fitted to mail by `python -m training.fit_points`."""

from functools import cache

from mailweir import data
from mailweir.result import Group, Symbol

# What each would be worth on judgement alone. The fit keeps the sign, and strays from the size
# only as far as the mail gives reason to.
GUESSES: dict[str, float] = {}


@cache
def _points() -> dict[str, float]:
    return {name: float(points) for name, points in map(str.split, data.rows("points.txt"))}


def fitted(name: str, guess: float, meaning: str, group: Group) -> Symbol:
    GUESSES[name] = guess
    return Symbol(name, _points().get(name, guess), meaning, group)
