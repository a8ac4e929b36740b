"""Find the words of data/requests.txt, which tell what a message is after in several languages."""

from collections import defaultdict
from functools import cache, lru_cache
from itertools import compress

from mailweir import data

Places = defaultdict[str, list[int]]

_STEM = 6  # Letters. A listed word this long stands for its other endings too.
_NEAR = 7  # Words.


def places_of_roles(words: list[str]) -> Places:
    places: Places = defaultdict(list)
    roles = list(map(_roles_of, words))
    for place in compress(range(len(words)), roles):
        for role in roles[place]:
            places[role].append(place)
    return places


@lru_cache(maxsize=16_384)
def _roles_of(word: str) -> tuple[str, ...]:
    listed = _index().get(word[:_STEM], ())
    return tuple(role for role, stem, most in listed if word.startswith(stem) and len(word) <= most)


def together(words: list[str], places: Places, first: str, second: str) -> str | None:
    """Quote a word of each role, if two stand close together."""
    for a in places[first]:
        for b in places[second]:
            if 0 < abs(a - b) <= _NEAR:
                return f"{words[min(a, b)]} ... {words[max(a, b)]}"
    return None


@cache
def _index() -> dict[str, list[tuple[str, str, int]]]:
    index: dict[str, list[tuple[str, str, int]]] = {}
    for role, *words in map(str.split, data.rows("requests.txt")):
        for word in words:
            stem = word[: max(_STEM, len(word) - 2)]
            index.setdefault(word[:_STEM], []).append((role, stem, len(word) + 3))
    return index
