"""Sort messages into campaigns by their bucket keys, without comparing one with another."""

from collections import defaultdict
from collections.abc import Iterable

from mailweir.sketches.minhash import Buckets


def campaigns(fingerprints: Iterable[Buckets | None]) -> list[list[int]]:
    """Return the places of the messages in each group of two or more, the largest group first.

    Messages that share a key belong together, and so do those that a third one links.
    """
    leaders: list[int] = []
    first_with: dict[int, int] = {}

    def leader(place: int) -> int:
        while leaders[place] != place:
            leaders[place] = leaders[leaders[place]]
            place = leaders[place]
        return place

    for place, keys in enumerate(fingerprints):
        leaders.append(place)
        for key in keys or ():
            earlier, later = sorted((leader(first_with.setdefault(key, place)), leader(place)))
            leaders[later] = earlier
    groups = defaultdict(list)
    for place in range(len(leaders)):
        groups[leader(place)].append(place)
    return sorted((group for group in groups.values() if len(group) > 1), key=len, reverse=True)
