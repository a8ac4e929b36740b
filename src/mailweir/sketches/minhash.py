"""MinHash of masked word pairs: four bucket keys, of which copies of a letter share at least one.

Machines and releases compare these keys, so the arithmetic never changes.
"""

import re
from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from mailweir.sketches.mixing import mixed

Buckets = tuple[int, ...]  # Four keys of 64 bits. Keys at different places never match.

BANDS, ROWS = 4, 4
MIN_PAIRS = 12  # Fewer distinct pairs are a stock phrase, which strangers write too.
MAX_WORDS = 500  # The start of a longer letter identifies it as well as the whole.

_DIGIT = re.compile(r"\d")
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ORDERS = (mixed(np.arange(1, BANDS * ROWS + 1, dtype=np.uint64) * _GOLDEN) | np.uint64(1))[:, None]


def bucket_keys(words: Sequence[str]) -> Buckets | None:
    """Return the keys of normalised words, or None if they are too few to identify a letter."""
    if len(words) <= MIN_PAIRS:
        return None
    masked = [w if w.isalpha() or not _DIGIT.search(w) else "#" for w in words[:MAX_WORDS]]
    encoded = "\n".join(masked).encode().split(b"\n")
    hashes = np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(encoded))
    pairs = mixed(hashes[:-1] * _GOLDEN + hashes[1:])
    if len(set(pairs[: 2 * MIN_PAIRS].tolist())) < MIN_PAIRS > len(set(pairs.tolist())):
        return None
    least = (_ORDERS * pairs).min(axis=1).astype("<u8").reshape(BANDS, ROWS)
    return tuple(xxh3_64_intdigest(rows.tobytes(), band) for band, rows in enumerate(least))
