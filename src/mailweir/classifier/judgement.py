"""One probability from the bundled model and the site's training, under the language rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mailweir.classifier import judges
from mailweir.classifier.bundled import BundledModel
from mailweir.classifier.counts import HAM, SPAM
from mailweir.classifier.features import NUMBER, Features, keys_of
from mailweir.classifier.judges import Calibration
from mailweir.classifier.site import SiteModel

Method = Literal["combined", "fisher"]

FULL_CONFIDENCE = 1_000  # Messages of each class in a language.
_SHARE_OF_SMALL_MODEL = 0.02
_LEAST_CONFIDENCE = 0.05  # Below this, the few messages are mostly misfiled from other languages.
_BUNDLED_WORTH = 400  # Of the site's own messages of each class: from there on the site leads.
# A model of the site's own mail earns trust of its own.
# `python -m training.site_calibration` fits these.
SITE_CALIBRATION = Calibration(linear=0.12, fisher=0.36, offset=0.0, ham_ceiling=5.56)
_CLUES = 5
_NONE = (0.0, 0.0)


@dataclass(frozen=True, slots=True)
class Judgement:
    log_odds: float = 0.0
    confidence: float = 0.0
    clues: Sequence[str] = ()

    @property
    def probability(self) -> float:
        return 1 / (1 + math.exp(-self.log_odds))


def judge(
    features: Features, language: str, bundled: BundledModel, site: SiteModel, method: Method
) -> Judgement:
    confidence = _confidence(language, bundled, site)
    if confidence < _LEAST_CONFIDENCE:
        return Judgement()
    keys, places = keys_of(features.hashes(), language)
    weights, site_share = weigh(keys, language, bundled, site)
    if not weights.any():
        return Judgement(confidence=confidence)
    log_odds = fisher = judges.fisher_log_odds(weights)
    if method == "combined":
        linear = judges.linear_score(weights)
        log_odds = site_share * SITE_CALIBRATION.log_odds(linear, fisher)
        log_odds += (1 - site_share) * bundled.calibration.log_odds(linear, fisher)
    log_odds = confidence * judges.clamped(log_odds)
    clues = _clues(features, places, weights if log_odds >= 0 else -weights)
    return Judgement(log_odds, confidence, clues)


def weigh(
    keys: NDArray[np.uint32], language: str, bundled: BundledModel, site: SiteModel
) -> tuple[NDArray[np.float64], float]:
    """Return each key's weight, and how far the site's mail stands behind both classes."""
    rows = bundled.counts.lookup(keys)
    ham, spam = bundled.totals.get(language, _NONE)
    if language not in site.totals:
        return judges.weights(rows, ham, spam), 0.0
    boost = max(1.0, min(ham, spam) / _BUNDLED_WORTH)
    site_ham, site_spam = (boost * total for total in site.totals[language])
    rows += boost * site.counts.lookup(keys)
    ham, spam = ham + site_ham, spam + site_spam
    return judges.weights(rows, ham, spam), min(site_ham / ham, site_spam / spam)


def _confidence(language: str, bundled: BundledModel, site: SiteModel) -> float:
    """Return how much has been seen of a language, from 0 to 1, in the class seen least.

    Bundled messages always count against the full thousand: a site that teaches only German spam
    must not have all its German mail judged against a few dozen bundled notices.
    """
    in_bundled, in_site = bundled.messages.get(language, _NONE), site.totals.get(language, _NONE)
    smaller_class = min(site.messages) or max(site.messages)
    needed = min(FULL_CONFIDENCE, max(1.0, _SHARE_OF_SMALL_MODEL * smaller_class))
    seen = (in_bundled[each] / FULL_CONFIDENCE + in_site[each] / needed for each in (HAM, SPAM))
    return min(1.0, *seen)


def _clues(
    features: Features, places: NDArray[np.uint32], weights: NDArray[np.float64]
) -> list[str]:
    """Name the strongest features on the verdict's side, with no word twice."""
    most = min(4 * _CLUES, len(weights))
    strongest = weights.argpartition(-most)[-most:]
    ranked = zip((-weights[strongest]).tolist(), places[strongest].tolist(), strict=True)
    clues: list[str] = []
    used = {NUMBER}
    for weight, place in sorted(ranked):
        name = features.name(place)
        if weight < 0 and used.isdisjoint(words := name.split(" ")):
            clues.append(name)
            used.update(words)
            if len(clues) == _CLUES:
                break
    return clues
