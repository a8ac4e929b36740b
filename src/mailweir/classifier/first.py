"""An untrained site's judgement without numpy, which takes as long to load as twenty scans.

`mailweir filter` only ever judges a first message. This is the plain twin of `judgement.judge`.
"""

import math
import struct
import sys
from bisect import bisect_left
from itertools import pairwise

from mailweir.classifier.features import MIX, Features, salt_of
from mailweir.classifier.model_file import BUNDLED, damaged, map_model
from mailweir.classifier.opinion import (
    FULL_CONFIDENCE,
    MIN_WEIGHT,
    PRIOR,
    STRONGEST,
    Calibration,
    Judgement,
    Method,
    clamped,
    confidence_from,
    fisher_from_sums,
    name_clues,
)

_MOST_WORDS = 5_000  # With more, loading numpy pays.
_ROW = struct.Struct("<2e")  # Ham and spam, as `training.counting` stores them.


def is_quicker(features: Features) -> bool:
    loaded = "numpy" in sys.modules
    return not loaded and len(features.words) <= _MOST_WORDS and sys.byteorder == "little"


def judge_plainly(features: Features, language: str, method: Method) -> Judgement:
    heading, arrays = map_model(BUNDLED)
    count = len(arrays["keys"].data) // 4
    if [(each.kind, each.shape) for each in arrays.values()] != [
        ("<u4", [count]),
        ("<f2", [count, 2]),
    ]:
        raise damaged(BUNDLED)
    seen = heading["messages"].get(language, (0, 0))
    if not (confidence := confidence_from(*(each / FULL_CONFIDENCE for each in seen))):
        return Judgement()
    keys, rows = arrays["keys"].data.cast("I"), arrays["rows"].data
    ham, spam = heading["totals"][language]
    smaller = min(ham, spam)
    places = _places(features, language)
    weights = {}
    for key, place in places.items():
        if (row := bisect_left(keys, key)) < len(keys) and keys[row] == key:
            in_ham, in_spam = _ROW.unpack_from(rows, row * _ROW.size)
            odds = (in_spam * (smaller / spam) + PRIOR) / (in_ham * (smaller / ham) + PRIOR)
            weights[place] = math.log(odds)
    log_odds = _fisher_log_odds(list(weights.values()))
    if method != "fisher" and any(weights.values()):
        linear = sum(weights.values()) / math.sqrt(len(places) + 1)
        log_odds = clamped(Calibration(*heading["calibration"]).log_odds(linear, log_odds))
    side = 1 if log_odds >= 0 else -1
    ranked = [(-side * weight, place) for place, weight in weights.items() if side * weight > 0]
    return Judgement(log_odds * confidence, confidence, name_clues(features, ranked))


def _places(features: Features, language: str) -> dict[int, int]:
    """Return each key with its first index among the features."""
    hashes = [each for (each,) in struct.iter_unpack(">Q", features.single_hashes())]
    hashes += [first * MIX + second for first, second in pairwise(hashes[len(features.facts) :])]
    salt = salt_of(language)
    places: dict[int, int] = {}
    for place, each in enumerate(hashes):
        places.setdefault(((each ^ salt) * MIX % 2**64) >> 32, place)
    return places


def _fisher_log_odds(weights: list[float]) -> float:
    clues = sorted((each for each in weights if abs(each) >= MIN_WEIGHT), key=abs)[-STRONGEST:]
    if not clues:
        return 0.0
    against_ham = sum(math.log1p(math.exp(each)) for each in clues)
    return fisher_from_sums(against_ham, against_ham - sum(clues), len(clues))
