"""The 32-bit keys under which a model counts a message's features."""

import sys

import numpy as np
from numpy.typing import NDArray

from mailweir.classifier.features import MIX, Features, salt_of

_MIX = np.uint64(MIX)
_BIG_ENDIAN = np.dtype(">u8")
_LOWER, _UPPER = (0, 1) if sys.byteorder == "little" else (1, 0)


def hashes_of(features: Features) -> NDArray[np.uint64]:
    """Return a hash for every occurrence of a feature, in the order that `Features.name` counts."""
    facts = len(features.facts)
    single = np.frombuffer(features.single_hashes(), _BIG_ENDIAN).astype(np.uint64)
    words = single[facts:]
    return np.concatenate((single, words[:-1] * _MIX + words[1:]))


def keys_of(
    hashes: NDArray[np.uint64], language: str
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the distinct 32-bit keys in order, and for each its first index in `hashes`."""
    packed = hashes ^ np.uint64(salt_of(language))
    packed *= _MIX
    # The upper half is the key. With its index as the lower half, one plain sort orders both.
    halves = packed.view(np.uint32)
    halves[_LOWER::2] = np.arange(len(hashes))
    packed.sort()
    keys = halves[_UPPER::2]
    first = np.empty(len(keys), np.bool_)
    first[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    halves = packed.compress(first).view(np.uint32)
    return halves[_UPPER::2].copy(), halves[_LOWER::2]
