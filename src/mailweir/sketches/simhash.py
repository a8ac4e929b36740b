"""SimHash of a text. The definition is public and never changes, so it ignores our word rules."""

import re
from collections import Counter

import numpy as np

_WORD = re.compile(r"[^\W_]+")
_FNV_OFFSET, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3
_BITS = np.arange(64, dtype=np.uint64)


def simhash(text: str) -> int | None:
    counts = Counter(word.lower() for word in _WORD.findall(text))
    if not counts:
        return None
    hashes = np.fromiter((_fnv1a(word.encode()) for word in counts), np.uint64, len(counts))
    # The splitmix64 finaliser: FNV alone leaves the high bits of short words alike.
    hashes ^= hashes >> np.uint64(30)
    hashes *= np.uint64(0xBF58476D1CE4E5B9)
    hashes ^= hashes >> np.uint64(27)
    hashes *= np.uint64(0x94D049BB133111EB)
    hashes ^= hashes >> np.uint64(31)
    bits = ((hashes[:, None] >> _BITS) & np.uint64(1)).astype(np.int64)
    votes = np.fromiter(counts.values(), np.int64, len(counts)) @ (2 * bits - 1)
    return sum(1 << int(bit) for bit in np.flatnonzero(votes > 0))


def _fnv1a(data: bytes) -> int:
    value = _FNV_OFFSET
    for byte in data:
        value = ((value ^ byte) * _FNV_PRIME) & 0xFFFFFFFFFFFFFFFF
    return value
