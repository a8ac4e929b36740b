"""Count features so that no source or campaign speaks for all mail."""

from collections import Counter, defaultdict

import numpy as np

from mailweir.classifier.bundled import BundledModel
from mailweir.classifier.counts import Counts
from training.examples import Example

# Past this many distinct messages of a class, a source's weight grows only with the 0.3rd power.
_FULL_WEIGHT_UP_TO = 300
_DAMPING = 0.7
_LEAST_SIGHTINGS = 2.5  # In distinct messages. Rarer features are noise, and people's names.


def count(examples: list[Example]) -> BundledModel:
    weights = _weights(examples)
    totals, raw_totals, messages = (defaultdict(lambda: [0.0, 0.0]) for _ in range(3))
    for example, weight in zip(examples, weights, strict=True):
        totals[example.language][example.spam] += weight
        messages[example.language][example.spam] += example.weight
        if example.build_keys is not None:
            raw_totals[example.language][example.spam] += weight

    parts = []  # (keys, spam, weight, sightings)
    for example, weight in zip(examples, weights, strict=True):
        parts.append((example.text_keys, example.spam, weight, example.weight))
        raw = raw_totals[example.language]
        # A fact that only raw mail can show is counted as a share of the raw mail.
        if example.build_keys is not None and min(raw) > 0:
            scale = totals[example.language][example.spam] / raw[example.spam]
            parts.append((example.build_keys, example.spam, weight * scale, example.weight))

    key_lists, *columns = zip(*parts, strict=True)
    keys, places = np.unique(np.concatenate(key_lists), return_inverse=True)
    spam, weight, sightings = (np.repeat(each, list(map(len, key_lists))) for each in columns)
    rows = np.bincount(2 * places + spam, weight, 2 * len(keys)).reshape(-1, 2)
    kept = np.bincount(places, sightings) >= _LEAST_SIGHTINGS
    counts = Counts(keys[kept], rows[kept].astype(np.float16))
    return BundledModel(counts, _rounded(totals), _rounded(messages))


def _weights(examples: list[Example]) -> list[float]:
    sizes = Counter()
    for example in examples:
        sizes[example.source, example.spam, example.language] += example.weight
    return [
        e.weight * min(1, _FULL_WEIGHT_UP_TO / sizes[e.source, e.spam, e.language]) ** _DAMPING
        for e in examples
    ]


def _rounded(totals: dict[str, list[float]]) -> dict[str, list[float]]:
    return {language: [round(each, 3) for each in pair] for language, pair in totals.items()}
