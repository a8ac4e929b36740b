"""What the classifier's opinion is made of, whichever way its sums are done."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from mailweir.classifier.features import NUMBER, Features

Method = Literal["combined", "fisher"]

PRIOR = 0.5  # Robinson's neutral 0.5, times the one sighting that it is worth.
STRONGEST = 150
MIN_WEIGHT = math.log(0.6 / 0.4)  # Fisher's method treats many weak clues as a strong one.
AT_99, AT_999, MAX_LOG_ODDS = math.log(99), math.log(999), math.log(9_999)
FULL_CONFIDENCE = 1_000  # Messages of each class in a language.
_LEAST_CONFIDENCE = 0.05  # Below this, the few messages are mostly misfiled from other languages.
_NEGLIGIBLE = 1e-16
_CLUES = 5
CANDIDATE_CLUES = 4 * _CLUES


class Calibration(NamedTuple):
    """Turns the two judges' log-odds into one."""

    linear: float = 0.0
    fisher: float = 0.0
    offset: float = 0.0
    # The highest linear score of any ham in the trials. A straight line fitted to the many middling
    # messages undersells what lies beyond it, so there the score counts in full.
    ham_ceiling: float = 1e9

    def log_odds(self, linear: float, fisher: float) -> float:
        beyond = max(0.0, linear - self.ham_ceiling)
        return self.linear * linear + self.fisher * fisher + self.offset + beyond


class Judgement(Struct, frozen=True):
    log_odds: float = 0.0
    confidence: float = 0.0
    clues: Sequence[str] = ()
    site_share: float = 0.0

    @property
    def probability(self) -> float:
        return 1 / (1 + math.exp(-self.log_odds))


def confidence_from(ham: float, spam: float) -> float:
    """Take the shares of what is needed of each class in a language."""
    return min(1.0, ham, spam) if min(ham, spam) >= _LEAST_CONFIDENCE else 0.0


def fisher_from_sums(against_ham: float, against_spam: float, clues: int) -> float:
    """Return the log-odds of Fisher's two tests, given the sums of -ln(1 - p) and of -ln(p)."""
    spam = 1 - chi_squared_tail(against_ham, clues)
    ham = 1 - chi_squared_tail(against_spam, clues)
    probability = min(max((1 + spam - ham) / 2, 1e-9), 1 - 1e-9)
    return clamped(math.log(probability / (1 - probability)))


def chi_squared_tail(half: float, clues: int) -> float:
    """P(X >= 2 * half) with 2 * clues degrees of freedom: the first `clues` Poisson terms.

    They fall away on either side of `half`, so only a few at the end of the sum, or past it, count.
    """
    term = math.exp(clues * math.log(half) - half - math.lgamma(clues + 1))  # The first one past.
    total = 0.0
    if half < clues:
        while term > _NEGLIGIBLE:
            total += term
            clues += 1
            term *= half / clues
        return 1 - total
    while (term := term * clues / half) > _NEGLIGIBLE:
        total += term
        clues -= 1
    return total


def clamped(log_odds: float) -> float:
    return min(max(log_odds, -MAX_LOG_ODDS), MAX_LOG_ODDS)


def name_clues(features: Features, ranked: Iterable[tuple[float, int]]) -> list[str]:
    """Name the features that rank lowest, given by their index, with no word twice."""
    clues: list[str] = []
    used = {NUMBER}
    for _, place in sorted(ranked)[:CANDIDATE_CLUES]:
        name = features.name(place)
        if used.isdisjoint(words := name.split(" ")):
            clues.append(name)
            used.update(words)
            if len(clues) == _CLUES:
                break
    return clues
