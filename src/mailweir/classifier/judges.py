"""From counts to a probability: Robinson's estimate, Fisher's method and the linear model."""

import math

import numpy as np
from numpy.typing import NDArray

from mailweir.classifier.opinion import MIN_WEIGHT, PRIOR, STRONGEST, fisher_from_sums

_total = np.add.reduce  # What the `sum` method calls, after some work of its own.


def weights(
    in_ham: NDArray[np.float64], in_spam: NDArray[np.float64], ham: float, spam: float
) -> NDArray[np.float64]:
    """Return the log-odds of Robinson's probability for each feature, from counts and totals.

    The larger class is scaled down to the smaller. Otherwise a word would look like spam merely
    because more spam than ham had been seen, and with it more rare words.
    """
    if not (smaller := min(ham, spam)):
        return np.zeros(len(in_ham))
    odds = (in_spam * (smaller / spam) + PRIOR) / (in_ham * (smaller / ham) + PRIOR)
    result: NDArray[np.float64] = np.log(odds)
    return result


def linear_score(weights: NDArray[np.float64]) -> float:
    """The weights' dot product with the message as a vector of length one.

    Every feature has a say, where Fisher's method hears only the strongest. The weights come from
    totals alone, so the order of learning does not matter and forgetting is exact.
    """
    return float(_total(weights)) / math.sqrt(len(weights) + 1)


def fisher_log_odds(weights: NDArray[np.float64]) -> float:
    """Combine the strongest clues by two chi-squared tests, one for each class."""
    strengths = np.abs(weights)
    strong = (strengths >= MIN_WEIGHT).nonzero()[0]
    if len(strong) > STRONGEST:
        strong = strengths.argpartition(-STRONGEST)[-STRONGEST:]
    if not len(strong):
        return 0.0
    clues = weights.take(strong)
    against_ham = float(_total(np.log1p(np.exp(clues))))  # The sum of -ln(1 - p).
    against_spam = against_ham - float(_total(clues))  # The sum of -ln(p).
    return fisher_from_sums(against_ham, against_spam, len(clues))
