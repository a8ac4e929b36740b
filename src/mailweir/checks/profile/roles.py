"""Find the words of data/requests.txt, which tell what a message is after in several languages."""

from collections import defaultdict
from functools import cache
from itertools import compress, count
from operator import itemgetter

from mailweir import data
from mailweir.message import Message

Places = defaultdict[str, list[int]]

_STEM = 6  # Letters. A listed word this long stands for its other endings too.
_NEAR = 7  # Words.
_start_of = itemgetter(slice(_STEM))


def opening_of(message: Message, most: int) -> tuple[list[str], Places]:
    """Return the subject's first words and then the text's, and the places of each role in them."""
    words = message.subject_words[:most] + message.words[:most]
    # Two checks ask, and most mail is short enough for one answer to serve both.
    if (key := (opening_of, len(words))) not in message.worked_out:
        message.worked_out[key] = _places_of_roles(words)
    return words, message.worked_out[key]


def _places_of_roles(words: list[str]) -> Places:
    places: Places = defaultdict(list)
    index = _index()
    for place in compress(count(), map(index.__contains__, map(_start_of, words))):
        word = words[place]
        for role, stem, most in index[word[:_STEM]]:
            if word.startswith(stem) and len(word) <= most:
                places[role].append(place)
    return places


def together(words: list[str], places: Places, first: str, second: str) -> str | None:
    """Quote a word of each role, if two stand close together."""
    for a in places.get(first, ()):
        for b in places.get(second, ()):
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
